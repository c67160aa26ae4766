"""Reports on values: who uses them, which are unused or repeated, and which branches diverge."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable
from dataclasses import dataclass

from irnb.gpu.analyses.facts import Facts
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.records import Record, Site, site_fields, site_of
from irnb.gpu.rewrites.algebra import value_key
from irnb.gpu.shapes import IFS, LEAVES, PURE, REMOVABLE
from irnb.gpu.tree import Body, Node


@dataclass(frozen=True, slots=True)
class Branch(Site):
    """An if, a loop or a barrier. `uniformity` is uniform, divergent or unknown."""

    uniformity: str


@dataclass(frozen=True, slots=True)
class UniformityReport(Record):
    branches: list[Branch]
    loops: list[Branch]
    barriers: list[Branch]
    uniform_values: list[Site]


@dataclass(frozen=True, slots=True)
class DeadOpReport(Record):
    dead_ops: list[Site]
    total_op_count: int


@dataclass(frozen=True, slots=True)
class Group(Record):
    """Ops with one value, each of which could read the first. A `trivial` one is a literal or an id."""

    sites: list[Site]
    trivial: bool


@dataclass(frozen=True, slots=True)
class CommonSubexprReport(Record):
    groups: list[Group]


@dataclass(frozen=True, slots=True)
class UseSite(Record):
    body_path: list[int]
    op_index: int
    operand_pos: int


@dataclass(frozen=True, slots=True)
class Definition(Site):
    result: int
    uses: list[UseSite]


@dataclass(frozen=True, slots=True)
class DefUseReport(Record):
    """`dead_by_no_use` holds the definitions that nothing reads and that have no effect."""

    chains: list[Definition]
    dead_by_no_use: list[Definition]
    def_count: int
    use_count: int


def workgroup_uniform(facts: Facts) -> UniformityReport:
    """The values, branches, loops and barriers on which a workgroup's threads agree."""
    levels = {node: facts.uniformity.of(node) for node in facts.nodes} | facts.uniformity.barriers()

    def of_kind(*kinds: Kind) -> list[Branch]:
        return [Branch(*site_fields(n), level.name.lower()) for n, level in levels.items() if n.kind in kinds]

    values = [site_of(node) for node, level in levels.items() if node.id is not None and not level]
    return UniformityReport(of_kind(*IFS), of_kind(Kind.FOR_LOOP), of_kind(Kind.BARRIER), values)


def dead_op(facts: Facts) -> DeadOpReport:
    """The ops without effect whose result nothing reads."""
    used = {arg for node in facts.nodes for arg in node.args}
    dead = [site_of(node) for node in facts.nodes if node.kind in REMOVABLE and node not in used]
    return DeadOpReport(dead, len(facts.nodes))


def common_subexpr(facts: Facts) -> CommonSubexprReport:
    """The groups of pure ops that have one value."""
    firsts: dict[Node, Node] = {}
    groups: dict[Node, list[Node]] = {}

    def number(body: Body, known: ChainMap[Hashable, Node]) -> None:
        for node in body.nodes:
            if node.kind in PURE:
                firsts[node] = known.setdefault(value_key(node, [firsts.get(a, a) for a in node.args]), node)
                groups.setdefault(firsts[node], []).append(node)
            for child in node.bodies:
                number(child, known.new_child())

    number(facts.tree.body, ChainMap())
    repeated = [group for group in groups.values() if len(group) > 1]
    return CommonSubexprReport([Group(list(map(site_of, g)), g[0].kind in LEAVES) for g in repeated])


def def_use(facts: Facts) -> DefUseReport:
    """Every value's definition and uses, in all bodies."""
    chains: dict[Node, Definition] = {}
    for node in facts.nodes:
        for position, arg in enumerate(node.args, 0 if node.memory is None else 1):  # a slot comes first
            chains[arg].uses.append(UseSite(list(node.path), node.index, position))
        if node.id is not None:
            chains[node] = Definition(*site_fields(node), result=node.id, uses=[])
    dead = [chain for node, chain in chains.items() if not chain.uses and node.kind in REMOVABLE]
    return DefUseReport(list(chains.values()), dead, len(chains), sum(len(c.uses) for c in chains.values()))
