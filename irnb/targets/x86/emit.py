"""Intel-syntax lines for both x86 targets."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from irnb.codegen.emit.emitter import Emitter, spell_target
from irnb.codegen.emit.lines import Fix, Item, JumpTable, Label, Line, Relocation
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import Mem, MInstr, Operand, R, Slot, Where
from irnb.ir.layout import align_up
from irnb.ir.values import Const, Symbol
from irnb.targets.x86.encoding import CONDITION_CODES, PLACEHOLDER
from irnb.targets.x86.registers import RBP, RSP

_WIDTHS: Final = {0: "", 1: "byte ptr ", 2: "word ptr ", 4: "dword ptr ", 8: "qword ptr ", 16: "xmmword ptr "}
OPPOSITE = {name: CONDITION_CODES[code ^ 1] for code, name in enumerate(CONDITION_CODES)}
OPPOSITE |= {"e_np": "ne_p", "ne_p": "e_np"}
_MERGES_RESULT = ("cvtsi2", "cvtss2sd", "cvtsd2ss", "sqrt")  # and so would wait for its old value
_READS_FLAGS = ("j", "set", "cmov", "adc", "sbb")
_SETS_FLAGS = ("cmp ", "test ", "ucomi", "add ", "sub ", "imul ", "call ")


def number(value: int) -> str:
    assert -(1 << 63) <= value < 1 << 64
    return str(value) if abs(value) < 4096 else hex(value)


def sized(where: Where, size: int) -> R:
    operand = mir.at(where)
    operand.size = size
    return operand


class X86Emitter(Emitter):
    word: int
    names: dict[int, dict[int, str]]  # of the registers, by an operand's size, where 8 is a word
    call_fix: Fix
    data_fix: Fix  # for a memory operand that names a symbol or constant bytes
    symbol_base: tuple[str, ...]  # the register, if any, that such an operand is relative to
    symbol_suffix = ""

    def run(self) -> tuple[list[Item], list[JumpTable]]:
        items, tables = super().run()
        _zero_with_xor(items)
        return items, tables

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
            self.line(f"sub {names[RSP]}, {number(self.frame_size)}")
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
            self.line(f"add {names[RSP]}, {number(self.frame_size)}")
            self.frame = self.frame.popped(self.frame_size)
        for register in reversed(self.saved):
            self.line(f"pop {names[register]}")
            self.frame = self.frame.popped(self.word)

    def load_float(self, register: int, constant: Const) -> None:
        size = constant.type.bits // 8
        if constant.bits:
            data = Mem(constant.bits.to_bytes(size, "little"), size=size)
            self.write("movss" if size == 4 else "movsd", mir.at(register), data)
        else:
            self.write("xorps", mir.at(register), mir.at(register))

    def jump(self, label: Label) -> None:
        self.jump_if("mp", label)

    def jump_if(self, condition: str, label: Label) -> None:
        self.line(f"j{condition}", f"j{condition} {label.name}", label=label, leaves=True)

    def branch(self, instr: MInstr, label: Label, inverted: bool) -> None:
        condition = str(instr.operands[0])
        condition = OPPOSITE[condition] if inverted else condition
        if condition == "ne_p":
            self.jump_if("ne", label)
            self.jump_if("p", label)
        elif condition == "e_np":
            unordered = self.new_label("unordered")
            self.jump_if("p", unordered)
            self.jump_if("e", label)
            self.items.append(unordered)
        else:
            self.jump_if(condition, label)

    def instruction(self, instr: MInstr) -> None:
        name, operands = instr.op, instr.operands
        if instr.tie:
            self._two_address(instr)
        elif name in (mir.CALL, mir.TAIL_CALL):
            self._call("call" if name == mir.CALL else "jmp", operands[0])
        elif name in (mir.RETURN, mir.TRAP):
            self.line("ret" if name == mir.RETURN else "ud2", leaves=True)
        elif name == "alloca":
            self.write("sub", mir.at(RSP), operands[1])
            self.write("and", mir.at(RSP), -16)
            self.write("lea", operands[0], Mem(mir.at(RSP), self.outgoing_size))
        elif name == "stack_save":
            self.write("mov", operands[0], mir.at(RSP))
        elif name == "stack_restore":
            self.write("mov", mir.at(RSP), operands[0])
        else:
            if name.startswith(_MERGES_RESULT) and instr.regs[0].where not in [
                r.where for r in instr.regs[1:]
            ]:
                self.write("xorps", operands[0], operands[0])
            self.write(name, *operands)

    def _two_address(self, instr: MInstr) -> None:
        name, (result, first, *rest) = instr.op, instr.operands
        assert isinstance(result, R) and isinstance(first, R)
        second = rest[0] if rest else None
        if instr.tie == mir.COMMUTES and isinstance(second, R) and second.where == result.where:
            first, rest = second, [first]
            name = "cmov" + OPPOSITE[name[4:]] if name.startswith("cmov") else name
        if first.where != result.where:
            if name == "add" and isinstance(second, int):
                self.write("lea", result, Mem(first, second))
                return
            if name == "add" and isinstance(second, R) and isinstance(second.where, int):
                self.write("lea", result, Mem(first, 0, second))
                return
            self.write(
                "movaps" if self.func.is_float[result.id] else "mov", result, sized(first.where, result.size)
            )
        self.write(name.removesuffix(".flags"), result, *rest)

    def _call(self, name: str, callee: Operand) -> None:
        if isinstance(callee, Symbol):
            self.line(
                name,
                f"{name} {spell_target(callee.name)}",
                Relocation(self.call_fix, callee.name),
                leaves=True,
            )
        else:
            self.line(f"{name} {self.operand(callee)}", leaves=True)

    def write(self, name: str, *operands: Operand) -> None:
        text = f"{name} {', '.join([self.operand(operand) for operand in operands])}".rstrip()
        for operand in operands:
            if isinstance(operand, Mem) and isinstance(base := operand.base, Symbol | bytes):
                target, addend = (base.name, base.offset) if isinstance(base, Symbol) else (base, 0)
                relocation = Relocation(self.data_fix, target, addend + operand.offset)
                spelled = (
                    spell_target(target)
                    + self.symbol_suffix
                    + f"{relocation.addend:+}" * bool(relocation.addend)
                )
                shown = text.replace(f"{PLACEHOLDER:#x}", spelled, 1)
                self.line(text, shown, relocation)
                return
        self.line(text)

    def write_moved(self, grown: int, text: str) -> None:
        """A line that runs while the stack has `grown` for a moment, of which an unwinder must know."""
        usual = self.frame
        self.frame = usual if usual.base is not None else replace(usual, depth=usual.depth + grown)
        self.line(text)
        self.frame = usual

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, R):
            if isinstance(operand.where, int):
                return self.names[operand.size][operand.where]
            assert isinstance(operand.where, Slot)
            operand = Mem(operand.where, size=operand.size)
        if not isinstance(operand, Mem):
            assert isinstance(operand, int)
            return number(operand)
        base, offset, parts = operand.base, operand.offset, list[str]()
        if isinstance(base, Symbol | bytes):
            parts += self.symbol_base
            base, offset = None, PLACEHOLDER
        elif isinstance(base, Slot):
            from_base, distance = self.slot_address(base)
            base, offset = mir.at(RBP if from_base else RSP), offset + distance
        for register, scale in ((base, 1), (operand.index, operand.scale)):
            if register is not None:
                assert isinstance(register.where, int)
                parts.append(self.names[8][register.where] + (f"*{scale}" if scale > 1 else ""))
        assert -(1 << 31) <= offset < 1 << 31, "the encoder would cut this offset short"
        if offset > 0:
            parts.append(number(offset))
        less = f" - {number(-offset)}" if offset < 0 else ""
        return f"{_WIDTHS[operand.size]}[{' + '.join(parts)}{less}]"


def _zero_with_xor(items: list[Item]) -> None:
    """`xor` is the shorter way to a zero, wherever the flags are not waiting to be read."""
    flags_live = False
    for line in reversed(items):
        if not isinstance(line, Line):
            continue
        text = line.text
        if text.startswith(_READS_FLAGS):
            flags_live = not text.startswith("jmp")
        elif text.startswith(_SETS_FLAGS):
            flags_live = False
        elif not flags_live and text.endswith(", 0") and text.startswith(("mov e", "mov r")):
            register = text[4:-3]
            line.text = f"xor {register}, {register}"
