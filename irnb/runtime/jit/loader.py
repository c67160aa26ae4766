"""An image in this process's memory. No page of it is ever both writable and executable."""

from __future__ import annotations

import ctypes
import mmap
import os
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from irnb.codegen.emit.lines import LIBRARY
from irnb.codegen.object.linker import Image
from irnb.ir.layout import align_up
from irnb.runtime.flat import segments
from irnb.runtime.native import observers
from irnb.runtime.support_libraries import libraries_for
from irnb.support.diagnostics import Error
from irnb.support.names import encode

# Addresses that GDB or perf knows must not change hands. perf's map cannot say so, and GDB leaves
# its breakpoints in code that it has been told to forget.
_OBSERVED: list[mmap.mmap] = []


class Loaded:
    """The memory goes when this object does."""

    def __init__(self, image: Image, resolve: Callable[[str], int]) -> None:
        try:
            self._memory = mmap.mmap(-1, image.size + image.align, mmap.MAP_PRIVATE)
        except OSError:
            raise Error(f"this machine cannot set aside {image.size >> 20} MB") from None
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self.base = base = align_up(start, image.align)
        for address, size, permissions, data in segments(image, base, resolve):
            ctypes.memmove(address, data, len(data))
            if _system().mprotect(address, size, permissions):
                raise Error(f"cannot make memory executable: {os.strerror(ctypes.get_errno())}")
        if observers.wants_perf() or observers.wants_gdb():
            _OBSERVED.append(self._memory)
        if observers.wants_perf():
            observers.write_perf_map(image, base, os.getpid())
        if observers.wants_gdb():
            gdb = observers.gdb(image.encoding.name)
            gdb.add(image, base)
            weakref.finalize(self, gdb.remove, base)


def find_symbol(name: str) -> int:
    """Among the C library and whatever else is loaded globally; 0 if it is not there."""
    for library in libraries_for([name]):
        with suppress(OSError):  # the name is then reported as missing
            ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    return int(_system().dlsym(_system()._handle, encode(name.removeprefix(LIBRARY))) or 0)


@cache
def _system() -> ctypes.CDLL:
    ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
    library = ctypes.CDLL(None, use_errno=True)
    library.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    library.dlsym.argtypes, library.dlsym.restype = [ctypes.c_void_p, ctypes.c_char_p], ctypes.c_void_p
    return library
