"""What the emulator must know of a CPU. Each target fills in a `Cpu` in its `emulator.py`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import unicorn

from irnb.codegen.emit.encoder import encoder_for
from irnb.runtime.emulator.gate import GATE, STUB_SIZE, STUBS, Assembly
from irnb.support import registry


@dataclass(frozen=True, slots=True)
class Display:
    """How the debugger shows the registers."""

    pc: str
    sp: str
    flags: dict[str, int]  # the bit of each
    registers: dict[str, int]  # the back end's number for each name of a register, at any width
    # The name, bits and value of each register that is in use although the back end has no number for it.
    others: Callable[[unicorn.Uc], Iterable[tuple[str, int, float]]] = lambda _: ()


@dataclass(frozen=True, slots=True)
class Cpu:
    """Register numbers here are unicorn's; `registers` translates the back end's."""

    arch: int
    mode: int
    registers: dict[int, int]
    pc: int
    sp: int
    link: int | None  # None if a call pushes its return address
    fuel: int | None  # None if the fuel is in memory, at `FUEL`
    flags: int
    initial: dict[int, int]  # the registers that do not start at zero
    stack_top: int
    # How code calls the host: by an exception (UC_HOOK_INTR) or an instruction (UC_HOOK_INSN), and which.
    host_call: tuple[int, int]
    gate: Assembly
    stub: Callable[[int], Assembly]  # gives the gate a stub's number
    display: Display
    tlb_hook: tuple[str, ...] = ()  # makes the emulator faster on a host with this CPU; see pages.py


def cpu_for(target: str) -> Cpu:
    cpu: Cpu = registry.load(target, "emulator").CPU
    return cpu


@cache
def gate_code(target: str, stubs: int) -> bytes:
    """The gate, and then so many stubs."""
    cpu, encoder = cpu_for(target), encoder_for(target)
    parts = [(cpu.gate, STUBS - GATE), *((cpu.stub(number), STUB_SIZE) for number in range(stubs))]
    texts = [line for lines, _ in parts for line in lines if isinstance(line, str)]
    codes = dict(zip(texts, encoder.encode(texts), strict=True))
    return b"".join(
        b"".join(codes[line] if isinstance(line, str) else line for line in lines).ljust(size, b"\0")
        for lines, size in parts
    )
