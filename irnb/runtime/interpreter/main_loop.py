"""The interpreter's frames and main loop. It never recurses, however deep the program does."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import chain

from irnb.ir import ops
from irnb.ir.abi import abi_named, abi_or_default
from irnb.ir.function import Function
from irnb.ir.instructions import Call, Instr
from irnb.ir.module import Module
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, POISON, Datum, Undefined, all_poison
from irnb.ir.signature import PLAIN
from irnb.ir.types import I32, I64, PTR, VOID, AggregateType, ByteType, FloatType, IntType, Type
from irnb.ir.values import Symbol, symbol, to_signed
from irnb.runtime.interpreter import varargs
from irnb.runtime.interpreter.objects import Object
from irnb.runtime.interpreter.steps import Machine, Program, Run, Step, Values
from irnb.runtime.interpreter.varargs import Argument
from irnb.runtime.libc.ending import finish
from irnb.runtime.libc.stdlib import run_exit_handlers
from irnb.runtime.libc.table import VARIABLES, Callback, LongJump, Outcome, Returned, Routine, SetJump, bind
from irnb.runtime.libc.varargs import next_address
from irnb.runtime.process import (
    INTERPRETER_BUDGET,
    STACK_HINT,
    STACK_OVERFLOW,
    STACK_SIZE,
    Arguments,
    Fault,
    Limits,
    Process,
    World,
    over_budget,
    trap_at,
)
from irnb.runtime.startup import take_constructors
from irnb.support.diagnostics import Trap
from irnb.support.names import spell

_FRAME_OVERHEAD = 64
_SLICE = 200_000  # instructions between looks at the clock
_CALLS_A_SLICE = 256


@dataclass(eq=False, slots=True)
class Frame:
    """`objects` die with it; `waiting` is the run whose call it is waiting for.

    `caller` is the library function that gets its result, if one called it. `jumps` holds, by
    number, each setjmp that it made: the run and the stack pointer.
    """

    program: Program
    values: Values
    stack_mark: int
    objects: list[Object]
    unnamed: varargs.Unnamed | None = None
    waiting: Run | None = None
    caller: tuple[Routine, Callback | None] | None = None
    jumps: dict[int, tuple[Run, int]] | None = None


class Interpreter(Machine):
    """`next_run` is None before `begin`, and once the call has ended with `returned`."""

    stepwise = False

    def __init__(self, module: Module, limits: Limits, world: World | None = None) -> None:
        super().__init__(module, abi_or_default(module.abi, module.layout).name, limits, world)
        self.frames: list[Frame] = []
        self._stack = self.stack_top
        self.programs: dict[Function, Program] = {}
        self.next_run: Run | None = None
        self.returned: Datum | None = None
        self._outermost: tuple[Function, list[Argument]] | None = None  # waits for the constructors
        self._externals: dict[Function, Callable[[Arguments], Outcome]] = {}
        self._library_calls = self._jumps_made = 0
        self._symbols: dict[str, Object] = {}
        self._functions: dict[int, Function] = {}  # by address
        self._unlinked: list[tuple[Object, int, Symbol]] = []

    # Symbols

    def address_of(self, address: Symbol) -> int:
        """Objects for globals and functions are made when they are first mentioned."""
        pointer = self._pointer_to(address)
        while self._unlinked:
            holder, offset, target = self._unlinked.pop()
            writable, holder.writable = holder.writable, True
            self.store(holder.pointer + offset, PTR, self._pointer_to(target))
            holder.writable = writable
        return pointer

    def _pointer_to(self, address: Symbol) -> int:
        name, offset = address.name, address.offset
        if (alias := self.module.aliases.get(name)) is not None:
            name, offset = alias.target.name, offset + alias.target.offset
        if name not in self._symbols:
            variable = self.module.globals.get(name)
            if variable is not None and variable.external and name in VARIABLES:
                self._symbols[name] = self.objects[VARIABLES[name](self) >> HIGH]
            elif variable is None:
                func = self.module.functions[name]
                self._symbols[name] = made = self.create(f"@{spell(name)}", 0, max(func.align, 16))
                self._functions[made.base] = func
            elif variable.external:
                self._symbols[name] = self.create(f"@{spell(name)}, an external global", 0)
            else:
                size, contents = self.layout.size(variable.type), variable.contents(self.layout)
                self._symbols[name] = made = self.create(f"@{spell(name)}", size, max(variable.align, 16))
                made.data[: len(contents.data)] = contents.data
                made.writable = not variable.constant
                self._unlinked += [(made, place, target) for place, target in contents.addresses]
        found = self._symbols[name]
        return found.pointer & ~LOW_MASK | found.base + offset & LOW_MASK

    # The main loop

    def call(self, name: str, args: list[Datum]) -> Datum | None:
        budget = INTERPRETER_BUDGET if self.limits.instructions is None else self.limits.instructions
        self.begin(name, args)
        while self.next_run is not None:
            try:
                if self.executed + self.next_run.size > budget:
                    raise over_budget(budget)
                self.check_time()
            except Fault as fault:
                raise trap_at(self.next_run.last, fault) from None
            self.advance(min(max(_SLICE, self.next_run.size), budget - self.executed))
        return self.returned

    def begin(self, name: str, args: list[Datum]) -> None:
        func = self.module.functions[name]
        self._outermost = (
            func,
            [(d, p.type, p.passing) for d, p in zip(args, func.signature.params, strict=True)],
        )
        try:
            self.next_run = self._continue(self._constructing(), None)
        except Undefined as fault:
            raise trap_at(None, fault) from None

    def _constructing(self) -> Routine:
        for name in take_constructors(self, lambda name: self.address_of(symbol(name))):
            yield Callback(self.address_of(symbol(name)))
        return None

    def _enter_outermost(self) -> Run | None:
        """Make the call that `begin` was asked for, or give None if it has been made."""
        if self._outermost is None:
            return None
        (func, args), self._outermost = self._outermost, None
        entry, ending = self._enter(func, args), self._ending()
        next(ending)
        self.frames[-1].caller = ending, None
        return entry

    def finish(self, is_complete: bool = False) -> dict[str, bytes]:
        return finish(self, is_complete)

    def explain(self, trap: Trap, repeat: Callable[[Process], object]) -> None:
        if "poison" in trap.diagnostics[0].message.partition(", at `")[0]:
            from irnb.runtime.interpreter.poison_origin import with_origin

            with_origin(self, trap, repeat)

    def _ending(self) -> Routine:
        yield Callback(0)  # stands for the outermost call
        return (yield from run_exit_handlers(self))

    def advance(self, fuel: int) -> None:
        """Go on until the call ends, or until the next run would take more than is left of `fuel`."""
        run, frames, stop = self.next_run, self.frames, self.executed + fuel
        assert run is not None
        step: Step | None = None
        values = frames[-1].values
        try:
            while run.size <= fuel:
                fuel -= run.size
                run.count += 1
                for step in run.steps:
                    step(values)
                step = None
                if run.finish is not None:
                    run = run.finish(values)
                    continue
                if run.callee is not None:
                    program = self.programs.get(run.callee) or self.translate(run.callee)
                    frames[-1].waiting, outer = run, values
                    values = self._push(program).values
                    for place, source in zip(program.params, run.operands[1:]):  # noqa: B905
                        values[place] = outer[source]
                    if program.locals:
                        self._make_locals(frames[-1])
                    run = program.entry
                    continue
                if run.then is not None:
                    following = self._call(run, values)
                else:
                    following = self._return(values[run.operands[0]] if run.operands else None)
                if following is None:
                    self.next_run = None
                    return
                run, values = following, frames[-1].values
            self.next_run = run
        except Undefined as fault:
            trap = trap_at(run.last if step is None else frames[-1].program.origins[step], fault)
            raise trap from trap.__cause__
        finally:
            self.executed = stop - fuel

    # Calls

    def _function_at(self, target: Datum) -> Function:
        callee = self._functions.get(target & LOW_MASK) if isinstance(target, int) else None
        if callee is None:
            raise Fault("a call through a pointer that is not the address of a function")
        return callee

    def _call(self, run: Run, values: Values) -> Run | None:
        call, frame = run.last, self.frames[-1]
        assert isinstance(call, Call)
        callee = self._function_at(values[run.operands[0]])
        args = [(values[place], type_, passing) for place, type_, passing in run.arguments]
        frame.waiting = run
        if not callee.blocks:
            outcome = self._call_library(callee, args)
            if isinstance(outcome, Generator):
                return self._continue(outcome, None)
            if isinstance(outcome, SetJump):
                outcome = self._set_jump(outcome)
            elif isinstance(outcome, LongJump):
                outcome = self._long_jump(outcome)
            return self._resume_with(outcome)
        if call.flags & ops.INDIRECT:
            _check_signature([type_ for _, type_, _ in args], call.type, callee)
        if run.is_tail and callee.signature.result is call.func.signature.result:
            self._leave()
            entry = self._enter(callee, args)
            self.frames[-1].caller = frame.caller
            return entry
        return self._enter(callee, args)

    def _return(self, result: Datum | None) -> Run | None:
        caller = self._leave().caller
        if caller is None:
            return self._resume(result)
        routine, callback = caller
        if callback is None:
            self.returned = result
        if callback is None or callback.result is VOID:
            return self._continue(routine, 0)
        return self._continue(
            routine, to_signed(_defined(result, "a callback's result"), callback.result.bits)
        )

    def _resume(self, result: Datum | None) -> Run:
        frame = self.frames[-1]
        run = frame.waiting
        assert run is not None and run.then is not None and run.last is not None
        if run.result is not None:
            frame.values[run.result] = all_poison(run.last.type) if result is None else result
        return run.then

    # The C library

    def _call_library(self, callee: Function, args: list[Argument]) -> Outcome:
        if callee not in self._externals:
            self._externals[callee] = bind(
                self, callee.name, any(p.sret for p in callee.signature.passing(1))
            )
        self._library_calls += 1
        if not self._library_calls % _CALLS_A_SLICE:
            self.check_time()
        return self._externals[callee](_Listed(args))

    def _continue(self, routine: Routine, answer: int | None) -> Run | None:
        """Let a library function go on, until it returns or calls a function of the module."""
        while True:
            try:
                callback = next(routine) if answer is None else routine.send(answer)
            except StopIteration as finished:
                return self._resume_with(finished.value) if self.frames else self._enter_outermost()
            callee = self._function_at(callback.function)
            types = list(callback.types) or [PTR] * len(callback.args)
            args: list[Argument] = [(*each, PLAIN) for each in zip(callback.args, types, strict=True)]
            if callee.blocks:
                _check_signature(types, callback.result, callee)
                entry = self._enter(callee, args)
                self.frames[-1].caller = routine, callback
                return entry
            outcome = self._call_library(callee, args)
            if not isinstance(outcome, int | None):
                raise Fault(f"the C library cannot use its own @{spell(callee.name)} as a callback")
            answer = to_signed((outcome or 0) & I32.mask, 32)

    def _resume_with(self, result: Returned) -> Run:
        run = self.frames[-1].waiting
        assert run is not None and run.last is not None
        return self._resume(self._library_result(result, run.last.type))

    def _library_result(self, result: Returned, type_: Type) -> Datum:
        if isinstance(result, tuple) and isinstance(type_, AggregateType) and len(type_) == len(result):
            return tuple(self._library_result(part, type_.member(n)) for n, part in enumerate(result))
        if isinstance(type_, FloatType):
            if not isinstance(result, float):
                return POISON
            return result if type_.bits == 64 else floats.round32(result)
        if not isinstance(result, int) or not type_.bits:
            return all_poison(type_)
        if type_ is PTR and result >= 0:
            return result
        self.expose(result)
        return result & ((1 << self.layout.bits(type_)) - 1)

    def _set_jump(self, request: SetJump) -> int:
        frame = self.frames[-1]
        assert frame.waiting is not None
        frame.jumps = frame.jumps or {}
        place = frame.waiting, self._stack
        number = next((n for n, known in frame.jumps.items() if known == place), None)
        if number is None:
            number = self._jumps_made = self._jumps_made + 1
            frame.jumps[number] = place
        self.store(request.buffer, I64, len(self.frames))
        self.store(request.buffer + 8, I64, number)
        return 0

    def _long_jump(self, request: LongJump) -> int:
        depth, number = (self.load(request.buffer + offset, I64) for offset in (0, 8))
        frame = self.frames[depth - 1] if isinstance(depth, int) and 0 < depth <= len(self.frames) else None
        if frame is None or not isinstance(number, int) or number not in (frame.jumps or {}):
            raise Fault("longjmp was given a buffer that setjmp did not fill, or whose function has returned")
        while self.frames[-1] is not frame:
            self._leave()
        assert frame.jumps is not None
        frame.waiting, mark = frame.jumps[number]
        self._release(frame, max(mark, self._stack))
        return request.value

    # Frames

    def _enter(self, func: Function, args: list[Argument]) -> Run:
        program = self.programs.get(func) or self.translate(func)
        frame = self._push(program)
        for place, (datum, _, passing) in zip(program.params, args, strict=False):
            if passing.byval is not None:
                source, datum = (
                    datum,
                    self._on_stack("a byval argument", passing.byval, passing.align).pointer,
                )
                self.copy(datum, _defined(source, "an address"), passing.byval)
            frame.values[place] = datum
        self._make_locals(frame)
        if func.signature.variadic:
            frame.unnamed = varargs.lay_out(self, args, len(program.params), self._room_for_arguments)
        return program.entry

    def _push(self, program: Program) -> Frame:
        frame = Frame(program, program.initial[:], self._stack, [])
        self.frames.append(frame)
        self._stack = (self._stack - _FRAME_OVERHEAD) & -16
        self.used += 8 * len(frame.values)
        if self.stack_top - self._stack > STACK_SIZE:
            raise Fault(STACK_OVERFLOW, STACK_HINT)
        if self.used > self.limits.memory:
            raise Fault(
                f"the frames do not fit in the run's {self.limits.memory >> 20} MB of memory", STACK_HINT
            )
        return frame

    def _make_locals(self, frame: Frame) -> None:
        for place, local, name, size in frame.program.locals:
            if local in frame.program.held:  # the others keep the addresses that the debugger shows
                self._stack = (self._stack - size - 1) & -(local.align or 16)
                continue
            made = self._on_stack(name, size, local.align or 16)
            if not local.frozen:
                made.poison = bytearray(b"\xff" * size)
            frame.values[place] = made.pointer

    def translate(self, func: Function) -> Program:
        program = self.programs[func] = Program(self, func, self.stepwise)
        return program

    def _release(self, frame: Frame, mark: int) -> None:
        while frame.objects and frame.objects[-1].base < mark:
            self.destroy(frame.objects.pop())
        self._stack = mark

    def _leave(self) -> Frame:
        frame = self.frames.pop()
        for dead in frame.objects:
            self.destroy(dead)
        self._stack = frame.stack_mark
        self.used -= 8 * len(frame.values)
        return frame

    def _on_stack(self, name: str, size: int, align: int) -> Object:
        self._stack = base = (self._stack - size - 1) & -align
        if self.stack_top - base > STACK_SIZE:
            raise Fault(STACK_OVERFLOW, STACK_HINT)
        made = self.create(name, size, align, base)
        self.frames[-1].objects.append(made)
        return made

    def _room_for_arguments(self, size: int, align: int) -> int:
        return self._on_stack("the variadic arguments", size, align).pointer

    # The instructions that are too rare to have a closure of their own

    def perform(self, instr: Instr, data: list[Datum]) -> Datum | None:
        op, frame = instr.op, self.frames[-1]
        if op in (ops.MEMSET, ops.MEMCPY, ops.MEMMOVE) and data[2] == 0:
            return None
        if op is ops.MEMSET:
            self.fill(_defined(data[0], "an address"), data[1], _defined(data[2], "a size"))
            return None
        args = [_defined(datum, f"an operand of {op}") for datum in data]
        match op:
            case ops.MEMCPY | ops.MEMMOVE:
                if op is ops.MEMCPY and 0 < abs((args[0] & LOW_MASK) - (args[1] & LOW_MASK)) < args[2]:
                    self.locate(args[0], args[2], True)
                    raise Fault("the two ranges of a memcpy overlap", "use memmove")
                self.copy(*args)
            case ops.ALLOCA:
                return self._on_stack("an alloca", args[0], 16).pointer
            case ops.STACK_SAVE:
                return self._stack
            case ops.STACK_RESTORE:
                if not self._stack <= args[0] < frame.stack_mark:
                    raise Fault("stack_restore was not given a mark from this call's stack_save")
                self._release(frame, args[0])
            case ops.VA_START:
                assert frame.unnamed is not None
                varargs.start(self, args[0], frame.unnamed)
            case ops.VA_COPY:
                self.copy(args[0], args[1], abi_named(self.abi).va_list.size)
            case ops.VA_BYVAL:
                return varargs.next_byval(self, *args)
            case ops.VA_ARG:
                return self.load(next_address(self, args[0], instr.type), instr.type)
        return None


def _defined(datum: Datum | None, what: str) -> int:
    if not isinstance(datum, int):
        raise Fault(f"{what} is poison")
    return datum


def _check_signature(given: list[Type], result: Type, callee: Function) -> None:
    """Check a call through a pointer. Extra arguments, and an unused scalar result, do no harm.

    An aggregate may be returned through a hidden first argument, of which both sides must know.
    """
    signature = callee.signature
    wanted = [param.type for param in signature.params]
    results = (result, signature.result)
    is_harmless = VOID in results and not any(isinstance(type_, AggregateType) for type_ in results)
    if given[: len(wanted)] != wanted or (result is not signature.result and not is_harmless):
        raise Fault(f"this call does not match the parameters and result of @{spell(callee.name)}")


class _Listed(Arguments):
    def __init__(self, args: list[Argument]) -> None:
        self._args: Iterator[tuple[int, Argument]] = enumerate(args, start=1)

    def _next(self, kinds: type[Type] | tuple[type[Type], ...], wanted: Type) -> Datum:
        position, (datum, type_, _) = next(self._args, (0, (0, VOID, PLAIN)))
        if not position:
            raise Fault("the C library needs more arguments than this call gives")
        if isinstance(type_, AggregateType) and isinstance(datum, tuple) and isinstance(wanted, FloatType):
            parts = [(position, (part, type_.member(n), PLAIN)) for n, part in enumerate(datum)]
            self._args = chain(parts, self._args)  # of a complex number
            return self._next(kinds, wanted)
        if not isinstance(type_, kinds) or (isinstance(wanted, FloatType) and type_ is not wanted):
            raise Fault(f"the C library reads argument {position} as {wanted}, but it is {type_}")
        if datum is POISON or (isinstance(type_, ByteType) and isinstance(datum, int) and datum >> HIGH):
            raise Fault(f"the C library was given poison as argument {position}")
        return datum

    def integer(self, type_: Type) -> int:
        datum = self._next((IntType, ByteType, type(PTR)), type_)
        assert isinstance(datum, int)
        return datum if type_ is PTR else datum & type_.mask

    def real(self, type_: Type) -> float:
        datum = self._next(FloatType, type_)
        assert isinstance(datum, float)
        return datum
