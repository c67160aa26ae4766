"""From allocated machine IR to lines of assembly: the part that all targets share.

A frame, from the stack pointer up: outgoing arguments, slots, saved registers, and the caller's
outgoing arguments. A function that moves its stack pointer keeps a copy of it as a base.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from functools import lru_cache

from irnb.codegen.emit.lines import LIBRARY, Frame, Item, JumpTable, Label, Line, Relocation
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import Area, MBlock, MFunction, MInstr, Operand, Slot, Where
from irnb.codegen.target import Target
from irnb.ir.instructions import Instr
from irnb.ir.layout import align_up
from irnb.ir.module import Module
from irnb.ir.values import Symbol
from irnb.passes.vector.pieces import VECTOR_BYTES
from irnb.support.names import Namer, spell_label


def spell_target(target: str | bytes, addend: int = 0) -> str:
    """How a listing names a symbol, or constant bytes."""
    name = ".LC" + target[::-1].hex() if isinstance(target, bytes) else spell_symbol(target)
    return f"{name}{addend:+}" if addend else name


@lru_cache(maxsize=4096)
def spell_symbol(name: str) -> str:
    name = name.removeprefix(LIBRARY)
    return f'"{name}"' if name.lower() in _REGISTER_LIKE else spell_label(name)


_SHARED_OPCODES = {
    *(mir.COPY, mir.JUMP, mir.BRANCH, mir.TABLE),
    *(mir.CALL, mir.TAIL_CALL, mir.RETURN, mir.PROLOGUE),
}
_NOT_IN_LABEL = re.compile(r"[^A-Za-z0-9._]")
_REGISTER_LIKE = {
    *(
        f"{size}{name}"
        for size in ("r", "e", "")
        for name in ("ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip")
    ),
    *(f"{bank}{n}" for bank in ("r", "xmm", "x", "w", "d", "s", "v") for n in range(32)),
    *("al", "bl", "cl", "dl", "xzr", "wzr", "lr", "fp", "byte", "word", "dword", "qword", "ptr"),
}


class Emitter(ABC):
    return_address_size = 0  # what a call leaves on the stack

    def __init__(self, target: Target, module: Module, func: MFunction, order: list[MBlock]) -> None:
        self.target, self.module, self.func, self.order = target, module, func, order
        self.items: list[Item] = []
        self.tables: list[JumpTable] = []
        self.origin: Instr | None = None  # of the lines being written
        self.rule = "prologue"
        self.number = -1
        self.frame = Frame()  # prologues and epilogues keep it up to date
        self._namer = Namer()
        self._table_labels: dict[tuple[Label, ...], Label] = {}
        self._has_frame = True
        self.labels = {block: self.new_label(block.name) for block in order}
        written = {op.where for block in order for i in block.instrs for op in i.regs if op.role >= mir.DEF}
        if func.moves_stack:
            written.add(target.frame_base)
        self.saved = [register for register in sorted(target.callee_saved) if register in written]
        self.outgoing_size = end = align_up(func.outgoing_size, 16)
        for slot in sorted(func.slots, key=lambda slot: slot.size):  # the small ones within easy reach
            slot.offset = align_up(end, slot.align)
            end = slot.offset + slot.size
        self.frame_size, self.incoming_offset = self.measure_frame(end)

    # What a target provides

    @abstractmethod
    def measure_frame(self, used: int) -> tuple[int, int]:
        """How far the prologue lowers the stack pointer, and how far up the arguments then are."""

    @abstractmethod
    def prologue(self) -> None: ...

    @abstractmethod
    def epilogue(self) -> None: ...

    @abstractmethod
    def move(self, destination: Where, source: Where) -> None:
        """Copy a register's worth without touching the flags, or any register but the scratch."""

    def move_vector(self, destination: Where, source: Where) -> None:
        """The same for 16 bytes. Only a target that keeps vectors needs it."""
        raise NotImplementedError

    @abstractmethod
    def jump(self, label: Label) -> None: ...

    @abstractmethod
    def branch(self, instr: MInstr, label: Label, inverted: bool) -> None: ...

    @abstractmethod
    def table_jump(self, instr: MInstr, table: Label) -> None: ...

    @abstractmethod
    def thread_local_address(self, name: str) -> None:
        """Find this thread's copy of a global, as a call that returns its address would."""

    @abstractmethod
    def instruction(self, instr: MInstr) -> None:
        """Anything else, calls, returns and traps included."""

    # The walk

    @classmethod
    def emit(
        cls, target: Target, module: Module, func: MFunction, order: list[MBlock]
    ) -> tuple[list[Item], list[JumpTable]]:
        return cls(target, module, func, order).run()

    def run(self) -> tuple[list[Item], list[JumpTable]]:
        self.items.append(Label("", checks_budget=True))
        self.prologue()
        whole, none = self.frame, Frame()
        if not self.order[0].has_frame:  # it was written only to learn the frame that it makes
            del self.items[1:]
        emitted = set()
        outer_loops = {block.loop.parent for block in self.order if block.loop}
        for block, following in zip(self.order, [*self.order[1:], None], strict=True):
            self.items.append(self.labels[block])
            self.frame = whole if block.has_frame and block.instrs[0].op is not mir.PROLOGUE else none
            emitted.add(block)
            self._has_frame = block.has_frame
            for succ in block.succs:
                if succ in emitted:
                    self.labels[succ].checks_budget = True
                    is_inner = (
                        block.loop is not None and block.loop is succ.loop and block.loop not in outer_loops
                    )
                    self.labels[succ].starts_loop |= is_inner
            for instr in block.instrs:
                self.origin, self.rule = instr.origin, instr.rule
                self.number += 1
                if instr.op in _SHARED_OPCODES:
                    self._emit(instr, block, following)
                else:
                    self.instruction(instr)
        return self.items, self.tables

    def _emit(self, instr: MInstr, block: MBlock, following: MBlock | None) -> None:
        labels = self.labels
        match instr.op:
            case mir.COPY if instr.regs[0].size == VECTOR_BYTES:
                self.move_vector(instr.regs[0].where, instr.regs[1].where)
            case mir.COPY:
                self.move(instr.regs[0].where, instr.regs[1].where)
            case mir.JUMP | mir.BRANCH:
                taken, other = block.succs[0], block.succs[-1]
                inverted = taken is following or (
                    other is not following and other.frequency > taken.frequency
                )
                if inverted:
                    taken, other = other, taken
                if taken is not other:
                    self.branch(instr, labels[taken], inverted)
                if other is not following:
                    self.jump(labels[other])
            case mir.CALL if name := self._thread_local(instr.operands[0]):
                self.thread_local_address(name)
            case mir.PROLOGUE:
                self.prologue()
            case mir.TABLE:
                self.table_jump(instr, self._table_of([labels[succ] for succ in block.succs]))
            case _:
                if instr.op in (mir.RETURN, mir.TAIL_CALL) and block.has_frame:
                    self.rule = "epilogue"
                    self.epilogue()
                    self.rule = instr.rule
                self.instruction(instr)

    def _table_of(self, targets: list[Label]) -> Label:
        """The copies of a dispatch share one."""
        if (key := tuple(targets)) not in self._table_labels:
            self._table_labels[key] = self.new_label("table")
            self.tables.append(JumpTable(self._table_labels[key], targets))
        return self._table_labels[key]

    def _thread_local(self, callee: Operand) -> str:
        """The global whose address a call stands for, if it is one that `lower_thread_locals` made."""
        variable = self.module.globals.get(callee.name) if isinstance(callee, Symbol) else None
        return variable.name if variable and variable.thread_local and self.target.is_for_linker else ""

    def new_label(self, hint: str) -> Label:
        plain = _NOT_IN_LABEL.sub("_", f"{self.func.name}.{hint}")
        return Label(".L" + self._namer.claim(plain))

    def line(
        self,
        text: str,
        shown: str = "",
        relocation: Relocation | None = None,
        label: Label | None = None,
        leaves: bool = False,
        code: bytes = b"",
    ) -> None:
        line = Line(
            text, self.origin, self.rule, shown, label, relocation, leaves, 0, code, self.frame, self.number
        )
        self.items.append(line)

    def slot_address(self, slot: Slot) -> tuple[bool, int]:
        """Whether a slot is reached from the frame base rather than the stack pointer, and how far."""
        if slot.area is Area.OUTGOING:
            return False, slot.offset
        if not self._has_frame:
            return False, slot.offset + self.return_address_size
        return self.func.moves_stack, slot.offset + (
            self.incoming_offset if slot.area is Area.INCOMING else 0
        )
