"""The explorer's debugger pane.

The browser keeps the place in the run and the breakpoints, and sends them with each request. So
nothing here is state that could go stale: the debuggers are only a cache.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from irnb.analysis.variables import position
from irnb.codegen.emit.lines import Line
from irnb.ir.checks.dominance import floating_behind
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.module import Module
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.machine_code import Origins, listed_items
from irnb.notebook.explorer.pane import Follows, Pane
from irnb.notebook.explorer.results import call_of
from irnb.notebook.explorer.session import Scene, Session
from irnb.notebook.explorer.source_debugger import (
    caveat,
    has_source,
    locator_for,
    source_code,
    variable_table,
)
from irnb.runtime.debugger import Debugger, Moment, Point, Slot, SourceLine
from irnb.runtime.debugger.locations import Fidelity, Locator
from irnb.runtime.executable import Executable
from irnb.support.diagnostics import Error, plural
from irnb.support.names import spell
from irnb_widgets import specs
from irnb_widgets.specs import Spec

_SOURCE, _INTERPRETER = "source", "interp"
_LINE, _INSTRUCTION = "line", "instruction"
_LINES_SHOWN = 200


@dataclass(frozen=True, slots=True)
class _Choice:
    """What is debugged: the program as written, the IR of a step, or a target's final code."""

    run: int
    engine: str
    step: int
    registers: int | None


@dataclass(frozen=True, slots=True)
class _Debugged:
    choice: _Choice
    program: Module | Executable
    locator: Locator | None
    debugger: Debugger


def debugger_pane(session: Session) -> Pane:
    first, *others = _engines(session)
    labels = {_INTERPRETER: "IR at this pass" if first == _SOURCE else "interpreter"}
    options = [("" if each == first else each, labels.get(each, each)) for each in (first, *others)]
    controls = [specs.choice("debug on", "on", options)]
    if first == _SOURCE:
        controls.append(specs.choice("debug by", "by", [("", _LINE), (_INSTRUCTION, _INSTRUCTION)]))
    if len(calls := _calls(session)) > 1:
        controls.insert(0, specs.choice("debug run", "run", [(n, call[0]) for n, call in enumerate(calls)]))
    return Pane(
        "debugger",
        "Debugger",
        "Step through a run, forwards and back, and see its variables",
        _build,
        Follows.STEP,
        ["debug run", "debug on", "debug by", "registers"],
        controls,
        wide=True,
        uses=["debugger", "table", "group"],
        answer=_answer,
    )


def _engines(session: Session) -> list[str]:
    """The first is the default."""
    return [*([_SOURCE] if has_source(session) else []), _INTERPRETER, *session.targets]


def _calls(session: Session) -> list[tuple[str, str, Sequence[object]]]:
    """The label, function and arguments of each run line, or else of `main`."""
    calls = [(call_of(run), run.name, run.args) for run in session.runs]
    return [*calls] or ([("main()", "main", ())] if "main" in session.functions else [])


def _build(scene: Scene) -> Spec:
    session, options = scene.session, scene.options
    if not _calls(session):
        return specs.note("There is nothing to run yet. Add a comment such as   run: f(1, 2)")
    engine = options.get("debug on") or _engines(session)[0]
    step = {_SOURCE: 0, _INTERPRETER: scene.step}.get(engine, session.last)
    choice = _Choice(
        options.get("debug run", 0), engine, step, scene.registers if engine in session.targets else None
    )
    by = options.get("debug by") or _LINE
    return _answer(session, {"action": "start", "choice": asdict(choice), "by": by, "function": scene.name})


def _debugged(session: Session, choice: _Choice) -> _Debugged:
    known = session.measured.get("debugged")
    if isinstance(known, _Debugged) and known.choice == choice:
        return known
    target = choice.engine if choice.engine in session.targets else None
    locator = locator_for(session, choice.step, target) if has_source(session) else None
    program = session.executable(target, choice.registers) if target else session.module(choice.step)
    if choice.engine == _SOURCE and locator is not None:
        program, locator = locator.written, Locator(locator.written, Fidelity.AS_WRITTEN)
    _, name, args = _calls(session)[choice.run]
    debugger = Debugger(program, name, args, session.folders.get(choice.run), locator)
    session.measured["debugged"] = made = _Debugged(choice, program, locator, debugger)
    return made


