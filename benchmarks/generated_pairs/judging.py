"""One generated pair: the prover's verdict, beside what running all inputs shows."""

from __future__ import annotations

from dataclasses import dataclass

import irnb
from benchmarks.generated_pairs.generator import pair
from benchmarks.generated_pairs.ir_text import ir_module
from benchmarks.generated_pairs.llvm_text import llvm_module
from benchmarks.generated_pairs.oracle import Input, Oracle
from irnb.research.verdict import Verdict


@dataclass(frozen=True, slots=True)
class Judged:
    """`wrong_on` is an input on which the second function is wrong. `kinds` says what the pair is like."""

    text: str
    verdict: Verdict
    wrong_on: Input | None
    runs: int
    kinds: tuple[str, ...]

    @property
    def outcome(self) -> str:
        """The oracle has no `undef`, so of a verdict about that it checks the claim for all other inputs."""
        status = self.verdict.status
        if status == "unknown":
            return status
        is_about_undef = self.verdict.reason == "only for an undef argument"
        if (status == "refuted" and not is_about_undef) != (self.wrong_on is not None):
            return "contradicted"
        return "refuted only for undef" if is_about_undef else status

    def __str__(self) -> str:
        return f"{self.verdict!r}\nrunning all inputs finds {self.wrong_on or 'no difference'}\n{self.text}"


def judge(seed: int, timeout: float) -> Judged:
    source, target, mutation = pair(seed)
    text = llvm_module(source, target) if source.is_llvm else ir_module(source, target, written_out=False)
    module = irnb.parse(text)
    verdict = irnb.equivalent(module["src"], module["tgt"], timeout=timeout)
    oracle = Oracle(source, target)
    wrong_on = oracle.counterexample()
    kinds = (
        "in LLVM text" if source.is_llvm else "in irnb's text",
        f"of {source.family}",
        f"with a mutated {mutation}" if mutation else "not mutated",
        "with a branch" if source.count("if") + target.count("if") else "without a branch",
    )
    return Judged(text, verdict, wrong_on, oracle.runs, kinds)
