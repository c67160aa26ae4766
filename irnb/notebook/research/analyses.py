"""The pictures of what `irnb.analysis` gives. Most are the CFG, with the facts written into it."""

from __future__ import annotations

import re
from itertools import combinations
from typing import TYPE_CHECKING, Final, TypeAlias

import networkx as nx

from irnb.analysis.queries.base import FunctionFacts
from irnb.analysis.queries.block_facts import Frequencies, PostDominators
from irnb.analysis.queries.call_facts import CallGraph
from irnb.analysis.queries.memory_facts import AliasQueries
from irnb.ir.function import Block
from irnb.notebook.explorer import keys
from irnb.notebook.graphs import networks
from irnb_widgets import layout, specs
from irnb_widgets.specs import Spec
from irnb_widgets.view import View

if TYPE_CHECKING:
    from irnb_widgets.layout import Network

Analysis: TypeAlias = FunctionFacts | CallGraph

_MAX_ACCESSES: Final = 40  # in the table of every pair
_RUN: Final = re.compile(r"([01?])\1{19,}")  # of known bits; no 64-bit number has so many equal digits
_HEAT: Final = {"no": 0.0, "may": 0.3, "must": 1.0}


def view(facts: Analysis) -> View:
    """A graph cuts long lines and blocks short, so a table beside it has every fact."""
    if isinstance(facts, CallGraph):
        title, parts = "call graph", [_graph(facts)]
    else:
        title = f"{facts.title} of {keys.of_function(facts.function)}"
        parts = [_alias_table(facts)] if isinstance(facts, AliasQueries) else [_graph(facts), _table(facts)]
    return View(specs.pane(title, specs.group(parts, across=True)), title=f"irnb: {title}")


def network_of(facts: Analysis) -> Network:
    match facts:
        case CallGraph():
            return networks.calls(facts.module)
        case PostDominators():
            return _post_dominator_tree(facts)
        case AliasQueries():
            return _alias_graph(facts)
    return _annotated(facts)


def _graph(facts: Analysis) -> Spec:
    network = network_of(facts)
    if len(network) > layout.MAX_NODES:
        return specs.note(f"The graph has {len(network):,} nodes, too many to show here. Try irnb.draw.")
    return layout.graph(network, label="graph", language="ir", whole=True)


def _table(facts: FunctionFacts) -> Spec:
    rows = []
    for subject, note in facts.notes().items():
        if isinstance(subject, Block):
            rows.append(specs.row([f"{subject}:", note], keys.of_block(subject), keys.links(subject)))
        else:
            rows.append(specs.row([f"  {subject}", note], keys.of_instr(subject), keys.links(subject)))
    columns = [specs.column("", "ir", least=20), specs.column(facts.title, least=20)]
    return specs.table(columns, rows, label=facts.title) if rows else specs.note("There is nothing to list.")


def _annotated(facts: FunctionFacts) -> Network:
    func, notes = facts.function, facts.notes()
    network = networks.control_flow(func, notes={b: notes[b].split("; ") for b in func.blocks if b in notes})
    below = {keys.of_instr(each): note for each, note in notes.items() if not isinstance(each, Block)}
    for block in func.blocks:
        node, lines = network.nodes[block.name], []
        for line in node["lines"]:
            lines.append(line)
            if line.get("key") in below:
                note = _RUN.sub(lambda run: f"({run[1]}×{len(run[0])})", below[line["key"]])
                lines.append({"text": f"  ; {note}", "kind": "dim"})
        node["lines"] = lines
    if isinstance(facts, Frequencies):
        most = max(facts.values())
        for block, often in facts.items():
            network.nodes[block.name]["heat"] = round((often / most) ** 0.5, 2)
            for succ in block.succs if len(block.succs) > 1 else ():
                edge = network.edges[block.name, succ.name]
                edge["label"] += f" {facts.probability(block, succ):.0%}"
    return network


def _post_dominator_tree(facts: PostDominators) -> Network:
    """Each block leads to its immediate post-dominator, so the exit is at the bottom, as in the CFG."""
    network: Network = nx.DiGraph()
    for block in facts:
        network.add_node(keys.of_block(block), label=str(block), links=keys.links(block))
    network.add_node("(exit)", kind="round dim")
    for block, parent in facts.items():
        network.add_edge(keys.of_block(block), keys.of_block(parent) if parent else "(exit)")
    return network


def _alias_graph(facts: AliasQueries) -> Network:
    """An edge joins two accesses that may or must share a byte."""
    network: Network = nx.DiGraph()
    for instr in facts.accesses:
        network.add_node(keys.of_instr(instr), label=str(instr))
    for a, b in combinations(facts.accesses, 2):
        if (verdict := facts.query(a, b).verdict) != "no":
            kind = "unlikely" if verdict == "may" else ""
            network.add_edge(keys.of_instr(a), keys.of_instr(b), label=verdict, kind=kind)
    return network


def _alias_table(facts: AliasQueries) -> Spec:
    accesses = facts.accesses
    if not accesses:
        return specs.note("It has no loads or stores.")
    shown = accesses[:_MAX_ACCESSES]
    answers = [[facts.query(a, b) for b in shown] for a in shown]
    table = specs.heatmap(
        [[_HEAT[each.verdict] for each in row] for row in answers],
        [f"{n}: {instr}" for n, instr in enumerate(shown, 1)],
        [str(n) for n in range(1, len(shown) + 1)],
        [[each.verdict for each in row] for row in answers],
        [[each.reason for each in row] for row in answers],
        most=1,
    )
    left_out = (
        f" These are the first {len(shown)} of {len(accesses):,} accesses." if shown != accesses else ""
    )
    return specs.group([table, specs.note(f"Point at an answer for its reason.{left_out}")])
