"""The values that a function's instructions name or spell out."""

from __future__ import annotations

from abc import ABC, abstractmethod

from irnb.frontend.llvm.emitter import Emitter
from irnb.frontend.llvm.prototypes import PrototypeReader
from irnb.frontend.llvm.scanner import name_of
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.ir import ops
from irnb.ir.types import I8, PTR, IntType
from irnb.ir.values import Reg, Value, const, const_bits, poison
from irnb.support.diagnostics import Source


class OperandReader(PrototypeReader, ABC):
    at: Emitter

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.values: dict[str, Value] = {}
        # Blocks need not be written in the order that they run, so a use may come before its
        # definition. It gets a stand-in, which is kept here with the position of the first use.
        self.early: dict[str, tuple[Reg, int]] = {}
        self._literals: dict[tuple[str, LlvmType], Value] = {}

    @abstractmethod
    def expression(self) -> Value | None:
        """A constant expression, made as instructions; None if the next word starts none."""

    def typed(self) -> Value:
        return self.operand(self.value_type())

    def pointer(self) -> Value:
        start, words = self.position, self.words
        if words[start] == "ptr" and (word := words[start + 1])[0] == "%":  # a third of all operands
            known = self.values.get(word[1:])
            if known is not None and known.type is PTR:
                self.position += 2
                return known
        value = self.typed()
        if value.type is not PTR:
            raise self.error(f"expected a ptr, not {self.words[start]}", back=self.position - start)
        return value

    def index(self) -> Value:
        """An integer, of which only the low 64 bits count."""
        start = self.position
        type_ = self.value_type()
        value = self.operand(type_)
        if type_.kind is Kind.WIDE:
            return self.at.part(value, 0)
        if not isinstance(value.type, IntType):
            raise self.error(f"expected an integer, not {type_.text}", back=self.position - start)
        return value

    def operand(self, type_: LlvmType) -> Value:
        start = self.position
        word = self.words[start]
        if word[0] == "%":
            self.position += 1
            name = word[1:] if word[-1] != '"' else name_of(word)
            value = self.values.get(name)
            if value is None:
                value = self.early.setdefault(name, (Reg(type_.value, name), start))[0]
        elif (value := self._literals.get((word, type_))) is not None:
            self.position += 1
        else:
            value = self._constant(type_)
        if value.type is not type_.value:
            raise self.error(f"{word} is {value.type}, not {type_.text}", back=self.position - start)
        return value

    def _constant(self, type_: LlvmType) -> Value:
        word, at = self.next, self.at
        if word[0] == "@":
            target = self.address()
            if target.name in self.relative_tables:
                raise self.unsupported("a table of relative addresses outside llvm.load.relative", back=1)
            return target
        if self.accept("poison"):
            return poison(type_.value)
        if self.accept("undef"):
            return at.make(ops.FREEZE, [poison(type_.value)], type_.value)
        if self.accept("zeroinitializer"):
            return at.zero(type_.value)
        if word == "blockaddress":
            return const_bits(PTR, self.block_address())
        if word in ("dso_local_equivalent", "no_cfi") and self.words[self.position + 1][0] == "@":
            self.position += 1
            return self.address()
        if word.startswith('c"'):
            return at.pack(type_.value, [const(I8, byte) for byte in self.byte_string(type_)])
        with self.nested():
            if (value := self.expression()) is not None:
                return value
            if type_.kind is Kind.VECTOR and self.accept("splat"):
                self.expect("(")
                self.value_type()
                lane = self.operand(type_.member(0))
                self.expect(")")
                return at.pack(type_.value, [lane] * type_.length)
            if type_.kind not in (Kind.SCALAR, Kind.WIDE):
                return at.pack(type_.value, [self.operand(member) for member in self.members(type_)])
        if type_.kind is Kind.WIDE:
            return at.number(type_.value, self.literal(type_))
        value = const_bits(type_.value, self.literal(type_))
        if self.words[self.position - 1] == word:  # all but a NaN with its payload
            self._literals[word, type_] = value
        return value
