"""The second function must be one that the first one's callers can call. No formula checks that."""

from __future__ import annotations

from typing import Final

from irnb.frontend.llvm import vocabulary
from irnb.frontend.llvm.annotations import Prototype
from irnb.ir.signature import PLAIN
from irnb.research.counterexample import Counterexample
from irnb.research.prover.subject import Subject
from irnb.research.prover.values import Unsupported
from irnb.support.names import spell

_OF_CALLS: Final = vocabulary.CONVENTIONS | {"inreg", "variadic"}
_OF_DEFINITIONS: Final = _OF_CALLS | {"signext", "zeroext"}
_UNCHECKED: Final = ("speculatable", "allocsize")


def passed_otherwise(old: Subject, new: Subject) -> Counterexample | None:
    """An extension that only one side asks for may be harmless, and is left to `require_same_claims`."""
    signatures = old.func.signature, new.func.signature
    for reg, *params in zip(old.func.params, *(each.params for each in signatures), strict=True):
        was, now = (param.passing for param in params)
        are_opposed = {was.extend, now.extend} == {"signext", "zeroext"}
        if are_opposed or was._replace(extend="") != now._replace(extend=""):
            ways = ("plainly" if each == PLAIN else f"as {each}" for each in (was, now))
            before, after = (f"%{spell(reg.name)} is passed {way}" for way in ways)
            return Counterexample({}, before, after)
    return None


def require_same_claims(old: Subject, new: Subject) -> None:
    """Raise `Unsupported` if the two say different things of themselves, and a proof would rest on that."""
    odd = _promises(new) - _promises(old)
    if old.is_llvm and new.is_llvm:
        odd |= conventions(_written(old), _OF_DEFINITIONS) ^ conventions(_written(new), _OF_DEFINITIONS)
    if old.func.signature.variadic != new.func.signature.variadic:
        odd.add("unnamed parameters")
    if odd:
        raise Unsupported(f"only one of the functions has {min(odd)}")


def _written(subject: Subject) -> Prototype:
    return subject.exact.prototypes.get(subject.func.name, Prototype())


def _promises(subject: Subject) -> set[str]:
    prototype, params = _written(subject), enumerate(subject.func.signature.params, start=1)
    found = {str(each) for each in prototype.function if each.name in _UNCHECKED}
    found |= {"noalias on its result" for each in prototype.result if each.name == "noalias"}
    return found | {f"{each.passing.extend} on parameter {n}" for n, each in params if each.passing.extend}


def conventions(prototype: Prototype, names: frozenset[str] = _OF_CALLS) -> set[str]:
    """The words on which a caller and its callee must agree."""
    parts = {"": prototype.function, " on its result": prototype.result}
    parts |= {f" on parameter {n}": param for n, param in enumerate(prototype.params, start=1)}
    return {f"{each}{where}" for where, part in parts.items() for each in part if each.name in names}
