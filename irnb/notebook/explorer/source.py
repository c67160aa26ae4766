"""The Source pane: the text as written, whose lines and variables can be selected."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import dropwhile

from irnb.ir.function import Function
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.profiles import source_counts
from irnb.notebook.explorer.session import Scene, Session
from irnb.notebook.explorer.subjects import variable_keys
from irnb.notebook.figures import heat
from irnb.support.diagnostics import Source
from irnb_widgets import specs
from irnb_widgets.specs import Spec

_WORD = re.compile(r"[%$][\w.]+|\w+")


def source_lines(source: Source) -> Iterator[tuple[int, str]]:
    """With their numbers, from the first line that is not blank to the last."""
    lines = enumerate(source.text.rstrip().expandtabs(4).split("\n"), start=1)
    return dropwhile(lambda line: not line[1].strip(), lines)


def source_table(scene: Scene) -> Spec:
    """Clicking a line of another function opens that one, unless the line was inlined into this one."""
    session, source = scene.session, scene.source
    if source is None:
        return specs.note("This function was not read from a text.")
    owners = _owners(session, source)
    inlined = {at.line for at in session.locations(scene.name) if at.source.name == source.name}
    variables = {func: _Variables(func) for func in dict.fromkeys(owners.values())}
    runs = source_counts(scene) if scene.options.get("profile") else {}
    most, rows = max(runs.values(), default=0), []
    for number, text in source_lines(source):
        owner = owners.get(number)
        cells = [str(number), text, *([f"{runs[number]:,}" if number in runs else ""] if runs else [])]
        is_elsewhere = owner is not None and owner.name != scene.name and number not in inlined
        sets = {"function": owner.name} if owner is not None and is_elsewhere else None
        row = specs.row(cells, keys.of_line(number), heat=heat(runs.get(number, 0), most), sets=sets)
        names = variables[owner].on_line(number, text) if owner is not None else {}
        rows.append(row | {"names": names} if names else row)
    columns = [
        specs.column("", "number"),
        specs.column("", "ir" if keys.is_ir(source) else "source", least=34),
    ]
    if runs:
        columns.append(specs.column("runs", "number"))
    head = session.first_version(scene.name).location
    first = head.line if head else 0
    start = next((n for n, row in enumerate(rows) if row["key"] == keys.of_line(first)), 0)
    return specs.table(columns, rows, label="source", subject=source.name) | {"start": start}


def _owners(session: Session, source: Source) -> dict[int, Function]:
    """The function that each line is part of, from its head to its last instruction."""
    owners: dict[int, Function] = {}
    for func in session.trace.original:
        if func.location is not None and func.location.source.name == source.name:
            last = max(keys.line_of(instr.location, func) or 0 for instr in func.instructions())
            owners |= dict.fromkeys(range(func.location.line, max(last, func.location.line) + 1), func)
    return owners


class _Variables:
    """Finds the variables that the lines of one function mention."""

    def __init__(self, func: Function) -> None:
        self._globals = func.module.global_types
        self._declared: dict[str, list[tuple[int, int, str]]] = {}  # its first and last line, and its key
        for key, variable in variable_keys(func).items():
            name, scope = (variable, None) if isinstance(variable, str) else (variable.name, variable.scope)
            first, last = (scope.start[0], scope.end[0]) if scope else (0, 0)
            self._declared.setdefault(name, []).append((first, last, key))

    def on_line(self, number: int, text: str) -> dict[str, str]:
        """The key of each, by its name. Of several with one name, it is the innermost in scope."""
        found = {}
        for word in _WORD.findall(text):
            if declared := [each for each in self._declared.get(word, ()) if each[0] <= number]:
                found[word] = max(declared, key=lambda each: (min(each[1], number), each[0]))[2]
            elif word in self._globals:
                found[word] = f"variable {word}"
        return found
