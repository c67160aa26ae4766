"""`--passes` on the command line: built-in passes, and the user's own as `FILE.py:NAME`."""

from __future__ import annotations

import sys
import traceback
import types
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import cast

from irnb.driver.pipelines import Pipeline, built_in, read_pipeline, resolve
from irnb.passes.base import Pass
from irnb.support.diagnostics import Error, Location, did_you_mean
from irnb.support.source import read_source


def chosen_passes(text: str | None, level: str, without: Collection[str] = ()) -> list[Pass]:
    """Those that `text` names, or else the `level`'s pipeline `without` some. Each file is run once."""
    if text is None:
        return [each for each in resolve(level) if each.name not in without]
    run_file = cache(_run_file)

    def defined(word: str) -> object:
        path, name = word.rsplit(":", 1) if ".py:" in word else (word, "")
        if not path.endswith(".py"):
            raise Error(f"in which file is {word}?", hint=f"write FILE.py:{word}")
        if name not in (variables := run_file(path)):
            hint = (
                did_you_mean(name, variables) or f"write {path}:NAME, with the name of a pass, rule or list"
            )
            raise Error(f"{path} does not define {name}" if name else f"which pass of {path}?", hint=hint)
        return variables[name]

    def passes_named(word: str) -> list[Pass]:
        is_own = ".py:" in word or word.endswith(".py")
        return resolve(cast("Pipeline", defined(word))) if is_own else built_in(word)

    return resolve(read_pipeline(text, passes_named, defined))


def _run_file(path: str) -> dict[str, object]:
    """As Python runs a script, which may import its neighbours, except that it is not `__main__`."""
    source, module = read_source(path), types.ModuleType(f"irnb_passes_{Path(path).stem}")
    module.__file__ = source.name
    sys.modules[module.__name__] = module  # where dataclasses look for it
    sys.path.append(str(Path(source.name).absolute().parent))
    try:
        exec(compile(source.text, source.name, "exec", dont_inherit=True), vars(module))  # noqa: S102
    except SyntaxError as error:
        raise Error(error.msg, Location(source, error.lineno or 1, error.offset or 1)) from None
    except Error:
        raise
    except Exception as error:  # noqa: BLE001 - the user's code may raise anything
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == source.name]
        at = Location(source, lines[-1] or 1) if lines else None
        raise Error(f"running {path} raised {type(error).__name__}: {error}", at) from None
    return vars(module)
