"""From a fragment to a proved rule, by counterexample-guided synthesis (Solar-Lezama and others, 2006).

Candidates are enumerated on a few inputs, tested on a thousand, and only then shown to Z3. An input that
refutes one joins the few. The first that is proved is made as general as can also be proved.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Final, NamedTuple

import numpy as np

from irnb.codegen.target import Target, target_named
from irnb.research.discovery.enumeration import Enumerator, likely_constants
from irnb.research.discovery.evaluation import Evaluator, Mask, Values
from irnb.research.discovery.expressions import (
    INSTRUCTION,
    SMALL,
    Expr,
    Fact,
    Fragment,
    Rewrite,
    apply,
    gain,
    literal,
    variable,
)
from irnb.research.discovery.generalization import generalize
from irnb.research.discovery.linear import simplify_sum
from irnb.research.discovery.spelling import Typing, must_die, spell, with_usual_names
from irnb.research.discovery.trials import gain_by, is_small, loops, preempt
from irnb.research.discovery.vectors import Vectors
from irnb.research.rules import Rules, rule
from irnb.research.verdict import WIDTHS
from irnb.support.diagnostics import Error

_PROBES: Final = 20  # the few inputs
_ITERATIONS: Final = 5
_MAX_TESTED: Final = 40  # candidates in each iteration
_SECONDS: Final = 1.0  # of CPU for a proof
_MORE_SECONDS: Final = 5.0  # for the general form of a small rule, which is worth more


class Candidate(NamedTuple):
    """A proved rule, and the fragment that it was made for."""

    rule: Rules
    fragment: Fragment


def search(
    fragments: Sequence[Fragment], known: Sequence[Rules], target: str, until: float
) -> tuple[list[Candidate], int]:
    """Rules for what the `known` ones leave, and how many of the fragments there was time for."""
    found: list[Candidate] = []
    for done, fragment in enumerate(fragments):
        if time.time() > until:
            return found, done
        synthesis = _Synthesis(fragment, target_named(target), until)
        if proved := synthesis.run([*known, *(each.rule for each in found)]):
            found.append(Candidate(proved, fragment))
        elif time.time() > until:  # its proof may have been cut short
            return found, done
    return found, len(fragments)


class _Synthesis:
    def __init__(self, fragment: Fragment, target: Target, until: float) -> None:
        self.fragment, self.target, self.until = fragment, target, until
        self.root = root = fragment.root
        self.vectors = Vectors(likely_constants(root, max(node.bits for node in root.nodes())))

    def run(self, known: Sequence[Rules]) -> Rules | None:
        probes = self._first_probes()
        tried: set[Expr] = set()
        for _ in range(_ITERATIONS if probes else 0):
            refuting: list[int] = []
            for right in self._candidates(probes, tried):
                rewrite = Rewrite(self.root, right, self.fragment.facts)
                evaluate = self.vectors.evaluator(rewrite)
                if (wrong := evaluate.refutations(rewrite)).any():
                    refuting += np.flatnonzero(wrong & ~_any_poison(evaluate))[:1].tolist()
                    continue
                is_covered = gain_by(known, self.fragment, self.target) >= self._gain(right)
                if is_covered or preempt([*filter(is_small, known)], self.fragment, self.target):
                    return None
                rewrite = self._weakened(rewrite)
                if (checked := self._prove(spell(rewrite, Typing.EXACT), _SECONDS)) is None:
                    return None
                if (example := checked.verdict.counterexample) is None:
                    return self._most_general(rewrite) if checked.verdict else None
                refuting.insert(0, self.vectors.add(example.inputs))
                tried.remove(right)  # it may be right with more of its flags and facts
                break
            if not refuting:
                break
            probes = [*dict.fromkeys([*refuting[:8], *probes])]
        return None

    def _evaluator(self) -> Evaluator:
        return self.vectors.evaluator(Rewrite(self.root, self.root, self.fragment.facts))

    def _first_probes(self) -> list[int]:
        """Inputs on which the fragment is defined, and has as many different values as may be."""
        evaluate = self._evaluator()
        usable = np.flatnonzero(~evaluate(self.root).poison & ~_any_poison(evaluate))
        by_value: dict[int, list[int]] = {}
        for column, value in zip(usable.tolist(), evaluate(self.root).bits[usable].tolist(), strict=True):
            by_value.setdefault(value, []).append(column)
        # The rarest values go first, since they rule out most.
        groups = sorted(by_value.values(), key=len)[:_PROBES] if len(by_value) > 1 else [*by_value.values()]
        return [group[n] for n in range(_PROBES) for group in groups if n < len(group)][:_PROBES]

    def _gain(self, right: Expr) -> int:
        return gain(self.root, right, self.target)

    def _candidates(self, probes: list[int], tried: set[Expr]) -> Iterator[Expr]:
        """Those that are cheaper and agree on the probes, the cheapest first."""
        whole = self._evaluator()
        probes = [n for n in probes if not (whole(self.root).poison | _any_poison(whole))[n]]
        if not probes:
            return
        few = Evaluator({each: Values(values.bits[probes]) for each, values in whole.inputs.items()})
        enumerator, room = Enumerator(self.root, few, len(probes)), self._gain(literal(0, self.root.bits))
        longer = (
            right
            for count in (1, 2)
            if room > count * (INSTRUCTION + 1)
            for right in enumerator.with_operations(count)
        )
        sums = [simplify_sum(self.root)] if self.root.bits > 1 else []
        for group in (enumerator.with_operations(0), chain(longer, sums)):
            gains = {right: self._gain(right) for right in dict.fromkeys(group) if right not in tried}
            ranked = sorted(gains, key=lambda right: (-gains[right], right.size()))
            for right in ranked[:_MAX_TESTED]:
                if gains[right] > 0:
                    tried.add(right)
                    yield right

    def _weakened(self, rewrite: Rewrite) -> Rewrite:
        """Without the operations, flags and known bits that the test vectors see no need for."""

        def attempt(weaker: Rewrite) -> bool:
            nonlocal rewrite
            variables = set(weaker.left.leaves("variable"))
            weaker = weaker._replace(facts=tuple(f for f in weaker.facts if f.subject in variables))
            if not variables.issuperset(weaker.right.leaves("variable")) or not self.vectors.passes(weaker):
                return False
            rewrite = weaker
            return True

        for number, node in enumerate(self.root.operations()[1:]):
            attempt(rewrite.replaced({node: variable(f"w{number}", node.bits)}))
        for number in range(len(rewrite.left.operations())):
            operations = rewrite.left.operations()
            node = operations[min(number, len(operations) - 1)]
            for flag in (1 << n for n in range(node.flags.bit_length()) if node.flags >> n & 1):
                if attempt(rewrite.replaced({node: (bare := node._replace(flags=node.flags & ~flag))})):
                    node = bare
        for fact in rewrite.facts:
            others, mask = tuple(each for each in rewrite.facts if each != fact), fact.mask
            if attempt(rewrite._replace(facts=others)):
                continue
            for bit in (1 << n for n in range(mask.bits) if mask.value >> n & 1):
                fewer = literal(mask.value ^ bit, mask.bits)
                if attempt(rewrite._replace(facts=(*others, Fact(fact.subject, fact.bit, fewer)))):
                    mask = fewer
        return rewrite

    def _most_general(self, specific: Rewrite) -> Rules | None:
        """The first form that is proved. Once Z3 has had no answer, only exact widths are tried."""
        is_short = len(specific.left.operations()) <= SMALL
        seconds = _MORE_SECONDS if is_short else _SECONDS
        tried: set[str] = set()
        general = generalize(specific)
        # What pays only for some constants, as a product by 8 does beside one by -8, must keep them.
        pays = general is not None and gain(general.left, general.right, self.target) > 0
        for rewrite in dict.fromkeys([general, specific] if general and pays else [specific]):
            is_hard = False
            for typing in Typing:
                if is_hard and (typing is not Typing.EXACT or not (is_short or rewrite == specific)):
                    continue
                checked = self._check_final(rewrite, specific, typing, seconds, tried)
                if checked is not None and checked.verdict.counterexample and typing is not Typing.EXACT:
                    if re.search(r"\bi1\b", checked.verdict.reason):
                        checked = self._check_final(
                            _without_booleans(rewrite), specific, typing, seconds, tried
                        )
                if checked is None:
                    continue
                if checked.verdict and gain_by([checked], self.fragment, self.target) > 0:
                    return None if loops(checked, self.fragment) else checked
                if checked.verdict.status in ("bounded", "unknown"):
                    is_hard, seconds = True, _SECONDS
        return None

    def _check_final(
        self, rewrite: Rewrite, specific: Rewrite, typing: Typing, seconds: float, tried: set[str]
    ) -> Rules | None:
        """With its final names, and with the tests of uses that keep it from doing harm."""
        dying, rewrite = must_die(specific, self.target), with_usual_names(rewrite)
        twins = dict(_corresponding(specific.left, rewrite.left))
        text = spell(rewrite, typing, [twins[node] for node in dying])
        if text in tried:
            return None
        tried.add(text)
        return self._prove(text, seconds)

    def _prove(self, text: str, seconds: float) -> Rules | None:
        """None if it is no rule at all, as when it is too long."""
        widths = sorted({*WIDTHS, *(node.bits for node in self.root.nodes())})
        with suppress(Error):
            return rule(text, widths=widths, timeout=min(seconds, max(self.until - time.time(), 0.2)))
        return None


def _any_poison(evaluate: Evaluator) -> Mask:
    poison: Mask = np.any([v.poison for v in evaluate.inputs.values()], 0)
    return poison


def _corresponding(a: Expr, b: Expr) -> Iterator[tuple[Expr, Expr]]:
    """The nodes of two expressions that differ only in their leaves."""
    yield a, b
    for first, second in zip(a.args, b.args, strict=True):
        yield from _corresponding(first, second)


def _without_booleans(rewrite: Rewrite) -> Rewrite:
    """For a rule that is wrong only at one bit, where 1 is -1."""
    narrowest = min(rewrite.left.leaves("variable"), key=lambda each: (each.bits == 1, each.bits))
    return rewrite._replace(
        tests=(*rewrite.tests, apply("ne", Expr("width", 32, (narrowest,)), literal(1, 32)))
    )
