"""The tables of text: instructions with their diff, and the changes that passes made."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from irnb.analysis.defuse import def_use
from irnb.ir.checks.dominance import floating_behind
from irnb.ir.function import Block, Function, analysis
from irnb.ir.instructions import Instr
from irnb.ir.text.printer import format_header, format_local
from irnb.notebook.explorer import facts, keys
from irnb.notebook.explorer.edits import scene_edits
from irnb.notebook.explorer.profiles import block_counts
from irnb.notebook.explorer.session import Scene
from irnb.notebook.figures import heat
from irnb.support.names import name_comment
from irnb_widgets import specs
from irnb_widgets.alignment import align
from irnb_widgets.specs import Spec

_MAX_CHANGES = 50_000


@dataclass(frozen=True, slots=True)
class _Line:
    text: str
    key: str
    subject: Instr | Block | None = None

    @property
    def is_heading(self) -> bool:
        return isinstance(self.subject, Block) or self.key == "float"

    @property
    def links(self) -> list[str]:
        return keys.links(self.subject) if self.subject else []


@analysis
def _lines(func: Function) -> list[_Line]:
    """Each version is listed twice: after one pass, and before the next."""
    return list(_each_line(func))


def _each_line(func: Function) -> Iterator[_Line]:
    yield _Line(format_header(func) + name_comment(func.name), keys.of_function(func))
    yield from (_Line("  " + format_local(local), str(local)) for local in func.locals)
    if func.floating:
        yield _Line("float:", "float")
        for instr in floating_behind([instr.reg for instr in func.floating], set()):
            yield _Line(f"  {instr}", keys.of_instr(instr), instr)
    for block in func.blocks:
        yield _Line(f"{block}:", keys.of_block(block), block)
        yield from (_Line(f"  {instr}", keys.of_instr(instr), instr) for instr in block.instrs)


def user_columns(scene: Scene) -> dict[str, facts.Facts]:
    """The user's analyses that are switched on."""
    chosen = {
        name: each for name, each in scene.session.columns.items() if scene.options.get(f"column {name}")
    }
    return {name: facts.user_facts(name, each, scene.func) for name, each in chosen.items()}


def instruction_table(scene: Scene) -> Spec:
    """At a pass that changed the function, the rows that it removed are there too, with reasons."""
    func, options = scene.func, scene.options
    extras: list[tuple[Spec, facts.Facts]] = []
    counts = block_counts(scene, scene.step) if options.get("profile") else None
    if counts is not None:
        runs: facts.Facts = {block: f"{counts[block.name]:,}" for block in func.blocks}
        runs |= {instr: runs[block] for block in func.blocks for instr in block.instrs}
        extras.append((specs.column("runs", "number"), runs))
    if options.get("live"):
        extras += zip(
            [specs.column(name, "ir", least=12) for name in ("live in", "live out")],
            facts.live_sets(func),
            strict=True,
        )
    if options.get("ranges"):
        extras.append((specs.column("range", least=20), facts.ranges(func)))
    extras += [(specs.column(name, least=12), found) for name, found in user_columns(scene).items()]
    most, users = max((counts or {}).values(), default=0), def_use(func).users

    def row(line: _Line, kind: str = "", reason: str = "") -> Spec:
        subject, cells, warmth = line.subject, [line.text], 0.0
        if subject is None and not line.is_heading and not (reason and line.key.startswith("$")):
            return specs.row(cells, line.key, kind=kind)
        type_ = uses = ""
        if isinstance(subject, Instr) and subject.result is not None:
            type_, uses = str(subject.type), "" if kind == "removed" else str(len(users(subject)))
            kind = kind or ("dim" if uses == "0" and subject.removable else "")
        if (
            counts
            and kind != "removed"
            and (block := subject.block if isinstance(subject, Instr) else subject)
        ):
            warmth = heat(counts.get(block.name, 0), most)
        cells += [reason] if scene.is_change else [type_, uses]
        cells += [found.get(subject, "") if subject else "" for _, found in extras]
        kind = f"{kind} heading".strip() if line.is_heading else kind
        variables = scene.session.subjects.variables_in(subject) if isinstance(subject, Instr) else []
        return specs.row(cells, line.key, line.links + variables, kind, heat=warmth)

    rows = list(_diff_rows(scene, row)) if scene.is_change else [row(line) for line in _lines(func)]
    plain = [specs.column("type", "aside"), specs.column("uses", "number")]
    columns = [
        specs.column("", "ir", least=30),
        *([specs.column("why", "aside", least=16)] if scene.is_change else plain),
    ]
    columns += [column for column, _ in extras]
    first = next(
        (n for n, each in enumerate(rows) if each.get("kind", "").startswith(("added", "removed"))), 0
    )
    return specs.table(columns, rows, label="instructions", subject=scene.name, search="filter", reveal=first)


