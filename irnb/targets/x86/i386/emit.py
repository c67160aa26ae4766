"""32-bit x86's moves and addresses.

No integer register can be spared as the scratch, so that is xmm7. A move copies a word, or for
floats as much as the smaller of its slots holds.
"""

from __future__ import annotations

from functools import cached_property
from typing import Final

from irnb.codegen.emit.emitter import spell_target
from irnb.codegen.emit.lines import LIBRARY, Label, Relocation
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import FIRST_FLOAT, Mem, MInstr, R, Slot, SlotAddress, Where
from irnb.ir.types import F64, FloatType
from irnb.ir.values import Const, Symbol, symbol, to_signed
from irnb.targets.x86 import opcodes as x86
from irnb.targets.x86.emit import X86Emitter, register_move, sized
from irnb.targets.x86.encoding import PLACEHOLDER, PLACEHOLDER_BYTES
from irnb.targets.x86.i386 import elf
from irnb.targets.x86.registers import NAMES, RAX, RBX, XMM

SCRATCH: Final = XMM[7]
GOT: Final = "_GLOBAL_OFFSET_TABLE_"


def _is_float(where: Where) -> bool:
    return isinstance(where, int) and where >= FIRST_FLOAT


def _wrapped(number: int) -> int:
    return to_signed(number & 0xFFFF_FFFF, 32)


class I386Emitter(X86Emitter):
    word = return_address_size = 4
    names = NAMES | {8: NAMES[4]}
    call_fix = elf.CALL
    data_fix = elf.ABSOLUTE
    symbol_base: tuple[str, ...] = ()
    _last_move: tuple[Where, Where, int] | None = None  # and the number of items after it

    def move(self, destination: Where, source: Where) -> None:
        if self._last_move == (source, destination, len(self.items)):
            return  # a parameter would be stored where it has just come from
        if isinstance(source, Const):
            self._move_constant(destination, source)
        elif isinstance(source, Symbol | SlotAddress):
            self._move_address(destination, source)
        else:
            self._copy(destination, source)
        self._last_move = (destination, source, len(self.items))

    def _copy(self, destination: Where, source: Where) -> None:
        slots = [where.size for where in (destination, source) if isinstance(where, Slot)]
        size = min(slots, default=4)
        float_move = x86.MOVSS if size == 4 else x86.MOVSD
        if isinstance(destination, int) and isinstance(source, int):
            self.write(register_move(destination, source, x86.MOVD), sized(destination, 4), sized(source, 4))
        elif len(slots) == 2:
            self.write(float_move, mir.at(SCRATCH), sized(source, size))
            self.write(float_move, sized(destination, size), mir.at(SCRATCH))
        elif _is_float(destination) or _is_float(source):
            self.write(float_move, sized(destination, size), sized(source, size))
        else:
            self.write(x86.MOV, sized(destination, 4), sized(source, 4))

    def _move_constant(self, destination: Where, constant: Const) -> None:
        if isinstance(destination, Slot):
            for offset in range(0, 8 if constant.type is F64 else 4, 4):
                self.write(x86.MOV, Mem(destination, offset, size=4), _wrapped(constant.bits >> 8 * offset))
        elif isinstance(destination, int) and destination >= FIRST_FLOAT:
            self.load_float(destination, constant)
        else:
            assert isinstance(destination, int)
            self.load_integer(destination, _wrapped(constant.bits))

    def _move_address(self, destination: Where, address: Symbol | SlotAddress) -> None:
        if isinstance(address, Symbol) and self._load_address(sized(destination, 4), address):
            return
        if isinstance(destination, Slot):  # eax is borrowed
            self._copy(SCRATCH, RAX)
            self._move_address(RAX, address)
            self._copy(destination, RAX)
            self._copy(RAX, SCRATCH)
        else:
            assert isinstance(address, SlotAddress)
            self.write(x86.LEA, mir.at(destination), Mem(address.slot))

    def _load_address(self, result: R, address: Symbol) -> bool:
        """False if the result would have to be a register."""
        start, offset = f"mov {self.operand(result)}, ", _wrapped(address.offset)
        relocation = Relocation(elf.ABSOLUTE, address.name, offset)
        self.line(
            f"{start}{PLACEHOLDER:#x}", f"{start}offset {spell_target(address.name, offset)}", relocation
        )
        return True

    def thread_local_address(self, name: str) -> None:
        """The linker recognizes these very bytes, with ebx as an index. The argument goes in eax."""
        argument, lea = f"lea eax, [ebx*1 + {spell_target(name)}@TLSGD]", b"\x8d\x04\x1d" + PLACEHOLDER_BYTES
        self.line(argument, relocation=Relocation(elf.TLS, name), code=lea)
        self._call("call", symbol(LIBRARY + "___tls_get_addr"))

    def table_jump(self, instr: MInstr, table: Label) -> None:
        """A label has no symbol, so the table is found from the start of the function."""
        target, index = map(self.operand, instr.operands)
        text = f"lea {target}, {self.operand(Mem(b''))}"
        shown = text.replace(f"{PLACEHOLDER:#x}", table.name + self.symbol_suffix)
        self.line(text, shown, Relocation(self.data_fix, self.func.name), table)
        self.line(f"add {target}, dword ptr [{target} + {index}*4]")
        self.line(f"jmp {target}", leaves=True)

    def instruction(self, instr: MInstr) -> None:
        op, operands = instr.op, instr.operands
        if op is x86.MOVAPS_IF:
            result, other, chosen = (operand.where for operand in instr.regs)
            kept = self.new_label("selected")
            if result != other:
                self._copy(result, other)
            self.branch(instr, kept, inverted=True)
            self._copy(result, chosen)
            self.items.append(kept)
        elif op is mir.RETURN and operands:
            self.line(f"ret {operands[0]}", leaves=True)
        else:
            super().instruction(instr)
            if op is mir.CALL and operands[1]:
                self.write_moved(-4, f"sub esp, {operands[1]}")


