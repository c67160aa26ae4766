"""An emulated run whose trace goes to the simulator."""

from __future__ import annotations

from dataclasses import replace

from irnb.codegen.target import Target
from irnb.ir.module import Module
from irnb.runtime.emulator.tracing import TracedImage, TracingEmulator
from irnb.runtime.model.estimate import Estimate
from irnb.runtime.model.parameters import Model
from irnb.runtime.model.simulator import Simulator
from irnb.runtime.process import Limits, Result, World


class ModellingEmulator(TracingEmulator):
    def __init__(
        self, module: Module, target: Target, image: TracedImage, limits: Limits, world: World, model: Model
    ) -> None:
        super().__init__(module, target, image, limits, world)
        self._simulator = Simulator(model, self.translation.traits)

    def consume(self, records: bytes) -> None:
        self._simulator.feed(records)

    def result(self, value: object) -> Result:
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
            super().result(value),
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
