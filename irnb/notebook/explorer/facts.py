"""The instruction table's optional columns: facts about each instruction and block."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from itertools import islice
from typing import TypeAlias

from irnb.analysis.liveness import liveness
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr
from irnb.ir.values import Reg
from irnb.notebook.figures import near_power
from irnb.support.diagnostics import Error

Facts: TypeAlias = dict[Instr | Block, str]

_MAX_NAMED = 8


def live_sets(func: Function) -> tuple[Facts, Facts]:
    """What is live before and after each block, and each instruction that has a fixed place."""
    live_in: Facts = {}
    live_out: Facts = {}
    solved = liveness(func)
    for block in func.blocks:
        live = dict.fromkeys(solved.live_out(block))
        live_in[block], live_out[block] = _some(solved.live_in(block)), _some(live)
        for instr in reversed(block.instrs if func.form is not Form.SEA else ()):
            live_out[instr] = _some(live)
            if instr.result is not None:
                live.pop(instr.result, None)
            live.update(dict.fromkeys(instr.uses()))
            live_in[instr] = _some(live)
    return live_in, live_out


def _some(regs: Collection[Reg]) -> str:
    more = f" +{len(regs) - _MAX_NAMED}" if len(regs) > _MAX_NAMED else ""
    return " ".join(sorted(map(str, islice(regs, _MAX_NAMED)))) + more


def ranges(func: Function) -> Facts:
    from irnb.analysis.ranges import value_ranges

    known = value_ranges(func)
    found = ((instr, known.of(instr.result)) for instr in func.instructions() if instr.result)
    return {
        instr: re.sub(r"-?\d+", lambda bound: near_power(int(bound[0])), str(range_))
        for instr, range_ in found
        if range_ is not None
    }


def user_facts(name: str, analysis: Callable[[Function], object], func: Function) -> Facts:
    """The analysis sees a copy, so it cannot spoil the trace. A register's fact goes on its definitions."""
    clone = func.module.copy()[func.name]
    try:
        found = analysis(clone)
    except Error:
        raise
    except Exception as error:
        raise Error(f"the column {name} failed: {type(error).__name__}: {error}") from error
    if not isinstance(found, Mapping):
        raise Error(
            f"the column {name} gave {type(found).__name__}",
            hint="return a dict whose keys are instructions, registers or blocks",
        )
    by_id = {instr.id: found.get(instr, found.get(instr.result)) for instr in clone.instructions()}
    by_name = {block.name: found.get(block) for block in clone.blocks}
    facts: dict[Instr | Block, object] = {instr: by_id.get(instr.id) for instr in func.instructions()}
    facts |= {block: by_name.get(block.name) for block in func.blocks}
    return {subject: _spelled(fact) for subject, fact in facts.items() if fact is not None}


def _spelled(fact: object) -> str:
    return " ".join(sorted(map(str, fact))) if isinstance(fact, set | frozenset) else str(fact)
