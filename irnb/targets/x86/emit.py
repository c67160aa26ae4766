"""Intel-syntax lines for both x86 targets."""

from __future__ import annotations

from typing import Final

from irnb.codegen.emit.emitter import Emitter, spell_target
from irnb.codegen.emit.lines import Fix, Label, Line, Relocation
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import MBlock, Mem, MFunction, MInstr, Operand, R, Slot, Where
from irnb.codegen.mir.opcodes import COMMUTES, Opcode
from irnb.codegen.target import Target
from irnb.ir.layout import align_up
from irnb.ir.module import Module
from irnb.ir.values import Const, Symbol
from irnb.targets.x86 import opcodes as x86
from irnb.targets.x86.encoding import JUMPS, PLACEHOLDER
from irnb.targets.x86.opcodes import Cond
from irnb.targets.x86.registers import RBP, RSP

_WIDTHS: Final = {0: "", 1: "byte ptr ", 2: "word ptr ", 4: "dword ptr ", 8: "qword ptr ", 16: "xmmword ptr "}
# These keep part of their result's register, and so would wait for its old value.
_MERGE_RESULT: Final = {x86.CVTSI2SS, x86.CVTSI2SD, x86.CVTSS2SD, x86.CVTSD2SS, x86.SQRTSS, x86.SQRTSD}
# No flag from before one of these is read after it. Leaving a row out only costs the odd `xor`.
_REPLACE_FLAGS: Final = {
    *(x86.CMP, x86.TEST, x86.UCOMISS, x86.UCOMISD, x86.IMUL, x86.IMUL_IMMEDIATE, x86.IMUL_WIDE),
    *(x86.ADD, x86.ADD_FLAGS, x86.ADD_MEMORY, x86.SUB, x86.SUB_MEMORY),
}
# These are written with other instructions than their own.
_PSEUDO: Final = {mir.RETURN, mir.TRAP, mir.ALLOCA, mir.STACK_SAVE, mir.STACK_RESTORE}


def number(value: int) -> str:
    assert -(1 << 63) <= value < 1 << 64
    return str(value) if -4096 < value < 4096 else hex(value)


def sized(where: Where, size: int) -> R:
    operand = mir.at(where)
    operand.size = size
    return operand


def register_move(destination: int, source: int, across: Opcode) -> Opcode:
    """`across` goes between an integer register and a float one."""
    if (destination >= mir.FIRST_FLOAT) != (source >= mir.FIRST_FLOAT):
        return across
    return x86.MOVAPS if source >= mir.FIRST_FLOAT else x86.MOV


