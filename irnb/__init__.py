"""An optimizing compiler that you can see through."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irnb.api import compile, dump, load, optimize, parse, run, trace, verify  # noqa: A004
    from irnb.frontend.builder import Builder
    from irnb.ir.semantics.meaning import POISON
    from irnb.notebook import cfg, draw, show
    from irnb.notebook import load_ipython_extension as load_ipython_extension
    from irnb.research.bugs.blaming import blame
    from irnb.research.bugs.fuzzing import fuzz
    from irnb.research.bugs.reduction import reduce
    from irnb.research.equivalence import equivalent
    from irnb.research.experiments.comparison import compare
    from irnb.research.experiments.searching import search
    from irnb.research.experiments.workloads import Program
    from irnb.research.rules import rule
    from irnb.research.user_analysis import dataflow
    from irnb.research.user_pass import function_pass
    from irnb.support.diagnostics import Diagnostic, Error, Trap

__version__ = "0.1.0"

__all__ = [
    "POISON",
    "Builder",
    "Diagnostic",
    "Error",
    "Program",
    "Trap",
    "blame",
    "cfg",
    "compare",
    "compile",
    "dataflow",
    "draw",
    "dump",
    "equivalent",
    "function_pass",
    "fuzz",
    "load",
    "optimize",
    "parse",
    "reduce",
    "rule",
    "run",
    "search",
    "show",
    "trace",
    "verify",
]

# Each name is imported when it is first used, so that `import irnb` stays quick.
_HOMES = {
    **dict.fromkeys(("compile", "dump", "load", "optimize", "parse", "run", "trace", "verify"), "irnb.api"),
    **dict.fromkeys(("Diagnostic", "Error", "Trap"), "irnb.support.diagnostics"),
    **dict.fromkeys(("cfg", "draw", "show", "load_ipython_extension"), "irnb.notebook"),
    "POISON": "irnb.ir.semantics.meaning",
    "Builder": "irnb.frontend.builder",
    "Program": "irnb.research.experiments.workloads",
    "blame": "irnb.research.bugs.blaming",
    "compare": "irnb.research.experiments.comparison",
    "dataflow": "irnb.research.user_analysis",
    "equivalent": "irnb.research.equivalence",
    "function_pass": "irnb.research.user_pass",
    "fuzz": "irnb.research.bugs.fuzzing",
    "reduce": "irnb.research.bugs.reduction",
    "rule": "irnb.research.rules",
    "search": "irnb.research.experiments.searching",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("gpu", "ir"):
            return import_module(f"irnb.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'irnb' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(_HOMES[name]), name))


def __dir__() -> list[str]:
    return __all__
