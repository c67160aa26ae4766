"""What tracing must know of a CPU. Each target has a `Tracer` in its `tracing.py`.

Before each instruction, traced code appends a record to a buffer: the address that the instruction
will reach in 8 bytes, and then its number in 4. It leaves every register and flag as it was, so
it needs no help from the compiler that made the code.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Final

from irnb.support import registry

if TYPE_CHECKING:
    from capstone import CsInsn

RECORD_SIZE: Final = 16
CURSOR: Final = 0x7805_0000  # holds the address of the next record
SAVED: Final = CURSOR + 8  # a few words in which traced code may keep registers
BUFFER: Final = 0x78F0_0000
FULL: Final = 0x7900_0000  # one bit or byte of the cursor tells that it has come this far
SLACK: Final = 1 << 16  # the room after that, for the records that come before the next test
# For each address of an instruction, at four times that address: the distance to its traced copy.
DISTANCES: Final = FULL + 2 * SLACK


class Flow(Enum):
    ON = auto()  # to the next instruction
    DIRECT = auto()  # a jump or call
    CONDITIONAL = auto()
    INDIRECT = auto()
    RETURN = auto()


@dataclass(frozen=True, slots=True)
class Traits:
    """One instruction as the model sees it. Registers that overlap have the same name."""

    kind: str  # one of those that the model has a latency for
    sources: tuple[str, ...]
    results: tuple[str, ...]
    address: tuple[str, ...] = ()  # the registers that its address is made of
    loads: bool = False
    stores: bool = False
    size: int = 0  # of its access
    flow: Flow = Flow.ON
    target: int | None = None  # of a direct or conditional branch
    goes_back: bool = False


class Tracer(ABC):
    longest: int  # the most bytes that `record` and `move` give together

    @abstractmethod
    def traits(self, instruction: CsInsn) -> Traits:
        """It raises `Error` for an instruction that cannot be traced or emulated."""

    @abstractmethod
    def record(self, instruction: CsInsn, number: int, tests_room: bool) -> bytes:
        """Code that appends a record. If it `tests_room` and the buffer is full, it then calls the host."""

    @abstractmethod
    def move(self, instruction: CsInsn, place: int, target: int | None) -> bytes:
        """Code that does at `place` what the instruction did where it was, but branches to `target`.

        Its length does not depend on either.
        """

    @abstractmethod
    def landing(self, place: int, copy: int, starts_function: bool) -> bytes:
        """What is written over an original instruction, to send a jump through a pointer on to its copy."""


def tracer_for(target: str) -> Tracer:
    tracer: Tracer = registry.load(target, "tracing").TRACER
    return tracer
