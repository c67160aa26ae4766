"""Operands for instruction selection: the registers of values, and what a pattern may swallow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from irnb.analysis.calls import calls_in
from irnb.analysis.frequency import cold_blocks
from irnb.analysis.loops import loop_forest
from irnb.codegen.lower.calls import StackArgument
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, USE, Fixed, MBlock, MFunction, MInstr, R, Slot
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import PTR, FloatType, Type
from irnb.ir.values import Const, Local, Reg, Symbol, Value, const_bits
from irnb.passes.utils.aggregates import LEAF

if TYPE_CHECKING:
    from irnb.codegen.target import Target

_RENAMES = {ops.COPY, ops.TRUNC, ops.PTRTOINT, ops.INTTOPTR, ops.BITCAST}
# Every target computes these, at 32 bits or fewer, with an instruction that clears the upper 32.
_CLEAR_UPPER_HALF = {
    *(ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR),
    *(ops.ROTL, ops.ROTR, ops.SEXT, ops.SELECT, *ops.DIVISIONS),
}


def size_of(type_: Type) -> int:
    """The bytes of a register that operations on this type work with."""
    return 4 if type_.bits <= 32 else 8


def is_float(value: Value) -> bool:
    return isinstance(value.type, FloatType)


class Operands:
    """Selection's state. `word` is the bytes in an integer register, and so in an address."""

    def __init__(self, target: Target, func: Function) -> None:
        self.target, self.func, self.layout = target, func, func.module.layout
        self.word = target.convention.word
        self.result = MFunction(func.name, reentered=func.calls_returns_twice())
        self.current: Instr = func.entry.terminator
        self._forest = loop_forest(func)
        calling = {call.parent for call in calls_in(func)} - cold_blocks(func)
        self._calling_loops = {loop for loop in self._forest.loops if not calling.isdisjoint(loop.blocks)}
        self._blocks: dict[Block, MBlock] = {}
        self._registers: dict[Value, int] = {}
        self._parts: dict[tuple[Value, int], int] = {}
        self._slots: dict[Local, Slot] = {}
        self._hoisted: dict[tuple[Block, Fixed], MInstr] = {}
        # The constants made further down this block, before its next call, each with the code that has it.
        self._made_later: dict[Fixed, tuple[MInstr, list[MInstr]]] = {}
        self._epoch: dict[Instr, int] = {}  # counts the writes to memory before each instruction
        self._code: list[MInstr] = []

    # Registers

    def unwrap(self, value: Value) -> Value:
        """Look through what takes no machine instruction, such as a `trunc`."""
        while (instr := value.instr) is not None:
            if instr.op in _RENAMES:
                if is_float(instr.args[0]) != is_float(value):
                    break
            elif instr.op is not ops.ZEXT or self.clean_width(instr.args[0]) > instr.args[0].type.bits:
                break
            value = instr.args[0]
        return value

    def clean_width(self, value: Value, depth: int = 0) -> int:
        """The bit of the value's register from which all are known to be zero."""
        instr = value.instr
        if instr is None or depth > 2:
            return value.bits.bit_length() if isinstance(value, Const) else 64
        op, args = instr.op, instr.args
        if op is ops.LOAD:
            return value.type.bits
        if op is ops.ZEXT:
            return args[0].type.bits
        if op.inverse is not None:
            return 1
        if op is ops.AND and isinstance(args[1], Const):
            return args[1].bits.bit_length()
        if op is ops.LSHR and isinstance(args[1], Const) and args[1].bits < value.type.bits:
            return value.type.bits - args[1].bits
        if op is ops.TRUNC:
            return self.clean_width(args[0], depth + 1)
        if op is ops.PHI and len(args) <= 4:
            return max(self.clean_width(arg, depth + 1) for arg in args)
        return 32 if op in _CLEAR_UPPER_HALF and value.type.bits <= 32 else 64

    def register(self, value: Value) -> int:
        """The virtual register that holds a value. Asking for it gets its definition selected."""
        if (found := self._registers.get(value)) is not None:
            return found
        value = self.unwrap(value)
        if not isinstance(value, Reg):
            return self._materialize(self._fixed(value), is_float(value))
        if value.instr is not None and value.instr.op is LEAF:
            whole, number = value.instr.args
            assert isinstance(number, Const)
            register = self._part(whole, number.bits, value.type)
            self.result.names[register] = value.name
            return register
        if value not in self._registers:
            self._registers[value] = self.result.new_register(is_float(value))
            self.result.names[self._registers[value]] = value.name
        return self._registers[value]

    def _part(self, whole: Value, number: int, type_: Type) -> int:
        """The register for one part of a parameter, or of a call's result."""
        if (whole, number) not in self._parts:
            self._parts[whole, number] = self.result.new_register(isinstance(type_, FloatType))
        return self._parts[whole, number]

    def _fixed(self, value: Value) -> Fixed:
        if isinstance(value, Local):
            return mir.SlotAddress(self.slot(value))
        return value if isinstance(value, Const | Symbol) else const_bits(value.type, 0)

    def _materialize(self, fixed: Fixed, floating: bool) -> int:
        """Inside loops a constant is made once, before them; the allocator may make it again.

        It is not carried round an outer loop that has calls, where it would take a saved register.
        """
        loop = self._forest.innermost[self.current.parent.id]
        while loop and loop.parent and loop.parent not in self._calling_loops and not loop.parent.irreducible:
            loop = loop.parent
        before = loop and not loop.irreducible and dominator_tree(self.func).idom[loop.header.id]
        if before and self._blocks[before].frequency > self._blocks[self.current.parent].frequency:
            before = None
        if before and (before, fixed) in self._hoisted:
            return self._hoisted[before, fixed].regs[0].id
        if not before and fixed in self._made_later:
            made, chunk = self._made_later[fixed]
            if chunk is not self._code:
                chunk.remove(made)
                self._code.append(made)
                made.origin, self._made_later[fixed] = self.current, (made, self._code)
            return made.regs[0].id
        register = self.result.new_register(floating)
        self.result.constants[register] = fixed
        made = MInstr(mir.COPY, [R(register, 8, DEF, True), mir.at(fixed)], self.current, "constant")
        if before:
            self._hoisted[before, fixed] = made
        else:
            self._code.append(made)
            self._made_later[fixed] = made, self._code
        return register

    def in_tight_loop(self) -> bool:
        """Whether this is in an innermost loop with no calls, where a constant is worth a register."""
        loop = self._forest.innermost[self.current.parent.id]
        return loop is not None and not loop.children and loop not in self._calling_loops

    def slot(self, local: Local) -> Slot:
        if isinstance(local, StackArgument):
            return local.slot
        if local not in self._slots:
            size, align = self.layout.size(local.content), self.layout.align(local.content)
            self._slots[local] = self.result.new_slot(size or 1, max(align, local.align), str(local))
        return self._slots[local]

    def width(self, value: Value) -> int:
        """As `size_of`, for a value that may be a pointer."""
        return self.word if value.type is PTR else size_of(value.type)

    def use(self, value: Value, size: int = 0, role: int = USE, flexible: bool = False) -> R:
        register = self.register(value)
        return R(
            register, size or self.width(value), role, flexible and register not in self.result.constants
        )

    def define(self, size: int = 0) -> R:
        """The result of the instruction being selected."""
        reg = self.current.reg
        return R(self.register(reg), size or self.width(reg), DEF)

    def temporary(self, floating: bool = False) -> int:
        return self.result.new_register(floating)

    def emit(
        self, op: str, *operands: mir.Operand, tie: int = mir.FREE, implicit: Sequence[R] = (), rule: str = ""
    ) -> None:
        self._code.append(MInstr(op, operands, self.current, rule or self.current.op.name, tie, implicit))

    def copy(self, destination: int | Slot, source: Value | int | Slot, rule: str = "") -> None:
        if isinstance(source, Value):
            source = self.unwrap(source)
        if isinstance(source, Reg):
            source = self.register(source)
        read = (
            R(source, 8, USE, True)
            if isinstance(source, int)
            else mir.at(source if isinstance(source, Slot) else self._fixed(source))
        )
        written = R(destination, 8, DEF, True) if isinstance(destination, int) else mir.at(destination, DEF)
        self.emit(mir.COPY, written, read, rule=rule)

    # What a pattern may swallow

    def nearby(self, value: Value) -> Instr | None:
        """The definition, if computing it again here would not pull it into a loop."""
        instr = value.instr
        if instr is None or not instr.op.pure:
            return None
        innermost = self._forest.innermost
        return instr if innermost[instr.parent.id] is innermost[self.current.parent.id] else None

    def sole(self, value: Value, *wanted: ops.Op) -> Instr | None:
        """The definition, if it has one of these opcodes and nothing else needs it."""
        instr = value.instr
        if instr is None or instr.op not in wanted or len(instr.reg.uses) != 1:
            return None
        return self.nearby(value)

    def loaded(self, value: Value) -> Instr | None:
        """The load that gives a value, if it may as well happen here."""
        instr = value.instr
        if (
            instr is None
            or instr.op is not ops.LOAD
            or instr.flags
            or self._epoch.get(instr) != self._epoch[self.current]
        ):
            return None
        uses = instr.reg.uses
        return instr if len(uses) == 1 and sum(uses.values()) == 1 else None

    def scaled(self, value: Value, multi_use: bool = False) -> tuple[Value, int]:
        """`x` and `n` such that the value is `x << n`."""
        instr = self.nearby(value) if multi_use else self.sole(value, ops.SHL, ops.MUL)
        if instr is None or instr.op not in (ops.SHL, ops.MUL):
            return value, 0
        x, factor = instr.args
        if instr.op is ops.SHL:
            return (x, factor.bits) if isinstance(factor, Const) and factor.bits < x.type.bits else (value, 0)
        if isinstance(x, Const):
            x, factor = factor, x
        if isinstance(factor, Const) and factor.bits.bit_count() == 1:
            return x, factor.bits.bit_length() - 1
        return value, 0

    def field(self, value: Value) -> tuple[Value, int]:
        """`x` and `n` such that the value is the bits of `x` from bit `n` on."""
        cut = self.sole(value, ops.TRUNC)
        taken = self.sole(cut.args[0], ops.LSHR, ops.ASHR) if cut else self.sole(value, ops.BITEXTRACT)
        if taken is not None and isinstance(start := taken.args[1], Const):
            if start.bits + value.type.bits <= taken.args[0].type.bits:
                return taken.args[0], start.bits
        return value, 0

    def peel_offset(self, pointer: Value, limit: int) -> tuple[Value, int]:
        """A pointer and a constant, of a magnitude below `limit`, that add up to `pointer`."""
        offset = 0
        for _ in range(4):
            instr = pointer.instr
            if instr is None or instr.op is not ops.PTRADD or not isinstance(step := instr.args[1], Const):
                break
            # The next value of a phi is made anyway, and the present one should die there.
            if abs(offset + step.signed) >= limit or self._steps_a_phi(instr):
                break
            pointer, offset = instr.args[0], offset + step.signed
        return pointer, offset

    def _steps_a_phi(self, instr: Instr) -> bool:
        if not isinstance(instr.args[0].instr, Phi) or instr is self.current:
            return False
        return any(isinstance(user, Phi) for user in instr.reg.uses)
