"""`%%kernel`: read a kernel, optimize it, run it, and show all that."""

from __future__ import annotations

import argparse

from irnb.codegen.target import DEFAULT_TARGETS, TARGET_NAMES
from irnb.gpu.execute import TARGETS, check_target
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.reading import read
from irnb.gpu.rewrites.pipeline import PIPELINE, KernelTrace, trace
from irnb.gpu.simulator import Simulation, simulate
from irnb.gpu.text.runs import find_runs
from irnb.gpu.verifier import resolve
from irnb.notebook.explorer.view import chosen_panes
from irnb.notebook.gpu import results
from irnb.notebook.gpu.explorer import PANES, explore
from irnb.notebook.magics.cells import Cell, Options
from irnb.runtime.options import count
from irnb.support.diagnostics import Error
from irnb.support.names import listed


def kernel_options(magic: str) -> Options:
    options = Options(magic)
    levels = options.add_mutually_exclusive_group()
    for level, help_ in (("O0", "no passes"), ("O1", "the 15 steps once"), ("O2", "run_all")):
        levels.add_argument(f"-{level}", dest="level", action="store_const", const=level, help=help_)
    options.add_argument("--passes", metavar="a,b", help="kernel passes, such as const_fold,dce")
    options.add_argument("--target", metavar="t,u", help="where to run: " + ", ".join(TARGETS))
    options.add_argument("--max-instructions", metavar="N", type=count, help="the budget of each run")
    return options


def kernel_magic(cell: Cell, options: argparse.Namespace) -> None:
    """A cell whose runs give wrong numbers is still shown, since that is when the panes are needed."""
    targets, budget = _targets(cell, options), options.max_instructions
    with cell.locating(options.view):
        opened = None if options.view is None else chosen_panes(options.view, list(PANES))
    kernel = read(cell.source)
    runs = find_runs(cell.source, resolve(kernel), cell.shell.user_ns)
    record = _optimize(cell, options, kernel)
    outcomes = [results.execute(line, kernel, record.kernels[-1], targets, budget) for line in runs]

    def measure(version: KernelDescriptor) -> Simulation:
        if version is kernel:
            return outcomes[0].simulation
        return simulate(version, runs[0].buffers, runs[0].workgroups, max_instructions=budget)

    cell.present(
        options,
        lambda: explore(
            record,
            opened or ["kernel", "audit", *(["memory"] if runs else [])],
            source=cell.source,
            above=results.result_table(outcomes, targets) if runs else None,
            measure=measure if runs else None,
            cpu=next((target for target in targets if target in TARGET_NAMES), TARGET_NAMES[0]),
        ),
    )
    if problems := [problem for outcome in outcomes for problem in outcome.problems(options.quiet)]:
        raise Error(problems)
    cell.bind(options, kernel)


def _targets(cell: Cell, options: argparse.Namespace) -> list[str]:
    """The simulator always runs, so naming it alone means nothing else does."""
    names = DEFAULT_TARGETS if options.target is None else listed(options.target)
    for name in names:
        with cell.locating(name):
            check_target(name)
    return [name for name in dict.fromkeys(names) if name != results.SIMULATOR]


def _optimize(cell: Cell, options: argparse.Namespace, kernel: KernelDescriptor) -> KernelTrace:
    """O2, unless a level or passes are given. Given both, the passes follow the level's."""
    level = options.level or ("O2" if options.passes is None else "O0")
    record = trace(kernel, {"O0": [], "O1": [run.__name__ for run, _ in PIPELINE], "O2": None}[level])
    with cell.locating(options.passes):
        record.steps.extend(trace(record.kernels[-1], options.passes or []).steps)
    return record
