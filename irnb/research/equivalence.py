"""`irnb.equivalent`: is the second function an allowed replacement for the first?"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise, zip_longest
from typing import overload

from irnb.driver.trace import Trace
from irnb.ir.checks import verifier
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.text.printer import format_global, format_header
from irnb.research.behaviour.outcome import functions_taken, symbols_reached
from irnb.research.counterexample import Counterexample
from irnb.research.limits import checked_timeout
from irnb.research.verdict import Verdict, severity
from irnb.support.diagnostics import Error
from irnb.support.names import spell


class StepVerdicts(list[Verdict]):
    """One verdict for each of the trace's passes. A back end's steps get none."""

    def __init__(self, trace: Trace, verdicts: list[Verdict]) -> None:
        super().__init__(verdicts)
        self.trace = trace

    def __repr__(self) -> str:
        steps = zip(self.trace.steps, self, strict=False)
        return "\n".join(f"{step.name:<15} {verdict}" for step, verdict in steps)


@overload
def equivalent(before: Trace, *, unroll: int = 8, timeout: float = 10.0) -> StepVerdicts: ...
@overload
def equivalent(
    before: Function | Module, after: Function | Module, *, unroll: int = 8, timeout: float = 10.0
) -> Verdict: ...
def equivalent(
    before: Function | Module | Trace,
    after: Function | Module | None = None,
    *,
    unroll: int = 8,
    timeout: float = 10.0,
) -> Verdict | StepVerdicts:
    """Check with Z3 that `after` does all that `before` does, wherever that is defined.

    Loops are followed `unroll` times. Each function gets `timeout` seconds. Of two modules, the
    functions of the same name are compared. Given a trace alone, there is a verdict for each step.
    """
    if not isinstance(unroll, int) or unroll < 0:
        raise Error(f"unroll must be a whole number that is not negative, not {unroll!r}")
    timeout = checked_timeout(timeout)
    if isinstance(before, Trace) and after is None:
        stages = [before.original, *(step.module for step in before.passes)]
        return StepVerdicts(before, [check_step(old, new, unroll, timeout) for old, new in pairwise(stages)])
    if isinstance(before, Module) and isinstance(after, Module):
        if found := _global_differs(before, after):
            return Verdict("refuted", "", found)
        if (len(list(before)), len(list(after))) != (1, 1):
            if missing := _lost_exports(before, after):
                hint = "pass two functions, as m['f']"
                raise Error(f"the second module has no @{spell(missing[0].name)}", hint=hint)
            return _worst([(f, after[f.name]) for f in before if after.defines(f.name)], unroll, timeout)
    old, new = _function(before), _function(after)
    verdict = _check(old, new, unroll, timeout)
    if not verdict.counterexample and (callbacks := _callbacks(old, new)):
        return max(verdict, _worst(callbacks, unroll, timeout), key=severity)
    return verdict


def source_and_target(module: Module) -> tuple[Function, Function]:
    """The functions `src` and `tgt`, which is how a pair is written in one text."""
    for name in ("src", "tgt"):
        if not module.defines(name):
            hint = "name the original function src, and its replacement tgt; in C, neither may be static"
            raise Error(f"there is no function named {name}", hint=hint)
    return module["src"], module["tgt"]


def _lost_exports(before: Module, after: Module) -> list[Function]:
    return [func for func in before if "internal" not in func.attributes and not after.defines(func.name)]


def _global_differs(before: Module, after: Module) -> Counterexample | None:
    """Another module can read an exported global before any function has run."""
    for name, old in before.globals.items():
        new, label = after.globals.get(name), "@" + spell(name)
        if old.internal or old.external or new is None or new.external or before.layout != after.layout:
            continue
        layout = before.layout
        if (was := layout.size(old.type)) > (now := layout.size(new.type)):
            return Counterexample({}, f"{label} has {was} bytes", f"it has {now}")
        if (was := old.align or layout.align(old.type)) > (now := new.align or layout.align(new.type)):
            return Counterexample({}, f"{label} is aligned to {was}", f"it is aligned to {now}")
        one, other = old.contents(layout), new.contents(layout)
        if one.addresses or other.addresses:
            continue
        data = other.data[: layout.size(old.type)]
        for offset, (was, now) in enumerate(zip_longest(one.data, data, fillvalue=0)):
            if was != now:
                return Counterexample({}, f"byte {offset} of {label} starts as {was}", f"it starts as {now}")
    return None


def _callbacks(before: Function, after: Function) -> list[tuple[Function, Function]]:
    """A function whose address is handed on is not followed, so it needs a check of its own."""
    if before.module is after.module:
        return []
    theirs = {func.name for func in after.module}
    taken = sorted(functions_taken(before.module, symbols_reached(before)))
    return [(before.module[name], after.module[name]) for name in taken if name in theirs]


def check_step(before: Module, after: Module, unroll: int = 8, timeout: float = 10.0) -> Verdict:
    """The verdict on one pass. Z3 looks only at the functions that it changed."""
    if _lost_exports(before, after):
        return Verdict("unknown", "since the pass removed a function that others may call")
    pairs = [(func, after[func.name]) for func in before if after.defines(func.name)]
    kept = [
        (variable, after.globals[name]) for name, variable in before.globals.items() if name in after.globals
    ]
    if any(old is not new and format_global(old) != format_global(new) for old, new in kept):
        return Verdict("unknown", "since the pass changed a global")
    changed = [(old, new) for old, new in pairs if old is not new and str(old) != str(new)]
    if any(old.signature != new.signature for old, new in changed):
        return Verdict("unknown", "since the pass changed a function's signature")
    return _worst(changed, unroll, timeout) if changed else Verdict("proved", "since no function changed")


def _worst(pairs: list[tuple[Function, Function]], unroll: int, timeout: float) -> Verdict:
    if not pairs:
        raise Error("the two modules have no function in common")
    verdicts = []
    for before, after in pairs:
        verdict = _check(before, after, unroll, timeout)
        named = f"in @{spell(before.name)} {verdict.reason}".rstrip()
        verdicts.append(verdict if verdict else replace(verdict, reason=named, _function=before.name))
        if verdict.counterexample:
            break
    return max(verdicts, key=severity)


def _function(subject: object) -> Function:
    if isinstance(subject, Module) and len(functions := list(subject)) == 1:
        return functions[0]
    if not isinstance(subject, Function):
        if isinstance(subject, str):
            hint = "read text with irnb.parse first"
        else:
            hint = "take one from a module, as m['f']"
        raise Error(f"expected a function, not {type(subject).__name__}", hint=hint)
    if subject.is_external:
        raise Error(f"@{spell(subject.name)} is only declared")
    return subject


def _check(before: Function, after: Function, unroll: int, timeout: float) -> Verdict:
    from irnb.research.prover.functions import prove_refinement

    for func in (before, after):
        verifier.check(func.module)
    old, new = ([*(reg.type for reg in func.params), func.signature.result] for func in (before, after))
    if old != new:
        raise Error(
            f"the two functions differ in their types:\n  {format_header(before)}\n  {format_header(after)}"
        )
    if before.module.layout != after.module.layout:
        raise Error("the two functions are for different data layouts")
    return prove_refinement(before, after, unroll, timeout)
