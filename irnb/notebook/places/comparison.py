"""The view of `%%place --compare`: the figures of each lowering, over its code."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irnb.frontend.runs import RunLine
from irnb.ir.function import Function
from irnb.ir.origin.source_values import format_result
from irnb.ir.text.printer import format_header, format_local
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.functions import function_choice
from irnb.notebook.explorer.results import output_pane
from irnb.research.experiments.lowerings import MAX_LOADS_COMPILED, Lowering, Measured, element_loads
from irnb.runtime.process import Result
from irnb.support.diagnostics import Trap, plural
from irnb_widgets import specs
from irnb_widgets.specs import Cell, Spec
from irnb_widgets.view import View

_MAX_SAVED = 20  # functions
_METHOD = (
    "As lowered, before any pass but raise-places. An element load reads one scalar out of an array or "
    "struct. The machine code keeps all of a whole-value load, of which irnb's back end would otherwise "
    "drop the unused part."
)


def comparison_view(lowerings: Sequence[Lowering], runs: Sequence[RunLine], targets: Sequence[str]) -> View:
    old, raised, places = lowerings
    names = [func.name for func in places.module if func.location]
    if not names:
        return View(specs.note("There is no function to compare."))

    def code(request: Spec) -> Spec:
        if (name := request.get("function")) not in names:
            return specs.note(f"There is no function named {name}.")
        shown = (raised if request.get("raised") else old, places)
        return specs.group((_listing(each.name, each.module[name]) for each in shown), across=True)

    controls = [function_choice(names), specs.toggle("raised", "after raise-places")]
    listings = specs.pane("Code", specs.lazy({}, ["function", "raised"]), controls)
    first = max(names, key=lambda name: element_loads(old.module[name]) - element_loads(places.module[name]))
    requests = [{"function": name, **more} for name in names for more in ({}, {"raised": True})]
    return View(
        specs.group(
            [_figures(lowerings, runs, targets), specs.note(_METHOD), *_outputs(places, runs), listings]
        ),
        title="The old lowering and places",
        state={"function": first},
        answer=code,
        uses=["table", "pane", "group"],
        saved=requests[: 2 * _MAX_SAVED],
        every=lambda: requests,
    )


def _figures(lowerings: Sequence[Lowering], runs: Sequence[RunLine], targets: Sequence[str]) -> Spec:
    def row(label: str, figure: Callable[[Lowering], int | Spec], function: str = "") -> Spec:
        found = [figure(each) for each in lowerings]
        old, places = found[0], found[-1]
        ratio = f"{old / places:.1f}×" if isinstance(old, int) and isinstance(places, int) and places else ""
        cells: list[Cell] = [f"{each:,}" if isinstance(each, int) else each for each in found]
        return specs.row([f"  {label}", *cells, ratio], sets={"function": function} if function else None)

    def in_function(name: str) -> Spec:
        return row(f"  in {name}", lambda each: element_loads(each.module[name]), name)

    def code_size(target: str) -> Spec:
        return row(f"{target} bytes", lambda each: each.code_sizes.get(target, _not_compiled()))

    def of_run(number: int, run: RunLine) -> list[Spec]:
        def executed(engine: str) -> Spec:
            label = f"{'IR' if engine == 'interp' else engine} instructions executed"
            return row(label, lambda each: _executed(each.runs[number], engine))

        def loads(each: Lowering) -> int | Spec:
            measured = each.runs[number]
            return _executed(measured, "interp") if measured.element_loads is None else measured.element_loads

        return [
            specs.row([f"run: {run.text}"], kind="heading"),
            row("result", lambda each: _result(each, number, run)),
            row("element loads executed", loads),
            *map(executed, ("interp", *targets)),
        ]

    loading = [func.name for func in lowerings[0].module if element_loads(func)]
    rows = [
        specs.row(["in the code"], kind="heading"),
        row("IR instructions", lambda each: each.module.size()),
        row("element loads", lambda each: element_loads(each.module)),
        *map(in_function, loading if len(loading) > 1 else []),
        *map(code_size, targets),
        *(each for number, run in enumerate(runs) for each in of_run(number, run)),
    ]
    if not runs:
        rows.append(specs.row(["To count what is executed, add a line such as // run: f(1, 2)"], kind="dim"))
    columns = [specs.column(), *(specs.column(each.name, "number") for each in lowerings)]
    return specs.table(
        [*columns, specs.column("old ÷ places", "number"), specs.column(grows=True)], rows, label="figures"
    )


def _outputs(places: Lowering, runs: Sequence[RunLine]) -> list[Spec]:
    printed = [
        (run, measured.results["interp"].stdout) for run, measured in zip(runs, places.runs, strict=True)
    ]
    return [output_pane(text, run.text) for run, text in printed if text]


def _not_compiled() -> Spec:
    return specs.cell(
        "", note="not compiled", title=f"It has more than {MAX_LOADS_COMPILED:,} element loads."
    )


def _executed(measured: Measured, engine: str) -> int | Spec:
    result = measured.results.get(engine)
    if isinstance(result, Trap):
        return specs.cell(
            "", note="over budget" if "budget" in result.diagnostics[0].message else "trap", title=str(result)
        )
    return _not_compiled() if result is None else result.instructions or 0


def _result(lowering: Lowering, number: int, run: RunLine) -> Spec:
    """What the engines that came to an end gave: one value, unless they disagree."""
    measured, func = lowering.runs[number], lowering.module[run.name]
    results = {engine: each for engine, each in measured.results.items() if isinstance(each, Result)}
    if not results:
        return specs.cell("", note="none")
    first = next(iter(results.values())).value
    values = [first, *(each.value for engine, each in results.items() if engine in measured.wrong)]
    kind = "bad" if measured.wrong or not run.accepts(first, func) else "strong"
    text = " ≠ ".join(dict.fromkeys(format_result(value, func) for value in values))
    return specs.cell(text, kind, title="\n".join(measured.wrong.values()))


def _listing(title: str, func: Function) -> Spec:
    """The rows that come from one line of the source light up together, on both sides."""
    rows = [
        specs.row([format_header(func)]),
        *(specs.row([f"  {format_local(each)}"]) for each in func.locals),
    ]
    for block in func.blocks:
        rows.append(specs.row([f"{block}:"], kind="heading"))
        for instr in block.instrs:
            line, loads = keys.line_of(instr.location, func), element_loads(instr)
            cells: list[Cell] = [f"  {instr}", specs.cell(f"{loads:,}", "strong") if loads else ""]
            rows.append(specs.row(cells, keys.of_line(line) if line else ""))
    columns = [specs.column("", "ir", least=30), specs.column("loads", "number")]
    aside = f"{plural(func.size(), 'instruction')}, {plural(element_loads(func), 'element load')}"
    return specs.pane(title, specs.table(columns, rows, label=title, subject=func.name), aside=aside)
