"""What the emitters have in common: safe names, and the audit of limits and registers."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from irnb.gpu.advice import Recommendation, advise, ranked
from irnb.gpu.analyses.facts import Facts
from irnb.gpu.analyses.uniformity import Level
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.guards import guard
from irnb.gpu.records import Record, site_of
from irnb.gpu.text.words import AXES
from irnb.gpu.tree import WORD, Node, Tree

_MANY_REGISTERS = 64


def identifier(name: str, fallback: str) -> str:
    """Letters, digits and single underscores, so that no name of a user's can be taken for code."""
    return re.sub(r"[^A-Za-z0-9]+", "_", name[:60]).lstrip("_0123456789").rstrip("_") or fallback


@dataclass(frozen=True, slots=True)
class Limit(Record):
    name: str
    used: int
    allowed: int


@dataclass(frozen=True, slots=True)
class EmitterAuditReport(Record):
    """`live_values` is the most that a thread holds at once. The last two are ptxas's own figures."""

    kernel_id: str
    target: str
    limits: list[Limit]
    live_values: int
    recommendations: list[Recommendation]
    registers: int | None = None
    spill_bytes: int | None = None

    def __repr__(self) -> str:
        registers = "" if self.registers is None else f", {self.registers} registers"
        lines = [f"{self.kernel_id} as {self.target}: {self.live_values} live values{registers}"]
        lines += [f"  {limit.name}: {limit.used} of {limit.allowed}" for limit in self.limits]
        return "\n".join([*lines, *map(str, self.recommendations)])


def workgroup_limits(
    tree: Tree, threads: int, size: tuple[int, int, int], shared_bytes: int, used_bytes: int | None = None
) -> list[Limit]:
    """`used_bytes` is for a target whose code takes more shared memory than the kernel declares."""
    axes = [
        Limit(f"workgroup size in {axis}", *pair) for axis, *pair in zip(AXES, tree.size, size, strict=True)
    ]
    shared = Limit("bytes of workgroup memory", used_bytes or tree.shared_bytes, shared_bytes)
    return [Limit("threads in a workgroup", tree.threads, threads), *axes, shared]


def binding_limits(tree: Tree, storage: int, uniform_bytes: int) -> list[Limit]:
    uniforms = [WORD * buffer.words for buffer in tree.bound if buffer.uniform]
    return [
        Limit("storage buffers", len(tree.bound) - len(uniforms), storage),
        Limit("uniform buffers", len(uniforms), 12),
        Limit("bytes in a uniform buffer", max(uniforms, default=0), uniform_bytes),
    ]


def barrier_advice(facts: Facts, least: Level, message: str) -> Iterator[Recommendation]:
    for barrier, level in facts.uniformity.barriers().items():
        if level >= least:
            yield advise("barrier", message, site_of(barrier), priority=0)


def audit_for(
    facts: Facts, target: str, whose: str, limits: list[Limit], advice: Iterable[Recommendation]
) -> EmitterAuditReport:
    found = list(advice)
    for limit in limits:
        if limit.used > limit.allowed:
            message = f"{limit.name}: {limit.used}, where {whose} {limit.allowed}"
            found.append(advise("limit", message, None, priority=0))
    live = live_values(guard(facts.tree))
    if live > _MANY_REGISTERS:
        message = f"{live} values are live at once, so fewer threads will fit on a core"
        found.append(advise("registers", message, None, priority=2))
    return EmitterAuditReport(facts.tree.name, target, limits, live, ranked(found))


def live_values(tree: Tree) -> int:
    """The most values and carriers that are live at one op. A loop keeps all that it reads alive."""
    position = {node: place for place, node in enumerate(tree.body.walk())}
    last: dict[Node, int] = {}
    for node, place in position.items():
        loop = [node, *node.inside()] if node.kind is Kind.FOR_LOOP else [node]
        for reader in loop:
            for value in (*reader.args, reader.link):
                if value in position and position[value] <= place:
                    last[value] = max(last.get(value, 0), position[loop[-1]])
    changes = [0] * (len(position) + 1)
    for value, end in last.items():
        changes[position[value]] += 1
        changes[end] -= 1
    return max(itertools.accumulate(changes))
