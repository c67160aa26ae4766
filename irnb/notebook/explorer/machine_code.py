"""Machine code beside the IR that it came from."""

from __future__ import annotations

from contextlib import suppress
from typing import cast

from irnb.analysis.variables import SourceVariables
from irnb.codegen.emit.assembler import Code
from irnb.codegen.emit.lines import Label, Line
from irnb.codegen.emit.listing import disassemble
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.profiles import (
    INSTRUCTIONS,
    METRICS,
    Measure,
    function_heat,
    line_counts,
)
from irnb.notebook.explorer.session import Scene
from irnb.notebook.explorer.spills import Spill, Spills
from irnb.notebook.figures import heat
from irnb.runtime.debugger.locations import as_written
from irnb.runtime.executable import Executable
from irnb.support.diagnostics import Error, Location, plural
from irnb.support.names import readable, spell
from irnb_widgets import specs
from irnb_widgets.specs import Spec


def compiled_function(scene: Scene) -> Function:
    """The function as it was compiled."""
    func = scene.session.function(scene.name, scene.session.last)
    if func is None:
        raise Error(scene.absence(scene.session.last))
    if not scene.session.targets:
        raise Error("No target was chosen.")
    return func


class Origins:
    """Finds the shown instruction that a machine instruction came from.

    The back end works on a copy, whose new instructions share the location of what they replace.
    C is compiled once for each target, so there an id counts only if the location agrees.
    """

    def __init__(self, func: Function) -> None:
        self._by_id = {instr.id: instr for instr in func.instructions()}
        self._by_place = {_place(i.location): i for i in reversed(self._by_id.values()) if i.location}

    def of(self, line: Line) -> Instr | None:
        if line.origin is None or line.rule == "prologue":
            return None
        place, same = _place(line.origin.location), self._by_id.get(line.origin.id)
        return same if same is not None and _place(same.location) == place else self._by_place.get(place)


def _place(location: Location | None) -> tuple[int, int] | None:
    return (location.line, location.column) if location else None


def assembly(scene: Scene) -> Spec:
    origins = Origins(compiled_function(scene))
    targets = [scene.options["target"]] if "target" in scene.options else scene.session.targets
    return specs.group([_assembly_table(scene, target, origins) for target in targets], across=True)


def spills_of(scene: Scene, executable: Executable) -> Spills:
    measured, key = scene.session.measured, (executable, "spills", scene.name)
    if key not in measured:
        written = as_written(scene.session.trace.original, executable.target)
        variables = SourceVariables(written or scene.session.trace.original)
        measured[key] = Spills(executable._placement(scene.name), variables)
    return cast("Spills", measured[key])


def listed_items(code: Code) -> list[Line | Label]:
    """Without the labels that nothing jumps to."""
    used = {line.label for line in code.lines} | {label for table in code.tables for label in table.targets}
    return [item for item in code.items if isinstance(item, Line) or item in used]


def _assembly_table(scene: Scene, target: str, origins: Origins) -> Spec:
    try:
        executable = scene.session.executable(target, scene.registers)
    except Error as error:
        return specs.note(f"{target}: {error}")
    code = next((code for code in executable._codes if code.name == scene.name), None)
    if code is None:
        return specs.note(f"{target}: its module has no @{spell(scene.name)}.")
    start = executable._image.functions[code.name]
    read = {r.line: r for r in disassemble(code, executable.code, start, executable._target.encoding)}
    counts = (
        dict(zip(read, line_counts(scene, executable), strict=False)) if scene.options.get("profile") else {}
    )
    has_spills = next(each.spills for each in executable._compiled if each.code is code)
    spills: dict[int, list[Spill]] = {}
    with suppress(Error):  # the listing is of use without them
        spills = spills_of(scene, executable).by_offset if has_spills else {}
    most, rows = max(counts.values(), default=0), []
    for item in listed_items(code):
        if isinstance(item, Line):
            origin, found = origins.of(item), read[item]
            key, links = (
                (keys.of_instr(origin), keys.links(origin)) if origin else (f"{target} {item.offset}", [])
            )
            is_move, title = item.rule in ("spill", "reload"), item.rule
            note = f"; {item.rule}" if is_move else ""
            if touched := spills.get(item.offset):
                note = f"{note or '; on the stack:'} {', '.join(str(spill.named) for spill in touched)}"
                title = "\n".join(f"{spill.named} is in {spill.slot}: {spill.reason}" for spill in touched)
                theirs = [link for spill in touched for link in (spill.named.key, *spill.links)]
                key, links = (
                    (theirs[0], theirs[1:])
                    if is_move
                    else (key, [*links, *theirs[:1], *touched[0].named.links])
                )
            text = specs.cell(f"  {item}", note=note, title=title if touched else "")
            cells: list[specs.Cell] = [f"{found.address:x}", found.code.hex(" "), text, found.text, item.rule]
            cells += [f"{counts[item]:,}"] if counts else []
            rows.append(specs.row(cells, key, links, title=title, heat=heat(counts.get(item, 0), most)))
        else:
            rows.append(specs.row(["", "", f"{item.name}:"], f"{target} {item.name}", kind="heading"))
    metric = Measure.of(scene.session, scene.options).metric
    columns = [
        specs.column("at", "number", when="bytes"),
        specs.column("bytes", "aside", least=14, when="bytes"),
        specs.column("", "asm", least=24),
        specs.column("capstone reads", "aside", least=17, when="capstone"),
        specs.column("rule", "aside", least=12, when="rules"),
        *([specs.column("runs" if metric == INSTRUCTIONS else METRICS[metric], "number")] if counts else []),
    ]
    table = specs.table(columns, rows, label=f"{target} assembly", subject=scene.name)
    spent = (
        function_heat(scene.session, scene.options | {"profile on": target}).get(scene.name, 0)
        if counts
        else 0
    )
    if spent > sum(counts.values()) and (hosts := scene.session.copies_of(scene.name, scene.session.last)):
        names = ", ".join(map(readable, hosts[:5]))
        inlined = f"Inlined or cloned into {names}. Only the calls that are left count here;"
        table = specs.group(
            [specs.note(f"{inlined} in all, its lines take {spent:,} {METRICS[metric]}."), table]
        )
    return specs.pane(
        target, table, aside=f"{plural(len(read), 'instruction')}, {plural(len(code.data), 'byte')}"
    )
