"""Measures what every warp asks of memory, for each load, store and atomic."""

from __future__ import annotations

from dataclasses import dataclass

from irnb.gpu import warps
from irnb.gpu.lanes import Array
from irnb.gpu.records import Site, site_fields
from irnb.gpu.tree import Node


@dataclass(frozen=True, slots=True)
class MeasuredAccess(Site):
    """A request is one warp running the op once. `addresses` are the words of the costliest, by lane.

    Global memory has `sectors_per_warp` and `throughput`; shared memory has `way_count`, the worst,
    and `mean_way_count`. `out_of_range` counts the threads whose access was dropped.
    """

    kind: str
    buffer: str
    shared: bool
    requests: int
    out_of_range: int
    pattern: str | None
    stride: int | None
    sectors_per_warp: float | None
    throughput: float | None
    way_count: int | None
    mean_way_count: float | None
    addresses: list[int | None]


class Meter:
    """The totals of one op."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.requests = self.cost = self.least = self.worst = self.out_of_range = 0
        self._rank = (0, 0)
        self._example: Array | None = None

    def add(self, table: Array) -> None:
        if not len(table):
            return
        if self.node.buffer.shared:
            cost = warps.ways(table)
        else:
            cost, least = warps.sectors(table)
            self.least += int(least.sum())
        self.requests += len(table)
        self.cost += int(cost.sum())
        best = warps.costliest(table, cost)
        if (rank := (int(cost[best]), int((table[best] != warps.IDLE).sum()))) > self._rank:
            self._rank, self.worst, self._example = rank, rank[0], table[best].copy()

    def result(self) -> MeasuredAccess:
        buffer, example = self.node.buffer, self._example
        pattern = None if example is None else warps.pattern_of(example)
        mean = self.cost / self.requests if self.requests else None
        return MeasuredAccess(
            *site_fields(self.node),
            kind=self.node.verb,
            buffer=buffer.name,
            shared=buffer.shared,
            requests=self.requests,
            out_of_range=self.out_of_range,
            pattern=pattern.name if pattern else None,
            stride=pattern.stride if pattern else None,
            sectors_per_warp=None if buffer.shared else mean,
            throughput=self.least / self.cost if self.least else None,
            way_count=self.worst if buffer.shared and mean else None,
            mean_way_count=mean if buffer.shared else None,
            addresses=[] if example is None else warps.lane_list(example),
        )
