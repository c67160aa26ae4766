"""The part of the reader that reads types, and lays them out as LLVM does."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

from irnb.frontend.llvm.reader.data_layout import read_data_layout
from irnb.frontend.llvm.reader.scanner import Scanner, name_of
from irnb.frontend.llvm.types import Kind, LlvmType, integer_type, vector_type, width
from irnb.frontend.toolchain import toolchain_for
from irnb.ir.checks.typecheck import MAX_LEAVES
from irnb.ir.layout import MAX_ALIGN, align_up
from irnb.ir.module import Module
from irnb.ir.types import F32, F64, I8, PTR, SCALARS, VOID, FloatType, Type, array_of, struct_of
from irnb.support.diagnostics import Error, did_you_mean
from irnb.support.source import MAX_NESTING

MAX_BITS: Final = 1024
MAX_LANES: Final = 4096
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


def starts_type(word: str) -> bool:
    return (
        word[0] in "%[{<"
        or word in _NAMED
        or word in _FOREIGN_FLOATS
        or word in _NOT_VALUES
        or _SIZED.fullmatch(word) is not None
    )


class TypeReader:
    def __init__(self, text: Scanner, module: Module) -> None:
        self.text, self.module = text, module
        self.data_layout = read_data_layout("", None, None)  # until the module's own has been read
        self.follows_abi = True  # the prover wants each lane and limb passed as it is
        self.definitions: dict[str, int] = {}  # where the text of each named type starts
        self.scalars: dict[str, LlvmType] = {}  # the sound ones that have been met, by their word
        self._types: dict[str, LlvmType] = {}
        self._unfinished: set[str] = set()
        self._broken: dict[str, Error] = {}  # so that each is tried only once

    def value_type(self) -> LlvmType:
        """A type that registers can hold."""
        text = self.text
        start = text.position
        type_ = self._types.get(text.words[start])
        if type_ is None or text.words[start + 1] in _POINTER_SUFFIXES:
            type_ = self.type()
        else:
            text.position += 1
        if type_.refusal or type_.value is VOID:
            self.require_value(type_, start)
        return type_

    def expect(self, what: str, admits: Callable[[LlvmType], bool]) -> LlvmType:
        """As `value_type`, where only some types will do."""
        start, type_ = self.text.position, self.value_type()
        if not admits(type_):
            raise self.text.error(f"expected {what}, not {type_.text}", back=self.text.position - start)
        return type_

    def require_value(self, type_: LlvmType, start: int) -> None:
        text = self.text
        back = text.position - start
        if type_.refusal:
            raise text.unsupported(type_.refusal, back=back)
        if type_.value is VOID:
            raise text.error("there is no value of type void", back=back)

    def type(self) -> LlvmType:
        text = self.text
        words = text.words
        type_ = self._types.get(words[text.position])
        if type_ is not None:
            text.position += 1
        elif words[text.position][0] == "%" and words[text.position + 1] == "*":
            text.position += 1  # not looked up: a struct may point to itself
            type_ = self.simple("ptr")
        else:
            with text.nested():
                type_ = self._new_type()
        # Before LLVM 15 a pointer said what it points to, as in `i32 (i8*)*`.
        while (word := words[text.position]) in _POINTER_SUFFIXES:
            if word == "addrspace":
                self.address_space()
                continue
            start = text.position
            text.skip_group()
            if word == "(" and not text.accept("*"):
                text.position = start
                break
            type_ = self.simple("ptr")
        return type_

    def size_of(self, word: str) -> int | None:
        """For the word of a type that has been met."""
        type_ = self._types.get(word)
        return None if type_ is None else type_.size

    def field_offset(self, struct: str, number: str) -> int | None:
        """For the words of a struct that has been met and of a field's number, if that is what they are."""
        type_ = self._types.get(struct)
        if type_ is None or type_.kind is not Kind.STRUCT or not (number.isascii() and number.isdigit()):
            return None
        return type_.offsets[int(number)] if len(number) < 6 and int(number) < len(type_.offsets) else None

    def address_space(self) -> None:
        text = self.text
        if text.words[text.position + 2] != "0":
            raise text.unsupported("address spaces")
        text.position += 1
        text.skip_group()

    def simple(self, word: str) -> LlvmType:
        """The type that one word names."""
        if word not in self._types:
            self._types[word] = made = self._new_simple(word)
            if made.kind is Kind.SCALAR and not made.refusal and made.value is not VOID:
                self.scalars[word] = made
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
            letter = "p" if scalar is PTR else "f" if isinstance(scalar, FloatType) else "i"
            size, align = layout.size(scalar), self.data_layout.align(letter, layout.bits(scalar))
            if (padded := align_up(layout.stored_size(scalar), align)) != size:
                return _refused(word, f"a data layout in which {word} takes {padded} bytes", padded, align)
            return LlvmType(word, Kind.SCALAR, size, align, scalar, scalar, scalar)
        bits = int(word[1:])
        align = self.data_layout.align("i", bits)
        size = align_up((bits + 7) // 8, align)
        if word[0] == "b" or bits > MAX_BITS:
            what = "byte types of more than 64" if word[0] == "b" else f"integers of more than {MAX_BITS}"
            return _refused(word, f"{what} bits ({word})", size, align)
        limbs = tuple(self.simple(f"i{min(64, bits - low)}") for low in range(0, bits, 64))
        offsets, value = tuple(range(0, 8 * len(limbs), 8)), integer_type(bits)
        storage = array_of(I8, size)
        return LlvmType(
            word, Kind.WIDE, size, align, value, value, storage,
            limbs, offsets, len(limbs), holds_wide=True,
        )  # fmt: skip

    def _new_type(self, name: str = "") -> LlvmType:
        text = self.text
        word = text.next
        if not starts_type(word):
            raise text.expected("a type", did_you_mean(word, [*_NAMED, "i32", "i64"]))
        text.position += 1
        if word[0] == "%":
            return self._named(word)
        if word == "{" or (word == "<" and text.accept("{")):
            members = [self._member() for _ in text.listed("}")]
            if word == "<":
                text.expect(">")
            return self._checked(self.struct(members, name, packed=word == "<"))
        if word not in ("[", "<"):
            return self.simple(word)
        if text.next == "vscale":
            raise text.unsupported("scalable vectors")
        length = text.count()
        text.expect("x")
        element = self._member()
        text.expect("]" if word == "[" else ">")
        return self._checked(self.array(element, length)) if word == "[" else self.vector(element, length)

    def _member(self) -> LlvmType:
        type_ = self.type()
        if type_.text == "void":
            raise self.text.error("nothing can hold a void", back=1)
        return type_

    def _checked(self, type_: LlvmType) -> LlvmType:
        if type_.depth > MAX_NESTING:
            raise self.text.error(f"this type is nested more than {MAX_NESTING} deep", back=1)
        return type_

    def _named(self, word: str) -> LlvmType:
        text = self.text
        name = name_of(word)
        if name not in self.definitions:
            raise text.error(f"unknown type {word}", did_you_mean(name, self.definitions, "%"), back=1)
        if name in self._broken:
            raise self._broken[name].with_traceback(None)
        if name in self._unfinished:
            raise text.error(f"the type {word} holds itself", back=1)
        self._unfinished.add(name)
        try:
            with text.looking_at(self.definitions[name]):
                type_ = self._new_type(name) if text.next in ("{", "<") else self.type()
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
                raise self.text.error(
                    f"a vector has at least one lane, and lanes are scalars: {text}", back=1
                )
            self._types[text] = self._new_vector(text, element, length)
        return self._types[text]

    def _new_vector(self, text: str, element: LlvmType, length: int) -> LlvmType:
        bits = 8 * element.size if element.refusal or element.value is PTR else width(element.value)
        align = self.data_layout.align("v", bits * length)
        size, align = align_up((bits * length + 7) // 8, align), min(align, MAX_ALIGN)
        if element.refusal or length > MAX_LANES:
            return _refused(text, element.refusal or f"vectors of more than {MAX_LANES} lanes", size, align)
        value = passed = vector_type(element.value, length)
        abi = self.module.abi if self.follows_abi else None
        if abi and toolchain_for(abi).passes_as_double(element.text, bits, length):
            # C passes these in one float register. The struct keeps it counting as an aggregate.
            passed = value if element.value is PTR else struct_of([F64])
        is_packed = bits != 8 * element.size
        storage = array_of(I8, size) if is_packed else array_of(element.storage, size // element.size)
        return LlvmType(
            text, Kind.VECTOR, size, align, value, passed, storage,
            (element,), (), length, _too_many(value, length), 1, element.holds_wide,
        )  # fmt: skip

    def struct(self, members: list[LlvmType], name: str = "", packed: bool = False) -> LlvmType:
        listed = "{" + ", ".join(member.text for member in members) + "}"
        text = "%" + name if name else f"<{listed}>" if packed else listed
        if not name and text in self._types:
            return self._types[text]
        end, align, offsets = 0, 1, []
        for member in members:
            offsets.append(end if packed else align_up(end, member.align))
            end, align = offsets[-1] + member.size, 1 if packed else max(align, member.align)
        size = align_up(end, align)
        if all(self._is_plain(member, packed) for member in members):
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

    def _is_plain(self, member: LlvmType, packed: bool) -> bool:
        """Whether the IR's own rules lay out this member of a struct as LLVM does."""
        return member.value is member.storage and (
            packed or self.module.layout.align(member.value) == member.align
        )


def _refused(text: str, what: str, size: int, align: int) -> LlvmType:
    return LlvmType(text, Kind.SCALAR, size, align, I8, I8, array_of(I8, size), refusal=what)


def _too_many(value: Type, members: int) -> str:
    return f"values of more than {MAX_LEAVES} scalars" if max(value.leaves, members) > MAX_LEAVES else ""
