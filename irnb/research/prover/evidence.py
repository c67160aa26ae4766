"""From the traces of both sides to what a counterexample shows: values, memory, and the broken flag.

The reader makes many instructions of one in LLVM's text, such as a lane each for a vector. A trace
is put back in terms of the text, so the user sees `%a = add <2 x i8> %x, %y` with the value (1, 2).
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Final, TypeAlias

from irnb.frontend.llvm.types import integer_type
from irnb.ir import ops
from irnb.ir.flags import FLAG_NAMES, flag_names
from irnb.ir.instructions import Instr, Terminator
from irnb.ir.layout import Layout
from irnb.ir.origin.source_types import Integer, Record, SourceType, plain
from irnb.ir.semantics.meaning import POISON, Undefined
from irnb.ir.types import PTR, StructType, Type
from irnb.ir.values import Value, to_signed
from irnb.research.behaviour.nondeterminism import Chooser, with_frozen_bits
from irnb.research.behaviour.outcome import has_poison
from irnb.research.counterexample import BrokenPromise, Counterexample, Executed, show_fully
from irnb.research.prover.declared import as_datum
from irnb.research.prover.scenarios import OutOfResources, Scenario
from irnb.research.prover.subject import Subject
from irnb.research.prover.tracing import UNDEFINED, Ran

_Trace: TypeAlias = Sequence[Ran]
_GIVE_POISON: Final = ~(ops.VOLATILE | ops.INDIRECT | ops.TAIL | ops.NSZ | ops.REWRITING)
_INTEGER_TYPE = re.compile(r"(?<![\w.%@])i(\d+)\b")


def replayed(
    subject: Subject, scenario: Scenario, names: Mapping[str, str], choose: Chooser | None = None
) -> list[Ran]:
    """The trace of a run on the interpreter. It is empty if that is very long."""
    module, trace = subject.module, list[Ran]()
    try:
        scenario.run(
            subject.func.name, names, with_frozen_bits(module, choose) if choose else module, trace=trace
        )
    except OutOfResources:
        return []
    own = {(func.name, instr.id): instr for func in module for instr in func.instructions()}
    return [
        replace(each, instr=own[key])
        for each in trace
        if (key := (each.instr.func.name, each.instr.id)) in own
    ]


def with_evidence(
    found: Counterexample,
    subjects: tuple[Subject, Subject],
    scenario: Scenario,
    traces: tuple[_Trace, _Trace],
) -> Counterexample:
    old, new = subjects
    func, layout, header = old.func, old.module.layout, old.exact.headers.get(old.func.name, "")
    inputs, types = dict(found.inputs), {}
    for reg in func.params:
        inputs[reg.name], types[reg.name] = _as_written(inputs[reg.name], reg.type, header, layout)
    before, result_type = _as_written(found.before, func.signature.result, header, layout)
    after, _ = _as_written(found.after, func.signature.result, header, layout)
    culprit, broken = _broken_flag(subjects, traces)
    steps = tuple(_rows(old, traces[0], None)), tuple(_rows(new, traces[1], culprit))
    if isinstance(after, str) and steps[1] and steps[1][-1].value is UNDEFINED:
        after = re.sub(r"(?<=, at `).*(?=` in @)", lambda _: steps[1][-1].text, after)
    return replace(
        found,
        inputs=inputs,
        before=before,
        after=after,
        broken=broken,
        memory=scenario.regions(old.module),
        steps=steps,
        _types=types,
        _result_type=result_type if func.signature.result.leaves else None,
    )


def _as_written(value: object, type_: Type, text: str, layout: Layout) -> tuple[object, SourceType]:
    """An integer of over 64 bits that `text` mentions is held in limbs, which are joined again."""
    described = plain(type_, layout)
    widths = [bits for bits in map(int, _INTEGER_TYPE.findall(text)) if bits > 64]
    if not widths or not isinstance(type_, StructType) or not isinstance(described, Record):
        return value, described
    members = value if isinstance(value, tuple) else (POISON,) * len(type_)
    if bits := next((bits for bits in widths if integer_type(bits) is type_), 0):
        limbs = [each % (1 << 64) << 64 * n for n, each in enumerate(members) if isinstance(each, int)]
        whole = to_signed(sum(limbs) % (1 << bits), bits) if len(limbs) == len(members) else POISON
        return whole if members is value else value, Integer(f"i{bits}", described.size, bits, "signless")
    parts = [_as_written(each, type_.member(n), text, layout) for n, each in enumerate(members)]
    fields = tuple(
        replace(field, type=part) for field, (_, part) in zip(described.fields, parts, strict=True)
    )
    return tuple(each for each, _ in parts) if members is value else value, replace(described, fields=fields)


# The value of each instruction


def _rows(subject: Subject, trace: _Trace, culprit: Ran | None) -> Iterator[Executed]:
    exact, latest, is_to_blame = subject.exact, dict[Value | None, Ran](), False
    for ran in trace:
        instr = ran.instr
        latest[instr.result] = ran
        is_undefined = ran.result is UNDEFINED and instr.op is not ops.TRAP
        is_to_blame |= ran is culprit or is_undefined
        if subject.is_llvm and instr.op is not ops.TRAP:
            written = exact.written.get(_statement_of(subject, instr) or instr if is_undefined else instr)
            if written is None:
                continue
            text, held = written.text, ran if isinstance(ran.result, str) else latest.get(written.value, ran)
            held = held if written.value is not None else ran
        elif instr in exact.marks and instr.reg.name.isdigit() and not is_undefined:
            continue
        else:
            text, held = _without_marks(subject, instr), ran
        value, type_ = held.result, held.instr.type
        if isinstance(instr, Terminator) and not is_undefined:
            value, type_ = (ran.args[0], instr.args[0].type) if ran.args else ((), type_)
        value, described = _as_written(value, type_, text if subject.is_llvm else "", subject.module.layout)
        shown = "" if value == () else show_fully(value, described)
        shown += ", or another value, by undef" if held.is_undef else ""
        yield Executed(text, value, shown, instr.location, is_to_blame)
        is_to_blame = False


def _statement_of(subject: Subject, instr: Instr) -> Instr | None:
    """The instruction under which the text of `instr` is kept."""
    written = subject.exact.written
    return next((last for last in written if last.func is instr.func and instr.id in written[last].ids), None)


def _without_marks(subject: Subject, instr: Instr) -> str:
    """The copies that carry what C's text promises are no part of the program."""
    text = str(instr)
    for arg in instr.args:
        source = arg
        while source.instr in subject.exact.marks and source.instr.reg.name.isdigit():
            source = source.instr.args[0]
        text = re.sub(re.escape(str(arg)) + r"(?![\w.])", str(source).replace("\\", r"\\"), text)
    return text


