"""Calling a user's Python function, so that its failure is an error that points into it."""

from __future__ import annotations

import linecache
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from irnb.support.diagnostics import Diagnostic, Error, Location, Source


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
        location = start_of(function)
        if frames and frames[-1].lineno:
            last = frames[-1]
            location = _location(last.filename, frames[-1].lineno)
            if last.colno is not None and last.end_colno is not None and last.end_lineno == last.lineno:
                location.column, location.length = last.colno + 1, last.end_colno - last.colno
        if isinstance(error, Error):
            raise Error([Diagnostic(f"{what}, failed", location), *error.diagnostics]) from error
        raise Error(f"{what}, raised {type(error).__name__}: {error}", location) from error


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def start_of(function: Callable[..., object]) -> Location | None:
    code = getattr(function, "__code__", None)
    return _location(code.co_filename, code.co_firstlineno) if code else None


def _location(filename: str, line: int) -> Location:
    in_cell = "ipykernel_" in filename or filename.startswith("<ipython-input")
    return Location(Source("<cell>" if in_cell else filename, "".join(linecache.getlines(filename))), line)
