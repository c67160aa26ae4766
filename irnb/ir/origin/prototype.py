"""A function as its source declares it, and where each part of that went in its IR signature.

    struct pair f(struct pair p, int n)        struct pair { double d; int i; }
    func @f(%p.0: f64, %p.1: i32, %n: i32) -> {f64, i32}                  on x86_64
    func @f(%p: [i64; 2], %n: i32) -> [i64; 2]                            on AArch64
    func @f(%result: ptr sret, %p.0: f64, %p.1: i32, %n: i32)             on x86

clang has made these choices already, so `bind` only recognizes them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from irnb.ir.abi import StructPassing, abi_named
from irnb.ir.origin import source_types
from irnb.ir.origin.source_types import Boolean, Integer, Opaque, Pointer, Real, SourceType, leaves, plain
from irnb.ir.types import PTR, VOID, AggregateType, FloatType, IntType, StructType, Type
from irnb.ir.values import Const

if TYPE_CHECKING:
    from irnb.ir.function import Function

_Value = TypeVar("_Value")


class Scope(NamedTuple):
    """The stretch of the source from a variable's name, in its declaration, to the end of its block."""

    start: tuple[int, int]  # a line and a column
    end: tuple[int, int]


@dataclass(frozen=True, slots=True)
class Variable:
    """`holder` is the constant, or the spelling of the local or register, that held it before any pass ran.

    If the variable `is_in_memory`, that is its address, and else its value.
    """

    name: str
    type: SourceType
    holder: str | Const = ""
    is_in_memory: bool = True
    scope: Scope | None = None


@dataclass(frozen=True, slots=True)
class Prototype:
    """`variables` are the named locals and parameters, by what held each before any pass ran.

    A key such as "$x" is a stack slot, or a parameter that is a place. One such as "%x" is a register
    with the value, or with its address if the ABI passes it so. A variable that only names a constant,
    or the value of an earlier variable, has a number for its key.
    """

    params: tuple[Variable, ...]
    result: SourceType
    variables: Mapping[str, Variable] = field(default_factory=dict)


class Lazy(Mapping[str, _Value], Generic[_Value]):
    """A table whose keys are listed, and whose values are made, only when someone looks."""

    def __init__(self, keys: Callable[[], Mapping[str, object]], make: Callable[[str], _Value]) -> None:
        self._keys, self._make = keys, make
        self._made: dict[str, _Value] = {}

    def __getitem__(self, key: str) -> _Value:
        if key not in self._made:
            if key not in self._keys():
                raise KeyError(key)
            self._made[key] = self._make(key)
        return self._made[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())


class Piece(NamedTuple):
    """The IR parameter of this `number` holds a value's bytes from `offset` on."""

    number: int
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Slot:
    """How a parameter or the result travels: in `pieces`, or in memory that parameter `address` points to.

    A result in registers is one piece, whose number means nothing.
    """

    name: str
    type: SourceType
    pieces: tuple[Piece, ...] = ()
    address: int | None = None


@dataclass(frozen=True, slots=True)
class Binding:
    """An IR parameter that no slot mentions is padding."""

    params: tuple[Slot, ...]
    result: Slot


def bind(func: Function) -> Binding | None:
    """None for plain IR, and for a function whose signature has been changed since it was declared."""
    prototype = func.module.prototypes.get(func.name)
    if prototype is None:
        return None
    try:
        return _Binder(func).bind(prototype)
    except _Mismatch:
        return None


def parameter_types(func: Function) -> list[SourceType]:
    """The types of what a call from Python takes. For a place, that is the value which it holds."""
    if (binding := bind(func)) is not None:
        return [slot.type for slot in binding.params]
    params = func.signature.params[1:] if has_result_place(func) else func.signature.params
    return [plain(param.pointee if param.mode else param.type, func.module.layout) for param in params]


def result_type(func: Function) -> SourceType:
    """The type of what a call from Python gives."""
    if (binding := bind(func)) is not None:
        return binding.result.type
    signature = func.signature
    return plain(
        signature.params[0].pointee if has_result_place(func) else signature.result, func.module.layout
    )


def has_result_place(func: Function) -> bool:
    """The place language leaves a large result in a first parameter, `inout $return`."""
    params = func.signature.params
    return bool(params) and params[0].mode == "inout" and func.params[0].name == "return"


def is_scalar(type_: SourceType) -> bool:
    """Whether it fits one register of the IR."""
    return isinstance(type_, Boolean | Real | Pointer) or (isinstance(type_, Integer) and type_.size <= 8)


class _Mismatch(Exception):  # noqa: N818
    """The signature is not one that the prototype could have become."""


