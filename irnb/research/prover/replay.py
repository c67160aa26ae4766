"""Nothing counts as refuted until the interpreter has shown the difference."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from irnb.ir.module import Module
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, Datum
from irnb.ir.types import PTR, AggregateType, ByteType, Type
from irnb.research.behaviour.nondeterminism import Chooser, with_frozen_bits
from irnb.research.behaviour.outcome import Outcome, byte_value
from irnb.research.counterexample import Counterexample
from irnb.runtime.calling import to_python

UNCONFIRMED = "Z3 sees a difference that the interpreter could not be made to show"


def _by_number(pointer: int) -> object:
    return f"{pointer & LOW_MASK:#x} of object {pointer >> HIGH}"


def visible(datum: Datum | None, type_: Type, describe: Callable[[int], object] = _by_number) -> object:
    """As `irnb.run` gives it, but with poison bit by bit, and pointers that know their object."""
    if isinstance(datum, tuple):
        assert isinstance(type_, AggregateType)
        return tuple(visible(member, type_.member(n), describe) for n, member in enumerate(datum))
    if isinstance(datum, int) and datum >> HIGH:
        if type_ is PTR:
            return describe(datum)
        if isinstance(type_, ByteType):
            return byte_value(type_.bits, datum & LOW_MASK, datum >> HIGH)
    return to_python(datum, type_)


def confirm(
    inputs: Mapping[str, object],
    modules: tuple[Module, Module],
    observers: tuple[Callable[[Module], Outcome], Callable[[Module], Outcome]],
    choose: tuple[Chooser | None, Chooser | None] = (None, None),
) -> Counterexample | None:
    """Run both sides, at need with frozen bits that are not the interpreter's zeros."""
    attempts = [choose]
    if choose[1] and not choose[0]:
        attempts.insert(0, (None, None))
    for choosers in attempts:
        before, after = (
            observe(with_frozen_bits(module, chooser) if chooser else module)
            for module, observe, chooser in zip(modules, observers, choosers, strict=True)
        )
        if (pair := before.contrast(after)) is not None:
            note = "for one of the ways to freeze poison" if any(choosers) else ""
            return Counterexample(dict(inputs), *pair, note)
    return None
