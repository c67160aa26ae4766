"""time.h and sys/time.h. The clocks are the host's, and the time zone is UTC."""

from __future__ import annotations

import datetime
import re
import struct
import time
from typing import Final

from irnb.ir.layout import align_up
from irnb.ir.types import PTR
from irnb.runtime.libc.dates import (
    CYCLE_DAYS,
    CYCLE_YEARS,
    EPOCH,
    BrokenDown,
    conversions,
    format_time,
    plain_date,
)
from irnb.runtime.libc.environment import environment_text
from irnb.runtime.libc.errors import EINVAL, EOVERFLOW, failure
from irnb.runtime.libc.table import export
from irnb.runtime.process import Fault, Process
from irnb.support.names import decode

REALTIME: Final = 0
_MONOTONIC: Final = 1
_CPU_TIME: Final = 2
# Ours for each clockid_t. Linux's other clocks are coarser or finer versions of the first three.
_CLOCKS = dict(
    enumerate((REALTIME, _MONOTONIC, _CPU_TIME, _CPU_TIME, _MONOTONIC, REALTIME, _MONOTONIC, _MONOTONIC))
)
_GIGA = 1_000_000_000
_STARTUP: Final = 1_000_000  # nanoseconds: a process has always run a little before it can ask
_RUSAGE_CHILDREN, _RUSAGE_SELF, _RUSAGE_THREAD = -1, 0, 1
_TIME_UTC: Final = 1
_FIELDS = struct.Struct("<9i")  # the ints that a struct tm starts with
_TM_SIZE: Final = 56


def host_clock(clock: int) -> int:
    return (time.time_ns, time.monotonic_ns, time.thread_time_ns)[clock]()


class _Clocks:
    """Sleeping takes no time, and only puts the clocks forward. CPU time counts from the start of the run.

    A clock that the world gives may be a recording, so its CPU time counts from the first reading.
    """

    def __init__(self, process: Process) -> None:
        self.read = process.world.clock or host_clock
        self.offsets = {REALTIME: 0, _MONOTONIC: 0}
        if process.world.clock is None:
            self.offsets[_CPU_TIME] = -int(process.started * _GIGA)


def now(process: Process, clock: int) -> int:
    clocks = process.state(_Clocks)
    reading = process.journal.ask(clocks.read, clock)
    return max(0, reading + clocks.offsets.setdefault(clock, _STARTUP - reading))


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
    seconds = now(process, REALTIME) // _GIGA
    if result:
        _store_longs(process, result, seconds)
    return seconds


@export("clock", "")
def clock_(process: Process) -> int:
    return now(process, _CPU_TIME) // 1000


@export("getrusage", "i32 ptr")
def getrusage(process: Process, who: int, result: int) -> int:
    """Only the user time is measured. Linux too gives zero for what it does not keep."""
    if who not in (_RUSAGE_CHILDREN, _RUSAGE_SELF, _RUSAGE_THREAD):
        return failure(process, EINVAL)
    microseconds = 0 if who == _RUSAGE_CHILDREN else clock_(process)
    _store_longs(process, result, *divmod(microseconds, 1_000_000), *[0] * 16)
    return 0


