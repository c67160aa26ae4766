"""`irnb.discover`: what the optimizer misses in some programs, as rules that are proved and measured.

The work goes in rounds, each on the hottest fragments that are left, so there is a result whenever it
stops. When all have been searched, the rules are applied, and what they leave is harvested in its turn.
"""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Final, TypeVar

from irnb.codegen.target import target_named
from irnb.driver.pipelines import Pipeline, resolve
from irnb.research.discovery import savings
from irnb.research.discovery.expressions import Fragment
from irnb.research.discovery.findings import Discovery, Finding, labelled
from irnb.research.discovery.programs import Subject, advance, portable, prepare
from irnb.research.discovery.synthesis import Candidate, search
from irnb.research.discovery.trials import gain_by, is_composite, is_small, preempt
from irnb.research.experiments.workloads import Programs, distinct, labelled_programs
from irnb.research.rules import Rules
from irnb.research.workers import UNFINISHED, Failure, Workers
from irnb.support.diagnostics import Error
from irnb.support.registry import DEFAULT_TARGET

_Result = TypeVar("_Result")
_Place = tuple[int, str, str, int]  # the sweep, program, function and instruction
_Harvest = tuple[Subject, dict[Fragment, float]]

_FIRST_ROUND: Final = 100  # fragments. Each round has three times as many, up to the limit
_LARGEST_ROUND: Final = 2700
_BATCH: Final = 25  # fragments or rules in one task
_MAX_SWEEPS: Final = 3
_MAX_SEARCHES: Final = 2  # in each sweep
_MAX_BUDGET: Final = 1e6
_MANY: Final = 1000  # tasks, so that every local process is started
_NOISE: Final = 1e-6  # in an estimate

# The share of the time by which each stage ends by itself. A task that is later by the grace is stopped.
_COMPILING: Final = 0.6  # of the budget. The others are shares of what that leaves
_SEARCHING: Final = 0.64
_MEASURING: Final = 0.8
_COUNTING: Final = 0.91
_GRACE: Final = 0.06


def discover(
    programs: Programs = None,
    budget: float = 60.0,
    *,
    pipeline: Pipeline = "O2",
    target: str = DEFAULT_TARGET,
    executor: Executor | None = None,
    progress: bool = True,
) -> Discovery:
    """Find rules that make the programs cheaper after `pipeline`, in at most `budget` seconds.

    Programs are given as to `compare`, but need not be able to run. Each rule is proved, and saves machine
    instructions on `target`. They go into a pipeline as in `["O2", found.rules, "fold", "dce"]`.
    """
    if not isinstance(budget, int | float) or not budget > 0:
        raise Error(f"budget must be a number of seconds above zero, not {budget!r}")
    budget, target, passes = min(budget, _MAX_BUDGET), target_named(target).name, resolve(pipeline)
    explorer = _Explorer(Workers(executor, budget, "discover", _MANY, progress=False), target, budget)
    with explorer.workers, _bar(explorer, progress):
        given = [(label, *portable(program, target)) for label, program in labelled_programs(programs)]
        names = distinct(label or name for label, name, _ in given)
        harvests = [
            partial(prepare, program, passes, target, explorer.after(_COMPILING)) for *_, program in given
        ]
        explorer.explore(dict(zip(names, harvests, strict=True)))
    return explorer.result()


@dataclass(eq=False, slots=True)
class _Entry:
    """A rule, with its effect on each program. `counted` names those on which its saving is exact."""

    rule: Rules
    fragment: Fragment
    sweep: int
    effects: dict[str, savings.Effect]
    counted: set[str] = field(default_factory=set)

    @property
    def saving(self) -> float:
        return sum(effect.saving for effect in self.effects.values())

    @property
    def places(self) -> set[_Place]:
        sites = [(name, site) for name, effect in self.effects.items() for site in effect.sites]
        return {(self.sweep, name, site.function, site.instr) for name, site in sites if site.frequency}

    @property
    def estimated(self) -> set[str]:
        """The programs in which it fires, and on which its saving has not been counted."""
        return {name for _, name, _, _ in self.places} - self.counted

    @property
    def removed(self) -> set[_Place]:
        return {(self.sweep, name, *each) for name, effect in self.effects.items() for each in effect.removed}

    def finding(self, rule: Rules) -> Finding:
        sites = [site for effect in self.effects.values() for site in effect.sites]
        located = [site.location for site in sorted(sites, key=lambda site: -site.frequency) if site.location]
        lines = {(each.source.name, each.line): each for each in located}
        return Finding(rule, max(round(self.saving), 1), bool(self.estimated), list(lines.values()))


