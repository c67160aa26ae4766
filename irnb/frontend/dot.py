"""Graphviz's DOT: each function's control-flow graph, or for the sea form its sea of nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree, floating_behind
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr, Phi, Terminator
from irnb.ir.module import Module
from irnb.ir.text.printer import format_header, format_instr, format_local
from irnb.ir.values import Value, const

_ENDS = {ops.JMP: "END", ops.BR: "IF", ops.SWITCH: "SWITCH", ops.RET: "RETURN", ops.TRAP: "TRAP"}
_NODE_STYLES = {
    "control": 'shape=box, style=filled, fillcolor="#f8e3d4"',
    "pinned": 'shape=box, style="filled,rounded", fillcolor="#fdf3d0"',
    "floating": 'shape=box, style="filled,rounded", fillcolor="#dcecf9"',
}
_EDGE_STYLES = {
    "control": 'color="#d55e00", penwidth=2, weight=4',
    "data": 'color="#0072b2"',
    "region": 'color="#777777", style=dotted, arrowhead=none',
}
_MAX_LINE_LENGTH = 200  # letters in a line


@dataclass(frozen=True, slots=True)
class SeaNode:
    """`subject` is the instruction, the block that it starts, or the parameter or local."""

    label: str
    kind: Literal["control", "pinned", "floating"]
    subject: Instr | Block | Value


@dataclass(frozen=True, slots=True)
class SeaEdge:
    """Its ends are positions in the list of nodes. A "region" edge ties a phi to its MERGE."""

    source: int
    target: int
    kind: Literal["control", "data", "region"]
    is_back: bool = False


def write_dot(module: Module) -> str:
    lines = ["digraph module {", '  graph [fontname="monospace", labeljust=l];']
    lines += [f'  {each} [fontname="monospace", fontsize=11];' for each in ("node", "edge")]
    for number, func in enumerate(module):
        body = _sea(func, f"f{number}_") if func.form is Form.SEA else _cfg(func, f"f{number}_")
        lines += [f"  subgraph cluster_{number} {{", f'    label="{_escape(format_header(func))}";']
        lines += [*(f"    {line};" for line in body), "  }"]
    return "\n".join([*lines, "}"]) + "\n"


def _escape(text: str) -> str:
    """Graphviz gives meaning to backslashes and to HTML's entities, even in a plain string."""
    text = text if len(text) <= _MAX_LINE_LENGTH else text[:_MAX_LINE_LENGTH] + "..."
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _arms(last: Terminator) -> list[str]:
    if last.op is ops.SWITCH:
        return ["default", *(str(const(last.args[0].type, key)) for key in last.cases)]
    return ["true", "false"] if last.op is ops.BR else [""] * len(last.targets)


def _is_back(pred: Block, succ: Block) -> bool:
    tree = dominator_tree(pred.func)
    return tree.reaches(pred) and tree.dominates(succ, pred)


def _cfg(func: Function, prefix: str) -> list[str]:
    lines = []
    for block in func.blocks:
        declared = [format_local(local) for local in func.locals] if block is func.entry else []
        rows = [*declared, f"{block}:", *("  " + format_instr(instr) for instr in block.instrs)]
        label = "".join(_escape(row) + "\\l" for row in rows)
        lines.append(f'{prefix}{block.id} [shape=box, label="{label}"]')
    for block in func.blocks:
        for arm, target in zip(_arms(block.terminator), block.terminator.targets, strict=True):
            style = ", style=dashed" if arm == "false" else ""
            if _is_back(block, target):
                style += ", penwidth=2"
            lines.append(f'{prefix}{block.id} -> {prefix}{target.id} [label="{arm}"{style}]')
    return lines


def _sea(func: Function, prefix: str) -> list[str]:
    nodes, edges = sea_picture(func)
    lines = [
        f'{prefix}{n} [label="{_escape(node.label)}", {_NODE_STYLES[node.kind]}]'
        for n, node in enumerate(nodes)
    ]
    for edge in edges:
        # A back edge is laid out the other way round, so that loops read down.
        upper, lower = (edge.target, edge.source) if edge.is_back else (edge.source, edge.target)
        style = _EDGE_STYLES[edge.kind] + (", dir=back" if edge.is_back else "")
        lines.append(f"{prefix}{upper} -> {prefix}{lower} [{style}]")
    return lines


def sea_picture(func: Function) -> tuple[list[SeaNode], list[SeaEdge]]:
    """The blocks spelled as control nodes, with pinned instructions chained between them.

    Constants are left in the labels of their users.
    """
    nodes: list[SeaNode] = []
    edges: list[SeaEdge] = []
    position: dict[Instr | Block | Value, int] = {}

    def add(node: SeaNode, after: int | None = None, kind: Literal["control", "region"] = "control") -> int:
        nodes.append(node)
        position.setdefault(node.subject, len(nodes) - 1)
        if after is not None:
            edges.append(SeaEdge(after, len(nodes) - 1, kind))
        return len(nodes) - 1

    arms = {block: _arm_labels(block.terminator) for block in func.blocks}
    for block in func.blocks:
        control = head = add(SeaNode(f"{_head(block, arms)} {block}", "control", block))
        if block is func.entry:
            for param in func.params:
                add(SeaNode(f"{param}: {param.type}", "pinned", param), head, "region")
            for local in func.locals:
                add(SeaNode(format_local(local), "pinned", local), head, "region")
        for instr in block.instrs:
            if isinstance(instr, Phi):
                add(SeaNode(format_instr(instr), "pinned", instr), head, "region")
            elif isinstance(instr, Terminator):
                label = " ".join([_ENDS.get(instr.op, "UNREACHABLE"), *map(str, instr.args)])
                add(SeaNode(label, "control", instr), control)
            else:
                control = add(SeaNode(format_instr(instr), "pinned", instr), control)
    for instr in floating_behind([node.reg for node in func.floating], set()):
        add(SeaNode(format_instr(instr), "floating", instr))

    for block in func.blocks:
        for succ in block.succs:
            source = position[block.terminator]
            if len(succ.preds) > 1 and arms[block]:  # the arm has no block of its own to start
                source = add(SeaNode(arms[block][succ], "control", block.terminator), source)
            edges.append(SeaEdge(source, position[succ], "control", _is_back(block, succ)))
    for instr in func.instructions():
        inputs = instr.inputs if isinstance(instr, Phi) else []
        around = {value for pred, value in inputs if _is_back(pred, instr.parent)}
        for arg in dict.fromkeys(instr.args):
            if arg.uses is not None:
                edges.append(SeaEdge(position[arg.instr or arg], position[instr], "data", arg in around))
    return nodes, edges


def _arm_labels(last: Terminator) -> dict[Block, str]:
    found: dict[Block, list[str]] = {}
    for arm, target in zip(_arms(last), last.targets, strict=True) if last.op is not ops.JMP else ():
        found.setdefault(target, []).append(arm)
    if last.op is ops.BR:
        return {target: ", ".join(f"IF_{arm.upper()}" for arm in arms) for target, arms in found.items()}
    return {target: "CASE " + ", ".join(arms) for target, arms in found.items()}


def _head(block: Block, arms: dict[Block, dict[Block, str]]) -> str:
    if block is block.func.entry:
        return "START"
    if len(block.preds) > 1:
        return "LOOP_BEGIN" if any(_is_back(pred, block) for pred in block.preds) else "MERGE"
    return next((arms[pred][block] for pred in block.preds if arms[pred]), "BEGIN")
