"""Runs a dispatch in lockstep: each op once, on arrays that hold the threads of many workgroups.

A mask says which threads are active. Since every thread finishes an op before any starts the next, a
barrier has nothing to wait for: it only counts, so that the race detector knows what it separates.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import takewhile
from typing import Final

import numpy as np

from irnb.gpu import lanes, warps
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.lanes import DTYPES, Array
from irnb.gpu.launch import Launch, whole_number
from irnb.gpu.records import Site, site_fields
from irnb.gpu.shapes import ACCESSES, ARITHMETIC, BLOCKS, IFS, LOADS, STORES, WARP
from irnb.gpu.simulator.buffers import Memory
from irnb.gpu.simulator.races import RaceDetector
from irnb.gpu.simulator.traffic import Meter
from irnb.gpu.tree import WORD, Body, Node, Tree
from irnb.support.diagnostics import Trap

BUDGET: Final = 2_000_000_000
_BATCH = 1 << 14  # threads at once, unless one workgroup is larger
_MIN_CHARGE = 1 << 12  # an op takes NumPy about as long on fewer threads


@dataclass(frozen=True, slots=True)
class DivergentBarrier(Site):
    """A barrier that only some threads of a workgroup reached together."""

    workgroup: int
    arrived: int
    threads: int

    def __str__(self) -> str:
        count = f"{self.arrived} of the {self.threads} threads of workgroup {self.workgroup}"
        return f"barrier under divergence: {count} reached {Site.__str__(self)}"


@dataclass(frozen=True, slots=True)
class OutOfRange(Site):
    """The first access by an op that missed a buffer of shared memory, of `length` elements.

    It reads 0 or is dropped. But a kernel fixes that length itself, so this is a slip of its author's.
    """

    kind: str
    buffer: str
    index: int
    length: int
    thread: int

    def __str__(self) -> str:
        access = f"thread {self.thread}'s {self.kind} at {Site.__str__(self)}"
        return f"out of range: {self.buffer}[{self.index}], of {self.length} shared elements:\n  {access}"


class Machine:
    """With `observe` off, it computes the buffers and finds divergent barriers, and nothing else."""

    def __init__(self, tree: Tree, launch: Launch, budget: int | None, observe: bool) -> None:
        self.tree, self.launch, self.observe = tree, launch, observe
        self.budget = BUDGET if budget is None else whole_number("max_instructions", budget)
        self.charged = self.instructions = self.max_trips = 0  # the last counts the tests of loops
        self.detector = RaceDetector(tree.threads, launch.reserve)
        self.meters = {node: Meter(node) for node in tree.body.walk() if node.kind in ACCESSES}
        self.divergent: dict[Node, DivergentBarrier] = {}
        self.out_of_range: dict[Node, OutOfRange] = {}
        self._written = tree.written()
        self._values: dict[Node, Array] = {}

    def run(self) -> None:
        tree, total = self.tree, math.prod(self.launch.groups)
        # Every thread runs the ops before the first that may return, so a huge dispatch can fail at once.
        certain = list(
            takewhile(lambda node: not node.bodies and node.kind is not Kind.RETURN, tree.body.nodes)
        )
        if len(certain) * total * tree.threads > self.budget:
            raise self._over_budget(certain[-1])
        # A batch's size decides the order of races and atomics, so nothing that a pass changes may set it.
        batch = max(1, min(total, _BATCH // tree.threads))
        self.launch.reserve(
            batch * (tree.shared_bytes + WORD * tree.threads * sum(1 for _ in tree.body.walk()))
        )
        with np.errstate(all="ignore"):
            for first in range(0, total if tree.body.nodes else 0, batch):
                self._start(first, min(batch, total - first), batch)
                self._body(tree.body, self._alive)
                self.max_trips = max(self.max_trips, int(self._trips.max()))

    def _start(self, first: int, count: int, batch: int) -> None:
        threads = self.tree.threads
        self._first, self._width = first, count * threads
        self._group, self._local = np.divmod(np.arange(self._width), threads)
        self._alive = np.ones(self._width, np.bool_)
        self._trips = np.zeros(count, np.int64)
        self._barriers = np.zeros(count, np.int64)
        self._memories = {buffer: Memory(data) for buffer, data in self.launch.data.items()}
        for buffer in self.tree.shared:
            self._memories[buffer] = Memory(np.zeros(batch * buffer.words, DTYPES[buffer.scalar]))
        self.detector.next_workgroups()

    def _charge(self, node: Node, active: int) -> None:
        self.instructions += active
        self.charged += max(self._width, _MIN_CHARGE)
        if self.charged > self.budget:
            raise self._over_budget(node)

    def _over_budget(self, node: Node) -> Trap:
        message = f"the simulator needs more than its budget of {self.budget:,} instructions"
        return Trap(message, node.location, "raise max_instructions, or run on a compiled target")

    def _body(self, body: Body, mask: Array) -> None:
        values, alive = self._values, self._alive
        active = int(np.count_nonzero(mask))
        for node in body.nodes:
            if alive is not self._alive:
                alive = self._alive
                mask = mask & alive
                active = int(np.count_nonzero(mask))
            if not active:
                return
            self._charge(node, active)
            kind, args = node.kind, [values[arg] for arg in node.args]
            if kind in ARITHMETIC:
                values[node] = lanes.compute(node, args)
            elif kind in ACCESSES:
                self._access(node, args, mask)
            elif kind in IFS:
                for arm, taken in zip(node.bodies, (args[0], ~args[0]), strict=False):
                    self._body(arm, mask & taken)
            elif kind in BLOCKS:
                self._body(node.bodies[0], mask)
            elif kind is Kind.FOR_LOOP:
                self._loop(node, args[0], args[1], mask)
            elif kind is Kind.LOOP_CARRIER_INIT:
                values[node] = args[0]
            elif kind is Kind.LOOP_CARRIER_END:
                values[node.owner] = np.where(mask, args[0], values[node.owner])
            elif kind is Kind.BARRIER:
                self._barrier(node, mask)
            elif kind is Kind.RETURN:
                self._alive = alive & ~mask
            else:
                values[node] = self._leaf(node)

    def _loop(self, node: Node, index: Array, high: Array, mask: Array) -> None:
        self._count_trip(mask)
        while (mask := mask & self._alive & (index < high)).any():
            self._charge(node, int(np.count_nonzero(mask)))
            self._count_trip(mask)
            self._values[node] = index
            self._body(node.bodies[0], mask)
            index = index + index.dtype.type(1)

    def _count_trip(self, mask: Array) -> None:
        """For the whole workgroup, since threads that share a vector unit wait for each other."""
        self._trips += mask.reshape(-1, self.tree.threads).any(axis=1)

    def _leaf(self, node: Node) -> Array:
        match node.kind:
            case Kind.LITERAL:
                return lanes.literal(node)
            case Kind.LOOP_INDEX | Kind.LOOP_CARRIER:
                return self._values[node.owner]
            case Kind.BUFFER_LENGTH:
                return np.array([self._length(node)], np.uint32)
            case Kind.SUBGROUP_SIZE:
                return np.array([WARP], np.uint32)
            case Kind.SUBGROUP_LOCAL_ID:
                return np.asarray(self._local % WARP, np.uint32)
        local = lanes.coordinates(self._local, self.tree.size)[node.number]
        if node.kind is Kind.LOCAL_INVOCATION_ID:
            return local
        group = lanes.coordinates(self._group + self._first, self.launch.groups)[node.number]
        if node.kind is Kind.WORKGROUP_ID:
            return group
        return group * np.uint32(self.tree.size[node.number]) + local

    def _length(self, node: Node) -> int:
        return node.buffer.count or len(self._memories[node.buffer].data) // node.buffer.width

    def _barrier(self, node: Node, mask: Array) -> None:
        threads = self.tree.threads
        arrived = mask.reshape(-1, threads).sum(axis=1)
        self._barriers += arrived > 0
        for memory in self._memories.values():
            memory.settle()
        if node not in self.divergent and len(partial := np.flatnonzero(arrived % threads)):
            group = int(partial[0])
            self.divergent[node] = DivergentBarrier(
                *site_fields(node),
                workgroup=self._first + group,
                arrived=int(arrived[group]),
                threads=threads,
            )

    def _access(self, node: Node, args: list[Array], mask: Array) -> None:
        buffer, memory = node.buffer, self._memories[node.buffer]
        index = args[0].view(np.uint32)
        taking = np.flatnonzero(mask & (index < self._length(node)))
        if self.observe and buffer.shared and node not in self.out_of_range:
            self._check_range(node, args[0], mask & (index >= self._length(node)))
        index, *operands = (
            arg[taking] if len(arg) > 1 else arg.repeat(len(taking)) for arg in (index, *args[1:])
        )
        own = index.astype(np.int64) * buffer.width + node.number
        words = own + self._group[taking] * buffer.words if buffer.shared else own
        if self.observe:
            self._watch(node, mask, taking, own, words)
        if node.kind in STORES:
            memory.store(words, taking, operands[0])
            return
        result = self._values[node] = np.zeros(self._width, memory.data.dtype)
        if node.kind in LOADS:
            result[taking] = memory.load(words, taking)
        elif len(taking):
            result[taking] = memory.atomic(node.detail, words, operands)

    def _check_range(self, node: Node, index: Array, missing: Array) -> None:
        if missing.any():
            lane = int(missing.argmax())
            self.out_of_range[node] = OutOfRange(
                *site_fields(node),
                kind=node.verb,
                buffer=node.buffer.name,
                index=int(np.broadcast_to(index, self._width)[lane]),
                length=self._length(node),
                thread=lane + self._first * self.tree.threads,
            )

    def _watch(self, node: Node, mask: Array, taking: Array, own: Array, words: Array) -> None:
        addresses = np.full(self._width, warps.IDLE, np.int64)
        addresses[taking] = own
        self.meters[node].add(warps.by_warp(addresses, self.tree.threads))
        self.meters[node].out_of_range += int(np.count_nonzero(mask)) - len(taking)
        if node.buffer in self._written and len(taking):
            size, thread = len(self._memories[node.buffer].data), taking + self._first * self.tree.threads
            self.detector.access(node, size, words, thread, self._barriers[self._group[taking]])
