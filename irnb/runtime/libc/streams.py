"""What a FILE stands for: two buffers over a descriptor, filled and emptied when glibc's would be."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Final

from irnb.ir.semantics.meaning import LOW_MASK
from irnb.ir.types import PTR
from irnb.runtime.libc.descriptors import O_APPEND, SEEK_CUR, SEEK_END, Descriptors, OpenFile
from irnb.runtime.libc.errors import EBADF, ESPIPE, Errno, set_errno
from irnb.runtime.libc.table import VARIABLES
from irnb.runtime.process import Fault, Process

END: Final = -1
# As large as glibc's. It stays zero, so glibc's inline getc and putc always call the library.
FILE_SIZE: Final = 216
BUFFER_SIZE: Final = 4096
BYTES, WIDE = -1, 1  # orientations, as fwide gives them
_NAMES = ("stdin", "stdout", "stderr")


class Buffering(IntEnum):
    FULL = 0
    LINE = 1
    NONE = 2


class Stream:
    """`ahead` has been read from the file, and the program has taken its first `taken` bytes.

    `pending` has been written by the program, but not to the file. A stream on memory has no
    descriptor, and has its `own_file` instead.
    """

    def __init__(self, process: Process, descriptor: int, reads: bool, writes: bool) -> None:
        self.process, self.descriptor, self.reads, self.writes = process, descriptor, reads, writes
        self.own_file: OpenFile | None = None
        self.ahead, self.taken, self.pending = bytearray(), 0, bytearray()
        self.buffering, self.buffer_size = Buffering.FULL, BUFFER_SIZE
        self.orientation = 0
        self.at_end = self.failed = False

    @staticmethod
    def of_text(process: Process, text: bytes) -> Stream:
        stream = Stream(process, -1, reads=True, writes=False)
        stream.ahead += text
        stream.at_end = True
        return stream

    @property
    def file(self) -> OpenFile:
        return self.own_file or self.process.state(Descriptors)[self.descriptor]

    def orient(self, wanted: int) -> bool:
        """Whether it is so oriented. Its first use decides."""
        self.orientation = self.orientation or wanted
        return self.orientation == wanted

    def fail(self, number: int) -> None:
        self.failed = True
        set_errno(self.process, number)

    # Input

    def peek(self, size: int, until: bytes = b"") -> bytes:
        """The next bytes. It waits for no more input once an `until` is among them.

        Only a look that finds nothing at all sets the end-of-file flag.
        """
        while (unread := len(self.ahead) - self.taken) < size:
            if (until and self.ahead.find(until, self.taken) >= 0) or not self._fill(is_needed=not unread):
                break
        return bytes(self.ahead[self.taken : self.taken + size])

    def _fill(self, is_needed: bool) -> bool:
        if self.at_end:
            return False
        self.orient(BYTES)
        try:
            if not self.reads or not self.file.reads:
                raise Errno(EBADF)
            self._drain(len(self.pending))
            arrived = self.file.read(1 if self.buffering is Buffering.NONE else self.buffer_size)
        except Errno as error:
            self.fail(error.number)
            return False
        del self.ahead[: self.taken]
        self.ahead += arrived
        self.taken, self.at_end = 0, is_needed and not arrived
        return bool(arrived)

    def skip(self, size: int) -> None:
        self.taken += size

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        self.taken += len(data)
        return data if len(data) == size or not data else data + self.read(size - len(data))

    def read_byte(self) -> int:
        if self.taken == len(self.ahead) and not self._fill(is_needed=True):
            return END
        self.taken += 1
        return self.ahead[self.taken - 1]

    def read_line(self, most: int, delimiter: bytes = b"\n") -> bytes:
        line = bytearray()
        while len(line) < most and not line.endswith(delimiter):
            before, found, _ = self.peek(min(most - len(line), 1024), delimiter).partition(delimiter)
            if not before and not found:
                break
            self.taken += len(before) + len(found)
            line += before + found
        return bytes(line)

    def unread(self, data: bytes) -> None:
        self.ahead[: self.taken] = data
        self.taken, self.at_end = 0, False

    # Output

    def write(self, data: bytes, orientation: int = BYTES) -> bool:
        if self.orientation != orientation and not self.orient(orientation):
            return False
        try:
            if not self.writes and data:
                raise Errno(EBADF)
            if self.ahead:
                self._give_back()
            self.pending += data
            if self.buffering is Buffering.NONE:
                self._drain(len(self.pending))
            elif self.buffering is Buffering.LINE and b"\n" in data:
                self._drain(self.pending.rindex(b"\n") + 1)
            elif len(self.pending) > self.buffer_size:
                self._drain((len(self.pending) - 1) // self.buffer_size * self.buffer_size)
            if self.descriptor in (1, 2) and len(self.pending) > self.process.room_to_print:
                self._drain(len(self.pending))  # so that the trap is at the call that printed too much
        except Errno as error:
            self.fail(error.number)
            return False
        return True

    def _drain(self, size: int) -> None:
        """Write the start of what is pending. If that fails, all of it is lost."""
        if size:
            pending, self.pending = self.pending, bytearray()
            if not (file := self.file).writes:
                raise Errno(EBADF)
            file.write(bytes(pending[:size]))
            self.pending = pending[size:]

    def _give_back(self) -> None:
        """Return the file's position to where the program has read. A pipe takes nothing back."""
        try:
            if self.taken < len(self.ahead):
                self.file.seek(self.taken - len(self.ahead), SEEK_CUR)
        except Errno as error:
            if error.number == ESPIPE:
                return
        self.ahead, self.taken = bytearray(), 0

    def flush(self) -> bool:
        try:
            self._drain(len(self.pending))
        except Errno as error:
            self.fail(error.number)
            return False
        self._give_back()
        return True

    # The position

    def tell(self) -> int:
        file = self.file
        start = file.seek(0, SEEK_END if self.pending and file.flags & O_APPEND else SEEK_CUR)
        return start + len(self.pending) - (len(self.ahead) - self.taken)

    def seek(self, offset: int, whence: int) -> None:
        self._drain(len(self.pending))
        self.file.seek(offset - (len(self.ahead) - self.taken) if whence == SEEK_CUR else offset, whence)
        self.ahead, self.taken, self.at_end = bytearray(), 0, False


