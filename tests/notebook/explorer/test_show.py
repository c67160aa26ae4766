"""`irnb.show`, `irnb.cfg` and `irnb.draw`, and what the panes hold."""

import pkgutil
import re

import ipywidgets
import networkx as nx
import pytest
from matplotlib.figure import Figure

import irnb
from irnb.notebook.explorer.pages import Pages
from irnb.notebook.explorer.session import Session, Verdict
from irnb.notebook.explorer.timeline import timeline
from irnb.notebook.explorer.view import explore
from irnb.notebook.graphs import networks
from irnb.notebook.graphs.sea_graph import sea_of_nodes
from irnb.notebook.registry import VIEWS
from irnb_widgets import layout
from tests.notebook.harness import PROGRAMS, program
from tests.notebook.programs import FOLDS, WITH_HOSTILE_NAMES, chain_of_loops, many_values

GCD = program("gcd.ir")
TANGLE = """
func @f(%x: i32) -> i32 {
entry:
  switch %x, done, [1: a], [2: a], [3: b]
a:
  %c = eq %x, 7
  br %c, b, done
b:
  jmp a
lost:
  jmp lost
done:
  ret %x
}"""


def pane(session, id_, step=None, function=None, **options):
    step = session.last if step is None else step
    return Pages(session).answer(
        {"pane": id_, "function": function or session.functions[0], "step": step, **options}
    )


def traced(text, passes="O2"):
    return Session(irnb.trace(irnb.parse(text), passes))


def column(table, name):
    index = [each["name"] for each in table["columns"]].index(name)
    return {row["cells"][0].strip(): row["cells"][index] for row in table["rows"] if len(row["cells"]) > 1}


def test_cfg_is_a_networkx_graph():
    graph = irnb.cfg(irnb.parse(GCD)["gcd"])
    assert type(graph) is nx.DiGraph
    assert list(graph.edges(data=True)) == [
        ("entry", "loop", {"label": "", "back": False}),
        ("loop", "done", {"label": "true", "back": False}),
        ("loop", "step", {"label": "false", "back": False}),
        ("step", "loop", {"label": "", "back": True}),
    ]
    assert graph.nodes["done"] == {"instructions": ["ret %a"], "loops": ()}
    assert graph.nodes["step"]["loops"] == ("loop",)
    assert irnb.cfg(irnb.parse(TANGLE)["f"]).edges["entry", "a"]["label"] == "1, 2"


@pytest.mark.parametrize("text", [GCD, TANGLE, chain_of_loops(3, 1)])
def test_the_dominator_graph_agrees_with_networkx(text):
    [func] = irnb.parse(text)
    plain, drawn = irnb.cfg(func), networks.dominators(func)
    tree = {b: a for a, b, kind in drawn.edges(data="kind") if not kind}
    assert tree == {b: a for b, a in nx.immediate_dominators(plain, "entry").items() if a != b}
    frontier = {(a, b) for a, b, kind in drawn.edges(data="kind") if kind}
    assert frontier == {(a, b) for a, found in nx.dominance_frontiers(plain, "entry").items() for b in found}


def test_the_sea_has_control_and_data_edges():
    func = irnb.parse(program("squares.ir"))["squares"]
    graph, before = sea_of_nodes(func), str(func)
    edges = {(graph.nodes[a]["label"], graph.nodes[b]["label"]): k for a, b, k in graph.edges(data="kind")}
    assert edges["START", "LOOP_BEGIN"] == edges["br %more", "IF_TRUE"] == "control"
    assert edges["IF_TRUE", "LOOP_BEGIN"] == "control back"
    assert edges["%square = mul %i, %i", "%total = add %sum, %square"] == "data"
    assert str(func) == before


def test_the_call_graph():
    graph = networks.calls(irnb.parse(program("squares.ir")))
    assert set(graph.edges) == {("@main", "@squares"), ("@main", "@printf")}


