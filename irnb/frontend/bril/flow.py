"""A Bril function's blocks, with both SSA forms turned into moves, and what its variables may hold.

Bril is checked as it runs: a variable may be undefined, or change its type. A forward dataflow analysis
finds the few places where that can happen, so that only those need a check.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Final, TypeAlias

from irnb.frontend.bril.syntax import Instruction, Procedure

UNDEFINED: Final = frozenset({""})
# The types that each variable may have, where "" stands for none.
Types: TypeAlias = dict[str, frozenset[str]]


@dataclass(eq=False, slots=True)
class Node:
    """A basic block. `succs` follows the order of its last instruction's labels."""

    label: str
    body: list[Instruction] = field(default_factory=list)
    succs: list[Node] = field(default_factory=list)


def basic_blocks(procedure: Procedure) -> list[Node]:
    """The blocks, the entry first. Each ends in `jmp`, `br` or `ret`, and none holds a phi, set or get."""
    nodes = [Node("")]
    shadows = {instr.dest: instr.type for instr in procedure.body if instr.op == "get"}
    has_undef = any(instr.op == "undef" for instr in procedure.body)
    for instr in procedure.body:
        if instr.op == "label":
            if not _ended(nodes[-1]):
                nodes[-1].body.append(replace(instr, op="jmp"))
            nodes.append(Node(instr.labels[0]))
        elif not _ended(nodes[-1]):
            nodes[-1].body += _as_moves(instr, shadows, has_undef)
    if not _ended(nodes[-1]):
        last = procedure.body[-1] if procedure.body else procedure
        nodes[-1].body.append(Instruction("ret", last.location))
    labelled = {node.label: node for node in nodes}
    for node in nodes:
        node.succs = [labelled[label] for label in node.body[-1].labels]
    return _without_phis(nodes)


def _ended(node: Node) -> bool:
    return bool(node.body) and node.body[-1].op in ("jmp", "br", "ret")


def _as_moves(instr: Instruction, shadows: dict[str, str], has_undef: bool) -> list[Instruction]:
    """A `move` is an `id` that may also copy an undefined value."""
    match instr.op:
        case "set" if instr.args[0] in shadows:
            name, value = instr.args
            return [Instruction("move", instr.location, f"shadow of {name}", shadows[name], [value])]
        case "set" | "nop":
            return []
        case "get":
            return [replace(instr, op="move", args=[f"shadow of {instr.dest}"])]
        case "id" if has_undef:
            return [replace(instr, op="move")]
    return [instr]


def _without_phis(nodes: list[Node]) -> list[Node]:
    """Give each edge its own copy of its target's start, up to the last phi. Bril runs phis in order."""
    heads: dict[Node, list[Instruction]] = {}
    for node in nodes:
        end = max((n + 1 for n, instr in enumerate(node.body) if instr.op == "phi"), default=0)
        heads[node], node.body = node.body[:end], node.body[end:]
    nodes[0].body[:0] = [_on_edge(instr, "") for instr in heads[nodes[0]]]
    result = []
    for node in nodes:
        result.append(node)
        for position, succ in enumerate(node.succs):
            if head := heads[succ]:
                body = [
                    *(_on_edge(instr, node.label) for instr in head),
                    Instruction("jmp", head[0].location),
                ]
                node.succs[position] = Node(f"{node.label or 'entry'}.{succ.label}", body, [succ])
                result.append(node.succs[position])
    return result


def _on_edge(instr: Instruction, label: str) -> Instruction:
    if instr.op != "phi":
        return instr
    if label in instr.labels:
        return replace(instr, op="move", args=[instr.args[instr.labels.index(label)]], labels=[])
    return replace(instr, op="undef", args=[], labels=[])


def types_on_entry(procedure: Procedure, entry: Node) -> dict[Node, Types]:
    """What the variables may hold at the start of each block that can be reached."""
    states = {entry: {name: frozenset({type_}) for name, type_ in procedure.params}}
    pending = {entry: None}
    while pending:
        node = next(iter(pending))
        del pending[node]
        state = dict(states[node])
        for instr in node.body:
            transfer(instr, state)
        for succ in node.succs:
            old = states.get(succ, state)
            new = {name: old.get(name, UNDEFINED) | state.get(name, UNDEFINED) for name in old | state}
            if states.get(succ) != new:
                states[succ], pending[succ] = new, None
    return states


def is_surely(name: str, type_: str, state: Types) -> bool:
    return state.get(name) == frozenset({type_})


def transfer(instr: Instruction, state: Types) -> None:
    if instr.op == "undef" or (instr.op == "move" and not is_surely(instr.args[0], instr.type, state)):
        state[instr.dest] = UNDEFINED | {instr.type}
    elif instr.dest:
        state[instr.dest] = frozenset({instr.type})


def doubtful_variables(states: dict[Node, Types]) -> set[str]:
    """Those that some instruction reads when they may be undefined, or of either of two types."""
    doubtful = set()
    for node, on_entry in states.items():
        state = dict(on_entry)
        for instr in node.body:
            for name in instr.args:
                types = state.get(name, UNDEFINED)
                if "" in types or len(types) > 1:
                    doubtful.add(name)
            transfer(instr, state)
    return doubtful
