"""A running program as its caller and the C library see it, on the interpreter or the emulator."""

from __future__ import annotations

import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Final, TypeVar, cast

from irnb.ir import ops
from irnb.ir.instructions import Instr, Terminator
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import Datum, Undefined
from irnb.ir.types import PTR, Type
from irnb.runtime.folder import Folder
from irnb.runtime.journal import Journal
from irnb.runtime.model.estimate import Estimate
from irnb.support.diagnostics import Error, Trap
from irnb.support.names import decode, spell

STACK_SIZE: Final = 8 << 20
STACK_OVERFLOW: Final = f"stack overflow: the {STACK_SIZE >> 20} MB stack is full"
STACK_HINT: Final = "is there a recursion that never ends?"
INTERPRETER_BUDGET: Final = 30_000_000
MACHINE_BUDGET: Final = 2_000_000_000
TIME_LIMIT: Final = 60.0

_MARKED: Final = re.compile(r'@"\\x00(\w+)"')  # how a name that the back end marks as the library's prints
_State = TypeVar("_State")


@dataclass(frozen=True, slots=True)
class Limits:
    """What one run may use. `instructions` of None is the default for where it runs.

    `seconds` of None is `TIME_LIMIT`, unless `instructions` is given: then there is no limit.
    """

    instructions: int | None = None
    memory: int = 512 << 20
    output: int = 16 << 20
    seconds: float | None = None

    def __post_init__(self) -> None:
        for name in ("instructions", "memory", "output"):
            value = getattr(self, name)
            if not (value is None and name == "instructions") and not (isinstance(value, int) and value >= 0):
                raise Error(f"max_{name} must be a whole number that is not negative, not {value!r}")
        if self.seconds is not None and not (isinstance(self.seconds, int | float) and self.seconds > 0):
            raise Error(f"max_seconds must be a number above zero, not {self.seconds!r}")

    @property
    def time_limit(self) -> float:
        return self.seconds or (TIME_LIMIT if self.instructions is None else math.inf)


@dataclass(frozen=True, slots=True)
class World:
    """All that a run can reach outside itself.

    `more_input` is asked for what follows `stdin`, and gives b"" at the end. `echo` is handed
    output as it appears, with its descriptor. `libraries` are loaded into a native run.

    The run starts with `files`, and works in `folder` if there is one. `named` are the words of a
    command line that the user typed, which may name files that were meant to be handed over.
    """

    stdin: bytes = b""
    externs: Mapping[str, Callable[..., object]] = field(default_factory=dict)
    more_input: Callable[[], bytes] | None = None
    echo: Callable[[int, bytes], None] | None = None
    clock: Callable[[int], int] | None = None
    libraries: tuple[str, ...] = ()
    files: Mapping[bytes, bytes] | None = None
    folder: Folder | None = None
    named: tuple[bytes, ...] = ()
    seek_input: Callable[[int, int], int] | None = None  # as os.lseek, on what `more_input` reads


@dataclass(frozen=True, slots=True)
class Result:
    """What a run gave.

    `instructions` counts IR or machine instructions, not the C library's. A native run has no
    count, and has `seconds` instead: the time from its call to its return. `files` has, by name,
    the files that were handed in or written, as the run left them.

    With a model, `cycles`, `cache_misses` and `mispredictions` are its estimates. `by_line` divides them
    by source name and line, and `by_instruction` among the machine instructions of each function.
    """

    value: object
    stdout: str = ""
    instructions: int | None = None
    stderr: str = ""
    seconds: float | None = None
    files: dict[str, bytes] = field(default_factory=dict, hash=False)
    cycles: int | None = None
    cache_misses: int | None = None
    mispredictions: int | None = None
    by_line: dict[tuple[str, int], Estimate] = field(default_factory=dict, hash=False, repr=False)
    by_function: dict[str, Estimate] = field(default_factory=dict, hash=False, repr=False)
    by_instruction: dict[str, list[Estimate]] = field(default_factory=dict, hash=False, repr=False)

    def __repr__(self) -> str:
        absent = ("cycles", "cache_misses", "mispredictions") if self.cycles is None else ()
        shown = [each.name for each in fields(self) if each.repr and each.name not in absent]
        return "Result(" + ", ".join(f"{name}={getattr(self, name)!r}" for name in shown) + ")"


