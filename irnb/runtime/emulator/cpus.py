"""What unicorn must be told about each target."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import unicorn
from unicorn import arm64_const, x86_const

from irnb.codegen.target import Target, target_named


@dataclass(frozen=True, slots=True)
class Cpu:
    """Register numbers here are unicorn's; `registers` translates the back end's.

    Without a `link` register, a call pushes its address. Without one for `fuel`, that is in memory.
    """

    arch: int
    mode: int
    registers: dict[int, int]
    pc: int
    sp: int
    link: int | None
    fuel: int | None
    flags: int
    initial: dict[int, int]
    stack_top: int = 0x7FFF_0000_0000


@cache
def cpu_for(name: str) -> Cpu:
    target = target_named(name)
    return _aarch64(target) if name == "aarch64" else _x86(target)


def _x86(target: Target) -> Cpu:
    c = x86_const
    registers = {n: getattr(c, "UC_X86_REG_" + name.upper()) for n, name in target.register_names.items()}
    initial = {c.UC_X86_REG_FPCW: 0x37F, c.UC_X86_REG_MXCSR: 0x1F80}
    if target.convention.word == 4:
        return Cpu(
            unicorn.UC_ARCH_X86, unicorn.UC_MODE_32, registers, c.UC_X86_REG_EIP, c.UC_X86_REG_ESP, None,
            None, c.UC_X86_REG_EFLAGS, initial, stack_top=0xD000_0000,
        )  # fmt: skip
    return Cpu(
        unicorn.UC_ARCH_X86, unicorn.UC_MODE_64, registers, c.UC_X86_REG_RIP, c.UC_X86_REG_RSP, None,
        c.UC_X86_REG_XMM15, c.UC_X86_REG_EFLAGS, initial,
    )  # fmt: skip


def _aarch64(target: Target) -> Cpu:
    c = arm64_const
    registers = {n: getattr(c, "UC_ARM64_REG_" + name.upper()) for n, name in target.register_names.items()}
    return Cpu(
        unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM, registers, c.UC_ARM64_REG_PC, c.UC_ARM64_REG_SP,
        c.UC_ARM64_REG_X30, c.UC_ARM64_REG_X18, c.UC_ARM64_REG_NZCV, {},
    )  # fmt: skip
