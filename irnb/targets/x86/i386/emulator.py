"""32-bit x86 in unicorn, and both sides of its gate, where arguments are on the stack.

In the mailbox, edx:eax is the first of the integer words, and st0 the first of the float words.
The second of those says whether the gate is to load st0 on its way back.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import unicorn
from unicorn import x86_const as c

from irnb.ir.instructions import Call
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import LOW_MASK
from irnb.ir.types import PTR, FloatType, Type
from irnb.ir.values import Symbol
from irnb.runtime.emulator.cpus import Cpu, Display
from irnb.runtime.emulator.gate import CALLED, FLOATS, GATE, INTS, MAILBOX, PC, SP, Assembly, stub_address
from irnb.runtime.emulator.host import CALLED_BACK, Guest, Host
from irnb.runtime.libc.table import Outcome, bind
from irnb.runtime.process import Arguments, Process
from irnb.targets.x86.emulator import FLAGS, INITIAL, NUMBERS, unicorn_numbers
from irnb.targets.x86.registers import XMM

_HAS_FLOAT: Final = FLOATS + 1


def _cell(word: int, offset: int = 0) -> str:
    return f"ptr [{MAILBOX + 8 * word + offset:#x}]"


def _gate() -> Assembly:
    saved = {"esp": _cell(SP), "eax": _cell(INTS), "edx": _cell(INTS, 4)}
    return [
        f"pop dword {_cell(PC)}",
        *(f"mov dword {cell}, {name}" for name, cell in saved.items()),
        f"fst qword {_cell(FLOATS)}",
        f"mov dword {_cell(_HAS_FLOAT)}, 0",
        "int 0x80",
        *(f"mov {name}, dword {cell}" for name, cell in saved.items()),
        f"cmp dword {_cell(_HAS_FLOAT)}, 0",
        b"\x74\x06",  # `je` over the next instruction
        f"fld qword {_cell(FLOATS)}",
        f"jmp dword {_cell(PC)}",
    ]


def _stub(number: int) -> Assembly:
    """`mov dword ptr [CALLED], number`, and `jmp GATE`."""
    distance = GATE - stub_address(number) - 15
    return [struct.pack("<2sIIci", b"\xc7\x05", MAILBOX + 8 * CALLED, number, b"\xe9", distance)]


def _top_of_x87(engine: unicorn.Uc) -> Iterator[tuple[str, int, float]]:
    """st0, while it holds something: a float result, or a number that is being converted."""
    if top := int(engine.reg_read(c.UC_X86_REG_FPSW)) >> 11 & 7:
        digits, exponent = engine.reg_read(c.UC_X86_REG_FP0 + top)
        if exponent & 0x7FFF == 0x7FFF:
            value = math.nan if digits << 1 & LOW_MASK else math.inf
        else:
            value = math.ldexp(digits, (exponent & 0x7FFF) - 16383 - 63)
        yield "st0", exponent << 64 | digits, -value if exponent >> 15 else value


@dataclass(frozen=True, slots=True)
class _Site:
    """What one call passes: the bytes of each scalar, and whether the first is an `sret` address."""

    sizes: Sequence[int] = ()
    has_sret: bool = False


class CdeclHost(Host):
    def _handler(self, name: str) -> Callable[[], None]:
        emulator, words, is_single = self._emulator, self.words, self._returns_single(name)
        known: dict[int, tuple[_Site, Callable[[Arguments], Outcome]]] = {}

        def handle() -> None:
            if words[PC] not in known:
                site = self._site(name)
                known[words[PC]] = site, bind(emulator, name, site.has_sret)
            site, call = known[words[PC]]
            outcome = call(_Stacked(emulator, words[SP], site.sizes))
            if site.has_sret:  # the callee pops that address
                words[SP] += 4
            self._answer(outcome, is_single)

        return handle

    def _site(self, name: str) -> _Site:
        """Arguments are told apart by the types that the call gave them.

        So `printf("%d", n)` may have an i64 for `n`, as it may on the interpreter and in registers.
        """
        emulator, call = self._emulator, self._emulator.caller()
        if not isinstance(call, Call):
            return _Site()
        if isinstance(callee := call.args[0], Symbol) and callee.name != name:
            return _Site()
        leaves = [leaf for arg in call.args[1:] for _, leaf in emulator.layout.leaves(arg.type)]
        sizes = [emulator.target.convention.stack_size(leaf) for leaf in leaves]
        return _Site(sizes, bool(call.passing) and call.passing[0].sret)

    def _answer_real(self, value: float, is_single: bool) -> None:
        self.words[FLOATS] = floats.to_bits(floats.round32(value) if is_single else value, 64)
        self.words[_HAS_FLOAT] = 1

    def result_bits(self, type_: Type) -> Iterator[int]:
        if isinstance(type_, FloatType):
            yield floats.to_bits(floats.from_bits(self.returned[FLOATS], 64), type_.bits)
        else:
            yield self.returned[INTS] & (0xFFFF_FFFF if type_ is PTR else type_.mask)

    def _pass_back(self, pointers: Sequence[int]) -> None:
        self.words[SP] -= 4
        pushed = [CALLED_BACK, *pointers]
        self._emulator.write(self.words[SP], struct.pack(f"<{len(pushed)}I", *pushed))


class _Stacked(Arguments):
    def __init__(self, emulator: Guest, address: int, sizes: Sequence[int]) -> None:
        self._emulator, self._address, self._sizes = emulator, address, iter(sizes)

    def integer(self, type_: Type) -> int:
        size = next(self._sizes, 0) or self._emulator.target.convention.stack_size(type_)
        self._address += size
        return int.from_bytes(self._emulator.read(self._address - size, size), "little") & type_.mask

    def real(self, type_: Type) -> float:
        return floats.from_bits(self.integer(type_), type_.bits)

    def by_value(self, process: Process, size: int) -> bytes:
        next(self._sizes, 0)
        self._address += size
        return process.read(self._address - size, size)


HOST: Final = CdeclHost
CPU: Final = Cpu(
    arch=unicorn.UC_ARCH_X86,
    mode=unicorn.UC_MODE_32,
    registers=unicorn_numbers((*range(8), *XMM[:8]), 4),
    pc=c.UC_X86_REG_EIP,
    sp=c.UC_X86_REG_ESP,
    link=None,
    fuel=None,
    flags=c.UC_X86_REG_EFLAGS,
    initial=INITIAL,
    stack_top=0xD000_0000,
    host_call=(unicorn.UC_HOOK_INTR, 0x80),
    gate=_gate(),
    stub=_stub,
    display=Display("eip", "esp", FLAGS, NUMBERS, _top_of_x87),
)
