"""The files behind fmemopen and open_memstream, which lie in the program's own memory."""

from __future__ import annotations

from irnb.ir.types import PTR
from irnb.runtime.folder import Kind
from irnb.runtime.libc import errors
from irnb.runtime.libc.descriptors import O_APPEND, O_TRUNC, O_WRONLY, SEEK_CUR, SEEK_END, SEEK_SET, OpenFile
from irnb.runtime.libc.errors import Errno
from irnb.runtime.libc.filesystem import Node
from irnb.runtime.libc.stdlib import allocate_zeros
from irnb.runtime.process import Process


class FixedBuffer(OpenFile):
    """Of its `size` bytes, the first `length` are the file. Without a buffer, it makes its own."""

    def __init__(self, process: Process, buffer: int, size: int, flags: int) -> None:
        super().__init__(Node(Kind.FILE, 1, 0o600), flags)
        self._process, self._size, self._is_own = process, size, not buffer
        self._buffer = buffer or allocate_zeros(process, size)
        if flags & O_APPEND:
            self._length = len(process.c_string(self._buffer, size))
        else:
            self._length = 0 if flags & O_TRUNC else size
        if flags & O_TRUNC and self.reads and size:
            process.write(self._buffer, b"\0")
        self._position = self._length if flags & O_APPEND else 0

    def read(self, size: int) -> bytes:
        size = max(0, min(size, self._length - self._position))
        self._position += size
        return self._process.snapshot(self._buffer + self._position - size, size) if size else b""

    def write(self, data: bytes) -> None:
        """Text is ended with a zero, which takes the last byte of a full buffer that is only written."""
        start = self._length if self.flags & O_APPEND else self._position
        needs_zero = not data.endswith(b"\0")
        if start + len(data) > self._size and start + (1 if needs_zero else 0) >= self._size:
            raise Errno(errors.ENOSPC)
        fitting = data[: self._size - start]
        self._process.write(self._buffer + start, fitting)
        self._position = start + len(fitting)
        if self._position > self._length:
            self._length = self._position
            if needs_zero and (self._length < self._size or not self.flags & O_APPEND):
                self._process.write(self._buffer + min(self._length, self._size - 1), b"\0")
        if len(fitting) < len(data):
            raise Errno(errors.ENOSPC)

    def seek(self, offset: int, whence: int) -> int:
        position = {SEEK_SET: 0, SEEK_CUR: self._position, SEEK_END: self._length}[whence] + offset
        if not 0 <= position <= self._size:
            raise Errno(errors.EINVAL)
        self._position = position
        return position

    def close(self) -> None:
        if self._is_own:
            self._process.free(self._buffer)


class GrowingBuffer(OpenFile):
    """It keeps the program's two variables up to date: where the text is, and how long."""

    def __init__(self, process: Process, buffer_cell: int, size_cell: int) -> None:
        super().__init__(Node(Kind.FILE, 1, 0o600), O_WRONLY)
        self._process, self._buffer_cell, self._size_cell = process, buffer_cell, size_cell
        self._buffer, self._room = allocate_zeros(process, 1), 1
        self._position = self._length = 0
        self._move_to(0)

    def read(self, size: int) -> bytes:
        raise Errno(errors.EBADF)

    def write(self, data: bytes) -> None:
        start = self._position
        self._move_to(start + len(data))
        self._process.write(self._buffer + start, data)

    def seek(self, offset: int, whence: int) -> int:
        position = {SEEK_SET: 0, SEEK_CUR: self._position, SEEK_END: self._length}[whence] + offset
        if position < 0:
            raise Errno(errors.EINVAL)
        self._move_to(position)
        return position

    def _move_to(self, position: int) -> None:
        process = self._process
        if position >= self._room:
            if not (buffer := process.reallocate(self._buffer, 2 * position)):
                raise Errno(errors.ENOMEM)
            process.fill(buffer + self._room, 0, 2 * position - self._room)
            self._buffer, self._room = buffer, 2 * position
        self._position, self._length = position, max(position, self._length)
        process.store(self._buffer_cell, PTR, self._buffer)
        process.store(self._size_cell, process.layout.intptr, position)

    def close(self) -> None:
        self._process.write(self._buffer + self._position, b"\0")
