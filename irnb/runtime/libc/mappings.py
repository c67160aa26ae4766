"""sys/mman.h. A mapping is a block of the heap, so it counts against the memory cap."""

from __future__ import annotations

from typing import Final

from irnb.ir.layout import align_up
from irnb.ir.semantics.meaning import LOW_MASK
from irnb.runtime.folder import Kind
from irnb.runtime.libc import errors
from irnb.runtime.libc.descriptors import Descriptors
from irnb.runtime.libc.environment import PAGE_SIZE
from irnb.runtime.libc.errors import Errno, fallible
from irnb.runtime.libc.stdlib import allocate_zeros
from irnb.runtime.process import Fault, Process

_PROT_WRITE: Final = 2
_MAP_SHARED, _MAP_PRIVATE, _MAP_FIXED, _MAP_ANONYMOUS = 1, 2, 0x10 | 0x100000, 0x20


def _mappings(_: Process) -> dict[int, set[int]]:
    """Each block, and the addresses of its pages that are still mapped."""
    return {}


@fallible("mmap", "ptr size i32 i32 i32 long")
@fallible("mmap64", "ptr size i32 i32 i32 i64")
def mmap(
    process: Process, _: int, size: int, protection: int, flags: int, descriptor: int, offset: int
) -> int:
    if flags & _MAP_FIXED:
        raise Fault("irnb's C library cannot map memory at a fixed address")
    if offset % PAGE_SIZE:
        raise Errno(errors.EINVAL)
    file = None if flags & _MAP_ANONYMOUS else process.state(Descriptors)[descriptor]
    if not size or not flags & (_MAP_SHARED | _MAP_PRIVATE):
        raise Errno(errors.EINVAL)
    size, contents = align_up(size, PAGE_SIZE), b""
    if file is not None:
        is_shared = flags & _MAP_SHARED
        if not file.reads or (is_shared and protection & _PROT_WRITE and not file.writes):
            raise Errno(errors.EACCES)
        if file.node.kind is not Kind.FILE and file.node.data != b"zero":
            raise Errno(errors.ENODEV)
        if is_shared and file.writes:
            raise Fault("irnb's C library cannot share a mapping of a file that is open for writing")
        contents = bytes(file.node.data[offset : offset + size]) if file.node.kind is Kind.FILE else b""
    if not protection:
        raise Fault("irnb's C library cannot map memory with PROT_NONE")
    block = allocate_zeros(process, size, PAGE_SIZE)
    process.write(block, contents)
    if not protection & _PROT_WRITE:
        process.forbid_writes(block)
    process.state(_mappings)[block] = set(range(block & LOW_MASK, (block & LOW_MASK) + size, PAGE_SIZE))
    return block


@fallible("munmap", "ptr size")
def munmap(process: Process, pointer: int, size: int) -> None:
    """A block is freed with the last of its pages."""
    start, mappings = pointer & LOW_MASK, process.state(_mappings)
    if start % PAGE_SIZE or not size:
        raise Errno(errors.EINVAL)
    for block, pages in list(mappings.items()):
        pages -= {page for page in pages if start <= page < start + size}
        if not pages:
            del mappings[block]
            process.free(block)
