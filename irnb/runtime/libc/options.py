"""getopt and getopt_long. As in GNU, options may follow other words, and are moved before them."""

from __future__ import annotations

from typing import NamedTuple

from irnb.ir.types import I32, PTR
from irnb.ir.values import to_signed
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.streams import END, standard
from irnb.runtime.libc.table import VARIABLES, export
from irnb.runtime.process import Process

_UNKNOWN, _LACKING = ord("?"), ord(":")
_NO_VALUE, _NEEDS_VALUE = 0, 1


class _LongOption(NamedTuple):
    number: int
    name: bytes
    takes: int
    flag: int
    value: int


class _Progress:
    """The library's variables, and what it remembers between calls."""

    def __init__(self, process: Process) -> None:
        self.optarg = process.reserve("@optarg", bytes(8))
        self.optind = process.reserve("@optind", (1).to_bytes(4, "little"))
        self.opterr = process.reserve("@opterr", (1).to_bytes(4, "little"))
        self.optopt = process.reserve("@optopt", _UNKNOWN.to_bytes(4, "little"))
        self.letters = 0  # the address of what is left of a word such as -abc
        self.skipped = range(1, 1)  # the words that are no options, and wait to be moved
        self.culprit = 0


VARIABLES.update(
    optarg=lambda process: process.state(_Progress).optarg,
    optind=lambda process: process.state(_Progress).optind,
    opterr=lambda process: process.state(_Progress).opterr,
    optopt=lambda process: process.state(_Progress).optopt,
)


@export("getopt", "i32 ptr ptr")
@export("getopt_long", "i32 ptr ptr ptr ptr")
def getopt(process: Process, count: int, words: int, letters: int, table: int = 0, found: int = 0) -> int:
    return _Call(process, count, words, process.c_string(letters)).run(table, found)


@export("__posix_getopt", "i32 ptr ptr")
def posix_getopt(process: Process, count: int, words: int, letters: int) -> int:
    known = process.c_string(letters)
    return _Call(process, count, words, known if known[:1] in (b"+", b"-") else b"+" + known).run(0, 0)


class _Call:
    def __init__(self, process: Process, count: int, words: int, known: bytes) -> None:
        self.process, self.count, self.words = process, count, words
        self.progress = process.state(_Progress)
        self.order = known[:1] if known[:1] in (b"+", b"-") else b""
        self.known = known.removeprefix(self.order)
        self.index = self._integer(self.progress.optind)
        self.value = 0
        if not self.index:
            self.index, self.progress.letters, self.progress.skipped = 1, 0, range(1, 1)

    def run(self, table: int, found: int) -> int:
        result = self._letter() if self.progress.letters else self._next_word(table, found)
        self.process.store(self.progress.optind, I32, self.index & I32.mask)
        self.process.store(self.progress.optarg, PTR, self.value)
        self.process.store(self.progress.optopt, I32, self.progress.culprit & I32.mask)
        return result

    def _next_word(self, table: int, found: int) -> int:
        progress = self.progress
        progress.skipped = range(
            min(progress.skipped.start, self.index), min(progress.skipped.stop, self.index)
        )
        if not self.order:
            self._move_options_first()
            while self.index < self.count and not self._is_option():
                self.index += 1
            progress.skipped = range(progress.skipped.start, self.index)
        if self.index < self.count and self._text(self.index) == b"--":
            self.index += 1
            self._move_options_first()
            self.index, progress.skipped = self.count, range(progress.skipped.start, self.count)
        if self.index >= self.count:
            self.index = progress.skipped.start if progress.skipped else self.index
            return END
        if not self._is_option():
            if self.order == b"+":
                return END
            self.value = self._take()
            return 1
        if table and self._text(self.index).startswith(b"--"):
            return self._long(self._take() + 2, table, found)
        progress.letters = self._word(self.index) + 1
        return self._letter()

    def _move_options_first(self) -> None:
        skipped, size = self.progress.skipped, self.process.layout.pointer_size
        if skipped and skipped.stop < self.index:
            order = [*range(skipped.stop, self.index), *skipped]
            self.process.rearrange(
                self.words + skipped.start * size, size, [self.words + n * size for n in order]
            )
        self.progress.skipped = range(self.index - len(skipped), self.index)

    def _letter(self) -> int:
        start = self.progress.letters
        text = self.process.c_string(start, 2)
        letter, rest = text[:1], start + 1 if text[1:] else 0
        self.progress.letters = rest
        if not rest:
            self.index += 1
        code = int.from_bytes(letter, signed=headers_for(self.process.abi).char_max < 128)
        _, is_known, after = self.known.partition(letter or b"\0")
        if not is_known or letter in b":;":
            return self._complain(b"invalid option -- '%s'" % letter, code)
        if after.startswith(b":"):
            self.progress.letters = 0
            if rest:
                self.value, self.index = rest, self.index + 1
            elif not after.startswith(b"::"):
                if self.index >= self.count:
                    return self._complain(b"option requires an argument -- '%s'" % letter, code, _LACKING)
                self.value = self._take()
        return code

    def _long(self, start: int, table: int, found: int) -> int:
        text = self.process.c_string(start)
        name, has_value, _ = text.partition(b"=")
        options = [option for option in self._table(table) if option.name.startswith(name)]
        if not options:
            return self._complain(b"unrecognized option '--%s'" % text, 0)
        option = next((each for each in options if each.name == name), options[0])
        rivals = [each for each in options if each[2:] != option[2:]]
        if option.name != name and rivals:
            names = b"".join(b" '--%s'" % each.name for each in (option, *rivals))
            return self._complain(b"option '--%s' is ambiguous; possibilities:%s" % (text, names), 0)
        if has_value:
            if option.takes == _NO_VALUE:
                return self._complain(b"option '--%s' doesn't allow an argument" % option.name, option.value)
            self.value = start + len(name) + 1
        elif option.takes == _NEEDS_VALUE:
            if self.index >= self.count:
                return self._complain(
                    b"option '--%s' requires an argument" % option.name, option.value, _LACKING
                )
            self.value = self._take()
        if found:
            self.process.store(found, I32, option.number)
        if option.flag:
            self.process.store(option.flag, I32, option.value & I32.mask)
        return 0 if option.flag else option.value

    def _table(self, at: int) -> list[_LongOption]:
        process, size = self.process, self.process.layout.pointer_size
        options: list[_LongOption] = []
        while name := process.load_integer(at, PTR):
            takes, flag = self._integer(at + size), process.load_integer(at + 2 * size, PTR)
            options.append(
                _LongOption(len(options), process.c_string(name), takes, flag, self._integer(at + 3 * size))
            )
            at += 4 * size
        return options

    def _complain(self, message: bytes, culprit: int, quiet_result: int = _UNKNOWN) -> int:
        self.progress.culprit = culprit
        if self.known.startswith(b":"):
            return quiet_result
        if self._integer(self.progress.opterr):
            standard(self.process, 2).write(b"%s: %s\n" % (self._text(0), message))
        return _UNKNOWN

    def _integer(self, address: int) -> int:
        return to_signed(self.process.load_integer(address, I32), 32)

    def _word(self, index: int) -> int:
        return self.process.load_integer(self.words + index * self.process.layout.pointer_size, PTR)

    def _text(self, index: int) -> bytes:
        return self.process.c_string(self._word(index))

    def _is_option(self) -> bool:
        text = self._text(self.index)
        return text.startswith(b"-") and text != b"-"

    def _take(self) -> int:
        self.index += 1
        return self._word(self.index - 1)
