"""cdecl, as the i386 System V ABI has it: every argument is on the stack."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from irnb.codegen.convention import Convention
from irnb.ir.layout import Layout
from irnb.ir.signature import Passing
from irnb.ir.types import AggregateType, Type
from irnb.targets.x86 import registers as r
from irnb.targets.x86.i386.facts import ABI

ST0: Final = r.XMM[-1] + 1  # the top of the x87's stack, which the allocator never sees


class Cdecl(Convention):
    abi = ABI
    int_arguments = float_arguments = ()
    int_results = (r.RAX, r.RDX)
    float_results = (ST0,)

    def results(self, type_: Type, layout: Layout) -> list[int] | None:
        return None if isinstance(type_, AggregateType) and type_.leaves else super().results(type_, layout)


def popped_by_callee(passing: Sequence[Passing]) -> int:
    """A function takes the address for its result off the stack, and leaves the other arguments."""
    return 4 if passing and passing[0].sret else 0