class Streams:
    """The streams of a run, by the address of their FILE. `variables` are stdin, stdout and stderr."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self.first = [Stream(process, n, reads=n == 0, writes=n != 0) for n in range(len(_NAMES))]
        self.first[2].buffering = Buffering.NONE
        if process.world.echo is not None:  # someone is watching
            self.first[1].buffering = Buffering.NONE
        self.open: dict[int, Stream] = {}
        self.variables: dict[int, int] = {}  # only those that the program names

    def standard(self, descriptor: int) -> Stream:
        """The program may have assigned to the variable."""
        if descriptor not in self.variables:
            return self.first[descriptor]
        return stream_at(self._process, self._process.load_integer(self.variables[descriptor], PTR))

    def with_output(self) -> list[Stream]:
        """The newest is first, which is the order in which glibc flushes them."""
        return [stream for stream in reversed([*self.first, *self.open.values()]) if stream.pending]

    def flush_at_end(self) -> None:
        """A stream on the program's memory is left alone, since that may be gone."""
        for stream in self.with_output():
            if stream.own_file is None:
                stream.flush()


def standard(process: Process, descriptor: int) -> Stream:
    return process.state(Streams).standard(descriptor)


def stream_at(process: Process, file: int) -> Stream:
    stream = process.state(Streams).open.get(file & LOW_MASK)
    if stream is None:
        raise Fault("the C library was given " + ("a FILE that is not open" if file else "a null FILE"))
    return stream


def _variable(descriptor: int) -> Callable[[Process], int]:
    def make(process: Process) -> int:
        streams, name = process.state(Streams), _NAMES[descriptor]
        file = process.reserve(f"the FILE of {name}", bytes(FILE_SIZE))
        streams.open[file & LOW_MASK] = streams.first[descriptor]
        cell = streams.variables[descriptor] = process.reserve("@" + name, bytes(8))
        process.store(cell, PTR, file)
        return cell

    return make


VARIABLES.update({name: _variable(descriptor) for descriptor, name in enumerate(_NAMES)})
