"""Phis and terminators."""

from __future__ import annotations

from typing import Final

from irnb.frontend.llvm.reader.calls import read_call
from irnb.frontend.llvm.reader.operands import Body, Handler, TextPhi
from irnb.frontend.llvm.reader.scanner import name_of
from irnb.frontend.llvm.reader.weights import attached_weights
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import jump_instead, remove_unreachable
from irnb.ir.function import Block
from irnb.ir.instructions import Phi
from irnb.ir.types import I32, VOID, AggregateType
from irnb.ir.values import TRUE, Reg, Value, const, poison

_REFUSED: Final = {
    **dict.fromkeys("catchswitch catchpad catchret cleanuppad cleanupret".split(), "Windows exceptions"),
    "callbr": "inline assembly",
    "addrspacecast": "address spaces",
}


def _is_split(type_: LlvmType) -> bool:
    """Whether it gets a phi for each limb or lane."""
    return type_.kind in (Kind.WIDE, Kind.VECTOR) and not type_.is_native


def _phi(body: Body, word: str) -> Value:
    text, at = body.text, body.at
    flags = body.flags(ops.FAST) & ~ops.REWRITING  # a choice has nothing to rewrite
    type_ = body.types.value_type()
    start = text.position
    while True:
        if text.next != "[":
            raise text.expected("'['")
        text.skip_group()
        if text.next != "," or text.words[text.position + 1] != "[":
            break
        text.position += 1
    is_split = _is_split(type_)
    types = [type_.member(n).value for n in range(type_.length)] if is_split else [type_.value]
    phis = [Phi(at.func, Reg(each, ""), at.location) for each in types]
    for phi in phis:
        at.block.insert_before(body.after_phis, phi)
    body.phis.append(TextPhi(phis, type_, start))
    if not is_split and not flags:
        return phis[0].reg
    last = at.block.last
    assert last is not None
    whole = at.promise(at.pack(type_.value, [phi.reg for phi in phis]) if is_split else phis[0].reg, flags)
    body.after_phis = body.after_phis or last.next
    return whole


def read_phi_inputs(body: Body, text_phi: TextPhi) -> None:
    """Whatever computes an input goes at the end of the block that it comes from."""
    text, at, seen = body.text, body.at, set()
    text.position, at.location = text_phi.start, text_phi.phis[0].location
    while True:
        start = text.position
        text.skip_group()
        end, label = text.position, text.words[text.position - 2]
        block = body.labels.get(name_of(label), (None, 0))[0] if label[0] == "%" else None
        if block is None or block not in body.exits:
            raise text.error(f"there is no label {label}", back=2)
        if block not in seen:  # a block is named once for each of its edges to here
            seen.add(block)
            at.block = body.exits[block]
            at.anchor = at.block.last
            text.position = start + 1
            value = body.operand(text_phi.type)
            text.expect(",")
            parts = at.parts(value) if _is_split(text_phi.type) else [value]
            for phi, part in zip(text_phi.phis, parts, strict=True):
                phi.add_input(at.block, part)
        text.position = end
        if not text.accept(",") or text.next != "[":
            return


# Terminators


def _label(body: Body) -> Block:
    text = body.text
    text.expect("label")
    if text.next[0] != "%":
        raise text.expected("a label")
    return body.block(body.at.func, name_of(text.take()), text.position - 1)


def _branch(body: Body, word: str) -> None:
    text = body.text
    if text.next == "label":
        body.at.jump(_label(body))
        return
    condition = body.typed()
    text.expect(",")
    if_true = _label(body)
    text.expect(",")
    body.at.branch(condition, if_true, _label(body), weights=attached_weights(text, 2))


def _switch(body: Body, word: str) -> None:
    text, at, type_ = body.text, body.at, body.types.value_type()
    if not type_.is_integer:
        raise text.error(f"switch takes an integer, not {type_.text}", back=1)
    value = body.operand(type_)
    text.expect(",")
    default, cases = _label(body), []
    text.expect("[")
    while not text.accept("]"):
        if body.types.value_type() is not type_:
            raise text.error(f"this case must be {type_.text}", back=1)
        key = body.constants.literal(type_)
        text.expect(",")
        cases.append((key, _label(body)))
    if isinstance(value.type, AggregateType):  # switch on the number of the case that matches
        number: Value = const(I32, len(cases))
        for n, (key, _) in enumerate(cases):
            number = at.choose(at.compute(ops.EQ, value, key), const(I32, n), number)
        value, cases = number, [(n, block) for n, (_, block) in enumerate(cases)]
    at.switch(value, default, cases, attached_weights(text, len(cases) + 1))


def _indirect_branch(body: Body, word: str) -> None:
    text, at = body.text, body.at
    number = at.value(ops.PTRTOINT, body.pointer(), type=body.module.layout.intptr)
    text.expect(",")
    text.expect("[")
    cases = {}
    for _ in text.listed("]"):
        block = _label(body)
        cases[body.constants.label_number(at.func.name, name_of(text.words[text.position - 1]))] = block
    nowhere = at.func.new_block("no.such.label", at.location)
    Cursor(nowhere, at.location).unreachable()
    at.switch(number, nowhere, list(cases.items()))


def _invoke(body: Body, word: str) -> Value | None:
    """Nothing that we run unwinds. The other edge stays only until the phis have been read."""
    value = read_call(body, word)
    body.text.expect("to")
    normal = _label(body)
    body.text.expect("unwind")
    body.invokes.append(body.at.branch(TRUE, normal, _label(body)))
    return value


def _landing_pad(body: Body, word: str) -> Value:
    """It never runs, so its clauses are not read, and what they name need not be supported."""
    text, type_ = body.text, body.types.value_type()
    text.accept("cleanup")
    while text.accept("catch") or text.accept("filter"):
        body.types.type()
        text.skip_group()
        if text.next == "(":
            text.skip_group()
    return poison(type_.value)


def remove_landing_pads(body: Body) -> None:
    for invoke in body.invokes:
        jump_instead(invoke.parent, invoke.targets[0])
    if body.invokes:
        remove_unreachable(body.at.func)


def _return(body: Body, word: str) -> None:
    start = body.text.position
    type_ = body.types.type()
    if type_.value is VOID:
        body.at.ret()
    else:
        body.types.require_value(type_, start)
        body.at.ret(body.at.to_passed(body.operand(type_), type_))


def _unreachable(body: Body, word: str) -> None:
    if word == "resume":  # which only follows a landing pad
        body.typed()
    body.at.unreachable()


def _refuse(body: Body, word: str) -> None:
    raise body.text.unsupported(f"{_REFUSED[word]} ({word})", back=1)


OPCODES: Final[dict[str, Handler]] = {
    "phi": _phi,
    "br": _branch,
    "switch": _switch,
    "indirectbr": _indirect_branch,
    "invoke": _invoke,
    "landingpad": _landing_pad,
    "resume": _unreachable,
    "ret": _return,
    "unreachable": _unreachable,
    **dict.fromkeys(_REFUSED, _refuse),
}
