"""The parent's side of a native run.

Arguments and the report lie in memory that both processes map. Messages go over two pipes, and the
child's output over two more. However the run ends, the child and all that it started are killed.
"""

from __future__ import annotations

import marshal
import mmap
import os
import selectors
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

from irnb.codegen.emit.lines import LIBRARY
from irnb.codegen.object.linker import PAGE, Image
from irnb.codegen.target import Target
from irnb.ir.layout import align_up
from irnb.ir.linkage import by_priority
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import LOW_MASK, Datum
from irnb.ir.types import PTR, VOID, FloatType, Type
from irnb.runtime.externs import call_python
from irnb.runtime.faults import check_globals_fit, origin_at, refused
from irnb.runtime.flat import READ, WRITE, AddressSpace, Region, segments
from irnb.runtime.heap import Heap
from irnb.runtime.libc.table import missing
from irnb.runtime.native import observers
from irnb.runtime.native.files import WorkingFolder, memory_file
from irnb.runtime.native.harness import (
    REPORT_SIZE,
    SHIMS,
    STRUCTORS,
    Report,
    State,
    frame_type,
    harness,
    read_report,
)
from irnb.runtime.process import (
    STACK_HINT,
    STACK_OVERFLOW,
    STACK_SIZE,
    Arguments,
    Exit,
    Fault,
    Limits,
    Result,
    World,
    over_time,
    trap_at,
)
from irnb.runtime.startup import check_section_bounds
from irnb.runtime.support_libraries import libraries_for
from irnb.support.diagnostics import Error, Trap
from irnb.support.names import decode

_HARNESS_ROOM: Final = 16 << 20
_HARNESS_NEEDS = (
    "clock clock_gettime exit raise prctl __cxa_atexit fflush backtrace memcpy memmove memset".split()
)
_ABSENT_ROOM = 64  # each name that nothing defines is given so many bytes that cannot be touched
_STACK_SLACK = 1 << 18  # for the frames of the child's Python
_STARTUP_SECONDS, _GRACE_SECONDS, _POLL_SECONDS = 60.0, 0.5, 0.05


