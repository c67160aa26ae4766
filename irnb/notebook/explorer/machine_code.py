"""Machine code beside the IR that it came from, and the allocator's intervals as a chart."""

from __future__ import annotations

from collections.abc import Iterator

from irnb.codegen.emit.assembler import Code
from irnb.codegen.emit.lines import Label, Line
from irnb.codegen.emit.listing import disassemble
from irnb.codegen.mir.instructions import Slot
from irnb.codegen.regalloc.intervals import Bundle, Lifetimes
from irnb.codegen.target import Target
from irnb.driver.back_end import compile_function
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.profiles import line_counts
from irnb.notebook.explorer.session import Scene
from irnb.notebook.figures import heat
from irnb.support.diagnostics import Error, Location, plural
from irnb.support.names import spell, spell_label
from irnb_widgets import specs
from irnb_widgets.specs import Spec


def _shown(scene: Scene) -> Function:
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
    origins = Origins(_shown(scene))
    targets = [scene.options["target"]] if "target" in scene.options else scene.session.targets
    return specs.group([_assembly_table(scene, target, origins) for target in targets], across=True)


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
    most, rows = max(counts.values(), default=0), []
    for item in listed_items(code):
        if isinstance(item, Line):
            origin, found = origins.of(item), read[item]
            key, links = (
                (keys.of_instr(origin), keys.links(origin)) if origin else (f"{target} {item.offset}", [])
            )
            text = specs.cell(f"  {item}", note=f"; {item.rule}" if item.rule in ("spill", "reload") else "")
            cells: list[specs.Cell] = [f"{found.address:x}", found.code.hex(" "), text, found.text, item.rule]
            cells += [f"{counts[item]:,}"] if counts else []
            rows.append(specs.row(cells, key, links, title=item.rule, heat=heat(counts.get(item, 0), most)))
        else:
            rows.append(specs.row(["", "", f"{item.name}:"], f"{target} {item.name}", kind="heading"))
    columns = [
        specs.column("at", "number", when="bytes"),
        specs.column("bytes", "aside", least=14, when="bytes"),
        specs.column("", "asm", least=24),
        specs.column("capstone reads", "aside", least=17, when="capstone"),
        specs.column("rule", "aside", least=12, when="rules"),
        *([specs.column("runs", "number")] if counts else []),
    ]
    table = specs.table(columns, rows, label=f"{target} assembly", subject=scene.name)
    return specs.pane(
        target, table, aside=f"{plural(len(read), 'instruction')}, {plural(len(code.data), 'byte')}"
    )


def intervals(scene: Scene) -> Spec:
    _shown(scene)
    return specs.group(_interval_table(scene, target) for target in scene.session.targets)


def _interval_table(scene: Scene, target_name: str) -> Spec:
    executable = scene.session.executable(target_name, scene.registers)
    target = executable._target
    allocation = compile_function(executable._module[scene.name], target, scene.registers).allocation
    lifetimes = allocation.lifetimes
    length = max(lifetimes.end.values())
    rows = []
    for bundle in sorted(allocation.bundles, key=lambda bundle: bundle.firsts[0]):
        names = ["%" + spell(allocation.names[n]) for n in sorted(bundle.members) if n in allocation.names]
        names = list(dict.fromkeys(names))
        label = " ".join(names[:3]) + (" …" if len(names) > 3 else "") or str(bundle.constant or "temporary")
        key = names[0] if names else f"{target_name} v{bundle.members[0]}"
        rows.append(specs.row([label, list(_bars(bundle, target, lifetimes, length))], key, names[1:]))
    splits = sum(len(bundle.pieces) - 1 for bundle in allocation.bundles)
    title = f"{target_name} · {plural(splits, 'split')}, {plural(allocation.spills, 'spill')}"
    blocks = [
        _bar(lifetimes.start[block], lifetimes.end[block], length, block.name, "span")
        | {"key": f"{spell_label(block.name)}:"}
        for block in lifetimes.blocks
    ]
    columns = [specs.column(title, "ir"), specs.column("", "bars") | {"bars": blocks}]
    return specs.table(columns, rows, label=f"{target_name} live intervals", subject=scene.name)


def _bars(bundle: Bundle, target: Target, lifetimes: Lifetimes, length: int) -> Iterator[Spec]:
    """One for each range of each piece. A piece that was split off starts with a cut."""
    for index, piece in enumerate(bundle.pieces):
        where = piece.where
        if isinstance(where, int):
            text, kind = target.register_names[where], ""
        else:
            text, kind = ("stack", "hatched") if isinstance(where, Slot) else ("remat", "hollow")
        for start, end in zip(piece.starts, piece.ends, strict=True):
            is_cut = index > 0 and start == piece.starts[0]
            first, last = lifetimes.block_at(start), lifetimes.block_at(end - 1)
            title = f"{'split, then ' if is_cut else ''}{text} from {first} to {last}"
            label = text if start == piece.starts[0] else ""
            kinds = f"{kind} cut".strip() if is_cut else kind
            yield _bar(start, end, length, label, kinds) | {"title": title}


def _bar(start: int, end: int, length: int, text: str, kind: str) -> Spec:
    return {"from": round(start / length, 5), "to": round(end / length, 5), "text": text, "kind": kind}
