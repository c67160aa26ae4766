"""A program of 50 functions, compiled again after one of them was edited.

    python -m benchmarks.rerunning

Each trial makes another edit, which adds a line to a function and so moves all that follow. The
edited text is run with the memo off, with the memo empty, and after the unedited text. Times are
medians of CPU time, clang's included, and the three results must be the same.
"""

from __future__ import annotations

import gc
import os
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from unittest import mock

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from ipywidgets import Widget

import irnb
from benchmarks.real_programs import cpu_seconds
from benchmarks.speed import table
from irnb.driver.memo import MEMO

_EDITED = (0, 7, 15, 22, 30, 38, 48)
_C = """\
long f{n}(long *p, long n) {{
  long s = {a};{edit}
  for (long i = 0; i < n; i++) {{
    if (p[i] % {b} == 0) s += p[i] * {a};
    else s ^= s >> 3;
    p[i] = s + i;
  }}
  return s{call};
}}
"""
_PLACE = """\
fn f{n}(inout p: [i64; 8], n: i64) -> i64 {{
    let mut s: i64 = {a};{edit}
    for i in 0..n {{
        if p[i] % {b} == 0 {{ s += p[i] * {a}; }} else {{ s ^= s >> 3; }}
        p[i] = s + i;
    }}
    s{call}
}}
"""
_C_TOP = "long top(long n) {{\n  long a[8] = {{0}};\n  return {calls};\n}}\n"
_PLACE_TOP = "fn top(n: i64) -> i64 {{\n    let mut a: [i64; 8] = [0; 8];\n    {calls}\n}}\n"


def program(language: str, edited: int | None) -> str:
    """Every function runs: `top` calls each seventh, which starts a chain of calls."""
    if language == "ir":
        return str(irnb.parse(program("c", edited), "c")).removeprefix("abi x86_64\n") + "; run: top(3)\n"
    function, top, by = (_C, _C_TOP, "") if language == "c" else (_PLACE, _PLACE_TOP, "inout ")
    functions = [
        function.format(
            n=n,
            a=n + 3,
            b=n + 2,
            edit=f"\n  s += n * {n + 11};" if n == edited else "",
            call=f" + f{n - 1}({by}p, n)" if n % 7 else "",
        )
        for n in range(49)
    ]
    calls = " + ".join(f"f{n}({by}a, n)" for n in range(6, 49, 7))
    return "".join(functions) + top.format(calls=calls) + "// run: top(3)\n"


def through_python(language: str, text: str) -> Callable[[], object]:
    executable = irnb.compile(irnb.optimize(irnb.parse(text, language)))
    return lambda: (executable.code, executable.asm)


def through_cell(language: str, text: str) -> Callable[[], object]:
    with capture_output() as shown:
        InteractiveShell.instance().run_cell_magic(language, "", text)
    return lambda: [re.sub(r"[\d.]+ m?s\b", "", each.data["text/plain"]) for each in shown.outputs]


def timed(run: Callable[[str], Callable[[], object]], text: str) -> tuple[float, object]:
    Widget.close_all()  # as running a cell again closes its last view
    gc.collect()
    start = cpu_seconds()
    result = run(text)
    return cpu_seconds() - start, result()


def row(title: str, language: str, run: Callable[[str], Callable[[], object]]) -> Sequence[object]:
    original, cold, filling, again = program(language, None), [], [], []
    timed(run, original)
    for text in [program(language, edited) for edited in _EDITED]:
        with mock.patch.dict(os.environ, IRNB_CACHE="0"):
            seconds, expected = timed(run, text)
        cold.append(seconds)
        MEMO.clear()
        seconds, first = timed(run, text)
        filling.append(seconds)
        MEMO.clear()
        timed(run, original)
        seconds, result = timed(run, text)
        again.append(seconds)
        if not result or not first == result == expected:
            raise SystemExit(f"{title}: the memo changed the result")
    times = [round(1000 * statistics.median(each)) for each in (cold, filling, again)]
    ratios = [first / second for first, second in zip(cold, again, strict=True)]
    return title, *times, statistics.median(ratios), min(ratios)


def rows() -> Iterable[Sequence[object]]:
    InteractiveShell.instance().run_line_magic("load_ext", "irnb")
    for language in ("ir", "place", "c"):
        yield row(f"`parse`, `optimize`, `compile`: {language}", language, partial(through_python, language))
        yield row(f"`%%{language}`", language, partial(through_cell, language))


def main() -> None:
    columns = ["Input", "Memo off, ms", "Memo empty, ms", "After an edit, ms", "Ratio", "Least ratio"]
    table("Running again after an edit", columns, rows())


if __name__ == "__main__":
    main()
