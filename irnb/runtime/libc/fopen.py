"""The part of stdio.h that opens, closes, buffers and positions a stream."""

from __future__ import annotations

import itertools
import string
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from irnb.ir.semantics.meaning import LOW_MASK
from irnb.ir.types import I64, Type
from irnb.ir.values import to_signed
from irnb.runtime.folder import Kind
from irnb.runtime.libc import errors
from irnb.runtime.libc.descriptors import (
    O_ACCMODE,
    O_APPEND,
    O_CLOEXEC,
    O_CREAT,
    O_EXCL,
    O_RDONLY,
    O_RDWR,
    O_TRUNC,
    O_WRONLY,
    SEEK_CUR,
    SEEK_END,
    SEEK_SET,
    Descriptors,
    OpenFile,
    Pipe,
    RegularFile,
)
from irnb.runtime.libc.errors import Errno, fallible
from irnb.runtime.libc.filesystem import FileSystem
from irnb.runtime.libc.memory_streams import FixedBuffer, GrowingBuffer
from irnb.runtime.libc.stdlib import allocate_zeros
from irnb.runtime.libc.streams import END, FILE_SIZE, Buffering, Stream, Streams, stream_at
from irnb.runtime.libc.table import export
from irnb.runtime.process import Fault, Process

_MODES: Final = {b"r": O_RDONLY, b"w": O_WRONLY | O_CREAT | O_TRUNC, b"a": O_WRONLY | O_CREAT | O_APPEND}
_BUFSIZ: Final = 8192
_PLACEHOLDER: Final = b"XXXXXX"

# Opening and closing


def _flags(process: Process, mode_string: int) -> int:
    mode = process.c_string(mode_string)
    if mode[:1] not in _MODES:
        raise Errno(errors.EINVAL)
    if b",ccs=" in mode:
        raise Fault("irnb's C library cannot open a file with a character set of its own")
    flags = _MODES[mode[:1]] & ~O_ACCMODE | O_RDWR if b"+" in mode else _MODES[mode[:1]]
    return flags | (O_EXCL if b"x" in mode else 0) | (O_CLOEXEC if b"e" in mode else 0)


def _stream(process: Process, descriptor: int, flags: int) -> Stream:
    stream = Stream(process, descriptor, flags & O_ACCMODE != O_WRONLY, flags & O_ACCMODE != O_RDONLY)
    if descriptor >= 0 and flags & O_APPEND and not stream.reads and not isinstance(stream.file, Pipe):
        stream.seek(0, SEEK_END)
    return stream


def _new_file(process: Process, stream: Stream) -> int:
    file = allocate_zeros(process, FILE_SIZE)
    process.state(Streams).open[file & LOW_MASK] = stream
    return file


@fallible("fopen fopen64", "ptr ptr", failed=0)
def fopen(process: Process, path: int, mode: int) -> int:
    flags = _flags(process, mode)
    descriptor = process.state(Descriptors).open(process.c_string(path), flags)
    return _new_file(process, _stream(process, descriptor, flags))


@fallible("fdopen", "i32 ptr", failed=0)
def fdopen(process: Process, descriptor: int, mode: int) -> int:
    flags, file = _flags(process, mode), process.state(Descriptors)[descriptor]
    if file.flags & O_ACCMODE not in (O_RDWR, flags & O_ACCMODE):
        raise Errno(errors.EINVAL)
    stream = _stream(process, descriptor, flags & ~(file.flags & O_APPEND))
    file.flags |= flags & O_APPEND
    return _new_file(process, stream)


@fallible("freopen freopen64", "ptr ptr ptr", failed=0)
def freopen(process: Process, path: int, mode: int, file: int) -> int:
    """The stream keeps its descriptor, and is closed if the new file cannot be opened."""
    stream, descriptors = stream_at(process, file), process.state(Descriptors)
    stream.flush()
    try:
        flags = _flags(process, mode)
        if path:
            opened = descriptors.open(process.c_string(path), flags)
        elif isinstance(stream.file, Pipe):
            return file  # programs ask so for binary mode, which is the only one
        else:
            opened = descriptors.install(
                descriptors.first_free(), descriptors.open_node(stream.file.node, flags)
            )
    except Errno:
        with suppress(Errno):
            _close(process, stream)
        raise
    if stream.descriptor not in (-1, opened):
        descriptors.install(stream.descriptor, descriptors[opened])
        descriptors.close(opened)
        opened = stream.descriptor
    vars(stream).update(vars(_stream(process, opened, flags)))
    return file


def _close(process: Process, stream: Stream) -> int:
    is_flushed = not stream.pending or stream.flush()
    descriptor, own_file = stream.descriptor, stream.own_file
    stream.reads = stream.writes = stream.at_end = False
    stream.descriptor, stream.own_file, stream.ahead, stream.taken = -1, None, bytearray(), 0
    if isinstance(own_file, FixedBuffer | GrowingBuffer):
        own_file.close()
    else:
        process.state(Descriptors).close(descriptor)
    return 0 if is_flushed else END


@fallible("fclose", "ptr")
def fclose(process: Process, file: int) -> int:
    stream, streams = stream_at(process, file), process.state(Streams)
    if stream not in streams.first:
        del streams.open[file & LOW_MASK]
        process.free(file)
    return _close(process, stream)


@fallible("fileno fileno_unlocked", "ptr")
def fileno(process: Process, file: int) -> int:
    if (descriptor := stream_at(process, file).descriptor) < 0:
        raise Errno(errors.EBADF)
    return descriptor


