"""File descriptors, and the open files that they stand for: what the kernel would keep."""

from __future__ import annotations

import errno
import itertools
from abc import ABC, abstractmethod
from typing import Final

from irnb.runtime.folder import Kind
from irnb.runtime.libc import errors
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.errors import Errno
from irnb.runtime.libc.filesystem import FileSystem, Node
from irnb.runtime.process import Fault, Process
from irnb.support.names import decode

O_RDONLY, O_WRONLY, O_RDWR, O_ACCMODE = range(4)
O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_CLOEXEC = 0o100, 0o200, 0o1000, 0o2000, 0o2000000
SEEK_SET, SEEK_CUR, SEEK_END = range(3)
MAX_DESCRIPTORS: Final = 1024
_O_PATH, _O_TMPFILE = 0o10000000, 0o20000000
_SEEK_DATA, _SEEK_HOLE = 3, 4
_STANDARD: Final = {b"stdin": 0, b"stdout": 1, b"stderr": 2}


class OpenFile(ABC):
    """What POSIX calls an open file description. Descriptors that `dup` made share one."""

    def __init__(self, node: Node, flags: int) -> None:
        self.node, self.flags = node, flags

    @property
    def reads(self) -> bool:
        return self.flags & O_ACCMODE in (O_RDONLY, O_RDWR)

    @property
    def writes(self) -> bool:
        return self.flags & O_ACCMODE in (O_WRONLY, O_RDWR)

    @abstractmethod
    def read(self, size: int) -> bytes: ...

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    def seek(self, offset: int, whence: int) -> int:
        raise Errno(errors.ESPIPE)


class RegularFile(OpenFile):
    """A file or a directory."""

    def __init__(self, system: FileSystem, node: Node, flags: int) -> None:
        super().__init__(node, flags)
        self._system, self.position = system, 0

    def read(self, size: int) -> bytes:
        if self.node.kind is Kind.DIRECTORY:
            raise Errno(errors.EISDIR)
        data = bytes(self.node.data[self.position : self.position + size])
        self.position += len(data)
        return data

    def write(self, data: bytes) -> None:
        if data:
            start = len(self.node.data) if self.flags & O_APPEND else self.position
            self._system.write(self.node, start, data)
            self.position = start + len(data)

    def seek(self, offset: int, whence: int) -> int:
        if whence in (_SEEK_DATA, _SEEK_HOLE):
            raise Fault("irnb's C library cannot seek to SEEK_DATA or SEEK_HOLE")
        origins = {SEEK_SET: 0, SEEK_CUR: self.position, SEEK_END: self.node.size}
        if whence not in origins or not 0 <= origins[whence] + offset < 1 << 63:
            raise Errno(errors.EINVAL)
        self.position = origins[whence] + offset
        return self.position


class Pipe(OpenFile):
    """Standard input, output or error. `sink` is where what is written goes."""

    def __init__(self, process: Process, sink: bytearray | None) -> None:
        super().__init__(Node(Kind.PIPE, 1, 0o600), O_RDONLY if sink is None else O_WRONLY)
        self._process, self.sink = process, sink
        self._input, self._more = memoryview(process.world.stdin), process.world.more_input

    def read(self, size: int) -> bytes:
        if size and not self._input and self._more is not None:
            self._input = memoryview(self._process.journal.ask(self._more))
        data, self._input = self._input[:size], self._input[size:]
        return bytes(data)

    def write(self, data: bytes) -> None:
        assert self.sink is not None
        self._process.print(self.sink, data)

    def seek(self, offset: int, whence: int) -> int:
        """The command's standard input may really be a file."""
        seek_input = self._process.world.seek_input
        if self.sink is not None or seek_input is None:
            raise Errno(errors.ESPIPE)
        try:
            distance = offset - len(self._input) if whence == SEEK_CUR else offset
            position = self._process.journal.ask(seek_input, distance, whence)
        except OSError as error:
            raise Errno(errors.EINVAL if error.errno == errno.EINVAL else errors.ESPIPE) from None
        self._input = memoryview(b"")
        return position


class Device(OpenFile):
    """/dev/null, /dev/zero or /dev/full."""

    def read(self, size: int) -> bytes:
        return b"" if self.node.data == b"null" else bytes(size)

    def write(self, data: bytes) -> None:
        if self.node.data == b"full":
            raise Errno(errors.ENOSPC)

    def seek(self, offset: int, whence: int) -> int:
        return 0


