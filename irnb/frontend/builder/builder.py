"""`irnb.Builder`: functions, control flow, calls and memory."""

from __future__ import annotations

import contextlib
import linecache
import numbers
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

from irnb.frontend.builder.expressions import (
    Expr,
    Operand,
    TypeName,
    Variable,
    apply,
    constant,
    exactly,
    require_signed,
    scalar,
    value_of,
    value_type,
)
from irnb.frontend.builder.flow import Flow, Loop
from irnb.frontend.callees import implied_attributes
from irnb.ir import ops
from irnb.ir.checks.verifier import check
from irnb.ir.edit.cursor import op_named
from irnb.ir.function import Function
from irnb.ir.module import Global, Module
from irnb.ir.signature import Param, Signature
from irnb.ir.types import F32, F64, I1, I8, I32, I64, PTR, VOID, IntType, Type, array_of
from irnb.ir.values import Symbol, Value, symbol
from irnb.support.diagnostics import Error, Location, Source, did_you_mean
from irnb.support.names import encode


class Builder:
    """Builds a module in the sea form, folding each computation and sharing equal ones.

    b = irnb.Builder()
    with b.function("magnitude", x="i32", returns="i32") as x:
        with b.if_(x < 0):
            b.ret(-x)
        b.ret(x)
    irnb.run(b.module, "magnitude", -3)
    """

    def __init__(self) -> None:
        self._module = Module()
        self._open: Flow | None = None
        self._sources: dict[str, Source] = {}
        self._strings: dict[bytes, Symbol] = {}

    @property
    def module(self) -> Module:
        """All that has been built, as a verified copy."""
        if self._open is not None:
            raise self._error(f"{self._open.func.name} is not finished", "take b.module after its with block")
        check(self._module)
        return self._module.copy()

    # Functions and data

    @contextmanager
    def function(
        self, name: str, /, returns: TypeName = "void", **params: TypeName
    ) -> Iterator[Expr | tuple[Expr, ...]]:
        """Define a function, or define it anew. Gives its parameter, or a tuple if it has several."""
        if self._open is not None:
            raise self._error(f"{name} cannot be defined inside {self._open.func.name}")
        signature, functions = self._signature(name, params.values(), returns), self._module.functions
        earlier = functions.get(name)
        functions[name] = Function(self._module, name, signature, list(params), (), self._locate())
        self._open = flow = Flow(functions[name], self._locate)
        try:
            values = tuple(Expr(flow, param) for param in flow.func.params)
            yield values[0] if len(values) == 1 else values
            flow.finish()
        except BaseException:
            del functions[name]
            functions.update({name: earlier} if earlier else {})
            raise
        finally:
            self._open, flow.scopes[0].is_open = None, False

    def declare(
        self, name: str, /, *params: TypeName, returns: TypeName = "void", variadic: bool = False
    ) -> None:
        """Declare a function of the C library, or one that is called before it is defined."""
        signature = self._signature(name, params, returns, variadic)
        if name not in self._module:
            self._module.add_function(name, signature, (), implied_attributes(name), self._locate())

    def data(self, name: str, type: TypeName, values: Iterable[int | float]) -> None:  # noqa: A002
        """Define a global array, which `address(name)` points to."""
        element = scalar(type, self._error)
        if not isinstance(name, str) or not name or name in self._module.functions:
            raise self._error(f"{name!r} cannot name an array")
        if not isinstance(values, Iterable):
            raise self._error("the values of an array come as a list", f"write [{values!r}]")
        init = tuple(constant(number, element, self._error) for number in values)
        self._module.globals[name] = Global(name, array_of(element, len(init)), init, location=self._locate())

    def _signature(
        self, name: str, params: Iterable[TypeName], returns: TypeName, variadic: bool = False
    ) -> Signature:
        if not isinstance(name, str) or not name or name in self._module.globals:
            raise self._error(f"{name!r} cannot name a function")
        result = VOID if str(returns) == "void" else value_type(returns, self._error)
        signature = Signature(
            tuple(Param(value_type(type_, self._error)) for type_ in params), result, variadic
        )
        earlier = self._module.functions.get(name)
        if earlier is not None and earlier.signature != signature and self._is_called(name):
            raise self._error(f"{name} is already called, with other parameters or another result")
        if earlier is not None and earlier.signature != signature and earlier.is_external:
            del self._module.functions[name]
        return signature

    def _is_called(self, name: str) -> bool:
        callers = [func for func in self._module if func.name != name]
        return any(symbol(name) in instr.args for func in callers for instr in func.instructions())

    # Values

    def const(self, number: Operand, type: TypeName | None = None) -> Expr:  # noqa: A002
        """A constant. Next to a value, a plain Python number does as well."""
        return Expr(self._flow, value_of(self._flow, number, self._type(type)))

    def variable(self, initial: Operand, type: TypeName | None = None, *, name: str = "") -> Variable:  # noqa: A002
        """A variable, which lasts until its block ends. Its phis get the `name`."""
        flow, type_ = self._flow, self._type(type)
        return Variable(
            flow, exactly(flow, initial, type_, "the variable") if type_ else value_of(flow, initial), name
        )

    def op(self, opcode: str, *operands: Operand, type: TypeName | None = None) -> Expr | None:  # noqa: A002
        """Any opcode that takes plain operands: `op("udiv", a, b)`, `op("add.nsw", a, 1)`."""
        name, *flag_names = str(opcode).split(".")
        op, flags = op_named(name, self._locate()), 0
        for flag in flag_names:
            if flag not in ops.FLAG_NAMES:
                raise self._error(f"unknown flag {flag}", did_you_mean(flag, ops.FLAG_NAMES))
            flags |= ops.FLAG_NAMES[flag]
        value = apply(self._flow, op, operands, self._type(type), flags)
        return None if value is None else Expr(self._flow, value)

    def call(
        self, callee: str | Expr, *args: Operand | str | bytes, returns: TypeName | None = None
    ) -> Expr | None:
        """Call a function by its name, or through a pointer, for which `returns` gives the result.

        A str or bytes passes as a C string. Unnamed arguments are promoted as in C.
        """
        flow = self._flow
        if isinstance(callee, str):
            target: Value = self._symbol(callee, self._module.functions)
            signature = self._module.functions[callee].signature
        else:
            target, signature = value_of(flow, callee, PTR), Signature(result=self._type(returns) or VOID)
        values: list[Value] = []
        for position, arg in enumerate(args):
            if isinstance(arg, str | bytes):
                values.append(self._string(arg))
            elif position < len(signature.params):
                values.append(value_of(flow, arg, signature.params[position].type))
            else:
                values.append(self._promoted(arg) if isinstance(callee, str) else value_of(flow, arg))
        made = flow.cursor().call(target, values, signature.result)
        flow.check(made)
        return None if made.result is None else Expr(flow, made.result)

    def _promoted(self, arg: Operand) -> Value:
        if isinstance(arg, Expr) and (
            arg.type is F32 or (isinstance(arg.type, IntType) and arg.type.bits < 32)
        ):
            arg = arg.to(F64 if arg.type is F32 else I32)
        if not isinstance(arg, numbers.Integral):
            return value_of(self._flow, arg)
        if int(arg) >= 1 << 63:
            raise self._flow.error("this integer would be negative as an i64", 'write b.const(n, "i64")')
        return value_of(self._flow, arg, I32 if -(1 << 31) <= int(arg) < 1 << 31 else I64)

    def _string(self, text: str | bytes) -> Symbol:
        data = (encode(text) if isinstance(text, str) else text) + b"\0"
        if data not in self._strings:
            name = self._module.unused_name("str.0")
            self._module.add_global(Global(name, array_of(I8, len(data)), data, constant=True, internal=True))
            self._strings[data] = symbol(name)
        return self._strings[data]

    def _symbol(self, name: str, known: Iterable[str]) -> Symbol:
        if name not in known:
            raise self._error(
                f"{name} is not declared", did_you_mean(name, known) or "declare it with b.declare"
            )
        return symbol(name)

    # Memory

    def address(self, name: str) -> Expr:
        """The address of a function, or of an array made by `data`."""
        return Expr(self._flow, self._symbol(name, [*self._module.functions, *self._module.globals]))

    def local(self, type: TypeName, count: int = 1, *, name: str = "") -> Expr:  # noqa: A002
        """The address of `count` values on the stack. They are poison until they are stored."""
        element = value_type(type, self._error)
        if not isinstance(count, int) or count < 0:
            raise self._error(
                "the count of a local is a Python int", 'for a size at run time, use b.op("alloca", size)'
            )
        return Expr(
            self._flow, self._flow.func.new_local(element if count == 1 else array_of(element, count), name)
        )

    def load(self, pointer: Expr, type: TypeName, index: Operand = 0) -> Expr:  # noqa: A002
        """Element `index` of the array of `type` that starts at `pointer`."""
        element = value_type(type, self._error)
        value = self._flow.make(ops.LOAD, [self._element(pointer, element, index)], element)
        assert value is not None
        return Expr(self._flow, value)

    def store(self, pointer: Expr, value: Operand, index: Operand = 0) -> None:
        """Write element `index` of the array, of the value's type, that starts at `pointer`."""
        stored = value_of(self._flow, value)
        self._flow.make(ops.STORE, [self._element(pointer, stored.type, index), stored], VOID)

    def _element(self, pointer: Expr, element: Type, index: Operand) -> Value:
        flow = self._flow
        base = Expr(flow, exactly(flow, pointer, PTR, "an address"))
        position = Expr(flow, value_of(flow, index, I64))
        if not isinstance(position.type, IntType):
            raise self._error(f"an index is an integer, not {position.type}")
        return value_of(flow, base + position.to(I64) * self._module.layout.size(element))

    # Control flow

    @contextmanager
    def if_(self, condition: Operand) -> Iterator[None]:
        """A block that runs if the condition, an i1, holds."""
        flow = self._flow
        otherwise = flow.split(self._condition(condition), ("then", "else"))
        with flow.scope("if_"):
            yield
        flow.unjoined = flow.path, otherwise

    @contextmanager
    def else_(self) -> Iterator[None]:
        """A block that runs if that of the `if_` just before it did not."""
        flow = self._flow
        if flow.unjoined is None:
            raise self._error("else_ must come straight after the block of an if_")
        (then, flow.path), flow.unjoined = flow.unjoined, None
        with flow.scope("else_"):
            yield
        flow.join([path for path in (then, flow.path) if path], "endif")

    @contextmanager
    def loop(self, condition: Callable[[], Operand] | None = None) -> Iterator[None]:
        """A block that repeats until `break_`, or while a condition such as `lambda: i < n` holds."""
        if condition is not None and not callable(condition):
            raise self._error("this condition would be computed only once", "put `lambda:` before it")
        flow = self._flow
        with flow.loop("loop") as loop:
            if condition is not None:
                loop.breaks.append(flow.split(self._condition(condition()), ("body", "done")))
            yield

    @contextmanager
    def range(self, start: Operand, stop: Operand | None = None, step: int = 1) -> Iterator[Expr]:
        """A block that runs for each number that Python's `range` would give. Plain bounds are i64."""
        flow = self._flow
        start, stop = (0, start) if stop is None else (start, stop)
        type_ = next((bound.type for bound in (start, stop) if isinstance(bound, Expr)), I64)
        if (
            not isinstance(type_, IntType)
            or not isinstance(step, int)
            or not 0 < abs(step) <= type_.mask >> 1
        ):
            raise self._error(
                "range takes integers, and a step that is a Python int of their width other than 0"
            )
        require_signed(flow, [start, stop], type_)
        counter = Variable(flow, exactly(flow, start, type_, "the counter"), "i")
        end = Expr(flow, exactly(flow, stop, type_, "the counter"))

        def advance() -> None:
            stepped = counter + step
            if abs(step) > 1:  # a step past the end might wrap around
                wraps = counter._made(ops.SADDO, [counter, step])
                stepped = counter._made(ops.SELECT, [wraps, end, stepped])
            counter.set(stepped)

        with flow.loop("range", advance) as loop:
            goes_on = counter < end if step > 0 else counter > end
            loop.breaks.append(flow.split(self._condition(goes_on), ("body", "done")))
            yield counter.get()

    def break_(self) -> None:
        """Leave the innermost loop."""
        self._innermost("break_").breaks.append(self._flow.leave())

    def continue_(self) -> None:
        """Go on to the next turn of the innermost loop."""
        self._innermost("continue_").continues.append(self._flow.leave())

    def ret(self, value: Operand | None = None) -> None:
        """Return from the function."""
        flow = self._flow
        name, result = flow.func.name, flow.func.signature.result
        if (value is None) != (result is VOID):
            hint = 'give b.function a returns="..."' if result is VOID else ""
            raise self._error(
                f"{name} returns {result}, but this ret gives {'none' if value is None else 'a value'}", hint
            )
        flow.cursor().ret(None if value is None else exactly(flow, value, result, f"the result of {name}"))
        flow.leave()

    def trap(self, message: str = "") -> None:
        """Stop the program with an `irnb.Trap`."""
        self._flow.cursor().trap(str(message))
        self._flow.leave()

    def _condition(self, condition: Operand) -> Value:
        value = value_of(self._flow, condition, I1)
        if value.type is not I1:
            raise self._error(
                f"a condition is an i1, but this value is {value.type}", "compare it, as in x != 0"
            )
        return value

    def _innermost(self, keyword: str) -> Loop:
        if not self._flow.loops:
            raise self._error(f"{keyword} must be inside a loop")
        return self._flow.loops[-1]

    # Where we are

    @property
    def _flow(self) -> Flow:
        if self._open is None:
            raise self._error("no function is being built", "put this inside `with b.function(...):`")
        return self._open

    def _type(self, name: TypeName | None) -> Type | None:
        return None if name is None else value_type(name, self._error)

    def _error(self, message: str, hint: str = "") -> Error:
        return Error(message, self._locate(), hint)

    def _locate(self) -> Location | None:
        """The line of Python that called the builder: the source of what it makes."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__", "").startswith(
            (__package__ + ".", contextlib.__name__)
        ):
            frame = frame.f_back
        if frame is None:
            return None
        name = frame.f_code.co_filename
        if name not in self._sources:
            self._sources[name] = Source(name, "".join(linecache.getlines(name)))
        line = linecache.getline(name, frame.f_lineno).rstrip()
        return Location(
            self._sources[name], frame.f_lineno, len(line) - len(line.lstrip()) + 1, len(line.lstrip())
        )
