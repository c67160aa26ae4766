"""A cell's `run:` lines: executed on the interpreter and each target, judged, and shown as rows."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Final

from irnb.frontend.runs import RunLine
from irnb.ir.module import Module
from irnb.ir.origin.prototype import result_type
from irnb.ir.origin.source_values import format_result, format_value
from irnb.notebook.explorer.afterwards import arguments_afterwards
from irnb.notebook.explorer.session import Session
from irnb.research.behaviour.run_lines import INTERPRETER, CheckedRun, Engine, check_run
from irnb.runtime.process import Result
from irnb.support.diagnostics import Diagnostic, Error, Trap, plural
from irnb_widgets import specs
from irnb_widgets.specs import Spec

_OPTIMIZED: Final = "optimized IR"
_MAX_FILES = 20
_MAX_OUTPUT = 20_000  # characters that are shown of one run


def execute(
    session: Session,
    registers: int | None,
    written: Mapping[str, Module],
    distrusts_passes: bool,
    saves: bool = True,
) -> list[CheckedRun]:
    """The interpreter runs the module as written, which is the definition; the targets run the result.

    `written` holds a target's own module, where it is not the trace's. With `distrusts_passes` the
    result is interpreted too, since machine code may hide the poison that a pass has let in.
    """
    original = session.trace.original
    engines = {
        target: Engine(written.get(target, original), session.executable(target, registers))
        for target in session.targets
    }
    if (distrusts_passes or not engines) and session.trace.module is not original:
        engines[_OPTIMIZED] = Engine(original, session.trace.module)
    checked, mistakes = [], []
    for n, run in enumerate(session.runs):
        try:
            folder = session.folders.get(n)
            checked.append(check_run(run, original, engines, session.max_instructions, folder))
            if folder is not None and saves:
                folder.save()
        except Error as error:
            mistakes += [Diagnostic(d.message, d.location or run.location, d.hint) for d in error.diagnostics]
    if mistakes:
        raise Error(mistakes)
    return checked


def following_registers(
    session: Session,
    first: Spec,
    registers: int | None,
    written: Mapping[str, Module],
    distrusts_passes: bool,
) -> Spec:
    """The table `first`, which is made again whenever the user chooses another number of registers."""

    @cache
    def table(limit: int | None) -> Spec:
        if limit == registers:
            return first
        try:
            runs = execute(session, limit, written, distrusts_passes, saves=False)
        except Error as error:
            return failure_note(error.diagnostics)
        return result_table(runs, list(session.targets))

    session.results = table
    return specs.lazy({"pane": "results"}, ["registers"])


def problems(checked: CheckedRun) -> list[Diagnostic]:
    line, call = checked.line, call_of(checked.line)
    engine, last = list(checked.engines.items())[-1]
    if isinstance(trap := last.seen.result, Trap):
        if engine in (INTERPRETER, _OPTIMIZED):
            engine = f"the {engine}"
        elif last.seen is last.reference and not checked.engines[INTERPRETER].seen.is_too_long:
            engine = f"the interpreter, with the ABI of {engine}"
        found = trap.diagnostics[0]
        hint = found.hint.replace("max_instructions", "--max-instructions")
        message = f"{call} failed on {engine}: {found.message}"
        return [Diagnostic(message, found.location or line.location, hint), *trap.diagnostics[1:]]
    unexpected: dict[str, list[str]] = {}
    messages = []
    for engine in _shown(checked):
        run = checked.engines[engine]
        if (result := checked.unexpected(engine)) is not None:
            unexpected.setdefault(format_result(result.value, run.func), []).append(engine)
        elif run.wrong:
            messages.append(f"{call} is compiled wrongly; {run.wrong}")
    hint = "irnb.blame finds the pass, rule or target at fault"
    found_ = [Diagnostic(message, line.location, hint) for message in messages]
    if unexpected:
        gave = "; ".join(f"{value} ({', '.join(engines)})" for value, engines in unexpected.items())
        message = f"expected {format_value(line.expected, result_type(last.func))}, but {call} gave {gave}"
        hint = next(
            (f"the ABIs differ; {r.abi_difference}" for r in checked.engines.values() if r.abi_difference), ""
        )
        found_.insert(0, Diagnostic(message, line.location, hint))
    return found_


def _shown(checked: CheckedRun) -> list[str]:
    """The optimized IR is worth a mention only if it goes wrong where no target does."""
    wrong = [engine for engine, run in checked.engines.items() if run.wrong]
    return [engine for engine in checked.engines if engine != _OPTIMIZED or wrong == [_OPTIMIZED]]


def call_of(run: RunLine) -> str:
    return run.text.rpartition("==")[0].strip() if run.checks else run.text


def result_table(runs: list[CheckedRun], targets: list[str]) -> Spec:
    engines = [
        INTERPRETER,
        *targets,
        *([_OPTIMIZED] if any(_OPTIMIZED in _shown(run) for run in runs) else []),
    ]
    rows, outputs = [], []
    for checked in runs:
        kind = "bad" if problems(checked) else "good" if checked.line.checks else ""
        cells: list[specs.Cell] = [checked.line.text, *(_cell(checked, engine) for engine in engines)]
        rows.append(specs.row(cells, kind=kind))
        outputs += [*_outputs(checked), *_files(checked)]
    columns = [
        specs.column("run", "source", least=20),
        *(specs.column(engine, least=14) for engine in engines),
    ]
    columns[1]["title"] = "The interpreter runs the module as written"
    failures = [failure_note(found) for checked in runs if (found := problems(checked))]
    remarks = [remark for checked in runs for remark in _remarks(checked)]
    return specs.group([*failures, specs.table(columns, rows, label="results"), *remarks, *outputs])


def failure_note(diagnostics: list[Diagnostic]) -> Spec:
    """It opens the view, since the cell's own error comes only below all the panes."""
    return specs.note(str(Error(diagnostics)), "code failure")