class X86Emitter(Emitter):
    word: int
    names: dict[int, dict[int, str]]  # of the registers, by an operand's size, where 8 is a word
    call_fix: Fix
    data_fix: Fix  # for a memory operand that names a symbol or constant bytes
    symbol_base: tuple[str, ...]  # the register, if any, that such an operand is relative to
    symbol_suffix = ""

    def __init__(self, target: Target, module: Module, func: MFunction, order: list[MBlock]) -> None:
        super().__init__(target, module, func, order)
        self._zeros: list[tuple[int, str]] = []  # see `load_integer`

    def measure_frame(self, used: int) -> tuple[int, int]:
        pushed = self.word * (1 + len(self.saved))
        needs_alignment = used or self.func.makes_calls or self.func.moves_stack
        size = align_up(used + pushed, 16) - pushed if needs_alignment else 0
        return size, size + pushed

    def prologue(self) -> None:
        names = self.names[8]
        for register in self.saved:
            self.line(f"push {names[register]}")
            self.frame = self.frame.pushed(self.word, register)
        if self.frame_size:
            self.write(x86.SUB, mir.at(RSP), self.frame_size)
            self.frame = self.frame.pushed(self.frame_size)
        if self.func.moves_stack:
            self.line(f"mov {names[RBP]}, {names[RSP]}")
            self.frame = self.frame.based_on(RBP)

    def epilogue(self) -> None:
        names = self.names[8]
        if self.func.moves_stack:
            self.line(f"mov {names[RSP]}, {names[RBP]}")
            self.frame = self.frame.popped(0)
        if self.frame_size:
            self.write(x86.ADD, mir.at(RSP), self.frame_size)
            self.frame = self.frame.popped(self.frame_size)
        for register in reversed(self.saved):
            self.line(f"pop {names[register]}")
            self.frame = self.frame.popped(self.word)

    def load_integer(self, register: int, value: int) -> None:
        """Set 32 bits of a register, and clear any above them.

        `xor` is the shorter way to a zero, but it changes the flags. So it is kept in `_zeros` until
        they are replaced, and turns into a `mov` if they are read before that.
        """
        name = self.names[4][register]
        if value:
            self.line(f"mov {name}, {number(value)}")
        else:
            self._zeros.append((len(self.items), f"mov {name}, 0"))
            self.line(f"xor {name}, {name}")

    def _keep_flags(self) -> None:
        for position, text in self._zeros:
            line = self.items[position]
            assert isinstance(line, Line)
            line.text = text
        self._zeros.clear()

    def load_float(self, register: int, constant: Const) -> None:
        size = constant.type.bits // 8
        if constant.bits:
            data = Mem(constant.bits.to_bytes(size, "little"), size=size)
            self.write(x86.MOVSS if size == 4 else x86.MOVSD, mir.at(register), data)
        else:
            self.write(x86.XORPS, mir.at(register), mir.at(register))

    def jump(self, label: Label) -> None:
        self._zeros.clear()
        self.line("jmp", f"jmp {label.name}", label=label, leaves=True)

    def jump_if(self, condition: Cond, label: Label) -> None:
        self._keep_flags()
        name = JUMPS[condition]
        self.line(name, f"{name} {label.name}", label=label, leaves=True)

    def branch(self, instr: MInstr, label: Label, inverted: bool) -> None:
        condition = instr.operands[-1]
        assert isinstance(condition, Cond)
        condition = condition.opposite if inverted else condition
        if condition is Cond.NE_P:
            self.jump_if(Cond.NE, label)
            self.jump_if(Cond.P, label)
        elif condition is Cond.E_NP:
            unordered = self.new_label("unordered")
            self.jump_if(Cond.P, unordered)
            self.jump_if(Cond.E, label)
            self.items.append(unordered)
        else:
            self.jump_if(condition, label)

    def instruction(self, instr: MInstr) -> None:
        op, operands = instr.op, instr.operands
        if op.tie:
            self._two_address(instr)
        elif op.is_call:
            self._call("call" if op is mir.CALL else "jmp", operands[0])
        elif op not in _PSEUDO:
            if op in _MERGE_RESULT and instr.regs[0].where not in [r.where for r in instr.regs[1:]]:
                self.write(x86.XORPS, operands[0], operands[0])
            self.write(op, *operands)
        elif op in (mir.RETURN, mir.TRAP):
            self.line("ret" if op is mir.RETURN else "ud2", leaves=True)
        elif op is mir.ALLOCA:
            self.write(x86.SUB, mir.at(RSP), operands[1])
            self.write(x86.AND, mir.at(RSP), -16)
            self.write(x86.LEA, operands[0], Mem(mir.at(RSP), self.outgoing_size))
        elif op is mir.STACK_SAVE:
            self.write(x86.MOV, operands[0], mir.at(RSP))
        else:
            self.write(x86.MOV, mir.at(RSP), operands[0])

    def _two_address(self, instr: MInstr) -> None:
        op, (result, first, *rest) = instr.op, instr.operands
        assert isinstance(result, R) and isinstance(first, R)
        second = rest[0] if rest else None
        if op.tie == COMMUTES and isinstance(second, R) and second.where == result.where:
            first, rest = second, [first, *(c.opposite if isinstance(c, Cond) else c for c in rest[1:])]
        if first.where != result.where:
            if op is x86.ADD and isinstance(second, int):
                self.write(x86.LEA, result, Mem(first, second))
                return
            if op is x86.ADD and isinstance(second, R) and isinstance(second.where, int):
                self.write(x86.LEA, result, Mem(first, 0, second))
                return
            if op is x86.SHL and isinstance(second, int) and 0 < second <= 3:
                self.write(
                    x86.LEA, result, Mem(first, 0, first) if second == 1 else Mem(None, 0, first, 1 << second)
                )
                return
            _require_unread(instr, result, first)
            move = x86.MOVAPS if self.func.is_float[result.id] else x86.MOV
            size = max(result.size, first.size) if op is x86.SET_LOW else result.size
            self.write(move, sized(result.where, size), sized(first.where, size))
        self.write(op, result, *rest)

    def _call(self, name: str, callee: Operand) -> None:
        if name == "jmp" or not isinstance(callee, Symbol):
            self._zeros.clear()
        if isinstance(callee, Symbol):
            self.line(
                name,
                f"{name} {spell_target(callee.name)}",
                Relocation(self.call_fix, callee.name),
                leaves=True,
            )
        else:
            self.line(f"{name} {self.operand(callee)}", leaves=True)

    def write(self, op: Opcode, *operands: Operand) -> None:
        """One line, with the operands that assembly gives it."""
        name = op.mnemonic
        if op.reads_flags:
            self._keep_flags()
            if isinstance(operands[-1], Cond):
                name, operands = f"{name}{operands[-1]}", operands[:-1]
        elif op in _REPLACE_FLAGS:
            self._zeros.clear()
        texts, relocation = [], None
        for operand in operands:
            if type(operand) is R and type(operand.where) is int:
                texts.append(self.names[operand.size][operand.where])
                continue
            texts.append(self.operand(operand))
            if type(operand) is Mem and isinstance(base := operand.base, (Symbol, bytes)):
                target, addend = (base.name, base.offset) if isinstance(base, Symbol) else (base, 0)
                relocation = Relocation(self.data_fix, target, addend + operand.offset)
        text = f"{name} {', '.join(texts)}" if texts else name
        if relocation is None:
            self.line(text)
        else:
            added = f"{relocation.addend:+}" if relocation.addend else ""
            spelled = spell_target(relocation.target) + self.symbol_suffix + added
            self.line(text, text.replace(f"{PLACEHOLDER:#x}", spelled, 1), relocation)

    def write_moved(self, grown: int, text: str) -> None:
        """A line that runs while the stack has `grown` for a moment, of which an unwinder must know."""
        usual = self.frame
        self.frame = usual if usual.base is not None else usual._replace(depth=usual.depth + grown)
        self.line(text)
        self.frame = usual

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Mem):
            return self._memory(operand)
        if not isinstance(operand, R):
            return number(operand) if isinstance(operand, int) else str(operand)
        if isinstance(operand.where, int):
            return self.names[operand.size][operand.where]
        assert isinstance(operand.where, Slot)
        return self._memory(Mem(operand.where, size=operand.size))

    def _memory(self, memory: Mem) -> str:
        names, base, offset, index = self.names[8], memory.base, memory.offset, memory.index
        if isinstance(base, R):
            assert isinstance(base.where, int)
            parts = [names[base.where]]
        elif isinstance(base, Slot):
            from_base, distance = self.slot_address(base)
            parts, offset = [names[RBP if from_base else RSP]], offset + distance
        elif base is None:
            parts = []
        else:
            parts, offset = list(self.symbol_base), PLACEHOLDER
        if index is not None:
            assert isinstance(index.where, int)
            parts.append(names[index.where] + (f"*{memory.scale}" if memory.scale > 1 else ""))
        assert -(1 << 31) <= offset < 1 << 31, "the encoder would cut this offset short"
        if offset > 0:
            parts.append(number(offset))
        less = f" - {number(-offset)}" if offset < 0 else ""
        return f"{_WIDTHS[memory.size]}[{' + '.join(parts)}{less}]"


def _require_unread(instr: MInstr, result: R, first: R) -> None:
    """Moving `first` to the result's register must not overwrite an operand that is still to be read."""
    for each in instr.regs:
        if each.role == mir.USE and each.where == result.where and each.id != first.id:
            raise AssertionError(
                f"the result of `{instr.op}` shares a register with an operand that is read after the "
                "move into it; its pattern must ask for that operand with role=LATE"
            )
