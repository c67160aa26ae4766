"""What `irnb.discover` gives back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from irnb.research.rules import Rules
from irnb.research.verdict import Verdict
from irnb.rules.terms import Apply, Rule
from irnb.support.diagnostics import Location

_SHOWN_LINES = 4


@dataclass(frozen=True, slots=True)
class Finding:
    """A proved rule, the machine instructions that it saves, and where it fires, the hottest line first."""

    rule: Rules
    saving: int
    is_estimate: bool
    lines: list[Location]

    @property
    def text(self) -> str:
        return self.rule.text

    @property
    def verdict(self) -> Verdict:
        return self.rule.verdict

    def __repr__(self) -> str:
        places = [f"{each.source.name}:{each.line}" for each in self.lines]
        more = f" and {len(places) - _SHOWN_LINES} more" if len(places) > _SHOWN_LINES else ""
        where = f", at {', '.join(places[:_SHOWN_LINES])}{more}" if places else ""
        return f"{self.text}\n  ; {self.verdict}\n  ; {self._saves()}{where}"

    def _saves(self) -> str:
        noun = "instruction" if self.saving == 1 else "instructions"
        return f"saves {'about ' if self.is_estimate else ''}{self.saving:,} {noun}"


@dataclass(frozen=True, slots=True)
class Discovery:
    """Its `findings` are in order of their savings. `problems` says, by program, what went wrong."""

    findings: list[Finding]
    harvested: int
    searched: int
    interrupted: bool
    problems: dict[str, str]
    _is_late: bool

    @property
    def rules(self) -> Rules:
        """All of them, as one step of a pipeline."""
        return Rules("found", {rule: p for each in self.findings for rule, p in each.rule._proofs.items()})

    def __len__(self) -> int:
        return len(self.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, index: int) -> Finding:
        return self.findings[index]

    def __repr__(self) -> str:
        """All but the rules is a comment, so the whole can be pasted into a `%%rule` cell."""
        notes = [f"; {line}" for note in self._notes() for line in note.splitlines()]
        return "\n".join([*notes, *map(repr, self.findings)])

    def _notes(self) -> list[str]:
        count = {0: "No rule", 1: "1 rule"}.get(len(self), f"{len(self)} rules")
        if self.searched == self.harvested and not (self.interrupted or self._is_late):
            summary = f"{count} from all {self.harvested:,} expressions."
        else:
            ending = "it was interrupted" if self.interrupted else "the budget ran out"
            summary = f"{count} from {self.searched:,} of {self.harvested:,} expressions, when {ending}."
        return [summary, *(f"{name}: {problem}" for name, problem in self.problems.items())]


def labelled(rules: Sequence[Rules]) -> Iterator[Rules]:
    """Each gets a label of its own from its opcodes, such as sub_or_and_to_xor."""
    taken: set[str] = set()
    for each in rules:
        ((rule, proof),) = each._proofs.items()
        label, number = (stem := _stem(rule)), 1
        while label in taken:
            number += 1
            label = f"{stem}_{number}"
        taken.add(label)
        yield Rules(label, {replace(rule, name=label, text=f"{label}: {rule.text}", has_label=True): proof})


def _stem(rule: Rule) -> str:
    opcodes = dict.fromkeys(term.op.name for term in rule.left.walk() if isinstance(term, Apply))
    right = rule.right
    if right.is_constant:
        result = "constant"
    else:
        result = right.op.name if isinstance(right, Apply) else "operand"
    return "_".join([*list(opcodes)[:3], "to", result])