@pytest.mark.parametrize("view", ["cfg", "dom", "sea", "calls"])
def test_each_graph_draws_and_saves(view, tmp_path):
    ax = Figure().add_subplot()
    assert irnb.draw(irnb.parse(WITH_HOSTILE_NAMES)["<b>$f$"], ax, view=view) is ax
    assert any(re.search(r"<[bu]>\$(f|entry)\$", text.get_text()) for text in ax.texts)
    for suffix, start in {"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF"}.items():
        ax.figure.savefig(tmp_path / f"graph.{suffix}")
        assert (tmp_path / f"graph.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: irnb.show("func"), "irnb.parse first"),
        (lambda m: irnb.show(m, view="nope"), "unknown view nope"),
        (lambda m: irnb.show(m, run="squares("), "cannot be read"),
        (lambda m: irnb.show(m, columns={"a": 1}), "from names to functions"),
        (lambda m: irnb.show(m["printf"]), "only declared"),
        (lambda m: irnb.show(m).save("view.txt"), "saved as .html, .svg, .png or .pdf"),
        (lambda m: irnb.show(m).save("/no/such/folder/view.html"), "cannot write"),
        (lambda m: irnb.show(m, m, view="cfg"), "are for one module"),
        (lambda m: irnb.cfg(m), "expected a function"),
        (lambda m: irnb.draw(m["main"], view="dmo"), "did you mean dom"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(irnb.Error, match=message):
        call(irnb.parse(program("squares.ir")))


@pytest.mark.parametrize("name", VIEWS)
def test_the_registry_names_what_exists(name):
    kind = pkgutil.resolve_name(name)
    assert f"{kind.__module__}.{kind.__qualname__}" == name
    assert callable(pkgutil.resolve_name(VIEWS[name]))


def test_a_report_shows_its_view_as_a_last_value(shell):
    shell.text(f"f = irnb.parse({FOLDS!r})['f']\nirnb.equivalent(f, f)")
    assert "application/vnd.jupyter.widget-view+json" in shell.outputs[-1]


def test_show_takes_all_kinds():
    module = irnb.parse(program("squares.ir"))
    views = [
        irnb.show(each)
        for each in (module, module["main"], irnb.trace(module), irnb.compile(module, "aarch64"))
    ]
    assert ipywidgets.HBox(views).children == tuple(views)
    assert [view.state["function"] for view in views] == ["squares", "main", "squares", "squares"]
    assert "madd" in repr(views[3])
    assert "x86_64" not in repr(views[3])


@pytest.mark.parametrize("text", [*(path.read_text() for path in sorted(PROGRAMS.glob("*.ir"))[:3]), TANGLE])
def test_every_pane_at_every_step(text):
    session = traced(text)
    pages = Pages(session)
    state = {"function": session.functions[0], "live": True, "ranges": True}
    for request in pages.requests(state, list(pages.panes)):
        if session.function(request["function"], request.get("step", 0)) and session.function(
            request["function"], session.last
        ):
            spec = pages.answer(request)
            assert spec["type"] != "note" or request["pane"] in ("bits", "layout", "alias"), request


@pytest.mark.parametrize("text", [GCD, FOLDS, program("places.ir"), chain_of_loops(2, 5)])
def test_a_diff_holds_the_function_before_and_after(text):
    session = traced(text)
    name = session.functions[0]
    for step in sorted(set(session.versions(name)))[1:]:
        rows = pane(session, "ir", step)["rows"]
        for without, func in {
            "added": session.function(name, step - 1),
            "removed": session.function(name, step),
        }.items():
            shown = [row["cells"][0].strip() for row in rows if without not in row.get("kind", "")]
            printed = [line.strip().removesuffix(" {") for line in str(func).split("\n")]
            printed = ["float:" if line == "float" else line for line in printed if line != "}"]
            assert sorted(shown) == sorted(printed)


def test_a_change_has_its_reason():
    session = traced(FOLDS, "fold")
    [change] = [each for each in session.trace.steps[0].changes if each.subject == "%same = add %x, 0"]
    assert column(pane(session, "ir", 1), "why")["%same = add %x, 0"] == change.reason
    assert ["fold", "3", change.reason, change.subject] in [
        row["cells"] for row in pane(session, "changes")["rows"]
    ]


def test_idle_passes_and_verdicts():
    session = traced(FOLDS, "fold,fold")
    session.verdicts = {0: Verdict("good", "proved")}
    steps = timeline(session, "f", {})["steps"]
    assert [step.get("idle", False) for step in steps] == [False, False, True, False]
    assert (steps[1]["verdict"], steps[1]["caption"].endswith("proved")) == ("good", True)


def test_optional_columns():
    session = traced(program("squares.ir"), [])
    session.columns = {"size": lambda f: {f["body"]: 4, f["body"].instrs[0].result: {2, 1}}}
    table = pane(session, "ir", live=True, ranges=True, **{"column size": True})
    assert column(table, "live in")["%next = add %i, 1"] == "%i %n %total"
    assert column(table, "live out")["%next = add %i, 1"] == "%n %next %total"
    assert column(table, "uses")["%i: i32 = phi [entry: 0], [body: %next]"] == "3"
    assert {k: v for k, v in column(table, "size").items() if v} == {
        "body:": "4",
        "%square = mul %i, %i": "1 2",
    }
    masked = traced("func @f(%x: i32) -> i32 {\nentry:\n  %y = and %x, 7\n  ret %y\n}", [])
    assert column(pane(masked, "ir", ranges=True), "range")["%y = and %x, 7"] == "0..=7"


def test_a_users_analysis_that_fails_is_reported():
    view = irnb.show(irnb.parse(GCD), columns={"broken": lambda func: 1 / 0})
    assert "the column broken failed: ZeroDivisionError" in repr(view)


def test_the_profile_counts_blocks():
    """gcd(48, 18) and gcd(17, 5) each take three steps."""
    session = traced(GCD, [])
    runs = column(pane(session, "ir", profile=True), "runs")
    assert [runs[f"{block}:"] for block in ("entry", "loop", "step", "done")] == ["2", "8", "6", "2"]
    assert [node["note"] for node in pane(session, "cfg", profile=True)["nodes"]] == ["×2", "×8", "×6", "×2"]
    source = {
        row["cells"][1].strip(): row["cells"][2] for row in pane(session, "source", profile=True)["rows"]
    }
    assert source["%r = srem %a, %b"] == "6"
    for target, part in zip(session.targets, pane(session, "asm", profile=True)["items"], strict=True):
        total = sum(
            irnb.run(session.trace.module, "gcd", *r.args, target=target).instructions for r in session.runs
        )
        assert sum(int(row["cells"][-1]) for row in part["body"]["rows"] if "kind" not in row) == total


def test_machine_code_is_the_executables_and_knows_its_origin():
    session = traced(GCD)
    [remainder] = [i for i in session.trace.module["gcd"].instructions() if i.opcode == "srem"]
    for target, part, opcode in zip(
        session.targets, pane(session, "asm")["items"], ("idiv", "msub"), strict=True
    ):
        rows = [row for row in part["body"]["rows"] if "kind" not in row]
        assert (
            bytes.fromhex("".join(row["cells"][1] for row in rows))
            == irnb.compile(session.trace.module, target).code
        )
        [row] = [row for row in rows if row["cells"][3].startswith(opcode)]
        assert row["key"] == f"#{remainder.id}"
        assert f"line {remainder.location.line}" in row["links"]


def test_intervals_never_share_a_register():
    session = traced(many_values(12), [])
    for part in pane(session, "registers", registers=5)["items"]:
        bars, names = [], set()
        for row in (row for row in part["body"]["items"][-1]["rows"] if "key" in row):
            bars += [
                (re.search(r"(\w+) from", bar["title"])[1], bar["from"], bar["to"]) for bar in row["cells"][1]
            ]
            names |= {row["key"], *row.get("links", ())}
        held = sorted(bar for bar in bars if bar[0] not in ("stack", "remat"))
        assert len(held) < len(bars)
        assert len({bar[0] for bar in held}) == 5
        assert all(a[0] != b[0] or a[2] <= b[1] for a, b in zip(held, held[1:], strict=False))  # noqa: RUF007
        assert names >= {f"%v{n}" for n in range(12)}


def test_a_function_that_a_pass_removed():
    session = traced(FOLDS.replace("func @f", "internal func @f"))
    assert re.match(r"@f was removed by \S+\.", pane(session, "ir", function="f")["text"])
    assert explore(session).state["function"] == "g"


def test_closed_panes_cost_nothing(monkeypatch):
    for name in ("irnb.api.compile", "irnb.api.run", "irnb_widgets.layout.graph"):
        monkeypatch.setattr(name, lambda *_, name=name, **__: pytest.fail(f"{name} was called"))
    assert "srem" in repr(irnb.show(irnb.trace(irnb.parse(GCD)), view="ir"))


def test_a_large_graph_shows_a_neighbourhood():
    session = traced(chain_of_loops(100, 1), [])
    near = pane(session, "cfg", focus=["#0000", "body70:"])
    assert len(near["nodes"]) < layout.MAX_NODES
    assert {"body70:", "head71:"} <= {node["key"] for node in near["nodes"]}


def test_two_pipelines_open_where_they_first_differ():
    module = irnb.parse(GCD)
    view = irnb.show(irnb.trace(module, "ssa,dce,fold,sccp"), irnb.trace(module, "ssa,fold,out-of-ssa"))
    assert (view.state["step"], view.state["other step"]) == (5, 3)
    assert re.search("ssa, dce, fold, sccp: result +ssa, fold, out-of-ssa: after out-of-ssa", repr(view))


def test_a_state_set_from_python_is_the_one_that_is_saved(shell, tmp_path):
    shell.variables["m"] = irnb.parse(program("gcd.ir"))
    shell.run("view = irnb.show(irnb.trace(m, 'ssa'))\nview.state = {**view.state, 'step': 0}\ndisplay(view)")
    assert "phi" not in shell.outputs[0]["text/plain"]
    assert r"\"step\":0" in shell.outputs[2]["application/javascript"]
    view = shell.variables["view"]
    view.state = {**view.state, "panes": ["dom"]}
    view.save(tmp_path / "dominators.svg")
    assert "frontier" in (tmp_path / "dominators.svg").read_text()
    assert "loop (dotted)" in repr(view)
