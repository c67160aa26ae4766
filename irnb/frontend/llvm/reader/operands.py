"""The state of reading one function, and the operands that its instructions name or spell out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Final, TypeAlias

from irnb.frontend.llvm.reader.constants import FLAGS
from irnb.frontend.llvm.reader.expand.emitter import Emitter
from irnb.frontend.llvm.reader.scanner import name_of
from irnb.frontend.llvm.reader.state import Reader
from irnb.frontend.llvm.reader.weights import Hints
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.frontend.llvm.vocabulary import BINARY, CASTS
from irnb.ir import ops
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi, Terminator
from irnb.ir.types import I8, PTR, IntType
from irnb.ir.values import Reg, Value, const, const_bits, poison
from irnb.support.diagnostics import Location

# The opcodes that may also be constant expressions.
_EXPRESSIONS: Final = {*BINARY, *CASTS, "ptrtoaddr", "bitcast", "icmp", "fcmp", "select", "getelementptr"}

# Reads what follows its opcode, and gives the result.
Handler: TypeAlias = "Callable[[Body, str], Value | None]"


@dataclass(frozen=True, slots=True)
class TextPhi:
    """A phi of the text, with one of ours for each limb or lane. Its inputs are read last."""

    phis: list[Phi]
    type: LlvmType
    start: int


class Body:
    """The function that is being read: where its next instruction goes, and what its names stand for."""

    at: Emitter
    text_block: Block  # the block of the text that is being read

    def __init__(self, reader: Reader, opcodes: Mapping[str, Handler]) -> None:
        self.reader, self.opcodes, self.recorder = reader, opcodes, reader.recorder
        self.text, self.types, self.constants = reader.text, reader.types, reader.constants
        self.attributes, self.module = reader.attributes, reader.module
        self.values: dict[str, Value] = {}
        # Blocks need not be written in the order that they run, so a use may come before its
        # definition. It gets a stand-in, which is kept here with the position of the first use.
        self.early: dict[str, tuple[Reg, int]] = {}
        self.labels: dict[str, tuple[Block, int]] = {}  # each with where it is first named
        self.exits: dict[Block, Block] = {}  # where each block of the text ends, if we have split it
        self.order: list[Block] = []
        self.phis: list[TextPhi] = []
        self.invokes: list[Terminator] = []
        self.hints = Hints()
        self.after_phis: Instr | None = None  # the first other instruction of this block
        self.result_name = ""  # of the instruction that is being read
        self.number = 0  # the next value or block without a name is known by this

    def block(self, func: Function, name: str, position: int) -> Block:
        if name not in self.labels:
            self.labels[name] = (func.new_block("bb" + name if name.isdigit() else name), position)
        return self.labels[name][0]

    def count(self, name: str) -> None:
        if name.isdigit() and name.isascii() and len(name) < 10:
            self.number = int(name) + 1

    def bind(self, name: str, value: Value) -> None:
        self.values[name] = value
        self.count(name)

    def define(self, name: str, value: Value, first_id: int) -> None:
        """Bind a statement's result. A register that the statement has made takes its name."""
        self.bind(name, value)
        made = value.instr
        if made is not None and made.id >= first_id and made.op is not ops.INSERTVALUE:
            made.reg.name = made.func.reg_names.claim(name)

    def locate(self, start: int) -> Location | None:
        """Have what is made from now on point at the statement that starts here, or at its C."""
        text, at, origins = self.text, self.at, self.reader.origins
        if origins is None:
            at.location = text.statement_location(start)
            return at.location
        if text.words[start] == "switch":  # its attachment follows its last case
            start = text.words.index("]", start)
        if (found := origins.of_line(text.source.lines[text.statement_line(start) - 1])) is not None:
            at.location = found
            if at.block.first is None:
                at.block.location = found
        return at.location

    def flags(self, allowed: int) -> int:
        text = self.text
        flags, opcode = 0, text.words[text.position - 1]
        while (word := text.words[text.position]) in FLAGS:
            if ops.FLAG_NAMES[word] & ~allowed:
                raise text.error(f"{opcode} has no flag {word}")
            flags |= ops.FLAG_NAMES[word]
            text.position += 1
        return flags

    def typed(self) -> Value:
        return self.operand(self.types.value_type())

    def pointer(self) -> Value:
        text = self.text
        start, words = text.position, text.words
        if words[start] == "ptr" and (word := words[start + 1])[0] == "%":  # a third of all operands
            known = self.values.get(word[1:])
            if known is not None and known.type is PTR and self.recorder is None:
                text.position += 2
                return known
        value = self.typed()
        if value.type is not PTR:
            raise text.error(f"expected a ptr, not {text.words[start]}", back=text.position - start)
        return value if self.recorder is None else self.recorder.pointer(value)

    def integer(self) -> Value:
        return self.operand(self.types.expect("an integer", lambda type_: type_.is_integer))

    def index(self) -> Value:
        """An integer, of which only the low 64 bits count."""
        value = self.integer()
        return value if isinstance(value.type, IntType) else self.at.part(value, 0)

    def operand(self, type_: LlvmType) -> Value:
        text = self.text
        start = text.position
        word = text.words[start]
        if word[0] == "%":
            text.position += 1
            name = word[1:] if word[-1] != '"' else name_of(word)
            value = self.values.get(name)
            if value is None:
                value = self.early.setdefault(name, (Reg(type_.value, name), start))[0]
        elif (value := self.reader.literals.get((word, type_))) is not None:
            text.position += 1
        else:
            value = self._constant(type_)
        if value.type is not type_.value:
            raise text.error(f"{word} is {value.type}, not {type_.text}", back=text.position - start)
        return value if self.recorder is None else self.recorder.operand(word, value)

    def _constant(self, type_: LlvmType) -> Value:
        text = self.text
        word, at = text.next, self.at
        if word[0] == "@":
            target = self.constants.address()
            if target.name in self.constants.relative_tables:
                raise text.unsupported("a table of relative addresses outside llvm.load.relative", back=1)
            return target
        if text.accept("poison"):
            return poison(type_.value)
        if text.accept("undef"):
            return at.make(ops.FREEZE, [poison(type_.value)], type_.value)
        if text.accept("zeroinitializer"):
            return at.zero(type_.value)
        if word == "blockaddress":
            return const_bits(PTR, self.constants.block_address())
        if word in ("dso_local_equivalent", "no_cfi") and text.words[text.position + 1][0] == "@":
            text.position += 1
            return self.constants.address()
        if word.startswith('c"'):
            return at.pack(type_.value, [const(I8, byte) for byte in self.constants.byte_string(type_)])
        if word == "addrspacecast":
            raise text.unsupported("address spaces")
        with text.nested():
            if word in _EXPRESSIONS:
                value = self.opcodes[text.take()](self, word)
                assert value is not None
                text.expect(")")
                return value
            if type_.kind not in (Kind.SCALAR, Kind.WIDE):
                return at.pack(type_.value, self.constants.members(type_, self.operand))
        if type_.kind is Kind.WIDE:
            return at.number(type_.value, self.constants.literal(type_))
        value = const_bits(type_.value, self.constants.literal(type_))
        if text.words[text.position - 1] == word:  # all but a NaN with its payload
            self.reader.literals[word, type_] = value
        return value
