"""The eleven analyses. Each takes a descriptor, and gives a report that has `to_dict` and `to_json`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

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
_Report = TypeVar("_Report")


def _of_descriptor(analysis: Callable[[Facts], _Report]) -> Callable[[KernelDescriptor], _Report]:
    """An audit works out the facts once for all its analyses. One that runs alone works out its own."""

    def alone(descriptor: KernelDescriptor) -> _Report:
        return analysis(Facts(descriptor))

    alone.__name__ = alone.__qualname__ = analysis.__name__
    alone.__doc__ = analysis.__doc__
    return alone


coalesce = _of_descriptor(access.coalesce)
vec_pack = _of_descriptor(access.vec_pack)
shared_mem_promote = _of_descriptor(placement.shared_mem_promote)
texture_promote = _of_descriptor(placement.texture_promote)
layout_aos_to_soa = _of_descriptor(placement.layout_aos_to_soa)
const_buffer_promote = _of_descriptor(placement.const_buffer_promote)
workgroup_uniform = _of_descriptor(values.workgroup_uniform)
dead_op = _of_descriptor(values.dead_op)
common_subexpr = _of_descriptor(values.common_subexpr)
def_use = _of_descriptor(values.def_use)


def bank_conflict(descriptor: KernelDescriptor, bank_count: int = 32) -> access.BankConflictReport:
    """How many words a warp will ask of one bank, at each access to shared memory."""
    return access.bank_conflict(Facts(descriptor), bank_count)
