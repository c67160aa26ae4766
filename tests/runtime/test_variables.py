"""The debugger by source line. gdb is the oracle for the program as written, and that for optimized code."""

import json
import re
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

import irnb
from irnb.analysis.variables import position
from irnb.driver.table import PIPELINES
from irnb.runtime.debugger import Debugger, SourceLine
from irnb.runtime.debugger.locations import Fidelity, Locator, as_written
from tests.support import ENGINES, tool

FOLDER = Path(__file__).parent / "debugged"
# At each breakpoint it takes down every number in the function's variables and in the globals.
GDB_SCRIPT = """
import gdb, json
def flatten(name, value, found):
    kind = value.type.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        for field in kind.fields():
            flatten(f"{name}.{field.name}", value[field], found)
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        for n in range(kind.range()[1] + 1 if kind.sizeof < 1000 else 0):
            flatten(f"{name}[{n}]", value[n], found)
    elif kind.code != gdb.TYPE_CODE_PTR:
        found.setdefault(name, float(value) if kind.code == gdb.TYPE_CODE_FLT else str(value).split()[0])
stops = []
class Stop(gdb.Breakpoint):
    def stop(self):
        frame, found = gdb.selected_frame(), {}
        block = frame.block()
        while block:
            for symbol in block:
                if symbol.is_variable or symbol.is_argument:
                    try:
                        flatten(symbol.name, symbol.value(frame), found)
                    except gdb.error:
                        pass
            block = block.superblock
        stops.append([frame.find_sal().line, found])
for line in LINES:
    Stop(f"{FILE}:{line}")
gdb.execute("run")
print("STOPS", json.dumps(stops))
"""


@cache
def loaded(name):
    return irnb.load(FOLDER / name)


@cache
def program_of(written, target, passes, registers):
    program = irnb.optimize(written, list(passes))
    return irnb.compile(program, target, registers=registers) if target else program


def debugger_for(module, engine="interp", passes=(), call=("main",), registers=None):
    target = None if engine == "interp" else engine
    written = as_written(module, target)
    program = program_of(written, target, tuple(passes), registers)
    return Debugger(program, call[0], call[1:], locator=Locator(written, Fidelity.after(passes)))


def rows_at(debugger, moment, *opened):
    """By path within the innermost call or the globals. Of two with one name, the inner one counts."""
    rows = debugger.variables(moment.executed)
    prefixes = (f"{rows[0].path}/", "globals/")
    rows = debugger.variables(moment.executed, {prefix + path for prefix in prefixes for path in opened})
    return {r.path.partition("/")[2].replace("'", ""): r for r in rows if r.path.startswith(prefixes)}


@cache
def gdb_stops(name, lines, folder):
    subprocess.run([tool("gcc"), "-O0", "-g", FOLDER / name, "-o", folder / "program"], check=True)
    (folder / "script.py").write_text(f"FILE, LINES = {name!r}, {lines}\n{GDB_SCRIPT}")
    command = [tool("gdb"), "-nx", "-batch", "-x", folder / "script.py", folder / "program"]
    said = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(said.partition("STOPS")[2])


POINTS = ("points.c", (13, 21, 29, 43, 59, 62), ("a", "b", "origin", "weights"))
CORNERS = ("corners.c", (17, 21, 32, 36, 41, 51, 55), ("f", "u", "u.bytes", "xs", "row", "grid", "grid[1]"))


@pytest.mark.parametrize(
    ("engine", "name", "lines", "opened"),
    [("interp", *POINTS), ("x86_64", *POINTS), *((engine, *CORNERS) for engine in ENGINES)],
)
def test_lines_and_values_agree_with_gdb(name, lines, opened, engine, tmp_path_factory):
    debugger = debugger_for(loaded(name), engine)
    breakpoints, moment, compared = (
        {SourceLine(str(FOLDER / name), n) for n in lines},
        debugger.first_line(),
        set(),
    )
    for line, expected in gdb_stops(name, lines, tmp_path_factory.getbasetemp()):
        moment = debugger.proceed(moment.executed, breakpoints)
        assert moment.line.number == line
        rows = rows_at(debugger, moment, *opened)
        for path in (path for path in rows.keys() & expected.keys() if rows[path].is_known):
            shown = rows[path].value.split()[0]
            assert (float(shown) if isinstance(expected[path], float) else shown) == expected[path], (
                line,
                path,
            )
            compared.add(path)
        scalars = {path for path in expected if path.isidentifier()}
        assert scalars - rows.keys() <= {"length", "kept"}, (
            line
        )  # gdb lists what is declared further down too
    end = debugger.proceed(moment.executed, breakpoints)
    assert end.ending == "returned 0" and debugger.variables(end.executed)[0].name == "globals"
    assert len(compared) > 20


@pytest.mark.parametrize("engine", ["interp", "x86_64"])
def test_pointers_lead_into_the_heap_and_to_variables(engine):
    debugger = debugger_for(loaded("points.c"), engine)

    def at(line, *opened):
        return rows_at(debugger, debugger.proceed(0, {SourceLine(str(FOLDER / "points.c"), line)}), *opened)

    rows = at(61, "list", "list.next", "table")
    assert (rows["name"].value, rows["name"].type, rows["list"].type) == (
        '"points"',
        "char[16]",
        "struct node *",
    )
    assert rows["list"].value.startswith("heap 0x") and rows["list.kind"].value == "LARGE"
    assert rows["list.next.at"].value == "{x: 3, y: 6}"
    assert [rows[f"table[{n}]"].value for n in (0, 6, 39)] == ["0", "6", "4"] and "table[40]" not in rows
    assert not {"i", "p", "d"} & rows.keys()
    assert at(63)["table"].is_open is None  # it has been freed
    assert (at(18)["n"].value, at(18)["head"].value) == ("not set yet", "null")
    debugger = debugger_for(loaded("corners.c"), engine)
    rows = rows_at(debugger, debugger.proceed(0, {SourceLine(str(FOLDER / "corners.c"), 50)}))
    assert rows["middle"].value == "&xs[1] → [7, 20]"


