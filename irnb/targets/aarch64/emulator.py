"""AArch64 in unicorn."""

from typing import Final

import unicorn
from unicorn import arm64_const as c

from irnb.codegen.mir.instructions import FIRST_FLOAT
from irnb.runtime.emulator.cpus import Cpu, Display
from irnb.runtime.emulator.gate import FLOATS, GATE, INTS, MAILBOX, PC, SP, Assembly
from irnb.runtime.emulator.host import Host


def _gate() -> list[str]:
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


def _stub(number: int) -> Assembly:
    return [f"movz x17, #{number:#x}", f"movz x16, #{GATE >> 16:#x}, lsl #16", "br x16"]


_INTS: Final = {n: getattr(c, f"UC_ARM64_REG_X{n}") for n in range(31)}
_FLOATS: Final = {FIRST_FLOAT + n: getattr(c, f"UC_ARM64_REG_D{n}") for n in range(32)}
_NUMBERS: Final = {f"{width}{n}": n for width in "xw" for n in range(32)} | {
    f"{width}{n}": FIRST_FLOAT + n for width in "bhsdqv" for n in range(32)
}

HOST: Final = Host
CPU: Final = Cpu(
    arch=unicorn.UC_ARCH_ARM64,
    mode=unicorn.UC_MODE_ARM,
    registers=_INTS | _FLOATS,
    pc=c.UC_ARM64_REG_PC,
    sp=c.UC_ARM64_REG_SP,
    link=c.UC_ARM64_REG_X30,
    fuel=c.UC_ARM64_REG_X18,
    flags=c.UC_ARM64_REG_NZCV,
    initial={},
    stack_top=0x7FFF_0000_0000,
    host_call=(unicorn.UC_HOOK_INTR, 2),  # the exception that `svc` raises
    gate=_gate(),
    stub=_stub,
    display=Display("pc", "sp", {"N": 31, "Z": 30, "C": 29, "V": 28}, _NUMBERS),
)
