"""Inlining: put a copy of a small callee, or of one that is called only once, in place of the call.

    %y = call @twice(%x)
    =>
    %y = add %x, %x

Callees are done before their callers, with the cost model of Ayers, Schooler and Gottlieb,
"Aggressive Inlining", much simplified: size against loop depth and known arguments. Where large
functions are called anyway, a small one's call is little of the time, and may add little. A profile
says which calls are hot, and those may add far more.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from irnb.analysis.calls import callees_first, callees_of, mentions, symbols_in
from irnb.analysis.frequency import Heat, cold_blocks, frequencies, heat, run_count
from irnb.analysis.loops import Loop, loop_forest
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.edit.inlining import inline_call, obstacle_to_copying
from irnb.ir.function import Block, Function, analysis, calls_in
from irnb.ir.instructions import Call
from irnb.ir.module import Module
from irnb.ir.values import Reg
from irnb.passes.base import Log
from irnb.passes.calls.inline_cost import FREE, size_at
from irnb.passes.options import with_options
from irnb.passes.policies import Policy

_SMALL = 12  # instructions beyond those that the call takes
_SMALL_LEAF = 24  # for one that calls nothing but on its way to a trap or exit
_IN_LOOP = 50
_HINTED = 60
_CALLED_TWICE = 50  # since the second copy takes the callee's place
_LARGE = 80  # a callee whose calls are expected to stay
_CROWD = 2  # such calls in a loop or function, beside which one call more hardly counts
_HOT = 300
_HOT_CALLER = 3  # how many times larger than others a caller may grow, by its hot calls
_RARE = 0.02  # of the caller's entries
_FEW_USES = 2  # so that its copies cannot add up to much
_PER_KNOWN_ARGUMENT = 4
_MAX_SHRINKING = 6  # how many times too large a callee may be, for a closer look at what would remain
_CALLED_ONCE = 600
_MAX_CALLER_SIZE = 4000
_MAX_STACK = 1024  # bytes that a callee may add to a frame, which may be a recursive one
_RECURSIVE = "the callee calls itself"


@dataclass(frozen=True, slots=True)
class _Limits:
    threshold: int
    called_once: int
    max_size: int


@dataclass(frozen=True, slots=True)
class _Summary:
    size: int
    stack: int
    obstacle: str  # why it can be inlined nowhere, or ""


@dataclass(slots=True)
class _Site:
    """A direct call. `known` counts its constant arguments."""

    call: Call
    callee: Function
    arguments: int
    known: int
    loops: int
    is_cold: bool
    heat: Heat
    count: int | None
    is_crowded: bool  # Its loop, or else its function, makes other calls that will stay.
    is_rare: bool  # Its weights say that it is off the caller's usual paths.


@dataclass(frozen=True, slots=True)
class CallSite:
    """What a policy is told of a call that can be inlined."""

    call: Call
    caller: Function
    callee: Function
    size: int  # the instructions that inlining would add, beyond those that the call takes
    caller_size: int
    constants: int  # how many of the arguments are constants or symbols
    loop_depth: int
    frequency: float  # how often the call runs, for each time that the caller is entered
    count: int | None  # how often it ran in the profile, if there is one
    is_last_use: bool  # The callee can be removed afterwards.
    default: bool


@with_options(
    threshold="The most instructions that any callee may add. Some, as in a loop, may add more.",
    called_once="The most instructions that a callee may add if nothing else uses it.",
    max_size="The size in instructions beyond which a caller may not grow.",
    decide="A function that is given each call that can be inlined, and says whether to inline it.",
)
def inline_calls(
    module: Module,
    log: Log,
    threshold: int = _SMALL,
    called_once: int = _CALLED_ONCE,
    max_size: int = _MAX_CALLER_SIZE,
    decide: Policy | None = None,
) -> None:
    limits = _Limits(threshold, called_once, max_size)
    references = Counter(name for variable in module.globals for name in mentions(module, variable))
    references.update(module.roots())
    for func in module:
        references.update(symbols_in(func))
    for caller in callees_first(module):
        if not any(map(module.defines, callees_of(caller))):
            _explain_unknown_callees(caller, log)
            continue
        remove_unreachable(caller)
        _explain_unknown_callees(caller, log)
        size = _summary(caller).size
        frequency = _call_frequencies(caller) if decide else {}
        # Last call first, so that splitting a block never moves the same instruction twice.
        for site in reversed(_sites(caller)):
            callee = site.callee
            if callee.is_external:
                continue
            if obstacle := _RECURSIVE if callee is caller else _summary(callee).obstacle:
                log.miss(site.call, f"not inlined: {obstacle}")
                continue
            is_own = "internal" in callee.attributes and "keep" not in callee.attributes
            is_last_use = is_own and references[callee.name] == 1
            is_worth_it, reason = _decide(site, size, references[callee.name], is_own, limits)
            if decide is not None and _summary(callee).stack <= _MAX_STACK:
                question = CallSite(
                    site.call, caller, callee, _growth(site), size, site.known, site.loops,
                    frequency[site.call], site.count, is_last_use, is_worth_it,
                )  # fmt: skip
                is_worth_it, reason = _ask(decide, question), f"the policy {decide} said so"
            if is_worth_it:
                size += _summary(callee).size
                references[callee.name] -= 1
                if not is_last_use:
                    references.update(symbols_in(callee))
                log.note(site.call, reason)
                _discount(callee, site.count or 0)
                if is_last_use:
                    log.note(callee, "its only call was inlined")
                inline_call(site.call, callee, is_last_use)
            else:
                log.miss(site.call, f"not inlined: {reason}")


def _discount(callee: Function, inlined: int) -> None:
    """Those calls no longer enter the callee. They are only an estimate, so it is never left with none."""
    if (counts := callee.counts) is not None:
        callee.counts = counts._replace(entries=max(counts.entries - inlined, -(-counts.entries // 16)))
        callee.version += 1


def _call_frequencies(func: Function) -> dict[Call, float]:
    frequency = frequencies(func)
    return {call: frequency[call.parent.id] for call in calls_in(func)}


def _ask(policy: Policy, site: CallSite) -> bool:
    answer = policy.ask(site, site.caller, site.callee)
    if answer not in (True, False):
        policy.refuse(answer, "return True to inline the call, or False")
    return bool(answer)


def _explain_unknown_callees(caller: Function, log: Log) -> None:
    for call in calls_in(caller) if log.enabled else ():
        if call.callee is None:
            log.miss(call, "not inlined: the callee is not known, or is called with another type")
        elif call.callee.is_external:
            log.miss(call, "not inlined: the callee's body is not in this module")


@analysis
def _sites(func: Function) -> list[_Site]:
    forest, cold, sites = loop_forest(func), cold_blocks(func), []
    depth, staying = forest.depth, _staying_calls(func)
    is_recursive = func.name in callees_of(func)  # which is a loop of its own
    for call in calls_in(func):
        if (callee := call.callee) is not None:
            given, block = call.args[1:], call.parent
            known = len([arg for arg in given if type(arg) is not Reg])
            loops = depth[block.id] + 1 if is_recursive else depth[block.id]
            own = heat(block)
            # Another input may run what the profile never saw, so only a hint makes a call cold.
            is_cold = own is not Heat.HOT and (block in cold or (own is Heat.COLD and func.counts is None))
            is_crowded = staying[forest.innermost[block.id]] - (1 if _will_stay(call) else 0) >= _CROWD
            sites.append(
                _Site(
                    call,
                    callee,
                    len(given),
                    known,
                    loops,
                    is_cold,
                    own,
                    run_count(block),
                    is_crowded,
                    _is_rare(block),
                )
            )
    return sites


def _staying_calls(func: Function) -> Counter[Loop | None]:
    """How many each loop has, and under None the whole function."""
    forest, cold = loop_forest(func), cold_blocks(func)
    blocks = [call.parent for call in calls_in(func) if call.parent not in cold and _will_stay(call)]
    return Counter([loop for block in blocks for loop in (None, *forest.around(block))])


def _will_stay(call: Call) -> bool:
    return (callee := call.callee) is None or callee.is_external or _summary(callee).size > _LARGE


def _is_rare(block: Block) -> bool:
    func = block.func
    if func.counts is None:
        return heat(block) is Heat.COLD
    return (
        heat(func.entry) is Heat.HOT and heat(block) is not Heat.HOT and frequencies(func)[block.id] < _RARE
    )


@analysis
def _summary(func: Function) -> _Summary:
    obstacle = _RECURSIVE if func.name in callees_of(func) else obstacle_to_copying(func)
    size = len([instr for instr in func.instructions() if instr.op not in FREE])
    size += sum(len(call.args) - 1 for call in calls_in(func))
    size = max(size, len(func.blocks) // 2)  # jumps are free only once simplify-cfg has run
    return _Summary(size, sum(func.module.layout.size(local.content) for local in func.locals), obstacle)


def can_be_copied(func: Function) -> bool:
    return not obstacle_to_copying(func)


def _growth(site: _Site) -> int:
    return _summary(site.callee).size - site.arguments - 2


def _decide(site: _Site, caller_size: int, uses: int, is_own: bool, limits: _Limits) -> tuple[bool, str]:
    """Whether the call is worth inlining, and why or why not. No other module uses a callee that `is_own`."""
    callee, growth = site.callee, _growth(site)
    if _summary(callee).stack > _MAX_STACK:
        return False, f"the callee's locals take over {_MAX_STACK} bytes of stack"
    if growth <= 0:
        return True, "the callee is no larger than the call"
    max_size = limits.max_size * (_HOT_CALLER if site.heat is Heat.HOT else 1)
    if caller_size + growth > max_size:
        return False, f"the caller would grow past {max_size} instructions"
    if site.heat is Heat.HOT and growth <= _HOT + limits.threshold - _SMALL:
        return True, f"the call is hot: it ran {site.count:,} times"
    if site.is_rare and growth > limits.threshold and caller_size <= _HOT:  # so the caller can be inlined
        return False, "the call is on a path that rarely runs"
    if is_own and uses == 1 and growth <= limits.called_once:
        return True, "the callee is used nowhere else"
    if site.is_cold:
        return False, "the call is on a path that rarely runs"
    allowed = _HINTED if "inline" in callee.attributes else _SMALL
    if uses <= _FEW_USES or not site.is_crowded:
        is_leaf = all(each.is_cold for each in _sites(callee))
        allowed = max(allowed, _IN_LOOP if site.loops else _SMALL_LEAF if is_leaf else 0)
        allowed = max(allowed, min(_CALLED_TWICE, limits.called_once) if is_own and uses == 2 else 0)
    allowed += limits.threshold - _SMALL + _PER_KNOWN_ARGUMENT * site.known
    if growth > allowed:
        left = size_at(site.call, callee) if growth <= _MAX_SHRINKING * limits.threshold else None
        if left is not None and left - site.arguments - 2 <= limits.threshold:
            return True, f"only about {left} instructions of the callee will remain at this call"
        return False, f"the callee would add {growth} instructions, and this call may add {allowed}"
    return True, "the callee is small, for a call in a loop" if site.loops else "the callee is small"
