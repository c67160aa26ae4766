"""A call from Python: its arguments go in, and a `Result` comes out."""

from __future__ import annotations

import numbers
import re
from array import array
from collections.abc import Sequence

from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.origin.prototype import bind, has_result_place
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, POISON, Datum, all_poison
from irnb.ir.signature import Param
from irnb.ir.types import I1, PTR, AggregateType, ByteType, FloatType, IntType, StructType, Type, VectorType
from irnb.ir.values import fits, to_signed
from irnb.runtime.arguments import TypedCall, briefly, check_count, pointer_hint, unwrapped
from irnb.runtime.buffers import Buffers
from irnb.runtime.process import Exit, Fault, Process, Result, trap_at
from irnb.support.diagnostics import Error, Trap
from irnb.support.names import encode, spell


def run_function(
    process: Process, name: str, args: Sequence[object], argv: Sequence[str] | None = None
) -> Result:
    """`argv`, without the program's name, takes the place of `args` for a C `main`. It closes the process."""
    try:
        call = PythonCall(process, name, args, argv)
        try:
            value = call.value(process.call(call.func.name, call.data))
        except Exit as exited:
            value, process.exited = exited.status, True
        except Trap as trap:
            trap.files = process.finish()
            trap.stdout = process.stdout.decode("utf-8", "replace")
            process.explain(
                trap, lambda again: again.call(call.func.name, PythonCall(again, name, args, argv).data)
            )
            raise
        call.write_back()
        return process.result(value)
    except Fault as fault:
        raise trap_at(None, fault) from None
    finally:
        process.close()


def callable_function(module: Module, name: str) -> Function:
    func = module[name]
    if func.is_external:
        raise Error(f"@{spell(func.name)} is only declared, so it cannot be run")
    return func


def to_python(datum: Datum | None, type_: Type) -> object:
    """Integers come back signed, an i1 as a bool, and bytes with any poison bit as `POISON`."""
    if isinstance(datum, tuple):
        assert isinstance(type_, AggregateType)
        return tuple(to_python(member, type_.member(n)) for n, member in enumerate(datum))
    if not isinstance(datum, int):
        return datum
    if isinstance(type_, ByteType) and datum >> HIGH:
        return POISON
    return bool(datum) if type_ is I1 else to_signed(datum & LOW_MASK, type_.bits)


