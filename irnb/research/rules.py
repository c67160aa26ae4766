"""`irnb.rule`: a user's rewrite rules, checked as they are read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from irnb.frontend.hints import reading
from irnb.ir.types import MAX_BITS
from irnb.passes.base import SSA_OR_SEA, FunctionPass
from irnb.passes.scalar.rule_stage import Coverage, RuleStage
from irnb.research.verdict import WIDTHS, Proof, Verdict, severity
from irnb.rules.syntax import read_rules
from irnb.rules.terms import Rule
from irnb.support.diagnostics import Diagnostic, Error, Source, did_you_mean
from irnb.support.source import make_source


def rule(
    text: str,
    name: str | None = None,
    *,
    widths: Iterable[int] = WIDTHS,
    timeout: float = 10.0,
    force: bool = False,
) -> Rules:
    """Read one rule or several, and have Z3 check each for at most `timeout` seconds of CPU.

    The result goes into a pipeline like any pass, and fires only at the `widths` at which it is
    proved. With `force` it fires wherever it matches, even if it is refuted.
    """
    return check_rules(make_source(text), name, widths, timeout, force)


def check_rules(
    source: Source, name: str | None, widths: Iterable[object], timeout: float, force: bool
) -> Rules:
    from irnb.research.prover.rules import prove_rule

    given = list(widths) if isinstance(widths, Iterable) else [widths]
    chosen = [width for width in given if isinstance(width, int) and 1 <= width <= MAX_BITS]
    if not given or chosen != given:
        raise Error(f"widths are whole numbers from 1 to {MAX_BITS}, not {given}")
    with reading(source, "rule"):
        rules = read_rules(source, name or "rule")
    if not rules:
        raise Error("there is no rule in this text", hint="a rule looks like this: add(x, 0) => x")
    proofs = {each: prove_rule(each, chosen, timeout) for each in rules}
    return Rules(name or ("rules" if rules[1:] else rules[0].name), proofs, force)


class Rules:
    """One rule or several, with their verdicts. `rules[name]` and iteration give single ones."""

    def __init__(self, name: str, proofs: Mapping[Rule, Proof], forced: bool = False) -> None:
        self.name, self._proofs, self._forced = name, proofs, forced

    @property
    def verdict(self) -> Verdict:
        """Of several rules, the worst."""
        verdicts = (proof.verdict for proof in self._proofs.values())
        return max(verdicts, key=severity, default=Verdict("proved", "since there is no rule"))

    @property
    def text(self) -> str:
        return "\n".join(each.text for each in self._proofs)

    def __repr__(self) -> str:
        return "\n".join(f"{each.text}\n  {proof.verdict}" for each, proof in self._proofs.items())

    def __len__(self) -> int:
        return len(self._proofs)

    def __iter__(self) -> Iterator[Rules]:
        return (Rules(each.name, {each: proof}, self._forced) for each, proof in self._proofs.items())

    def __getitem__(self, name: str) -> Rules:
        for each in self:
            if each.name == name:
                return each
        raise Error(f"there is no rule {name}", hint=did_you_mean(name, (each.name for each in self)))

    def labelled(self) -> dict[str, Rules]:
        """The single rules that have a label of their own, by that label."""
        return {
            single.name: single for each, single in zip(self._proofs, self, strict=True) if each.has_label
        }

    def acts_like(self, other: Rules) -> bool:
        """Whether the two are the same rules, firing at the same types."""
        mine, theirs = (
            [(each.text, rules._forced or proof.proved) for each, proof in rules._proofs.items()]
            for rules in (self, other)
        )
        return mine == theirs

    def forced(self) -> Rules:
        """The same rules, firing wherever they match, whatever their verdicts."""
        return Rules(self.name, self._proofs, True)

    def as_pass(self) -> FunctionPass:
        hint = "to run it all the same, use its .forced(), or give force=True or --force"
        refused = [
            Diagnostic(f"the rule {each.name} is {proof.verdict}", each.location, hint)
            for each, proof in self._proofs.items()
            if not proof.proved and not self._forced
        ]
        if refused:
            raise Error(refused)
        allowed = {
            each: None if self._forced else Coverage(proof.proved, proof.undecided)
            for each, proof in self._proofs.items()
        }
        return FunctionPass(self.name, SSA_OR_SEA, RuleStage(allowed), self.text)
