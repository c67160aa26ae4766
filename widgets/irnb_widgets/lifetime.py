"""A widget lives until it is closed, so the views of a cell are closed when it runs again.

One that a variable of the notebook still names is left open.
"""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from IPython.core.getipython import get_ipython

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

    from irnb_widgets.view import View


class _Cells:
    def __init__(self, shell: InteractiveShell) -> None:
        self.views: dict[str | None, list[View]] = {}
        self.fresh: list[View] = []
        self.running: str | None = None
        self._variables = shell.user_ns
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    def _before(self, info: ExecutionInfo) -> None:
        self.fresh, self.running = [], _identity(info)

    def _after(self, result: ExecutionResult | None) -> None:
        if result is None or result.info is None:
            return
        cell = _identity(result.info)
        if earlier := self.views.pop(cell, []):
            variables = self._variables.items()
            named = {id(value) for name, value in variables if not name.startswith("_")}
            for view in earlier:
                if id(view) not in named:
                    view.close()
        # A closed view stays until there is a new one, which may want to start in its state.
        kept = [view for view in earlier if view.comm is not None or not self.fresh] + self.fresh
        if kept:
            self.views[cell] = kept
        self.fresh, self.running = [], None


def _identity(info: ExecutionInfo) -> str | None:
    """A front end that gives no cell ids runs the same cell when it sends the same text."""
    identity: str | None = info.cell_id or info.raw_cell
    return identity


_SHELLS: WeakKeyDictionary[InteractiveShell, _Cells] = WeakKeyDictionary()


def adopt(view: View) -> None:
    """Tie a new view to the cell that is running, if any."""
    if (shell := get_ipython()) is not None:
        if shell not in _SHELLS:
            _SHELLS[shell] = _Cells(shell)
        _SHELLS[shell].fresh.append(view)


def predecessor() -> View | None:
    """The last view that the running cell made, on an earlier run."""
    shell = get_ipython()
    cells = _SHELLS.get(shell) if shell is not None else None
    return cells.views[cells.running][-1] if cells and cells.running in cells.views else None