def _answer(session: Session, request: Spec) -> Spec:
    """An action that does not move stays with the function that is listed; the others follow the run."""
    choice, calls = _Choice(**request["choice"]), _calls(session)
    if choice.run not in range(len(calls)) or choice.engine not in _engines(session):
        return specs.note("There is no such run.")
    try:
        debugged = _debugged(session, choice)
        if request.get("by") == _LINE and debugged.locator is not None:
            now, shown = _by_line(session, debugged, debugged.locator, request)
        else:
            now, shown = _by_instruction(session, debugged, request)
    except Error as error:
        return specs.note(str(error))
    status = [calls[choice.run][0], shown.pop("text"), *(["paused, still running"] if now.is_paused else [])]
    return shown | {
        "type": "debugger",
        "text": " · ".join(status),
        "choice": request["choice"],
        "by": request.get("by"),
        "executed": now.executed,
        "ending": now.ending,
        "trapped": now.trapped,
    }


def _by_instruction(session: Session, debugged: _Debugged, request: Spec) -> tuple[Moment, Spec]:
    debugger, executed, listed = debugged.debugger, request.get("executed", 0), request["function"]
    before = now = debugger.at(executed)
    match request["action"]:
        case "restart":
            before = now = debugger.at(0)
        case "back":
            now = debugger.back(executed)
        case "step":
            now = debugger.step(executed)
        case "continue":
            points = {Point(*point) for point in request.get("breakpoints", ())}
            now = debugger.proceed(executed, _with_copies(debugged.program, points) if points else points)
    listed = listed if request["action"] in ("start", "look") else now.point.function
    return now, {
        "text": f"{plural(now.executed, 'instruction')} executed",
        "space": f"{debugged.choice.engine} {debugged.choice.step} {debugged.choice.registers}",
        "starts": not now.executed,
        "point": list(now.point),
        "function": listed,
        "code": None if listed == request.get("listed") else _code(session, debugged.program, listed),
        "values": _values(now, before),
        "output": _output(now, before.printed),
    }


def _with_copies(program: Module | Executable, points: set[Point]) -> set[Point]:
    """A breakpoint also stops where its instruction was inlined: at the same location in another function."""
    places: list[tuple[Point, Instr | None]]
    if isinstance(program, Module):
        places = [(Point(func.name, i.id), i) for func in program for i in func.instructions()]
    else:
        places = [
            (Point(code.name, line.offset), line.origin) for code in program._codes for line in code.lines
        ]
    marked = {position(i.location): (point.function, i.op) for point, i in places if i and point in points}
    copies: dict[tuple[str, int], Point] = {}  # the first line of each instruction
    for point, instr in places:
        if instr and instr.location and (original := marked.get(position(instr.location))):
            if original[0] != point.function and original[1] is instr.op:
                copies.setdefault((point.function, instr.id), point)
    return points | set(copies.values())


def _by_line(session: Session, debugged: _Debugged, locator: Locator, request: Spec) -> tuple[Moment, Spec]:
    debugger, executed, action = debugged.debugger, request.get("executed", 0), request["action"]
    breakpoints = {SourceLine(*line) for line in request.get("breakpoints", ())}
    printed = debugger.at(executed).printed if executed else 0
    moves: dict[str, Callable[[], Moment]] = {
        "start": debugger.first_line,
        "restart": debugger.first_line,
        "back": lambda: debugger.line_back(executed),
        "step": lambda: debugger.step_over(executed, breakpoints),
        "into": lambda: debugger.step_into(executed),
        "out": lambda: debugger.step_out(executed, breakpoints),
        "continue": lambda: debugger.proceed(executed, breakpoints),
    }
    now = moves[action]() if action in moves else debugger.at(executed)
    has_returned = bool(now.ending) and not now.trapped
    rows = debugger.variables(now.executed, set(request.get("toggled", ())))
    name, source, start = request["function"], now.line.source if now.line else "", None
    if action in moves and action != "start":
        name = now.point.function if now.point.function in session.functions else name
    elif action == "look" or (action == "start" and name != now.point.function):
        if (func := locator.written.functions.get(name)) is not None and func.location is not None:
            source, start = func.location.source.name, func.location.line
    elif action == "unfold":
        source = request["listed"]
    if action == "start" and start is None and now.line is not None:
        start = now.line.number - 2
    code = None if source == request.get("listed") else source_code(debugger, locator, source)
    calls = (row.name.removesuffix("()") for row in rows if row.line and not row.depth)
    where = f"line {now.line.number} of {next(calls, now.point.function)}" if now.line else "at the start"
    return now, {
        "text": "ended" if has_returned else where,
        "space": "lines",
        "starts": debugger.is_first_line(now.executed),
        "point": None if now.line is None or has_returned else [now.line.source, now.line.number],
        "function": name,
        "code": code,
        "start": start,
        "variables": variable_table(rows),
        "values": caveat(locator),
        "output": _output(now, printed),
    }


