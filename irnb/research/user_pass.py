"""`@irnb.function_pass`: a Python function as a pass."""

from __future__ import annotations

import inspect
import linecache
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import overload

from irnb.ir.checks.verifier import verify_function
from irnb.ir.function import Form, Function
from irnb.passes.base import Change, FunctionPass, Log
from irnb.support.diagnostics import Diagnostic, Error, Location, Source
from irnb.support.names import spell

Edit = Callable[[Function], object]


class UserPass:
    """A pass, which is verified each time it runs. Calling it edits one function in place."""

    def __init__(self, edit: Edit, form: Form) -> None:
        self.name = getattr(edit, "__name__", type(edit).__name__)
        self._edit, self._form = edit, form
        self.__doc__ = edit.__doc__

    def __repr__(self) -> str:
        return f"<pass {self.name}>"

    def __call__(self, func: Function) -> object:
        if not isinstance(func, Function):
            hint = f"to run it on a module, write irnb.optimize(module, [{self.name}])"
            raise Error(f"{self.name} takes a function, not {type(func).__name__}", hint=hint)
        return self._edit(func)

    def as_pass(self) -> FunctionPass:
        return FunctionPass(self.name, (self._form,), self._run, inspect.getdoc(self._edit) or "")

    def _run(self, func: Function, log: Log) -> None:
        before = _listing(func) if log.enabled else {}
        what = f"the pass {self.name}, on @{spell(func.name)}"
        with users_code(self._edit, what):
            returned = self._edit(func)
        if inspect.isgenerator(returned) or (isinstance(returned, Function) and returned is not func):
            raise Error(f"{what}, must edit the function that it is given", _start(self._edit))
        func.graph_changed()  # it may have assigned to attributes, which no cache notices
        try:
            problems = verify_function(func)
        except (AttributeError, TypeError, AssertionError, LookupError, ValueError) as error:
            hint = "an operand is a register, or irnb.ir.const(type, number)"
            problems = [Diagnostic(f"it no longer reads as IR ({error})", None, hint)]
        if problems:
            raise Error([Diagnostic(f"{what}, left the function unsound", _start(self._edit)), *problems])
        if log.enabled:
            after = _listing(func)
            for id_, text in (after | before).items():
                if before.get(id_) != after.get(id_):
                    reason = "added" if id_ not in before else "changed" if id_ in after else "removed"
                    log.changes.append(Change(func.name, reason, text, id_))


@overload
def function_pass(edit: Edit, /, *, form: str = "ssa") -> UserPass: ...
@overload
def function_pass(*, form: str = "ssa") -> Callable[[Edit], UserPass]: ...
def function_pass(edit: Edit | None = None, /, *, form: str = "ssa") -> UserPass | Callable[[Edit], UserPass]:
    """Make a pass of a function that edits one `irnb.ir.Function` in place.

    It is handed each function in `form`: "ssa", "linear" or "sea".
    """
    if form not in [each.value for each in Form]:
        raise Error(f"there is no form {form!r}", hint="the forms are ssa, linear and sea")
    if edit is None:
        return partial(function_pass, form=form)
    if not callable(edit):
        raise Error(f"a pass is made of a function, not of {type(edit).__name__}")
    return UserPass(edit, Form(form))


@contextmanager
def users_code(function: Callable[..., object], what: str) -> Iterator[None]:
    """Turn whatever a user's function raises into an `Error` that points into that function."""
    try:
        yield
    except (Exception, SystemExit) as error:
        code = getattr(function, "__code__", None)
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if code and f.filename == code.co_filename
        ]
        location = _start(function)
        if frames and frames[-1].lineno:
            last = frames[-1]
            location = _location(last.filename, frames[-1].lineno)
            if last.colno is not None and last.end_colno is not None and last.end_lineno == last.lineno:
                location.column, location.length = last.colno + 1, last.end_colno - last.colno
        if isinstance(error, Error):
            raise Error([Diagnostic(f"{what}, failed", location), *error.diagnostics]) from error
        raise Error(f"{what}, raised {type(error).__name__}: {error}", location) from error


def _listing(func: Function) -> dict[int, str]:
    return {instr.id: str(instr) for instr in func.instructions()}


def _start(function: Callable[..., object]) -> Location | None:
    code = getattr(function, "__code__", None)
    return _location(code.co_filename, code.co_firstlineno) if code else None


def _location(filename: str, line: int) -> Location:
    in_cell = "ipykernel_" in filename or filename.startswith("<ipython-input")
    return Location(Source("<cell>" if in_cell else filename, "".join(linecache.getlines(filename))), line)
