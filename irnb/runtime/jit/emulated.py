"""Calls from Python to code that this host cannot run. One emulator keeps the globals and the heap."""

from __future__ import annotations

import codecs
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Final

from irnb.codegen.object.linker import Image
from irnb.codegen.target import Target
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.runtime.calling import PythonCall
from irnb.runtime.emulator.execution import IMAGE_BASE, Emulator
from irnb.runtime.process import Exit, Fault, Limits, World, trap_at
from irnb.support.diagnostics import Trap

_AS_IF_NATIVE: Final = Limits(instructions=1 << 62, output=1 << 62)


class EmulatedInstance:
    _thread_locals: _ThreadLocals  # of the present process

    def __init__(self, module: Module, target: Target, counting_image: Image) -> None:
        self._start = partial(Emulator, module, target, counting_image, _AS_IF_NATIVE)
        self._process: Emulator | None = None
        self._lock = threading.Lock()

    def function(self, func: Function) -> Callable[..., object]:
        def call(*args: object) -> object:
            with self._lock:
                return self._call(func.name, args)

        return call

    def _call(self, name: str, args: Sequence[object]) -> object:
        if self._process is None or self._process.closed:
            self._process = self._start(World(echo=_printer()))
            self._process.stays_loaded = True
            self._thread_locals = _ThreadLocals(self._process)
            weakref.finalize(self, _unload, self._process)
        process = self._process
        call = PythonCall(process, name, args)
        try:
            with self._thread_locals.of_this_thread():
                value = call.value(process.call(name, call.data))
            call.write_back()
            for pointer in call.allocated:
                process.free(pointer)
        except BaseException as problem:
            process.close()  # it stopped anywhere, so the next call starts afresh
            if isinstance(problem, Exit):
                raise Trap(f"the program called exit({problem.status})") from None
            if isinstance(problem, Fault):
                raise trap_at(None, problem) from None
            raise
        process.stdout.clear()
        process.stderr.clear()
        return value


class _ThreadLocals:
    """The emulator has one copy of each thread-local global, which the calling threads take turns to fill."""

    def __init__(self, process: Emulator) -> None:
        self._process, self._saved = process, threading.local()
        self._initial: dict[int, bytes] = {}  # by address
        for variable in process.module.globals.values():
            if variable.thread_local and not (variable.external or variable.constant):
                section, offset = process.image.symbols[variable.name]
                address = IMAGE_BASE + section.start + offset
                self._initial[address] = process.read(address, process.layout.size(variable.type))

    @contextmanager
    def of_this_thread(self) -> Iterator[None]:
        for address, data in getattr(self._saved, "contents", self._initial).items():
            self._process.write(address, data)
        yield
        self._saved.contents = {at: self._process.read(at, len(data)) for at, data in self._initial.items()}


def _unload(process: Emulator) -> None:
    try:
        if not process.closed and process.is_constructed:
            process.unload()
    finally:
        process.close()


def _printer() -> Callable[[int, bytes], None]:
    decoders = {n: codecs.getincrementaldecoder("utf-8")("replace") for n in (1, 2)}

    def echo(descriptor: int, data: bytes) -> None:
        stream = sys.stdout if descriptor == 1 else sys.stderr
        encoding = stream.encoding or "utf-8"
        stream.write(decoders[descriptor].decode(data).encode(encoding, "replace").decode(encoding))

    return echo
