"""The body of a function: its blocks, its statements and their names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from irnb.frontend.llvm.reader import aggregates, atomics, computations, control_flow, load_store
from irnb.frontend.llvm.reader.calls import read_call
from irnb.frontend.llvm.reader.expand.emitter import Emitter
from irnb.frontend.llvm.reader.operands import Body
from irnb.frontend.llvm.reader.scanner import END, Scanner, Unsupported, name_of
from irnb.frontend.llvm.reader.usual import read_usual
from irnb.frontend.llvm.types import LlvmType
from irnb.ir.function import Function
from irnb.ir.instructions import Terminator
from irnb.ir.values import Reg, Value, poison
from irnb.support.diagnostics import Error, did_you_mean

OPCODES: Final = {
    **computations.OPCODES,
    **load_store.OPCODES,
    **aggregates.OPCODES,
    **control_flow.OPCODES,
    **atomics.OPCODES,
    **dict.fromkeys(("call", "tail", "musttail", "notail"), read_call),
}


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


def read_body(body: Body, definition: Definition) -> None:
    """Mistakes are reported, and the next statement is read. What is `Unsupported` ends the reading."""
    reader, text, func, known = body.reader, body.text, definition.func, len(body.reader.mistakes)
    body.number = len([each for each in definition.parameters if each.name.isdigit()])
    _open(body, func)
    for parameter in definition.parameters:
        body.values[parameter.name] = body.at.from_passed(parameter.reg, parameter.type)
    while (start := text.position) < definition.end and text.words[start] != "}":
        if reader.recorder is None and type(body.at.block.last) is not Terminator and read_usual(body):
            continue
        try:
            _statement(body)
        except Unsupported:
            raise
        except Error as error:
            reader.report(error, body.at.location)
            _recover(body, start, definition.end)
    end = text.position
    if text.next != "}":
        raise text.error(f"the body of @{func.name} is not closed", "end it with }", back=1)
    if len(reader.mistakes) == known:
        _finish(body, func)
    text.position = end + 1


def _open(body: Body, func: Function) -> None:
    """Start a block, with a label or with the next number."""
    text = body.text
    start, word = text.position, text.next
    if word[-1] == ":" and len(word) > 1:
        name = name_of("%" + text.take()[:-1])
    else:
        name = str(body.number)
    body.count(name)
    block = body.block(func, name, start)
    if block in body.exits:
        raise text.error(f"the label {name} is defined twice", back=text.position - start)
    if not body.exits:
        body.at = Emitter(block)
        body.at.location = func.location
    block.location = body.at.location if body.reader.origins else text.statement_location(start)
    body.exits[block] = body.at.block = block
    body.order.append(block)
    body.text_block, body.after_phis = block, None


def _statement(body: Body) -> None:
    text = body.text
    at, words, start = body.at, text.words, text.position
    word = words[start]
    if word[0] == "#" and word.startswith("#dbg_"):
        text.position += 1
        text.skip_group()
        return
    if word == "uselistorder":
        while text.take() not in ("}", END):
            pass
        return
    if (word[-1] == ":" and len(word) > 1) or isinstance(at.block.last, Terminator):
        _open(body, at.func)
        return
    name = ""
    if word[0] == "%":
        name = word[1:] if word[-1] != '"' else name_of(word)
        text.position += 1
        text.expect("=")
        word = words[start + 2]
    body.locate(start)
    read = body.opcodes.get(word)
    if read is None:
        raise text.expected("an instruction", did_you_mean(word, body.opcodes))
    text.position += 1
    body.result_name = name
    if body.recorder is not None:
        body.recorder.before_instruction(body, word)
    first_id, block_count = at.func.next_id, len(at.func.blocks)
    value = read(body, word)
    end = text.position
    while words[text.position] == ",":
        _trailer(text)
    if body.recorder is not None:
        value = body.recorder.after_instruction(start, end, value)
    if at.block is not body.order[-1]:
        body.order += at.func.blocks[block_count:]
        body.exits[body.text_block] = at.block
    if value is not None:
        _define(body, name or str(body.number), value, first_id, start)
    elif name:
        raise text.error(f"this {word} gives no value for %{name}", back=text.position - start)


def _trailer(text: Scanner) -> None:
    text.position += 1
    if text.words[text.position] == "align":
        text.position += 1
        text.alignment(is_hint=True)
    elif text.next[0] == "!":
        text.position += 1
        if text.take()[0] == "!" and text.next in ("{", "("):
            text.skip_group()
    else:
        raise text.expected("'align' or metadata")


def _define(body: Body, name: str, value: Value, first_id: int, start: int) -> None:
    if name in body.values:
        raise body.text.error(f"%{name} is defined twice", back=body.text.position - start)
    body.define(name, value, first_id)


def _recover(body: Body, start: int, end: int) -> None:
    """Go on at the next line that starts a statement."""
    text = body.text
    for line in range(text.line_of(start), len(text.line_starts)):
        text.position = min(text.line_starts[line], end)
        word = text.next
        if text.position == end or word in body.opcodes or word == "}" or word[0] == "%" or word[-1] == ":":
            break
    else:
        text.position = end
    if text.position == end and end - 1 > start and text.words[end - 1] == "}":
        text.position -= 1


def _finish(body: Body, func: Function) -> None:
    text, at, known = body.text, body.at, len(body.reader.mistakes)
    for text_phi in body.phis:
        try:
            control_flow.read_phi_inputs(body, text_phi)
        except Unsupported:
            raise
        except Error as error:
            body.reader.report(error, text_phi.phis[0].location)
    for name, (block, position) in body.labels.items():
        if block not in body.exits:
            hint = did_you_mean(name, (n for n, (b, _) in body.labels.items() if b in body.exits), "%")
            body.reader.report(
                Error(f"there is no label %{name}", text.location(position), hint), func.location
            )
    for name, (stand_in, position) in body.early.items():
        value = body.values.get(name)
        if value is None:
            hint = did_you_mean(name, body.values, "%")
            body.reader.report(Error(f"%{name} is not defined", text.location(position), hint), func.location)
        elif value.type is not stand_in.type:
            message = f"%{name} is {value.type}, not {stand_in.type}"
            body.reader.report(Error(message, text.location(position)), func.location)
    if len(body.reader.mistakes) > known:
        return
    _replace_stand_ins(body)
    placed = set(body.order)
    func.set_blocks(body.order + [block for block in func.blocks if block not in placed])
    control_flow.remove_landing_pads(body)
    body.hints.apply(func)
    at.finish()


def _replace_stand_ins(body: Body) -> None:
    """A name may be bound to another's stand-in, and in dead code even to its own."""
    meant: dict[Value, Value] = {stand_in: body.values[name] for name, (stand_in, _) in body.early.items()}
    for stand_in, _ in body.early.values():
        chain: dict[Value, None] = {}
        value: Value = stand_in
        while value in meant and value not in chain:
            chain[value] = None
            value = meant[value]
        value = poison(value.type) if value in chain else value
        meant |= dict.fromkeys(chain, value)
        stand_in.replace_all_uses(value)
