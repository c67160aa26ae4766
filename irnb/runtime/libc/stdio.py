"""stdio.h, and the few calls of unistd.h that concern the standard streams."""

from __future__ import annotations

from collections.abc import Callable

from irnb.ir.meaning import LOW_MASK
from irnb.ir.types import PTR
from irnb.runtime.libc import errors
from irnb.runtime.libc.errors import failure
from irnb.runtime.libc.printf import format_text
from irnb.runtime.libc.scanf import scan
from irnb.runtime.libc.stdlib import duplicate, realloc
from irnb.runtime.libc.streams import END, FILE_SIZE, Files, Stream, stream_at
from irnb.runtime.libc.table import ANY_LENGTH, export
from irnb.runtime.libc.varargs import VaList
from irnb.runtime.process import Arguments, Fault, Process

_NAME_COST = 256  # what an empty file counts against the memory cap


def _standard(process: Process, descriptor: int) -> Stream:
    return process.state(Files).standard[descriptor]


def _put(process: Process, stream: Stream, data: bytes, result: int) -> int:
    return result if process.state(Files).write(stream, data) else END


# Formatted output and input


def _formatted(names: str, params: str) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Enter a function that takes `...`, and its twin that takes a va_list. `*` stands for the v."""

    def enter(body: Callable[..., int]) -> Callable[..., int]:
        export(names.replace("*", ""), params + " ...")(body)
        export(names.replace("*", "v"), params + " ptr")(
            lambda process, *args: body(process, *args[:-1], VaList(process, args[-1]))
        )
        return body

    return enter


@_formatted("*printf", "ptr")
def printf(process: Process, template: int, rest: Arguments) -> int:
    return dprintf(process, 1, template, rest)


@_formatted("*fprintf", "ptr ptr")
def fprintf(process: Process, file: int, template: int, rest: Arguments) -> int:
    text = format_text(process, template, rest)
    return _put(process, stream_at(process, file), text, len(text))


@_formatted("*dprintf", "i32 ptr")
def dprintf(process: Process, descriptor: int, template: int, rest: Arguments) -> int:
    if descriptor not in (1, 2):
        return failure(process, errors.EBADF)
    text = format_text(process, template, rest)
    return _put(process, _standard(process, descriptor), text, len(text))


@_formatted("*sprintf", "ptr ptr")
def sprintf(process: Process, buffer: int, template: int, rest: Arguments) -> int:
    return snprintf(process, buffer, ANY_LENGTH, template, rest)


@_formatted("*snprintf", "ptr size ptr")
def snprintf(process: Process, buffer: int, size: int, template: int, rest: Arguments) -> int:
    text = format_text(process, template, rest)
    if size:
        process.write(buffer, text[: size - 1] + b"\0")
    return len(text)


@_formatted("*asprintf", "ptr ptr")
def asprintf(process: Process, result: int, template: int, rest: Arguments) -> int:
    text = format_text(process, template, rest)
    string = duplicate(process, text)
    process.store(result, PTR, string)
    return len(text) if string else -1


# What _FORTIFY_SOURCE makes of them.
_formatted("__*printf_chk", "i32 ptr")(lambda p, _, *args: printf(p, *args))
_formatted("__*fprintf_chk", "ptr i32 ptr")(lambda p, file, _, *args: fprintf(p, file, *args))
_formatted("__*sprintf_chk", "ptr i32 size ptr")(lambda p, buffer, _, __, *args: sprintf(p, buffer, *args))
_formatted("__*snprintf_chk", "ptr size i32 size ptr")(
    lambda p, to, size, _, __, *args: snprintf(p, to, size, *args)
)


@_formatted("*scanf __isoc99_*scanf __isoc23_*scanf", "ptr")
def scanf(process: Process, template: int, rest: Arguments) -> int:
    return scan(process, _standard(process, 0), template, rest)


@_formatted("*fscanf __isoc99_*fscanf __isoc23_*fscanf", "ptr ptr")
def fscanf(process: Process, file: int, template: int, rest: Arguments) -> int:
    return scan(process, stream_at(process, file), template, rest)


@_formatted("*sscanf __isoc99_*sscanf __isoc23_*sscanf", "ptr ptr")
def sscanf(process: Process, string: int, template: int, rest: Arguments) -> int:
    return scan(process, Stream(bytearray(process.c_string(string))), template, rest)


# Plain output


@export("puts", "ptr")
def puts(process: Process, string: int) -> int:
    text = process.c_string(string) + b"\n"
    return _put(process, _standard(process, 1), text, len(text))


@export("fputs fputs_unlocked", "ptr ptr")
def fputs(process: Process, string: int, file: int) -> int:
    return _put(process, stream_at(process, file), process.c_string(string), 1)


@export("putchar putchar_unlocked", "i32")
def putchar(process: Process, character: int) -> int:
    return _put(process, _standard(process, 1), bytes([character & 0xFF]), character & 0xFF)


@export("fputc putc _IO_putc fputc_unlocked putc_unlocked", "i32 ptr")
def fputc(process: Process, character: int, file: int) -> int:
    return _put(process, stream_at(process, file), bytes([character & 0xFF]), character & 0xFF)


export("__overflow", "ptr i32")(lambda process, file, character: fputc(process, character, file))


@export("fwrite fwrite_unlocked", "ptr size size ptr")
def fwrite(process: Process, buffer: int, size: int, count: int, file: int) -> int:
    return size and max(0, _put(process, stream_at(process, file), process.read(buffer, size * count), count))


@export("perror", "ptr")
def perror(process: Process, string: int) -> None:
    prefix = process.c_string(string) if string else b""
    message = errors.describe(errors.get_errno(process))
    _put(process, _standard(process, 2), prefix + b": " * bool(prefix) + message + b"\n", 0)


# Plain input


@export("getchar getchar_unlocked", "")
def getchar(process: Process) -> int:
    return next(iter(_standard(process, 0).read(1)), END)


@export("fgetc getc _IO_getc fgetc_unlocked getc_unlocked __uflow", "ptr")
def fgetc(process: Process, file: int) -> int:
    return next(iter(stream_at(process, file).read(1)), END)


@export("ungetc", "i32 ptr")
def ungetc(process: Process, character: int, file: int) -> int:
    stream = stream_at(process, file)
    if character == END:
        return END
    stream.pushed, stream.at_end = bytes([character & 0xFF]) + stream.pushed, False
    return character & 0xFF


@export("fgets fgets_unlocked", "ptr i32 ptr")
def fgets(process: Process, buffer: int, size: int, file: int) -> int:
    line = stream_at(process, file).read_line(size - 1)
    if not line and size != 1:
        return 0
    process.write(buffer, line + b"\0")
    return buffer


@export("getdelim __getdelim", "ptr ptr i32 ptr")
def getdelim(process: Process, buffer_cell: int, size_cell: int, delimiter: int, file: int) -> int:
    line = stream_at(process, file).read_line(process.limits.memory, bytes([delimiter & 0xFF]))
    buffer, size_type = process.load_integer(buffer_cell, PTR), process.layout.intptr
    if not buffer or process.load_integer(size_cell, size_type) <= len(line):
        size = max(120, 2 * len(line))
        if not (buffer := realloc(process, buffer, size)):
            return -1
        process.store(buffer_cell, PTR, buffer)
        process.store(size_cell, size_type, size)
    if line:
        process.write(buffer, line + b"\0")
    return len(line) or -1


export("getline", "ptr ptr ptr")(lambda p, buffer, size, file: getdelim(p, buffer, size, ord("\n"), file))


@export("fread fread_unlocked", "ptr size size ptr")
def fread(process: Process, buffer: int, size: int, count: int, file: int) -> int:
    data = stream_at(process, file).read(min(size * count, process.limits.memory))
    process.write(buffer, data)
    return size and len(data) // size


# Files


def _open(process: Process, stream: Stream) -> int:
    file = process.allocate(FILE_SIZE)
    if not file:
        return failure(process, errors.ENOMEM, 0)
    process.fill(file, 0, FILE_SIZE)
    process.state(Files).open[file & LOW_MASK] = stream
    return file


def _named(process: Process, path: int, mode_string: int) -> Stream | int:
    """A stream on the file at `path`, or the error's number."""
    files, name, mode = process.state(Files), process.c_string(path), process.c_string(mode_string)
    kind, exists = mode[:1], name in files.named
    if kind not in (b"r", b"w", b"a"):
        return errors.EINVAL
    if not name or (kind == b"r" and not exists):
        return errors.ENOENT
    if exists and b"x" in mode:
        return errors.EEXIST
    if not exists:
        if files.stored + len(name) + _NAME_COST > process.limits.memory:
            return errors.ENOSPC
        files.stored += len(name) + _NAME_COST
    data = files.named.setdefault(name, bytearray())
    if kind == b"w":
        files.stored -= len(data)
        data.clear()
    both = b"+" in mode
    position = len(data) if kind == b"a" and not both else 0
    return Stream(data, kind == b"r" or both, kind != b"r" or both, kind == b"a", position=position)


