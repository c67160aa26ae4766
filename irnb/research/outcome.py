"""All that can be seen of a run, and whether one run is an allowed replacement for another."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from irnb import api
from irnb.ir import ops
from irnb.ir.diagnostics import Trap
from irnb.ir.function import Function
from irnb.ir.instructions import Terminator
from irnb.ir.meaning import POISON
from irnb.ir.module import Module
from irnb.ir.types import PTR
from irnb.ir.values import Symbol
from irnb.research.latitude import variations
from irnb.research.verdict import show
from irnb.runtime.process import Result, stop_message

_SIGNED_NAN = re.compile(r"-(?=nan|NAN)")


@dataclass(frozen=True, slots=True)
class Bits:
    """A value of a byte type of which some bits are poison."""

    width: int
    bits: int
    poison: int

    def __repr__(self) -> str:
        digits = ["?" if self.poison >> n & 1 else str(self.bits >> n & 1) for n in range(self.width)]
        return "0b" + "".join(reversed(digits))


@dataclass(frozen=True, slots=True)
class Outcome:
    """`trap` is the message of a `trap` that ran; `fault` is any other way of not finishing."""

    value: object = None
    stdout: str = ""
    memory: Mapping[str, Sequence[object]] = field(default_factory=dict)
    trap: str | None = None
    fault: str | None = None
    instructions: int = 0
    seconds: float | None = None
    calls: Sequence[str] = ()  # of external functions that nothing defines

    def contrast(self, after: Outcome) -> tuple[object, object] | None:
        """What differs, as it was and as it is, unless `after` refines this outcome."""
        if self.fault is not None:
            return None
        if after.fault is not None or after.trap != self.trap or not refines(self.value, after.value):
            return self.ending, after.ending
        if self.stdout != after.stdout:
            old, new = (_SIGNED_NAN.sub("", each.stdout).splitlines(True) + [""] for each in (self, after))
            for number, lines in enumerate(zip(old, new, strict=False), start=1):
                if lines[0] != lines[1]:
                    return f"printed {lines[0][:80]!r} as line {number}", f"printed {lines[1][:80]!r}"
        for number, calls in enumerate(zip_longest(self.calls, after.calls, fillvalue="nothing"), start=1):
            if calls[0] != calls[1]:
                return f"external call {number} is {calls[0]}", f"external call {number} is {calls[1]}"
        for name, cells in self.memory.items():
            for offset, (a, b) in enumerate(zip(cells, after.memory.get(name, cells), strict=False)):
                if not refines(a, b):
                    return f"byte {offset} of {name} is {a}", f"byte {offset} of {name} is {b}"
        return None

    def complaint(self, after: Outcome) -> str | None:
        pair = self.contrast(after)
        return pair and f"before: {show(pair[0])}; after: {show(pair[1])}"

    @property
    def ending(self) -> object:
        return self.fault or (self.value if self.trap is None else f"a trap: {self.trap}")


def refines(before: object, after: object) -> bool:
    """Poison may become anything, and one NaN another. Zeros keep their sign."""
    if before is POISON:
        return True
    if isinstance(before, tuple) and isinstance(after, tuple):
        return len(before) == len(after) and all(map(refines, before, after))
    if isinstance(before, float) and isinstance(after, float):
        return (math.isnan(before) and math.isnan(after)) or before.hex() == after.hex()
    if isinstance(before, Bits) and isinstance(after, Bits | int):
        wrong = after ^ before.bits if isinstance(after, int) else after.bits ^ before.bits | after.poison
        return not wrong & ~before.poison & (1 << before.width) - 1
    return before == after


def stopped(module: Module, trap: Trap) -> Outcome:
    """The outcome of a run that did not return."""
    said = trap.diagnostics[0].message
    for func in module:
        for block in func.blocks:
            last = block.last
            if isinstance(last, Terminator) and last.op is ops.TRAP:
                if said.startswith(f"{stop_message(last)}, in @"):
                    return Outcome(stdout=trap.stdout, trap=stop_message(last))
    return Outcome(stdout=trap.stdout, fault=said)


@dataclass(frozen=True, slots=True)
class Invocation:
    """A call that can be made again and again: each time, it gets its own copies of any arrays."""

    name: str
    args: tuple[object, ...] = ()
    argv: Sequence[str] | None = None

    def __str__(self) -> str:
        shown = [repr(arg) for arg in self.argv or self.args]
        return f"{self.name}({', '.join(text if len(text) < 40 else '...' for text in shown)})"

    def interpret(self, module: Module, budget: int | None = None) -> Outcome:
        return self.observe(module, lambda *args, **options: api.run(module, *args, **options), budget)

    def observe(self, module: Module, run: Callable[..., Result], budget: int | None = None) -> Outcome:
        """`run` is that of `module`, or of what it was compiled to."""
        args = copy.deepcopy(self.args)
        try:
            result = run(self.name, *args, argv=self.argv, max_instructions=budget)
        except Trap as trap:
            return stopped(module, trap)
        signature, value = module[self.name].signature, result.value
        if signature.result is PTR and value is not POISON:
            value = "a pointer" if value else "null"
        memory = {
            f"argument {number}": memoryview(arg).tobytes()  # type: ignore[arg-type]
            for number, (arg, param) in enumerate(zip(args, signature.params, strict=False), start=1)
            if param.type is PTR and (isinstance(arg, bytearray) or hasattr(arg, "tobytes"))
        }
        return Outcome(value, result.stdout, memory, None, None, result.instructions or 0, result.seconds)


def allowance(reference: Outcome) -> int | None:
    """A budget of instructions that only a translation gone astray would use up."""
    return 100 * reference.instructions + 100_000 if reference.instructions else None


def is_determined(module: Module, reference: Outcome, observe: Callable[[Module], Outcome]) -> bool:
    """Whether the outcome stays when frozen bits, NaN payloads and addresses are chosen otherwise."""
    return all(reference.contrast(observe(varied)) is None for varied in variations(module))


def symbols_reached(func: Function) -> list[str]:
    """The functions and globals that a call of `func` may touch."""
    module, found = func.module, dict.fromkeys([func.name])
    pending = [func.name]
    while pending:
        name = pending.pop()
        if name in module.globals:
            named = [symbol for _, symbol in module.globals[name].contents(module.layout).addresses]
        else:
            named = [
                a
                for instr in module.functions[name].instructions()
                for a in instr.args
                if isinstance(a, Symbol)
            ]
        for symbol in named:
            if symbol.name not in found:
                found[symbol.name] = None
                pending.append(symbol.name)
    return list(found)
