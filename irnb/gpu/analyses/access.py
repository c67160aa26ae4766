"""What each access will ask of memory: coalescing, bank conflicts, and loads that could be one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from irnb.gpu import warps
from irnb.gpu.analyses.affine import FAR
from irnb.gpu.analyses.facts import Facts
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.lanes import Array
from irnb.gpu.records import Record, Site, site_fields, site_of
from irnb.gpu.shapes import LOADS, WARP, WRITES
from irnb.gpu.tree import Body, Node
from irnb.support.diagnostics import Error

_MAX_LOAD_WIDTH = 4


@dataclass(frozen=True, slots=True)
class Access(Site):
    """`addresses` are the costliest warp's words, by lane, from a nearby multiple of 32; [] if unknown."""

    kind: str
    binding_slot: int
    buffer: str
    addresses: list[int | None]


@dataclass(frozen=True, slots=True)
class CoalesceSite(Access):
    """`throughput` is the fewest sectors that could serve, over those that do. `stride` counts words."""

    pattern: str
    stride: int | None
    sectors_per_warp: float
    throughput: float


@dataclass(frozen=True, slots=True)
class CoalesceReport(Record):
    sites: list[CoalesceSite]
    waste_score: float


@dataclass(frozen=True, slots=True)
class BankSite(Access):
    """`conflict` is no_conflict, broadcast_safe, conflict or unknown."""

    conflict: str
    way_count: int | None
    severity: str | None


@dataclass(frozen=True, slots=True)
class BankConflictReport(Record):
    sites: list[BankSite]
    bank_count: int


@dataclass(frozen=True, slots=True)
class Chain(Record):
    binding_slot: int
    buffer: str
    sites: list[Site]
    width: int


@dataclass(frozen=True, slots=True)
class VecPackReport(Record):
    chains: list[Chain]
    total_ops_eliminated: int


def _access_fields(node: Node) -> tuple[list[int], int, int | None, int | None, str, str, int, str]:
    return *site_fields(node), node.verb, node.buffer.binding.slot, node.buffer.name


def _shown(row: Array | None) -> list[int | None]:
    if row is None or row.max() - (least := row[row != warps.IDLE].min()) >= FAR:
        return []
    return [None if word is None else word - int(least & -WARP) for word in warps.lane_list(row)]


def coalesce(facts: Facts) -> CoalesceReport:
    """How many 32-byte sectors a warp will touch, at each access to a bound buffer."""
    sites = [_coalescing(facts, node) for node in facts.accesses if not node.buffer.shared]
    return CoalesceReport(sites, sum(1 - site.throughput for site in sites))


def _coalescing(facts: Facts, node: Node) -> CoalesceSite:
    words, lanes = facts.affine.words(node), min(WARP, facts.tree.threads)
    row, pattern, mean = None, warps.Pattern("scattered"), float(lanes)
    throughput = -(-lanes // warps.SECTOR_WORDS) / lanes
    if words is not None:
        table = warps.by_warp(words, len(words))
        touched, fewest = warps.sectors(table)
        row = table[warps.costliest(table, touched)]
        pattern, mean = warps.pattern_of(row), float(touched.mean())
        throughput = float(fewest.sum() / touched.sum())
    stride = pattern.stride if abs(pattern.stride or 0) < FAR // 2 else None
    return CoalesceSite(*_access_fields(node), _shown(row), pattern.name, stride, mean, throughput)


def bank_conflict(facts: Facts, bank_count: int = warps.BANKS) -> BankConflictReport:
    if not isinstance(bank_count, int) or not 1 <= bank_count <= 1024:
        raise Error(f"bank_count is from 1 to 1024, not {bank_count!r}")
    sites = [_conflicts(facts, node, bank_count) for node in facts.accesses if node.buffer.shared]
    return BankConflictReport(sites, bank_count)


def _conflicts(facts: Facts, node: Node, banks: int) -> BankSite:
    words, shown, ways, conflict = facts.affine.words(node), [], None, "unknown"
    if words is not None:
        table = warps.by_warp(words, len(words))
        if all(map(_shown, table)):
            counts = warps.ways(table, banks)
            row = table[warps.costliest(table, counts)]
            shown, ways = _shown(row), int(counts.max())
            safe = "broadcast_safe" if warps.pattern_of(row).name == "broadcast" else "no_conflict"
            conflict = "conflict" if ways > 1 else safe
    severity = None
    if ways is not None and ways > 1:
        severity = "mild" if ways < 5 else "severe" if ways < 16 else "critical"
    return BankSite(*_access_fields(node), shown, conflict, ways, severity)


def vec_pack(facts: Facts) -> VecPackReport:
    """The loads of consecutive words that could be one vector load."""
    chains = []
    for body in facts.tree.body.bodies():
        for run in _runs(facts, body):
            for start in range(0, len(run) - 1, _MAX_LOAD_WIDTH):
                loads, buffer = run[start : start + _MAX_LOAD_WIDTH], run[0].buffer
                chains.append(Chain(buffer.binding.slot, buffer.name, list(map(site_of, loads)), len(loads)))
    return VecPackReport(chains, sum(chain.width - 1 for chain in chains))


def _runs(facts: Facts, body: Body) -> Iterator[list[Node]]:
    """Loads of consecutive words, with no write to their buffer, and no barrier, among them."""
    groups: dict[Hashable, dict[int, Node]] = defaultdict(dict)
    writes: dict[object, int] = defaultdict(int)
    for node in body.nodes:
        if node.kind in LOADS:
            base, offset = facts.affine.split(node)
            groups[node.buffer, writes[node.buffer], writes[None], base].setdefault(offset, node)
        for each in (node, *node.inside()):
            if each.kind in WRITES or each.kind is Kind.BARRIER:
                writes[each.memory] += 1
    for loads in groups.values():
        for first in sorted(loads):
            if first - 1 not in loads:
                run = [loads[first]]
                while first + len(run) in loads:
                    run.append(loads[first + len(run)])
                yield run
