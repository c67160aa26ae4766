"""LLVM's types, and what stands for each in registers, in calls and in memory."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Final

from irnb.frontend.llvm.scanner import Scanner, name_of
from irnb.ir.checks.typecheck import MAX_LEAVES
from irnb.ir.layout import MAX_ALIGN, align_up
from irnb.ir.module import Module
from irnb.ir.types import (
    F32,
    F64,
    I8,
    I64,
    PTR,
    SCALARS,
    VOID,
    ArrayType,
    IntType,
    StructType,
    Type,
    array_of,
    int_type,
    struct_of,
)
from irnb.support.diagnostics import Error, Source, did_you_mean
from irnb.support.source import MAX_NESTING

MAX_BITS: Final = 1024
MAX_LANES: Final = 4096
_VECTOR_NAME = re.compile(r"vector\.\d+x\w+")
_SIZED = re.compile(r"[ib][1-9][0-9]{0,7}")
_FOREIGN_FLOATS: Final = {
    "x86_fp80": ("long double (x86_fp80)", 16),
    "fp128": ("long double (fp128)", 16),
    "ppc_fp128": ("long double (ppc_fp128)", 16),
    "half": ("half-precision floats", 2),
    "bfloat": ("bfloat", 2),
}
_NOT_VALUES: Final = ("label", "metadata", "token", "x86_mmx", "x86_amx", "opaque")
_POINTER_SUFFIXES: Final = frozenset({"*", "(", "addrspace"})
_NAMED: Final = {"ptr": PTR, "float": F32, "double": F64, "void": VOID}


class Kind(Enum):
    SCALAR = auto()
    WIDE = auto()  # an integer of more than 64 bits; its members are its limbs, lowest first
    VECTOR = auto()
    ARRAY = auto()
    STRUCT = auto()


@dataclass(slots=True, eq=False)
class LlvmType:
    """`value` holds it in a register, `passed` in a call, and `storage` lays it out in memory.

    A type with a `refusal` can have room made for it, but no value.
    """

    text: str
    kind: Kind
    size: int
    align: int
    value: Type
    passed: Type
    storage: Type
    members: tuple[LlvmType, ...] = ()  # of an array or vector, only one
    offsets: tuple[int, ...] = ()
    length: int = 0
    refusal: str = ""
    depth: int = 0
    holds_wide: bool = False  # whether it is, or has in it, an integer of more than 64 bits

    @property
    def is_integer(self) -> bool:
        return self.kind is Kind.WIDE or isinstance(self.value, IntType)

    @property
    def lane(self) -> LlvmType:
        """The element of a vector. Anything else is its own."""
        return self.members[0] if self.kind is Kind.VECTOR else self

    @property
    def lane_count(self) -> int:
        return self.length if self.kind is Kind.VECTOR else 0

    @property
    def is_bit_packed(self) -> bool:
        """Whether it is a vector whose lanes lie closer than those of an array, as in `<8 x i1>`."""
        lane = self.lane
        return self.kind is Kind.VECTOR and lane.value is not PTR and width(lane.value) != 8 * lane.size

    def member(self, index: int) -> LlvmType:
        return self.members[index if self.offsets else 0]

    def offset(self, index: int) -> int:
        return self.offsets[index] if self.offsets else index * self.members[0].size


def integer_type(bits: int) -> Type:
    """What holds an integer of any width. Only the top limb may be narrower than 64 bits."""
    if bits <= 64:
        return int_type(bits)
    return struct_of([I64] * ((bits - 1) // 64) + [int_type((bits - 1) % 64 + 1)])


def width(type_: Type) -> int:
    """The bits of a scalar, or of all limbs or lanes together."""
    return sum(map(width, type_.fields)) if isinstance(type_, StructType) else type_.bits


def vector_type(lane: Type, length: int) -> StructType:
    """What holds a vector: a struct of its lanes, with a name such as `vector.4xi32` that says so."""
    return struct_of([lane] * length, f"vector.{length}x{lane if lane.bits else f'i{width(lane)}'}")


def is_vector(type_: Type) -> bool:
    return isinstance(type_, StructType) and _VECTOR_NAME.fullmatch(type_.name) is not None


def holds_vector(type_: Type) -> bool:
    if isinstance(type_, StructType) and type_.leaves:
        return is_vector(type_) or any(map(holds_vector, set(type_.fields)))
    return isinstance(type_, ArrayType) and holds_vector(type_.element)


def starts_type(word: str) -> bool:
    return (
        word[0] in "%[{<"
        or word in _NAMED
        or word in _FOREIGN_FLOATS
        or word in _NOT_VALUES
        or _SIZED.fullmatch(word) is not None
    )


class TypeReader(Scanner):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.module = Module()
        self.wide_align = 16
        self.type_definitions: dict[str, int] = {}  # where the text of each named type starts
        self._types: dict[str, LlvmType] = {}
        self._unfinished: set[str] = set()
        self._broken: dict[str, Error] = {}  # so that each is tried only once

    def value_type(self) -> LlvmType:
        """A type that registers can hold."""
        start = self.position
        type_ = self._types.get(self.words[start])
        if type_ is None or self.words[start + 1] in _POINTER_SUFFIXES:
            type_ = self.type()
        else:
            self.position += 1
        if type_.refusal or type_.value is VOID:
            self.require_value(type_, start)
        return type_

    def require_value(self, type_: LlvmType, start: int) -> None:
        back = self.position - start
        if type_.refusal:
            raise self.unsupported(type_.refusal, back=back)
        if type_.value is VOID:
            raise self.error("there is no value of type void", back=back)

    def type(self) -> LlvmType:
        words = self.words
        type_ = self._types.get(words[self.position])
        if type_ is not None:
            self.position += 1
        elif words[self.position][0] == "%" and words[self.position + 1] == "*":
            self.position += 1  # not looked up: a struct may point to itself
            type_ = self.simple("ptr")
        else:
            with self.nested():
                type_ = self._new_type()
        # Before LLVM 15 a pointer said what it points to, as in `i32 (i8*)*`.
        while (word := words[self.position]) in _POINTER_SUFFIXES:
            if word == "addrspace":
                self.address_space()
                continue
            start = self.position
            self.skip_group()
            if word == "(" and not self.accept("*"):
                self.position = start
                break
            type_ = self.simple("ptr")
        return type_

    def address_space(self) -> None:
        if self.words[self.position + 2] != "0":
            raise self.unsupported("address spaces")
        self.position += 1
        self.skip_group()

    def simple(self, word: str) -> LlvmType:
        """The type that one word names."""
        if word not in self._types:
            self._types[word] = self._new_simple(word)
        return self._types[word]

    def _new_simple(self, word: str) -> LlvmType:
        layout = self.module.layout
        if word in _FOREIGN_FLOATS:
            what, size = _FOREIGN_FLOATS[word]
            if word == "x86_fp80" and layout.max_align == 4:
                return _refused(word, what, 12, 4)
            return _refused(word, what, size, size)
        if word in _NOT_VALUES:
            return _refused(word, f"values of type {word}", 0, 1)
        scalar = _NAMED.get(word) or SCALARS.get(word)
        if scalar is not None:
            return LlvmType(
                word, Kind.SCALAR, layout.size(scalar), layout.align(scalar), scalar, scalar, scalar
            )
        bits = int(word[1:])
        size = align_up((bits + 7) // 8, self.wide_align)
        if word[0] == "b" or bits > MAX_BITS:
            what = "byte types of more than 64" if word[0] == "b" else f"integers of more than {MAX_BITS}"
            return _refused(word, f"{what} bits ({word})", size, self.wide_align)
        limbs = tuple(self.simple(f"i{min(64, bits - low)}") for low in range(0, bits, 64))
        offsets, value = tuple(range(0, 8 * len(limbs), 8)), integer_type(bits)
        storage = array_of(I8, size)
        return LlvmType(
            word,
            Kind.WIDE,
            size,
            self.wide_align,
            value,
            value,
            storage,
            limbs,
            offsets,
            len(limbs),
            holds_wide=True,
        )

    def _new_type(self, name: str = "") -> LlvmType:
        word = self.next
        if not starts_type(word):
            raise self.expected("a type", did_you_mean(word, [*_NAMED, "i32", "i64"]))
        self.position += 1
        if word[0] == "%":
            return self._named(word)
        if word == "{" or (word == "<" and self.accept("{")):
            members = [self._member() for _ in self.listed("}")]
            if word == "<":
                self.expect(">")
            return self._checked(self.struct(members, name, packed=word == "<"))
        if word not in ("[", "<"):
            return self.simple(word)
        if self.next == "vscale":
            raise self.unsupported("scalable vectors")
        length = self.count()
        self.expect("x")
        element = self._member()
        self.expect("]" if word == "[" else ">")
        return self._checked(self.array(element, length)) if word == "[" else self.vector(element, length)

    def _member(self) -> LlvmType:
        type_ = self.type()
        if type_.text == "void":
            raise self.error("nothing can hold a void", back=1)
        return type_

    def _checked(self, type_: LlvmType) -> LlvmType:
        if type_.depth > MAX_NESTING:
            raise self.error(f"this type is nested more than {MAX_NESTING} deep", back=1)
        return type_

    def _named(self, word: str) -> LlvmType:
        name = name_of(word)
        if name not in self.type_definitions:
            raise self.error(f"unknown type {word}", did_you_mean(name, self.type_definitions, "%"), back=1)
        if name in self._broken:
            raise self._broken[name].with_traceback(None)
        if name in self._unfinished:
            raise self.error(f"the type {word} holds itself", back=1)
        self._unfinished.add(name)
        try:
            with self.looking_at(self.type_definitions[name]):
                type_ = self._new_type(name) if self.next in ("{", "<") else self.type()
        except Error as error:
            self._broken[name] = error
            raise
        finally:
            self._unfinished.remove(name)
        self._types[word] = type_
        return type_

    def array(self, element: LlvmType, length: int) -> LlvmType:
        text = f"[{length} x {element.text}]"
        if text not in self._types:
            value, passed, storage = (
                array_of(t, length) for t in (element.value, element.passed, element.storage)
            )
            self._types[text] = LlvmType(
                text, Kind.ARRAY, element.size * length, element.align, value, passed, storage,
                (element,), (), length, element.refusal or _too_many(value, length), element.depth + 1,
                element.holds_wide,
            )  # fmt: skip
        return self._types[text]

    def vector(self, element: LlvmType, length: int) -> LlvmType:
        text = f"<{length} x {element.text}>"
        if text not in self._types:
            if not length or element.kind not in (Kind.SCALAR, Kind.WIDE):
                raise self.error(f"a vector has at least one lane, and lanes are scalars: {text}", back=1)
            self._types[text] = self._new_vector(text, element, length)
        return self._types[text]

    def _new_vector(self, text: str, element: LlvmType, length: int) -> LlvmType:
        bits = 8 * element.size if element.refusal or element.value is PTR else width(element.value)
        size = 1 << max(0, (bits * length + 7) // 8 - 1).bit_length()
        align = min(size, MAX_ALIGN)
        if element.refusal or length > MAX_LANES:
            return _refused(text, element.refusal or f"vectors of more than {MAX_LANES} lanes", size, align)
        value = passed = vector_type(element.value, length)
        abi = self.module.abi
        if (abi == "x86_64" and text == "<2 x float>") or (
            abi == "aarch64" and bits * length == 64 and bits >= 8
        ):
            # C passes these in one float register. The struct keeps it counting as an aggregate.
            passed = value if element.value is PTR else struct_of([F64])
        is_packed = bits != 8 * element.size
        storage = array_of(I8, size) if is_packed else array_of(element.storage, size // element.size)
        return LlvmType(
            text, Kind.VECTOR, size, align, value, passed, storage,
            (element,), (), length, _too_many(value, length), 1, element.holds_wide,
        )  # fmt: skip

    def struct(self, members: list[LlvmType], name: str = "", packed: bool = False) -> LlvmType:
        text = (
            "%" + name
            if name
            else "<" * packed + "{" + ", ".join(m.text for m in members) + "}" + ">" * packed
        )
        if not name and text in self._types:
            return self._types[text]
        end, align, offsets = 0, 1, []
        for member in members:
            offsets.append(end if packed else align_up(end, member.align))
            end, align = offsets[-1] + member.size, 1 if packed else max(align, member.align)
        size = align_up(end, align)
        if all(member.value is member.storage for member in members):
            value = passed = storage = struct_of([member.value for member in members], name, packed=packed)
        else:
            # Our own layout would differ, so each member is followed by its padding, if only of 0 bytes.
            fields: list[Type] = []
            for member, offset, following in zip(members, offsets, [*offsets[1:], size], strict=True):
                fields += [member.storage, array_of(I8, following - offset - member.size)]
            storage = struct_of(fields, name, packed=True)
            value, passed = struct_of(m.value for m in members), struct_of(m.passed for m in members)
        if name:
            self.module.structs[name] = storage
        refusal = next((m.refusal for m in members if m.refusal), "") or _too_many(value, len(members))
        depth = 1 + max((member.depth for member in members), default=0)
        made = LlvmType(
            text, Kind.STRUCT, size, align, value, passed, storage,
            tuple(members), tuple(offsets), len(members), refusal, depth, any(m.holds_wide for m in members),
        )  # fmt: skip
        if not name:
            self._types[text] = made
        return made


def _refused(text: str, what: str, size: int, align: int) -> LlvmType:
    return LlvmType(text, Kind.SCALAR, size, align, I8, I8, array_of(I8, size), refusal=what)


def _too_many(value: Type, members: int) -> str:
    return f"values of more than {MAX_LEAVES} scalars" if max(value.leaves, members) > MAX_LEAVES else ""