# The code. Each row of an instruction has its `place`, and an empty cell for a breakpoint's mark.


def _code(session: Session, program: Module | Executable, name: str) -> Spec:
    if isinstance(program, Module):
        func = program.functions.get(name)
        rows, style = _ir_rows(func) if func else [], "ir"
    else:
        rows, style = _machine_rows(program, name, session.function(name, session.last)), "asm"
    columns = [
        specs.column(title="Click to set a breakpoint"),
        specs.column("@" + spell(name), style, least=30),
    ]
    return specs.table(columns, rows, label="code", subject=name)


def _ir_rows(func: Function) -> list[Spec]:
    def row(instr: Instr) -> Spec:
        return specs.row(["", f"  {instr}"], keys.of_instr(instr), keys.links(instr)) | {"place": instr.id}

    rows = [specs.row(["", "float:"], kind="heading")] if func.floating else []
    rows += map(row, floating_behind([instr.reg for instr in func.floating], set()))
    for block in func.blocks:
        rows += [specs.row(["", f"{block}:"], kind="heading"), *map(row, block.instrs)]
    return rows


def _machine_rows(executable: Executable, name: str, shown: Function | None) -> list[Spec]:
    rows, origins = [], shown and Origins(shown)
    for code in (code for code in executable._codes if code.name == name):
        for item in listed_items(code):
            if isinstance(item, Line):
                origin = origins.of(item) if origins else None
                links = [keys.of_instr(origin), *keys.links(origin)] if origin else []
                rows.append(
                    specs.row(["", f"  {item}"], f"{executable.target} {item.offset}", links)
                    | {"place": item.offset}
                )
            else:
                rows.append(specs.row(["", f"{item.name}:"], kind="heading"))
    return rows


# The state, with what differs from the moment shown before marked


def _values(now: Moment, before: Moment) -> list[Spec]:
    tables = [_slots("registers", now.registers, before.registers), _slots("stack", now.stack, before.stack)]
    if now.flags:
        pairs = zip(now.flags, before.flags, strict=True)
        cells = [specs.cell(f"{a.value}*", "strong") if a != b else specs.cell(a.value) for a, b in pairs]
        row = specs.row(cells, kind="changed" if now.flags != before.flags else "")
        tables.insert(1, specs.table([flag.name for flag in now.flags], [row], label="flags"))
    return tables


def _slots(title: str, now: Sequence[Slot], before: Sequence[Slot]) -> Spec:
    old, rows = {slot.name: slot.value for slot in before}, []
    for slot in now:
        is_changed = old.get(slot.name) != slot.value and slot.name not in ("pc", "rip")
        was = f"was {old[slot.name]}" if is_changed and slot.name in old else ""
        value = specs.cell(slot.value, "strong" if is_changed else "", title=was)
        rows.append(
            specs.row(
                [slot.name, value, slot.note],
                slot.name if slot.name.startswith("%") else "",
                kind="changed" if is_changed else "",
                title=was,
            )
        )
    first = next((n for n, row in enumerate(rows) if "kind" in row), 0)
    columns = [specs.column(title, "ir"), specs.column(least=12), specs.column("", "aside", least=10)]
    return specs.table(columns, rows, label=title, subject=title, reveal=first)


def _output(now: Moment, printed_before: int) -> Spec | None:
    if not now.printed:
        return None
    rows, end = [], now.printed - len(now.output)
    for line in now.output.splitlines(keepends=True):
        end += len(line)
        text = line.rstrip(b"\r\n").decode("utf-8", "replace").expandtabs()
        rows.append(specs.row([text], kind="added" if end > printed_before else ""))
    rows = rows[-_LINES_SHOWN:]
    return specs.table(["output"], rows, label="output", subject="output", reveal=len(rows) - 1)
