"""What a function takes and gives, and how each argument travels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final, Literal, NamedTuple

from irnb.ir.types import VOID, Type


class Passing(NamedTuple):
    """How one argument or result crosses a call, beyond what its type says.

    `extend` widens a narrow integer to 32 bits. `byval` is a pointer whose callee gets its own
    copy of that many bytes, aligned to `align`. `sret` is the address for a result in memory.
    `stack_align` aligns an array that finds no registers, where the ABI keeps arrays together.
    """

    extend: Literal["", "signext", "zeroext"] = ""
    byval: int | None = None
    align: int = 8
    sret: bool = False
    stack_align: int = 0

    def __str__(self) -> str:
        if self.byval is not None:
            return f"byval({self.byval}, {self.align})"
        if self.stack_align:
            return f"alignstack({self.stack_align})"
        return "sret" if self.sret else self.extend


PLAIN: Final = Passing()


@dataclass(frozen=True, slots=True)
class Param:
    """A parameter. One with a `mode` is a ptr to a `pointee`, and is written as a place."""

    type: Type
    passing: Passing = PLAIN
    mode: Literal["", "inout", "borrow"] = ""
    pointee: Type = VOID


@dataclass(frozen=True, slots=True)
class Signature:
    params: tuple[Param, ...] = ()
    result: Type = VOID
    variadic: bool = False
    result_passing: Passing = PLAIN

    def passing(self, count: int) -> tuple[Passing, ...]:
        """How each of `count` arguments is passed, unless the call says otherwise."""
        named = tuple(param.passing for param in self.params[:count])
        return named + (PLAIN,) * (count - len(named))