def has_trapped(checked: CheckedRun) -> bool:
    return isinstance(list(checked.engines.values())[-1].seen.result, Trap)


def _cell(checked: CheckedRun, engine: str) -> Spec:
    run = checked.engines.get(engine)
    if run is None:
        return specs.cell("", note="not run")
    result = run.seen.result
    if isinstance(result, Trap):
        if run.seen.is_too_long:
            return specs.cell("", note="over budget", title=str(result))
        return specs.cell("trap", "bad", title=str(result))
    text, remark = format_result(result.value, run.func), plural(result.instructions or 0, "instr")
    if run.wrong or run.abi_difference:
        text = f"≠ {text}"
    if not run.wrong and (run.abi_difference or run.is_unspecified):
        remark += ", by its ABI" if run.abi_difference else ", partly unspecified"
    kind = "bad" if run.wrong or checked.unexpected(engine) else "strong"
    return specs.cell(text, kind, f"({remark})", run.wrong or run.abi_difference or "")


def _remarks(checked: CheckedRun) -> list[Spec]:
    """What a cell of the table has no room for."""
    call, notes = call_of(checked.line), []
    finished = next((checked.engines[engine] for engine in checked.finished), None)
    if finished and (left := "; ".join(arguments_afterwards(finished, checked.line.args))):
        notes.append(f"After {call}: {left}")
    for engine, run in checked.engines.items():
        if run.abi_difference:
            notes.append(f"{call} depends on the ABI; {run.abi_difference}")
        elif isinstance(run.seen.result, Result) and isinstance(run.reference.result, Trap):
            reason = run.reference.outcome.ending
            notes.append(f"{call} on {engine} has nothing to be compared with: unoptimized, {reason}")
    return [specs.note(note) for note in notes]


def _outputs(checked: CheckedRun) -> list[Spec]:
    """What the run printed: once, unless the engines disagree."""
    printed: dict[str, list[str]] = {}
    for engine in _shown(checked):
        seen = checked.engines[engine].seen
        if not (seen.is_too_long and checked.finished):
            printed.setdefault(seen.outcome.stdout + seen.outcome.stderr, []).append(engine)
    panes = []
    for text, engines in printed.items():
        if text or len(printed) > 1:
            aside = call_of(checked.line) + (f" on {', '.join(engines)} only" if len(printed) > 1 else "")
            panes.append(output_pane(text, aside))
    return panes


def _files(checked: CheckedRun) -> list[Spec]:
    """Which files the run wrote, and where they are."""
    files = next((result.files for result in checked.finished.values()), {})
    if not files:
        return []
    lines = []
    for name, contents in list(files.items())[:_MAX_FILES]:
        is_saved = checked.folder is not None and not name.startswith("/")
        where = f"in {checked.folder}" if is_saved else "kept only in memory, until the run ended"
        lines.append(f"{name}: {plural(len(contents), 'byte')}, {where}")
    if len(files) > _MAX_FILES:
        lines.append(f"… and {len(files) - _MAX_FILES:,} more")
    if checked.folder is None:
        lines.append("Add --dir DIR to let the program work in a folder of yours.")
    return [specs.pane("Files", specs.note("\n".join(lines), "code"), aside=call_of(checked.line))]


def output_pane(text: str, aside: str) -> Spec:
    cut = f"\n… and {len(text) - _MAX_OUTPUT:,} more characters" if len(text) > _MAX_OUTPUT else ""
    return specs.pane("Output", specs.note(text[:_MAX_OUTPUT].rstrip("\n") + cut, "code"), aside=aside)