@export("gettimeofday", "ptr ptr")
def gettimeofday(process: Process, result: int, zone: int) -> int:
    if zone:
        process.write(zone, bytes(8))
    if result:
        _store_longs(process, result, *divmod(now(process, REALTIME) // 1000, 1_000_000))
    return 0


@export("clock_gettime", "i32 ptr")
def clock_gettime(process: Process, clock: int, result: int) -> int:
    if clock not in _CLOCKS:
        return failure(process, EINVAL)
    _store_longs(process, result, *divmod(now(process, _CLOCKS[clock]), _GIGA))
    return 0


@export("clock_getres", "i32 ptr")
def clock_getres(process: Process, clock: int, result: int) -> int:
    if clock not in _CLOCKS:
        return failure(process, EINVAL)
    if result:
        _store_longs(process, result, 0, 1)
    return 0


@export("timespec_get", "ptr i32")
def timespec_get(process: Process, result: int, base: int) -> int:
    if base != _TIME_UTC:
        return 0
    clock_gettime(process, REALTIME, result)
    return base


export("difftime", "long long")(lambda _, later, earlier: float(later - earlier))


def _sleep(process: Process, nanoseconds: int) -> int:
    for clock in (REALTIME, _MONOTONIC):
        offsets = process.state(_Clocks).offsets
        offsets[clock] = min(offsets[clock] + max(0, nanoseconds), 1 << 60)
    return 0


@export("nanosleep", "ptr")
def nanosleep(process: Process, duration: int) -> int:
    seconds, nanoseconds = _load_longs(process, duration, 2)
    if seconds < 0 or not 0 <= nanoseconds < _GIGA:
        return failure(process, EINVAL)
    return _sleep(process, seconds * _GIGA + nanoseconds)


export("sleep", "i32")(lambda process, seconds: _sleep(process, seconds % (1 << 32) * _GIGA))
export("usleep", "i32")(lambda process, microseconds: _sleep(process, microseconds % (1 << 32) * 1000))


# The calendar


def _shared_tm(process: Process) -> int:
    return process.static("the result of gmtime", bytes(_TM_SIZE))


def _local_zone(process: Process) -> bytes:
    zone = environment_text(process, b"TZ") or b"UTC"
    if (match := re.fullmatch(rb":?(UTC|GMT)([-+]?0+)?", zone)) is None:
        raise Fault(f"irnb's C library has no time zone but UTC, and TZ is {decode(zone)!r}")
    return match[1]


def _zone_offsets(process: Process) -> tuple[int, int]:
    """Of tm_gmtoff and tm_zone."""
    offset = align_up(_FIELDS.size, process.layout.pointer_size)
    return offset, offset + process.layout.pointer_size


@export("gmtime_r", "ptr ptr")
def gmtime_r(process: Process, seconds: int, result: int) -> int:
    return _break_down(process, _load_longs(process, seconds, 1)[0], result, b"GMT")


@export("localtime_r", "ptr ptr")
def localtime_r(process: Process, seconds: int, result: int) -> int:
    return _break_down(process, _load_longs(process, seconds, 1)[0], result, _local_zone(process))


export("gmtime", "ptr")(lambda p, seconds: gmtime_r(p, seconds, _shared_tm(p)))
export("localtime", "ptr")(lambda p, seconds: localtime_r(p, seconds, _shared_tm(p)))


@export("tzset", "")
def tzset(process: Process) -> None:
    _local_zone(process)


def _break_down(process: Process, seconds: int, result: int, zone: bytes) -> int:
    cycles, seconds = divmod(seconds, CYCLE_DAYS * 86400)
    t = (EPOCH + datetime.timedelta(seconds=seconds)).timetuple()
    year = t.tm_year + cycles * CYCLE_YEARS - 1900
    if not -(1 << 31) <= year < 1 << 31:
        return failure(process, EOVERFLOW, 0)
    weekday = (t.tm_wday + 1) % 7  # Python's weeks start on Monday, and C's on Sunday
    fields = t.tm_sec, t.tm_min, t.tm_hour, t.tm_mday, t.tm_mon - 1, year, weekday, t.tm_yday - 1, 0
    _, zone_at = _zone_offsets(process)
    process.write(result, _FIELDS.pack(*fields).ljust(zone_at, b"\0"))
    process.store(result + zone_at, PTR, process.static("a time zone's name", zone + b"\0"))
    return result


@export("timegm", "ptr")
def timegm(process: Process, tm: int, zone: bytes = b"GMT", shift: int = 0) -> int:
    seconds = BrokenDown(*struct.unpack("<8i", process.read(tm, 24) + bytes(8))).timestamp + shift
    limit = 1 << process.layout.intptr.bits - 1
    if not -limit <= seconds < limit:
        return failure(process, EOVERFLOW)
    return seconds if _break_down(process, seconds, tm, zone) else -1


@export("mktime timelocal", "ptr")
def mktime(process: Process, tm: int) -> int:
    """A time that claims to be summer time is an hour ahead, even in a zone that has none."""
    is_summer = int.from_bytes(process.snapshot(tm + 32, 4), "little", signed=True) > 0
    return timegm(process, tm, _local_zone(process), -3600 if is_summer else 0)


def time_text(process: Process, template: bytes, tm: int) -> bytes:
    """The members about the zone are read only if the format asks for them."""
    time = BrokenDown(*_FIELDS.unpack(process.snapshot(tm, _FIELDS.size)))
    (offset_at, zone_at), letters = _zone_offsets(process), conversions(template)
    if "z" in letters:
        time = time._replace(offset=_load_longs(process, tm + offset_at, 1)[0])
    if "Z" in letters:
        zone = process.c_string(name) if (name := process.load_integer(tm + zone_at, PTR)) else b""
        time = time._replace(zone=zone or (_local_zone(process) if time.is_summer >= 0 else b""))
    if "s" in letters:
        _local_zone(process)
    return format_time(template, time)


@export("strftime", "ptr size ptr ptr")
def strftime(process: Process, buffer: int, size: int, template: int, tm: int) -> int:
    text = time_text(process, process.c_string(template), tm)
    if len(text) >= size:
        return 0
    process.write(buffer, text + b"\0")
    return len(text)


@export("asctime", "ptr")
@export("asctime_r", "ptr ptr")
def asctime(process: Process, tm: int, buffer: int = 0) -> int:
    if not tm:
        return failure(process, EINVAL, 0)
    time = BrokenDown(*struct.unpack("<8i", process.read(tm, 28) + bytes(4)))
    text = plain_date(time).encode() + b"\0"
    if time.year + 1900 >= 1 << 31 or (buffer and len(text) > 26):
        return failure(process, EOVERFLOW, 0)
    process.write(buffer := buffer or process.static("the result of asctime", bytes(80)), text)
    return buffer


@export("ctime", "ptr")
@export("ctime_r", "ptr ptr")
def ctime(process: Process, seconds: int, buffer: int = 0) -> int:
    tm = process.static("the state of ctime_r", bytes(_TM_SIZE)) if buffer else _shared_tm(process)
    return asctime(process, localtime_r(process, seconds, tm), buffer)
