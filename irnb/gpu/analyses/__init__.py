"""The eleven analyses. Each takes a descriptor, and gives a report that has `to_dict` and `to_json`."""

from __future__ import annotations

from irnb.gpu.analyses import access, placement, values
from irnb.gpu.analyses.facts import Facts
from irnb.gpu.kernel import KernelDescriptor

__all__ = [
    "bank_conflict",
    "coalesce",
    "common_subexpr",
    "const_buffer_promote",
    "dead_op",
    "def_use",
    "layout_aos_to_soa",
    "shared_mem_promote",
    "texture_promote",
    "vec_pack",
    "workgroup_uniform",
]


def coalesce(descriptor: KernelDescriptor) -> access.CoalesceReport:
    """How many 32-byte sectors a warp will touch, at each access to a bound buffer."""
    return access.coalesce(Facts(descriptor))


def shared_mem_promote(descriptor: KernelDescriptor) -> placement.SharedMemReport:
    """The global buffers that a workgroup might read through a tile in shared memory."""
    return placement.shared_mem_promote(Facts(descriptor))


def bank_conflict(descriptor: KernelDescriptor, bank_count: int = 32) -> access.BankConflictReport:
    """How many words a warp will ask of one bank, at each access to shared memory."""
    return access.bank_conflict(Facts(descriptor), bank_count)


def vec_pack(descriptor: KernelDescriptor) -> access.VecPackReport:
    """The loads of consecutive words that could be one vector load."""
    return access.vec_pack(Facts(descriptor))


def workgroup_uniform(descriptor: KernelDescriptor) -> values.UniformityReport:
    """The values, branches, loops and barriers on which a workgroup's threads agree."""
    return values.workgroup_uniform(Facts(descriptor))


def texture_promote(descriptor: KernelDescriptor) -> placement.TextureReport:
    """The read-only buffers that are read often enough to be textures."""
    return placement.texture_promote(Facts(descriptor))


def layout_aos_to_soa(descriptor: KernelDescriptor) -> placement.LayoutReport:
    """The buffers of vectors that might be split into a buffer for each component."""
    return placement.layout_aos_to_soa(Facts(descriptor))


def const_buffer_promote(descriptor: KernelDescriptor) -> placement.ConstBufferReport:
    """The small read-only buffers that could be uniform buffers."""
    return placement.const_buffer_promote(Facts(descriptor))


def dead_op(descriptor: KernelDescriptor) -> values.DeadOpReport:
    """The ops without effect whose result nothing reads."""
    return values.dead_op(Facts(descriptor))


def common_subexpr(descriptor: KernelDescriptor) -> values.CommonSubexprReport:
    """The groups of pure ops that have one value."""
    return values.common_subexpr(Facts(descriptor))


def def_use(descriptor: KernelDescriptor) -> values.DefUseReport:
    """Every value's definition and uses, in all bodies."""
    return values.def_use(Facts(descriptor))
