"""How emulated code calls the host.

Reading a register through unicorn costs more than most library functions do. So each external
function is a stub that leads to one gate, which copies the registers to a mailbox in memory,
traps, and loads them back. The host reads arguments there, and by what it leaves there it
returns a result, calls back into the program, or jumps anywhere.
"""

from __future__ import annotations

from functools import cache
from typing import Final

from irnb.codegen.emit.encoder import encoder_for

GATE: Final = 0x20_0000
STUBS: Final = GATE + 0x200
STUB_SIZE: Final = 16
MAILBOX: Final = 0xF000_0000

# The mailbox, in words. `CALLED` is the stub's number, and 0 once the host has answered.
CALLED, PC, SP, LINK = range(4)
INTS: Final = 4  # the argument registers, and then x86's rax
FLOATS: Final = 12
WORDS: Final = 20

_X86_INTS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9", "rax")


def _x86_gate() -> list[str]:
    slots = [("mov", name, INTS + n) for n, name in enumerate(_X86_INTS)]
    slots += [("movsd", f"xmm{n}", FLOATS + n) for n in range(8)] + [("mov", "rsp", SP)]
    return [
        f"mov r10d, {MAILBOX:#x}",
        "mov qword ptr [r10], r11",
        "pop r11",
        f"mov qword ptr [r10 + {8 * PC:#x}], r11",
        *(f"{move} qword ptr [r10 + {8 * word:#x}], {name}" for move, name, word in slots),
        "syscall",
        *(
            f"{move} {name}, qword ptr [r10 + {8 * word:#x}]"
            for move, name, word in slots
            if word <= FLOATS + 1
        ),
        f"jmp qword ptr [r10 + {8 * PC:#x}]",
    ]


def _arm_gate() -> list[str]:
    pairs = [f"x{n}, x{n + 1}, [x16, #{8 * (INTS + n)}]" for n in range(0, 8, 2)]
    pairs += [f"d{n}, d{n + 1}, [x16, #{8 * (FLOATS + n)}]" for n in range(0, 8, 2)]
    pairs += [f"x17, x30, [x16, #{8 * SP}]"]
    return [
        f"movz x16, #{MAILBOX >> 16:#x}, lsl #16",
        "stp x17, x30, [x16]",
        "mov x17, sp",
        *(f"stp {pair}" for pair in pairs),
        "svc #0",
        *(f"ldp {pair}" for pair in pairs),
        "mov sp, x17",
        f"ldr x17, [x16, #{8 * PC}]",
        "br x17",
    ]


@cache
def _gate(target: str) -> bytes:
    lines = _x86_gate() if target == "x86_64" else _arm_gate()
    return b"".join(encoder_for(target).encode(lines)).ljust(STUBS - GATE, b"\0")


def _stub(target: str, number: int) -> list[str]:
    if target == "x86_64":
        return [f"mov r11d, {number:#x}", f"mov r10d, {GATE:#x}", "jmp r10"]
    return [f"movz x17, #{number:#x}", f"movz x16, #{GATE >> 16:#x}, lsl #16", "br x16"]


@cache
def gate_code(target: str, stubs: int) -> bytes:
    texts, encoder = [_stub(target, number) for number in range(stubs)], encoder_for(target)
    encoder.expect(line for lines in texts for line in lines)
    return _gate(target) + b"".join(
        b"".join(encoder.encode(lines)).ljust(STUB_SIZE, b"\0") for lines in texts
    )


def stub_address(number: int) -> int:
    return STUBS + STUB_SIZE * number
