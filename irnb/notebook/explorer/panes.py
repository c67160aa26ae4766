"""The explorer's panes, as one table."""

from __future__ import annotations

from typing import Final

from irnb.codegen.mir.printer import Listing
from irnb.codegen.regalloc import MIN_REGISTERS
from irnb.notebook.explorer import listing, machine_code, machine_ir
from irnb.notebook.explorer.bits import bits_pane, has_bytes
from irnb.notebook.explorer.control_flow import control_flow, graph_of
from irnb.notebook.explorer.debugger import debugger_pane
from irnb.notebook.explorer.history_pane import history_pane, tell
from irnb.notebook.explorer.hot_spots import profile_pane
from irnb.notebook.explorer.pane import Follows, Pane
from irnb.notebook.explorer.registers import registers_pane
from irnb.notebook.explorer.session import Scene, Session
from irnb.notebook.explorer.source import source_table
from irnb.notebook.graphs import networks
from irnb.notebook.graphs.sea_graph import sea_of_nodes
from irnb.notebook.places.panes import memory_panes
from irnb_widgets import specs
from irnb_widgets.specs import Spec

VIEW_NAMES: Final = (
    *("source", "ir", "changes", "cfg", "dom", "sea", "calls", "passes", "asm", "registers"),
    *("bits", "layout", "alias", "debugger", "history", "profile", "all"),
)
PRIMARY: Final = ("source", "ir", "cfg", "asm", "history")  # the others are in a menu


def _instructions(scene: Scene) -> Spec:
    shown = scene.shown
    return machine_ir.table(scene, shown) if isinstance(shown, Listing) else listing.instruction_table(scene)


def _dominators(scene: Scene) -> Spec:
    return graph_of(scene, networks.dominators(scene.func), "dominator tree", "dotted: to the frontier")


def _sea(scene: Scene) -> Spec:
    return graph_of(scene, sea_of_nodes(scene.func), "sea of nodes", "thick: control · thin: data") | {
        "tallest": 600
    }


def _calls(scene: Scene) -> Spec:
    return graph_of(scene, networks.calls(scene.module), "call graph") | {"subject": ""}


def _passes(scene: Scene) -> Spec:
    """Each version of the function as a column."""
    session = scene.session
    steps = list(dict.fromkeys(session.versions(scene.name)))
    return specs.columns(
        (
            session.trace.passes[step - 1].name if step else "input",
            specs.lazy({"pane": "ir", "function": scene.name, **({"step": step} if step else {})}),
            step in (steps[0], steps[-1]),
        )
        for step in steps
    )


def panes_of(session: Session) -> list[Pane]:
    """Those that this session has something for, in the order of their buttons."""
    own = [specs.toggle(f"column {name}", name) for name in session.columns]
    optional = [specs.toggle("live", "live in and out"), specs.toggle("ranges", "known ranges"), *own]
    own_names = [toggle["name"] for toggle in own]
    limits = [(None, "all"), *((n, str(n)) for n in range(MIN_REGISTERS, 33))]
    registers = specs.choice("registers", "registers", limits)
    details = [specs.toggle(*pair) for pair in _DETAILS.items()]
    blocks = specs.choice("detail", "blocks", [("", "auto"), ("code", "with code"), ("names", "names only")])
    graph = ("graph",)
    panes = [
        *([profile_pane(session, registers)] if session.runs else []),
        Pane("source", "Source", "The text as written", source_table, depends=["profile"]),
        Pane(
            "ir",
            "IR",
            "The instructions, and what the chosen pass changed",
            _instructions,
            Follows.DIFF,
            ["profile", "live", "ranges", *own_names],
            [specs.search("filter"), specs.menu("columns", optional)],
            follows_back_end=True,
        ),
        Pane(
            "cfg",
            "CFG",
            "The control-flow graph",
            control_flow,
            Follows.FUNCTION,
            ["profile", "detail", "focus", *own_names],
            [blocks],
            uses=graph,
            follows_back_end=True,
        ),
        Pane(
            "history",
            "History",
            "What became of the selected line or variable, and why",
            history_pane,
            wide=True,
            uses=["table", "group", "pane"],
            answer=tell,
        ),
        Pane(
            "changes",
            "Changes",
            "The rule or reason behind each change",
            listing.change_table,
            Follows.STEP,
            controls=[specs.search("change filter")],
            follows_back_end=True,
        ),
        Pane(
            "dom",
            "Dominators",
            "The dominator tree, with frontiers",
            _dominators,
            Follows.FUNCTION,
            ["focus"],
            uses=graph,
            follows_back_end=True,
        ),
        Pane("sea", "Sea", "The sea of nodes", _sea, Follows.FUNCTION, ["focus"], wide=True, uses=graph),
        Pane("calls", "Calls", "The call graph", _calls, Follows.STEP, ["focus"], uses=graph),
        Pane(
            "passes",
            "Passes",
            "Every version of the function, side by side",
            _passes,
            wide=True,
            uses=["columns"],
        ),
        Pane(
            "asm",
            "Assembly",
            "The result's machine code",
            machine_code.assembly,
            depends=["registers", "profile", "metric"],
            controls=[registers, specs.menu("columns", details)],
            wide=True,
        ),
        Pane(
            "registers",
            "Registers",
            "What is on the stack and why, and the live intervals",
            registers_pane,
            depends=["registers", "profile"],
            controls=[registers],
            wide=True,
        ),
    ]
    panes += [bits_pane(session)] if has_bytes(session) else []
    panes += [*memory_panes(session), debugger_pane(session)]
    if not session.trace.passes:
        panes = [p for p in panes if p.id != "passes" and (p.id != "changes" or session.back_ends)]
    return panes


_DETAILS: Final = {
    "bytes": "addresses and bytes",
    "capstone": "capstone's disassembly",
    "rules": "selection rules",
}
