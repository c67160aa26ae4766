"""Is a rule right? At each typing, its replacement must refine its pattern wherever it fires."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import z3

from irnb.ir import ops
from irnb.ir.types import PTR, IntType, Type
from irnb.ir.values import Const, Poison
from irnb.research.counterexample import Counterexample
from irnb.research.prover.instances import FUNCTION, Instance, Replayer, instances
from irnb.research.prover.opcodes import encode
from irnb.research.prover.polynomials import are_equal
from irnb.research.prover.replay import UNCONFIRMED
from irnb.research.prover.search import Search
from irnb.research.prover.solver import Z3_LOCK, GaveUp, Solver, clock, simplicity
from irnb.research.prover.universe import Side, Universe
from irnb.research.prover.values import (
    FALSE,
    TRUE,
    Expr,
    Scalar,
    all_of,
    any_of,
    betrays,
    is_poison,
    negate,
    nonzero,
    scalar,
    settle,
    spread,
    zero,
)
from irnb.research.verdict import WIDTHS, Proof, Verdict
from irnb.rules.terms import Apply, Helper, Junction, Literal, Name, Rule, Term, UseTest
from irnb.support.diagnostics import Error

_Case = Mapping[str, int | None]  # a name's value, or None for any from its width upwards
_SAMPLES = 150
_GLANCE = 0.25  # seconds
_LICENCES = ops.NSZ | ops.REWRITING
_SHIFTS = {ops.SHL, ops.LSHR, ops.ASHR}
_CIRCUITS = {ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV, ops.BITEXTRACT, ops.BITINSERT}
_PRODUCTS = {ops.MUL, ops.SMULH, ops.UMULH, ops.SMULO, ops.UMULO, *ops.DIVISIONS}


def prove_rule(rule: Rule, widths: Sequence[int] = WIDTHS, seconds: float = 10.0) -> Proof:
    candidates = instances(rule, widths)
    if not candidates:
        hint = "does each literal fit its type, and does each cast go the right way?"
        raise Error(f"{rule.name} matches at none of the widths {_listed(widths)}", rule.location, hint)
    replayer, proved, undecided, why = Replayer(rule), [], [], ""
    with Z3_LOCK:
        solver = Solver(seconds, prefers_circuits=any(term.op in _CIRCUITS for term in _applications(rule)))
        answers: dict[Instance, Counterexample | bool] = {}

        def check(instance: Instance, share: float) -> Counterexample | bool:
            if instance not in answers:
                answers[instance] = _check(instance, solver, replayer, share)
            return answers[instance]

        for instance in candidates:
            found: Counterexample | bool | None
            share = 1.0 if instance is candidates[-1] else 0.5
            try:
                found = check(instance.on_bytes(), share)
                if isinstance(found, Counterexample):
                    found = check(instance, share)
            except GaveUp as reason:
                undecided.append(instance)
                why = why or str(reason)
                # The interpreter shows only one of the results that these flags allow.
                is_testable = len(undecided) <= len(WIDTHS) and not _flags_of(rule.left) & _LICENCES
                found = replayer.sample(instance, _SAMPLES) if is_testable else None
            if isinstance(found, Counterexample):
                return Proof(Verdict("refuted", f"at {instance}", found))
            if found:
                proved.append(instance)
    allowed = frozenset({each.types for each in proved} - {each.types for each in undecided})
    proved = [each for each in proved if each.types in allowed]
    if not proved:
        reason_ = why or f"its conditions hold at none of the widths {_listed(widths)}"
        return Proof(Verdict("unknown", f"since {reason_}"))
    sorts = [n for n, sort in enumerate(rule.sorts) if sort.fixed is None] or range(len(rule.sorts))
    at = tuple(sorted({types[n].bits for types in allowed for n in sorts if types[n] is not PTR}))
    if undecided:
        reason_ = f"to {_summary(proved)}: at {_summary(undecided)}, {why}"
        return Proof(Verdict("bounded", reason_, widths=at), allowed, frozenset(e.types for e in undecided))
    return Proof(Verdict("proved", f"at {_summary(proved)}", widths=at), allowed)


def _applications(rule: Rule) -> list[Apply]:
    return [term for root in (rule.left, rule.right) for term in root.walk() if isinstance(term, Apply)]


def _flags_of(term: Term) -> int:
    return reduce(operator.or_, [each.flags for each in term.walk() if isinstance(each, Apply)])


def _listed(widths: Sequence[int]) -> str:
    return ", ".join(map(str, widths))


def _summary(some: Sequence[Instance]) -> str:
    ordered = sorted(
        some, key=lambda each: [(type(t).__name__ != "IntType", t.text[0], t.bits) for t in each.types]
    )
    names = list(dict.fromkeys(str(Instance(each.rule, each.types)) for each in ordered))
    if len(names) > 13:
        return f"{len(names)} combinations of types, from {names[0]} to {names[-1]}"
    return ", ".join(names)


def _check(instance: Instance, solver: Solver, replayer: Replayer, share: float) -> Counterexample | bool:
    """A counterexample; else whether the rule can fire at these types at all.

    Products and shifts are far easier by known amounts, so it may go through those case by case.
    """
    if solver.seconds_left <= 0:
        raise GaveUp("Z3 ran out of time")
    stop = clock() + solver.seconds_left * share
    terms = _applications(instance.rule)
    for test in instance.rule.conditions if any(term.op in _PRODUCTS for term in terms) else ():
        if isinstance(test, Apply) and test.op.name == "is_pow2" and isinstance(power := test.args[0], Name):
            powers = [{power.name: 1 << n} for n in range(instance.type_of(power).bits)]
            return _check_cases(instance, powers, solver, replayer, stop)
    shifts = [term for term in terms if term.op in _SHIFTS]
    counts = list({count.name: count for t in shifts if isinstance(count := t.args[1], Name)}.values())
    if not counts:
        return _check_cases(instance, [{}], solver, replayer, stop)
    try:
        return _check_cases(instance, [{}], solver, replayer, min(stop, clock() + _GLANCE))
    except GaveUp:
        first, *others = sorted(counts, key=lambda count: not count.is_constant)
        cases = [{first.name: n} for n in (*range(instance.type_of(first).bits), None)]
        return _check_cases(instance, cases, solver, replayer, stop, others[0] if others else None)


def _by_cases(formula: Expr, count: Expr) -> Expr:
    """The same formula, as Shannon's expansion on a shift count. Rewriting alone settles most cases."""
    width = count.size()
    formula = z3.simplify(formula)
    cases = [z3.And(z3.UGE(count, width), formula)]
    for n in range(width):
        known = z3.BitVecVal(n, width)
        if not z3.is_false(case := z3.simplify(z3.substitute(formula, (count, known)))):
            cases.append(z3.And(count == known, case))
    return z3.Or(cases)


