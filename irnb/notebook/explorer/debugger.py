"""The explorer's debugger pane.

The browser keeps the place in the run and the breakpoints, and sends them with each request. So
nothing here is state that could go stale: the debuggers are only a cache.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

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
from irnb.runtime.debugger import Debugger, Moment, Point, Slot
from irnb.runtime.executable import Executable
from irnb.support.diagnostics import Error, plural
from irnb.support.names import spell
from irnb_widgets import specs
from irnb_widgets.specs import Spec

_INTERPRETER = "interp"
_LINES_SHOWN = 200


@dataclass(frozen=True, slots=True)
class _Choice:
    """What is debugged. The interpreter runs the IR of a step, and a target its final code."""

    run: int
    engine: str
    step: int
    registers: int | None


_DEBUGGERS: WeakKeyDictionary[Session, tuple[_Choice, Debugger]] = WeakKeyDictionary()


def debugger_pane(session: Session) -> Pane:
    engines = [("", "interpreter"), *((target, target) for target in session.targets)]
    controls = [specs.choice("debug on", "on", engines)]
    if len(calls := _calls(session)) > 1:
        controls.insert(0, specs.choice("debug run", "run", [(n, call[0]) for n, call in enumerate(calls)]))
    return Pane(
        "debugger",
        "Debugger",
        "Step through a run, forwards and back",
        _build,
        Follows.STEP,
        ["debug run", "debug on", "registers"],
        controls,
        wide=True,
        uses=["debugger", "table", "group"],
        answer=_answer,
    )


def _calls(session: Session) -> list[tuple[str, str, Sequence[object]]]:
    """The label, function and arguments of each run line, or else of `main`."""
    calls = [(call_of(run), run.name, run.args) for run in session.runs]
    return [*calls] or ([("main()", "main", ())] if "main" in session.functions else [])


def _build(scene: Scene) -> Spec:
    session, engine = scene.session, scene.options.get("debug on") or _INTERPRETER
    if not _calls(session):
        return specs.note("There is nothing to run yet. Add a comment such as   run: f(1, 2)")
    step, registers = (scene.step, None) if engine == _INTERPRETER else (session.last, scene.registers)
    choice = {
        "run": scene.options.get("debug run", 0),
        "engine": engine,
        "step": step,
        "registers": registers,
    }
    return _answer(session, {"action": "look", "choice": choice, "executed": 0, "function": scene.name})


def _answer(session: Session, request: Spec) -> Spec:
    """Only "look" stays with the function that is listed; the other actions follow the run."""
    choice, executed, calls = _Choice(**request["choice"]), request["executed"], _calls(session)
    if choice.run not in range(len(calls)) or choice.engine not in (_INTERPRETER, *session.targets):
        return specs.note("There is no such run.")
    label, name, args = calls[choice.run]
    breakpoints = {Point(*point) for point in request.get("breakpoints", ())}
    try:
        if choice.engine == _INTERPRETER:
            program: Module | Executable = session.module(choice.step)
        else:
            program = session.executable(choice.engine, choice.registers)
        if session not in _DEBUGGERS or _DEBUGGERS[session][0] != choice:
            _DEBUGGERS[session] = choice, Debugger(program, name, args, session.folders.get(choice.run))
        debugger = _DEBUGGERS[session][1]
        before = now = debugger.at(executed)
        match request["action"]:
            case "restart":
                before = now = debugger.at(0)
            case "back":
                now = debugger.back(executed)
            case "step":
                now = debugger.step(executed)
            case "continue":
                now = debugger.proceed(executed, breakpoints)
    except Error as error:
        return specs.note(str(error))
    listed = request["function"] if request["action"] == "look" else now.point.function
    is_paused = request["action"] == "continue" and not now.ending and now.point not in breakpoints
    status = f"{label} · {plural(now.executed, 'instruction')} executed"
    if is_paused:
        status += " · paused, still running"
    return {
        "type": "debugger",
        "text": status,
        "choice": request["choice"],
        "executed": now.executed,
        "point": list(now.point),
        "function": listed,
        "ending": now.ending,
        "trapped": now.trapped,
        "code": None if listed == request.get("listed") else _code(session, program, listed),
        "values": _values(now, before),
        "output": _output(now, before),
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


def _output(now: Moment, before: Moment) -> Spec | None:
    if not now.printed:
        return None
    rows, end = [], now.printed - len(now.output)
    for line in now.output.splitlines(keepends=True):
        end += len(line)
        text = line.rstrip(b"\r\n").decode("utf-8", "replace").expandtabs()
        rows.append(specs.row([text], kind="added" if end > before.printed else ""))
    rows = rows[-_LINES_SHOWN:]
    return specs.table(["output"], rows, label="output", subject="output", reveal=len(rows) - 1)
