"""The kernel explorer: text, advice, memory and every emitter's output, under a timeline of passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Final

from irnb import api
from irnb.gpu.advice import PerfAuditReport, Recommendation, audit
from irnb.gpu.emitters import ptx, spirv, wgsl
from irnb.gpu.emitters.auditing import EmitterAuditReport
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.lowering import lower
from irnb.gpu.rewrites.pipeline import PIPELINE, KernelTrace, trace
from irnb.gpu.simulator import Simulation
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.source import source_lines
from irnb.notebook.gpu import results
from irnb.notebook.gpu.traffic import memory_pane
from irnb.support.diagnostics import Error, Source, plural
from irnb.support.registry import DEFAULT_TARGET
from irnb_widgets import specs
from irnb_widgets.specs import Spec
from irnb_widgets.view import View

PANES: Final = {
    "source": ("Source", "The cell as it was typed"),
    "kernel": ("Kernel", "The kernel at this step; at a pass, beside what it was"),
    "changes": ("Changes", "What each pass did, and why"),
    "audit": ("Audit", "Advice from the eleven analyses, the most pressing first"),
    "memory": ("Memory", "Sectors and bank conflicts, predicted and measured"),
    "wgsl": ("WGSL", "For WebGPU"),
    "spirv": ("SPIR-V", "For Vulkan"),
    "ptx": ("PTX", "For CUDA"),
    "ir": ("IR", "Lowered to the main IR and split at barriers, before that is optimized"),
    "asm": ("Assembly", "The lowered kernel as machine code, at O2"),
}
_CHEAP = ("source", "kernel", "changes", "audit")  # these are saved with the notebook for every step
_NARROW = ("spirv", "ptx", "ir", "asm")  # their lines are short enough to stand side by side
_HELP = {run.__name__: help_ for run, help_ in PIPELINE}


def view(subject: KernelDescriptor | KernelTrace | Simulation | PerfAuditReport | EmitterAuditReport) -> View:
    """What `irnb.show` gives."""
    match subject:
        case KernelTrace():
            return explore(subject, ["kernel", "changes"])
        case KernelDescriptor():
            return explore(trace(subject, []), ["kernel", "audit"])
        case Simulation():
            top = specs.group([specs.note(results.outputs_of(subject), "code"), *results.faults_of(subject)])
            return explore(trace(subject.kernel, []), ["memory"], above=top, measure=lambda _: subject)
        case PerfAuditReport():
            memory = specs.lazy({"pane": "memory"}, ["access"])
            spec = specs.group([specs.pane("Audit", _advice(subject.recommendations)), memory])
            return View(
                spec, answer=lambda r: memory_pane(subject, None, r.get("access")), uses=["table", "heatmap"]
            )
    return View(specs.note(repr(subject), "code"), title="irnb audit")


def explore(
    record: KernelTrace,
    opened: Sequence[str],
    *,
    source: Source | None = None,
    above: Spec | None = None,
    measure: Callable[[KernelDescriptor], Simulation] | None = None,
    cpu: str = DEFAULT_TARGET,
) -> View:
    pages = _Pages(record, source, measure, cpu)
    parts = {
        id_: specs.lazy({"pane": id_}, ["step", "access"] if id_ == "memory" else ["step"]) for id_ in PANES
    }
    tabs = [
        specs.tab(id_, title, specs.pane(title, parts[id_]), wide=id_ not in _NARROW, about=about)
        for id_, (title, about) in PANES.items()
        if source or id_ != "source"
    ]
    spec = specs.panes(tabs, above=pages.timeline() if record.steps else None)

    def requests(ids: Sequence[str]) -> list[Spec]:
        return [
            specs.request_for(parts[id_], {"step": step}) for id_ in ids for step in range(pages.last + 1)
        ]

    return View(
        specs.group([above, spec]) if above else spec,
        title="irnb kernel explorer",
        state={"step": pages.last, "panes": list(opened)},
        answer=pages.answer,
        uses=["table", "heatmap", "group", "pane"],
        saved=requests([id_ for id_ in opened if id_ in _CHEAP]) if record.kernels[0].size() < 400 else (),
        every=lambda: requests(list(PANES)),
    )


class _Pages:
    """Stop 0 is the input, the last is the result, and between them are the steps that changed something."""

    def __init__(
        self,
        record: KernelTrace,
        source: Source | None,
        measure: Callable[[KernelDescriptor], Simulation] | None,
        cpu: str,
    ) -> None:
        self.record, self.source, self.cpu = record, source, cpu
        busy = [n for n, step in enumerate(record.steps) if step.changes]
        self.steps = [record.steps[n] for n in busy]
        self.kernels = [record.kernels[0], *(record.kernels[n + 1] for n in busy)]
        self.last = len(self.kernels) if record.steps else 0
        self.report = cache(lambda version: audit(self.kernels[version]))
        self.simulation = cache(lambda version: measure(self.kernels[version]) if measure else None)

    def timeline(self) -> Spec:
        sizes = [kernel.size() for kernel in self.kernels]
        stops = [specs.step("input", sizes[0], plural(sizes[0], "op"))]
        for before, after, step in zip(sizes, sizes[1:], self.steps, strict=False):
            caption = f"{before:,} → {plural(after, 'op')} · {plural(len(step.changes), 'change')}"
            stops.append(specs.step(step.name, after, caption, about=_HELP[step.name]))
        busy = f"{len(self.steps)} of {len(self.record.steps)} steps changed it"
        return specs.timeline(
            [*stops, specs.step("result", sizes[-1], f"{sizes[0]:,} → {plural(sizes[-1], 'op')} · {busy}")]
        )

    def answer(self, request: Spec) -> Spec:
        stop = request.get("step", 0)
        if not isinstance(stop, int) or not 0 <= stop <= self.last:
            return specs.note(f"There is no step {stop}: they go from 0 to {self.last}.")
        try:
            return self._pane(request, stop, min(stop, len(self.steps)))
        except Error as error:
            return specs.note(str(error))

    def _pane(self, request: Spec, stop: int, version: int) -> Spec:
        kernel, at_pass = self.kernels[version], 0 < stop < self.last
        match request["pane"]:
            case "source":
                return self._source()
            case "kernel" if at_pass:
                before, after = (str(each).splitlines() for each in (self.kernels[version - 1], kernel))
                return specs.diff(
                    before, after, ("before", f"after {self.steps[stop - 1].name}"), "source", "kernel"
                )
            case "changes":
                return self._changes([stop] if at_pass else range(1, self.last))
            case "audit":
                return _advice(self.report(version).recommendations)
            case "memory":
                return memory_pane(self.report(version), self.simulation(version), request.get("access"))
            case "wgsl":
                return _emitted(wgsl.emit(kernel), "source", wgsl.audit(kernel))
            case "spirv":
                return _emitted(spirv.emit_listing(kernel), "ir", spirv.audit(kernel))
            case "ptx":
                return _emitted(ptx.emit(kernel), "asm", ptx.audit(kernel))
            case "ir":
                return _listing(str(lower(kernel)), "ir")
            case "asm":
                return _listing(api.compile(api.optimize(lower(kernel)), self.cpu).asm, "asm")
        return _listing(str(kernel), "source")

    def _source(self) -> Spec:
        lines = source_lines(self.source) if self.source else ()
        rows = [specs.row([str(number), text], keys.of_line(number)) for number, text in lines]
        columns = [specs.column("", "number"), specs.column("", "source", least=34)]
        return specs.table(columns, rows, label="source", subject="source")

    def _changes(self, stops: Sequence[int]) -> Spec:
        rows = [
            specs.row([self.steps[stop - 1].name, change.reason, change.subject], sets={"step": stop})
            for stop in stops
            for change in self.steps[stop - 1].changes
        ]
        columns = [
            specs.column("pass", "aside"),
            specs.column("rule or reason", least=16),
            specs.column("before", "source", least=20),
        ]
        return (
            specs.table(columns, rows, label="changes") if rows else specs.note("No pass changed anything.")
        )


def _listing(text: str, style: str) -> Spec:
    rows = [[line] for line in text.splitlines()]
    return specs.table([specs.column("", style, least=40)], rows, label="listing", subject=style)


def _emitted(text: str, style: str, report: EmitterAuditReport) -> Spec:
    registers = "" if report.registers is None else f"; ptxas assembles it in {report.registers} registers"
    advice = [_advice(report.recommendations)] if report.recommendations else []
    summary = specs.note(f"At most {plural(report.live_values, 'value')} live{registers}.")
    return specs.group([summary, *advice, _listing(text, style)])


def _advice(advice: list[Recommendation]) -> Spec:
    if not advice:
        return specs.note("Nothing to advise.", "good")
    alike: dict[tuple[int | None, str], list[Recommendation]] = {}  # unrolling makes copies of an access
    for each in advice:
        alike.setdefault((each.line, each.message), []).append(each)
    rows = []
    for n, (each, *more) in enumerate(alike.values()):
        message = specs.cell(each.message, note=f"×{1 + len(more)}" if more else "")
        cells: list[specs.Cell] = [str(each.priority), str(each.line or ""), message, each.category]
        links, kind = [keys.of_line(each.line)] if each.line else [], "bad" if each.priority < 2 else ""
        rows.append(specs.row(cells, f"advice {n}", links, kind, title=f"{each.message}\n{each.site or ''}"))
    columns = [
        specs.column("priority", "number"),
        specs.column("line", "number"),
        specs.column("advice", least=40),
    ]
    return specs.table([*columns, specs.column("analysis", "aside")], rows, label="advice")
