"""Where the time goes, and why a value is on the stack."""

import re

import pytest

import irnb
from irnb.notebook.explorer.pages import Pages
from irnb.notebook.explorer.profiles import block_counts
from irnb.notebook.explorer.session import Scene, Session
from irnb_widgets import stills
from tests.notebook.harness import ROOT

POINTS = (ROOT / "tests" / "runtime" / "debugged" / "points.c").read_text()
FAILING = """
int twice(int x) { if (x > 50) return x; return 2 * x; }
int sum(int *p, int n) { int s = 0; for (int i = 0; i < n; i++) s += twice(p[i]); return s; }
int spin(int n) { volatile int k = n; while (k) k |= 1; return 0; }
"""


def pages_of(text, **options):
    return Pages(Session(irnb.trace(irnb.parse(text, "c")), **options))


@pytest.fixture(scope="module")
def points():
    return pages_of(POINTS + "// run: main()")


def tables(spec):
    if spec["type"] == "table":
        return {spec["label"]: spec["rows"]}
    inner = spec.get("items") or ([spec["body"]] if "body" in spec else [])
    return {label: rows for each in inner for label, rows in tables(each).items()}


def ask(pages, pane, function, **options):
    return pages.answer({"pane": pane, "function": function, "step": pages.session.last, **options})


def text(spec):
    return stills.text_of(stills.visible(spec, {}, None))


def number(cell):
    return int(cell.replace(",", ""))


@pytest.mark.parametrize(("metric", "registers"), [("instructions", 5), ("cycles", 5)])
def test_functions_and_lines_add_up_to_the_run(points, metric, registers):
    spec = ask(points, "profile", "main", metric=metric, registers=registers)
    whole = getattr(points.session.executable("x86_64", registers).run("main", model=irnb.Model()), metric)
    found = tables(spec)
    for label in ("hottest functions", "hottest lines"):
        assert sum(number(row["cells"][1]) for row in found[label]) == whole
    functions = {row["cells"][2]["text"]: row["cells"][2].get("note") for row in found["hottest functions"]}
    assert next(iter(functions)) == "@mix" and (metric == "cycles" or "inlined into" in functions["@square"])
    assert ("estimated cycles" in text(spec)) == (metric == "cycles")


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_each_spill_and_reload_has_its_variable_slot_and_cause(points, target):
    explained = tables(ask(points, "registers", "mix", registers=5))
    spills = {row["key"]: row for row in explained[f"{target} spills"]}
    intervals = {row.get("key") for row in explained[f"{target} live intervals"]}
    assert spills.keys() <= intervals and {"a", "b", "c", "d", "e", "f"} & {
        row["cells"][0]["text"] for row in spills.values()
    }
    lines = tables(ask(points, "asm", "mix", registers=5))[f"{target} assembly"]
    moves = [
        row for row in lines if row["cells"][-1] in ("spill", "reload") and "[" in row["cells"][2]["text"]
    ]
    assert moves
    for row in moves:
        name, slot, *_, why = spills[row["key"]]["cells"]
        offset = re.search(r"\[r?sp(?:(?: \+ |, #)(\d+))?\]", row["cells"][2]["text"])[1] or 0
        assert slot == f"sp+{offset}" and name["text"] in row["cells"][2]["note"]
        assert int(re.match(r"(\d+) integer values live on line \d+, for 5 registers", why["text"])[1]) > 5


def test_a_call_is_named_as_the_cause_and_no_label_is_raw():
    pages = pages_of(
        "void g(int *); double f(double x) { int a[9]; for (int i = 0; i < 9; i++) g(a); return x; }"
    )
    shown = text(ask(pages, "registers", "f"))
    assert re.search(
        r"x .*live across the call of g on line 1, and a call preserves none of the \d+ float", shown
    )
    assert "SlotAddress" not in shown


def test_a_run_that_fails_leaves_the_others_and_an_inlined_function_has_its_counts():
    pages = pages_of(FAILING + "// run: sum(null, 1)\n// run: sum([1, 2, 99], 3)", targets=["x86_64"])
    shown = text(ask(pages, "profile", "sum"))
    assert "sum(null, 1) is left out" in shown and "inlined into sum" in shown
    entry = next(
        row
        for row in tables(ask(pages, "ir", "twice", profile=True))["instructions"]
        if row["key"] == "entry:"
    )
    assert entry["cells"][-1] == "3"
    assert "Inlined or cloned into @sum" in text(ask(pages, "asm", "twice", profile=True))


def test_an_endless_loop_shows_where_it_is():
    shown = text(ask(pages_of(FAILING + "// run: spin(1)", max_instructions=5000), "profile", "spin"))
    assert "counts as far as it got" in shown and re.search(r"100.0% .*@spin", shown)


def test_a_breakpoint_on_an_instruction_stops_in_its_inlined_copy():
    pages = pages_of(FAILING + "// run: sum([1, 2, 99], 3)", targets=[])
    start = ask(pages, "debugger", "twice", **{"debug on": "interp", "debug by": "instruction"})
    place = next(row["place"] for row in start["code"]["rows"] if "sgt" in row["cells"][1])
    request = {"choice": start["choice"], "by": "instruction", "breakpoints": [["twice", place]]}
    stopped = ask(pages, "debugger", "twice", action="continue", **request)
    assert not stopped["ending"] and stopped["point"][0] == "sum"


def test_an_inlined_function_that_calls_a_clone_has_its_counts():
    pages = pages_of(
        "static int ways(int n, int m) { return n < 2 ? 1 : (ways(n - 1, m) + 2 * ways(n - 2, m)) % m; }\n"
        "int few(int n) { return ways(n, 1000); }\n"
        "int sum(int n) { int s = 0; for (int i = 0; i < n; i++) s += few(i); return s; }\n"
        "// run: sum(5)"
    )
    session = pages.session
    assert "@ways.const" in str(session.trace.module["few"]) and "@few" not in str(
        session.trace.module["sum"]
    )
    assert block_counts(Scene(session, "few", session.last, {}), session.last) == {"entry": 5}
    assert (
        ask(pages, "ir", "ways")["text"] == "@ways was removed by specialize. Its code is now in @ways.const."
    )
