"""The host's side of the gate: library calls, callbacks, setjmp and longjmp."""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import unicorn

from irnb.codegen.target import Target
from irnb.ir.instructions import Instr
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import LOW_MASK
from irnb.ir.types import F32, PTR, AggregateType, FloatType, Type
from irnb.ir.values import to_signed
from irnb.runtime.emulator.cpus import Cpu
from irnb.runtime.emulator.gate import CALLED, FLOATS, INTS, LINK, PC, SP, WORDS, stub_address
from irnb.runtime.flat import AddressSpace
from irnb.runtime.libc import ending
from irnb.runtime.libc.stdlib import run_exit_handlers
from irnb.runtime.libc.table import (
    LibraryFunction,
    LongJump,
    Outcome,
    Routine,
    SetJump,
    bind,
    function_named,
    parameter_types,
)
from irnb.runtime.process import Arguments, Fault
from irnb.support import registry

# The first stubs: where emulation stops, where the outermost call returns, and where callbacks do.
STOP: Final = stub_address(0)
RETURNED: Final = stub_address(1)
CALLED_BACK: Final = stub_address(2)
_JUMP_MARK: Final = 0x6A6D_705F_6275_6621
_INT_CODES = {8: "b7x", 16: "h6x", 32: "i4x", 64: "q"}
_CALLS_A_SLICE = 256


@dataclass(frozen=True, slots=True)
class _Waiting:
    """A library function that has called back, and where it is to return."""

    routine: Routine
    pc: int
    sp: int


class Guest(AddressSpace, ABC):
    """What the host needs of the emulated program that it serves."""

    target: Target
    cpu: Cpu
    engine: unicorn.Uc
    stays_loaded: bool  # if set, a return to Python does not end the program

    @abstractmethod
    def check_limits(self) -> None:
        """Raise `Fault` if the program has used up its instructions or its time."""

    @abstractmethod
    def caller(self) -> Instr | None:
        """The call that the library is serving."""

    def finish(self, is_complete: bool = False) -> dict[str, bytes]:
        return ending.finish(self, is_complete)


def host_for(emulator: Guest, mailbox: memoryview) -> Host:
    host: Host = registry.load(emulator.target.name, "emulator").HOST(emulator, mailbox)
    return host