def _check_cases(
    instance: Instance,
    cases: Sequence[_Case],
    solver: Solver,
    replayer: Replayer,
    stop: float,
    second_count: Name | None = None,
) -> Counterexample | bool:
    can_fire = False
    for case in cases:
        encoding = _Encoding(instance, case)
        fires, universe, after = settle(all_of(*encoding.fires)), encoding.universe, encoding.after.choices
        if fires is FALSE:
            continue
        wrong = all_of(fires, encoding.wrong)
        if second_count is not None:
            wrong = _by_cases(wrong, encoding.values[second_count.name].term)
        search = Search(solver, universe, wrong, (encoding.free, after), (), encoding.float_bits)
        if (witness := search.find(stop)) is not None:
            if licences := _flags_of(instance.rule.left) & ops.REWRITING:
                names = ops.spell_flags(licences).removeprefix(".").replace(".", ", ")
                raise GaveUp(
                    f"the two sides can differ, and there is no exact meaning for what {names} allows"
                )
            zeros = all_of(*(choice.variable == zero(choice.variable.sort()) for choice in after))
            witness = search.polish(witness, [zeros, *simplicity(universe.inputs)], math.inf)
            data = {name: witness.datum(value, universe) for name, value in encoding.values.items()}
            choose = witness.chooser(encoding.shared), witness.chooser([*encoding.shared, *after])
            if (found := replayer.replay(instance, data, choose)) is None:
                raise GaveUp(UNCONFIRMED)
            return found
        can_fire = can_fire or fires is TRUE or solver.satisfy(fires, stop - clock()) is not None
    return can_fire


