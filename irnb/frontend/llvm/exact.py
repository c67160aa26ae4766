"""A second reading of LLVM text that loses nothing, for the prover.

    %v = load i8, ptr %p, !range !0      %1 = copy %p      ; use, align 1
                                    =>   %2: i8 = load %1
                                         %v = copy %2      ; !range

The module is the usual one, but with a `copy` wherever the text says something of a value, and
tables of what it says. Every word that the usual reader steps over is looked up in `vocabulary`.
One that is not there goes into `unknown`, and no verdict is given on what it belongs to.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Final

from irnb.frontend.llvm import vocabulary
from irnb.frontend.llvm.annotations import Attribute, Attributes, Prototype, attachments, read_attribute
from irnb.frontend.llvm.reader.attributes import Argument
from irnb.frontend.llvm.reader.expand.intrinsic_calls import find_intrinsic
from irnb.frontend.llvm.reader.module import read_module
from irnb.frontend.llvm.reader.operands import Body
from irnb.frontend.llvm.reader.scanner import END, name_of
from irnb.frontend.llvm.reader.state import Reader
from irnb.frontend.llvm.reader.type_reader import starts_type
from irnb.frontend.llvm.types import Kind, LlvmType, width
from irnb.ir import ops
from irnb.ir.function import Block
from irnb.ir.imported import ImportedText
from irnb.ir.instructions import Call, Instr, Terminator
from irnb.ir.module import Module
from irnb.ir.types import I8, PTR
from irnb.ir.values import Const, Local, Symbol, Value, poison
from irnb.support.diagnostics import Location

# What a `copy` may stand for, besides the attributes of `vocabulary.ON_VALUES`.
USE: Final = Attribute("use")  # each use of a value may see another choice for the `undef` in it
LANES: Final = Attribute("lanes")  # each lane of a shuffle is a use of its own
UNDEF: Final = Attribute("undef")
PADDING: Final = Attribute("padding")  # as unwritten memory
COMPUTED: Final = Attribute("computed")  # a NaN here is the result of arithmetic, not a copy of bits

_CALLS: Final = ("call", "tail", "musttail", "notail")
_USUAL_LAYOUT = re.compile(
    r"e|m:\w|n[\d:]+|S\d+|F[in]\d+|p27\d:.*|p[1-9]\d*:.*|ni:.*|[as]0?:0(:\d+)?|f80:.*|f128:.*|f16:.*|i1:8(:8)?"
    r"|p0?:(32|64)(:\3)*|[ifv](8|16|32|64|128)(:\5)(:\d+)?|i(8|16):\d+:32|i64:32(:64)?|f64:32:64|"
)
_TRUE_OF_INTRINSICS: Final = "nounwind willreturn nofree nosync nocallback norecurse mustprogress".split()
_TYPE_SUFFIX = re.compile(r"(\.(p\d\w*|v\d\w*|[if]\d+))+$")


@dataclass(frozen=True, slots=True)
class Written:
    """One instruction of the text, which may have become many of ours. `value` is what it gives."""

    text: str
    value: Value | None
    operands: tuple[Value, ...]
    ids: range  # of our instructions


@dataclass(slots=True)
class Exact:
    """`marks` says what each `copy` stands for, and `calls` has the attributes of each call.

    `prototypes`, `variables` and `unknown` go by the names of symbols; in `unknown`, "" is the whole
    module. `alignments` are those of locals, allocas and globals, which may be less than their types'.
    """

    module: Module
    is_c: bool
    marks: dict[Instr, Attributes] = field(default_factory=dict)
    calls: dict[Instr, Prototype] = field(default_factory=dict)
    prototypes: dict[str, Prototype] = field(default_factory=dict)
    variables: dict[str, Attributes] = field(default_factory=dict)
    alignments: dict[Local | Instr | str, int] = field(default_factory=dict)
    scoped: set[Local] = field(default_factory=set)  # the locals that are dead until a lifetime.start
    unknown: dict[str, Attribute] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)  # the first line of each function
    written: dict[Instr, Written] = field(default_factory=dict)  # by the instruction that ends each; not of C


def read_exactly(text: ImportedText) -> Exact:
    if Exact not in text.readings:
        reader = Reader(text.llvm, text.c)
        reader.recorder = recorder = _Recorder(reader)
        reader.types.follows_abi = False  # so that poison stays in its lane
        read_module(reader)
        text.readings[Exact] = recorder.exact
    found = text.readings[Exact]
    assert isinstance(found, Exact)
    return found


class _Recorder:
    """The reader calls this after each thing that it reads, and this looks over the same words."""

    _body: Body

    def __init__(self, reader: Reader) -> None:
        self.reader, self.text, self.types, self.module = reader, reader.text, reader.types, reader.module
        self.exact = Exact(reader.module, reader.is_c)
        self._symbol = ""  # whose text is being read
        self._where: Location | None = None
        self._aligns_i64 = True  # to 8 bytes, as LLVM does not without a data layout
        self._opcode, self._start = "", 0
        self._arguments_seen: list[Attributes] = []
        self._operands_seen: list[Value] = []
        # A type may name another twice at each of many levels, so each is looked at only once.
        self._natural_align, self._is_laid_out_otherwise = cache(self._align_of), cache(self._differs)
        self._address: Instr | None = None  # the mark on the pointer of a load or store
        self._previous: tuple[Block, Instr | None, int]  # the block, its last instruction and the next id

    # Attributes

    def _note_unknown(self, what: Attribute | str) -> None:
        found = Attribute("", text=what, location=self._where) if isinstance(what, str) else what
        self.exact.unknown.setdefault(self._symbol, found)

    def _known(self, found: Sequence[Attribute], modelled: Collection[str]) -> Attributes:
        for each in found:
            if each.name not in modelled and each.name not in vocabulary.HINTS:
                self._note_unknown(each)
        return tuple(each for each in found if each.name in modelled)

    def _attributes(self, goes_on: Callable[[], bool]) -> list[Attribute]:
        text = self.text
        found = []
        while text.next != END and goes_on():
            if text.next[0] != "#":
                location = self._where if self.exact.is_c else text.location(text.position)
                found.append(read_attribute(self.text, location))
            elif (group := self.reader.attributes.group_starts.get(text.take())) is not None:
                with text.looking_at(group + 1):
                    found += self._attributes(lambda: text.next != "}")
        return found

    def _leading(self) -> tuple[Attributes, list[Attribute]]:
        """Before a type come the attributes of the result, and some of the function."""
        found = self._attributes(lambda: not starts_type(self.text.next))
        found = [each for each in found if each.name not in ops.FLAG_NAMES]
        of_result = tuple(each for each in found if each.name in vocabulary.ON_RESULTS)
        return of_result, [each for each in found if each not in of_result]

    def _metadata(self, start: int, end: int) -> Attributes:
        """The scanner drops it, so it is taken from the lines of the text."""
        text = self.text
        first, last = text.line_of(start), text.line_of(end - 1)
        stop = max(last, text.line_of(end) - 1)
        lines = [line for line in text.source.lines[first - 1 : stop] if not line.lstrip().startswith("!")]
        found = [
            each
            for each in attachments(
                " ".join(line.partition(";")[0] for line in lines), text.metadata, self._where
            )
            if each.name not in vocabulary.METADATA_HINTS
        ]
        is_alone = (text.line_starts[first - 1] == start and text.words[end] in ("}", END)) or (
            text.line_starts[first - 1] == start and text.line_of(end) > last
        )
        for each in found:
            if each.name not in vocabulary.METADATA or not is_alone:
                self._note_unknown(each)
        return tuple(found)

    # The top level

    def layout(self, triple: str, data_layout: str) -> None:
        parts = data_layout.split("-")
        self._aligns_i64 = (
            any(part.startswith("i64:64") for part in parts) or self.module.layout.max_align < 8
        )
        self._aligns_i64 |= bool(triple) and not data_layout
        for part in parts:
            if not _USUAL_LAYOUT.fullmatch(part):
                self._note_unknown(f"{part} in the data layout")

    def undeclared(self, name: str) -> None:
        self.exact.unknown[name] = Attribute("", text=f"@{name}, whose declaration is not in the text")

    def header(self, start: int) -> None:
        text = self.text
        end = text.position - 1 if text.words[start] == "define" else text.position
        at_name = next(n for n in range(start, end) if text.words[n][0] == "@")
        self._symbol, self._where = name_of(text.words[at_name]), self.reader.origin_of(start)
        if self._symbol.startswith("llvm."):  # LLVM knows their attributes, whatever the text says
            return
        with text.looking_at(start + 1):
            result, function = self._leading()
            text.position, params = at_name + 2, []
            for _ in text.listed(")"):
                if not text.accept("..."):
                    self.types.type()
                    found = self._attributes(lambda: text.next[0] not in "%,)")
                    params.append(self._known(found, vocabulary.ON_PARAMETERS))
                    if text.next[0] == "%":
                        text.take()
            trailing = self._attributes(lambda: text.position < end)
        function += [each for each in trailing if each.name != "align"]
        self.exact.prototypes[self._symbol] = Prototype(
            tuple(params), result, self._known(function, vocabulary.ON_FUNCTIONS)
        )
        line = text.line(start).rpartition("{")[0] or text.line(start)
        self.exact.headers[self._symbol] = line
        for each in attachments(line, text.metadata, self._where):
            if each.name not in vocabulary.METADATA_HINTS:
                self._note_unknown(each)

    def variable(self, start: int) -> None:
        text = self.text
        end = text.position
        self._symbol, self._where = name_of(text.words[start]), self.reader.origin_of(start)
        variable = self.module.globals.get(self._symbol)
        if variable is None:
            return
        with text.looking_at(start + 2):
            found = self._attributes(lambda: text.next not in ("global", "constant"))
            is_constant = text.take() == "constant"
            type_ = self.types.type()
            first = text.position
            while text.position < end and text.next != "," and text.next[0] != "#":
                text.skip_group()
            words = text.words[first : text.position]
            while text.position < end and (text.accept(",") or text.next[0] == "#"):
                found += self._attributes(lambda: text.position < end and text.next != ",")
        attributes, initializer = self._known(found, vocabulary.ON_VARIABLES), set(words)
        if initializer & {"undef", "poison"}:
            attributes += (replace(UNDEF, text=" ".join(words)),)
        self.exact.variables[self._symbol] = (
            (*attributes, Attribute("constant")) if is_constant else attributes
        )
        self.exact.alignments[self._symbol] = next(
            (each.numbers[0] for each in attributes if each.name == "align"), type_.align
        )
        for each in self._metadata(start, end):
            self._note_unknown(each)
        rough = initializer & vocabulary.ROUGH_WORDS
        if not self.exact.is_c and (variable.constant or variable.internal):
            rough |= initializer & {"undef", "poison", "inbounds", "nusw", "nuw", "nsw"}
        if rough or self._symbol in self.reader.constants.relative_tables:
            self._note_unknown(f"{min(rough, default='a relative address')} in an initializer")

    def _type_at(self, position: int) -> LlvmType:
        """The type that an alloca, an access or a getelementptr lays out in memory."""
        text = self.text
        with text.looking_at(position):
            while not starts_type(text.next):
                text.take()
            type_ = self.types.type()
        if not self._aligns_i64 and self._is_laid_out_otherwise(type_):
            self._note_unknown(f"{type_.text}, which has other offsets without a data layout")
        return type_

    def _align_of(self, type_: LlvmType) -> int:
        if type_.kind in (Kind.STRUCT, Kind.ARRAY):
            return min(type_.align, max(map(self._natural_align, type_.members), default=1))
        return min(type_.align, 4) if type_.is_integer and not self._aligns_i64 else type_.align

    def _differs(self, type_: LlvmType) -> bool:
        if type_.kind is not Kind.STRUCT:
            return type_.kind is Kind.ARRAY and self._is_laid_out_otherwise(type_.members[0])
        end, align = 0, self._natural_align(type_)
        for member, offset in zip(type_.members, type_.offsets, strict=True):
            if offset - end >= self._natural_align(member) or self._is_laid_out_otherwise(member):
                return True
            end = offset + member.size
        return type_.size - end >= align

    # Values

    def _mark(self, value: Value, *attributes: Attribute) -> Value:
        marked = self._body.at.make(ops.COPY, [value], value.type)
        assert marked.instr is not None
        self.exact.marks[marked.instr] = attributes
        return marked

    def argument(self, argument: Argument, start: int, end: int, value: Value) -> Value:
        with self.text.looking_at(start):
            found = self._known(self._attributes(lambda: self.text.position < end), vocabulary.ON_PARAMETERS)
        self._arguments_seen.append(tuple(each for each in found if each.name not in vocabulary.ON_VALUES))
        promises = [each for each in found if each.name in vocabulary.ON_VALUES]
        if argument.passing.byval is not None:  # its alignment is that of the copy
            promises = [each for each in promises if each.name != "align"]
        return self._mark(value, *promises) if promises else value

    def operand(self, word: str, value: Value) -> Value:
        if word == "undef" and not self.exact.is_c:
            assert value.instr is not None
            value.instr.erase()  # the reader's `freeze poison`
            value = self._mark(poison(value.type), UNDEF)
        if word[0] == "@" and name_of(word) in self.reader.constants.aliases:
            self._note_unknown(f"the alias {word}")
        self._operands_seen.append(value)
        return self._mark(value, USE) if word[0] == "%" and not self.exact.is_c else value

    def pointer(self, value: Value) -> Value:
        if self._opcode in ("load", "store"):
            value = self._mark(value)
            self._address = value.instr
        return value

    # Instructions

    def before_instruction(self, body: Body, opcode: str) -> None:
        self._body, self._symbol, self._where = body, body.at.func.name, body.at.location
        self._opcode, self._start = opcode, self.text.position
        self._previous = body.at.block, body.at.block.last, body.at.func.next_id
        self._arguments_seen, self._operands_seen = [], []

    def after_instruction(self, statement: int, end: int, value: Value | None) -> Value | None:
        text = self.text
        word, start, (block, first, first_id) = self._opcode, self._start, self._previous
        words = text.words[start : text.position]
        if word not in vocabulary.OPCODES:
            self._note_unknown(word)
        for rough in sorted(vocabulary.ROUGH_WORDS.intersection(words)):
            self._note_unknown(rough)
        for position in range(start - 1, end):
            if text.words[position] == "getelementptr":
                self._type_at(position)
        promises = self._metadata(statement, text.position)
        align = int(words[words.index("align") + 1]) if word not in _CALLS and "align" in words else 0
        if word in _CALLS and "asm" not in words:
            made = _instructions_after(first or block.first, include=first is None)
            promises = self._after_call(start if word == "call" else start + 1, end, list(made), promises)
        elif word == "alloca" and value is not None:
            self._after_alloca(self._type_at(start), value, align)
        elif word in ("load", "store"):
            self._after_access(word, self._type_at(start), align)
        elif word == "shufflevector" and value is not None and not self.exact.is_c:
            value = self._mark(value, LANES)
        if promises and (value is None or word not in ("load", "inttoptr", *_CALLS)):
            self._note_unknown(promises[0])
        elif promises and value is not None:
            value = self._mark(value, *promises)
        if not self.exact.is_c:
            self._note_written(statement, value, range(first_id, self._body.at.func.next_id))
        return value

    def _note_written(self, statement: int, value: Value | None, ids: range) -> None:
        made = (value and value.instr, self._body.at.block.last)
        if (last := next((each for each in made if each and each.id in ids), None)) is not None:
            column = self.text.statement_location(statement).column
            text = self.text.line(statement)[column - 1 :].partition(";")[0].strip()
            self.exact.written[last] = Written(text, value, tuple(self._operands_seen), ids)

    def _after_alloca(self, type_: LlvmType, value: Value, align: int) -> None:
        preferred = max(type_.align, 8) if type_.kind is Kind.STRUCT else type_.align
        if isinstance(value, Local):
            self.exact.alignments[value] = align or preferred
        elif value.instr is not None and value.instr.op is ops.ALLOCA:
            self.exact.alignments[value.instr] = align or preferred
        else:
            self._note_unknown("an alloca of a computed size with this alignment")

    def _after_access(self, word: str, type_: LlvmType, align: int) -> None:
        address = self._address
        assert address is not None
        if type_.is_bit_packed and width(type_.value) % 8:
            self._note_unknown(f"{type_.text} in memory")
        align = align or self._natural_align(type_)
        self.exact.marks[address] = (Attribute("align", (align,), f"align {align}", self._where),)
        if word == "store" and not self.exact.is_c:
            for offset in _padding(type_, 0):
                self._body.at.effect(
                    ops.STORE,
                    self._body.at.offset(address.reg, offset),
                    self._mark(poison(I8), UNDEF, PADDING),
                )

    def _after_call(self, start: int, end: int, made: list[Instr], metadata: Attributes) -> Attributes:
        """Gives what is promised of the result."""
        text = self.text
        with text.looking_at(start):
            result, function = self._leading()
            self.types.type()
            is_variadic = None
            if text.next == "(":
                text.skip_group()
                is_variadic = text.words[text.position - 2] == "..."
            name = name_of(text.next) if text.next[0] == "@" else ""
            while text.take() != "(":
                pass
            opening = text.position = text.position - 1
            text.skip_group()
            function += self._attributes(lambda: text.position < end and text.next != "[")
            if text.position < end:
                self._bundles(name)
        known = self._known(function, vocabulary.ON_FUNCTIONS)
        callees = tuple(each for each in metadata if each.name == "callees")
        if name.startswith("llvm."):
            result += self._after_intrinsic(name, opening, known)
        else:
            callee = self.module.functions.get(name)
            if callee is not None and callee.signature.variadic != bool(is_variadic):
                self._note_unknown(f"a call of @{name} with another type than its own")
            if flags := (ops.FLAG_NAMES.keys() & text.words[start:opening]) - {"nnan", "ninf"}:
                self._note_unknown(f"{min(flags)} on a call")
            if is_variadic and not name:
                known += (Attribute("variadic", text="a variadic type"),)
            if self._opcode == "tail":
                known += (Attribute("tail", location=self._where),)
            others = tuple(each for each in result if each.name not in vocabulary.ON_VALUES)
            for call in made:
                if isinstance(call, Call):
                    self.exact.calls[call] = Prototype(tuple(self._arguments_seen), others, known + callees)
        of_value = vocabulary.ON_VALUES | {COMPUTED.name}
        return tuple(each for each in (*result, *metadata) if each.name in of_value)

    def _after_intrinsic(self, name: str, opening: int, function: Attributes) -> Attributes:
        stem = _TYPE_SUFFIX.sub("", name.removeprefix("llvm.").replace("experimental.vector.", "vector."))
        intrinsic = find_intrinsic(name)
        if stem.partition(".")[0] in vocabulary.INTRINSIC_HINTS:  # the reader skips their arguments
            for word in vocabulary.ON_VALUES.intersection(self.text.words[opening : self.text.position]):
                self._note_unknown(f"{word} on an argument of @{name}")
        elif stem not in vocabulary.MODELLED_INTRINSICS and (intrinsic is None or not intrinsic.is_exact):
            self._note_unknown("@" + name)
        for each in function:
            if each.name not in _TRUE_OF_INTRINSICS and (stem, each.name) != ("trap", "noreturn"):
                self._note_unknown(each)
        for position, attributes in enumerate(self._arguments_seen):
            for each in attributes:
                if each.name not in ("captures", "nocapture", "writeonly" if position == 0 else "readonly"):
                    self._note_unknown(each)
        if stem.startswith("mem") and self._opcode == "tail" and self._body.at.func.locals:
            if any(not isinstance(each, Const | Symbol) for each in self._operands_seen):
                self._note_unknown(f"a tail call of @{name} in a function with locals")
        if stem.startswith("lifetime."):
            self._lifetime(stem, opening)
        return (COMPUTED,) if stem.rpartition(".")[2].removeprefix("f") in ("minimum", "maximum") else ()

    def _lifetime(self, stem: str, opening: int) -> None:
        """Older texts also give a size, which must be that of the whole local."""
        text = self.text
        with text.looking_at(opening):
            text.skip_group()
            inside = text.words[opening + 1 : text.position - 1]
        local = self._body.values.get(name_of(inside[-1])) if inside[-1][0] == "%" else None
        if not isinstance(local, Local) or (
            "," in inside
            and inside[inside.index(",") - 1] not in ("-1", str(self.module.layout.size(local.content)))
        ):
            self._note_unknown(f"@llvm.{stem} on anything but a whole alloca")
            return
        self._mark(local, Attribute(stem, location=self._where))
        if stem == "lifetime.start":
            self.exact.scoped.add(local)

    def _bundles(self, callee: str) -> None:
        """Those of llvm.assume promise what the attributes of the same names do."""
        text = self.text
        text.expect("[")
        for _ in text.listed("]"):
            tag = text.string()
            text.expect("(")
            values = [self._body.typed() for _ in text.listed(")")]
            numbers = [value.bits for value in values[1:] if isinstance(value, Const)]
            if tag in ("cold", "ignore") and callee == "llvm.assume":
                continue
            counts = {"nonnull": (0,), "noundef": (0,), "dereferenceable": (1,), "align": (1, 2)}.get(tag, ())
            if (
                callee != "llvm.assume"
                or len(values) - 1 != len(numbers)
                or len(numbers) not in counts
                or (tag != "noundef" and values[0].type is not PTR)
                or (numbers and (not numbers[0] or (tag == "align" and numbers[0].bit_count() != 1)))
            ):
                self._note_unknown(f'this operand bundle "{tag}"')
                continue
            subject = self._body.at.offset(values[0], -numbers.pop()) if len(numbers) == 2 else values[0]
            promise = Attribute(tag, tuple(numbers), f'the assumed "{tag}"', self._where)
            self._mark(subject, promise, replace(promise, name="noundef"))


def _instructions_after(instr: Instr | None, include: bool) -> Iterator[Instr]:
    """Those that one statement made, which may go on in the blocks that it split off."""
    pending = [instr if include or instr is None else instr.next]
    while pending:
        if (instr := pending.pop()) is not None:
            yield instr
            pending += (
                [block.first for block in instr.targets] if isinstance(instr, Terminator) else [instr.next]
            )


def _padding(type_: LlvmType, start: int) -> Iterator[int]:
    """The offsets of the bytes that a store of an aggregate leaves undefined."""
    if type_.kind not in (Kind.STRUCT, Kind.ARRAY):
        return
    ends = [*(type_.offset(n) for n in range(1, type_.length)), type_.size]
    for n, end in zip(range(type_.length), ends, strict=False):
        member, offset = type_.member(n), start + type_.offset(n)
        yield from _padding(member, offset)
        if member.kind is Kind.SCALAR and member.value is not PTR:
            used = (member.value.bits + 7) // 8
        else:
            used = member.size
        yield from range(offset + used, start + end)