# The flag that was broken


def _broken_flag(
    subjects: tuple[Subject, Subject], traces: tuple[_Trace, _Trace]
) -> tuple[Ran | None, BrokenPromise | None]:
    """On the second side, the one whose poison reaches the end; or else one that the first side keeps."""
    found = list(_broken_flags(subjects[1], traces[1]))
    sources = _poison_sources(traces[1])
    for ran, flags, _ in found:
        if any(ran is each for each in sources):
            return ran, BrokenPromise(flags, ran.instr.location)
    shared = Counter(key for _, _, key in _broken_flags(subjects[0], traces[0]))
    for ran, flags, key in found:
        shared[key] -= 1
        if shared[key] < 0:
            return ran, BrokenPromise(flags, ran.instr.location)
    return None, None


def _poison_sources(trace: _Trace) -> list[Ran]:
    """The instructions through whose registers poison came to the last one."""
    wanted = set(trace[-1].instr.args if trace else ())
    found = []
    for ran in reversed(trace):
        if ran.instr.result in wanted:
            wanted.remove(ran.instr.result)
            if has_poison(ran.result):
                found.append(ran)
                wanted.update(ran.instr.args)
    return found


def _broken_flags(subject: Subject, trace: _Trace) -> Iterator[tuple[Ran, str, str]]:
    """With the names of the flags, and a key that is equal where the same computation breaks them."""
    poisoned: set[Value | None] = set()
    for ran in trace:
        instr = ran.instr
        if not has_poison(ran.result):
            poisoned.discard(instr.result)
            continue
        poisoned.add(instr.result)
        written = subject.exact.written.get(instr)
        if instr.flags & _GIVE_POISON and not has_poison(ran.args):
            if names := _failing(ran, subject.module.layout.bits(PTR)):
                yield ran, " ".join(names), f"{instr.op} {sorted(map(repr, ran.args))}"
        elif written and poisoned.isdisjoint(written.operands) and _is_lowered(written.text):
            if names := [word for word in written.text.split() if FLAG_NAMES.get(word, 0) & _GIVE_POISON]:
                yield ran, " or ".join(names), written.text


def _is_lowered(text: str) -> bool:
    """The reader computes the flags of an integer of over 64 bits with other instructions."""
    return any(int(bits) > 64 for bits in _INTEGER_TYPE.findall(text))


def _failing(ran: Ran, pointer_bits: int) -> list[str]:
    """Those of its flags that make the result poison each by itself."""
    instr = ran.instr
    names, types = flag_names(instr.flags & _GIVE_POISON), tuple(arg.type for arg in instr.args)
    if PTR in types:  # that takes memory to tell
        return [" or ".join(names)]

    def gives_poison(flags: int) -> bool:
        data = map(as_datum, ran.args, types)
        try:
            return ops.evaluator(instr.op, instr.type, types, flags, pointer_bits)(*data) is POISON
        except (Undefined, TypeError):
            return False

    return [] if gives_poison(0) else [name for name in names if gives_poison(FLAG_NAMES[name])]
