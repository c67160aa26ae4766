"""External functions that the user gives as Python callables."""

from __future__ import annotations

import numbers
from collections.abc import Mapping

from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.origin import source_types
from irnb.ir.origin.prototype import bind, is_scalar, parameter_types, result_type
from irnb.ir.origin.source_types import Boolean, Integer, SourceType
from irnb.ir.origin.source_values import scalar_value
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import LOW_MASK
from irnb.ir.signature import Signature
from irnb.ir.types import I1, PTR, VOID, AggregateType, FloatType, Type
from irnb.ir.values import fits, to_signed
from irnb.runtime.arguments import unwrapped
from irnb.runtime.process import Arguments, Exit, Fault, Process
from irnb.support.diagnostics import Error
from irnb.support.names import decode, spell


class Pointer(int):
    """An address in the running program, through which its memory is reached during the call."""

    _process: Process | None
    _full: int  # on the interpreter, with the object that it belongs to

    def __new__(cls, pointer: int, process: Process | None = None) -> Pointer:
        made = super().__new__(cls, pointer & LOW_MASK)
        made._process, made._full = process, pointer
        return made

    def __add__(self, offset: int) -> Pointer:
        return Pointer(self._full + int(offset), self._process)

    def __repr__(self) -> str:
        return hex(self)

    def __reduce__(self) -> tuple[object, ...]:
        return int, (int(self),)

    def read(self, size: int) -> bytes:
        if size < 0:
            raise Error(f"cannot read {size} bytes")
        return self._running().read(self._full, int(size))

    def write(self, data: bytes) -> None:
        self._running().write(self._full, memoryview(data).tobytes())

    def string(self) -> str:
        """The text before the next zero byte."""
        return decode(self._running().c_string(self._full))

    def _running(self) -> Process:
        if self._process is None or self._process.closed:
            raise Error("this pointer belongs to a run that has ended")
        return self._process


def check_externs(module: Module, externs: object) -> None:
    """A name that the module lacks is no mistake: a pass may have removed its last call."""
    if not isinstance(externs, Mapping):
        raise Error("externs must be a dict from names to Python functions")
    for name, function in externs.items():
        if not isinstance(name, str) or not callable(function):
            raise Error(f"externs must map names to Python functions, not {name!r} to {function!r}")
        if module.defines(name) or name in module.globals:
            raise Error(
                f"externs cannot give @{spell(name)}, which is not an external function of the module"
            )
        if name in module.functions and not _is_callable(module.functions[name]):
            raise Error(f"externs cannot give @{spell(name)}, which takes or returns an aggregate")


def _is_callable(func: Function) -> bool:
    """The ABI may have split a small struct into what look like scalars."""
    binding = bind(func)
    slots = () if binding is None else (*binding.params, binding.result)
    return takes_scalars(func.signature) and all(
        is_scalar(s.type) or s.type is source_types.VOID for s in slots
    )


def takes_scalars(signature: Signature) -> bool:
    types = [signature.result, *(param.type for param in signature.params)]
    return not any(isinstance(type_, AggregateType) for type_ in types) and not any(
        param.passing.byval is not None or param.passing.sret for param in signature.params
    )


def call_python(process: Process, name: str, arguments: Arguments) -> int | float | None:
    """The callable is given the declared parameters, as `Result.value` would hold them."""
    func = process.module.functions[name]
    signature = func.signature
    args = [_argument(process, param.type, arguments) for param in signature.params]
    for number, declared in enumerate(parameter_types(func)):
        if isinstance(declared, Integer) and declared.sign == "unsigned":
            args[number] = scalar_value(args[number], declared)
    try:
        result = unwrapped(process.journal.ask(process.world.externs[name], *args))
    except (Fault, Exit):
        raise
    except Exception as problem:
        raise Fault(f"the Python function for @{spell(name)} raised {problem!r}") from problem
    type_ = signature.result
    if type_ is VOID:
        return None
    if isinstance(type_, FloatType):
        if isinstance(result, numbers.Real):
            return floats.nearest(result if isinstance(result, int) else float(result), type_.bits)
    elif type_ is PTR and (result is None or isinstance(result, Pointer)):
        return 0 if result is None else result._full
    elif isinstance(result, numbers.Integral) and _fits(int(result), result_type(func)):
        bits = int(result) & type_.mask
        return to_signed(bits, type_.bits) if signature.result_passing.extend == "signext" else bits
    raise Fault(
        f"the Python function for @{spell(name)} returned {result!r:.60}, which is no {result_type(func)}"
    )


def _fits(number: int, type_: SourceType) -> bool:
    if isinstance(type_, Integer):
        return type_.least <= number <= type_.most
    return number in (0, 1) if isinstance(type_, Boolean) else fits(number, 8 * type_.size)


def _argument(process: Process, type_: Type, arguments: Arguments) -> object:
    if isinstance(type_, FloatType):
        return arguments.real(type_)
    bits = arguments.integer(type_)
    return (
        Pointer(bits, process) if type_ is PTR else bool(bits) if type_ is I1 else to_signed(bits, type_.bits)
    )
