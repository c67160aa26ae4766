"""`%%place`, which also takes `--compare`."""

from __future__ import annotations

import argparse

from irnb.frontend.runs import find_runs
from irnb.notebook.explorer.results import call_of
from irnb.notebook.magics.cells import Cell, Options
from irnb.notebook.magics.programs import chosen_targets, program_options, run_program
from irnb.support.collector import collector_paused
from irnb.support.diagnostics import Diagnostic, Error


def place_options(magic: str) -> Options:
    options = program_options(magic)
    options.add_argument("--compare", action="store_true", help="measure the old lowering against places")
    return options


def place_magic(cell: Cell, options: argparse.Namespace) -> None:
    """The comparison takes the explorer's place, unless --view asks for that too."""
    if options.compare:
        from irnb.notebook.places.comparison import comparison_view
        from irnb.research.experiments.lowerings import compare_lowerings

        targets, runs = chosen_targets(cell, options), []
        try:
            with collector_paused():
                runs = find_runs(cell.source)
                lowerings = compare_lowerings(cell.source, runs, targets, options.max_instructions)
        except Error as error:
            # Most such mistakes are the cell's own, and are best reported as they are without --compare.
            run_program(cell, argparse.Namespace(**vars(options) | {"quiet": True, "name": None}), "place")
            raise cell.locate(error, "--compare") from None
        cell.present(options, lambda: comparison_view(lowerings, runs, targets))
        if problems := [
            Diagnostic(
                f"{call_of(run)} is compiled wrongly in the lowering {each.name!r}; {problem}", run.location
            )
            for each in lowerings
            for run, measured in zip(runs, each.runs, strict=True)
            for problem in measured.wrong.values()
        ]:
            raise Error(problems)
        options.quiet |= not options.view
    run_program(cell, options, "place")
