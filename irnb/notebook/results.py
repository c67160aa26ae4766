"""A cell's `run:` lines: executed on the interpreter and each target, judged, and shown as rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from irnb import api
from irnb.frontend.runs import RunLine
from irnb.ir import floats
from irnb.ir.diagnostics import Diagnostic, Error, Trap
from irnb.ir.meaning import POISON
from irnb.ir.signature import Signature
from irnb.ir.types import F32, PTR, Type
from irnb.notebook.figures import plural
from irnb.notebook.session import Session
from irnb.runtime.process import Result
from irnb_widgets import specs
from irnb_widgets.specs import Spec

INTERPRETER: Final = "interpreter"
_MOST_OUTPUT = 20_000  # characters that are shown of one run


@dataclass(frozen=True, slots=True)
class Outcome:
    """What one `run:` line gave, by engine. The engines after one that trapped were not tried."""

    run: RunLine
    signature: Signature
    results: dict[str, Result | Trap]

    @property
    def type(self) -> Type:
        return self.signature.result

    def spell(self, value: object) -> str:
        is_unsigned = self.signature.result_passing.extend == "zeroext"
        return spelled(value & self.type.mask if is_unsigned and type(value) is int else value, self.type)

    @property
    def finished(self) -> dict[str, Result]:
        return {engine: result for engine, result in self.results.items() if isinstance(result, Result)}

    @property
    def is_poison(self) -> bool:
        """If so, machine code may give any value."""
        reference = self.finished.get(INTERPRETER)
        return reference is not None and _has_poison(reference.value)

    def is_wrong(self, engine: str) -> bool:
        judged = engine in self.finished and (engine == INTERPRETER or not self.is_poison)
        return judged and not self.run.accepts(self.finished[engine].value, self.type)

    def problems(self) -> list[Diagnostic]:
        engine, last = list(self.results.items())[-1]
        if isinstance(last, Trap):
            engine = "the interpreter" if engine == INTERPRETER else engine
            found = last.diagnostics[0]
            hint = found.hint.replace("max_instructions", "--max-instructions")
            message = f"{call_of(self.run)} failed on {engine}: {found.message}"
            return [Diagnostic(message, found.location or self.run.location, hint), *last.diagnostics[1:]]
        wrong: dict[str, list[str]] = {}
        for engine in filter(self.is_wrong, self.finished):
            wrong.setdefault(self.spell(self.finished[engine].value), []).append(engine)
        gave = "; ".join(f"{value} ({', '.join(engines)})" for value, engines in wrong.items())
        message = f"expected {spelled(self.run.expected, self.type)}, but {call_of(self.run)} gave {gave}"
        return [Diagnostic(message, self.run.location)] if wrong else []


def call_of(run: RunLine) -> str:
    return run.text.rpartition("==")[0].strip() if run.checks else run.text


def _has_poison(value: object) -> bool:
    return any(map(_has_poison, value)) if isinstance(value, tuple) else value is POISON


def _is_over_budget(result: Result | Trap) -> bool:
    return isinstance(result, Trap) and "max_instructions" in result.diagnostics[0].hint


def execute(session: Session, registers: int | None) -> list[Outcome]:
    """The interpreter runs the module as written, which is the definition; the targets run the result.

    A run that is only too long for the interpreter still goes on to the targets.
    """
    outcomes, mistakes = [], []
    original, budget = session.trace.original, session.max_instructions
    for run in session.runs:
        results: dict[str, Result | Trap] = {}
        try:
            signature = original[run.name].signature
            for engine in (INTERPRETER, *session.targets):
                try:
                    if engine == INTERPRETER:
                        results[engine] = api.run(original, run.name, *run.args, max_instructions=budget)
                    else:
                        executable = session.executable(engine, registers)
                        results[engine] = executable.run(run.name, *run.args, max_instructions=budget)
                except Trap as trap:
                    results[engine] = trap
                    if engine != INTERPRETER or not _is_over_budget(trap):
                        break
            outcomes.append(Outcome(run, signature, results))
        except Error as error:
            mistakes += [Diagnostic(d.message, d.location or run.location, d.hint) for d in error.diagnostics]
    if mistakes:
        raise Error(mistakes)
    return outcomes


def spelled(value: object, type_: Type | None = None) -> str:
    """As the IR would write it."""
    if isinstance(value, tuple):
        return "(" + ", ".join(map(spelled, value)) + ")"
    if isinstance(value, bool):
        return str(value).lower()
    if type_ is PTR and isinstance(value, int):
        return hex(value % (1 << 64))
    if type_ is F32 and isinstance(value, float):
        return floats.shortest(value, 32)
    return "poison" if value is POISON else "void" if value is None else str(value)


def result_table(outcomes: list[Outcome], targets: list[str]) -> Spec:
    engines = [INTERPRETER, *targets]
    rows, outputs = [], []
    for outcome in outcomes:
        kind = "bad" if outcome.problems() else "good" if outcome.run.checks else ""
        cells: list[specs.Cell] = [outcome.run.text, *(_cell(outcome, engine) for engine in engines)]
        rows.append(specs.row(cells, kind=kind))
        outputs += _outputs(outcome)
    columns = [
        specs.column("run", "source", least=20),
        *(specs.column(engine, least=14) for engine in engines),
    ]
    columns[1]["title"] = "The interpreter runs the module as written"
    return specs.group([specs.table(columns, rows, label="results"), *outputs])


def _cell(outcome: Outcome, engine: str) -> Spec:
    result = outcome.results.get(engine)
    if result is None:
        return specs.cell("", note="not run")
    if isinstance(result, Trap):
        if _is_over_budget(result):
            return specs.cell("", note="over budget", title=str(result))
        return specs.cell("trap", "bad", title=str(result))
    text = outcome.spell(result.value)
    first = outcome.spell(next(iter(outcome.finished.values())).value)
    differs = text != first and outcome.type is not PTR and not outcome.is_poison
    kind = "bad" if differs or outcome.is_wrong(engine) else "strong"
    return specs.cell("≠ " * differs + text, kind, f"({plural(result.instructions or 0, 'instr')})")


def _outputs(outcome: Outcome) -> list[Spec]:
    """What the run printed: once, unless the engines disagree."""
    printed: dict[str, list[str]] = {}
    for engine, result in outcome.results.items():
        if not (_is_over_budget(result) and outcome.finished):
            printed.setdefault(result.stdout + getattr(result, "stderr", ""), []).append(engine)
    panes = []
    for text, engines in printed.items():
        if text or len(printed) > 1:
            aside = call_of(outcome.run) + (f" on {', '.join(engines)} only" if len(printed) > 1 else "")
            panes.append(output_pane(text, aside))
    return panes


def output_pane(text: str, aside: str) -> Spec:
    cut = f"\n… and {len(text) - _MOST_OUTPUT:,} more characters" * (len(text) > _MOST_OUTPUT)
    return specs.pane("Output", specs.note(text[:_MOST_OUTPUT].rstrip("\n") + cut, "code"), aside=aside)
