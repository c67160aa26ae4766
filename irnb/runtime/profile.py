"""How often each block, instruction and line of a program runs. The counts are exact."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from irnb.ir.checks import verifier
from irnb.ir.instructions import Instr
from irnb.ir.module import Module
from irnb.runtime.calling import run_function
from irnb.runtime.flat import READ, WRITE
from irnb.runtime.process import Limits, Process, Result, World
from irnb.support.diagnostics import Trap

if TYPE_CHECKING:
    from irnb.runtime.executable import Executable


@dataclass(frozen=True, slots=True)
class Profile:
    """Counts by function name. A `Counter` gives 0 for what never ran.

    On the interpreter, `blocks` counts entries by block name, and `instructions` executions by
    instruction id. For machine code, `lines` has a count for each of `Code.lines`, `instructions`
    sums them by the id of their origin, and `blocks` is empty. `source` sums `instructions` by
    source name and line. After a trap, all of the straight run of instructions that held it counts.
    """

    result: Result | Trap
    blocks: dict[str, Counter[str]] = field(default_factory=dict)
    instructions: dict[str, Counter[int]] = field(default_factory=dict)
    lines: dict[str, list[int]] = field(default_factory=dict)
    source: Counter[tuple[str, int]] = field(default_factory=Counter)

    def add(self, function: str, instr: Instr, count: int) -> None:
        if count:
            self.instructions[function][instr.id] += count
            if instr.location is not None:
                self.source[instr.location.source.name, instr.location.line] += count


def profile(
    program: Module | Executable,
    name: str,
    args: Sequence[object] = (),
    *,
    argv: Sequence[str] | None = None,
    limits: Limits | None = None,
    world: World | None = None,
    keeps_trap: bool = False,
) -> Profile:
    """Run a module on the interpreter, or an executable in the emulator.

    A fault raises `Trap`, or with `keeps_trap` becomes the profile's result.
    """

    def run(process: Process) -> Result | Trap:
        try:
            return run_function(process, name, args, argv)
        except Trap as trap:
            if keeps_trap:
                return trap
            raise

    limits = limits or Limits()
    if not isinstance(program, Module):
        return _profile_code(program, run, limits, world)
    from irnb.runtime.interpreter import Interpreter

    verifier.check(program)
    machine = Interpreter(program, limits, world)
    found = Profile(run(machine))
    for func in program:
        found.blocks[func.name], found.instructions[func.name] = Counter(), Counter()
    for func, translated in machine.programs.items():
        found.blocks[func.name].update(
            {b.name: run.count for b, run in translated.starts.items() if run.count}
        )
        for straight in translated.runs:
            for instr in straight.instrs:
                found.add(func.name, instr, straight.count)
    return found


def _profile_code(
    executable: Executable,
    run: Callable[[Process], Result | Trap],
    limits: Limits,
    world: World | None,
) -> Profile:
    """The counting build is made once more, with a counter in memory for each straight run too."""
    from irnb.codegen.emit.assembler import with_counters
    from irnb.codegen.object.linker import Image
    from irnb.runtime.emulator.execution import COUNTERS, Emulator

    target, lengths = executable._target, []

    def count(amount: int, checks_budget: bool) -> list[str | bytes]:
        lengths.append(amount)
        return [
            *target.encoding.increment(COUNTERS + 8 * (len(lengths) - 1)),
            *target.encoding.count(amount, checks_budget),
        ]

    encoding = copy(target.encoding)
    encoding.count = count  # type: ignore[method-assign]
    drafts = [with_counters(code, encoding) for code in executable._codes]
    image = Image(executable._module, [draft.assemble() for draft in drafts], encoding)
    machine = Emulator(executable._module, target, image, limits, world)
    counters = machine.map(COUNTERS, 8 * len(lengths), READ | WRITE)
    found = Profile(run(machine))
    totals = struct.unpack_from(f"<{len(lengths)}Q", counters)
    counts = (total for total, length in zip(totals, lengths, strict=True) for _ in range(length))
    for code in executable._codes:
        found.lines[code.name], found.instructions[code.name] = [], Counter()
        for line, times in zip(code.lines, counts, strict=False):
            found.lines[code.name].append(times)
            if line.origin is not None:
                found.add(code.name, line.origin, times)
    return found
