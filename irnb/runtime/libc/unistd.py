"""The system calls on files: unistd.h, fcntl.h and sys/stat.h."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial
from typing import Final

from irnb.ir.types import I32
from irnb.ir.values import to_signed
from irnb.runtime.folder import Kind
from irnb.runtime.libc import errors
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.clocks import REALTIME, now
from irnb.runtime.libc.descriptors import (
    MAX_DESCRIPTORS,
    O_ACCMODE,
    O_APPEND,
    O_CREAT,
    O_TRUNC,
    O_WRONLY,
    SEEK_CUR,
    SEEK_SET,
    Descriptors,
    RegularFile,
)
from irnb.runtime.libc.environment import USER_ID
from irnb.runtime.libc.errors import Errno, fallible
from irnb.runtime.libc.filesystem import FileSystem, Node
from irnb.runtime.libc.stdlib import malloc
from irnb.runtime.libc.table import export
from irnb.runtime.process import Arguments, Fault, Process

BLOCK_SIZE: Final = 4096
_F_DUPFD, _F_GETFD, _F_SETFD, _F_GETFL, _F_SETFL = range(5)
_O_NONBLOCK: Final = 0o4000
_X_OK, _W_OK, _R_OK = 1, 2, 4

# Descriptors


@fallible("open open64 __open_2 __open64_2", "ptr i32 ...")
def open_(process: Process, path: int, flags: int, rest: Arguments) -> int:
    permissions = rest.integer(I32) if flags & O_CREAT else 0
    return process.state(Descriptors).open(process.c_string(path), flags, permissions)


@fallible("creat creat64", "ptr i32")
def creat(process: Process, path: int, permissions: int) -> int:
    return process.state(Descriptors).open(process.c_string(path), O_WRONLY | O_CREAT | O_TRUNC, permissions)


@fallible("close", "i32")
def close(process: Process, descriptor: int) -> None:
    process.state(Descriptors).close(descriptor)


@fallible("read __read_chk", "i32 ptr size")
def read(process: Process, descriptor: int, buffer: int, size: int) -> int:
    data = process.state(Descriptors).for_reading(descriptor).read(min(size, process.limits.memory))
    process.write(buffer, data)
    return len(data)


@fallible("write", "i32 ptr size")
def write(process: Process, descriptor: int, buffer: int, size: int) -> int:
    process.state(Descriptors).for_writing(descriptor).write(process.read(buffer, size))
    return size


@fallible("lseek", "i32 long i32")
@fallible("lseek64", "i32 i64 i32")
def lseek(process: Process, descriptor: int, offset: int, whence: int) -> int:
    return process.state(Descriptors)[descriptor].seek(offset, whence)


def _at_offset(names: str, transfer: Callable[[Process, int, int, int], int]) -> None:
    def positioned(process: Process, descriptor: int, buffer: int, size: int, offset: int) -> int:
        position = lseek(process, descriptor, 0, SEEK_CUR)
        lseek(process, descriptor, offset, SEEK_SET)
        try:
            return transfer(process, descriptor, buffer, size)
        finally:
            lseek(process, descriptor, position, SEEK_SET)

    fallible(names, "i32 ptr size long")(positioned)
    fallible(names + "64", "i32 ptr size i64")(positioned)


_at_offset("pread", read)
_at_offset("pwrite", write)


@fallible("ftruncate", "i32 long")
@fallible("ftruncate64", "i32 i64")
def ftruncate(process: Process, descriptor: int, size: int) -> None:
    file = process.state(Descriptors)[descriptor]
    if size < 0 or not file.writes or not isinstance(file, RegularFile):
        raise Errno(errors.EINVAL)
    process.state(FileSystem).resize(file.node, size)


@fallible("fsync fdatasync", "i32")
def fsync(process: Process, descriptor: int) -> None:
    if not isinstance(process.state(Descriptors)[descriptor], RegularFile):
        raise Errno(errors.EINVAL)


@fallible("dup", "i32")
def dup(process: Process, descriptor: int, least: int = 0) -> int:
    descriptors = process.state(Descriptors)
    file = descriptors[descriptor]
    return descriptors.install(descriptors.first_free(least), file)


@fallible("dup2", "i32 i32")
def dup2(process: Process, old: int, new: int) -> int:
    descriptors = process.state(Descriptors)
    file = descriptors[old]
    if not 0 <= new < MAX_DESCRIPTORS:
        raise Errno(errors.EBADF)
    return new if new == old else descriptors.install(new, file)


@fallible("fcntl fcntl64", "i32 i32 ...")
def fcntl(process: Process, descriptor: int, command: int, rest: Arguments) -> int:
    descriptors, settable = process.state(Descriptors), O_APPEND | _O_NONBLOCK
    file = descriptors[descriptor]
    if command == _F_GETFD:
        return int(descriptor in descriptors.closing_on_exec)
    if command == _F_GETFL:
        return file.flags & (O_ACCMODE | settable)
    if command not in (_F_DUPFD, _F_SETFD, _F_SETFL):
        raise Fault(f"irnb's C library does not have command {command} of fcntl")
    argument = to_signed(rest.integer(I32), 32)
    if command == _F_DUPFD:
        if not 0 <= argument < MAX_DESCRIPTORS:
            raise Errno(errors.EINVAL)
        return dup(process, descriptor, argument)
    if command == _F_SETFL:
        file.flags = file.flags & ~settable | argument & settable
    elif argument & 1:
        descriptors.closing_on_exec.add(descriptor)
    else:
        descriptors.closing_on_exec.discard(descriptor)
    return 0


@fallible("isatty", "i32", failed=0)
def isatty(process: Process, descriptor: int) -> int:
    raise Errno(errors.ENOTTY if descriptor in process.state(Descriptors).table else errors.EBADF)


# Names


@fallible("unlink", "ptr")
def unlink(process: Process, name: int) -> None:
    system = process.state(FileSystem)
    path, node = system.find(process.c_string(name), follows_last=False)
    if node.kind is Kind.DIRECTORY:
        raise Errno(errors.EISDIR)
    system.remove(path, node)


@fallible("rmdir", "ptr")
def rmdir(process: Process, name: int) -> None:
    system, text = process.state(FileSystem), process.c_string(name)
    path, node = system.find(text, follows_last=False)
    if node.kind is not Kind.DIRECTORY:
        raise Errno(errors.ENOTDIR)
    if (last := text.rstrip(b"/").rpartition(b"/")[2]) in (b".", b".."):
        raise Errno(errors.EINVAL if last == b"." else errors.ENOTEMPTY)
    system.remove(path, node)


@fallible("remove", "ptr")
def remove(process: Process, name: int) -> None:
    _, node = process.state(FileSystem).find(process.c_string(name), follows_last=False)
    return rmdir(process, name) if node.kind is Kind.DIRECTORY else unlink(process, name)


@fallible("rename", "ptr ptr")
def rename(process: Process, old: int, new: int) -> None:
    process.state(FileSystem).rename(process.c_string(old), process.c_string(new))


@fallible("mkdir", "ptr i32")
def mkdir(process: Process, name: int, permissions: int) -> None:
    system = process.state(FileSystem)
    path, node = system.resolve_entry(process.c_string(name))
    if node is not None:
        raise Errno(errors.EEXIST)
    system.create(path, Kind.DIRECTORY, permissions & 0o1777 & ~process.state(Descriptors).umask)


@fallible("access", "ptr i32")
def access(process: Process, name: int, wanted: int) -> None:
    if wanted & ~(_R_OK | _W_OK | _X_OK):
        raise Errno(errors.EINVAL)
    node = process.state(FileSystem).find_to_read(process.c_string(name))
    granted = {_R_OK: node.readable, _W_OK: node.writable, _X_OK: bool(node.permissions & 0o100)}
    if any(wanted & right and not is_granted for right, is_granted in granted.items()):
        raise Errno(errors.EACCES)


@fallible("getcwd", "ptr size", failed=0)
def getcwd(process: Process, buffer: int, size: int) -> int:
    path = process.state(FileSystem).working + b"\0"
    if buffer and not size:
        raise Errno(errors.EINVAL)
    if 0 < size < len(path):
        raise Errno(errors.ERANGE)
    if buffer := buffer or malloc(process, size or len(path)):
        process.write(buffer, path)
    return buffer


@export("umask", "i32")
def umask(process: Process, mask: int) -> int:
    descriptors = process.state(Descriptors)
    old, descriptors.umask = descriptors.umask, mask & 0o777
    return old


# The status of a file


def _store_status(process: Process, node: Node, result: int, is_large: bool) -> None:
    if node.modified is None:
        node.modified = now(process, REALTIME)
    sizes = {Kind.DIRECTORY: BLOCK_SIZE, Kind.DEVICE: 0}
    size, (seconds, nanoseconds) = sizes.get(node.kind, node.size), divmod(max(0, node.modified), 10**9)
    links = {Kind.DIRECTORY: 2}.get(node.kind, 1) if node.is_named else 0
    members = {
        "device": 1, "number": node.number, "links": links, "mode": node.kind | node.permissions,
        "user": USER_ID, "group": USER_ID, "size": size, "block_size": BLOCK_SIZE,
        "blocks": -(-size // BLOCK_SIZE) * (BLOCK_SIZE // 512),
        "seconds": seconds, "nanoseconds": nanoseconds,
    }  # fmt: skip
    headers = headers_for(process.abi)
    try:
        values = [members[name] for name in headers.stat_members.split()]
        process.write(result, struct.pack(headers.stat64 if is_large else headers.stat, *values))
    except struct.error:
        raise Errno(errors.EOVERFLOW) from None


def _enter_status_calls(suffix: str) -> None:
    """Before glibc 2.33, its headers call `__xstat`, with a version before the arguments."""
    is_large = suffix == "64"

    def stat(process: Process, name: int, result: int, follows_last: bool = True) -> None:
        node = process.state(FileSystem).find_to_read(process.c_string(name), follows_last)
        _store_status(process, node, result, is_large)

    def fstat(process: Process, descriptor: int, result: int) -> None:
        _store_status(process, process.state(Descriptors)[descriptor].node, result, is_large)

    def enter(name: str, params: str, body: Callable[..., None]) -> None:
        fallible(name + suffix, params)(body)
        versioned = "__" + name.replace("stat", "xstat") + suffix
        fallible(versioned, "i32 " + params)(lambda process, _, *args: body(process, *args))

    enter("stat", "ptr ptr", stat)
    enter("lstat", "ptr ptr", partial(stat, follows_last=False))
    enter("fstat", "i32 ptr", fstat)


_enter_status_calls("")
_enter_status_calls("64")