class _Encoding:
    """`fires` are the conditions of a match, and `wrong` is that of a mistake.

    A freeze inside the pattern may have other users, so its choice is `shared`: it is made
    already, and the rule must be right for any. The pattern's other choices are `free`.
    """

    def __init__(self, instance: Instance, case: _Case) -> None:
        self.instance, rule = instance, instance.rule
        self.universe = universe = Universe(instance.pointer_bits)
        self.values: dict[str, Scalar] = {}
        self.fires: list[Expr] = []
        for name, term in instance.names.items():
            type_, known = instance.type_of(term), case.get(name)
            value = universe.new_input(type_, term.is_constant)
            if known is not None:
                value = replace(value, term=universe.literal(type_, known).term)
            self.values[name] = value
            if known is None and name in case:
                self.fires.append(z3.UGE(value.term, type_.bits))
        self.float_bits: list[Expr] = []  # what floats were made of: a NaN may turn back into that
        self._made: dict[Term, Scalar] = {}
        before, self.after = Side(universe, "before"), Side(universe, "after")
        old, old_undefined = self._encode(rule.left, before, folds=False)
        self.shared = [c for c in before.choices if c.kind != "nan" and c.site[1] != len(self._made) - 1]
        self.free = [choice for choice in before.choices if choice not in self.shared]
        new, new_undefined = self._encode(rule.right, self.after, folds=True)
        if isinstance(old.type, IntType) and self._are_equal(old.term, new.term):
            new = replace(new, term=old.term)  # which leaves only poison to the solver
        conditions = [self._condition(each) for each in rule.conditions]
        self.fires += conditions
        self.wrong = all_of(negate(old_undefined), any_of(new_undefined, betrays(old, new)))

    def _are_equal(self, a: Expr, b: Expr) -> bool:
        known = [pair for pair in self.universe.definitions.values() if pair[1] is not None]
        return are_equal(*(z3.substitute_funs(each, *known) if known else each for each in (a, b)))

    def _condition(self, test: Term) -> Expr:
        """All that may be assumed where the matcher finds it true."""
        if isinstance(test, Junction):
            return (all_of if test.word == "and" else any_of)(*map(self._condition, test.args))
        if isinstance(test, UseTest):
            return TRUE
        outer, self.fires = self.fires, []
        value, undefined = self._encode(test, self.after, folds=True)
        has_value, self.fires = all_of(*self.fires), outer
        # Known bits say nothing of a value that is poison.
        return all_of(has_value, any_of(nonzero(value.term), value.poison, undefined))

    def _encode(self, term: Term, side: Side, folds: bool) -> tuple[Scalar, Expr]:
        """With `folds`, constants are computed as the rule fires, and it does not if one is poison."""
        type_ = self.instance.type_of(term)
        if term in self._made:
            return self._made[term], FALSE
        if isinstance(term, Name):
            return self.values[term.name], FALSE
        if isinstance(term, Literal):
            constant = term.at(type_)
            assert isinstance(constant, Const | Poison)
            return scalar(self.universe.constant(constant)), FALSE
        assert isinstance(term, Apply)
        args, undefined = zip(*(self._encode(arg, side, folds) for arg in term.args), strict=True)
        if isinstance(term.op, Helper):
            return self._helper(term.op, type_, args[0]), FALSE
        side.site = (FUNCTION, len(self._made))
        value, fails = encode(side, term.op, type_, args, term.flags)
        assert isinstance(value, Scalar)
        if folds and term.is_constant:
            self.fires += [negate(fails), negate(is_poison(value))]
            return self.universe.sound(type_, value.term), FALSE
        if z3.is_app_of(value.term, z3.Z3_OP_FPA_TO_FP) and value.term.num_args() == 1:
            self.float_bits.append(value.term.arg(0))
        self._made[term] = value
        return value, any_of(fails, *undefined)

    def _helper(self, helper: Helper, type_: Type, arg: Scalar) -> Scalar:
        width, c = arg.type.bits, arg.term
        if helper.measures or z3.is_bv_value(c):
            result = helper.apply(type_, arg.type, [] if helper.measures else [c.as_long()])
            self.fires.append(FALSE if result is None else TRUE)
            return self.universe.literal(type_, 0 if result is None else result.bits)
        if helper.name == "is_pow2":
            return Scalar(type_, spread(z3.And(c != 0, c & c - 1 == 0), 1), FALSE)
        assert helper.name == "log2", f"{helper.name} has no encoding"
        self.fires.append(c != 0)
        zeros = scalar(encode(self.after, ops.CTLZ, type_, [arg], 0)[0])
        return Scalar(type_, width - 1 - zeros.term, FALSE)
