"""The part of stdio.h that reads and writes."""

from __future__ import annotations

from collections.abc import Callable

from irnb.ir.types import PTR
from irnb.runtime.libc import errors
from irnb.runtime.libc.descriptors import Descriptors
from irnb.runtime.libc.errors import Errno, fallible
from irnb.runtime.libc.printf import format_text
from irnb.runtime.libc.scanf import scan
from irnb.runtime.libc.stdlib import duplicate, realloc
from irnb.runtime.libc.streams import BYTES, END, Stream, standard, stream_at
from irnb.runtime.libc.table import ANY_LENGTH, export
from irnb.runtime.libc.varargs import VaList
from irnb.runtime.process import Arguments, Process


def _put(stream: Stream, data: bytes, result: int) -> int:
    return result if stream.write(data) else END


# Formatted output and input


def formatted(names: str, params: str) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Enter a function that takes `...`, and its twin that takes a va_list. `*` stands for the v."""

    def enter(body: Callable[..., int]) -> Callable[..., int]:
        fallible(names.replace("*", ""), params + " ...")(body)
        fallible(names.replace("*", "v"), params + " ptr")(
            lambda process, *args: body(process, *args[:-1], VaList(process, args[-1]))
        )
        return body

    return enter


def on_streams(names: str, descriptor: int) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """As `formatted`, for a pair such as printf and fprintf. The first uses a standard stream."""

    def enter(body: Callable[..., int]) -> Callable[..., int]:
        formatted(names, "ptr")(lambda p, *args: body(p, standard(p, descriptor), *args))
        with_file = names.replace("*", "*f")
        formatted(with_file, "ptr ptr")(lambda p, file, *args: body(p, stream_at(p, file), *args))
        return body

    return enter


@on_streams("*printf", 1)
def fprintf(process: Process, stream: Stream, template: int, rest: Arguments) -> int:
    if not stream.writes:
        stream.fail(errors.EBADF)
        return END
    text, is_whole = format_text(process, template, rest)
    return _put(stream, text, len(text) if is_whole else END)


@formatted("*dprintf", "i32 ptr")
def dprintf(process: Process, descriptor: int, template: int, rest: Arguments) -> int:
    file = process.state(Descriptors).for_writing(descriptor)
    text, is_whole = format_text(process, template, rest)
    file.write(text)
    return len(text) if is_whole else END


@formatted("*sprintf", "ptr ptr")
def sprintf(process: Process, buffer: int, template: int, rest: Arguments) -> int:
    return snprintf(process, buffer, ANY_LENGTH, template, rest)


@formatted("*snprintf", "ptr size ptr")
def snprintf(process: Process, buffer: int, size: int, template: int, rest: Arguments) -> int:
    text, is_whole = format_text(process, template, rest)
    if size:
        process.write(buffer, text[: size - 1] + b"\0")
    return len(text) if is_whole else END


@formatted("*asprintf", "ptr ptr")
def asprintf(process: Process, result: int, template: int, rest: Arguments) -> int:
    text, is_whole = format_text(process, template, rest)
    if not is_whole:
        return END
    string = duplicate(process, text)
    process.store(result, PTR, string)
    return len(text) if string else -1


# What _FORTIFY_SOURCE makes of them.
formatted("__*printf_chk", "i32 ptr")(lambda p, _, *args: fprintf(p, standard(p, 1), *args))
formatted("__*fprintf_chk", "ptr i32 ptr")(lambda p, file, _, *args: fprintf(p, stream_at(p, file), *args))
formatted("__*sprintf_chk", "ptr i32 size ptr")(lambda p, buffer, _, __, *args: sprintf(p, buffer, *args))
formatted("__*snprintf_chk", "ptr size i32 size ptr")(
    lambda p, to, size, _, __, *args: snprintf(p, to, size, *args)
)


@on_streams("*scanf __isoc99_*scanf __isoc23_*scanf", 0)
def fscanf(process: Process, stream: Stream, template: int, rest: Arguments) -> int:
    return scan(process, stream, process.c_string(template), rest)


@formatted("*sscanf __isoc99_*sscanf __isoc23_*sscanf", "ptr ptr")
def sscanf(process: Process, string: int, template: int, rest: Arguments) -> int:
    return scan(process, Stream.of_text(process, process.c_string(string)), process.c_string(template), rest)


# Plain output


@export("puts", "ptr")
def puts(process: Process, string: int) -> int:
    text = process.c_string(string) + b"\n"
    return _put(standard(process, 1), text, len(text))


@export("fputs fputs_unlocked", "ptr ptr")
def fputs(process: Process, string: int, file: int) -> int:
    return _put(stream_at(process, file), process.c_string(string), 1)


@export("putchar putchar_unlocked", "i32")
def putchar(process: Process, character: int) -> int:
    return _put(standard(process, 1), bytes([character & 0xFF]), character & 0xFF)


@export("fputc putc _IO_putc fputc_unlocked putc_unlocked", "i32 ptr")
def fputc(process: Process, character: int, file: int) -> int:
    return _put(stream_at(process, file), bytes([character & 0xFF]), character & 0xFF)


export("__overflow", "ptr i32")(lambda process, file, character: fputc(process, character, file))


@export("fwrite fwrite_unlocked", "ptr size size ptr")
def fwrite(process: Process, buffer: int, size: int, count: int, file: int) -> int:
    return size and max(0, _put(stream_at(process, file), process.read(buffer, size * count), count))


@export("perror", "ptr")
def perror(process: Process, string: int) -> None:
    prefix = process.c_string(string) if string else b""
    message = errors.describe(errors.get_errno(process))
    stream = standard(process, 2)
    orientation = stream.orientation  # which perror neither heeds nor changes
    stream.write(b"%s: %s\n" % (prefix, message) if prefix else message + b"\n", orientation or BYTES)
    stream.orientation = orientation


# Plain input


@export("getchar getchar_unlocked", "")
def getchar(process: Process) -> int:
    return standard(process, 0).read_byte()


@export("fgetc getc _IO_getc fgetc_unlocked getc_unlocked __uflow", "ptr")
def fgetc(process: Process, file: int) -> int:
    return stream_at(process, file).read_byte()


@export("ungetc", "i32 ptr")
def ungetc(process: Process, character: int, file: int) -> int:
    stream = stream_at(process, file)
    if character == END:
        return END
    stream.unread(bytes([character & 0xFF]))
    return character & 0xFF


@export("fgets fgets_unlocked", "ptr i32 ptr")
def fgets(process: Process, buffer: int, size: int, file: int) -> int:
    line = stream_at(process, file).read_line(size - 1)
    if not line and size != 1:
        return 0
    process.write(buffer, line + b"\0")
    return buffer


@fallible("getdelim __getdelim", "ptr ptr i32 ptr")
def getdelim(process: Process, buffer_cell: int, size_cell: int, delimiter: int, file: int) -> int:
    if not buffer_cell or not size_cell:
        raise Errno(errors.EINVAL)
    stream = stream_at(process, file)
    if stream.failed:
        return END
    line = stream.read_line(process.limits.memory, bytes([delimiter & 0xFF]))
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


fallible("getline", "ptr ptr ptr")(lambda p, buffer, size, file: getdelim(p, buffer, size, ord("\n"), file))


@export("fread fread_unlocked", "ptr size size ptr")
def fread(process: Process, buffer: int, size: int, count: int, file: int) -> int:
    data = stream_at(process, file).read(min(size * count, process.limits.memory))
    process.write(buffer, data)
    return size and len(data) // size


# The two flags


@export("clearerr clearerr_unlocked", "ptr")
def clearerr(process: Process, file: int) -> None:
    stream = stream_at(process, file)
    stream.at_end = stream.failed = False


export("feof feof_unlocked", "ptr")(lambda process, file: int(stream_at(process, file).at_end))
export("ferror ferror_unlocked", "ptr")(lambda process, file: int(stream_at(process, file).failed))
