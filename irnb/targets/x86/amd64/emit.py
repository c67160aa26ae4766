"""x86_64's moves and addresses. r11 is the scratch register."""

from __future__ import annotations

from irnb.codegen.emit.emitter import spell_target
from irnb.codegen.emit.lines import LIBRARY, Label, Relocation
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import FIRST_FLOAT, Mem, MInstr, R, Slot, SlotAddress, Where
from irnb.codegen.select.vectors import constant_bytes
from irnb.ir.types import I32
from irnb.ir.values import Const, Symbol, VectorConst, to_signed
from irnb.passes.vector.pieces import VECTOR_BYTES
from irnb.targets.x86 import opcodes as x86
from irnb.targets.x86 import sse
from irnb.targets.x86.amd64 import elf
from irnb.targets.x86.emit import X86Emitter, number, register_move
from irnb.targets.x86.encoding import PLACEHOLDER, PLACEHOLDER_BYTES
from irnb.targets.x86.registers import NAMES, R11


class Amd64Emitter(X86Emitter):
    word = return_address_size = 8
    names = NAMES
    call_fix = elf.CALL
    data_fix = elf.RELATIVE
    symbol_base = ("rip",)

    def move(self, destination: Where, source: Where) -> None:
        assert not isinstance(source, VectorConst)
        to_float = isinstance(destination, int) and destination >= FIRST_FLOAT
        from_float = isinstance(source, int) and source >= FIRST_FLOAT
        if isinstance(destination, int) and isinstance(source, int):
            name, names = register_move(destination, source, x86.MOVQ).mnemonic, self.names[8]
            self.line(f"{name} {names[destination]}, {names[source]}")
        elif isinstance(source, Const) and to_float:
            assert isinstance(destination, int)
            self.load_float(destination, source)
        elif isinstance(source, Const) and isinstance(destination, int) and source.bits < 1 << 32:
            self.load_integer(destination, source.bits)
        elif isinstance(source, Const) and (
            isinstance(destination, int) or abs(to_signed(source.bits, 64)) < 1 << 31
        ):
            self.write(x86.MOV, mir.at(destination), to_signed(source.bits, 64))
        elif isinstance(destination, Slot) and not isinstance(source, int):
            self.move(R11, source)
            self.move(destination, R11)
        elif isinstance(source, SlotAddress):
            self.write(x86.LEA, mir.at(destination), Mem(source.slot))
        elif isinstance(source, Symbol):
            self._load_address(mir.at(destination), source)
        else:
            self.write(x86.MOVSD if to_float or from_float else x86.MOV, mir.at(destination), mir.at(source))

    def move_vector(self, destination: Where, source: Where) -> None:
        result = mir.at(destination, size=VECTOR_BYTES)
        data = constant_bytes(source) if isinstance(source, VectorConst) else None
        if isinstance(destination, Slot) and not isinstance(source, int):
            for offset in (0, 8):  # no vector register is free for this
                origin = source if isinstance(source, Slot) else data
                self.write(x86.MOV, mir.at(R11), Mem(origin, offset, size=8))
                self.write(x86.MOV, Mem(destination, offset, size=8), mir.at(R11))
        elif data is None:
            self.write(x86.MOVAPS, result, mir.at(source, size=VECTOR_BYTES))
        elif set(data) in ({0}, {0xFF}):
            self.write(sse.PCMPEQ[I32] if data[0] else sse.PXOR, result, result)
        else:
            self.write(x86.MOVAPS, result, Mem(data, size=VECTOR_BYTES))

    def _load_address(self, result: R, address: Symbol) -> None:
        name, offset = self.operand(result), address.offset
        if not self.target.is_direct(self.module, address.name):
            shown = f"mov {name}, qword ptr [rip + {spell_target(address.name)}@GOTPCREL]"
            self.line(
                f"mov {name}, qword ptr [rip + {PLACEHOLDER:#x}]",
                shown,
                Relocation(elf.GOT, address.name),
            )
        else:
            near = offset if abs(offset) < 1 << 24 else 0
            self.write(x86.LEA, result, Mem(address, near - offset))
            offset -= near
        if abs(offset) >= 1 << 31:  # a register is borrowed, since the result may be the scratch
            borrowed = "rcx" if name == "rax" else "rax"
            self.line(f"push {borrowed}")
            self.write_moved(8, f"mov {borrowed}, {number(offset)}")
            self.write_moved(8, f"lea {name}, [{name} + {borrowed}]")
            self.write_moved(8, f"pop {borrowed}")
        elif offset:
            self.write(x86.LEA, result, Mem(result, offset))

    def thread_local_address(self, name: str) -> None:
        """The linker recognizes these very bytes. The prefixes leave it room for what it puts there."""
        lea, call = b"\x66\x48\x8d\x3d" + PLACEHOLDER_BYTES, b"\x66\x66\x48\xe8" + bytes(4)
        argument = f"lea rdi, [rip + {spell_target(name)}@TLSGD]"
        self.line(argument, relocation=Relocation(elf.TLS, name), code=lea)
        lookup = Relocation(elf.CALL, LIBRARY + "__tls_get_addr")
        self.line("call __tls_get_addr", relocation=lookup, leaves=True, code=call)

    def table_jump(self, instr: MInstr, table: Label) -> None:
        target, index = map(self.operand, instr.operands)
        self.line(f"lea r11, [rip + {PLACEHOLDER:#x}]", f"lea r11, [rip + {table.name}]", label=table)
        self.line(f"movsxd {target}, dword ptr [r11 + {index}*4]")
        self.line(f"add {target}, r11")
        self.line(f"jmp {target}", leaves=True)
