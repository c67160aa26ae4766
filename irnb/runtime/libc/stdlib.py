"""stdlib.h: the heap, sorting, and the ways to leave."""

from __future__ import annotations

from collections.abc import Generator

from irnb.ir.semantics.meaning import swap_bytes
from irnb.ir.types import I32, PTR
from irnb.runtime.libc.errors import EINVAL, ENOMEM, Errno, failure
from irnb.runtime.libc.streams import Streams
from irnb.runtime.libc.table import Callback, Routine, export
from irnb.runtime.process import Exit, Fault, Process

_MAX_HANDLERS = 1 << 16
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
def memalign(process: Process, align: int, size: int) -> int:
    """Up to release 2.37, glibc rounds any alignment up to a power of two."""
    if align > 1 << process.layout.bits(PTR) - 1:
        return failure(process, EINVAL, 0)
    align = 1 << (align - 1).bit_length()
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


def allocate_zeros(process: Process, size: int, align: int = 16) -> int:
    """For the library's own use. Where `calloc` would return null, this raises `Errno`."""
    if not (pointer := process.allocate(size, align)):
        raise Errno(ENOMEM)
    process.fill(pointer, 0, size)
    return pointer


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
    return _register(process.state(_handlers), Callback(function, argument))


def _register(handlers: list[Callback], handler: Callback) -> int:
    if len(handlers) == _MAX_HANDLERS:
        return -1
    handlers.append(handler)
    return 0


def run_exit_handlers(process: Process) -> Routine:
    handlers = process.state(_handlers)
    while handlers:
        yield handlers.pop()
    if process.has_state(Streams):
        process.state(Streams).flush_at_end()
    return None


@export("exit", "i32")
def exit_(process: Process, status: int) -> Routine:
    yield from run_exit_handlers(process)
    raise Exit(status)


@export("_exit _Exit", "i32")
def exit_at_once(process: Process, status: int) -> None:
    for stream in process.state(Streams).with_output():
        stream.pending.clear()
    raise Exit(status)


def _quick_handlers(_: Process) -> list[Callback]:
    return []


@export("at_quick_exit", "ptr")
def at_quick_exit(process: Process, function: int) -> int:
    return _register(process.state(_quick_handlers), Callback(function))


@export("quick_exit", "i32")
def quick_exit(process: Process, status: int) -> Routine:
    handlers = process.state(_quick_handlers)
    while handlers:
        yield handlers.pop()
    exit_at_once(process, status)
    return None


# Arithmetic


def _divide(a: int, b: int, bits: int) -> tuple[int, int]:
    if not b or (a, b) == (-(1 << bits - 1), -1):
        raise Fault("division by zero, or the least integer divided by -1")
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    return quotient, a - quotient * b


@export("div", "i32 i32")
def div(_: Process, a: int, b: int) -> int:
    """The two ints as one word, which is how the 64-bit ABIs return them."""
    quotient, remainder = _divide(a, b, 32)
    return (remainder & I32.mask) << 32 | quotient & I32.mask


export("ldiv", "long long")(lambda p, a, b: _divide(a, b, p.layout.intptr.bits))
export("lldiv imaxdiv", "i64 i64")(lambda _, a, b: _divide(a, b, 64))
export("abs", "i32")(lambda _, value: abs(value))
export("labs", "long")(lambda _, value: abs(value))
export("llabs imaxabs", "i64")(lambda _, value: abs(value))
export("htonl ntohl", "i32")(lambda _, value: swap_bytes(value & 0xFFFFFFFF, 32))
export("htons ntohs", "i16")(lambda _, value: swap_bytes(value & 0xFFFF, 16))