class _Explorer:
    def __init__(self, workers: Workers, target: str, budget: float) -> None:
        self.workers, self.target, self.budget = workers, target, budget
        self.start, self.doing = time.time(), "compiling"
        self.origin = self.start  # from which shares of the time are counted
        self.subjects: dict[str, Subject] = {}
        self.problems: dict[str, str] = {}
        self.seen: set[Fragment] = set()
        self.searched, self.is_late = 0, False
        self.known: list[Rules] = []  # every rule that was proved, whether it saves anything or not
        self.entries: list[_Entry] = []
        self.kept: list[_Entry] = []

    def after(self, share: float) -> float:
        return self.origin + share * (self.start + self.budget - self.origin)

    def explore(self, harvests: dict[str, Callable[[], _Harvest]]) -> None:
        for sweep in range(_MAX_SWEEPS):
            left = self._work_through(self._harvest(harvests), sweep)
            changed = {name for entry in self.kept for at, name, _, _ in entry.places if at == sweep}
            if left or not changed or not self._has_time(_COMPILING):
                return
            rules = [entry.rule for entry in self.kept]
            harvests = {n: partial(advance, s, rules) for n, s in self.subjects.items() if n in changed}

    def result(self) -> Discovery:
        rules = labelled([entry.rule for entry in self.kept])
        findings = [entry.finding(rule) for entry, rule in zip(self.kept, rules, strict=True)]
        return Discovery(
            findings, len(self.seen), self.searched, self.workers.interrupted, self.problems, self.is_late
        )

    def _work_through(self, queue: list[Fragment], sweep: int) -> list[Fragment]:
        """Give those for which there was no time. Time that measuring did not need goes to another search."""
        size = _FIRST_ROUND
        for _ in range(_MAX_SEARCHES):
            self.origin = time.time()
            while queue and self._has_time(_SEARCHING):
                candidates, left = self._search(queue[:size])
                self._estimate(self._elementary(candidates), sweep)
                queue, size = left + queue[size:], min(3 * size, _LARGEST_ROUND)
            self._count([entry for entry in self.kept if entry.sweep == sweep])
        return queue

    def _has_time(self, share: float) -> bool:
        return not self.workers.interrupted and time.time() < self.after(share)

    def _map(
        self, doing: str, tasks: Sequence[Callable[[], _Result]], share: float
    ) -> list[_Result | Failure]:
        self.doing = doing
        results = self.workers.map(tasks, self.after(share + _GRACE))
        self.is_late |= UNFINISHED in results
        for each in results if doing != "compiling" else ():
            if isinstance(each, Failure) and each != UNFINISHED:
                self.problems[f"while {doing}"] = each.message
        return results

    def _harvest(self, harvests: dict[str, Callable[[], _Harvest]]) -> list[Fragment]:
        """Those that are new, the most executed first."""
        weights = Counter[Fragment]()
        results = self._map("compiling", list(harvests.values()), _COMPILING)
        for name, result in zip(harvests, results, strict=True):
            if isinstance(result, Failure):
                if name not in self.subjects:
                    self.problems[name] = result.message
                continue
            self.subjects[name] = result[0]
            self.problems |= {name: result[0].note} if result[0].note else {}
            weights.update({each: weight for each, weight in result[1].items() if each not in self.seen})
        if not self.subjects and not self.is_late:
            raise Error("\n".join(f"{name}: {problem}" for name, problem in self.problems.items()))
        self.seen.update(weights)
        return sorted(weights, key=lambda each: (-weights[each], each.root.size()))

    def _search(self, fragments: list[Fragment]) -> tuple[list[Candidate], list[Fragment]]:
        """Also gives those for which there was no time. Small ones go first: their rules cover others."""
        found, left, until = list[Candidate](), list[Fragment](), self.after(_SEARCHING)
        sizes = {each: len(each.root.operations()) for each in fragments}
        for part in ([f for f in fragments if sizes[f] <= 2], [f for f in fragments if sizes[f] > 2]):
            batches = [
                sorted(part[n : n + _BATCH], key=sizes.__getitem__) for n in range(0, len(part), _BATCH)
            ]
            tasks = [partial(search, batch, self.known, self.target, until) for batch in batches]
            for batch, result in zip(batches, self._map("searching", tasks, _SEARCHING), strict=True):
                if isinstance(result, Failure):
                    left += batch if result == UNFINISHED else []  # one that raised would raise again
                    continue
                candidates, done = result
                left += batch[done:]
                self.searched += done
                for each in candidates:
                    if all(each.rule.text != rule.text for rule in self.known):
                        self.known.append(each.rule)
                        found.append(each)
        return found, left

    def _elementary(self, candidates: list[Candidate]) -> list[Candidate]:
        """Tasks that ran side by side did not know of each other's rules."""
        large = [each for each in candidates if not is_small(each.rule)]
        tasks = [partial(is_composite, rule, fragment, self.known, self.target) for rule, fragment in large]
        answers = self._map("searching", tasks, _SEARCHING)
        composite = [each for each, answer in zip(large, answers, strict=True) if answer is True]
        return [each for each in candidates if each not in composite]

    def _estimate(self, candidates: list[Candidate], sweep: int) -> None:
        rules, until = [each.rule for each in candidates], self.after(_MEASURING)
        jobs = [(name, first) for first in range(0, len(rules), _BATCH) for name in self.subjects]
        tasks = [
            partial(savings.estimate, self.subjects[name], rules[first : first + _BATCH], self.target, until)
            for name, first in jobs
        ]
        measured: list[dict[str, savings.Effect]] = [{} for _ in rules]
        for (name, first), result in zip(jobs, self._map("measuring", tasks, _MEASURING), strict=True):
            for number, effect in enumerate([] if isinstance(result, Failure) else result, first):
                measured[number][name] = effect
        for (rule, fragment), effects in zip(candidates, measured, strict=True):
            if not any(effect.loops for effect in effects.values()):
                self.entries.append(_Entry(rule, fragment, sweep, effects))
        self._choose()

    def _count(self, entries: list[_Entry]) -> None:
        """Put exact savings in the place of estimates, for the programs that run."""
        jobs = {
            name: mine
            for name, subject in self.subjects.items()
            if subject.runs and (mine := [each for each in entries if name in each.estimated])
        }
        count = partial(savings.count, target=self.target, until=self.after(_COUNTING))
        tasks = [partial(count, self.subjects[name], [e.rule for e in mine]) for name, mine in jobs.items()]
        for (name, mine), result in zip(jobs.items(), self._map("counting", tasks, _COUNTING), strict=True):
            for entry, saving in zip(mine, [] if isinstance(result, Failure) else result, strict=False):
                entry.effects[name] = entry.effects[name]._replace(saving=saving)
                entry.counted.add(name)
        self.entries = list(self.kept)
        self._choose()

    def _choose(self) -> None:
        """Keep the best rules. One that the others preempt is given up, and then the choice is made again."""
        target = target_named(self.target)
        while True:
            chosen = _best(self.entries)
            rules = [each.rule for each in chosen]
            hindered = [
                each
                for each in chosen
                if each not in self.kept
                and (preempt(rules, each.fragment, target) or gain_by(rules, each.fragment, target) < 0)
            ]
            if not hindered:
                self.kept = chosen
                return
            self.entries = [each for each in self.entries if each not in hindered]


def _best(entries: list[_Entry]) -> list[_Entry]:
    """Each that saves something, unless better ones fire wherever it does, or remove what it fires on."""
    chosen, taken, removed = list[_Entry](), set[_Place](), set[_Place]()
    for entry in sorted(entries, key=lambda e: (-e.saving, -len(e.places), len(e.rule.text))):
        if entry.saving > _NOISE and not entry.places <= (taken if is_small(entry.rule) else taken | removed):
            chosen.append(entry)
            taken |= entry.places
            removed |= entry.removed
    return chosen


@contextmanager
def _bar(explorer: _Explorer, is_shown: bool) -> Iterator[None]:
    """It shows the time that has gone, what is being done, and how many rules there are."""
    from tqdm.auto import tqdm

    bar = tqdm(
        total=explorer.budget,
        disable=not is_shown,
        leave=False,
        bar_format="{desc} {bar} {n:.0f}/{total:g} s",
    )
    ended = threading.Event()

    def tick() -> None:
        while not ended.wait(0.5):
            bar.n = min(time.time() - explorer.start, explorer.budget)
            bar.set_description_str(f"discover: {explorer.doing}, {len(explorer.kept)} found")

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        ended.set()
        ticker.join()
        bar.close()
