"""time.h and sys/time.h. The clocks are the host's, and the time zone is UTC."""

from __future__ import annotations

import datetime
import struct
import time
from typing import Final

from irnb.ir.types import PTR
from irnb.runtime.libc.dates import CYCLE_DAYS, CYCLE_YEARS, EPOCH, BrokenDown, format_time
from irnb.runtime.libc.errors import EINVAL, EOVERFLOW, failure
from irnb.runtime.libc.table import export
from irnb.runtime.process import Process

_REALTIME: Final = 0
_MONOTONIC: Final = 1
_CPU_TIME: Final = 2
_CLOCKS = {
    0: _REALTIME,
    1: _MONOTONIC,
    2: _CPU_TIME,
    3: _CPU_TIME,
    4: _MONOTONIC,
    5: _REALTIME,
    6: _MONOTONIC,
    7: _MONOTONIC,
}
_GIGA = 1_000_000_000
_FIELDS = struct.Struct("<9i")  # the ints that a struct tm starts with


def host_clock(clock: int) -> int:
    return (time.time_ns, time.monotonic_ns, time.thread_time_ns)[clock]()


class _Clocks:
    """Sleeping takes no time, and only puts the clocks forward."""

    def __init__(self, process: Process) -> None:
        self.read = process.world.clock or host_clock
        self.offsets = [0, 0, 0]


def _now(process: Process, clock: int) -> int:
    clocks = process.state(_Clocks)
    return clocks.read(clock) + clocks.offsets[clock]


def _load_longs(process: Process, pointer: int, count: int) -> list[int]:
    size = process.layout.pointer_size
    return [
        int.from_bytes(process.read(pointer + n * size, size), "little", signed=True) for n in range(count)
    ]


def _store_longs(process: Process, pointer: int, *numbers: int) -> None:
    size = process.layout.pointer_size
    process.write(pointer, b"".join((number % 256**size).to_bytes(size, "little") for number in numbers))


@export("time", "ptr")
def time_(process: Process, result: int) -> int:
    seconds = _now(process, _REALTIME) // _GIGA
    if result:
        _store_longs(process, result, seconds)
    return seconds


@export("clock", "")
def clock_(process: Process) -> int:
    return _now(process, _CPU_TIME) // 1000


@export("gettimeofday", "ptr")
def gettimeofday(process: Process, result: int) -> int:
    if result:
        _store_longs(process, result, *divmod(_now(process, _REALTIME) // 1000, 1_000_000))
    return 0


@export("clock_gettime", "i32 ptr")
def clock_gettime(process: Process, clock: int, result: int) -> int:
    if clock not in _CLOCKS:
        return failure(process, EINVAL)
    _store_longs(process, result, *divmod(_now(process, _CLOCKS[clock]), _GIGA))
    return 0


export("timespec_get", "ptr i32")(lambda process, result, base: clock_gettime(process, 0, result) or base)
export("difftime", "long long")(lambda _, later, earlier: float(later - earlier))


def _sleep(process: Process, nanoseconds: int) -> int:
    for clock in (_REALTIME, _MONOTONIC):
        offsets = process.state(_Clocks).offsets
        offsets[clock] = min(offsets[clock] + max(0, nanoseconds), 1 << 60)
    return 0


@export("nanosleep", "ptr")
def nanosleep(process: Process, duration: int) -> int:
    seconds, nanoseconds = _load_longs(process, duration, 2)
    return _sleep(process, seconds * _GIGA + nanoseconds)


export("sleep", "i32")(lambda process, seconds: _sleep(process, seconds * _GIGA))
export("usleep", "i32")(lambda process, microseconds: _sleep(process, microseconds * 1000))


# The calendar


def _shared(process: Process) -> tuple[int, int, int]:
    """The name of the zone, and what gmtime and asctime return."""
    zone = process.reserve("the time zone's name", b"GMT\0")
    return (
        zone,
        process.reserve("the result of gmtime", bytes(56)),
        process.reserve("the result of asctime", bytes(64)),
    )


@export("gmtime_r localtime_r", "ptr ptr")
def gmtime_r(process: Process, seconds: int, result: int) -> int:
    return _break_down(process, _load_longs(process, seconds, 1)[0], result)


export("gmtime localtime", "ptr")(lambda p, seconds: gmtime_r(p, seconds, p.state(_shared)[1]))
export("tzset", "")(lambda _: None)


def _break_down(process: Process, seconds: int, result: int) -> int:
    cycles, seconds = divmod(seconds, CYCLE_DAYS * 86400)
    t = (EPOCH + datetime.timedelta(seconds=seconds)).timetuple()
    year = t.tm_year + cycles * CYCLE_YEARS - 1900
    if not -(1 << 31) <= year < 1 << 31:
        return failure(process, EOVERFLOW, 0)
    fields = (
        t.tm_sec,
        t.tm_min,
        t.tm_hour,
        t.tm_mday,
        t.tm_mon - 1,
        year,
        (t.tm_wday + 1) % 7,
        t.tm_yday - 1,
        0,
    )
    zone = 48 if process.layout.pointer_size == 8 else 40
    process.write(result, _FIELDS.pack(*fields).ljust(zone, b"\0"))
    process.store(result + zone, PTR, process.state(_shared)[0])
    return result


@export("mktime timegm", "ptr")
def mktime(process: Process, tm: int) -> int:
    seconds = BrokenDown(*struct.unpack("<8i", process.read(tm, 24) + bytes(8))).timestamp
    return seconds if _break_down(process, seconds, tm) else -1


def _format_time(process: Process, template: bytes, tm: int) -> bytes:
    return format_time(template, BrokenDown(*_FIELDS.unpack(process.read(tm, _FIELDS.size))[:8]))


@export("strftime", "ptr size ptr ptr")
def strftime(process: Process, buffer: int, size: int, template: int, tm: int) -> int:
    text = _format_time(process, process.c_string(template), tm)
    if len(text) >= size:
        return 0
    process.write(buffer, text + b"\0")
    return len(text)


@export("asctime", "ptr")
def asctime(process: Process, tm: int) -> int:
    result = process.state(_shared)[2]
    process.write(result, _format_time(process, b"%a %b %e %T %Y\n\0", tm))
    return result


export("ctime", "ptr")(lambda p, seconds: asctime(p, gmtime_r(p, seconds, p.state(_shared)[1])))
