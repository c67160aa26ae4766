"""`irnb.equivalent`: is the second function an allowed replacement for the first?"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import overload

from irnb.driver.trace import Trace
from irnb.ir.checks import verifier
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.text.printer import format_global, format_header
from irnb.research.behaviour.outcome import functions_taken, symbols_reached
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
        return _check_modules(before, after, unroll, timeout)
    return _check_functions(_function(before), _function(after), unroll, timeout)


def source_and_target(module: Module) -> tuple[Function, Function]:
    """The functions `src` and `tgt`, which is how a pair is written in one text."""
    for name in ("src", "tgt"):
        if not module.defines(name):
            hint = "name the original function src, and its replacement tgt; in C, neither may be static"
            raise Error(f"there is no function named {name}", hint=hint)
    return module["src"], module["tgt"]


def _lost_exports(before: Module, after: Module) -> list[Function]:
    return [func for func in before if "internal" not in func.attributes and not after.defines(func.name)]


def _check_modules(before: Module, after: Module, unroll: int, timeout: float) -> Verdict:
    exports = _check_exports(before, after)
    if exports.counterexample:
        return exports
    if (len(list(before)), len(list(after))) == (1, 1):
        return max(
            _check_functions(_function(before), _function(after), unroll, timeout), exports, key=severity
        )
    if missing := _lost_exports(before, after):
        hint = "pass two functions, as m['f']"
        raise Error(f"the second module has no @{spell(missing[0].name)}", hint=hint)
    pairs = [(func, after[func.name]) for func in before if after.defines(func.name)]
    verdict = _worst(pairs, unroll, timeout)
    if verdict.counterexample:  # A private function may change, if those that others can call do not.
        taken = {*before.roots(), *functions_taken(before, [*before.functions, *before.globals])}
        entries = [pair for pair in pairs if "internal" not in pair[0].attributes or pair[0].name in taken]
        if entries and all(old.name != verdict._function for old, _ in entries):
            verdict = _worst(entries, unroll, timeout) or verdict
    return max(verdict, exports, key=severity)


def _check_functions(before: Function, after: Function, unroll: int, timeout: float) -> Verdict:
    verdict = _check(before, after, unroll, timeout)
    if not verdict.counterexample and (callbacks := _callbacks(before, after)):
        return max(verdict, _worst(callbacks, unroll, timeout), key=severity)
    return verdict


def _check_exports(before: Module, after: Module) -> Verdict:
    from irnb.research.prover.exports import compare_exports

    return compare_exports(before, after)


def _callbacks(before: Function, after: Function) -> list[tuple[Function, Function]]:
    """A function whose address is handed on is not followed, so it needs a check of its own."""
    if before.module is after.module:
        return []
    taken = functions_taken(before.module, symbols_reached(before))
    return [(before.module[func.name], func) for func in after.module if func.name in taken]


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
    verdict = _worst(changed, unroll, timeout) if changed else Verdict("proved", "since no function changed")
    return max(verdict, _check_exports(before, after), key=severity)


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
