"""The hook that fills unicorn's TLB.

With its own TLB, unicorn checks every store for self-modifying code. A hook that calls data pages
not executable avoids that, but it runs on each miss, so in Python it would make a large heap slow.
Where the host allows, the hook is therefore a few instructions of host code. Unicorn's Python binding
has no public way to install those, so we do it only for the releases whose internals we have tested.
"""

from __future__ import annotations

import ctypes
import mmap
import sys
from functools import cache
from typing import Final, Protocol

import unicorn

from irnb.codegen.emit.encoder import encoder_for
from irnb.runtime.emulator.cpus import cpu_for
from irnb.runtime.flat import EXECUTE, READ, WRITE
from irnb.support import registry

_TESTED_RELEASES: Final = ("2.1.4",)


class _TlbEntry(Protocol):
    paddr: int
    perms: int


class PageHook:
    """Addresses from `data_start` up hold no code. `last_miss` tells where a read or write faulted.

    It leaves out fetches, since unicorn looks up the code at its stopping address after a fault too.
    """

    def __init__(self, engine: unicorn.Uc, data_start: int) -> None:
        self._shared = (ctypes.c_uint64 * 2)(0, data_start)
        engine.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        self._code = _host_code()  # the engine calls into it for as long as this object lives
        if self._code is None:
            engine.hook_add(unicorn.UC_HOOK_TLB_FILL, self._on_miss)
        else:
            _add_host_hook(engine, _address(self._code), ctypes.addressof(self._shared))

    @property
    def last_miss(self) -> int:
        return int(self._shared[0])

    def _on_miss(self, _: object, address: int, access: int, entry: _TlbEntry, __: object) -> bool:
        is_data = address >= self._shared[1] and access != unicorn.UC_MEM_FETCH
        entry.paddr, entry.perms = address, READ | WRITE if is_data else READ | WRITE | EXECUTE
        if access != unicorn.UC_MEM_FETCH:
            self._shared[0] = address
        return True


def _add_host_hook(engine: unicorn.Uc, code: int, data: int) -> None:
    """The only use of unicorn's private names."""
    from unicorn.unicorn_py3.unicorn import uclib

    handle, everywhere = ctypes.c_size_t(), (ctypes.c_uint64(1), ctypes.c_uint64(0))
    hook = unicorn.UC_HOOK_TLB_FILL, ctypes.c_void_p(code), ctypes.c_void_p(data)
    if status := uclib.uc_hook_add(engine._uch, ctypes.byref(handle), *hook, *everywhere):
        raise unicorn.UcError(status)


@cache
def _host_code() -> mmap.mmap | None:
    """`_on_miss` in the host's own instructions, if its target has that."""
    host = registry.host_target()
    is_64_bit_linux = sys.platform == "linux" and sys.maxsize > 1 << 32
    if not is_64_bit_linux or host not in registry.PACKAGES or unicorn.__version__ not in _TESTED_RELEASES:
        return None
    if not (lines := cpu_for(host).tlb_hook):
        return None
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
    page.write(b"".join(encoder_for(host).encode(lines)))
    is_refused = ctypes.CDLL(None).mprotect(ctypes.c_void_p(_address(page)), mmap.PAGESIZE, READ | EXECUTE)
    return None if is_refused else page


def _address(page: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(page))
