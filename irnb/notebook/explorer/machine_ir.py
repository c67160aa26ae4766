"""The IR and CFG panes at the steps after selection, where a function is a listing."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx

from irnb.codegen.mir.instructions import MBlock
from irnb.codegen.mir.printer import Listing, Row
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.session import Scene
from irnb.support.diagnostics import Error
from irnb_widgets import layout, specs
from irnb_widgets.alignment import align
from irnb_widgets.specs import Spec


def table(scene: Scene, listing: Listing) -> Spec:
    """The last column has the reason for a change, or else the rule by which a line was chosen."""
    reasons = {change.subject: change.reason for change in scene.back_end_step().changes}
    rows = []
    for line, kind in _compared(scene.before, listing):
        why = reasons.get(line.text.strip(), line.note) if kind else line.note
        kind = f"{kind} heading".strip() if line.is_label else kind
        rows.append(specs.row([line.text, why], _key(line), _links(line), kind))
    columns = [specs.column(listing.form, "asm", least=36), specs.column("why", "aside", least=16)]
    return specs.table(columns, rows, label="instructions", subject=scene.name, search="filter")


def _compared(before: object, after: Listing) -> Iterator[tuple[Row, str]]:
    """A step that changes the form rewrites every line, so there only the instructions that join
    the old ones are marked, as the allocator's moves do. Any other step shows as a diff."""
    old = before.rows if isinstance(before, Listing) else ()
    if isinstance(before, Listing) and before.form == after.form:
        for is_equal, olds, news in align([line.text for line in old], [line.text for line in after.rows]):
            yield from () if is_equal else ((old[n], "removed") for n in olds)
            yield from ((after.rows[n], "" if is_equal else "added") for n in news)
        return
    known = {id(line.subject) for line in old if line.subject}
    keeps_some = any(id(line.subject) in known for line in after.rows)
    for line in after.rows:
        yield line, "added" if keeps_some and line.subject and id(line.subject) not in known else ""


def control_flow(listing: Listing, with_code: bool) -> layout.Network:
    graph: layout.Network = nx.DiGraph()
    lines: list[Spec] = []
    labels = [line for line in listing.rows if isinstance(line.subject, MBlock)]
    if not labels:
        raise Error("Assembly has lines and labels, and no blocks.")
    for line in listing.rows:
        if line.is_label:
            lines = []
            graph.add_node(_name(line), label=_name(line), key=_key(line), lines=lines)
        elif with_code and line.subject:
            lines.append({"text": line.text.strip(), "key": _key(line), "links": _links(line)})
    graph.add_edges_from((_name(line), succ) for line in labels for succ in line.successors or ())
    return graph


def _name(label: Row) -> str:
    return label.text.rpartition(":")[0]


def _key(line: Row) -> str:
    if line.is_label:
        return f"{_name(line)}:"
    return line.text if line.origin is None else keys.of_instr(line.origin)


def _links(line: Row) -> list[str]:
    return [] if line.origin is None else keys.links(line.origin)
