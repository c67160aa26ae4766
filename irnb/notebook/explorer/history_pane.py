"""The History pane: a table of events, each a click from its diff, beside the machine code that is left."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Final

from irnb.codegen.emit.lines import Line
from irnb.codegen.target import default_targets, target_named
from irnb.driver.back_end import compile_function
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.edits import MOTIONS
from irnb.notebook.explorer.history import Event, history
from irnb.notebook.explorer.session import Scene, Session
from irnb.notebook.explorer.subjects import Subject, variable_keys
from irnb.runtime.retarget import for_target
from irnb.support.diagnostics import Error, plural
from irnb.support.names import readable
from irnb_widgets import specs
from irnb_widgets.specs import Spec

SUBJECT: Final = "history of"  # the entry of the state that follows the selected line or variable
_PROMPT: Final = "Click a line or a variable of the source to see what became of it."
_MAX_FUNCTIONS = 12
_MAX_REASONS = 4


def history_pane(scene: Scene) -> Spec:
    """The answer depends on the function only through its file, so a saved view holds each answer once."""
    func = scene.session.first_version(scene.name)
    return request_in(func.location.source.name if func.location else "")


def request_in(file: str) -> Spec:
    request = {"pane": "history", "action": "tell", "file": file}
    return specs.lazy(request, [SUBJECT, "back end", "registers"], tracks=(SUBJECT, ["line ", "variable "]))


def every_request(session: Session, state: Spec) -> Iterator[Spec]:
    """One for each line that has code, and each variable."""
    written = session.trace.original
    for func in written:
        if func.location is not None:
            yield specs.request_for(request_in(func.location.source.name), state | {SUBJECT: ""})
            lines = (keys.of_location(i.location, func) for i in func.instructions() if i.location)
            globals_ = (f"variable {name}" for name in written.global_types)
            for key in dict.fromkeys([*lines, *variable_keys(func), *globals_]):
                yield specs.request_for(request_in(func.location.source.name), state | {SUBJECT: key})


def tell(session: Session, request: Spec) -> Spec:
    if not (key := request.get(SUBJECT)):
        return specs.note(_PROMPT)
    try:
        subject = session.subjects.named(str(key), request["file"])
    except Error as error:
        return specs.note(str(error))
    names = session.functions_with(subject.locations)
    events = history(session, subject, names[:_MAX_FUNCTIONS])
    body = _event_table(session, subject, events, key) if events else specs.note("No pass changed it.")
    parts = [specs.pane(subject.title, body, aside=subject.text)]
    if session.targets:
        parts.append(_machine_code(session, subject, names[:_MAX_FUNCTIONS], request))
    whole = specs.group(parts, across=True)
    if len(names) > _MAX_FUNCTIONS:
        rest = f"It is in {len(names)} functions, of which these are the first {_MAX_FUNCTIONS}."
        return specs.group([whole, specs.note(rest)])
    return whole


def _event_table(session: Session, subject: Subject, events: list[Event], key: str) -> Spec:
    rows, has_several = [], events[0].function != events[-1].function
    for function, own in groupby(events, lambda event: event.function):
        if has_several:
            rows.append(specs.row([f"in {readable(function)}"], kind="heading"))
        for event in own:
            name, reasons = session.trace.passes[event.step - 1].name, list(event.reasons)
            more = [f"and {len(reasons) - _MAX_REASONS} more"] if len(reasons) > _MAX_REASONS else []
            stays = not event.done or (event.verb in MOTIONS and not event.after)
            cells: list[specs.Cell] = [
                specs.cell(event.verb, "strong" if event.done else "missed"),
                specs.cell(name, "link"),
                "; ".join([*reasons[:_MAX_REASONS], *more]),
                "\n".join([*_quoted("  " if stays else "− ", event.before), *_quoted("+ ", event.after)]),
            ]
            sets = _going_to(session, subject, function, event.step, key) | {"open": "ir"}
            if instrs := event.before or event.after:
                sets["reveal"] = keys.of_instr(instrs[0])
            rows.append(specs.row(cells, title=f"Show what {name} did", sets=sets))
    columns = [specs.column("what"), specs.column("pass"), specs.column("why", "prose", least=24)]
    columns.append(specs.column("instructions", "ir", least=26) | {"lines": True})
    return specs.table(columns, rows, label="history", subject=key)


def _quoted(mark: str, instrs: list[Instr]) -> list[str]:
    """The first stands for all, which the diff has."""
    more = f"  ; {len(instrs) - 1} more" if len(instrs) > 1 else ""
    return [f"{mark}{instr}{more}" for instr in instrs[:1]]


def _going_to(session: Session, subject: Subject, name: str, step: int, key: str) -> Spec:
    """A line has another key in a function of another file."""
    if subject.location is not None:
        key = keys.of_location(subject.location, session.first_version(name))
    return {"function": name, "step": step, "select": key}


def _machine_code(session: Session, subject: Subject, names: list[str], request: Spec) -> Spec:
    choices = session.back_ends or default_targets(session.trace.original)
    target = request["back end"] if request.get("back end") in choices else choices[0]
    left = {name: len(subject.instructions(session.function(name, session.last))) for name in names}
    rows = []
    try:
        module = for_target(session.finished.get(target, session.trace.module), target)
        for name in (name for name in names if left[name] and module.defines(name)):
            lines = machine_lines(subject, module[name], target, request.get("registers"))
            sets = _going_to(session, subject, name, session.last, request[SUBJECT]) | {"open": "asm"}
            heading = f"in {readable(name)}: {plural(len(lines), 'instruction')}"
            rows += [specs.row([specs.cell(heading, "plain")], kind="heading", sets=sets)] if lines else []
            for line in lines:
                note = f"  ; {line.rule}" if line.rule in ("spill", "reload") else ""
                rows.append(specs.row([f"{line}{note}"], title=line.rule, sets=sets))
    except Error as error:
        return specs.pane("Machine code", specs.note(str(error)), aside=target)
    if rows:
        body = specs.table(
            [specs.column("", "asm", least=30) | {"lines": True}], rows, label="machine code left"
        )
    elif count := sum(left.values()):
        rest = plural(count, "instruction")
        body = specs.note(f"None of its own. The IR still has {rest} of it, whose work other code does.")
    else:
        body = specs.note("None is left.")
    return specs.pane("Machine code", body, aside=target) | {"narrow": True}


def machine_lines(subject: Subject, func: Function, target: str, registers: int | None) -> list[Line]:
    lines = compile_function(func, target_named(target), registers).code.lines
    own = (line for line in lines if line.rule not in ("prologue", "parameter"))
    return [line for line in own if line.origin is not None and subject.has(line.origin)]
