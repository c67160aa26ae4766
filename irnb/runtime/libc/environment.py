"""The environment, which starts empty, and what a program can learn of its process."""

from __future__ import annotations

from typing import Final

from irnb.ir.types import PTR
from irnb.runtime.libc.errors import EINVAL, ENOMEM, Errno, fallible
from irnb.runtime.libc.stdlib import allocate_zeros, duplicate
from irnb.runtime.libc.table import VARIABLES, export
from irnb.runtime.process import Fault, Process

PROCESS_ID: Final = 2
USER_ID: Final = 1000
PAGE_SIZE: Final = 4096
# By the number of _SC_CLK_TCK, _SC_OPEN_MAX, _SC_PAGESIZE, _SC_NPROCESSORS_CONF and _SC_NPROCESSORS_ONLN.
_CONFIGURATION: Final = {2: 100, 4: 1024, 30: PAGE_SIZE, 83: 1, 84: 1}


class _Environment:
    """`variable` is `environ`, which the program may read or assign. `table` is the last that we made."""

    def __init__(self, process: Process) -> None:
        self._process, self._table = process, 0
        self.variable = process.reserve("@environ", bytes(8))
        process.store(self.variable, PTR, process.reserve("the empty environment", bytes(8)))

    def entries(self) -> list[int]:
        process, entries = self._process, list[int]()
        table = process.load_integer(self.variable, PTR)
        while table and (
            entry := process.load_integer(table + len(entries) * process.layout.pointer_size, PTR)
        ):
            entries.append(entry)
        return entries

    def named(self, name: bytes) -> list[int]:
        return [each for each in self.entries() if self._process.c_string(each, len(name) + 1) == name + b"="]

    def replace(self, name: bytes, entry: int) -> None:
        """An `entry` of 0 removes the name."""
        process, old, size = self._process, self.named(name), self._process.layout.pointer_size
        entries = [entry if each in old else each for each in self.entries()] + ([] if old else [entry])
        entries = [*filter(None, entries), 0]
        table = allocate_zeros(process, len(entries) * size)
        for n, each in enumerate(entries):
            process.store(table + n * size, PTR, each)
        process.store(self.variable, PTR, table)
        if self._table:
            process.free(self._table)
        self._table = table


VARIABLES["environ"] = lambda process: process.state(_Environment).variable


def _value(process: Process, name: bytes) -> int:
    found = process.state(_Environment).named(name) if name else []
    return found[0] + len(name) + 1 if found else 0


def environment_text(process: Process, name: bytes) -> bytes:
    """Empty if it is not set."""
    return process.c_string(value) if (value := _value(process, name)) else b""


def _valid_name(process: Process, string: int) -> bytes:
    if not string or not (name := process.c_string(string)) or b"=" in name:
        raise Errno(EINVAL)
    return name


export("getenv secure_getenv", "ptr")(lambda process, name: _value(process, process.c_string(name)))


@fallible("setenv", "ptr ptr i32")
def setenv(process: Process, string: int, value: int, overwrites: int) -> None:
    name = _valid_name(process, string)
    if overwrites or not _value(process, name):
        if not (entry := duplicate(process, name + b"=" + process.c_string(value))):
            raise Errno(ENOMEM)
        process.state(_Environment).replace(name, entry)


@fallible("unsetenv", "ptr")
def unsetenv(process: Process, string: int) -> None:
    process.state(_Environment).replace(_valid_name(process, string), 0)


@fallible("putenv", "ptr")
def putenv(process: Process, entry: int) -> None:
    name, has_value, _ = process.c_string(entry).partition(b"=")
    process.state(_Environment).replace(name, entry if has_value else 0)


@export("clearenv", "")
def clearenv(process: Process) -> int:
    process.store(process.state(_Environment).variable, PTR, 0)
    return 0


@export("system", "ptr")
def system(_: Process, command: int) -> int:
    """Without a command, the program asks whether there is a shell."""
    if command:
        raise Fault("system cannot run a command: there is no shell", "only a native run can start processes")
    return 0


@export("sysconf", "i32")
def sysconf(_: Process, name: int) -> int:
    if name not in _CONFIGURATION:
        raise Fault(f"irnb's C library has no answer for sysconf({name})")
    return _CONFIGURATION[name]


export("getpid", "")(lambda _: PROCESS_ID)
export("getuid geteuid getgid getegid", "")(lambda _: USER_ID)
export("getpagesize", "")(lambda _: PAGE_SIZE)
