"""Running `simulator.place` on a trace.

It runs natively where the host allows, and else in an emulator of its own. It computes only with
integers, so the figures are the same either way.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Final

from irnb.codegen.object.linker import PAGE
from irnb.driver.manager import run_passes
from irnb.frontend import formats
from irnb.runtime.emulator.execution import Emulator
from irnb.runtime.emulator.tracer import RECORD_SIZE, Flow, Traits
from irnb.runtime.engines import host_target, native_obstacle
from irnb.runtime.executable import Executable
from irnb.runtime.flat import READ, WRITE
from irnb.runtime.jit.loader import Loaded, find_symbol
from irnb.runtime.model.estimate import Estimate
from irnb.runtime.model.parameters import LEVELS, Model
from irnb.runtime.process import Fault, Limits
from irnb.support.registry import DEFAULT_TARGET
from irnb.support.source import read_source

_CYCLE: Final = 720_720  # in ticks; every width divides it
# The simulator's struct of that name, and room for its others.
_INSTRUCTION: Final = struct.Struct("<6Q2B4B3B2B6?7x")
_MACHINE_SIZE, _TRACE_SIZE = 40 << 20, RECORD_SIZE << 17
_NO_RESULT: Final = 255  # a register that nothing reads
# For the kinds of instruction that have a unit to wait for: its number, and how many start there in a cycle.
# Unit 0 fetches from the targets of branches.
_PIPELINED: Final = {"multiply": (1, 1), "vector_multiply": (2, 1), "float": (3, 3), "convert": (4, 1)}
_DIVIDERS: Final = {"divide": 5, "float_divide": 6, "sqrt": 6}  # each is busy for a third of its latency


class Simulator:
    """It is fed a trace in pieces, each of whose records gives the number of one of `code`."""

    def __init__(self, model: Model, code: Sequence[Traits]) -> None:
        registers: dict[str, int] = {}
        table = b"".join(_instruction(each, model, registers) for each in code)
        self._engine = engine = _Emulated() if native_obstacle(host_target()) else _Native()
        self._blocks = [engine.allocate(size) for size in (_MACHINE_SIZE, len(table), _TRACE_SIZE)]
        machine, self._code, self._trace = (data for _, data in self._blocks)
        machine.write(_parameters(model))
        self._code.write(table)
        self._count = len(code)
        self._waiting = b""  # the last record, which may be of a branch that has yet to go somewhere

    def feed(self, records: bytes) -> None:
        if records := self._waiting + records:
            self._trace[: len(records)], self._waiting = records, records[-RECORD_SIZE:]
            addresses = [address for address, _ in self._blocks]
            if not self._engine.simulate(*addresses, self._count, len(records) // RECORD_SIZE - 1):
                raise Fault("the program wrote over the emulator's own memory")

    def finish(self) -> Iterator[Estimate]:
        """One for each instruction. Cycles are rounded so that they add up to the whole run's."""
        self.feed(self._waiting)
        ticks = cycles = 0
        table = self._code[: self._count * _INSTRUCTION.size]
        for executed, more, misses, mispredictions, *_ in _INSTRUCTION.iter_unpack(table):
            ticks += more
            before, cycles = cycles, -(-ticks // _CYCLE)
            yield Estimate(executed, cycles - before, misses, mispredictions)

    def close(self) -> None:
        self._engine.close()


class _Native:
    def __init__(self) -> None:
        self.simulate = _native_function()

    def allocate(self, size: int) -> tuple[int, mmap.mmap]:
        data = mmap.mmap(-1, size or 1, mmap.MAP_PRIVATE)
        return ctypes.addressof(ctypes.c_char.from_buffer(data)), data

    def close(self) -> None:
        """Its memory goes with the `Simulator`."""


class _Emulated:
    def __init__(self) -> None:
        program = _compiled(DEFAULT_TARGET)
        self._process = Emulator(program._module, program._target, program._image, Limits(1 << 62, 0))
        self._process.stays_loaded = True
        self._free = 1 << 40

    def allocate(self, size: int) -> tuple[int, mmap.mmap]:
        self._free += (1 << 32) + 5 * PAGE  # unicorn's TLB is chosen by the low bits
        return self._free, self._process.map(self._free, size, READ | WRITE)

    def simulate(self, *arguments: int) -> object:
        return self._process.call("simulate", list(arguments))

    def close(self) -> None:
        self._process.close()


@cache
def _compiled(target: str) -> Executable:
    module = formats.read(read_source(Path(__file__).with_suffix(".place")), None, target)
    run_passes(module, "O2")
    return Executable(module, target)


@cache
def _native_function() -> Callable[..., object]:
    program = _compiled(host_target())
    loaded = Loaded(program._image, find_symbol)
    address = loaded.base + program._image.functions["simulate"]
    function = ctypes.CFUNCTYPE(ctypes.c_bool, *[ctypes.c_uint64] * 5)(address)
    function.keeps = loaded  # type: ignore[attr-defined]
    return function


def _parameters(model: Model) -> bytes:
    """The first fields of `Machine`."""
    words, first = [], 0
    for level in LEVELS:
        size, ways, latency = (getattr(model, f"{level}_{name}") for name in ("size", "ways", "latency"))
        lines = size // model.line_size
        words += [lines // ways - 1, ways, first, latency * _CYCLE]
        first += lines
    words += [model.memory_latency * _CYCLE, model.line_size.bit_length() - 1, int(model.prefetch)]
    history = model.history if model.predictor == "gshare" else 0
    words += [model.predictor_size - 1, (1 << history) - 1, int(model.predictor == "static")]
    words += [model.mispredict_latency * _CYCLE, _CYCLE, _CYCLE // model.width, model.window]
    words += [_CYCLE // 2, _CYCLE]  # two loads and one store start in a cycle
    return struct.pack(f"<{len(words)}Q", *words)


def _instruction(traits: Traits, model: Model, registers: dict[str, int]) -> bytes:
    """`registers` numbers the registers as they turn up."""

    def numbers(names: Sequence[str], count: int, filler: int) -> list[int]:
        found = [registers.setdefault(name, len(registers) + 1) for name in names]
        return (found + [filler] * count)[:count]

    latency, unit, occupancy = model.latencies[traits.kind] * _CYCLE, 0, 0
    if traits.kind in _PIPELINED:
        unit, count = _PIPELINED[traits.kind]
        occupancy = _CYCLE // count
    elif traits.kind in _DIVIDERS:
        unit, occupancy = _DIVIDERS[traits.kind], latency // 3
    return _INSTRUCTION.pack(
        *(0, 0, 0, 0, latency, occupancy),
        *numbers(traits.address, 2, 0),
        *numbers(traits.sources, 4, 0),
        *numbers(traits.results, 3, _NO_RESULT),
        *(unit, traits.size, traits.loads, traits.stores),
        *(traits.flow is not Flow.ON, traits.flow is Flow.CONDITIONAL, traits.flow is Flow.INDIRECT),
        traits.goes_back,
    )