class Descriptors:
    """The table of a run. `closing_on_exec` matters only to `fcntl`, since nothing can be executed."""

    def __init__(self, process: Process) -> None:
        self._process = process
        sinks = (None, process.stdout, process.stderr)
        self.table: dict[int, OpenFile] = {number: Pipe(process, sink) for number, sink in enumerate(sinks)}
        self.closing_on_exec: set[int] = set()
        self.umask = 0o022

    def __getitem__(self, descriptor: int) -> OpenFile:
        if descriptor not in self.table:
            raise Errno(errors.EBADF)
        return self.table[descriptor]

    def for_reading(self, descriptor: int) -> OpenFile:
        if not self[descriptor].reads:
            raise Errno(errors.EBADF)
        return self[descriptor]

    def for_writing(self, descriptor: int) -> OpenFile:
        if not self[descriptor].writes:
            raise Errno(errors.EBADF)
        return self[descriptor]

    def first_free(self, least: int = 0) -> int:
        descriptor = next(each for each in itertools.count(least) if each not in self.table)
        if descriptor >= MAX_DESCRIPTORS:
            raise Errno(errors.EMFILE)
        return descriptor

    def install(self, descriptor: int, file: OpenFile) -> int:
        file.node.users += 1
        if descriptor in self.table:
            self.close(descriptor)
        self.table[descriptor] = file
        return descriptor

    def close(self, descriptor: int) -> None:
        node = self[descriptor].node
        del self.table[descriptor]
        self.closing_on_exec.discard(descriptor)
        node.users -= 1
        if not node.is_named:
            self._process.state(FileSystem).release(node)

    def open(self, name: bytes, flags: int, permissions: int = 0o666) -> int:
        if flags & (_O_PATH | _O_TMPFILE):
            raise Fault("irnb's C library cannot open a file with O_PATH or O_TMPFILE")
        descriptor = self.first_free()
        self.install(descriptor, self.open_node(self._node(name, flags, permissions), flags))
        if flags & O_CLOEXEC:
            self.closing_on_exec.add(descriptor)
        return descriptor

    def _node(self, name: bytes, flags: int, permissions: int) -> Node:
        system, headers = self._process.state(FileSystem), headers_for(self._process.abi)
        follows = not flags & headers.o_nofollow
        if flags & O_CREAT:
            if name.endswith(b"/"):
                system.resolve_entry(name)  # a mistake before the last part comes first
                raise Errno(errors.EISDIR)
            path, node = system.resolve(name, follows and not flags & O_EXCL)
            if node is None:
                if flags & O_ACCMODE != O_WRONLY and not flags & (O_TRUNC | O_EXCL):
                    system.stop_if_withheld(name)
                return system.create(path, Kind.FILE, permissions & 0o7777 & ~self.umask)
            if flags & O_EXCL:
                raise Errno(errors.EEXIST)
        else:
            node = system.find_to_read(name, follows)
        reads, writes = flags & O_ACCMODE != O_WRONLY, flags & (O_ACCMODE | O_TRUNC)
        if flags & headers.o_directory and node.kind is not Kind.DIRECTORY:
            raise Errno(errors.ENOTDIR)
        if node.kind is Kind.LINK:
            raise Errno(errors.ELOOP)
        if node.kind is Kind.DIRECTORY and (writes or flags & O_CREAT):
            raise Errno(errors.EISDIR)
        if (reads and not node.readable) or (writes and not node.writable):
            raise Errno(errors.EACCES)
        return node

    def open_node(self, node: Node, flags: int) -> OpenFile:
        system = self._process.state(FileSystem)
        if node.kind is Kind.DEVICE:
            if (name := bytes(node.data)) in _STANDARD:
                return self[_STANDARD[name]]
            if name.endswith(b"random"):
                raise Fault(f"a run has no /dev/{decode(name)}", "hand in a file of that name with files=")
            return Device(node, flags)
        if node.kind is Kind.FILE and flags & O_TRUNC:
            system.resize(node, 0)
        elif node.kind is Kind.FILE:
            system.load(node)
        return RegularFile(system, node, flags)
