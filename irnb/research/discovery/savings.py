"""How many machine instructions a rule saves on a program.

An estimate compiles just the functions that the rule changes, and weighs their instructions by the counts of
their blocks. A count runs the program in the emulator, with the rule and without.
"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irnb.codegen.emit.lines import Label, Line
from irnb.codegen.target import Target, target_named
from irnb.driver.back_end import compile_function
from irnb.driver.memo import Memo
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.types import Type
from irnb.passes.base import Log
from irnb.passes.scalar.fold import fold
from irnb.research.discovery.programs import Run, Subject, blocks_of_lines
from irnb.research.discovery.trials import rule_set
from irnb.research.rules import Rules
from irnb.rules.terms import Rule, Sort
from irnb.runtime import engines
from irnb.runtime.calling import run_function
from irnb.runtime.executable import Executable
from irnb.runtime.process import Limits
from irnb.support.diagnostics import Error, Location


class Site(NamedTuple):
    """An instruction at which a rule fires, and how often that runs."""

    function: str
    instr: int
    location: Location | None
    frequency: float


class Effect(NamedTuple):
    """`removed` are the instructions that die, by function and id. A rule that never stops `loops`."""

    saving: float = 0
    sites: Sequence[Site] = ()
    removed: Sequence[tuple[str, int]] = ()
    loops: bool = False


def estimate(subject: Subject, rules: Sequence[Rules], target: str, until: float) -> list[Effect]:
    """The effect of each rule by itself, for as many as there is time."""
    module, machine = subject.snapshot.module(), target_named(target)
    matched, before, effects = _matches(module, rules, is_quick=True), dict[str, float](), list[Effect]()
    for each, functions in zip(rules, matched, strict=True):
        if time.time() > until:
            break
        saving, sites, removed, matcher = 0.0, [], [], rule_set([each])
        try:
            for func in functions:
                counts, changed = subject.counts.get(func.name, {}), func.copy(module)
                fired = subject.rewrite(changed, matcher)
                roots = [instr for instr in func.instructions() if instr.id in fired]
                sites += [Site(func.name, i.id, i.location, counts.get(i.parent.name, 0)) for i in roots]
                left = {instr.id for instr in changed.instructions()}
                removed += [(func.name, instr.id) for instr in func.instructions() if instr.id not in left]
                if any(counts.get(instr.parent.name) for instr in roots):
                    if func.name not in before:
                        before[func.name] = _weight(func, counts, machine)
                    saving += before[func.name] - _weight(changed, counts, machine)
            effects.append(Effect(saving, sites, removed))
        except Error:
            effects.append(Effect(loops=True))
    return effects


def count(subject: Subject, rules: Sequence[Rules], target: str, until: float) -> list[int]:
    """The saving of each rule by itself over the program's runs, for as many as there is time."""
    module, memo = subject.snapshot.module(), Memo()
    for func in [func for func in module if func.name not in subject.counts]:
        _empty(func)
    before: dict[int, int] = {}
    original, savings = Executable(module, target, memo=memo), list[int]()
    for each, functions in zip(rules, _matches(module, rules, is_quick=False), strict=True):
        if time.time() > until:
            break
        changed, matcher = module.copy(), rule_set([each], is_quick=False)
        for func in functions:
            subject.rewrite(changed[func.name], matcher)
        executable, saving = Executable(changed, target, memo=memo), 0
        for number, run in enumerate(subject.runs):
            if any(func.name in run.functions for func in functions):
                if number not in before:
                    before[number] = _instructions(original, run)
                saving += before[number] - _instructions(executable, run)
        savings.append(saving)
    return savings


def _matches(module: Module, rules: Sequence[Rules], is_quick: bool) -> list[list[Function]]:
    """The functions in which each rule matches. They are found in one sweep, in which no rule may fire."""
    found: dict[Rule, dict[Function, None]] = {rule: {} for each in rules for rule in each._proofs}

    def admits(rule: Rule, _: Mapping[Sort, Type]) -> bool:
        found[rule][func] = None
        return False

    everything = rule_set(rules, is_quick, admits)
    for func in module:
        fold(func, Log(), everything)
    return [list(functions) for functions in found.values()]


def _weight(func: Function, counts: Mapping[str, float], target: Target) -> float:
    """A straight run of code counts as the coldest block that it has code of, since constants are hoisted."""
    code = compile_function(func, target).code
    blocks, runs = blocks_of_lines(code, func), [list[str]()]
    for item in code.items:
        if isinstance(item, Line):
            runs[-1].append(next(blocks))
        if isinstance(item, Label) or (isinstance(item, Line) and item.leaves and item.label):
            runs.append([])
    return sum(len(run) * min((counts.get(name, 0) for name in run if name), default=0) for run in runs)


def _empty(func: Function) -> None:
    """A function that never runs need not be compiled."""
    old, entry = list(func.blocks), func.new_block()
    Cursor(entry).trap()
    func.set_blocks([entry, *old])
    func.remove_blocks(old)


def _instructions(executable: Executable, run: Run) -> int:
    call, process = run.call, engines.start(executable, Limits(), run.call.world())
    return run_function(process, call.name, call.args, call.argv).instructions or 0
