"""stdlib.h, assert.h and setjmp.h: the heap, sorting, and the ways to leave."""

from __future__ import annotations

from collections.abc import Generator

from irnb.ir.meaning import swap_bytes
from irnb.ir.names import decode
from irnb.ir.types import I32, PTR
from irnb.runtime.libc.errors import EINVAL, ENOMEM, failure
from irnb.runtime.libc.table import Callback, LongJump, Routine, SetJump, export
from irnb.runtime.process import Exit, Fault, Process

_MOST_HANDLERS = 1 << 16
_SORTING_COST = 48  # bytes of the host, for each element

# The heap


@export("malloc", "size")
def malloc(process: Process, size: int) -> int:
    return process.allocate(size) or failure(process, ENOMEM, 0)


@export("calloc", "size size")
def calloc(process: Process, count: int, size: int) -> int:
    if pointer := malloc(process, count * size):
        process.fill(pointer, 0, count * size)
    return pointer


@export("realloc", "ptr size")
def realloc(process: Process, pointer: int, size: int) -> int:
    if not pointer:
        return malloc(process, size)
    if not size:
        process.free(pointer)
        return 0
    return process.reallocate(pointer, size) or failure(process, ENOMEM, 0)


export("reallocarray", "ptr size size")(
    lambda process, pointer, count, size: realloc(process, pointer, count * size)
)


@export("aligned_alloc memalign", "size size")
def aligned_alloc(process: Process, align: int, size: int) -> int:
    if align.bit_count() != 1:
        return failure(process, EINVAL, 0)
    return process.allocate(size, max(align, 16)) or failure(process, ENOMEM, 0)


@export("posix_memalign", "ptr size size")
def posix_memalign(process: Process, result: int, align: int, size: int) -> int:
    if align.bit_count() != 1 or align < process.layout.pointer_size:
        return EINVAL
    if not (pointer := process.allocate(size, max(align, 16))):
        return ENOMEM
    process.store(result, PTR, pointer)
    return 0


@export("free", "ptr")
def free(process: Process, pointer: int) -> None:
    if pointer:
        process.free(pointer)


def duplicate(process: Process, text: bytes) -> int:
    if pointer := malloc(process, len(text) + 1):
        process.write(pointer, text + b"\0")
    return pointer


# Sorting and searching


@export("qsort", "ptr size size ptr")
@export("qsort_r", "ptr size size ptr ptr")
def qsort(process: Process, base: int, count: int, size: int, compare: int, *context: int) -> Routine:
    """A merge sort that halves as glibc's does, so it is stable and makes the same comparisons."""
    if count < 2 or not size:
        return None
    process.snapshot(base, count * size)  # a wild count faults before it costs memory
    if count * _SORTING_COST > process.limits.memory + (1 << 20):
        raise Fault(f"sorting {count:,} elements does not fit in the run's memory", "raise max_memory")
    order = list(range(base, base + count * size, size))
    pending = [(0, count, False)]
    while pending:
        start, end, halves_are_sorted = pending.pop()
        middle = (start + end) // 2
        if halves_are_sorted:
            order[start:end] = yield from _merge(order[start:middle], order[middle:end], compare, context)
        elif end - start > 1:
            pending += [(start, end, True), (middle, end, False), (start, middle, False)]
    process.rearrange(base, size, order)
    return None


def _merge(
    left: list[int], right: list[int], compare: int, context: tuple[int, ...]
) -> Generator[Callback, int, list[int]]:
    merged, i, j = [], 0, 0
    while i < len(left) and j < len(right):
        if (yield Callback(compare, (left[i], right[j], *context), I32)) <= 0:
            merged.append(left[i])
            i += 1
        else:
            merged.append(right[j])
            j += 1
    return merged + left[i:] + right[j:]


@export("bsearch", "ptr ptr size size ptr")
def bsearch(_: Process, key: int, base: int, count: int, size: int, compare: int) -> Routine:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        order = yield Callback(compare, (key, base + middle * size), I32)
        if order == 0:
            return base + middle * size
        low, high = (low, middle) if order < 0 else (middle + 1, high)
    return 0


# Leaving


def _handlers(_: Process) -> list[Callback]:
    return []


@export("atexit", "ptr")
@export("__cxa_atexit", "ptr ptr")
def atexit(process: Process, function: int, *argument: int) -> int:
    handlers = process.state(_handlers)
    if len(handlers) == _MOST_HANDLERS:
        return -1
    handlers.append(Callback(function, argument))
    return 0


def run_exit_handlers(process: Process) -> Routine:
    handlers = process.state(_handlers)
    while handlers:
        yield handlers.pop()
    return None


@export("exit", "i32")
def exit_(process: Process, status: int) -> Routine:
    yield from run_exit_handlers(process)
    raise Exit(status)


@export("_exit _Exit", "i32")
def exit_at_once(_: Process, status: int) -> None:
    raise Exit(status)


@export("abort", "")
def abort(_: Process) -> None:
    raise Fault("the program called abort")


@export("__assert_fail", "ptr")
def assert_fail(process: Process, condition: int) -> None:
    raise Fault(f"the assertion `{decode(process.c_string(condition, 1000))}` failed")


export("setjmp _setjmp sigsetjmp __sigsetjmp", "ptr")(lambda _, buffer: SetJump(buffer))
export("longjmp _longjmp siglongjmp __longjmp_chk", "ptr i32")(
    lambda _, buffer, value: LongJump(buffer, value or 1)
)


# Arithmetic


def _divide(a: int, b: int) -> tuple[int, int]:
    if not b:
        raise Fault("division by zero")
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    return quotient, a - quotient * b


@export("div", "i32 i32")
def div(_: Process, a: int, b: int) -> int:
    """The two ints as one word, which is how the 64-bit ABIs return them."""
    quotient, remainder = _divide(a, b)
    return (remainder & I32.mask) << 32 | quotient & I32.mask


export("ldiv", "long long")(lambda _, a, b: _divide(a, b))
export("lldiv imaxdiv", "i64 i64")(lambda _, a, b: _divide(a, b))
export("abs", "i32")(lambda _, value: abs(value))
export("labs", "long")(lambda _, value: abs(value))
export("llabs imaxabs", "i64")(lambda _, value: abs(value))
export("htonl ntohl", "i32")(lambda _, value: swap_bytes(value & 0xFFFFFFFF, 32))
export("htons ntohs", "i16")(lambda _, value: swap_bytes(value & 0xFFFF, 16))


# The environment is empty, the locale is C, and no signal ever comes.


def _locale_name(process: Process) -> int:
    return process.reserve("the locale's name", b"C\0")


@export("setlocale", "i32 ptr")
def setlocale(process: Process, _: int, name: int) -> int:
    return process.state(_locale_name) if not name or process.c_string(name) in (b"", b"C", b"POSIX") else 0


def _conventions(process: Process) -> int:
    """A struct lconv: ten strings, of which only the decimal point is not empty, and then chars."""
    size, point = process.layout.pointer_size, process.reserve("the decimal point", b".\0")
    conventions = process.reserve("the result of localeconv", bytes(10 * size) + b"\x7f" * 16)
    for n in range(10):
        process.store(conventions + n * size, PTR, point + (n > 0))
    return conventions


export("localeconv", "")(lambda process: process.state(_conventions))
export("getenv secure_getenv signal __sysv_signal", "")(lambda _: 0)
export("getpid", "")(lambda _: 1)
