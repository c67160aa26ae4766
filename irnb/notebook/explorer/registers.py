"""The Registers pane: what is on the stack and why, above the allocator's intervals as a chart."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from irnb.codegen.emit.lines import Line
from irnb.codegen.mir.instructions import Slot
from irnb.codegen.regalloc.intervals import Bundle
from irnb.driver.placement import Placement
from irnb.notebook.explorer.machine_code import compiled_function, spills_of
from irnb.notebook.explorer.profiles import line_counts
from irnb.notebook.explorer.session import Scene
from irnb.notebook.explorer.spills import Spill, Spills
from irnb.runtime.executable import Executable
from irnb.support.diagnostics import plural
from irnb.support.names import spell, spell_label
from irnb_widgets import specs
from irnb_widgets.specs import Spec


def registers_pane(scene: Scene) -> Spec:
    compiled_function(scene)
    return specs.group(_target_part(scene, target) for target in scene.session.targets)


def _target_part(scene: Scene, target: str) -> Spec:
    executable = scene.session.executable(target, scene.registers)
    if not executable._module.defines(scene.name):
        return specs.note(f"{target}: its module has no @{spell(scene.name)}.")
    placement, spills = executable._placement(scene.name), spills_of(scene, executable)
    splits = sum(len(bundle.pieces) - 1 for bundle in placement.allocation.bundles)
    tables = [spill_table(scene, executable)] if spills.by_bundle else []
    tables.append(_interval_table(scene, placement, spills))
    aside = f"{plural(splits, 'split')}, {plural(len(spills.by_bundle), 'spill')}"
    return specs.pane(target, specs.group(tables), aside=aside)


def spill_table(scene: Scene, executable: Executable) -> Spec:
    """With a profile, it counts the loads and stores that ran, and else those in the code."""
    spills, runs = spills_of(scene, executable), dict[int, int]()
    if scene.options.get("profile"):
        lines = executable._placement(scene.name).unit.code.lines
        runs = {line.offset: n for line, n in zip(lines, line_counts(scene, executable), strict=False)}

    def count(lines: list[Line]) -> int:
        return sum(runs.get(line.offset, 0) for line in lines) if runs else len(lines)

    def row(spill: Spill) -> Spec:
        named = spill.named
        name = specs.cell(str(named), note=named.registers[0] if named.variables and named.registers else "")
        why = specs.cell(
            spill.reason, title=f"The registers there hold {spill.holders}" if spill.holders else ""
        )
        cells: list[specs.Cell] = [
            name,
            spill.slot,
            f"{count(spill.stores):,}",
            f"{count(spill.loads):,}",
            why,
        ]
        return specs.row(cells, named.key, spill.links)

    ordered = sorted(spills.by_bundle.values(), key=lambda spill: -count(spill.stores + spill.loads))
    suffix = " run" if runs else ""
    columns = [
        *(specs.column("on the stack", "ir"), specs.column("slot", "aside")),
        *(specs.column(f"stores{suffix}", "number"), specs.column(f"loads{suffix}", "number")),
        specs.column("why", "prose", least=30),
    ]
    return specs.table(columns, map(row, ordered), label=f"{executable.target} spills", subject=scene.name)


def _interval_table(scene: Scene, placement: Placement, spills: Spills) -> Spec:
    lifetimes, target = placement.lifetimes, placement.unit.target.name
    rows = []
    for is_float, kind in ((False, "integer"), (True, "float")):
        if bars := list(_pressure_bars(spills, is_float, target)):
            rows.append(specs.row([specs.cell("", note=f"{kind} pressure"), bars]))
    for bundle in sorted(placement.allocation.bundles, key=lambda bundle: bundle.firsts[0]):
        named, spill = spills.names[bundle], spills.by_bundle.get(bundle)
        label = " ".join(named.registers[:2]) + (" …" if len(named.registers) > 2 else "") or named.otherwise
        name = specs.cell(str(named), note=label) if named.variables else specs.cell(label)
        rows.append(
            specs.row([name, list(_bars(bundle, spill, placement, spills.length))], named.key, named.links)
        )
    blocks = [
        _bar(lifetimes.start[block], lifetimes.end[block], spills.length, block.name, "span")
        | {"key": f"{spell_label(block.name)}:"}
        for block in lifetimes.blocks
    ]
    columns = [specs.column("live intervals", "ir"), specs.column("", "bars") | {"bars": blocks}]
    return specs.table(columns, rows, label=f"{target} live intervals", subject=scene.name)


def _pressure_bars(spills: Spills, is_float: bool, target: str) -> Iterator[Spec]:
    """One for each stretch that has too few registers, and for each between those. It says its peak."""
    live, available = spills.live[is_float], len(spills.banks[is_float])
    own = [spill for bundle, spill in spills.by_bundle.items() if spills.is_float(bundle) == is_float]
    for is_short, run in groupby(range(spills.length), key=lambda position: live[position] > available):
        stretch = list(run)
        if peak := max(live[position] for position in stretch):
            bar = _bar(stretch[0], stretch[-1] + 1, spills.length, str(peak), "short" if is_short else "span")
            caused = [spill.named.key for spill in own if stretch[0] <= spill.position <= stretch[-1]]
            title = f"up to {peak} live at once, for {available} registers"
            yield bar | {"title": title, "key": f"{target} pressure {is_float} {stretch[0]}", "links": caused}


def _bars(bundle: Bundle, spill: Spill | None, placement: Placement, length: int) -> Iterator[Spec]:
    """One for each range of each piece. A piece that was split off starts with a cut."""
    lifetimes = placement.lifetimes
    for index, piece in enumerate(bundle.pieces):
        where, why = piece.where, ""
        if isinstance(where, int):
            text, kind = placement.unit.target.register_names[where], ""
        elif isinstance(where, Slot):
            text, kind, why = "stack", "hatched", f", in {spill.slot}: {spill.reason}" if spill else ""
        else:
            text, kind = "remat", "hollow"
        for start, end in zip(piece.starts, piece.ends, strict=True):
            is_cut = index > 0 and start == piece.starts[0]
            first, last = lifetimes.block_at(start), lifetimes.block_at(end - 1)
            title = f"{'split, then ' if is_cut else ''}{text} from {first} to {last}{why}"
            label = text if start == piece.starts[0] else ""
            kinds = f"{kind} cut".strip() if is_cut else kind
            yield _bar(start, end, length, label, kinds) | {"title": title}


def _bar(start: int, end: int, length: int, text: str, kind: str) -> Spec:
    return {"from": round(start / length, 5), "to": round(end / length, 5), "text": text, "kind": kind}
