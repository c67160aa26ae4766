"""Telling GDB and perf about native code, when IRNB_GDB or IRNB_PERF in the environment asks for it."""

from __future__ import annotations

import ctypes
import os
import threading
from functools import cache
from typing import Final

from irnb.codegen.object.linker import Image
from irnb.runtime.native.files import memory_file
from irnb.support.diagnostics import Error
from irnb.support.names import encode, spell

_REGISTER: Final = 1
_UNREGISTER: Final = 2


def wants_gdb() -> bool:
    return os.environ.get("IRNB_GDB", "") not in ("", "0")


def wants_perf() -> bool:
    return os.environ.get("IRNB_PERF", "") not in ("", "0")


def write_perf_map(image: Image, base: int, process: int) -> None:
    """perf looks in this one place, whatever TMPDIR says. Python's own perf support appends to it too."""
    path = f"/tmp/perf-{process}.map"
    rows = [f"{base + image.functions[c.name]:x} {len(c.data):x} {spell(c.name)}\n" for c in image.codes]
    try:
        with os.fdopen(
            os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o600), "ab"
        ) as file:
            file.write(encode("".join(rows)))
    except OSError as error:
        raise Error(f"cannot write {path} for perf: {error.strerror}") from None


class _Entry(ctypes.Structure):
    _fields_ = (
        ("next", ctypes.c_void_p),
        ("previous", ctypes.c_void_p),
        ("file", ctypes.c_char_p),
        ("size", ctypes.c_uint64),
    )


class _Descriptor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32),
        ("action", ctypes.c_uint32),
        ("relevant", ctypes.c_void_p),
        ("first", ctypes.c_void_p),
    )


class Gdb:
    """This process's list of symbol files. GDB has a breakpoint on the notifier, and reads the list there."""

    def __init__(self, target: str) -> None:
        from irnb.codegen.object.debugger import DESCRIPTOR, NOTIFIER, hook_library

        try:
            descriptor = memory_file("irnb-gdb")  # it stays open, for a GDB that attaches later
            os.write(descriptor, hook_library(target))
            library = ctypes.PyDLL(f"/proc/{os.getpid()}/fd/{descriptor}")
        except OSError as error:
            raise Error(f"cannot load the hook for GDB: {error}") from None
        self._descriptor, self._notify = _Descriptor.in_dll(library, DESCRIPTOR), library[NOTIFIER]
        self._entries: dict[int, _Entry] = {}
        self._lock = threading.RLock()  # the collector may remove an entry in the middle of anything

    def add(self, image: Image, base: int) -> None:
        from irnb.codegen.object.debugger import symbol_file

        file = symbol_file(image, base)
        entry = _Entry(None, None, file, len(file))
        with self._lock:
            self._entries[base] = entry
            self._announce(_REGISTER, entry)

    def remove(self, base: int) -> None:
        with self._lock:
            self._announce(_UNREGISTER, self._entries.pop(base))

    def _announce(self, action: int, relevant: _Entry) -> None:
        entries = list(self._entries.values())
        addresses = [None, *map(ctypes.addressof, entries), None]
        for n, entry in enumerate(entries):
            entry.previous, entry.next = addresses[n], addresses[n + 2]
        self._descriptor.first = addresses[1]
        self._descriptor.action, self._descriptor.relevant = action, ctypes.addressof(relevant)
        self._notify()


@cache
def gdb(target: str) -> Gdb:
    return Gdb(target)