class PicEmitter(I386Emitter):
    """ebx holds the address of the global offset table, in a function that names any symbol."""

    data_fix = elf.GOT_OFFSET
    symbol_base = ("ebx",)
    symbol_suffix = "@GOTOFF"

    @cached_property
    def _uses_table(self) -> bool:
        def needs_it(operand: object) -> bool:
            if isinstance(operand, Const):
                return isinstance(operand.type, FloatType) and operand.bits != 0
            return isinstance(operand.base if isinstance(operand, Mem) else operand, Symbol | bytes)

        return any(
            instr.op is mir.TABLE or any(map(needs_it, (*instr.operands, *(r.where for r in instr.regs))))
            for block in self.order
            for instr in block.instrs
            if not self._calls_own(instr)
        )

    def _calls_own(self, instr: MInstr) -> bool:
        """Whether it is a call that no linker will send through the procedure linkage table."""
        if not instr.op.is_call or not isinstance(symbol := instr.operands[0], Symbol):
            return False
        callee = self.module.functions.get(symbol.name)
        return callee is not None and "internal" in callee.attributes

    def measure_frame(self, used: int) -> tuple[int, int]:
        if self._uses_table:
            self.saved.append(RBX)
        return super().measure_frame(used)

    def prologue(self) -> None:
        super().prologue()
        if self._uses_table:
            here = self.new_label("here")
            self.line("call", f"call {here.name}", label=here)
            self.items.append(here)
            self.write_moved(4, "pop ebx")
            # The relocation gives the distance from its own field, which is 3 bytes past the label.
            self.line(
                f"add ebx, {PLACEHOLDER:#x}",
                f"add ebx, offset {GOT}+1",
                Relocation(elf.GOT_BASE, GOT, 3),
            )

    def _load_address(self, result: R, address: Symbol) -> bool:
        if not isinstance(result.where, int):
            return False
        offset = _wrapped(address.offset)
        if self.target.is_direct(self.module, address.name):
            self.write(x86.LEA, result, Mem(address, offset - address.offset))
            return True
        start = f"mov {self.operand(result)}, dword ptr [ebx + "
        shown = f"{start}{spell_target(address.name)}@GOT]"
        self.line(f"{start}{PLACEHOLDER:#x}]", shown, Relocation(elf.GOT, address.name))
        if offset:
            self.write(x86.LEA, result, Mem(result, offset))
        return True
