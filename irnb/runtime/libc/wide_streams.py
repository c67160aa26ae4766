"""The input and output of wchar.h. A stream that has been used for bytes refuses it, as glibc's does."""

from __future__ import annotations

from irnb.runtime.libc.errors import EILSEQ, Errno
from irnb.runtime.libc.locales import character, first_character, to_multibyte, wide_string, write_wide
from irnb.runtime.libc.printf import format_wide
from irnb.runtime.libc.scanf import scan
from irnb.runtime.libc.stdio import formatted, on_streams
from irnb.runtime.libc.streams import BYTES, END, WIDE, Stream, standard, stream_at
from irnb.runtime.libc.table import export
from irnb.runtime.process import Arguments, Fault, Process


@export("fwide", "ptr i32")
def fwide(process: Process, file: int, mode: int) -> int:
    stream = stream_at(process, file)
    if mode:
        stream.orient(WIDE if mode > 0 else BYTES)
    return stream.orientation


# Output


def _bytes_for(process: Process, text: str) -> bytes:
    try:
        return to_multibyte(process, text)
    except Errno:  # glibc would write something like it, from tables of its own
        hint = 'call setlocale(LC_ALL, "C.UTF-8") first'
        raise Fault(f"the locale cannot encode the wide text {text!a:.60}", hint) from None


def _put(stream: Stream, text: str, result: int) -> int:
    return result if stream.orient(WIDE) and stream.write(_bytes_for(stream.process, text), WIDE) else END


@on_streams("*wprintf", 1)
def fwprintf(process: Process, stream: Stream, template: int, rest: Arguments) -> int:
    text, is_whole = format_wide(process, template, rest)
    return _put(stream, text, len(text) if is_whole else END)


export("putwchar", "i32")(lambda p, code: _put(standard(p, 1), character(code), code))
export("fputwc putwc", "i32 ptr")(lambda p, code, file: _put(stream_at(p, file), character(code), code))
export("fputws", "ptr ptr")(lambda p, string, file: _put(stream_at(p, file), wide_string(p, string), 1))


@formatted("*swprintf", "ptr size ptr")
def swprintf(process: Process, buffer: int, count: int, template: int, rest: Arguments) -> int:
    """Unlike snprintf, it fails if the text does not fit."""
    text, is_whole = format_wide(process, template, rest)
    if count:
        write_wide(process, buffer, text[: count - 1] + "\0")
    return len(text) if is_whole and len(text) < count else END


# Input


def _get(stream: Stream) -> int:
    if not stream.orient(WIDE):
        return END
    try:
        size = 1
        while (found := first_character(stream.process, data := stream.peek(size))) is None:
            if len(data) < size:
                if data:
                    raise Errno(EILSEQ)
                return END
            size += 1
    except Errno as error:
        stream.fail(error.number)
        return END
    stream.skip(found[1])
    return ord(found[0])


export("getwchar", "")(lambda process: _get(standard(process, 0)))
export("fgetwc getwc", "ptr")(lambda process, file: _get(stream_at(process, file)))


@export("ungetwc", "i32 ptr")
def ungetwc(process: Process, code: int, file: int) -> int:
    stream = stream_at(process, file)
    if code == END or not stream.orient(WIDE):
        return END
    stream.unread(_bytes_for(process, character(code)))
    return code


@export("fgetws", "ptr i32 ptr")
def fgetws(process: Process, buffer: int, count: int, file: int) -> int:
    stream, line = stream_at(process, file), ""
    while len(line) < count - 1 and not line.endswith("\n") and (code := _get(stream)) != END:
        line += chr(code)
    if not line and count != 1:
        return 0
    write_wide(process, buffer, line + "\0")
    return buffer


@on_streams("*wscanf __isoc99_*wscanf __isoc23_*wscanf", 0)
def fwscanf(process: Process, stream: Stream, template: int, rest: Arguments) -> int:
    """In ASCII, the wide conversions are the plain ones."""
    if not stream.orient(WIDE):
        return END
    text = wide_string(process, template)
    if not text.isascii():
        raise Fault("the format of a wide scanf must be ASCII in irnb's C library")
    return scan(process, stream, text.encode(), rest)


@formatted("*swscanf __isoc99_*swscanf __isoc23_*swscanf", "ptr ptr")
def swscanf(process: Process, string: int, template: int, rest: Arguments) -> int:
    text = wide_string(process, string).encode(errors="surrogatepass")
    return fwscanf(process, Stream.of_text(process, text), template, rest)
