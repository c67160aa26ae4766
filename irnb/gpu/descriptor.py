"""The parts of a kernel descriptor: plain data that anyone may build, store and compare.

Nothing here checks anything. `verifier.resolve` does, and gives the `tree.Tree` that the rest works on.
"""

from __future__ import annotations

import builtins
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Protocol, TypeAlias, runtime_checkable

from irnb.ir.semantics import floats
from irnb.ir.values import to_signed
from irnb.support.diagnostics import Error, Location


class DataType(StrEnum):
    """A value is one of the first four. Vectors are elements of buffers, read a component at a time."""

    U32 = auto()
    I32 = auto()
    F32 = auto()
    BOOL = auto()
    VEC2_U32 = "vec2u"
    VEC2_I32 = "vec2i"
    VEC2_F32 = "vec2f"
    VEC3_U32 = "vec3u"
    VEC3_I32 = "vec3i"
    VEC3_F32 = "vec3f"
    VEC4_U32 = "vec4u"
    VEC4_I32 = "vec4i"
    VEC4_F32 = "vec4f"

    @property
    def components(self) -> int:
        return int(self.value[3]) if self.value.startswith("vec") else 1

    @property
    def scalar(self) -> DataType:
        return DataType(self.value[4] + "32") if self.components > 1 else self


class MemoryClass(StrEnum):
    GLOBAL = auto()
    CONSTANT = auto()
    UNIFORM = auto()
    SHARED = auto()
    SCRATCH = auto()


class BindingVisibility(StrEnum):
    READ_ONLY = auto()
    WRITE_ONLY = auto()
    READ_WRITE = auto()


class MemoryOrdering(StrEnum):
    """What a barrier asks for. Every barrier gives the strongest, within its workgroup."""

    RELAXED = auto()
    ACQUIRE = auto()
    RELEASE = auto()
    ACQ_REL = auto()
    SEQ_CST = auto()


class BinOp(StrEnum):
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    MOD = auto()
    WRAPPING_ADD = auto()
    WRAPPING_SUB = auto()
    BIT_AND = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    SHL = auto()
    SHR = auto()
    EQ = auto()
    NE = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()
    AND = auto()
    OR = auto()
    MIN = auto()
    MAX = auto()


class UnOp(StrEnum):
    NEGATE = auto()
    BIT_NOT = auto()
    LOGICAL_NOT = auto()
    POPCOUNT = auto()
    CLZ = auto()
    CTZ = auto()
    REVERSE_BITS = auto()
    ABS = auto()
    FLOOR = auto()
    CEIL = auto()
    ROUND = auto()
    TRUNC = auto()
    SQRT = auto()
    COS = auto()
    SIN = auto()


class AtomicOp(StrEnum):
    ADD = "atomic_add"
    AND = "atomic_and"
    OR = "atomic_or"
    XOR = "atomic_xor"
    MIN = "atomic_min"
    MAX = "atomic_max"
    EXCHANGE = "atomic_exchange"
    COMPARE_EXCHANGE = "atomic_compare_exchange"


class KernelOpKind(StrEnum):
    """`shapes.SHAPES` says what the operands of each are."""

    LITERAL = auto()
    COPY = auto()
    LOCAL_INVOCATION_ID = auto()
    GLOBAL_INVOCATION_ID = auto()
    WORKGROUP_ID = auto()
    SUBGROUP_LOCAL_ID = auto()
    SUBGROUP_SIZE = auto()
    BUFFER_LENGTH = auto()
    LOAD_GLOBAL = auto()
    LOAD_SHARED = auto()
    LOAD_CONSTANT = auto()
    STORE_GLOBAL = auto()
    STORE_SHARED = auto()
    BIN_OP = auto()
    UN_OP = auto()
    CAST = auto()
    FMA = auto()
    SELECT = auto()
    ATOMIC = auto()
    IF_THEN = auto()
    IF_THEN_ELSE = auto()
    FOR_LOOP = auto()
    LOOP_INDEX = auto()
    LOOP_CARRIER_INIT = auto()
    LOOP_CARRIER = auto()
    LOOP_CARRIER_END = auto()
    BLOCK = auto()
    REGION = auto()
    BARRIER = auto()
    RETURN = auto()


