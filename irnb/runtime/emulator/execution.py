"""One emulated run.

The code is the counting build: it pays for its instructions from a store of fuel, and calls the
host when that runs dry. So counts are exact, and a budget or Ctrl-C stops any loop, without a
Python hook on the way. Each external function is a stub that calls the host too.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
import sys
import time
from collections.abc import Callable, Iterator
from typing import Final

import unicorn

from irnb.codegen.convention import stack_alignment
from irnb.codegen.object.linker import PAGE, Image
from irnb.codegen.target import Target
from irnb.ir.instructions import Instr
from irnb.ir.layout import align_up
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import LOW_MASK, Datum, from_raw, to_raw
from irnb.ir.signature import Passing
from irnb.ir.types import I64, PTR, VOID, AggregateType, Type, int_type
from irnb.ir.values import fits, to_signed
from irnb.runtime.clocks import clock_of_this_thread
from irnb.runtime.emulator.cpus import cpu_for, gate_code
from irnb.runtime.emulator.gate import CALLED, FUEL, GATE, MAILBOX, WORDS
from irnb.runtime.emulator.host import RETURNED, STOP, Guest, host_for
from irnb.runtime.emulator.interrupts import watched
from irnb.runtime.emulator.pages import PageHook
from irnb.runtime.faults import check_globals_fit, origin_at, refused
from irnb.runtime.flat import EXECUTE, READ, WRITE, Region, segments
from irnb.runtime.heap import Heap
from irnb.runtime.libc.table import VARIABLES
from irnb.runtime.process import (
    MACHINE_BUDGET,
    STACK_HINT,
    STACK_OVERFLOW,
    STACK_SIZE,
    Fault,
    Limits,
    World,
    over_budget,
    over_time,
    scalars,
    trap_at,
)
from irnb.runtime.startup import take_constructors
from irnb.support.diagnostics import Error
from irnb.support.names import spell

IMAGE_BASE: Final = 0x40_0000
COUNTERS: Final = 0x7800_0000  # of a profile: past any image, and within a 32-bit absolute address
_STATICS: Final = MAILBOX + 2 * PAGE
_ABSENT: Final = 0xE000_0000  # each global that nothing defines has a page here, unmapped
_HEAP_BASE: Final = 1 << 32
_FUEL_SLICE: Final = 5_000_000
# Seconds of CPU without a call of the host: past the time limit, and at any time. No slice takes so long.
_GRACE: Final = 0.3
_MAX_SILENCE: Final = 60
_NO_RESERVE: Final = 0x4000 if sys.platform == "linux" else 0


class Emulator(Guest):
    def __init__(
        self, module: Module, target: Target, image: Image, limits: Limits, world: World | None = None
    ) -> None:
        super().__init__(module, target.name, limits, world)
        check_globals_fit(image, limits)
        self.target, self.image, self.cpu = target, image, cpu_for(target.name)
        self.word = target.convention.word
        self.stack = range(self.cpu.stack_top - STACK_SIZE, self.cpu.stack_top)
        self.stack_start = self.stack.stop - 32  # a gate may pop a word even when the outermost call returns
        self.engine = engine = unicorn.Uc(self.cpu.arch, self.cpu.mode)
        engine.ctl_set_tcg_buffer_size(max(8 << 20, 64 * image.code_size))
        self._budget = MACHINE_BUDGET if limits.instructions is None else limits.instructions
        self._granted = self._host_calls = 0
        self._in_host = False
        self._has_fuel = False  # plain code, as the debugger runs it, has none
        self._stopped_by: BaseException | None = None
        self._stopped_in: Instr | None = None
        self._absent: list[str] = []
        self._result_room = 0
        self._queued: list[tuple[str, list[Datum]]] = []  # the calls that wait for a constructor to return
        self.stays_loaded = False
        self._map_memory()
        self._pages = PageHook(engine, IMAGE_BASE + image.constants.start)
        hook, instruction = self.cpu.host_call
        if hook == unicorn.UC_HOOK_INSN:
            self._hooks = [engine.hook_add(hook, self._on_host_call, aux1=instruction)]
        else:
            self._hooks = [engine.hook_add(hook, self._on_exception)]
        for register, value in self.cpu.initial.items():
            engine.reg_write(register, value)

    def close(self) -> None:
        if not self.closed:
            super().close()
            for hook in self._hooks:
                self.engine.hook_del(hook)
            del self.engine, self._host

    def map(self, start: int, size: int, permissions: int, contents: bytes = b"") -> mmap.mmap:
        """Pages cost the host nothing until they are touched."""
        size = align_up(size or 1, PAGE)
        try:
            if sys.platform == "win32":
                data = mmap.mmap(-1, size)
            else:
                data = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE)
            self.engine.mem_map_ptr(
                start, size, permissions, ctypes.addressof(ctypes.c_char.from_buffer(data))
            )
        except (OSError, OverflowError, unicorn.UcError):
            raise Error(f"this machine cannot set aside {size >> 20} MB", hint="lower max_memory") from None
        data[: len(contents)] = contents
        self.regions.append(Region(start, start + size, permissions, data))
        return data

    def _map_memory(self) -> None:
        """The library looks through the regions in this order."""
        image, heap = self.image, _HEAP_BASE
        heap_size = max(0, self.limits.memory - image.variables.size)
        if self.word == 4:  # it has what the image leaves of the lower 2 GB
            heap = IMAGE_BASE + image.size + 16 * PAGE
            heap_size = max(0, min(heap_size, COUNTERS - PAGE - heap))
        self.map(self.stack.start, STACK_SIZE, READ | WRITE)
        self.map(heap, heap_size, READ | WRITE)
        self.map(_STATICS, PAGE, READ | WRITE)
        self.heap, self.statics = Heap(heap, heap_size), Heap(_STATICS, PAGE)
        self._host = host_for(self, memoryview(self.map(MAILBOX, PAGE, READ | WRITE))[: 8 * WORDS])
        self._mailbox = self.regions.pop()  # no library function may write there
        for segment in segments(image, IMAGE_BASE, self._resolve):
            self.map(*segment)
        code = gate_code(self.target.name, len(self._host.names))
        self.map(GATE, len(code), READ | EXECUTE, code)

    def _resolve(self, name: str) -> int:
        if name not in self.module.globals:
            return self._host.stub_for(name)
        if name in VARIABLES:
            return VARIABLES[name](self)
        self._absent.append(name)
        return _ABSENT + 4096 * (len(self._absent) - 1)

    # Registers

    def get(self, register: int) -> int:
        """The low 64 bits of a register, by the back end's number."""
        return int(self.engine.reg_read(self.cpu.registers[register])) & LOW_MASK

    def set(self, register: int, bits: int) -> None:
        self.engine.reg_write(self.cpu.registers[register], bits & LOW_MASK)

    @property
    def sp(self) -> int:
        return int(self.engine.reg_read(self.cpu.sp))

    @property
    def pc(self) -> int:
        return int(self.engine.reg_read(self.cpu.pc))

    # The call from Python

    def call(self, name: str, args: list[Datum]) -> Datum | None:
        self.begin(name, args)
        self._has_fuel = True
        self._grant()
        try:
            self.resume()
        finally:
            self._count()
        if self.pc != STOP:
            raise trap_at(None, Fault("the program stopped outside its own code"))
        if self.executed > self._budget:
            raise trap_at(self.module.functions[name].entry.first, over_budget(self._budget))
        return self.returned(name)

    def begin(self, name: str, args: list[Datum]) -> None:
        first = take_constructors(self, lambda name: IMAGE_BASE + self.image.functions[name])
        self._queued = [*((constructor, []) for constructor in first), (name, args)]
        self._enter(*self._queued.pop(0))

    def unload(self) -> None:
        """Run the exit handlers and the destructors of a program that `stays_loaded`."""
        self.stays_loaded = False
        self.engine.reg_write(self.cpu.sp, self.stack_start)
        self.engine.reg_write(self.cpu.pc, RETURNED)
        self.resume()

    def _enter(self, name: str, args: list[Datum]) -> None:
        signature = self.module.functions[name].signature
        arguments = [(param.type, param.passing) for param in signature.params]
        if self.target.convention.results(signature.result, self.layout) is None:
            self._result_room = self.allocate(self.layout.size(signature.result))
            if not self._result_room:
                raise Error("the result does not fit in the run's memory", hint="raise max_memory")
            arguments, args = [(PTR, Passing(sret=True)), *arguments], [self._result_room, *args]
        try:
            self._pass(arguments, args)
        except Fault as fault:
            raise trap_at(None, fault) from None
        self.engine.reg_write(self.cpu.pc, IMAGE_BASE + self.image.functions[name])

    def resume(self) -> None:
        """Run until `STOP`, or until a hook stops the engine. It raises `Trap`, or `Exit`."""
        self._run()
        while self._queued and self.pc == STOP:
            self._enter(*self._queued.pop(0))
            self._run()

    def _run(self) -> None:
        try:
            with watched(self.engine.emu_stop, self._runaway_test()):
                self.engine.emu_start(self.pc, STOP)
        except unicorn.UcError as error:
            self._stopped_by = self._stopped_by or self._describe(error.errno)
        stopped_by, self._stopped_by = self._stopped_by, None
        if isinstance(stopped_by, Fault):
            raise trap_at(self._stopped_in or self._culprit(), stopped_by)
        if stopped_by is not None:
            raise stopped_by

    def _runaway_test(self) -> Callable[[], bool]:
        """Code that was entered in the middle of an instruction can loop without ever paying for fuel."""
        clock = clock_of_this_thread()
        calls, since = self._host_calls, clock()
        deadline = since + self.limits.time_limit - (time.thread_time() - self.started)

        def has_run_away() -> bool:
            nonlocal calls, since
            now = clock()
            if calls != self._host_calls or self._in_host or not self._has_fuel:
                calls, since = self._host_calls, now
            elif now > max(deadline, since + _GRACE):
                self._stopped_by = over_time(self.limits.time_limit)
            elif now > since + _MAX_SILENCE:
                self._stopped_by = Fault("a wild jump has led into a loop that is no part of the program")
            return self._stopped_by is not None and not self._in_host

        return has_run_away

    def returned(self, name: str) -> Datum | None:
        type_, host = self.module.functions[name].signature.result, self._host
        registers = self.target.convention.results(type_, self.layout)
        if not host.returned:
            raise trap_at(None, Fault("the program stopped outside its own code"))
        if registers is None:
            return self.load(self._result_room, type_)
        return None if type_ is VOID else _gather(type_, host.result_bits(type_))

    def _pass(self, arguments: list[tuple[Type, Passing]], args: list[Datum]) -> None:
        convention = self.target.convention
        assignment = convention.assign(arguments, self.layout)
        sp = (self.stack_start - assignment.stack) & -stack_alignment(passing for _, passing in arguments)
        for (type_, passing), pieces, datum in zip(arguments, assignment.pieces, args, strict=True):
            parts = []
            for (_, leaf), scalar in zip(self.layout.leaves(type_), scalars(datum), strict=True):
                bits = to_raw(scalar, leaf.bits) & LOW_MASK
                bits = to_signed(bits, leaf.bits) if passing.extend == "signext" else bits
                if leaf is PTR and self.word == 4 and not fits(to_signed(bits, 64), 32):
                    raise Error(f"an address on {self.target.name} has 32 bits, and cannot be {bits:#x}")
                parts += [bits, bits >> 32][: len(convention.parts(leaf, self.layout))]
            for piece, bits in zip(pieces, parts, strict=True):
                if passing.byval is not None:
                    self.copy(sp + piece.offset, bits, passing.byval)
                elif piece.register is None:  # what a narrow one writes too many, the next writes over
                    self.store(sp + piece.offset, I64, bits)
                else:
                    self.set(piece.register, bits)
        back = STOP if self._queued else RETURNED
        if self.cpu.link is None:
            sp -= self.word
            self.write(sp, back.to_bytes(self.word, "little"))
        else:
            self.engine.reg_write(self.cpu.link, back)
        self.engine.reg_write(self.cpu.sp, sp)

    # Fuel

    def _count(self) -> None:
        if self.cpu.fuel is None:
            (fuel,) = struct.unpack_from("<i", self._mailbox.data, FUEL - MAILBOX)
        else:
            fuel = to_signed(int(self.engine.reg_read(self.cpu.fuel)) & LOW_MASK, 64)
        self.executed = self._granted - fuel

    def check_limits(self) -> None:
        """A loop made of longjmp has no branch that would check them."""
        if self._has_fuel:
            self._refuel()

    def _refuel(self) -> None:
        self._count()
        if self.executed > self._budget:
            raise over_budget(self._budget)
        self.check_time()
        self._grant()

    def _grant(self) -> None:
        fuel = min(_FUEL_SLICE, self._budget - self.executed)
        self._granted = self.executed + fuel
        if self.cpu.fuel is None:
            struct.pack_into("<i", self._mailbox.data, FUEL - MAILBOX, fuel)
        else:
            self.engine.reg_write(self.cpu.fuel, fuel)

    # Hooks

    def hook_code(self, hook: Callable[[unicorn.Uc, int, int, object], None]) -> None:
        """Call `hook` before each instruction of the program's own. Add it before anything runs."""
        last = IMAGE_BASE + self.image.code_size - 1
        self._hooks.append(self.engine.hook_add(unicorn.UC_HOOK_CODE, hook, begin=IMAGE_BASE, end=last))

    def _on_exception(self, engine: object, number: int, _: object) -> None:
        if (unicorn.UC_HOOK_INTR, number) == self.cpu.host_call:
            self._on_host_call(engine, None)
        else:
            self._stop(self._describe(unicorn.UC_ERR_EXCEPTION))

    def _on_host_call(self, _: object, __: object) -> None:
        self._host_calls += 1
        self._in_host = True
        try:
            if self._host.words[CALLED]:
                self._host.serve()
            else:
                self._refuel()
        except BaseException as problem:  # noqa: BLE001 - raised again once unicorn has stopped
            self._stop(problem)
        self._in_host = False

    def _stop(self, reason: BaseException) -> None:
        if self._stopped_by is None:
            self._stopped_by, self._stopped_in = reason, self._culprit()
        self.engine.emu_stop()

    # Faults

    def caller(self) -> Instr | None:
        return origin_at(self.image, self._host.return_address - 1 - IMAGE_BASE)

    def _culprit(self) -> Instr | None:
        """The instruction being run; inside the library or nowhere, the call that led there."""
        if self._host.words[CALLED]:
            return self.caller()
        found = origin_at(self.image, self.pc - IMAGE_BASE)
        if found is None and self.region_at(self.sp) and self.region_at(self.sp + 7):
            if self.cpu.link is None:
                back = self.load(self.sp, int_type(8 * self.word))
            else:
                back = self.engine.reg_read(self.cpu.link)
            found = origin_at(self.image, back - 1 - IMAGE_BASE) if isinstance(back, int) else None
        return found

    def _describe(self, errno: int) -> Fault:
        address = self._pages.last_miss
        if errno in (unicorn.UC_ERR_EXCEPTION, unicorn.UC_ERR_INSN_INVALID):
            return refused(self._culprit())
        bottom = self.stack.start
        if self.sp < bottom + 4096 or bottom - (1 << 16) <= address < bottom:
            return Fault(STACK_OVERFLOW, STACK_HINT)
        if errno in (unicorn.UC_ERR_FETCH_UNMAPPED, unicorn.UC_ERR_FETCH_PROT):
            return Fault(f"a jump to {self.pc:#x}, where there is no code")
        if errno == unicorn.UC_ERR_WRITE_PROT:
            return Fault("a write to memory that is constant")
        if 0 <= (index := (address - _ABSENT) // 4096) < len(self._absent):
            return Fault(
                f"@{spell(self._absent[index])} is not defined, and irnb's C library does not have it"
            )
        action = "a write" if errno == unicorn.UC_ERR_WRITE_UNMAPPED else "a read"
        if address < 4096:
            return Fault(f"{action} through a null pointer")
        return Fault(f"{action} in the page at {address:#x}, where there is no memory")


def _gather(type_: Type, bits: Iterator[int]) -> Datum:
    if isinstance(type_, AggregateType):
        return tuple(_gather(type_.member(n), bits) for n in range(len(type_)))
    return from_raw(next(bits) & type_.mask, type_)
