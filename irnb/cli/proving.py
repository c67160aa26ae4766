"""`irnb equivalent`."""

from __future__ import annotations

import argparse
from typing import Final

from irnb.cli.compiling import source_at, write
from irnb.support.registry import DEFAULT_TARGET

# 1 and 2 are for mistakes in the input and in the options, as with every command.
STATUSES: Final = {"proved": 0, "refuted": 3, "bounded": 4, "unknown": 5}


def equivalent(options: argparse.Namespace) -> int:
    from irnb.codegen.target import target_named
    from irnb.frontend.project import project_files, read_project
    from irnb.research import equivalence

    target = target_named(options.target or DEFAULT_TARGET).name
    modules = [
        read_project(project_files([source_at(path)], options.flags.c_flags), target)
        for path in options.files
    ]
    first, last = modules[0], modules[-1]
    limits = {"unroll": options.unroll, "timeout": options.timeout}
    if first is last:
        verdict = equivalence.equivalent(*equivalence.source_and_target(first), **limits)
    elif first.defines("src") and last.defines("tgt") and not last.defines("src"):
        verdict = equivalence.equivalent(first["src"], last["tgt"], **limits)
    else:
        verdict = equivalence.equivalent(first, last, **limits)
    write(verdict.explain() + "\n")
    return STATUSES[verdict.status]
