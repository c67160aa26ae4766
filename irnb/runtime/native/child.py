"""The child process of a native run: it maps the code that it is sent, and jumps there.

This is a script. It imports nothing of irnb, so that it starts quickly. Its arguments are the
descriptors for messages in and out and for the shared memory, and its parent's id.
"""

from __future__ import annotations

import ctypes
import marshal
import os
import resource
import signal
import struct
import sys

_TYPES = {"f32": ctypes.c_float, "f64": ctypes.c_double, "word": ctypes.c_uint64, "void": None}
_FAULTS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGXCPU")
_PR_SET_PDEATHSIG, _LC_ALL, _LINE_BUFFERED = 1, 6, 1
_SA_SIGINFO, _SA_ONSTACK, _SA_RESETHAND = 4, 0x0800_0000, 0x8000_0000
_SHARED, _PRIVATE, _NO_RESERVE = 0x01, 0x22, 0x4000
_SIGNAL_STACK = 1 << 18
_ALLOCATOR_SLACK = 1 << 20

libc = ctypes.CDLL(None)
libc.mmap.restype = libc.dlsym.restype = ctypes.c_void_p
libc.mmap.argtypes = [
    ctypes.c_void_p,
    ctypes.c_size_t,
    ctypes.c_int,
    ctypes.c_int,
    ctypes.c_int,
    ctypes.c_long,
]
libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
libc.dlsym.argtypes = [ctypes.c_void_p, ctypes.c_char_p]


def main(incoming: int, outgoing: int, shared: int, parent: int) -> None:
    libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != parent:
        return
    inbox = os.fdopen(incoming, "rb")

    def ask(*message: object) -> list:  # type: ignore[type-arg]
        """Each message is answered by one."""
        data = marshal.dumps(message)  # type: ignore[arg-type]
        os.write(outgoing, struct.pack("<I", len(data)))
        while data:
            data = data[os.write(outgoing, data) :]
        return list(marshal.load(inbox))

    def forwarder(name: str, result: str, *params: str) -> object:
        prototype = ctypes.CFUNCTYPE(_TYPES[result], *(_TYPES[word] or ctypes.c_int for word in params))
        return prototype(lambda *args: ask("extern", name, args)[0])

    names, paths, support, externs, private_size, shared_size = marshal.load(inbox)
    try:
        libraries = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in paths]
        system = [ctypes.CDLL(name) for name in ("libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2")]
        system += map(ctypes.CDLL, support)
        places = _map(private_size, 0, _PRIVATE | _NO_RESERVE), _map(shared_size, 3, _SHARED, shared)
    except OSError as error:
        ask("failed", str(error))
        return
    forwarders = {extern[0]: forwarder(*extern) for extern in externs}
    theirs = {name: ctypes.cast(each, ctypes.c_void_p).value for name, each in forwarders.items()}  # type: ignore[arg-type]
    theirs |= {name: found for name in names if name not in theirs and (found := _find(name, libraries))}
    # The executable may hold the live copy of a variable of libc, so its address is looked up globally.
    standard = {name: _find(name, [libc]) for name in names if _find(name, system)}
    standard |= {name: _find(name, system) for name, found in standard.items() if not found}
    answer = ask("ready", places, theirs, standard)
    sections, start, handler, arguments, memory, stack, by_line, for_gdb = answer

    for address, size, permissions, data in sections:
        libc.mprotect(address, size, 3)
        ctypes.memmove(address, data, len(data))
        if libc.mprotect(address, size, permissions):
            ask("failed", "this system does not allow memory to be made executable")
    del answer, sections
    _registered = _tell_gdb(*for_gdb) if for_gdb else None
    libc.setlocale(_LC_ALL, b"C")
    if by_line:
        libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _LINE_BUFFERED, 0)
    _catch_faults(handler)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_STACK, stack)
    with open("/proc/self/statm", "rb") as sizes:  # noqa: PTH123 - pathlib is slow to import
        in_use = int(sizes.read().split()[0]) * resource.getpagesize()
    _limit(resource.RLIMIT_AS, in_use + stack + memory + _ALLOCATOR_SLACK)
    ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(start)(*arguments)


def _map(size: int, permissions: int, flags: int, descriptor: int = -1) -> int:
    address: int = libc.mmap(None, size, permissions, flags, descriptor, 0)
    if address == ctypes.c_void_p(-1).value:
        raise OSError(f"this machine cannot set aside {size >> 20} MB")
    return address


def _find(name: str, libraries: list[ctypes.CDLL]) -> int:
    symbol = name.encode("utf-8", "surrogateescape")
    return next(filter(None, (libc.dlsym(library._handle, symbol) for library in libraries)), 0)


def _tell_gdb(hook: bytes, *files: bytes) -> object:
    """As `observers.Gdb` does in the parent. The result must be kept alive."""
    os.write(descriptor := libc.memfd_create(b"irnb-gdb", 1), hook)
    library = ctypes.CDLL(f"/proc/{os.getpid()}/fd/{descriptor}")
    state, entries = (ctypes.c_uint64 * 3).in_dll(library, "__jit_debug_descriptor"), []
    for file in files:
        entry = ctypes.create_string_buffer(bytes(32) + file)
        address = ctypes.addressof(entry)
        struct.pack_into("4P", entry, 0, state[2], 0, address + 32, len(file))
        entries.append(entry)
        state[:] = [1 << 32 | 1, address, address]  # register; this entry; which is now the first
        library["__jit_debug_register_code"]()
    return entries


def _catch_faults(handler: int) -> None:
    if hasattr(libc, "backtrace"):
        libc.backtrace((ctypes.c_void_p * 1)(), 1)  # it loads its unwinder now, not in the handler
    libc.sigaltstack(struct.pack("PiN", _map(_SIGNAL_STACK, 3, _PRIVATE), 0, _SIGNAL_STACK), None)
    action = struct.pack("P128sIP", handler, b"\xff" * 128, _SA_SIGINFO | _SA_ONSTACK | _SA_RESETHAND, 0)
    for name in _FAULTS:
        libc.sigaction(int(getattr(signal, name)), action, None)
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)


def _limit(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    resource.setrlimit(kind, (value if hard == resource.RLIM_INFINITY else min(value, hard), hard))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