def _on_memory(process: Process, memory: OpenFile) -> int:
    stream = _stream(process, -1, memory.flags)
    stream.own_file, stream.buffer_size = memory, _BUFSIZ
    return _new_file(process, stream)


@fallible("fmemopen", "ptr size ptr", failed=0)
def fmemopen(process: Process, buffer: int, size: int, mode: int) -> int:
    return _on_memory(process, FixedBuffer(process, buffer, size, _flags(process, mode)))


@fallible("open_memstream", "ptr ptr", failed=0)
def open_memstream(process: Process, buffer_cell: int, size_cell: int) -> int:
    return _on_memory(process, GrowingBuffer(process, buffer_cell, size_cell))


# Temporary files. Their names are the same in every run, so that runs can be compared.


def _fillings(_: Process) -> Iterator[bytes]:
    return map(bytes, itertools.product(string.ascii_letters.encode(), repeat=len(_PLACEHOLDER)))


def _unused_name(process: Process, template: bytes) -> bytes:
    if not template.endswith(_PLACEHOLDER):
        raise Errno(errors.EINVAL)
    names = (template.removesuffix(_PLACEHOLDER) + filling for filling in process.state(_fillings))
    return next(name for name in names if process.state(FileSystem).resolve(name, False)[1] is None)


@fallible("tmpnam", "ptr", failed=0)
def tmpnam(process: Process, buffer: int) -> int:
    buffer = buffer or process.static("the result of tmpnam", bytes(20))
    process.write(buffer, _unused_name(process, b"/tmp/file" + _PLACEHOLDER) + b"\0")
    return buffer


@fallible("mkstemp mkstemp64", "ptr")
def mkstemp(process: Process, template: int) -> int:
    process.write(template, name := _unused_name(process, process.c_string(template)))
    return process.state(Descriptors).open(name, O_RDWR | O_CREAT | O_EXCL, 0o600)


@fallible("mkdtemp", "ptr", failed=0)
def mkdtemp(process: Process, template: int) -> int:
    process.write(template, name := _unused_name(process, process.c_string(template)))
    system = process.state(FileSystem)
    system.create(system.resolve(name)[0], Kind.DIRECTORY, 0o700)
    return template


@fallible("tmpfile tmpfile64", "", failed=0)
def tmpfile(process: Process) -> int:
    descriptors, system = process.state(Descriptors), process.state(FileSystem)
    descriptor = descriptors.first_free()
    descriptors.install(descriptor, RegularFile(system, system.nameless(0o600), O_RDWR))
    return _new_file(process, _stream(process, descriptor, O_RDWR))


# Buffers


@export("fflush fflush_unlocked", "ptr")
def fflush(process: Process, file: int) -> int:
    streams = [stream_at(process, file)] if file else process.state(Streams).with_output()
    failures = [stream for stream in streams if not stream.flush()]
    return END if failures else 0


@export("setvbuf", "ptr ptr i32 size")
def setvbuf(process: Process, file: int, buffer: int, mode: int, size: int) -> int:
    """The program's buffer only sets the size of ours. Output that someone watches is never held back."""
    stream = stream_at(process, file)
    if mode not in list(Buffering) or not stream.flush():
        return END
    if process.world.echo is None or stream not in process.state(Streams).first[1:]:
        stream.buffering = Buffering(mode)
    if buffer and size:
        stream.buffer_size = min(size, 1 << 20)
    return 0


@export("setbuf", "ptr ptr")
@export("setbuffer", "ptr ptr size")
def setbuf(process: Process, file: int, buffer: int, size: int = _BUFSIZ) -> None:
    setvbuf(process, file, buffer, Buffering.FULL if buffer else Buffering.NONE, size)


export("setlinebuf", "ptr")(lambda process, file: setvbuf(process, file, 0, Buffering.LINE, 0))
export("flockfile funlockfile ftrylockfile", "")(lambda _: 0)  # there is one thread


# The position


@fallible("ftello64", "ptr")
def ftell64(process: Process, file: int) -> int:
    return stream_at(process, file).tell()


@fallible("ftell ftello", "ptr")
def ftell(process: Process, file: int) -> int:
    if (position := ftell64(process, file)) >= 1 << process.layout.intptr.bits - 1:
        raise Errno(errors.EOVERFLOW)
    return position


@fallible("fseek fseeko", "ptr long i32")
@fallible("fseeko64", "ptr i64 i32")
def fseek(process: Process, file: int, offset: int, whence: int) -> None:
    if whence not in (SEEK_SET, SEEK_CUR, SEEK_END):
        raise Errno(errors.EINVAL)
    stream_at(process, file).seek(offset, whence)


@fallible("rewind", "ptr")
def rewind(process: Process, file: int) -> None:
    stream = stream_at(process, file)
    stream.at_end = stream.failed = False
    stream.seek(0, SEEK_SET)


@fallible("fgetpos", "ptr ptr")
def fgetpos(process: Process, file: int, position: int, type_: Type | None = None) -> None:
    type_ = type_ or process.layout.intptr
    process.store(position, type_, ftell64(process, file) & type_.mask)


@fallible("fsetpos", "ptr ptr")
def fsetpos(process: Process, file: int, position: int, type_: Type | None = None) -> None:
    type_ = type_ or process.layout.intptr
    fseek(process, file, to_signed(process.load_integer(position, type_), type_.bits), SEEK_SET)


fallible("fgetpos64", "ptr ptr")(lambda process, file, position: fgetpos(process, file, position, I64))
fallible("fsetpos64", "ptr ptr")(lambda process, file, position: fsetpos(process, file, position, I64))
