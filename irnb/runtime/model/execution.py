"""An emulated run whose trace goes to the simulator."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from irnb.codegen.target import Target
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import Datum
from irnb.runtime.emulator.tracing import TracedImage, TracingEmulator
from irnb.runtime.model.estimate import Estimate
from irnb.runtime.model.parameters import Model
from irnb.runtime.model.simulator import Simulator
from irnb.runtime.process import Limits, Result, World

_LIBRARY: Final = 0xFFFF_FFFF  # in the place of an instruction's number
_WARM_STACK: Final = 1024  # bytes, which the code that starts a real process has just used
_LONGEST_SWEEP: Final = 1 << 30


class ModellingEmulator(TracingEmulator):
    def __init__(
        self, module: Module, target: Target, image: TracedImage, limits: Limits, world: World, model: Model
    ) -> None:
        self._is_running = False
        super().__init__(module, target, image, limits, world)
        self._simulator = Simulator(model, self.translation.traits)

    def consume(self, records: bytes) -> None:
        self._simulator.feed(records)

    def call(self, name: str, args: list[Datum]) -> Datum | None:
        self._is_running = True
        self._sweep(self.stack_start - _WARM_STACK, _WARM_STACK)
        try:
            return super().call(name, args)
        finally:
            self._is_running = False

    def read(self, pointer: int, size: int) -> bytes:
        data = super().read(pointer, size)
        self._sweep(pointer, size)
        return data

    def write(self, pointer: int, data: bytes) -> None:
        super().write(pointer, data)
        self._sweep(pointer, len(data))

    def fill(self, pointer: int, byte: int, size: int) -> None:
        super().fill(pointer, byte, size)
        self._sweep(pointer, size)

    def copy(self, destination: int, source: int, size: int) -> None:
        super().copy(destination, source, size)
        self._sweep(source, size)
        self._sweep(destination, size)

    def _sweep(self, pointer: int, size: int) -> None:
        """The C library's bytes go through the caches. The arguments from Python start outside them."""
        if self._is_running and size:
            self.append_record(pointer, _LIBRARY, min(size, _LONGEST_SWEEP))

    def result(self, value: object) -> Result:
        result = super().result(value)
        estimates, nothing = self._simulator.finish(), Estimate()
        by_instruction = {code.name: [next(estimates) for _ in code.lines] for code in self.image.codes}
        by_function = {name: sum(each, nothing) for name, each in by_instruction.items()}
        by_line: dict[tuple[str, int], Estimate] = {}
        for code in self.image.codes:
            # What has no line of its own, such as a prologue, counts for the function's first.
            func = self.module.functions.get(code.name)
            for line, estimate in zip(code.lines, by_instruction[code.name], strict=True):
                location = (line.origin and line.origin.location) or (func and func.location)
                if location and estimate.instructions:
                    key = location.source.name, location.line
                    by_line[key] = by_line.get(key, nothing) + estimate
        total = sum(by_function.values(), nothing)
        return replace(
            result,
            cycles=total.cycles,
            cache_misses=total.cache_misses,
            mispredictions=total.mispredictions,
            by_line=dict(sorted(by_line.items())),
            by_function=by_function,
            by_instruction=by_instruction,
        )

    def close(self) -> None:
        self._simulator.close()
        super().close()
