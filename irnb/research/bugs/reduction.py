"""`irnb.reduce`: shrink a program for as long as the same culprit gets it wrong.

Edits are tried in ever smaller batches, as in delta debugging (Zeller and Hildebrandt, 2002).
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from irnb import api
from irnb.driver.memo import without_memo
from irnb.driver.pipelines import Pipeline
from irnb.ir.module import Module
from irnb.research.behaviour.reference import Reference
from irnb.research.bugs import shrinking
from irnb.research.bugs.blaming import Blame, Experiment, investigate, plan, trace_one_by_one
from irnb.research.limits import Overdue, checked_timeout, time_limit
from irnb.support.diagnostics import Error

# Each of these may be the one at fault, so what they make is only a candidate like any other.
_SIMPLIFIERS = ("remove-unused", "ssa", "inline,remove-unused", "promote", "simplify-cfg", "dce", "sccp")
_MIN_SECONDS = 1.0


@without_memo()
def reduce(
    module: Module | Blame,
    name: str = "main",
    /,
    *args: object,
    passes: Pipeline = "O2",
    target: str | Sequence[str] | None = None,
    argv: Sequence[str] | None = None,
    timeout: float = 120.0,
) -> Module:
    """A small module in which the same call goes wrong in the same place.

    It takes what `blame` takes, or what `blame` gave. After `timeout` seconds, it gives the best so far.
    A pass that has not ended in a twelfth of that time is taken never to end, which is a fault to keep too.
    """
    seconds = checked_timeout(timeout)
    stop = time.monotonic() + seconds
    if isinstance(module, Blame):
        found = module
    else:
        experiment = plan(module, name, args, passes, target, argv)
        found = investigate(replace(experiment, pass_seconds=max(_MIN_SECONDS, seconds / 12)))
    if found.culprit is None or found._experiment is None:
        raise Error(f"there is no fault to keep: {found.reason}")
    return _Reducer(found._experiment, found, stop).run()._copy_into(Reduced())


class Reduced(Module):
    """A module that is small enough to show its text wherever it is echoed."""

    def __repr__(self) -> str:
        return str(self).rstrip()


class _Reducer:
    def __init__(self, experiment: Experiment, fault: Blame, stop: float) -> None:
        self.best, self.call, self.fault, self.stop = experiment.module, experiment.call, fault, stop
        budget = Reference.interpreted(self.best, self.call, experiment.budget).allowance
        # An edit may well make a loop endless, and that should not take long to find out.
        self.budget = budget // 50 if budget else experiment.budget
        targets = () if fault.target is None else (fault.target,)
        self.experiment = replace(experiment, targets=targets, budget=self.budget)
        self._tried: set[str] = set()
        if not fault._never_ends:  # an edit may make a pass loop too, and that is another fault
            start = time.monotonic()
            trace_one_by_one(experiment)
            patience = max(_MIN_SECONDS, 10 * (time.monotonic() - start))
            self.experiment = replace(self.experiment, pass_seconds=patience)

    def run(self) -> Module:
        """Candidates get little time to end in, so the last one must show that a pass takes longer."""
        with suppress(KeyboardInterrupt):
            self._shrink()
        if self.fault._never_ends and not self._never_ends(self.best, 2 * _MIN_SECONDS):
            return self.experiment.module
        return self.best

    def _shrink(self) -> None:
        for tidies in (True, False):  # the fault may be in how dead code is handled
            last = None
            while last is not self.best and time.monotonic() < self.stop:
                last = self.best
                for passes in _SIMPLIFIERS:
                    self._attempt(partial(api.optimize, passes=passes), tidies, or_equal=passes == "ssa")
                for find in shrinking.EDITS:
                    self._sweep(find, tidies)
            if self.best is not self.experiment.module:
                break

    def _sweep(self, find: shrinking.Finder, tidies: bool) -> None:
        edits = find(self.best, self.call, self.budget)
        size = 1 if find in shrinking.ONE_BY_ONE else max(1, len(edits))
        while edits and time.monotonic() < self.stop:
            start = 0
            while start < len(edits) and time.monotonic() < self.stop:
                batch = edits[start : start + size]
                if self._attempt(partial(shrinking.apply, edits=batch), tidies):
                    edits = find(self.best, self.call, self.budget)
                else:
                    start += size
            if size == 1:
                return
            size = (size + 1) // 2

    def _attempt(self, change: Callable[[Module], Module], tidies: bool, or_equal: bool = False) -> bool:
        try:
            candidate = change(self.best)
            if tidies:
                shrinking.tidy(candidate, self.call.name)
            if api.verify(candidate) or (text := str(candidate)) in self._tried:
                return False
            self._tried.add(text)
            if not (or_equal or shrinking.weight(candidate) < shrinking.weight(self.best)):
                return False
            if not self._shows_fault(candidate):
                return False
        except Exception:  # noqa: BLE001 - an edit that breaks anything is just not kept
            return False
        self.best = candidate
        return True

    def _shows_fault(self, module: Module) -> bool:
        """The end of the pipeline is looked at first, since that is far quicker than each step."""
        experiment, call = self.experiment, self.call
        reference = Reference.interpreted(module, call, self.budget)
        if reference.outcome.fault is not None:
            return False
        if self.fault._never_ends:
            return self._never_ends(module, 0.25 + module.size() / 1000)
        try:
            with time_limit(experiment.pass_seconds):
                optimized = api.optimize(module, experiment.passes)
            program = optimized if self.fault.target is None else api.compile(optimized, self.fault.target)
            seen = call.observe(program, reference.allowance, reference.seen.shape)
            differs = reference.outcome.contrast(seen.outcome) is not None
        except Overdue:
            return False
        except Exception:  # noqa: BLE001
            differs = True
        # While the module is large, a few variations do. The last steps, which count, get them all.
        smaller = replace(experiment, module=module, max_variations=max(3, 300 // module.size()))
        if not differs:
            return False
        found = investigate(smaller)
        if found.target is not None:  # a smaller program may well leave fewer steps under suspicion
            return set(found.steps) <= set(self.fault.steps)
        return found.culprit == self.fault.culprit and not found._never_ends

    def _never_ends(self, module: Module, seconds: float) -> bool:
        _, found = trace_one_by_one(replace(self.experiment, module=module, pass_seconds=seconds))
        return found is not None and found._never_ends and found.culprit == self.fault.culprit
