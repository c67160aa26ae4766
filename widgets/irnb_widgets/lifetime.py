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
        self.latest: dict[str | None, list[View]] = {}  # from each cell's last run that made any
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
        if kept := [view for view in earlier if view.comm is not None] + self.fresh:
            self.views[cell] = kept
        if self.fresh:
            self.latest[cell] = self.fresh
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


def position() -> int:
    """How many views the running cell has made so far."""
    cells = _running()
    return len(cells.fresh) if cells else 0


def predecessor() -> View | None:
    """The view that the running cell made at this point, on its last run."""
    cells = _running()
    earlier = cells.latest.get(cells.running, []) if cells else []
    return earlier[position()] if position() < len(earlier) else None


def _running() -> _Cells | None:
    shell = get_ipython()
    return _SHELLS.get(shell) if shell is not None else None