class _Binder:
    def __init__(self, func: Function) -> None:
        self._func, self._params = func, func.signature.params
        self._layout, abi = func.module.layout, func.module.abi
        self._structs = None if abi is None else abi_named(abi).struct_passing
        self._left = list(range(len(self._params)))  # the numbers of the IR parameters not yet explained

    def bind(self, prototype: Prototype) -> Binding:
        result = self._result(prototype.result)
        params = tuple(self._param(param.name, param.type) for param in prototype.params)
        if self._left:
            raise _Mismatch
        return Binding(params, result)

    def _result(self, type_: SourceType) -> Slot:
        returned = self._func.signature.result
        if self._params and (self._params[0].passing.sret or has_result_place(self._func)):
            return Slot("", type_, address=self._take())
        if returned is VOID:
            if _has_data(type_):
                raise _Mismatch
            return Slot("", type_)
        if is_scalar(type_):
            return Slot("", _held_by(type_, returned), (Piece(0),))
        if isinstance(type_, Opaque) or not _has_data(type_):
            raise _Mismatch
        offset = _eightbytes(type_)[0] if self._structs is StructPassing.EIGHTBYTES else 0
        return Slot("", type_, (Piece(0, offset),))

    def _param(self, name: str, type_: SourceType) -> Slot:
        if isinstance(type_, Opaque):
            raise _Mismatch
        if self._structs is not None and not _has_data(type_):
            return Slot(name, type_)
        if not self._left:
            raise _Mismatch
        param = self._params[self._left[0]]
        if param.mode or param.passing.byval is not None:
            if type_.size != (self._layout.size(param.pointee) if param.mode else param.passing.byval):
                raise _Mismatch
            return Slot(name, type_, address=self._take())
        if is_scalar(type_):
            return Slot(name, _held_by(type_, param.type), (Piece(self._take()),))
        if self._structs is StructPassing.WHOLE and type_.size > 16 and param.type is PTR:
            return Slot(name, type_, address=self._take())
        return Slot(name, type_, tuple(self._pieces(type_)))

    def _pieces(self, type_: SourceType) -> Iterator[Piece]:
        if self._structs is StructPassing.MEMBERS:  # a struct whose members are words may be passed as those
            offset = 0
            while offset < type_.size:
                yield Piece(number := self._take(), offset)
                offset += max(4, self._layout.size(self._params[number].type))
        elif type_.size == 16 and (pair := self._take_pair(type_)) is not None:
            yield Piece(pair)
        elif self._structs is StructPassing.EIGHTBYTES:
            yield from (Piece(self._take(), offset) for offset in _eightbytes(type_))
        else:
            held = self._params[number := self._take()].type
            if self._structs is None and self._layout.size(held) < type_.size:
                raise _Mismatch
            yield Piece(number)

    def _take_pair(self, type_: SourceType) -> int | None:
        """A 128-bit integer. The LLVM reader may have put padding or a later argument before it."""
        is_split = self._structs is StructPassing.EIGHTBYTES and len(_eightbytes(type_)) == 2
        first = [self._params[number].type for number in self._left[:3]]
        before = 0
        while before < len(first) and not isinstance(first[before], AggregateType):
            before += 1
        if before == len(first) or not isinstance(first[before], StructType):
            return None
        padding = [n for n in self._left[:before] if self._func.params[n].name.partition(".")[0] == "padding"]
        if before - len(padding) > (1 if is_split else 0):
            return None  # the parameters before the pair are this value's own
        pair = self._left[before]
        self._left = [n for n in self._left if n != pair and n not in padding]
        return pair

    def _take(self) -> int:
        if not self._left:
            raise _Mismatch
        return self._left.pop(0)


def _has_data(type_: SourceType) -> bool:
    return type_ is not source_types.VOID and next(leaves(type_), None) is not None


def _eightbytes(type_: SourceType) -> list[int]:
    """The offsets of the 8-byte halves that hold data. On x86_64, each gets a register."""
    if type_.size > 16:
        raise _Mismatch
    spans = [
        (leaf.offset, leaf.offset + ((leaf.shift + leaf.width + 7) // 8 or leaf.type.size))
        for leaf in leaves(type_)
    ]
    return [half for half in (0, 8) if any(start < half + 8 and half < end for start, end in spans)]


def _held_by(type_: SourceType, register: Type) -> SourceType:
    """A register may be wider than its value, as in a definition of the old style."""
    if isinstance(type_, Integer) and isinstance(register, IntType):
        if register.bits >= type_.bits:
            return type_
        if "_BitInt" in type_.name:  # older clangs describe only its size in memory
            return replace(type_, bits=register.bits)
    elif (
        (isinstance(type_, Boolean) and isinstance(register, IntType))
        or (isinstance(type_, Real) and isinstance(register, FloatType) and register.bits >= 8 * type_.size)
        or (isinstance(type_, Pointer) and register is PTR)
    ):
        return type_
    raise _Mismatch
