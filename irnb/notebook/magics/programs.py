"""The magics that hold a program: read it, optimize it, compile it, run it, and show all that."""

from __future__ import annotations

import argparse
import os
import re
from typing import TYPE_CHECKING

from irnb import api
from irnb.codegen.target import DEFAULT_TARGETS, default_targets, target_named
from irnb.driver.memo import active_memo
from irnb.driver.pipelines import is_built_in, resolve
from irnb.driver.table import PIPELINES
from irnb.frontend.project import File, project_files, read_project
from irnb.frontend.runs import RunLine, find_runs
from irnb.ir.module import Module
from irnb.notebook.explorer import results
from irnb.notebook.explorer.bits import has_bytes
from irnb.notebook.explorer.panes import VIEW_NAMES
from irnb.notebook.explorer.session import Session
from irnb.notebook.explorer.view import chosen_panes, explore
from irnb.notebook.magics.cells import Cell, Options
from irnb.notebook.magics.pairs import add_pair_options, show_verdict
from irnb.notebook.magics.pass_names import passes_written
from irnb.passes.base import Pass
from irnb.runtime.folder import Folder
from irnb.runtime.options import count
from irnb.support.collector import collector_paused
from irnb.support.diagnostics import Diagnostic, Error, in_source_order
from irnb.support.names import listed
from irnb.support.source import read_source

if TYPE_CHECKING:
    from irnb_widgets.specs import Spec
    from irnb_widgets.view import View


def program_options(magic: str) -> Options:
    options = Options(magic)
    levels = options.add_mutually_exclusive_group()
    for level in PIPELINES:
        levels.add_argument(f"-{level}", dest="level", action="store_const", const=level, help="a pipeline")
    levels.add_argument("-O3", dest="level", action="store_const", const="O2", help="the same as -O2")
    options.takes_project = magic == "c"
    options.add_argument("--passes", metavar="a,b", help="built-in passes, or variables of the notebook")
    options.add_argument("--target", metavar="t,u", help="the CPUs to compile for and run on")
    options.add_argument("--registers", metavar="N", type=int, help="limit the allocator's registers")
    options.add_argument("--max-instructions", metavar="N", type=count, help="the budget of each run")
    options.add_argument("--dir", metavar="DIR", help="the folder in which the runs read and write files")
    add_pair_options(options)
    return options


def c_magic(cell: Cell, options: argparse.Namespace) -> None:
    run_program(cell, options, "c")


def run_program(cell: Cell, options: argparse.Namespace, format_: str | None = None) -> None:
    """A cell whose runs fail is still shown, since that is when the panes are needed."""
    passes, targets = chosen_passes(cell, options), chosen_targets(cell, options)
    if options.view is not None:
        with cell.locating(options.view):
            chosen_panes(options.view, VIEW_NAMES)
    with collector_paused():
        files = _files(cell, options, format_)
        module, runs = _read(cell, files, next(iter(targets), DEFAULT_TARGETS[0]))
    if show_verdict(cell, options, module, bool(runs)):
        cell.bind(options, module)
        return
    with collector_paused():
        if format_ != "c" and options.target is None:
            targets = list(default_targets(module))
        others = {t: read_project(files, t) for t in targets[1:]} if format_ == "c" else {}
        trace = api.trace(module, passes)
        finished = {target: _optimized(other, passes, module) for target, other in others.items()}
        unasked = _call_of_main(cell, module) if format_ == "c" and not runs and not options.quiet else []
        session = Session(trace, targets, runs or unasked, finished, back_ends=targets)
    session.max_instructions = options.max_instructions
    with cell.locating():
        if options.dir is not None:
            session.folders = _folders(cell, options.dir, len(runs))
        for target in targets:
            session.executable(target, options.registers)
        has_own_passes = not all(map(is_built_in, passes))
        try:
            outcomes = results.execute(session, options.registers, others, has_own_passes)
            above = results.result_table(outcomes, list(targets)) if outcomes else None
            if above is not None and targets:
                above = results.following_registers(session, above, options.registers, others, has_own_passes)
        except Error as error:
            if not unasked:
                raise
            outcomes, above = [], results.failure_note(error.diagnostics)
        cell.present(options, lambda: _view(session, options, above, format_))
    judged = [outcome for outcome in outcomes if not (unasked and results.has_trapped(outcome))]
    if problems := [problem for outcome in judged for problem in results.problems(outcome)]:
        raise Error(problems)
    cell.bind(options, module)


