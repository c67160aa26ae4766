"""The body of a function: its blocks, names, phis and terminators."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Final

from irnb.frontend.llvm.calls import CallReader
from irnb.frontend.llvm.emitter import SCAFFOLDING, Emitter
from irnb.frontend.llvm.origins import Origins
from irnb.frontend.llvm.scanner import END, name_of
from irnb.frontend.llvm.types import Kind, LlvmType, is_vector
from irnb.ir import ops
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi, Terminator
from irnb.ir.types import I32, VOID, AggregateType
from irnb.ir.values import TRUE, Reg, Value, const, poison
from irnb.support.diagnostics import Error, Location, Source, did_you_mean

_REFUSED: Final = {
    **dict.fromkeys("resume catchswitch catchpad catchret cleanuppad cleanupret".split(), "exceptions"),
    **dict.fromkeys(("atomicrmw", "cmpxchg", "fence"), "atomics"),
    "callbr": "inline assembly",
    "addrspacecast": "address spaces",
}
_SPLIT: Final = (Kind.WIDE, Kind.VECTOR)  # these get a phi for each limb or lane


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    type: LlvmType
    reg: Reg


@dataclass(frozen=True, slots=True)
class Definition:
    """A function whose header has been read. Its body lies between `start` and `end`."""

    func: Function
    parameters: list[Parameter]
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class _Choice:
    """A phi of the text, with one of ours for each limb or lane. Its inputs are read last."""

    phis: list[Phi]
    type: LlvmType
    start: int


class BodyReader(CallReader):
    _text_block: Block

    def __init__(self, source: Source, origin: Source | None) -> None:
        super().__init__(source)
        self.origins = Origins(origin, self.metadata) if origin else None
        self.is_c = origin is not None
        self.opcodes |= {
            "phi": self._phi,
            "br": self._branch,
            "switch": self._switch,
            "indirectbr": self._indirect_branch,
            "invoke": self._invoke,
            "landingpad": self._landing_pad,
            "ret": self._return,
            "unreachable": self._unreachable,
            **dict.fromkeys(_REFUSED, self._refuse),
        }
        self._labels: dict[str, tuple[Block, int]] = {}  # each with where it is first named
        self._exits: dict[Block, Block] = {}  # where each block of the text ends, if we have split it
        self._choices: list[_Choice] = []
        self._order: list[Block] = []
        self._number = 0  # the next value or block without a name is known by this
        self._head: Instr | None = None  # the first instruction after the phis of this block

    def report(self, error: Error, origin: Location | None) -> None:
        """Keep a mistake. Someone who gave us C is shown the C."""
        for mistake in error.diagnostics:
            self.mistakes.append(replace(mistake, location=origin, hint="") if self.origins else mistake)

    def read_body(self, definition: Definition) -> None:
        func, known = definition.func, len(self.mistakes)
        self.values, self.early, self._labels, self._exits = {}, {}, {}, {}
        self._choices, self._order = [], []
        self._number = sum(parameter.name.isdigit() for parameter in definition.parameters)
        self.position = definition.start
        self._open(func)
        for parameter in definition.parameters:
            self.values[parameter.name] = self.at.from_passed(parameter.reg, parameter.type)
        while self.next != "}" and self.position < definition.end:
            start = self.position
            try:
                self._statement()
            except Error as error:
                self.report(error, self.at.location)
                self._recover(start, definition.end)
        end = self.position
        if self.next != "}":
            raise self.error(f"the body of @{func.name} is not closed", "end it with }", back=1)
        if len(self.mistakes) == known:
            self._finish(func)
        self.position = end + 1

    def _open(self, func: Function) -> None:
        """Start a block, with a label or with the next number."""
        start = self.position
        if self.next[-1] == ":" and len(self.next) > 1:
            name = name_of("%" + self.take()[:-1])
        else:
            name = str(self._number)
        self._count(name)
        block = self._block(func, name, start)
        if block in self._exits:
            raise self.error(f"the label {name} is defined twice", back=self.position - start)
        if not self._exits:
            self.at = Emitter(block)
            self.at.location = func.location
        block.location = self.at.location if self.origins else self.statement_location(start)
        self._exits[block] = self.at.block = block
        self._order.append(block)
        self._text_block, self._head = block, None

    def _count(self, name: str) -> None:
        if name.isdigit() and name.isascii() and len(name) < 10:
            self._number = int(name) + 1

    def _block(self, func: Function, name: str, position: int) -> Block:
        if name not in self._labels:
            self._labels[name] = (func.new_block("bb" + name if name.isdigit() else name), position)
        return self._labels[name][0]

    def _statement(self) -> None:
        at, words, start = self.at, self.words, self.position
        word = words[start]
        if word[0] == "#" and word.startswith("#dbg_"):
            self.position += 1
            self.skip_group()
            return
        if word == "uselistorder":
            while self.take() not in ("}", END):
                pass
            return
        if (word[-1] == ":" and len(word) > 1) or isinstance(at.block.last, Terminator):
            self._open(at.func)
            return
        name = ""
        if word[0] == "%":
            name = word[1:] if word[-1] != '"' else name_of(word)
            self.position += 1
            self.expect("=")
            word = words[self.position]
        at.location = self._origin(start) if self.origins else self.statement_location(start)
        read = self.opcodes.get(word)
        if read is None:
            raise self.expected("an instruction", did_you_mean(word, self.opcodes))
        self.position += 1
        self.result_name = name
        first_id, block_count = at.func.next_id, len(at.func.blocks)
        value = read(word)
        while words[self.position] == ",":
            self._trailer()
        if at.block is not self._order[-1]:
            self._order += at.func.blocks[block_count:]
            self._exits[self._text_block] = at.block
        if value is not None:
            self._define(name or str(self._number), value, first_id, start)
        elif name:
            raise self.error(f"this {word} gives no value for %{name}", back=self.position - start)

    def _origin(self, position: int) -> Location | None:
        assert self.origins is not None
        if self.words[position] == "switch":  # its attachment follows its last case
            position = self.words.index("]", position)
        found = self.origins.of_line(self.source.lines[bisect_right(self.line_starts, position) - 1])
        if found is not None and self.at.block.first is None:
            self.at.block.location = found
        return found or self.at.location

    def _trailer(self) -> None:
        self.position += 1
        if self.accept("align"):
            self.alignment(is_hint=True)
        elif self.next[0] == "!":
            self.position += 1
            if self.take()[0] == "!" and self.next in ("{", "("):
                self.skip_group()
        else:
            raise self.expected("'align' or metadata")

    def _define(self, name: str, value: Value, first_id: int, start: int) -> None:
        if name in self.values:
            raise self.error(f"%{name} is defined twice", back=self.position - start)
        self.values[name] = value
        self._count(name)
        made = value.instr
        if made is not None and made.id >= first_id and made.op is not ops.INSERTVALUE:
            made.reg.name = self.at.func.reg_names.claim(name)
        elif made is not None and made.id >= first_id and is_vector(value.type):
            for n, lane in enumerate(self.at.parts(value)):
                if (
                    (made := lane.instr)
                    and made.id >= first_id
                    and not made.reg.name
                    and made.op not in SCAFFOLDING
                ):
                    made.reg.name = self.at.func.reg_names.claim(f"{name}.{n}")

    def _recover(self, start: int, end: int) -> None:
        """Go on at the next line that starts a statement."""
        for line in range(self.line_of(start), len(self.line_starts)):
            self.position = min(self.line_starts[line], end)
            word = self.next
            if (
                self.position == end
                or word in self.opcodes
                or word == "}"
                or word[0] == "%"
                or word[-1] == ":"
            ):
                break
        else:
            self.position = end
        if self.position == end and end - 1 > start and self.words[end - 1] == "}":
            self.position -= 1

    def _finish(self, func: Function) -> None:
        at, known = self.at, len(self.mistakes)
        for choice in self._choices:
            try:
                self._read_inputs(choice)
            except Error as error:
                self.report(error, choice.phis[0].location)
        for name, (block, position) in self._labels.items():
            if block not in self._exits:
                hint = did_you_mean(name, (n for n, (b, _) in self._labels.items() if b in self._exits), "%")
                self.report(Error(f"there is no label %{name}", self.location(position), hint), func.location)
        for name, (stand_in, position) in self.early.items():
            value = self.values.get(name)
            if value is None:
                hint = did_you_mean(name, self.values, "%")
                self.report(Error(f"%{name} is not defined", self.location(position), hint), func.location)
            elif value.type is not stand_in.type:
                message = f"%{name} is {value.type}, not {stand_in.type}"
                self.report(Error(message, self.location(position)), func.location)
        if len(self.mistakes) > known:
            return
        self._replace_stand_ins()
        placed = set(self._order)
        func.set_blocks(self._order + [block for block in func.blocks if block not in placed])
        at.finish()

    def _replace_stand_ins(self) -> None:
        """A name may be bound to another's stand-in, and in dead code even to its own."""
        meant: dict[Value, Value] = {
            stand_in: self.values[name] for name, (stand_in, _) in self.early.items()
        }
        for stand_in, _ in self.early.values():
            chain: dict[Value, None] = {}
            value: Value = stand_in
            while value in meant and value not in chain:
                chain[value] = None
                value = meant[value]
            value = poison(value.type) if value in chain else value
            meant |= dict.fromkeys(chain, value)
            stand_in.replace_all_uses(value)

    # Phis

    def _phi(self, word: str) -> Value:
        at = self.at
        flags = self.flags(ops.FAST) & ~ops.REWRITING  # a choice has nothing to rewrite
        type_ = self.value_type()
        start = self.position
        while True:
            if self.next != "[":
                raise self.expected("'['")
            self.skip_group()
            if self.next != "," or self.words[self.position + 1] != "[":
                break
            self.position += 1
        is_split = type_.kind in _SPLIT
        types = [type_.member(n).value for n in range(type_.length)] if is_split else [type_.value]
        phis = [Phi(at.func, Reg(each, ""), at.location) for each in types]
        for phi in phis:
            at.block.insert_before(self._head, phi)
        self._choices.append(_Choice(phis, type_, start))
        if not is_split and not flags:
            return phis[0].reg
        last = at.block.last
        assert last is not None
        whole = at.promise(
            at.pack(type_.value, [phi.reg for phi in phis]) if is_split else phis[0].reg, flags
        )
        self._head = self._head or last.next
        return whole

    def _read_inputs(self, choice: _Choice) -> None:
        """Whatever computes an input goes at the end of the block that it comes from."""
        at, seen = self.at, set()
        self.position, at.location = choice.start, choice.phis[0].location
        while True:
            start = self.position
            self.skip_group()
            end, label = self.position, self.words[self.position - 2]
            block = self._labels.get(name_of(label), (None, 0))[0] if label[0] == "%" else None
            if block is None or block not in self._exits:
                raise self.error(f"there is no label {label}", back=2)
            if block not in seen:  # a block is named once for each of its edges to here
                seen.add(block)
                at.block = self._exits[block]
                at.anchor = at.block.last
                self.position = start + 1
                value = self.operand(choice.type)
                self.expect(",")
                parts = at.parts(value) if choice.type.kind in _SPLIT else [value]
                for phi, part in zip(choice.phis, parts, strict=True):
                    phi.add_input(at.block, part)
            self.position = end
            if not self.accept(",") or self.next != "[":
                return

    # Terminators

    def _label(self) -> Block:
        self.expect("label")
        if self.next[0] != "%":
            raise self.expected("a label")
        return self._block(self.at.func, name_of(self.take()), self.position - 1)

    def _branch(self, word: str) -> None:
        if self.next == "label":
            self.at.jump(self._label())
            return
        condition = self.typed()
        self.expect(",")
        if_true = self._label()
        self.expect(",")
        self.at.branch(condition, if_true, self._label())

    def _switch(self, word: str) -> None:
        at, type_ = self.at, self.value_type()
        if not type_.is_integer:
            raise self.error(f"switch takes an integer, not {type_.text}", back=1)
        value = self.operand(type_)
        self.expect(",")
        default, cases = self._label(), []
        self.expect("[")
        while not self.accept("]"):
            if self.value_type() is not type_:
                raise self.error(f"this case must be {type_.text}", back=1)
            key = self.literal(type_)
            self.expect(",")
            cases.append((key, self._label()))
        if isinstance(value.type, AggregateType):  # switch on the number of the case that matches
            number: Value = const(I32, len(cases))
            for n, (key, _) in enumerate(cases):
                number = at.choose(at.compute(ops.EQ, value, key), const(I32, n), number)
            value, cases = number, [(n, block) for n, (_, block) in enumerate(cases)]
        at.switch(value, default, cases)

    def _indirect_branch(self, word: str) -> None:
        at = self.at
        number = at.value(ops.PTRTOINT, self.pointer(), type=self.module.layout.intptr)
        self.expect(",")
        self.expect("[")
        cases = {}
        for _ in self.listed("]"):
            block = self._label()
            cases[self.label_number(at.func.name, name_of(self.words[self.position - 1]))] = block
        here, nowhere = at.block, at.func.new_block("no.such.label", at.location)
        at.block = nowhere
        at.unreachable()
        at.block = here
        at.switch(number, nowhere, list(cases.items()))

    def _invoke(self, word: str) -> Value | None:
        """Nothing that we run unwinds. The other edge stays only for the sake of its phis."""
        value = self._call(word)
        self.expect("to")
        normal = self._label()
        self.expect("unwind")
        self.at.branch(TRUE, normal, self._label())
        return value

    def _landing_pad(self, word: str) -> Value:
        """Only one that ends the program, as rustc puts in an `extern "C"` function that may panic."""
        start, type_ = self.position, self.value_type()
        is_filter = (
            self.accept("filter") and self.type().text == "[0 x ptr]" and self.accept("zeroinitializer")
        )
        if not is_filter or self.next in ("catch", "filter"):
            raise self.unsupported("exceptions (landingpad)", back=self.position - start + 1)
        return poison(type_.value)

    def _return(self, word: str) -> None:
        start = self.position
        type_ = self.type()
        if type_.value is VOID:
            self.at.ret()
        else:
            self.require_value(type_, start)
            self.at.ret(self.at.to_passed(self.operand(type_), type_))

    def _unreachable(self, word: str) -> None:
        self.at.unreachable()

    def _refuse(self, word: str) -> None:
        raise self.unsupported(f"{_REFUSED[word]} ({word})", back=1)