class NativeProcess(AddressSpace):
    def __init__(self, module: Module, target: Target, image: Image, limits: Limits, world: World) -> None:
        super().__init__(module, target.name, limits, world)
        check_globals_fit(image, limits)
        check_section_bounds(module)
        self.image, self.seconds = image, 0.0
        self._names = sorted({name.removeprefix(LIBRARY) for name in image.externals})
        self._received = bytearray()
        self._cleanup = ExitStack()
        try:
            self._start()
        except BaseException as problem:
            self.close()
            if isinstance(problem, OSError | OverflowError):
                raise Error(f"cannot start a native run: {problem}") from None
            raise

    def close(self) -> None:
        super().close()
        self._cleanup.close()

    def finish(self, is_complete: bool = False) -> dict[str, bytes]:
        return {} if self._folder is None else self._folder.files(self.limits.memory)

    def result(self, value: object) -> Result:
        return replace(super().result(value), instructions=None, seconds=self.seconds)

    # Starting

    def _start(self) -> None:
        shared_size = align_up(REPORT_SIZE + self.limits.memory + PAGE, PAGE)
        self._folder = WorkingFolder.of(self.world, self._cleanup)
        with ExitStack() as theirs:
            shared, stdin = (_closed_by(theirs, memory_file(name)) for name in ("irnb-shared", "irnb-stdin"))
            os.ftruncate(shared, shared_size)
            self._shared = mmap.mmap(shared, shared_size)
            with os.fdopen(stdin, "wb", closefd=False) as file:
                file.write(self.world.stdin)
                file.seek(0)
            self._selector = self._cleanup.enter_context(selectors.DefaultSelector())
            stdout, stderr, messages = (
                self._listen(sink, theirs) for sink in (self.stdout, self.stderr, self._received)
            )
            incoming, outgoing = os.pipe()
            _closed_by(theirs, incoming)
            self._outbox = _closed_by(self._cleanup, outgoing)
            descriptors = (incoming, messages, shared)
            script = str(Path(__file__).with_name("child.py"))
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-S", script, *map(str, (*descriptors, os.getpid()))],
                stdin=None if self.world.more_input else stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=descriptors,
                cwd=None if self._folder is None else self._folder.path,
                start_new_session=True,
            )
            self._cleanup.callback(self._kill)

        signatures = {
            name: self.module.functions[name].signature for name in self.world.externs if name in self.module
        }
        externs = [
            (name, _kind(s.result), *(_kind(p.type) for p in s.params)) for name, s in signatures.items()
        ]
        paths = [str(Path(path).resolve()) if Path(path).exists() else path for path in self.world.libraries]
        size = self.image.align + self.image.size + _HARNESS_ROOM + _ABSENT_ROOM * len(self._names)
        self._send(
            [*self._names, *_HARNESS_NEEDS], paths, libraries_for(self._names), externs, size, shared_size
        )
        try:
            message = self._receive(time.monotonic() + _STARTUP_SECONDS)
        except Fault:
            message = None
        if message is None or message[0] != "ready":
            reason = message[1] if message else decode(bytes(self.stderr)) or "its process ended"
            raise Error(f"cannot start a native run: {reason}")
        _, (base, self._report), self._theirs, standard = message
        self._standard = standard | {LIBRARY + name: address for name, address in standard.items()}
        self._base = align_up(base, self.image.align)
        self._absent = self._base + self.image.size + _HARNESS_ROOM
        self.regions.append(Region(self._report, self._report + shared_size, READ | WRITE, self._shared))
        self.heap = Heap(self._report + REPORT_SIZE, shared_size - REPORT_SIZE)

    def _listen(self, sink: bytearray, theirs: ExitStack) -> int:
        """The writing end of a pipe whose contents go to `sink`."""
        reading, writing = os.pipe()
        self._selector.register(_closed_by(self._cleanup, reading), selectors.EVENT_READ, sink)
        return _closed_by(theirs, writing)

    def _kill(self) -> None:
        """Until it is waited for, the child keeps its id, so the group cannot be another's."""
        if self._child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()

    # The call

    def call(self, name: str, args: list[Datum]) -> Datum | None:
        signature = self.module.functions[name].signature
        type_, support = frame_type(signature), harness(self.abi, signature)
        if support.size > _HARNESS_ROOM:
            raise Error("the arguments do not fit in the run's memory", hint="raise max_memory")
        frame = self.place(bytes(self.layout.size(type_)))
        self.store(frame, type_, tuple(args))
        self._list_structors()
        home = self._base + self.image.size
        standard = self._standard | {"report": self._report}
        shims = {name: home + support.functions[shim] for name, shim in SHIMS.items()}
        absent = {name: self._absent + _ABSENT_ROOM * n for n, name in enumerate(self._names)}
        known = absent | self._standard | shims | self._theirs
        program = segments(self.image, self._base, lambda name: known.get(name, 0))
        self._send(
            [*program, *segments(support, home, lambda name: standard.get(name, 0))],
            home + support.functions["start"],
            home + support.functions["handler"],
            (self._base + self.image.functions[name], frame),
            max(0, self.limits.memory - self.image.variables.size),
            STACK_SIZE + _STACK_SLACK,
            self.world.echo is not None,
            self._announce([(self.image, self._base), (support, home)]),
        )
        report = self._run()
        self.seconds = (report.ended or time.monotonic()) - report.started
        if report.state != State.RETURNED:
            raise Exit(report.status if report.state == State.EXITED else self._child.returncode)
        result = frame + self.layout.offset(type_, len(args))
        return None if signature.result is VOID else self.load(result, signature.result)

    def _list_structors(self) -> None:
        for n, structors in enumerate((self.module.destructors, self.module.constructors)):
            addresses = [self._base + self.image.functions[name] for name in by_priority(structors)]
            table = self.place(struct.pack(f"<{len(addresses) + 1}Q", *addresses, 0))
            self.store(self._report + STRUCTORS + 8 * n, PTR, table)

    def _announce(self, images: list[tuple[Image, int]]) -> list[bytes]:
        """Tell perf of the child's code. For GDB, the child needs the hook and then each symbol file."""
        for image, base in images if observers.wants_perf() else ():
            observers.write_perf_map(image, base, self._child.pid)
        if not observers.wants_gdb():
            return []
        from irnb.codegen.object.debugger import hook_library, symbol_file

        return [hook_library(self.abi), *(symbol_file(image, base) for image, base in images)]

    def _run(self) -> Report:
        deadline, fault = time.monotonic() + self.limits.time_limit, None
        try:
            while (message := self._receive(deadline)) is not None:
                if message[0] != "extern":
                    raise Error(f"cannot start a native run: {message[1]}")
                result = call_python(self, message[1], _Sent(message[2]))
                self._send(result & LOW_MASK if isinstance(result, int) else result)
        except Fault as stopped:
            fault = stopped
            os.kill(self._child.pid, signal.SIGXCPU)  # its handler says where it was
            grace = time.monotonic() + _GRACE_SECONDS
            while time.monotonic() < grace:
                with suppress(Fault):
                    if self._receive(grace) is None:
                        break
        self._kill()
        report = read_report(self._shared[:REPORT_SIZE])
        if fault is not None or report.signal or self._child.returncode < 0:
            raise self._trap(report, fault)
        if not report.started:
            raise Error(f"cannot start a native run: {decode(bytes(self.stderr))}")
        return report

    # Messages

    def _send(self, *message: object) -> None:
        data = memoryview(marshal.dumps(message))  # type: ignore[arg-type]
        with suppress(BrokenPipeError):  # the next look at the child finds that it has ended
            while data:
                data = data[os.write(self._outbox, data) :]

    def _receive(self, deadline: float) -> tuple[Any, ...] | None:
        """Take the child's output until it sends a message, or until it ends: then None."""
        received, has_ended = self._received, False
        while len(received) < 4 + (size := int.from_bytes(received[:4], "little")):
            is_open = bool(self._selector.get_map())
            events = self._selector.select(0 if has_ended else _POLL_SECONDS if is_open else 0.001)
            for key, _ in events:
                if not (data := os.read(key.fd, 1 << 16)):
                    self._selector.unregister(key.fd)
                elif key.data is received:
                    received += data
                else:
                    self.print(key.data, data)
            if has_ended and not events:
                return None
            if not has_ended and os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                has_ended = True
                os.killpg(self._child.pid, signal.SIGKILL)
            elif time.monotonic() > deadline and not (
                has_ended and time.monotonic() < deadline + _GRACE_SECONDS
            ):
                raise over_time(self.limits.time_limit)
        data = bytes(received[4 : 4 + size])
        del received[: 4 + size]
        try:
            return tuple(marshal.loads(data))
        except (EOFError, ValueError, TypeError):
            raise Fault("the program wrote to a descriptor that is not its own") from None

    # A Python extern reaches all of the child's memory.

    @contextmanager
    def _memory(self, pointer: int, verb: str) -> Iterator[int]:
        try:
            with ExitStack() as stack:
                yield _closed_by(stack, os.open(f"/proc/{self._child.pid}/mem", os.O_RDWR))
        except (OSError, OverflowError):
            raise Fault(f"Python cannot {verb} the program's memory at {pointer:#x}") from None

    def read(self, pointer: int, size: int) -> bytes:
        if not size or self.region_at(pointer):
            return super().read(pointer, size)
        with self._memory(pointer, "read") as memory:
            if size > self.limits.memory or len(data := os.pread(memory, size, pointer)) < size:
                raise OSError
        return data

    def write(self, pointer: int, data: bytes) -> None:
        if not data or self.region_at(pointer):
            super().write(pointer, data)
            return
        with self._memory(pointer, "write") as memory:
            is_constant = 0 <= pointer - self._base < self.image.variables.start
            if is_constant or os.pwrite(memory, data, pointer) < len(data):
                raise OSError

    def find(self, pointer: int, byte: int, limit: int | None = None) -> int:
        seen = 0
        while limit is None or seen < limit:
            rest_of_page = self.read(pointer + seen, mmap.PAGESIZE - (pointer + seen) % mmap.PAGESIZE)
            if (index := rest_of_page.find(byte, 0, None if limit is None else limit - seen)) >= 0:
                return seen + index
            seen += len(rest_of_page)
        return -1

    # Faults

    def _trap(self, report: Report, fault: Fault | None) -> Trap:
        places = (report.pc, *(address - 1 for address in report.callers))
        culprit = next(filter(None, (origin_at(self.image, place - self._base) for place in places)), None)
        number, address = report.signal or -self._child.returncode, report.address
        if fault is not None:
            pass
        elif report.signal in (signal.SIGILL, signal.SIGFPE, signal.SIGTRAP):
            fault = refused(culprit)
        elif number == signal.SIGABRT:
            complaint = decode(bytes(self.stderr[-300:])).strip().rpartition("\n")[2]
            fault = Fault("the program called abort", complaint and f"its last words were: {complaint}")
        elif report.signal not in (signal.SIGSEGV, signal.SIGBUS):
            fault = Fault(f"the program was ended by a signal: {signal.strsignal(number)}")
        elif 0 <= (index := (address - self._absent) // _ABSENT_ROOM) < len(self._names):
            fault = missing(self, self._names[index], "the C library")
        elif report.stack_used > STACK_SIZE or abs(address - report.sp) < PAGE:
            fault = Fault(STACK_OVERFLOW, STACK_HINT)
        elif address == report.pc:
            fault = Fault(f"a jump to {address:#x}, where there is no code")
        elif 0 <= address - self._base < self.image.variables.start:
            fault = Fault("a write to memory that is constant")
        elif address < 4096 and not report.is_general_fault:
            fault = Fault("an access through a null pointer")
        else:
            at = f"at {address:#x}, " if address else ""
            fault = Fault(f"an access {at}where there is no memory")
        return trap_at(culprit, fault)


class _Sent(Arguments):
    def __init__(self, args: tuple[int | float, ...]) -> None:
        self._args = iter(args)

    def integer(self, type_: Type) -> int:
        return int(next(self._args)) & type_.mask

    def real(self, type_: Type) -> float:
        return float(next(self._args))


def _kind(type_: Type) -> str:
    return str(type_) if type_ is VOID or isinstance(type_, FloatType) else "word"


def _closed_by(stack: ExitStack, descriptor: int) -> int:
    stack.callback(os.close, descriptor)
    return descriptor