def _call_of_main(cell: Cell, module: Module) -> list[RunLine]:
    """The run of a C cell that has no run line, if it defines `main` itself."""
    at = module["main"].location if module.defines("main") else None
    return (
        [RunLine("main", (), False, None, "main()", at)] if at and at.source.name == cell.source.name else []
    )


def _optimized(module: Module, passes: list[Pass], traced: Module) -> Module:
    """C for another ABI of the same layout is mostly the same IR, which a trace finds in the memo."""
    if active_memo() is not None and module.layout == traced.layout:
        return api.trace(module, passes).module
    return api.optimize(module, passes)


def _folders(cell: Cell, path: str, count: int) -> dict[int, Folder]:
    """Each reads nothing until its line runs, so it finds what the lines before it wrote."""
    with cell.locating(path):
        return {n: Folder(os.path.expanduser(path), saves_at_once=False) for n in range(max(count, 1))}  # noqa: PTH111


def _files(cell: Cell, options: argparse.Namespace, format_: str | None) -> list[File]:
    """The cell, and the files on its first line that are to be linked with it."""
    sources = []
    for path in options.files:
        with cell.locating(path):
            sources.append(read_source(path))
    return [File(cell.source, options.cflags, format_), *project_files(sources, options.cflags)]


def _read(cell: Cell, files: list[File], target: str) -> tuple[Module, list[RunLine]]:
    """Mistakes in the run lines are reported together with those in the program."""
    mistakes: list[Diagnostic] = []
    try:
        runs = find_runs(cell.source)
    except Error as error:
        mistakes += error.diagnostics
    try:
        module = read_project(files, target)
    except Error as error:
        raise Error(in_source_order(error.diagnostics + mistakes)) if mistakes else error from None
    for run in runs if files[0].format == "c" and not mistakes else ():
        if run.name not in module and re.search(rf"static\b.*\b{re.escape(run.name)} *\(", cell.source.text):
            message = f"{run.name} is static and nothing calls it, so clang left it out"
            mistakes.append(Diagnostic(message, run.location, "delete the word static"))
    if mistakes:
        raise Error(mistakes)
    return module, runs


def _view(session: Session, options: argparse.Namespace, above: Spec | None, format_: str | None) -> View:
    """C and the place language open on the source and the result. A static view cannot open more later."""
    panes = ["source", "ir"] if format_ else ["ir", "cfg"]
    if not format_ and session.runs and has_bytes(session):
        panes.append("bits")
    if options.static:
        panes.append("cfg")
    elif format_:
        panes.append("history")
    if session.targets and (options.static or not format_):
        panes.append("asm")
    view = options.view or panes
    return explore(session, view, registers=options.registers, results=above, resumes=not options.static)


def chosen_targets(cell: Cell, options: argparse.Namespace) -> list[str]:
    """The interpreter always runs, so "interp" alone means no machine code."""
    found = []
    for name in DEFAULT_TARGETS if options.target is None else listed(options.target):
        with cell.locating(name):
            found += [] if name == "interp" else [target_named(name).name]
    return list(dict.fromkeys(found))


def chosen_passes(cell: Cell, options: argparse.Namespace) -> list[Pass]:
    """O2, unless a level or passes are given. Given both, the passes follow the level's."""
    passes = resolve(options.level or ("O2" if options.passes is None else []))
    return passes + passes_written(options.passes or "", cell)
