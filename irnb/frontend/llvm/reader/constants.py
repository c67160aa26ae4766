"""Literals, and the initializers of globals with the address arithmetic in them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, TypeVar

from irnb.frontend.llvm.reader.scanner import Scanner, Unsupported, name_of, unquote
from irnb.frontend.llvm.reader.type_reader import TypeReader
from irnb.frontend.llvm.types import Kind, LlvmType, width
from irnb.ir.flags import FLAG_NAMES
from irnb.ir.module import Initializer
from irnb.ir.semantics import floats
from irnb.ir.types import I1, PTR, FloatType, Type
from irnb.ir.values import Const, Symbol, const_bits, fits, symbol, to_signed
from irnb.support.diagnostics import did_you_mean
from irnb.support.names import spell

BLANKS: Final = frozenset({"zeroinitializer", "undef", "poison"})
# The flags of instructions, which `ops` has under the same names.
FLAGS: Final = FLAG_NAMES.keys() - {"volatile", "indirect", "tail"}
USED_LISTS: Final = ("llvm.used", "llvm.compiler.used")  # these keep symbols, but do not need them
_CASTS = ("ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "trunc")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|inf)")
_HEXADECIMAL = re.compile(r"[usf]?0x[0-9a-fA-F]+")
_NAN = re.compile(r"[-+][qs]?nan")
_BRACKETS = {"[": "]", "{": "}", "<": ">"}
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class _Sum:
    """What a linker could work out: a number, plus one address and minus another."""

    number: int
    plus: str | None = None
    minus: str | None = None


class ConstantReader:
    def __init__(self, text: Scanner, types: TypeReader) -> None:
        self.text, self.types = text, types
        self.symbols: dict[str, int] = {}  # where the text of each starts
        self.aliases: dict[str, int] = {}  # where the text of each one's target starts
        self.refused: dict[str, Unsupported] = {}  # the symbols that were left out, and why
        self.relative_tables: set[str] = set()
        self.label_numbers: dict[str, dict[str, int]] = {}
        self.owner = ""  # the global whose initializer is being read

    def literal(self, type_: LlvmType) -> int:
        """The bits of a number, `true`, `false` or `null`."""
        text = self.text
        word, value = text.next, type_.value
        if isinstance(value, FloatType):
            return self._float(value.bits)
        if value is PTR or type_.kind not in (Kind.SCALAR, Kind.WIDE):
            if value is PTR and text.accept("null"):
                return 0
            raise text.expected(f"a value of type {type_.text}")
        if value is I1 and word in ("true", "false"):
            return 1 if text.take() == "true" else 0
        if word[0] in "us" and _HEXADECIMAL.fullmatch(word):
            number = int(text.take()[1:], 16)
            number = to_signed(number, number.bit_length()) if word[0] == "s" and number else number
        elif word[-1].isdigit():
            number = text.integer()
        else:
            raise text.expected(f"a value of type {type_.text}")
        bits = int(type_.text[1:])
        if not fits(number, bits):
            raise text.error(f"{word} does not fit in {type_.text}", back=1)
        return number & (1 << bits) - 1

    def _float(self, bits: int) -> int:
        text = self.text
        word = text.next
        if _DECIMAL.fullmatch(word):
            return floats.to_bits(float(text.take()), bits)
        if _HEXADECIMAL.fullmatch(word) and word[0] == "f" and len(word) <= 3 + bits // 4:
            return int(text.take()[1:], 16)
        if _HEXADECIMAL.fullmatch(word) and word[0] == "0" and len(word) <= 18:
            double = floats.from_bits(int(text.take(), 16), 64)  # a float too has 16 digits
            return floats.to_bits(double, bits)
        if _NAN.fullmatch(word):
            return self._nan(bits)
        raise text.expected("a floating-point number")

    def _nan(self, bits: int) -> int:
        """`+qnan`, `+nan(0x1)` or `+snan(0x1)`. The payload leaves out the quiet bit."""
        text = self.text
        word, quiet, payload = text.take(), 1 << (22 if bits == 32 else 51), 0
        signals = word[1] == "s"
        if word[1] != "q":
            text.expect("(")
            payload = int(text.next, 16) if text.next[0] == "0" and _HEXADECIMAL.fullmatch(text.next) else -1
            if not (1 if signals else 0) <= payload < quiet:
                raise text.expected("the payload of a NaN")
            text.position += 1
            text.expect(")")
        return floats.to_bits(float(word[0] + "inf"), bits) | (0 if signals else quiet) | payload

    def address(self) -> Symbol:
        """A name with an @."""
        text = self.text
        name = name_of(text.next)
        if name in self.refused and self.owner not in USED_LISTS:
            reason = self.refused[name].diagnostics[0].message.partition(", which @")[0]
            raise Unsupported(f"{reason}, which @{spell(name)} needs", text.location(text.position))
        if name in self.aliases:
            text.position += 1
            with text.nested(), text.looking_at(self.aliases[name]):
                target = self._sum(
                    self.types.simple("ptr") if text.words[text.position + 1] == "(" else self.types.type()
                )
                if target.plus is None or target.minus:
                    raise text.error(f"the alias @{name} must stand for an address")
            return symbol(target.plus, target.number)
        if name not in self.symbols:
            raise text.error(f"{text.next} is not declared", did_you_mean(name, self.symbols, "@"))
        text.position += 1
        return symbol(name)

    def label_number(self, function: str, label: str) -> int:
        """What stands for the address of a block: a small number, which `indirectbr` switches on."""
        numbers = self.label_numbers.setdefault(function, {})
        return numbers.setdefault(label, len(numbers) + 1)

    def block_address(self) -> int:
        text = self.text
        text.expect("blockaddress")
        text.expect("(")
        if text.next[0] != "@" or name_of(text.next) not in self.symbols:
            raise text.expected("a function")
        function = name_of(text.take())
        text.expect(",")
        if text.next[0] != "%":
            raise text.expected("a label")
        number = self.label_number(function, name_of(text.take()))
        text.expect(")")
        return number

    def skip_flags(self) -> None:
        text = self.text
        while text.next in FLAGS or text.next == "inrange":
            if text.take() == "inrange" and text.next == "(":
                text.skip_group()

    def members(self, type_: LlvmType, read: Callable[[LlvmType], _T]) -> list[_T]:
        """What `read` makes of the value of each member of an aggregate constant."""
        text, found = self.text, []
        if type_.kind is Kind.VECTOR and text.accept("splat"):
            text.expect("(")
            lane = read(self._member_type(type_.lane))
            text.expect(")")
            return [lane] * type_.length
        packed = text.words[text.position + 1] == "{" and text.accept("<")
        if text.next != {Kind.ARRAY: "[", Kind.VECTOR: "<"}.get(type_.kind, "{"):
            raise text.expected(f"a value of type {type_.text}")
        for index in text.listed(_BRACKETS[text.take()]):
            if index >= type_.length:
                raise text.error(f"{type_.text} has only {type_.length} members")
            found.append(read(self._member_type(type_.member(index))))
        if packed:
            text.expect(">")
        if len(found) < type_.length:
            raise text.error(f"{type_.text} has {type_.length} members, not {len(found)}", back=1)
        return found

    def _member_type(self, wanted: LlvmType) -> LlvmType:
        start = self.text.position
        if self.types.type().storage is not wanted.storage:
            raise self.text.error(f"this member must be {wanted.text}", back=self.text.position - start)
        return wanted

    def byte_string(self, type_: LlvmType) -> bytes:
        text = self.text
        data = unquote(text.next)
        if type_.text != f"[{len(data)} x i8]":
            raise text.error(f"this string is [{len(data)} x i8], not {type_.text}")
        text.position += 1
        return data

    def initializer(self, type_: LlvmType) -> Initializer:
        """A constant, shaped as `type_.storage`."""
        text = self.text
        word = text.next
        if word in BLANKS:
            text.position += 1
            return None
        if word.startswith('c"'):
            return self.byte_string(type_)
        if type_.kind is Kind.WIDE:
            return self.literal(type_).to_bytes(type_.size, "little")
        if type_.kind is Kind.SCALAR:
            self.types.require_value(type_, text.position)
            return self._scalar(type_)
        if type_.is_bit_packed:
            return self._packed_lanes(type_)
        with text.nested():
            parts = self.members(type_, self.initializer)
        is_padded = type_.kind is Kind.STRUCT and type_.value is not type_.storage
        return tuple(each for part in parts for each in (part, None)) if is_padded else tuple(parts)

    def lane_numbers(self, type_: LlvmType) -> list[int | None]:
        """The lanes of a constant vector of integers, with None for `undef` and `poison`."""
        text = self.text

        def number(lane: LlvmType) -> int | None:
            if text.next in BLANKS:
                return 0 if text.take() == "zeroinitializer" else None
            return self.literal(lane)

        return [number(type_)] * type_.length if text.next in BLANKS else self.members(type_, number)

    def _packed_lanes(self, type_: LlvmType) -> bytes:
        bits = width(type_.lane.value)
        whole = sum((lane or 0) << n * bits for n, lane in enumerate(self.lane_numbers(type_)))
        return whole.to_bytes(type_.size, "little")

    def _scalar(self, type_: LlvmType) -> Const | Symbol:
        start = self.text.position
        found = self._sum(type_)
        if found.plus is None and found.minus is None:
            return const_bits(type_.value, found.number)
        if found.plus is not None and found.minus == self.owner and type_.text == "i32":
            self.relative_tables.add(self.owner)  # which the caller turns into a table of pointers
        elif found.plus is None or found.minus or not self._holds_address(type_.value):
            raise self.text.unsupported(
                "this arithmetic on addresses in an initializer", back=self.text.position - start
            )
        return symbol(found.plus, to_signed(found.number & (1 << 64) - 1, 64))

    def _holds_address(self, type_: Type) -> bool:
        return type_ is PTR or type_ is self.types.module.layout.intptr

    def _sum(self, type_: LlvmType) -> _Sum:
        text = self.text
        word = text.next
        if word[0] == "@" and type_.value is PTR:
            target = self.address()
            return _Sum(target.offset, target.name)
        if word == "blockaddress":
            return _Sum(self.block_address())
        if word in ("dso_local_equivalent", "no_cfi"):
            text.position += 1
            return self._sum(type_) if text.next[0] == "@" else _Sum(self.literal(type_))
        if word in BLANKS:
            text.position += 1
            return _Sum(0)
        if word not in ("getelementptr", "add", "sub", *_CASTS):
            if word.isalpha() and text.words[text.position + 1] == "(":
                raise text.unsupported(f"{word} in an initializer")
            return _Sum(self.literal(type_))
        text.position += 1
        self.skip_flags()
        text.expect("(")
        with text.nested():
            found = self._element_sum() if word == "getelementptr" else self._operation(word)
        text.expect(")")
        return found

    def _operation(self, word: str) -> _Sum:
        text = self.text
        source = self.types.value_type()
        left = self._sum(source)
        if word in _CASTS:
            text.expect("to")
            result = self.types.value_type().value
            if not source.value.bits or not result.bits:
                raise text.unsupported(f"this {word} in an initializer", back=1)
            if left.plus is None and left.minus is None:
                return _Sum(left.number & source.value.mask & result.mask)
            if left.minus is None and not self._holds_address(result):
                raise text.unsupported("a part of an address in an initializer", back=1)
            return left
        text.expect(",")
        right = self._sum(self.types.value_type())
        if word == "sub":
            right = _Sum(-right.number, right.minus, right.plus)
        if (left.plus and right.plus) or (left.minus and right.minus):
            raise text.unsupported("this arithmetic on addresses in an initializer", back=1)
        plus, minus = left.plus or right.plus, left.minus or right.minus
        return _Sum(left.number + right.number, *(() if plus == minus else (plus, minus)))

    def _element_sum(self) -> _Sum:
        type_ = self.types.type()
        self.text.expect(",")
        base = self._sum(self.types.value_type())
        offset, first = 0, True
        while self.text.accept(","):
            self.skip_flags()
            index_type = self.types.value_type()
            index = to_signed(self.literal(index_type), index_type.value.bits or 128)
            if first:
                offset, first = index * type_.size, False
            else:
                self.check_index(type_, index)
                offset, type_ = offset + type_.offset(index), type_.member(index)
        return _Sum(base.number + offset, base.plus, base.minus)

    def check_index(self, type_: LlvmType, index: int | None) -> None:
        """An index of `getelementptr`, which is None if it is not a constant."""
        text = self.text
        if type_.kind is Kind.STRUCT:
            if index is None or not 0 <= index < type_.length:
                raise text.error(f"{type_.text} has no such field", back=1)
        elif type_.kind not in (Kind.ARRAY, Kind.VECTOR):
            self.types.require_value(type_, text.position - 1)
            raise text.error(f"{type_.text} has no members to index", back=1)
