"""What a FILE stands for. Files live in memory, and last for one run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from irnb.ir.meaning import LOW_MASK
from irnb.ir.types import PTR
from irnb.runtime.libc.errors import EBADF, ENOSPC, failure
from irnb.runtime.libc.table import VARIABLES
from irnb.runtime.process import Fault, Process

END: Final = -1
# As large as glibc's. It stays zero, so glibc's inline getc and putc always call the library.
FILE_SIZE: Final = 216
_NAMES = ("stdin", "stdout", "stderr")


@dataclass(eq=False, slots=True)
class Stream:
    """`more` gives what follows `data`. `pushed` is what ungetc gave back, to be read first."""

    data: bytearray
    reads: bool = True
    writes: bool = False
    appends: bool = False
    descriptor: int = -1
    more: Callable[[], bytes] | None = None
    position: int = 0
    pushed: bytes = b""
    at_end: bool = False
    failed: bool = False

    def peek(self, size: int, until: bytes = b"") -> bytes:
        """The next bytes. It waits for no more input once an `until` is among them."""
        if not self.reads:
            self.failed = True
            return b""
        while self.more is not None and len(self.pushed) + len(self.data) - self.position < size:
            if until and self.data.find(until, self.position) >= 0:
                break
            del self.data[: self.position]
            arrived, self.position = self.more(), 0
            self.data += arrived
            if not arrived:
                self.more = None
        return (self.pushed + self.data[self.position : self.position + size])[:size]

    def skip(self, size: int) -> None:
        self.position += max(0, size - len(self.pushed))
        self.pushed = self.pushed[size:]

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        self.skip(len(data))
        self.at_end |= self.reads and len(data) < size
        return data

    def read_line(self, most: int, delimiter: bytes = b"\n") -> bytes:
        line = bytearray()
        while len(line) < most and not line.endswith(delimiter):
            before, found, _ = self.peek(min(most - len(line), 1024), delimiter).partition(delimiter)
            if not before and not found:
                self.at_end |= self.reads
                break
            self.skip(len(before) + len(found))
            line += before + found
        return bytes(line)


class Files:
    """The open streams of a run, by the address of their FILE, and its files, by name."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.standard = [
            Stream(bytearray(process.world.stdin), descriptor=0, more=process.world.more_input),
            Stream(process.stdout, reads=False, writes=True, descriptor=1),
            Stream(process.stderr, reads=False, writes=True, descriptor=2),
        ]
        self.open: dict[int, Stream] = {}
        self.named: dict[bytes, bytearray] = {}
        self.stored = 0

    def write(self, stream: Stream, data: bytes) -> bool:
        if stream.writes and stream.descriptor in (1, 2):
            self.process.print(stream.data, data)
            return True
        position = len(stream.data) if stream.appends else stream.position
        growth = max(0, position + len(data) - len(stream.data)) if data else 0
        if not stream.writes or self.stored + growth > self.process.limits.memory:
            stream.failed = True
            return bool(failure(self.process, ENOSPC if stream.writes else EBADF, 0))
        self.stored += growth
        stream.data += bytes(growth)
        stream.position = position + len(data)
        stream.data[position : stream.position] = data
        return True


def stream_at(process: Process, file: int) -> Stream:
    stream = process.state(Files).open.get(file & LOW_MASK)
    if stream is None:
        raise Fault("the C library was given " + ("a FILE that is not open" if file else "a null FILE"))
    return stream


def _variable(descriptor: int) -> Callable[[Process], int]:
    def make(process: Process) -> int:
        files, name = process.state(Files), _NAMES[descriptor]
        file = process.reserve(f"the FILE of {name}", bytes(FILE_SIZE))
        files.open[file & LOW_MASK] = files.standard[descriptor]
        cell = process.reserve("@" + name, bytes(8))
        process.store(cell, PTR, file)
        return cell

    return make


VARIABLES.update({name: _variable(descriptor) for descriptor, name in enumerate(_NAMES)})