@pytest.mark.parametrize("engine", ENGINES)
def test_stepping_over_into_out_and_back(engine):
    debugger = debugger_for(loaded("corners.c"), engine)
    moment, lines = debugger.first_line(), []
    moves = [*["step_over"] * 9, "step_into", "step_over", "step_over", "step_into", "step_out", "step_out"]
    for move in (*moves, "step_over", "line_back"):
        moment = getattr(debugger, move)(moment.executed)
        lines.append(moment.line.number)
    assert lines == [*range(46, 55), 14, 15, 16, 14, 16, 54, 55, 54]


def test_a_variable_in_a_loop_is_new_each_time_round():
    debugger, stop = debugger_for(loaded("corners.c")), {SourceLine(str(FOLDER / "corners.c"), 30)}
    second = debugger.proceed(debugger.proceed(0, stop).executed, stop)
    assert [rows_at(debugger, second)[name].value for name in ("i", "old")] == ["1", "not set yet"]


def states(debugger, limit):
    """For each source position, the numbers that were shown each time that the run came to it."""
    found, subject = defaultdict(list), debugger._subject
    while not subject.ending and subject.process.executed < limit:
        if subject.stack.is_at_statement:
            instr, rows = subject.stack.calls[-1].instr, debugger.variables(subject.process.executed)
            known = [r for r in rows if r.depth and r.is_known and not re.search("0x|^.….$", r.value)]
            numbers = {r.path.partition(" ")[2] or r.path: r.value for r in known}
            found[position(instr.location), instr.id].append(numbers)
        subject.advance(subject.next_size())
    return found, bool(subject.ending)


def agrees(shown, truth):
    """Poison may have become anything."""
    return all(
        name in truth and (value == truth[name] or "poison" in truth[name]) for name, value in shown.items()
    )


def stale_values(module, engine, passes, call=("main",), registers=None, limit=10_000, cache={}):  # noqa: B006
    """How many values were shown, and the states that the program as written never had at that place."""
    target = None if engine == "interp" else engine
    written = as_written(module, target)
    if (written, call) not in cache:
        cache[written, call] = states(debugger_for(written, call=call), limit)
    truth, has_ended = cache[written, call]
    assert has_ended
    anywhere = defaultdict(list)
    for (place, _), each in truth.items():
        anywhere[place[:2]] += each
    shown, _ = states(debugger_for(module, engine, passes, call, registers), limit)
    wrong = []
    for (place, id_), visits in shown.items():
        is_paired = len(truth.get((place, id_), ())) == len(visits) and "inline" not in passes
        for n, visit in enumerate(visits):
            candidates = [truth[place, id_][n]] if is_paired else anywhere[place[:2]]
            if visit and not any(agrees(visit, each) for each in candidates):
                wrong.append((place, visit, candidates[:1]))
    return sum(len(visit) for visits in shown.values() for visit in visits), wrong


O2 = PIPELINES["O2"]


@pytest.mark.parametrize(
    ("engine", "passes", "at_least"),
    [
        ("interp", PIPELINES["O1"], 500),
        ("interp", O2[: O2.index("inline") + 1], 300),
        ("interp", O2, 1),
        ("x86_64", PIPELINES["O1"], 500),
    ],
)
def test_optimized_code_shows_no_stale_value(engine, passes, at_least):
    count, wrong = stale_values(
        loaded("corners.c"), engine, passes, registers=5 if engine != "interp" else None
    )
    assert not wrong[:3]
    assert count >= at_least


def test_the_place_language():
    module = irnb.parse(
        """struct V { x: i32, on: bool }
        fn bump(inout v: V, by: u8) { v.x += by as i32; }
        fn f(n: u8) -> i32 {
            let limit = 3;
            let same = n;
            let mut vs = [V { x: 1, on: true }; 2];
            for i in 0..limit {
                bump(inout vs[i % 2], same);
            }
            vs[0].x
        }""",
        "place",
    )
    debugger = debugger_for(module, call=("f", 200))
    source = debugger.first_line().line.source
    inside = debugger.proceed(debugger.proceed(0, {SourceLine(source, 8)}).executed, {SourceLine(source, 8)})
    assert {name: (row.value, row.type) for name, row in rows_at(debugger, inside).items()} == {
        "n": ("200", "u8"),
        "limit": ("3", "i32"),
        "same": ("200", "u8"),
        "vs": ("[{x: 201, on: true}, {x: 1, on: true}]", "[V; 2]"),
        "i": ("1", "i32"),
    }
    assert rows_at(debugger, debugger.step_into(inside.executed))["v"].value == "{x: 1, on: true}"
    for engine, passes in (("interp", PIPELINES["O1"]), ("aarch64", ()), ("interp", O2)):
        count, wrong = stale_values(module, engine, passes, ("f", 200))
        assert count and not wrong
