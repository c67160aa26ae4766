"""The sea of nodes: pinned instructions strung on control edges, and the rest floating on data edges."""

from __future__ import annotations

from typing import TYPE_CHECKING

import networkx as nx

from irnb.ir import ops
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Reg
from irnb.notebook.explorer import keys
from irnb.notebook.graphs.networks import is_back, labelled_edges
from irnb.passes.ssa.conversion import convert

if TYPE_CHECKING:
    from irnb_widgets.layout import Network


def sea_of_nodes(func: Function) -> Network:
    """A function in another form is shown as it would be in the sea form."""
    if func.form is not Form.SEA:
        func = func.copy(func.module)
        convert(func, (Form.SEA,))
    graph: Network = nx.MultiDiGraph()
    for block in func.blocks:
        graph.add_node(keys.of_block(block), label=_opening(block), note=str(block), kind="control")
    for param in func.params:
        graph.add_node(str(param), label=f"{param}: {param.type}", kind="round code")
    shown = [instr for instr in func.instructions() if instr.op is not ops.JMP]
    for instr in shown:
        kind = "round code" if instr.block is None else "code" if isinstance(instr, Phi) else "control code"
        graph.add_node(
            keys.of_instr(instr), label=_label(instr), kind=kind, links=keys.links(instr), title=str(instr)
        )
    for block in func.blocks:
        _add_control(block, graph)
    for instr in shown:
        _add_data(instr, graph)
    return graph


def _opening(block: Block) -> str:
    """What the sea text calls the start of this block."""
    if not block.id:
        return "START"
    if any(is_back(pred, block) for pred in block.preds):
        return "LOOP_BEGIN"
    if sum(block.preds.values()) != 1:
        return "MERGE" if block.preds else "BEGIN"
    [pred] = block.preds
    names = {"true": "IF_TRUE", "false": "IF_FALSE", "default": "CASE_DEFAULT", "": "BEGIN"}
    label = labelled_edges(pred)[block]
    return names.get(label, f"CASE_VAL {label}")


def _label(instr: Instr) -> str:
    """Shorter than its text, since the picture is wide."""
    if isinstance(instr, Phi):
        return f"{instr.result} = phi {', '.join(map(str, instr.args))}"
    if instr.op in (ops.BR, ops.SWITCH):
        return f"{instr.opcode} {instr.args[0]}"
    return str(instr).replace(f"{instr.result}: {instr.type} = ", f"{instr.result} = ", 1)


def _add_control(block: Block, graph: Network) -> None:
    last = head = keys.of_block(block)
    for instr in block.instrs:
        if isinstance(instr, Phi):
            graph.add_edge(head, keys.of_instr(instr), kind="unlikely")
        elif instr.op is not ops.JMP:
            graph.add_edge(last, last := keys.of_instr(instr), kind="control")
    for succ, label in labelled_edges(block).items():
        kind = "control back" if is_back(block, succ) else "control"
        graph.add_edge(last, keys.of_block(succ), kind=kind, label=label if len(succ.preds) > 1 else "")


def _add_data(instr: Instr, graph: Network) -> None:
    edges = {}
    for position, arg in enumerate(instr.args):
        if isinstance(arg, Reg):
            goes_back = isinstance(instr, Phi) and is_back(instr.blocks[position], instr.parent)
            edges[keys.of_instr(arg.instr) if arg.instr else str(arg)] = "data back" if goes_back else "data"
    for source, kind in edges.items():
        graph.add_edge(source, keys.of_instr(instr), kind=kind)
