"""The CFG, the dominator tree and the call graph in networkx, with what the toolkit draws."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import networkx as nx

from irnb.analysis.frequency import cold_blocks
from irnb.analysis.loops import loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.checks.frontiers import frontiers
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Call, Terminator
from irnb.ir.module import Module
from irnb.ir.values import Symbol, const
from irnb.notebook.explorer import keys
from irnb.notebook.figures import heat
from irnb.support.diagnostics import Error, plural
from irnb.support.names import demangled

if TYPE_CHECKING:
    from irnb_widgets.layout import Network


def with_body(func: object) -> Function:
    if not isinstance(func, Function):
        hint = 'pick one, as in module["main"]' if isinstance(func, Module) else ""
        raise Error(f"expected a function, not {type(func).__name__}", hint=hint)
    if func.is_external:
        raise Error(f"{keys.of_function(func)} is only declared, so it has no blocks")
    return func


def plain_cfg(func: Function) -> nx.DiGraph[str]:
    graph: nx.DiGraph[str] = nx.DiGraph(name=with_body(func).name)
    for block in func.blocks:
        loops = tuple(loop.header.name for loop in loop_forest(func).around(block))
        graph.add_node(block.name, instructions=[str(instr) for instr in block.instrs], loops=loops)
    for block in func.blocks:
        for succ, label in labelled_edges(block).items():
            graph.add_edge(block.name, succ.name, label=label, back=is_back(block, succ))
    return graph


def is_back(block: Block, succ: Block) -> bool:
    loop = loop_forest(block.func).innermost[succ.id]
    return loop is not None and loop.header is succ and block in loop


def labelled_edges(block: Block) -> dict[Block, str]:
    """Each successor, and when it is taken."""
    last = block.last
    if not isinstance(last, Terminator):
        return {}
    labels = ["true", "false"] if last.op is ops.BR else [""]
    if last.op is ops.SWITCH:
        labels = ["default", *(str(const(last.args[0].type, case)) for case in last.cases)]
    found: dict[Block, list[str]] = {}
    for target, label in zip(last.targets, labels, strict=False):
        found.setdefault(target, []).append(label)
    return {target: ", ".join(each) for target, each in found.items()}


def control_flow(
    func: Function,
    with_code: bool = True,
    counts: Mapping[str, int] | None = None,
    notes: Mapping[Block, list[str]] | None = None,
) -> Network:
    """`counts` says how often each block ran, by name. `notes` are further lines for blocks."""
    graph: Network = nx.DiGraph()
    tree, cold, most = dominator_tree(func), cold_blocks(func), max((counts or {}).values(), default=0)
    for block in func.blocks:
        lines: list[object] = [{"text": f"; {note}", "kind": "dim"} for note in (notes or {}).get(block, ())]
        if with_code:
            lines += [{"text": str(i), "key": keys.of_instr(i), "links": keys.links(i)} for i in block.instrs]
        count = (counts or {}).get(block.name, 0)
        graph.add_node(
            block.name,
            **_block_node(block),
            lines=lines,
            note=f"×{count:,}" if counts is not None else "" if with_code else str(len(block.instrs)),
            heat=heat(count, most),
            kind="" if tree.reaches(block) else "dim",
            groups=[
                f"{'irreducible ' if each.irreducible else ''}loop at {each.header}"
                for each in loop_forest(func).around(block)
            ],
        )
    for block in func.blocks:
        for succ, label in labelled_edges(block).items():
            kinds = [label] if label in ("true", "false") else []
            if succ in cold and block not in cold:
                kinds.append("unlikely")
            if is_back(block, succ):
                kinds, label = [*kinds, "back"], f"{label} back".strip()
            graph.add_edge(block.name, succ.name, label=label, kind=" ".join(kinds))
    return graph


def _block_node(block: Block) -> dict[str, object]:
    title = f"{block}: {plural(len(block.instrs), 'instruction')}"
    return {"label": str(block), "key": keys.of_block(block), "links": keys.links(block), "title": title}


def dominators(func: Function) -> Network:
    """The tree, with a dotted edge from each block to those of its frontier."""
    graph: Network = nx.MultiDiGraph()
    tree, frontier = dominator_tree(func), frontiers(func)
    for block in tree.preorder:
        names = ", ".join(map(str, frontier[block.id]))
        lines = [{"text": f"frontier: {names}", "kind": "dim"}] if names else []
        graph.add_node(block.name, **_block_node(block), lines=lines)
    for block in tree.preorder:
        graph.add_edges_from((block.name, child.name) for child in tree.children[block.id])
        graph.add_edges_from(((block.name, join.name) for join in frontier[block.id]), kind="aside")
    return graph


def calls(module: Module) -> Network:
    """A dotted edge is to a function whose address is taken. Clicking a function opens it."""
    graph: Network = nx.DiGraph()
    for func in module:
        note = str(func.size())
        graph.add_node(
            keys.of_function(func), note=note, set={"function": func.name}, title=f"{note} instructions"
        )
    for func in module:
        sites: dict[str, int] = {}
        for name, is_call, is_known in _references(func):
            sites[name] = sites.get(name, 0) + (1 if is_call else 0)
            if name not in graph:
                graph.add_node(name, kind="round dim", title="external" if is_known else "a call by pointer")
        for name, count in sites.items():
            label = "address" if not count else f"×{count}" if count > 1 else ""
            graph.add_edge(keys.of_function(func), name, label=label, kind="" if count else "unlikely")
    for func in module.functions.values():
        if keys.of_function(func) in graph and (shown := demangled(func.name)):
            graph.nodes[keys.of_function(func)]["label"] = shown
    return graph


def _references(func: Function) -> Iterator[tuple[str, bool, bool]]:
    """The key of each function that it mentions, whether it calls it, and whether it has a name."""
    functions = func.module.functions
    for instr in func.instructions():
        for position, arg in enumerate(instr.args):
            is_call = isinstance(instr, Call) and position == 0
            if isinstance(arg, Symbol) and arg.name in functions:
                yield keys.of_function(functions[arg.name]), is_call, True
            elif is_call:
                yield "(indirect)", True, False
