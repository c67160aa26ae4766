"""What the Debugger pane shows when it steps by line: the source, and the variables."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.notebook.explorer import keys
from irnb.notebook.explorer.session import Session
from irnb.notebook.explorer.source import source_lines
from irnb.runtime.debugger import Debugger
from irnb.runtime.debugger.locations import Fidelity, Locator, as_written
from irnb.runtime.debugger.values import Row
from irnb.support.source import with_text
from irnb_widgets import specs
from irnb_widgets.specs import Spec


def has_source(session: Session) -> bool:
    """Whether it was compiled from C or the place language."""
    original = session.trace.original
    return any(
        func.location and not keys.is_ir(func.location.source) and func.name in original.prototypes
        for func in original
    )


def locator_for(session: Session, step: int, target: str | None) -> Locator | None:
    """For the module of a step, or for a target's machine code."""
    original = session.trace.original
    own, written = as_written(original), as_written(original, target)
    if written is None:
        return None
    is_unedited = own is original or str(own) == str(original)
    passes = [each.name for each in session.trace.passes[:step]]
    return Locator(written, Fidelity.after(passes if is_unedited else None))


def source_code(debugger: Debugger, locator: Locator, name: str) -> Spec:
    """A row at which the program as written can stop has its `place`."""
    instrs = [instr for func in locator.written for instr in func.instructions()]
    stops = {
        line.number
        for instr in instrs
        if (line := debugger.statements.line_of(instr)) and line.source == name
    }
    at = with_text(next((i.location for i in instrs if i.location and i.location.source.name == name), None))
    rows = [
        specs.row(["", str(number), text], keys.of_line(number))
        | ({"place": number} if number in stops else {})
        for number, text in (source_lines(at.source) if at else ())
    ]
    columns = [
        specs.column(title="Click to set a breakpoint"),
        specs.column("", "number"),
        specs.column(name, "source", least=30),
    ]
    return specs.table(columns, rows, label="code", subject=name)


def variable_table(rows: Sequence[Row]) -> Spec:
    columns = [
        specs.column("variable"),
        specs.column("value", least=18),
        specs.column("type", "aside", least=16),
    ]
    return specs.table(columns, map(_variable_row, rows), label="variables", subject="variables")


def _variable_row(row: Row) -> Spec:
    arrow = {None: "  ", False: "▸ ", True: "▾ "}[row.is_open]
    name = specs.cell("  " * row.depth + arrow + row.name, "" if row.depth else "strong")
    if row.depth:
        value = specs.cell(row.value, "" if row.is_known else "unknown", row.note)
    else:
        line = f"line {row.line.number}" if row.line else ""
        value = specs.cell("", note=", ".join(filter(None, [line, row.note])))
    kinds = [*([] if row.depth else ["call"]), *([] if row.is_open is None else ["unfolds"])]
    made = specs.row([name, value, row.type], f"value {row.path}", kind=" ".join(kinds))
    return made | {"path": row.path, "unfolds": row.is_open is not None}


def caveat(locator: Locator) -> list[Spec]:
    if locator.fidelity is not Fidelity.REORDERED:
        return []
    return [
        specs.note("These passes move code, so few values are certain. The source, under “on”, has them all.")
    ]
