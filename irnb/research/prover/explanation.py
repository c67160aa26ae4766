"""A witness as a counterexample: the inputs, what each side then does, and the promise that is broken."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import z3

from irnb.ir.instructions import Call, Instr
from irnb.ir.semantics.meaning import POISON
from irnb.ir.types import PTR
from irnb.research.counterexample import BrokenPromise, Counterexample, show
from irnb.research.prover.calls import HANGS, UNWINDS, Event
from irnb.research.prover.differences import byte_at
from irnb.research.prover.evidence import with_evidence
from irnb.research.prover.execution import Breach, Execution
from irnb.research.prover.refinement import Difference, Runs
from irnb.research.prover.tracing import NO_RETURN, UNDEFINED, Ran
from irnb.research.prover.values import Symbolic, is_poison, leaves
from irnb.research.prover.witnesses import WitnessReader


def explain(runs: Runs, reader: WitnessReader) -> Counterexample:
    witness, func = reader.witness, runs.old.subject.func
    inputs = reader.scenarios[-1].inputs(func)
    for position, flags in runs.undef_flags.items():
        are_undef = [witness.holds(flag) for flag in flags]
        name = func.params[position].name
        if all(are_undef) and flags:
            inputs[name] = "undef"
        elif any(are_undef):
            pairs = zip(are_undef, leaves(runs.args[position]), strict=True)
            inputs[name] = tuple("undef" if is_undef else reader.value(leaf) for is_undef, leaf in pairs)
    difference = next(each for each in runs.differences if witness.holds(each.condition))
    before, after = _contrast(runs, reader, difference)
    note = ""
    if repr(before) == repr(after):
        after = f"{show(after)}, but {_unseen_difference(runs, reader)}"
    elif any(witness.holds(each.variable != 0) for each in runs.new.side.choices if each.kind == "failure"):
        note = "where an allocation fails"
    found = Counterexample(inputs, before, after, note)
    traces = _trace(runs.old, reader), _trace(runs.new, reader)
    found = with_evidence(found, (runs.old.subject, runs.new.subject), reader.scenarios[-1], traces)
    broken = _broken_promise(runs, reader, found.broken)
    if runs.universe.placed or (broken and "align" in broken.promise):
        placed = (replace(each, address=reader.address(each.name)) for each in found.memory)
        found = replace(found, memory=tuple(placed))
    return replace(found, broken=broken)


def _broken_promise(runs: Runs, reader: WitnessReader, flag: BrokenPromise | None) -> BrokenPromise | None:
    """The attribute that makes the run undefined; or else the attribute or `flag` that gives poison.

    One that the first side breaks too is not to blame.
    """
    holds = reader.witness.holds
    breach = _first(runs.new.breaches, reader)
    undefined = BrokenPromise(str(breach.promise), breach.location) if breach and breach.promise else None
    if breach and breach.promise and breach.promise.name != "noundef":
        return undefined
    shared = Counter(str(each.promise) for each in runs.old.poisonings if holds(each.condition))
    for each in runs.new.poisonings:
        if holds(each.condition):
            shared[str(each.promise)] -= 1
            if shared[str(each.promise)] < 0:
                return BrokenPromise(str(each.promise), each.location)
    return flag or undefined


def _first(breaches: list[Breach], reader: WitnessReader) -> Breach | None:
    return next((each for each in breaches if reader.witness.holds(each.condition)), None)


def _trace(side: Execution, reader: WitnessReader) -> list[Ran]:
    """It ends where something is undefined, or at a call that does not return."""
    holds, breach, found = reader.witness.holds, _first(side.breaches, reader), []
    for step in side.steps[: breach.steps if breach else None]:
        if holds(step.guard):
            args, result = tuple(map(reader.value, step.args)), reader.value(step.result)
            found.append(Ran(step.instr, args, result, is_undef=_varies(side, step.result, reader)))
    if breach and breach.instr:
        ending = found.pop() if found and found[-1].instr is breach.instr else Ran(breach.instr, (), ())
        found.append(replace(ending, result=UNDEFINED))
    elif not holds(side.is_alive):
        innermost = next((n for n in reversed(range(len(found))) if _is_unknown_call(found[n].instr)), None)
        if innermost is not None:
            found[innermost:] = [replace(found[innermost], result=NO_RETURN, is_undef=False)]
    return found


def _is_unknown_call(instr: Instr) -> bool:
    return isinstance(instr, Call) and (instr.callee is None or instr.callee.is_external)


def _varies(side: Execution, value: Symbolic, reader: WitnessReader) -> bool:
    """Whether some other choice for the `undef` in a value would change it."""
    variables = [choice.variable for choice in side.undefs.are_in(value) if z3.is_bv(choice.variable)]
    fills = [[(each, z3.BitVecVal(n, each.size())) for each in variables] for n in (0, 1, -1) if variables]
    return any(
        reader.witness.holds(z3.And(z3.Not(is_poison(leaf)), z3.substitute(leaf.term, *fill) != leaf.term))
        for leaf in leaves(value)
        for fill in fills
    )


def _contrast(runs: Runs, reader: WitnessReader, difference: Difference) -> tuple[object, object]:
    old, new = runs.sides
    moment = f" at the call of {_callee(difference.before)}" if difference.before else ""
    if difference.kind == "ending" or (difference.after is None and _first(new.breaches, reader)):
        return _ending(old, reader, runs.result), _ending(new, reader, runs.new_result)
    place = reader.pointer(runs.probe.object, runs.probe.term, "memory")
    match difference.kind:
        case "memory":
            was, now = (
                byte_at(side, runs.probe, n) for side, n in zip(runs.sides, difference.now, strict=True)
            )
            one, other = reader.value(was), reader.value(now)
            if one == other:
                other = f"{other}, of another pointer or of undef"
            return f"the byte at {place} is {one}{moment}", f"the byte at {place} is {other}"
        case "freeing":
            was_freed = reader.witness.holds(old.storage.is_freed(runs.probe))
            block = reader.pointer(runs.probe.object, old.objects.offset(0), "memory")
            words = ("is freed", "is not freed") if was_freed else ("is not freed", "is freed")
            return f"{block} {words[0]}{moment}", f"{block} {words[1]}"
        case "promise":
            callee = _callee(difference.before)
            return f"{callee} may do all that its attributes allow", "it is promised to do less"
    return _call(difference.before, reader), _call(difference.after, reader)


def _ending(side: Execution, reader: WitnessReader, result: Symbolic) -> object:
    if (breach := _first(side.breaches, reader)) is not None:
        return "undefined behaviour" + _place(side, breach)
    for how, condition in side.stops.items():
        if reader.witness.holds(condition):
            return f"a callee {how}" if how in (HANGS, UNWINDS) else f"a trap: {how}"
    return None if result == () else reader.value(result)


def _place(side: Execution, breach: Breach) -> str:
    if breach.location is not None:
        return f" at {breach.location}"
    return f" at `{breach.instr}`" if isinstance(breach.instr, Instr) else ""


def _callee(event: Event | None) -> str:
    return "@" + event.request.name if event and event.request.name else "a function"


def _call(event: Event | None, reader: WitnessReader) -> str:
    if event is None:
        return "no such call"
    request = event.request
    args = [
        f"{passing} {show(reader.value(arg))}".lstrip()
        for arg, passing in zip(request.args, request.passing, strict=True)
    ]
    callee = request.name or f"(*{reader.value(request.target)})"
    return f"external call {reader.witness.integer(event.number) + 1} is {callee}({', '.join(args)})"


def _unseen_difference(runs: Runs, reader: WitnessReader) -> str:
    """Between two values that print alike."""
    extensions = [side.subject.func.signature.result_passing.extend for side in runs.sides]
    if extensions[0] and extensions[0] != extensions[1]:
        return f"not {extensions[0]}"
    if runs.new.undefs.are_in(runs.new_result):
        return "it may be another value at each use"
    is_pointer = any(leaf.type is PTR and reader.value(leaf) is not POISON for leaf in leaves(runs.result))
    return "into another object" if is_pointer else "with another sign or payload"
