"""A witness as a counterexample: the inputs, what each side then does, and the promise that is broken."""

from __future__ import annotations

from dataclasses import replace

from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.semantics.meaning import POISON
from irnb.ir.types import PTR
from irnb.research.prover.calls import HANGS, UNWINDS, Event
from irnb.research.prover.differences import byte_at
from irnb.research.prover.execution import Breach, Execution
from irnb.research.prover.refinement import Difference, Runs
from irnb.research.prover.values import Expr, Symbolic, is_poison, leaves
from irnb.research.prover.witnesses import WitnessReader
from irnb.research.verdict import BrokenPromise, Counterexample, Executed, show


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
    notes = []
    if repr(before) == repr(after):
        after = f"{show(after)}, but {_unseen_difference(runs, reader)}"
    elif any(witness.holds(each.variable != 0) for each in runs.new.side.choices if each.kind == "failure"):
        notes.append("where an allocation fails")
    if broken := broken_promise(runs.new, reader):
        notes.append(str(broken))
    return with_evidence(Counterexample(inputs, before, after, "; ".join(notes)), runs, reader)


def with_evidence(found: Counterexample, runs: Runs, reader: WitnessReader) -> Counterexample:
    steps = [tuple(_executed(side, reader)) for side in runs.sides]
    return replace(found, broken=broken_promise(runs.new, reader), steps=(steps[0], steps[1]))


def broken_promise(side: Execution, reader: WitnessReader) -> BrokenPromise | None:
    """The attribute that makes the run undefined; or else the first attribute or flag that gives poison."""
    holds = reader.witness.holds
    breach = _first(side.breaches, reader)
    if breach is not None and breach.promise is not None and breach.promise.name != "noundef":
        return BrokenPromise(str(breach.promise), breach.location)
    if (poisoning := _first(side.poisonings, reader)) is not None:
        return BrokenPromise(str(poisoning.promise), poisoning.location)
    for step in side.steps:
        if step.instr.flags & step.instr.op.flags and step.instr.op.meaning is not None and holds(step.guard):
            if _has_poison(step.result, reader) and not _has_poison(tuple(step.args), reader):
                return BrokenPromise(
                    ops.spell_flags(step.instr.flags)[1:].replace(".", " "), step.instr.location
                )
    return BrokenPromise(str(breach.promise), breach.location) if breach and breach.promise else None


def _has_poison(value: Symbolic, reader: WitnessReader) -> bool:
    return any(reader.witness.holds(is_poison(leaf)) for leaf in leaves(value))


def _first(breaches: list[Breach], reader: WitnessReader) -> Breach | None:
    return next((each for each in breaches if reader.witness.holds(each.condition)), None)


def _executed(side: Execution, reader: WitnessReader) -> list[Executed]:
    """The copies that only mark a use are left out, and so is all after something undefined."""
    breach, found = _first(side.breaches, reader), []
    for step in side.steps[: breach.steps if breach else None]:
        is_mark = step.instr in side.subject.exact.marks and step.instr.reg.name.isdigit()
        if not is_mark and reader.witness.holds(step.guard):
            found.append(Executed(step.instr, reader.value(step.result)))
    return found


def _contrast(runs: Runs, reader: WitnessReader, difference: Difference) -> tuple[object, object]:
    old, new = runs.sides
    moment = f" at the call of {_callee(difference.before)}" if difference.before else ""
    if difference.kind == "ending" or (difference.after is None and _first(new.breaches, reader)):
        return _ending(old, reader, runs.returns, runs.result), _ending(
            new, reader, runs.new_returns, runs.new_result
        )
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
            return (
                f"{_callee(difference.before)} may do all that its attributes allow",
                "it is promised to do less",
            )
    return _call(difference.before, reader), _call(difference.after, reader)


def _ending(side: Execution, reader: WitnessReader, returns: Expr, result: Symbolic) -> object:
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
