"""Which buffers would be better off elsewhere, or laid out otherwise."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from irnb.gpu import warps
from irnb.gpu.analyses.facts import Facts
from irnb.gpu.descriptor import BindingVisibility, MemoryClass
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.records import Record, Site, site_of
from irnb.gpu.tree import WORD, Buffer, Node

SHARED_BUDGET: Final = 48 << 10
CONSTANT_BUDGET: Final = 64 << 10


@dataclass(frozen=True, slots=True)
class Candidate(Record):
    """`estimated_speedup` is of these loads alone. Except for a tile, it is a rule of thumb."""

    binding_slot: int
    buffer: str
    load_count: int
    sites: list[Site]
    estimated_speedup: float


@dataclass(frozen=True, slots=True)
class TileCandidate(Candidate):
    """Its speedup is how often a workgroup reads each word, in one trip of any loops."""

    bytes_per_element: int
    distinct_indices_per_workgroup: int
    tile_bytes: int


@dataclass(frozen=True, slots=True)
class LayoutCandidate(Candidate):
    component_count: int


@dataclass(frozen=True, slots=True)
class ConstantCandidate(Candidate):
    bytes: int


@dataclass(frozen=True, slots=True)
class SharedMemReport(Record):
    candidates: list[TileCandidate]
    total_tile_bytes: int
    budget_bytes: int


@dataclass(frozen=True, slots=True)
class TextureReport(Record):
    candidates: list[Candidate]


@dataclass(frozen=True, slots=True)
class LayoutReport(Record):
    candidates: list[LayoutCandidate]


@dataclass(frozen=True, slots=True)
class ConstBufferReport(Record):
    candidates: list[ConstantCandidate]
    total_bytes: int
    budget_bytes: int


def _candidate_fields(buffer: Buffer, loads: list[Node]) -> tuple[int, str, int, list[Site]]:
    return buffer.binding.slot, buffer.name, len(loads), list(map(site_of, loads))


def _read_only_globals(facts: Facts) -> Iterator[tuple[Buffer, list[Node]]]:
    for buffer, loads in facts.loads.items():
        binding = buffer.binding
        if binding.memory_class is MemoryClass.GLOBAL and binding.visibility is BindingVisibility.READ_ONLY:
            if len(loads) >= 2:
                yield buffer, loads


def shared_mem_promote(facts: Facts) -> SharedMemReport:
    """The global buffers that a workgroup might read through a tile in shared memory.

    Such a buffer has two loads, or one in a loop whose words several threads want.
    """
    candidates = []
    for buffer, loads in facts.loads.items():
        if not loads or loads[0].kind is not Kind.LOAD_GLOBAL:
            continue
        reads, words = _footprint(facts, loads)
        looping = any(outer.kind is Kind.FOR_LOOP for outer in facts.uniformity.around(loads[0]))
        if len(loads) >= 2 or (looping and reads > words):
            candidates.append(
                TileCandidate(
                    *_candidate_fields(buffer, loads),
                    estimated_speedup=reads / words,
                    bytes_per_element=WORD * buffer.width,
                    distinct_indices_per_workgroup=-(-words // buffer.width),
                    tile_bytes=WORD * words,
                )
            )
    return SharedMemReport(candidates, sum(each.tile_bytes for each in candidates), SHARED_BUDGET)


def _footprint(facts: Facts, loads: list[Node]) -> tuple[int, int]:
    """How many reads a workgroup makes, and of how many words. Unknown ones are taken to differ."""
    reads, seen = 0, set[object]()
    for load in loads:
        form, words = facts.affine.forms[load.args[0]], facts.affine.words(load, across_warps=True)
        known = range(facts.affine.threads) if words is None else words[words != warps.IDLE].tolist()
        symbols = load if words is None else frozenset((t, each.tobytes()) for t, each in form.items() if t)
        reads += len(known)
        seen.update((symbols, word) for word in known)
    return reads, len(seen)


def texture_promote(facts: Facts) -> TextureReport:
    """The read-only buffers that are read often enough to be textures."""
    candidates = [
        Candidate(*_candidate_fields(buffer, loads), 1.5 + math.log2(len(loads)))
        for buffer, loads in _read_only_globals(facts)
    ]
    return TextureReport(candidates)


def layout_aos_to_soa(facts: Facts) -> LayoutReport:
    """The buffers of vectors that might be split into a buffer for each component."""
    candidates = [
        LayoutCandidate(*_candidate_fields(buffer, loads), 1 + 0.3 * (buffer.width - 1), buffer.width)
        for buffer, loads in facts.loads.items()
        if buffer.width > 1 and len(loads) >= 2 and not buffer.uniform
    ]
    return LayoutReport(candidates)


def const_buffer_promote(facts: Facts) -> ConstBufferReport:
    """The small read-only buffers that could be uniform buffers."""
    candidates = [
        ConstantCandidate(*_candidate_fields(buffer, loads), min(8.0, 1 + 0.4 * len(loads)), size)
        for buffer, loads in _read_only_globals(facts)
        if 0 < (size := buffer.words * WORD) <= CONSTANT_BUDGET
    ]
    return ConstBufferReport(candidates, sum(each.bytes for each in candidates), CONSTANT_BUDGET)