Detail: TypeAlias = BinOp | UnOp | AtomicOp | DataType | MemoryOrdering | str | int | None


@dataclass(frozen=True, slots=True)
class LiteralValue:
    """A constant, held as its bits, so that 0.0 and -0.0 differ and a NaN equals itself."""

    type: DataType
    bits: int

    @staticmethod
    def u32(value: int) -> LiteralValue:
        return _integer(DataType.U32, value, 0)

    @staticmethod
    def i32(value: int) -> LiteralValue:
        return _integer(DataType.I32, value, -(1 << 31))

    @staticmethod
    def f32(value: float) -> LiteralValue:
        if isinstance(value, int):
            value = floats.from_integer(value, 32)
        elif not isinstance(value, numbers.Real):
            raise Error(f"{value!r} is not an f32")
        return LiteralValue(DataType.F32, floats.to_bits(float(value), 32))

    @staticmethod
    def bool(value: builtins.bool) -> LiteralValue:
        if value not in (False, True):
            raise Error(f"{value!r} is not a bool")
        return LiteralValue(DataType.BOOL, int(value))

    @property
    def value(self) -> int | float:
        if self.type is DataType.F32:
            return floats.from_bits(self.bits, 32)
        if self.type is DataType.BOOL:
            return self.bits != 0
        return to_signed(self.bits, 32) if self.type is DataType.I32 else self.bits

    def __repr__(self) -> str:
        value = self.value
        return (
            f"LiteralValue.{self.type}({floats.shortest(value, 32) if isinstance(value, float) else value})"
        )


def _integer(type_: DataType, value: object, least: int) -> LiteralValue:
    if not isinstance(value, numbers.Integral) or not least <= int(value) < least + (1 << 32):
        shown = "this number" if isinstance(value, int) and value.bit_length() > 99 else repr(value)
        raise Error(f"{shown} does not fit in {type_}")
    return LiteralValue(type_, int(value) & 0xFFFFFFFF)


@dataclass(slots=True)
class KernelOp:
    """`detail` completes the kind: which `BinOp`, a cast's type, a loop's variable, a component.

    `name` and `location` say how and where the text spelled it, and do not count in comparisons.
    """

    kind: KernelOpKind
    operands: list[int] = field(default_factory=list)
    result: int | None = None
    detail: Detail = None
    name: str = field(default="", compare=False, repr=False, kw_only=True)
    location: Location | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(slots=True)
class KernelBody:
    """Ops in order. Its result ids, child indices and literal pool are its own."""

    ops: list[KernelOp] = field(default_factory=list)
    child_bodies: list[KernelBody] = field(default_factory=list)
    literals: list[LiteralValue] = field(default_factory=list)


@dataclass(slots=True)
class BindingSlot:
    """One buffer. An `element_count` of None means that it is sized when the kernel runs."""

    slot: int
    element_type: DataType
    element_count: int | None
    memory_class: MemoryClass
    visibility: BindingVisibility
    name: str
    location: Location | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(slots=True)
class BindingLayout:
    slots: list[BindingSlot] = field(default_factory=list)


@dataclass(slots=True, init=False)
class Dispatch:
    """The shape of one workgroup: `Dispatch.new(8, 8, 1)`, `Dispatch(8, 8)` or `Dispatch((8, 8, 1))`."""

    workgroup_size: tuple[int, ...]

    def __init__(self, workgroup_size: int | Sequence[int], *rest: int) -> None:
        sizes = (*workgroup_size, *rest) if isinstance(workgroup_size, Sequence) else (workgroup_size, *rest)
        self.workgroup_size = sizes + (1,) * (3 - len(sizes))

    @staticmethod
    def new(x: int, y: int = 1, z: int = 1) -> Dispatch:
        return Dispatch(x, y, z)


@runtime_checkable
class Kernel(Protocol):
    """The fields of a `KernelDescriptor`, for the code on which its methods are built."""

    id: str
    bindings: BindingLayout
    dispatch: Dispatch
    body: KernelBody


KernelFields: TypeAlias = tuple[str, BindingLayout, Dispatch, KernelBody]


def bodies_of(descriptor: Kernel) -> Iterator[KernelBody]:
    pending = [descriptor.body]
    while pending:
        body = pending.pop()
        yield body
        pending += reversed(body.child_bodies)
