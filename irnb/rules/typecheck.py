"""Type inference for rules, by unification, and the other checks on terms as they are read."""

from __future__ import annotations

from irnb.analysis.bit_transfers import TRANSFERS
from irnb.ir import ops
from irnb.ir.types import I32
from irnb.rules.terms import Apply, Helper, Junction, Name, Sort, Term, UseTest
from irnb.support.diagnostics import Error, Location


def apply(location: Location, op: ops.Op, args: list[Term]) -> Apply:
    """The opcode on these operands, which get the types that its signature asks for."""
    assert op.operands is not None and op.result is not None
    if len(args) != len(op.operands):
        raise Error(f"{op} takes {len(op.operands)} operands, not {len(args)}", location)
    variables: dict[str, Sort] = {}

    def sort_of(slot: ops.Slot) -> Sort:
        # A rule speaks of scalars. It reaches vectors one lane at a time.
        fresh = Sort(ops.KINDS[slot.kind.removesuffix("|vector")], slot.fixed)
        return fresh if slot.fixed else variables.setdefault(slot.variable, fresh)

    for slot, arg in zip(op.operands, args, strict=True):
        require_value(arg)
        unify(arg, sort_of(slot))
    return Apply(location, sort_of(op.result), op, args)


def unify(term: Term, other: Sort) -> None:
    a, b = term.sort, other.root()
    if a is b:
        return
    kinds = tuple(kind for kind in a.kinds if kind in b.kinds)
    fixed = a.fixed or b.fixed
    if not kinds or (fixed and (not isinstance(fixed, kinds) or b.fixed not in (None, fixed))):
        raise Error(f"this is {_describe(a)}, but {_describe(b)} is needed here", term.location)
    a.parent, b.kinds, b.fixed = b, kinds, fixed


def _describe(sort: Sort) -> str:
    kinds = next((name for name, kinds in ops.KINDS.items() if kinds == sort.kinds), "another kind")
    return str(sort.fixed or kinds)


def require_value(term: Term) -> None:
    if isinstance(term, Junction | UseTest):
        raise Error("this is a condition, but a value is needed here", term.location)


def require_constant(term: Term, where: str, hint: str = "capitals match constants") -> None:
    require_value(term)
    if term.is_constant:
        return
    if isinstance(term, Apply) and not term.in_pattern:
        for arg in term.args:
            require_constant(arg, where, hint)
    what = term.name if isinstance(term, Name) else "a term of the pattern"
    raise Error(f"{where} works on constants, and {what} may be any value", term.location, hint)


def require_decidable(test: Term) -> None:
    """Whatever is no constant in a condition must be something of which bits can be known."""
    if test.is_constant:
        return
    if isinstance(test, Apply) and not test.in_pattern:
        if test.op not in TRANSFERS:
            require_constant(test, f"in a condition, {test.op}")
        for arg in test.args:
            require_decidable(arg)
    unify(test, Sort(ops.KINDS["int"]))


def check_sorts_are_known(left: Term, others: list[Term]) -> None:
    """Each type outside the pattern must follow from it. Only a bare width is taken to be i32."""
    matched = {term.sort for term in left.walk()}
    terms = [term for root in others for term in root.walk()]
    for term in terms:
        if isinstance(term, Apply) and isinstance(term.op, Helper) and term.op.name == "width":
            if term.sort not in matched:
                term.sort.fixed = term.sort.fixed or I32
    for term in terms:
        if term.sort not in matched and term.sort.fixed is None:
            raise Error(
                "the type of this does not follow from the pattern", term.location, "write it after a colon"
            )
