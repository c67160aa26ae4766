"""The cell magics, as one table. Each is imported when it is first used."""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Final, NamedTuple

from IPython.core.magic import no_var_expand

from irnb.frontend.languages import LANGUAGES, languages_shown
from irnb.notebook.magics.cells import Cell, Options, find_magic, read_cell
from irnb.support.registry import DEFAULT_TARGETS, PACKAGES
from irnb.support.source import plain_spaces

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

_USAGE = "[NAME] [-O0|-O1|-O2] [--passes a,b] [--target t,u] [--view V] [--static] [--quiet]"
_RUNS = "Each `run: f(1, 2) == 3` comment is executed on the interpreter and on each target."
_PAIRS = "With --equivalent, or if it holds just `src` and `tgt`, the cell shows whether tgt may replace src."


class Magic(NamedTuple):
    """`module` has the two functions that the next fields name. `help` is what `%%name?` shows."""

    module: str
    runs: str  # takes the `Cell` and its parsed options
    declares: str  # takes the magic's name, and gives its `Options`
    help: str

    def run(self, name: str, cell: Cell) -> None:
        pkgutil.resolve_name(f"irnb.notebook.{self.module}:{self.runs}")(cell, cell.parse(self.options(name)))

    def options(self, name: str) -> Options:
        declared: Options = pkgutil.resolve_name(f"irnb.notebook.{self.module}:{self.declares}")(name)
        return declared


_DEFAULTS = " and ".join(DEFAULT_TARGETS)
_OTHERS = ", ".join(name for name in PACKAGES if name not in DEFAULT_TARGETS)

MAGICS: Final = {
    "ir": Magic(
        "magics.programs",
        "run_program",
        "program_options",
        f"{_USAGE}\n\nLinear IR, sea text or LLVM text. {_RUNS} {_PAIRS}",
    ),
    "c": Magic(
        "magics.programs",
        "c_magic",
        "program_options",
        f"{_USAGE} [FILE...] [-I DIR] [-D NAME=V]\n\nC, compiled once for each target, with a C compiler's "
        f"flags, and linked with any further files. {_RUNS} {_PAIRS}",
    ),
    "place": Magic(
        "places.magic", "place_magic", "place_options", f"{_USAGE} [--compare]\n\nThe place language. {_RUNS}"
    ),
    "rule": Magic(
        "research.verdicts",
        "rule_magic",
        "rule_options",
        "[NAME] [--widths 8,32] [--timeout S] [--force] [--static] [--quiet]\n\n"
        "Rewrite rules, one a line, checked by Z3. NAME then works in --passes and irnb.optimize.",
    ),
    "kernel": Magic(
        "gpu.magic",
        "kernel_magic",
        "kernel_options",
        f"{_USAGE}\n\nA GPU kernel. Each `run: name[workgroups](arrays) == expected` comment is simulated, "
        f"and run on each target: {_DEFAULTS}, or {_OTHERS}, interp, wgsl, spirv.",
    ),
}


def install(shell: InteractiveShell) -> None:
    typed = [""]

    def remember(info: ExecutionInfo) -> None:
        typed[0] = info.raw_cell or ""

    def magic_for(name: str) -> Callable[[str, str], None]:
        def magic(line: str, cell: str) -> None:
            try:
                MAGICS[name].run(name, read_cell(shell, name, line, cell, typed[0]))
            except KeyboardInterrupt as interrupt:
                interrupt._render_traceback_ = lambda: ["interrupted"]  # type: ignore[attr-defined]
                raise

        magic.__doc__ = f"%%{name} {MAGICS[name].help}"
        no_var_expand(magic)
        return magic

    shell.events.register("pre_run_cell", remember)
    if _tidy not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.insert(0, _tidy)
        shell.events.register("post_run_cell", _suggest_magic)
    for name in MAGICS:
        shell.register_magic_function(magic_for(name), "cell", name)


def _tidy(lines: list[str]) -> list[str]:
    """IPython finds a magic only at the very start of a cell, and ends its name only at a plain space."""
    top, name = find_magic(lines)
    return [plain_spaces(lines[top]).lstrip(), *lines[top + 1 :]] if name in MAGICS else lines


def _suggest_magic(result: ExecutionResult | None) -> None:
    """A program in a cell without its magic is a syntax error to Python."""
    if result and result.info and isinstance(result.error_before_exec, SyntaxError):
        if shown := next(languages_shown(result.info.raw_cell or ""), None):
            title, magic, *_ = LANGUAGES[shown]
            print(f"If this cell is {title}, its first line must be {magic}", file=sys.stderr)