class Fault(Undefined):
    """The program cannot go on. Whoever runs it adds the place, and raises a `Trap`."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class Exit(Exception):  # noqa: N818
    def __init__(self, status: int) -> None:
        self.status = status


def over_budget(budget: int) -> Fault:
    hint = "is there a loop that never ends? If not, raise max_instructions"
    return Fault(f"the run went over its budget of {budget:,} instructions", hint)


def over_time(seconds: float) -> Fault:
    hint = "is there a loop that never ends? If not, raise max_seconds"
    return Fault(f"the run went over its time limit of {seconds:g} s", hint)


def stop_message(last: Terminator) -> str:
    """What to say when a `trap` or `unreachable` runs."""
    return "the program reached an unreachable" if last.op is ops.UNREACHABLE else last.message or "trap"


def trap_at(instr: Instr | None, fault: Undefined) -> Trap:
    """The error for a fault, naming the instruction and its function."""
    hint = fault.hint if isinstance(fault, Fault) else ""
    if instr is None:
        trap = Trap(str(fault), None, hint)
    else:
        shown = "" if instr.op is ops.TRAP or instr.erased else f"at `{instr}` "
        shown = _MARKED.sub(r"@\1", shown)
        trap = Trap(f"{fault}, {shown}in @{spell(instr.func.name)}", instr.location, hint)
    trap.__cause__ = fault.__cause__  # the exception of a Python extern, if any
    return trap


def scalars(datum: Datum) -> Iterator[Datum]:
    if isinstance(datum, tuple):
        for member in datum:
            yield from scalars(member)
    else:
        yield datum


class Arguments(ABC):
    """The arguments of a call to the C library, taken one at a time."""

    @abstractmethod
    def integer(self, type_: Type) -> int:
        """The next integer, unsigned, or the next pointer."""

    @abstractmethod
    def real(self, type_: Type) -> float: ...

    def by_value(self, process: Process, size: int) -> bytes:
        """The next argument, which is `byval`."""
        return process.snapshot(self.integer(PTR), size)


class Process(ABC):
    """Pointers are ints to which small offsets may be added. A bad access raises `Fault`."""

    def __init__(self, module: Module, abi: str, limits: Limits, world: World | None = None) -> None:
        self.module, self.abi, self.layout, self.limits = module, abi, module.layout, limits
        self.world = world or World()
        self.started, self.journal = time.thread_time(), Journal()
        self._states: dict[object, object] = {}
        self._statics: dict[tuple[str, bytes], int] = {}
        self.stdout, self.stderr = bytearray(), bytearray()
        self.executed = 0
        self.exited = self.closed = False
        self.is_constructed = False  # whether the module's constructors have been started

    @abstractmethod
    def call(self, name: str, args: list[Datum]) -> Datum | None:
        """Run a function of the module. It raises `Trap`, or `Exit`."""

    @abstractmethod
    def read(self, pointer: int, size: int) -> bytes: ...

    @abstractmethod
    def write(self, pointer: int, data: bytes) -> None: ...

    @abstractmethod
    def fill(self, pointer: int, byte: int, size: int) -> None: ...

    @abstractmethod
    def find(self, pointer: int, byte: int, limit: int | None = None) -> int:
        """How far on the next such byte is, or -1 if none is among the first `limit`."""

    @abstractmethod
    def copy(self, destination: int, source: int, size: int) -> None:
        """As memmove: pointers stay pointers, and poison stays poison."""

    @abstractmethod
    def load(self, pointer: int, type_: Type) -> Datum: ...

    @abstractmethod
    def store(self, pointer: int, type_: Type, datum: Datum) -> None: ...

    @abstractmethod
    def allocate(self, size: int, align: int = 16) -> int:
        """Heap memory, or 0 if the memory cap does not allow it."""

    @abstractmethod
    def reallocate(self, pointer: int, size: int) -> int: ...

    @abstractmethod
    def free(self, pointer: int) -> None: ...

    def forbid_writes(self, block: int) -> None:  # noqa: B027
        """Make a block of the heap constant. Machine code does not check its accesses, so it need not."""

    @abstractmethod
    def reserve(self, name: str, contents: bytes) -> int:
        """A little memory of the C library's own, which lasts for the run and is outside the cap."""

    @abstractmethod
    def rearrange(self, base: int, size: int, order: list[int]) -> None:
        """Put the elements of an array in the order of these pointers to them."""

    def place(self, data: bytes) -> int:
        """Copy to the heap something that a call from Python needs."""
        if not (pointer := self.allocate(len(data))):
            raise Error("the arguments do not fit in the run's memory", hint="raise max_memory")
        self.write(pointer, data)
        return pointer

    def c_string(self, pointer: int, limit: int | None = None) -> bytes:
        """The bytes before the next zero, or the first `limit` if none is among them."""
        length = self.find(pointer, 0, limit)
        return self.read(pointer, length if length >= 0 else limit or 0)

    def load_integer(self, pointer: int, type_: Type) -> int:
        datum = self.load(pointer, type_)
        if not isinstance(datum, int):
            raise Fault("the C library was given poison: memory that was never written")
        return datum

    def check_time(self) -> None:
        """The limit is on CPU time, so that a busy machine does not change a run's outcome."""
        if time.thread_time() - self.started > self.limits.time_limit:
            raise over_time(self.limits.time_limit)

    def finish(self, is_complete: bool = False) -> dict[str, bytes]:
        """Write out what the C library still holds, and give the files. Call it before reading `stdout`."""
        return {}

    def explain(self, trap: Trap, repeat: Callable[[Process], object]) -> None:  # noqa: B027
        """Add to a trap of this run what more can be found out. `repeat` makes the same call of another."""

    def result(self, value: object) -> Result:
        files = self.finish(is_complete=True)
        return Result(
            value, decode(bytes(self.stdout)), self.executed, decode(bytes(self.stderr)), None, files
        )

    def close(self) -> None:
        """Give back its memory now, without waiting for Python's collector."""
        self.closed = True
        self._states.clear()

    def state(self, kind: Callable[[Process], _State]) -> _State:
        """What a part of the C library remembers of this run. It is made when first asked for."""
        if kind not in self._states:
            self._states[kind] = kind(self)
        return cast("_State", self._states[kind])

    def static(self, name: str, contents: bytes) -> int:
        """The address of a static variable of the C library. It is reserved when first asked for."""
        if (name, contents) not in self._statics:
            self._statics[name, contents] = self.reserve(name, contents)
        return self._statics[name, contents]

    def has_state(self, kind: Callable[[Process], object]) -> bool:
        return kind in self._states

    def snapshot(self, pointer: int, size: int) -> bytes:
        """As `read`, but poison is no fault."""
        return self.read(pointer, size)

    @property
    def room_to_print(self) -> int:
        return self.limits.output - len(self.stdout) - len(self.stderr)

    def print(self, stream: bytearray, data: bytes) -> None:
        room = self.room_to_print
        stream += data[:room]
        if self.world.echo is not None:
            self.world.echo(1 if stream is self.stdout else 2, data[:room])
        if len(data) > room:
            hint = "is there a loop that never ends? If not, raise max_output"
            raise Fault(f"the run printed more than {self.limits.output:,} bytes", hint)