class PythonCall:
    """`data` is the arguments, with what they point at placed in the process.

    A function from C or the place language takes and gives values of its source types. The methods
    here that read arguments are the rule for plain IR, which has no signs and no pointees.
    """

    def __init__(
        self,
        process: Process,
        name: str,
        args: Sequence[object],
        argv: Sequence[str] | None = None,
        in_place: bool = False,
    ) -> None:
        self.process, self.func = process, callable_function(process.module, name)
        self.types = [param.type for param in self.func.signature.params]
        self._buffers = Buffers(process, args, in_place)
        self._typed: TypedCall | None = None
        self._result_room = 0
        if self._wants_command_line(args, argv):
            self.data = self._command_line(argv or [])
        elif (binding := bind(self.func)) is not None:
            self._typed = TypedCall(self._buffers, self.func, binding)
            self.data = self._typed.arguments(args)
        else:
            self.data = self._arguments(args)

    @property
    def allocated(self) -> list[int]:
        return self._buffers.allocated

    def value(self, returned: Datum | None) -> object:
        if self._typed is not None:
            return self._typed.value(returned)
        if not self._result_room:
            return to_python(returned, self.func.signature.result)
        type_ = self.func.signature.params[0].pointee
        return to_python(self.process.load(self._result_room, type_), type_)

    def write_back(self) -> None:
        if self._typed is not None:
            self._typed.write_back()
        self._buffers.write_back()

    def _wants_command_line(self, args: Sequence[object], argv: Sequence[str] | None) -> bool:
        is_main = len(self.types) >= 2 and isinstance(self.types[0], IntType) and set(self.types[1:]) == {PTR}
        if argv is not None and (args or (self.types and not is_main)):
            raise Error("argv is for a function like main(i32, ptr), and takes the place of other arguments")
        return is_main and not args and (argv is not None or self.func.name == "main")

    def _command_line(self, argv: Sequence[str]) -> list[Datum]:
        if isinstance(argv, str):
            raise Error("argv is a list of strings", hint=f"write argv=[{argv!r}]")
        size = self.process.layout.size(PTR)
        words = [self._buffers.place(encode(str(word)) + b"\0") for word in (self.func.name, *argv)]
        table = self._buffers.place(bytes(size * (len(words) + 1)))
        for n, word in enumerate(words):
            self.process.store(table + n * size, PTR, word)
        return [len(words), table, *[table + len(words) * size] * (len(self.types) - 2)]

    def _arguments(self, args: Sequence[object]) -> list[Datum]:
        params, data = list(self.func.signature.params), list[Datum]()
        if has_result_place(self.func) and len(args) != len(params):
            self._result_room = self._buffers.place(bytes(self.process.layout.size(params.pop(0).pointee)))
            data.append(self._result_room)
        check_count(self.func, args, len(params))
        for position, (arg, param) in enumerate(zip(args, params, strict=True), start=1):
            data.append(self._argument(arg, param, position))
        return data

    def _argument(self, arg: object, param: Param, position: int) -> Datum:
        """A place may be given as memory, or as the value that it is to hold."""
        if not param.mode:
            return self._datum(arg, param.type, position)
        size = self.process.layout.size(param.pointee)
        if isinstance(arg, str | numbers.Number) or not (
            hasattr(arg, "nbytes") or isinstance(arg, bytes | bytearray | array)
        ):
            pointer = self._buffers.place(bytes(size))
            self.process.store(pointer, param.pointee, self._datum(arg, param.pointee, position))
            return pointer
        placed = self._datum(arg, PTR, position)
        if (given := memoryview(arg).nbytes) < size:  # type: ignore[arg-type]
            raise Error(
                f"argument {position} of @{spell(self.func.name)} is {param.pointee}, of {size} bytes,"
                f" but has only {given}"
            )
        return placed

    def _datum(self, arg: object, type_: Type, position: int) -> Datum:
        if arg is POISON:
            return all_poison(type_)
        arg = arg if type_ is PTR else unwrapped(arg)
        if isinstance(type_, VectorType) and hasattr(arg, "tolist"):  # a NumPy array
            arg = arg.tolist()
        if isinstance(type_, StructType) and isinstance(arg, dict) and set(arg) == set(type_.field_names):
            arg = [arg[name] for name in type_.field_names]
        if isinstance(type_, AggregateType):
            if isinstance(arg, list | tuple) and len(arg) == len(type_):
                return tuple(self._datum(member, type_.member(n), position) for n, member in enumerate(arg))
        elif isinstance(type_, FloatType):
            if isinstance(arg, numbers.Integral | float):
                return floats.nearest(arg if isinstance(arg, float) else int(arg), type_.bits)
        elif isinstance(arg, numbers.Integral):
            if fits(int(arg), width := self.process.layout.bits(type_)):
                return int(arg) & ((1 << width) - 1)
        elif type_ is PTR and (pointer := self._pointer(arg)) is not None:
            return pointer
        message = f"argument {position} of @{spell(self.func.name)} is {type_}, and cannot be {briefly(arg)}"
        raise Error(message, hint=pointer_hint(arg) if type_ is PTR else "")

    def _pointer(self, arg: object) -> int | None:
        if arg is None:
            return 0
        if isinstance(arg, str | bytes):
            return self._buffers.place((encode(arg) if isinstance(arg, str) else arg) + b"\0")
        try:
            view = memoryview(arg)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return None
        if not view.c_contiguous or "O" in re.sub(":[^:]*:", "", view.format):  # fields' names aside
            raise Error(
                "an array must hold plain numbers, next to each other", hint="use numpy.ascontiguousarray"
            )
        return self._buffers.share(arg, view)