class Host:
    """This one suits a target that has 64-bit words and passes arguments in registers; others override it.

    `names` has the name of each stub. `returned` is the mailbox as the outermost call left it.
    """

    def __init__(self, emulator: Guest, mailbox: memoryview) -> None:
        self._emulator, self._mailbox = emulator, mailbox
        self.words = mailbox.cast("Q")
        self.names = ["", "", ""]
        self.returned: list[int] = []
        self.return_address = 0  # of the call being served
        self._handlers: list[Callable[[], None] | None] = [None, self._on_return, self._on_callback_return]
        self._numbers: dict[str, int] = {}
        self._waiting: list[_Waiting] = []
        self._calls = 0
        convention = emulator.target.convention
        ints = dict.fromkeys((*convention.int_arguments, *convention.int_results))
        self.slots = {r: INTS + n for n, r in enumerate(ints)}
        self.slots |= {r: FLOATS + n for n, r in enumerate(convention.float_arguments)}
        self._results = [self.slots[r] for r in convention.int_results]
        self._saved = [emulator.cpu.registers[r] for r in sorted(emulator.target.callee_saved)]

    def result_bits(self, type_: Type) -> Iterator[int]:
        """Each scalar that the outermost call returned."""
        emulator = self._emulator
        for register in emulator.target.convention.results(type_, emulator.layout) or ():
            yield self.returned[self.slots[register]]

    def stub_for(self, name: str) -> int:
        if name not in self._numbers:
            self._numbers[name] = len(self.names)
            self.names.append(name)
            self._handlers.append(None)
        return stub_address(self._numbers[name])

    def serve(self) -> None:
        words = self.words
        number, self.return_address = words[CALLED], words[PC]
        if number >= len(self._handlers):
            raise Fault("the program wrote over the C library's own memory")
        handler = self._handlers[number]
        if handler is None:
            handler = self._handlers[number] = self._handler(self.names[number])
        self._calls += 1
        if not self._calls % _CALLS_A_SLICE:
            self._emulator.check_limits()
        handler()
        words[CALLED] = 0

    def _handler(self, name: str) -> Callable[[], None]:
        emulator, words, mailbox, result = self._emulator, self.words, self._mailbox, self._results[0]
        is_single = self._returns_single(name)
        function = None if name in emulator.world.externs else function_named(name)
        if function is None or (layout := self._layout(name, function)) is None:
            call = bind(emulator, name, False)
            return lambda: self._answer(call(_Passed(emulator, words)), is_single)
        body, unpack = function.body, layout.unpack_from

        def handle() -> None:
            outcome = body(emulator, *unpack(mailbox))
            if isinstance(outcome, int):
                words[result] = outcome & LOW_MASK
            elif outcome is not None:
                self._answer(outcome, is_single)

        return handle

    def _returns_single(self, name: str) -> bool:
        declared = self._emulator.module.functions.get(name)
        if declared is None:
            return name.endswith("f")
        result = declared.signature.result
        return (result.member(0) if isinstance(result, AggregateType) and len(result) else result) is F32

    def _layout(self, name: str, function: LibraryFunction) -> struct.Struct | None:
        """How to take all of a function's arguments from the mailbox at once, if that can be done."""
        if "..." in function.params:
            return None
        types = parameter_types(self._emulator, name, function)
        if types and all(isinstance(type_, FloatType) for type_ in types):
            return struct.Struct(f"<{8 * FLOATS}x" + "".join("d" if t.bits == 64 else "f4x" for t in types))
        if any(isinstance(type_, FloatType) or type_.bits not in _INT_CODES for type_ in types):
            return None
        template = f"<{8 * INTS}x"
        for word, type_ in zip(function.params, types, strict=True):
            code = _INT_CODES[type_.bits]
            template += code.capitalize() if word == "size" or type_ is PTR else code  # a capital is unsigned
        return struct.Struct(template)

    def _answer(self, outcome: Outcome, is_single: bool = False) -> None:
        words = self.words
        if isinstance(outcome, int):
            words[self._results[0]] = outcome & LOW_MASK
        elif isinstance(outcome, float):
            self._answer_real(outcome, is_single)
        elif isinstance(outcome, tuple):
            for n, part in enumerate(outcome):
                if isinstance(part, float):
                    words[FLOATS + n] = floats.to_bits(part, 32 if is_single else 64)
                elif n < len(self._results):
                    words[self._results[n]] = part & LOW_MASK
        elif isinstance(outcome, SetJump):
            self._set_jump(outcome)
        elif isinstance(outcome, LongJump):
            self._long_jump(outcome)
        elif outcome is not None:
            self._waiting.append(_Waiting(outcome, words[PC], words[SP]))
            self._continue(None)

    def _answer_real(self, value: float, is_single: bool) -> None:
        self.words[FLOATS] = floats.to_bits(value, 32 if is_single else 64)

    # Callbacks

    def _on_return(self) -> None:
        self.returned = self.words[:WORDS].tolist()
        if self._emulator.stays_loaded:
            self.words[PC] = STOP
            return
        self._waiting[:] = [_Waiting(run_exit_handlers(self._emulator), STOP, self.words[SP] & -16)]
        self._continue(None)

    def _on_callback_return(self) -> None:
        if not self._waiting:
            raise Fault("a jump into the C library")
        self.return_address = self._waiting[-1].pc
        self._continue(to_signed(self.words[self._results[0]] & 0xFFFF_FFFF, 32))

    def _continue(self, answer: int | None) -> None:
        waiting, words = self._waiting[-1], self.words
        try:
            callback = next(waiting.routine) if answer is None else waiting.routine.send(answer)
        except StopIteration as finished:
            self._waiting.pop()
            words[PC], words[SP], words[LINK] = waiting.pc, waiting.sp, waiting.pc
            self._answer(finished.value)
            return
        words[PC], words[SP], words[LINK] = callback.function, waiting.sp - 16, CALLED_BACK
        self._pass_back(callback.args)

    def _pass_back(self, pointers: Sequence[int]) -> None:
        """Give a callback its arguments, and its return address."""
        words = self.words
        for n, pointer in enumerate(pointers):
            words[INTS + n] = pointer & LOW_MASK
        if self._emulator.cpu.link is None:
            words[SP] -= 8
            self._emulator.write(words[SP], CALLED_BACK.to_bytes(8, "little"))

    # setjmp and longjmp. The buffer of any ABI has room for this.

    def _set_jump(self, request: SetJump) -> None:
        saved = [value & LOW_MASK for value in self._emulator.engine.reg_read_batch(self._saved)]
        state = [_JUMP_MARK, self.words[PC], self.words[SP], len(self._waiting), *saved]
        self._emulator.write(request.buffer, struct.pack(f"<{len(state)}Q", *state))
        self._answer(0)

    def _long_jump(self, request: LongJump) -> None:
        count = 4 + len(self._saved)
        mark, pc, sp, depth, *saved = struct.unpack(
            f"<{count}Q", self._emulator.read(request.buffer, 8 * count)
        )
        if mark != _JUMP_MARK or sp < self.words[SP]:
            raise Fault("longjmp was given a buffer that setjmp did not fill, or whose function has returned")
        self._emulator.engine.reg_write_batch(list(zip(self._saved, saved, strict=True)))
        del self._waiting[depth:]
        self.words[PC], self.words[SP], self.words[LINK] = pc, sp, pc
        self._answer(request.value)


class _Passed(Arguments):
    """The arguments of the call that has just reached the gate."""

    def __init__(self, emulator: Guest, words: memoryview) -> None:
        self._emulator, self._stack = emulator, words[SP]
        self._ints = iter(words[INTS : INTS + len(emulator.target.convention.int_arguments)].tolist())
        self._floats = iter(words[FLOATS:WORDS].tolist())

    def _from_stack(self) -> int:
        self._stack += 8
        return int.from_bytes(self._emulator.read(self._stack - 8, 8), "little")

    def integer(self, type_: Type) -> int:
        bits = next(self._ints, None)
        return (self._from_stack() if bits is None else bits) & type_.mask

    def real(self, type_: Type) -> float:
        bits = next(self._floats, None)
        return floats.from_bits((self._from_stack() if bits is None else bits) & type_.mask, type_.bits)