@export("fopen fopen64", "ptr ptr")
def fopen(process: Process, path: int, mode: int) -> int:
    stream = _named(process, path, mode)
    return _open(process, stream) if isinstance(stream, Stream) else failure(process, stream, 0)


@export("freopen freopen64", "ptr ptr ptr")
def freopen(process: Process, path: int, mode: int, file: int) -> int:
    old = stream_at(process, file)
    if not path:
        if old.descriptor < 0:
            raise Fault("freopen without a path works only on stdin, stdout and stderr")
        return file  # programs ask so for binary mode, which is the only one
    stream = _named(process, path, mode)
    if not isinstance(stream, Stream):
        old.reads = old.writes = False
        return failure(process, stream, 0)
    files = process.state(Files)
    files.standard = [stream if each is old else each for each in files.standard]
    files.open[file & LOW_MASK] = stream
    return file


@export("tmpfile tmpfile64", "")
def tmpfile(process: Process) -> int:
    return _open(process, Stream(bytearray(), writes=True))


@export("fclose", "ptr")
def fclose(process: Process, file: int) -> int:
    stream = stream_at(process, file)
    stream.reads = stream.writes = False
    if stream not in process.state(Files).standard:
        del process.state(Files).open[file & LOW_MASK]
        process.free(file)
    return 0


