"""The search for a run of the second function that no run of the first matches.

Where the first function may choose, as in a freeze, the second is wrong only if it is so for every
choice. Z3 is slow with such a quantifier. So the formula is stated for a few choices, and each witness
is tested against all others. One that answers it joins the few. This is counterexample-guided
quantifier instantiation, as in Reynolds and others (2015).
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Final, TypeAlias

import z3

from irnb.research.prover.solver import GaveUp, Solver, Witness, clock
from irnb.research.prover.undef import SECOND, UNDEF
from irnb.research.prover.universe import Choice, Universe
from irnb.research.prover.values import TRUE, Expr, zero

Guess: TypeAlias = list[Expr]  # a term for each of the first side's choices

_MAX_ITERATIONS: Final = 16
_MAX_ABSTRACT_ITERATIONS: Final = 8
_MAX_COPIED: Final = 4  # of the second side's copies of an undef, those that are tried
_MAX_HINTS: Final = 40
_MAX_CANDIDATES: Final = 12
_POLISH_SECONDS: Final = 0.4
_NAME = re.compile(r"\b(?:before|after)\.\d+|probe\d+")


def names_in(term: Expr) -> set[str]:
    """Those of choices and probes. Z3 prints a term far faster than Python can walk it."""
    return set(_NAME.findall(term.sexpr()))


class Search:
    """`probes` may depend on the first side's choices. `hints` are values worth trying for those choices."""

    def __init__(
        self,
        solver: Solver,
        universe: Universe,
        wrong: Expr,
        choices: tuple[Sequence[Choice], Sequence[Choice]],
        probes: Sequence[Expr],
        hints: Sequence[Expr],
    ) -> None:
        self.solver, self.universe = solver, universe
        self.wrong, self.axioms = wrong, z3.And(universe.axioms)
        present = names_in(wrong) if choices[0] else set()
        self.before, self.after = (
            [c for c in side if c.variable.decl().name() in present] for side in choices
        )
        self.variables = [choice.variable for choice in self.before]
        self.probes = [each for each in probes if each.decl().name().removesuffix(".object") in present]
        own = {each.decl().name() for each in self.variables}
        self.hints = [each for each in hints[:_MAX_HINTS] if own and own.isdisjoint(names_in(each))]
        self._definitions: Sequence[tuple[z3.FuncDeclRef, Expr | None]] = ()  # those that have been put in
        self._untried = list(self._guesses())
        self._instances: list[tuple[Guess, list[Expr]]] = [(self._untried.pop(0), self.probes)]

    def find(self, stop: float) -> Witness | None:
        """It gives up at the time `stop`."""
        if definitions := [pair for pair in self.universe.definitions.values() if pair[1] is not None]:
            try:
                if self._solve(TRUE, clock() + (stop - clock()) / 3, _MAX_ABSTRACT_ITERATIONS) is None:
                    return None
            except GaveUp:
                pass
            self.wrong, self.axioms = (
                z3.substitute_funs(each, *definitions) for each in (self.wrong, self.axioms)
            )
            self._definitions = definitions
        try:
            return self._solve(TRUE, stop, _MAX_ITERATIONS)
        except _TooManyIterations:
            wrong = z3.Exists(self.probes, self.wrong) if self.probes else self.wrong
            for_all = z3.ForAll(self.variables, z3.Implies(self.axioms, wrong))
            return self._satisfy(for_all, stop)

    def polish(self, witness: Witness, wishes: Sequence[Expr], stop: float) -> Witness:
        """A witness that also fulfils as many `wishes` as it can, the first ones first."""
        granted = TRUE
        for wish in wishes:
            both = z3.And(granted, wish)
            try:
                soon = min(stop, clock() + _POLISH_SECONDS)
                better = witness if witness.holds(wish) else self._solve(both, soon, 4)
            except _TooManyIterations:
                continue
            except GaveUp:
                break
            if better is not None:
                granted, witness = both, better
        return witness

    def _formula(self) -> Expr:
        """The first guess is also named, so that a witness shows one whole run of the first side."""
        if not self.variables:
            return z3.And(self.wrong, self.axioms)
        body, unknowns = z3.And(self.wrong, self.axioms), [*self.variables, *self.probes]
        parts = [
            z3.substitute(body, *zip(unknowns, guess + probes, strict=True))
            for guess, probes in self._instances
        ]
        return z3.And(*parts, *(a == b for a, b in zip(self.variables, self._instances[0][0], strict=True)))

    def _satisfy(self, extra: Expr, stop: float) -> Witness | None:
        """The witness also knows the costly operations, so that it can evaluate any term."""
        extra = z3.substitute_funs(extra, *self._definitions) if self._definitions else extra
        witness = self.solver.satisfy(z3.And(self._formula(), extra), stop - clock())
        for function, meaning in self._definitions:
            if witness is not None and meaning is not None:
                z3.Z3_add_func_interp(function.ctx_ref(), witness.model.model, function.ast, meaning.as_ast())
        return witness

    def _solve(self, extra: Expr, stop: float, iterations: int) -> Witness | None:
        for _ in range(iterations):
            witness = self._satisfy(extra, stop)
            if witness is None or not self.variables or (guess := self._answer(witness, stop)) is None:
                return witness
            copies = [z3.Const(f"{each}.{len(self._instances)}", each.sort()) for each in self.probes]
            self._instances.append((guess, copies))
        raise _TooManyIterations("Z3 found no one answer to all that the first function may choose")

    def _answer(self, witness: Witness, stop: float) -> Guess | None:
        """Choices with which the first side does what the second does in this witness, if there are any."""
        seen = [
            z3.substitute(self.wrong, *zip(self.probes, each, strict=True))
            for _, each in self._instances[-4:]
        ]
        is_right = z3.And(self.axioms, z3.Not(z3.Or(seen if self.probes else self.wrong)))
        holes = [(each, z3.Var(n, each.sort())) for n, each in enumerate(self.variables)]
        is_right = witness.model.eval(z3.substitute(is_right, *holes), model_completion=True)

        def value(term: Expr) -> Expr:
            return witness.model.eval(term, model_completion=True)

        for guess in self._untried:
            if z3.is_true(value(z3.substitute_vars(is_right, *guess))):
                self._untried = [each for each in self._untried if each is not guess]
                return guess
        is_right = z3.substitute_vars(is_right, *self.variables)
        if (found := self.solver.satisfy(is_right, stop - clock())) is None:
            return None
        # A value that the second side computes as well is likely to be the answer in other witnesses too.
        candidates = [[(term, value(term)) for term in self._candidates(choice)] for choice in self.before]
        copies = [
            z3.Or([v == known for _, known in own]) for v, own in zip(self.variables, candidates, strict=True)
        ]
        for wish in [z3.And(copies), *(copies if len(copies) <= _MAX_CANDIDATES else ())]:
            both = z3.And(is_right, wish)
            if better := found if found.holds(wish) else self.solver.satisfy(both, stop - clock()):
                found, is_right = better, both
        chosen = [found.model.eval(each, model_completion=True) for each in self.variables]
        return [_as_term(each, own) for each, own in zip(chosen, candidates, strict=True)]

    def _candidates(self, choice: Choice) -> list[Expr]:
        sort = choice.variable.sort()
        alike = [other for other in self.after if other.variable.sort() == sort]
        others = [other.variable for other in alike]
        copies = [other.variable for other in alike if other.site == choice.site]
        hints = [term for term in self.hints if term.sort() == sort]
        terms = {term.get_id(): term for term in (*copies, *hints[:_MAX_COPIED], *others, *hints)}
        return [*list(terms.values())[:_MAX_CANDIDATES], zero(sort)]

    def _guesses(self) -> Iterator[Guess]:
        """Choose as the second side does; or zeros, as the interpreter does; or ones, to expose undef."""
        zeros = [zero(each.sort()) for each in self.variables]
        imitation = self._imitation()
        yield imitation
        yield zeros
        copies: dict[object, list[Expr]] = {}
        for choice in self.after:
            if choice.kind == UNDEF:
                copies.setdefault((choice.site, choice.variable.sort()), []).append(choice.variable)
        for n in range(min(max(map(len, copies.values()), default=0), _MAX_COPIED)):
            guess = []
            for choice, otherwise in zip(self.before, imitation, strict=True):
                own = copies.get((choice.site, choice.variable.sort())) if choice.kind != SECOND else None
                guess.append(own[-1 - n % len(own)] if own else otherwise)
            yield guess
        for bits in (-1, 1):
            yield [
                z3.BitVecVal(bits, each.size()) if choice.kind == UNDEF and z3.is_bv(each) else each
                for choice, each in zip(self.before, imitation, strict=True)
            ]
        for hint in self.hints[:_MAX_COPIED]:
            yield [hint if hint.sort() == each.sort() else each for each in imitation]

    def _imitation(self) -> Guess:
        """Each choice follows the other side's at the same place, or else its next one that is left."""
        unused, sites, guess = list(self.after), {choice.site for choice in self.before}, []
        last: dict[object, Expr] = {}
        for choice in self.before:
            sort = choice.variable.sort()
            alike = [other for other in unused if other.kind == choice.kind and other.variable.sort() == sort]
            partners = [other for other in alike if other.site == choice.site]
            partner = max(partners, key=lambda other: other.route == choice.route, default=None)
            partner = partner or next((other for other in alike if other.site not in sites), None)
            if partner is not None:
                unused.remove(partner)
                last[choice.kind, choice.site, sort] = partner.variable
            guess.append(last.get((choice.kind, choice.site, sort), zero(sort)))
        return guess


def _as_term(value: Expr, candidates: list[tuple[Expr, Expr]]) -> Expr:
    """One of some terms that has this value, or else a difference or the like of two, or else the value."""
    for term, known in candidates:
        if known.eq(value):
            return term
    if not z3.is_bv(value):
        return value
    numbers, wanted = [(term, known.as_long()) for term, known in candidates], value.as_long()
    for combine in (operator.sub, operator.xor, operator.add):
        for (a, x), (b, y) in permutations(numbers, 2):
            if combine(x, y) % (1 << value.size()) == wanted:
                return combine(a, b)
    return value


class _TooManyIterations(GaveUp):
    pass
