"""What code from LLVM expects besides the C library: atomics, and the allocators of C++ and Rust.

There is one thread here, so every access is atomic already.
"""

from __future__ import annotations

from irnb.ir.types import I8
from irnb.runtime.libc.stdlib import malloc
from irnb.runtime.libc.table import VARIABLES, export
from irnb.runtime.process import Fault, Process


@export("__atomic_load", "size ptr ptr")
def atomic_load(process: Process, size: int, address: int, loaded: int) -> None:
    process.copy(loaded, address, size)


@export("__atomic_store", "size ptr ptr")
def atomic_store(process: Process, size: int, address: int, new: int) -> None:
    process.copy(address, new, size)


@export("__atomic_exchange", "size ptr ptr ptr")
def atomic_exchange(process: Process, size: int, address: int, new: int, old: int) -> None:
    process.copy(old, address, size)
    process.copy(address, new, size)


@export("__atomic_compare_exchange", "size ptr ptr ptr")
def atomic_compare_exchange(process: Process, size: int, address: int, expected: int, new: int) -> int:
    if process.read(address, size) == process.read(expected, size):
        process.copy(address, new, size)
        return 1
    process.copy(expected, address, size)
    return 0


# C++, whose names follow the Itanium ABI.


@export("_Znwm _Znam _Znwj _Znaj", "size")
def operator_new(process: Process, size: int) -> int:
    if pointer := malloc(process, size):
        return pointer
    raise Fault("the program threw std::bad_alloc")


@export("_ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZdlPvj _ZdaPvj __rust_dealloc", "ptr")
def operator_delete(process: Process, pointer: int) -> None:
    if pointer:
        process.free(pointer)


@export("__cxa_guard_acquire", "ptr")
def guard_acquire(process: Process, guard: int) -> int:
    """Whether a static local has yet to be initialized."""
    return 0 if process.load_integer(guard, I8) else 1


export("__cxa_guard_release", "ptr")(lambda process, guard: process.fill(guard, 1, 1))

# libstdc++ asks this before it counts references atomically.
VARIABLES["__libc_single_threaded"] = lambda process: process.reserve("__libc_single_threaded", b"\1")

# Rust


@export("__rust_alloc", "size size")
def rust_alloc(process: Process, size: int, align: int) -> int:
    return process.allocate(size, max(align, 16))


@export("__rust_alloc_zeroed", "size size")
def rust_alloc_zeroed(process: Process, size: int, align: int) -> int:
    if pointer := rust_alloc(process, size, align):
        process.fill(pointer, 0, size)
    return pointer


@export("__rust_realloc", "ptr size size size")
def rust_realloc(process: Process, old: int, old_size: int, align: int, size: int) -> int:
    if pointer := rust_alloc(process, size, align):
        process.copy(pointer, old, min(size, old_size))
        process.free(old)
    return pointer


export("__rust_no_alloc_shim_is_unstable_v2", "")(lambda process: None)
