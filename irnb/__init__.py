"""An optimizing compiler that you can see through."""

import threading
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irnb.api import compile as compile  # noqa: A004
    from irnb.api import dump as dump
    from irnb.api import load as load
    from irnb.api import optimize as optimize
    from irnb.api import parse as parse
    from irnb.api import pipeline as pipeline
    from irnb.api import profile as profile
    from irnb.api import run as run
    from irnb.api import trace as trace
    from irnb.api import verify as verify
    from irnb.frontend.builder import Builder as Builder
    from irnb.ir.semantics.meaning import POISON as POISON
    from irnb.notebook import cfg as cfg
    from irnb.notebook import draw as draw
    from irnb.notebook import load_ipython_extension as load_ipython_extension
    from irnb.notebook import show as show
    from irnb.research.bugs.blaming import blame as blame
    from irnb.research.bugs.fuzzing import fuzz as fuzz
    from irnb.research.bugs.reduction import reduce as reduce
    from irnb.research.discovery.discovering import discover as discover
    from irnb.research.equivalence import equivalent as equivalent
    from irnb.research.experiments.comparison import compare as compare
    from irnb.research.experiments.external import external as external
    from irnb.research.experiments.searching import search as search
    from irnb.research.experiments.workloads import Program as Program
    from irnb.research.rules import rule as rule
    from irnb.research.user_allocator import allocator as allocator
    from irnb.research.user_analysis import dataflow as dataflow
    from irnb.research.user_back_end import machine_pass as machine_pass
    from irnb.research.user_pass import function_pass as function_pass
    from irnb.research.user_pass import module_pass as module_pass
    from irnb.runtime.model.parameters import Model as Model
    from irnb.support.diagnostics import Diagnostic as Diagnostic
    from irnb.support.diagnostics import Error as Error
    from irnb.support.diagnostics import Trap as Trap

__version__ = "0.1.0"

# Each name is imported when it is first used, so that `import irnb` stays quick.
_HOMES = {
    **dict.fromkeys(("compile", "dump", "load", "optimize", "parse", "run", "trace", "verify"), "irnb.api"),
    **dict.fromkeys(("Diagnostic", "Error", "Trap"), "irnb.support.diagnostics"),
    **dict.fromkeys(("cfg", "draw", "show", "load_ipython_extension"), "irnb.notebook"),
    "pipeline": "irnb.api",
    "POISON": "irnb.ir.semantics.meaning",
    "Builder": "irnb.frontend.builder",
    "profile": "irnb.api",
    "Model": "irnb.runtime.model.parameters",
    "Program": "irnb.research.experiments.workloads",
    "allocator": "irnb.research.user_allocator",
    "blame": "irnb.research.bugs.blaming",
    "compare": "irnb.research.experiments.comparison",
    "dataflow": "irnb.research.user_analysis",
    "discover": "irnb.research.discovery.discovering",
    "equivalent": "irnb.research.equivalence",
    "external": "irnb.research.experiments.external",
    "function_pass": "irnb.research.user_pass",
    "module_pass": "irnb.research.user_pass",
    "fuzz": "irnb.research.bugs.fuzzing",
    "machine_pass": "irnb.research.user_back_end",
    "reduce": "irnb.research.bugs.reduction",
    "rule": "irnb.research.rules",
    "search": "irnb.research.experiments.searching",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES.keys() - {"load_ipython_extension"})

    _IMPORTING = threading.RLock()

    def _import_packages() -> None:
        """Python may leave a module half made if one thread imports it while another imports its package."""
        import pkgutil

        with _IMPORTING:
            list(pkgutil.walk_packages(__path__, "irnb."))

    def __getattr__(name: str) -> object:
        if not name.startswith("_") and threading.current_thread() is not threading.main_thread():
            _import_packages()
        if name in ("analysis", "gpu", "ir"):
            return import_module(f"irnb.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'irnb' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(_HOMES[name]), name))

    def __dir__() -> list[str]:
        return __all__
