"""`--print-after`: the program as the chosen steps leave it, on standard error."""

from __future__ import annotations

import sys

from irnb.codegen.target import Target
from irnb.driver.back_end_trace import rows_for, trace_back_end
from irnb.driver.pipelines import Pipeline
from irnb.driver.table import PASSES
from irnb.driver.tracing import trace_passes
from irnb.ir.module import Module
from irnb.support.diagnostics import Error, did_you_mean, plural
from irnb.support.names import encode, listed


def print_steps(module: Module, passes: Pipeline, names: str, target: Target, compiles: bool) -> Module:
    """Give the optimized module. `all` is each step that changes it: the back end's too if it `compiles`."""
    wanted, trace = listed(names), trace_passes(module, passes)
    steps, back_end = trace.steps, [row.name for row in rows_for(target, trace.module)]
    known = ["all", *dict.fromkeys(_without_options(step.name) for step in steps), *back_end]
    for name in wanted:
        if name not in known:
            problem = f"the pipeline has no pass {name}" if name in PASSES else f"there is no step {name}"
            raise Error(problem, hint=did_you_mean(name, known) or f"there are {', '.join(known)}")
    if compiles or any(name in back_end for name in wanted):
        steps += trace_back_end(trace.module, target)
    before = trace.original
    for step in steps:
        if _without_options(step.name) in wanted or ("all" in wanted and step.module is not before):
            facts = f"{plural(len(step.edits), 'change')}, {1000 * step.seconds:.1f} ms"
            remarks = "".join(
                f"; {change}\n" for change in step.changes if change.is_remark or not change.done
            )
            sys.stderr.buffer.write(encode(f"; after {step.name}: {facts}\n{remarks}{step.module}\n"))
        before = step.module
    return trace.module


def _without_options(name: str) -> str:
    return name.partition("<")[0]