def _diff_rows(scene: Scene, row: Callable[[_Line, str, str], Spec]) -> Iterator[Spec]:
    given = scene.before
    old, new = _lines(given) if isinstance(given, Function) else [], _lines(scene.func)
    logged: dict[str, dict[str, None]] = {}
    missed: dict[str, dict[str, None]] = {}
    for change in (edit.change for edit in scene_edits(scene)):
        (logged if change.done else missed).setdefault(keys.of_change(change), {})[change.reason] = None
    reasons = {key: ", ".join(found) for key, found in logged.items()}
    old_text, new_text = ({line.key: line.text for line in lines} for lines in (old, new))
    for before, after in _paired_blocks(old, new):
        for is_equal, olds, news in align([line.text for line in before], [line.text for line in after]):
            for line in () if is_equal else (before[n] for n in olds):
                yield row(line, "removed", "" if line.key in new_text else _removal(line, reasons, new_text))
            for line in (after[n] for n in news):
                was = old_text.get(line.key)
                plain = "new" if was is None else "moved" if was == line.text else "new operands"
                if is_equal:
                    yield row(line, "", ", ".join(missed.get(line.key, ())))
                else:
                    yield row(line, "added", reasons.get(line.key, plain))


def _paired_blocks(old: list[_Line], new: list[_Line]) -> Iterator[tuple[list[_Line], list[_Line]]]:
    """Each block's lines before and after, in the new order. One that went follows the one it followed."""
    before, after = _by_block(old), _by_block(new)
    gone: dict[str, list[str]] = {}
    anchor = ""
    for name in before:
        if name in after:
            anchor = name
        else:
            gone.setdefault(anchor, []).append(name)
    for name, lines in after.items():
        yield before.get(name, []), lines
        yield from ((before[each], []) for each in gone.get(name, ()))


def _by_block(lines: list[_Line]) -> dict[str, list[_Line]]:
    """The header and the locals come under "", and the floating nodes under a name of their own."""
    current: list[_Line] = []
    blocks = {"": current}
    for line in lines:
        if line.is_heading:
            current = blocks[line.key] = []
        current.append(line)
    return blocks


def _removal(line: _Line, reasons: Mapping[str, str], kept: Mapping[str, str]) -> str:
    """An instruction for which the pass gave no reason may have gone with its block."""
    block = line.subject.block if isinstance(line.subject, Instr) else None
    with_block = reasons.get(keys.of_block(block)) if block and keys.of_block(block) not in kept else None
    return reasons.get(line.key) or with_block or "removed"


def change_table(scene: Scene) -> Spec:
    """One pass's changes, or at the input and the result those of all. A click goes to that pass."""
    session = scene.session
    steps = range(1, session.last) if scene.step in (0, session.last) else [scene.step]
    rows = []
    for step in steps:
        name = scene.back_end_step().name if scene.is_in_back_end else session.trace.passes[step - 1].name
        if not scene.is_in_back_end and (verdict := session.verdicts.get(step - 1)):
            rows.append(specs.row([name, "", verdict.text, ""], kind=verdict.kind, sets={"step": step}))
        for edit in scene_edits(replace(scene, step=step))[: _MAX_CHANGES - len(rows)]:
            change, at = edit.change, edit.location
            line = [keys.of_location(at, edit.subject.func)] if at and edit.subject else []
            reason = change.reason if change.done else specs.cell(change.reason, "missed")
            cells = [
                name,
                "".join(line).removeprefix("line "),
                reason,
                "" if change.is_remark else change.subject,
            ]
            rows.append(specs.row(cells, keys.of_change(change), line, sets={"step": step}))
    columns = [
        specs.column("pass", "aside"),
        specs.column("line", "number"),
        specs.column("rule or reason", least=14),
    ]
    columns.append(specs.column("before", "ir", least=18))
    return specs.table(columns, rows, label="changes", search="change filter")