@export("remove unlink", "ptr")
def remove(process: Process, path: int) -> int:
    gone = process.state(Files).named.pop(process.c_string(path), None)
    return failure(process, errors.ENOENT) if gone is None else 0


@export("rename", "ptr ptr")
def rename(process: Process, old: int, new: int) -> int:
    named, name = process.state(Files).named, process.c_string(old)
    if name not in named:
        return failure(process, errors.ENOENT)
    named[process.c_string(new)] = named.pop(name)
    return 0


@export("ftell ftello ftello64", "ptr")
def ftell(process: Process, file: int) -> int:
    stream = stream_at(process, file)
    return stream.position - len(stream.pushed) if stream.descriptor < 0 else failure(process, errors.ESPIPE)


@export("fseek fseeko fseeko64", "ptr long i32")
def fseek(process: Process, file: int, offset: int, whence: int) -> int:
    stream = stream_at(process, file)
    if stream.descriptor >= 0:
        return failure(process, errors.ESPIPE)
    origins = {0: 0, 1: ftell(process, file), 2: len(stream.data)}
    if whence not in origins or origins[whence] + offset < 0:
        return failure(process, errors.EINVAL)
    stream.position, stream.pushed, stream.at_end = origins[whence] + offset, b"", False
    return 0


@export("rewind", "ptr")
def rewind(process: Process, file: int) -> None:
    fseek(process, file, 0, 0)
    clearerr(process, file)


@export("clearerr", "ptr")
def clearerr(process: Process, file: int) -> None:
    stream = stream_at(process, file)
    stream.at_end = stream.failed = False


export("feof feof_unlocked", "ptr")(lambda process, file: int(stream_at(process, file).at_end))
export("ferror ferror_unlocked", "ptr")(lambda process, file: int(stream_at(process, file).failed))
export("fileno", "ptr")(lambda process, file: stream_at(process, file).descriptor)
# Nothing is buffered, and there are no threads.
export("fflush fflush_unlocked setvbuf setbuf setlinebuf flockfile funlockfile", "")(lambda _: 0)


# Descriptors


@export("write", "i32 ptr size")
def write(process: Process, descriptor: int, buffer: int, size: int) -> int:
    if descriptor not in (1, 2):
        return failure(process, errors.EBADF)
    return _put(process, _standard(process, descriptor), process.read(buffer, size), size)


@export("read", "i32 ptr size")
def read(process: Process, descriptor: int, buffer: int, size: int) -> int:
    if descriptor != 0:
        return failure(process, errors.EBADF)
    stream = _standard(process, 0)
    data = stream.read(len(stream.peek(min(size, process.limits.memory), b"\n")))
    process.write(buffer, data)
    return len(data)


export("isatty", "")(lambda process: failure(process, errors.ENOTTY, 0))
