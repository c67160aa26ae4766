"""What the History pane says, held against the trace's own modules."""

from pathlib import Path

import networkx as nx
import pytest

import irnb
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.compare import pipeline_name
from irnb.notebook.explorer.edits import edits_of
from irnb.notebook.explorer.history import history
from irnb.notebook.explorer.history_pane import SUBJECT, machine_lines
from irnb.notebook.explorer.pages import Pages
from irnb.notebook.explorer.phases import pass_phases
from irnb.notebook.explorer.session import Session
from irnb_widgets import lifetime, stills
from tests.notebook.harness import program

PARTICLES = Path(__file__).with_name("particles.c")
CART = Path(__file__).with_name("cart.c")


def session_of(path):
    return Session(irnb.trace(irnb.load(path)), back_ends=["x86_64"])


@pytest.fixture(scope="module")
def particles():
    return session_of(PARTICLES)


@pytest.fixture(scope="module")
def cart():
    return session_of(CART)


def line_with(text, path=PARTICLES):
    return next(n for n, line in enumerate(path.read_text().split("\n"), start=1) if text in line)


def told(session, key, file=str(PARTICLES)):
    spec = Pages(session).answer({"pane": "history", "action": "tell", "file": file, SUBJECT: key})
    return " ".join(stills.text_of(stills.visible(spec, {}, None)).split())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("return v * v", ["in @energy inlined inline for the call of @square on line 36", "pmulld"]),
        ("in[i] * scale", ["not hoisted hoist `store", "on line 28 may change what it reads", "vectorized"]),
        ("int unused", ["removed dce unused", "None is left."]),
        ("s->limit / 4", ["hoisted hoist the loop never writes", "takes no division", "sar"]),
        ("p[i].y < 0", ["not vectorized", "made only under a condition"]),
        ("record(&stats", ["not inlined inline the callee is marked noinline", "call record"]),
        ("#define", ["no code of its own"]),
    ],
)
def test_a_line_has_its_history(particles, text, words):
    found = told(particles, f"line {line_with(text)}")
    assert [each for each in words if each not in found] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "return v < lo",
            ["inlined inline the whole function goes", "in @main inlined inline for the call of @fill"],
        ),
        ("weight * tax", ["unswitched unswitch its loop has a test", "grows by the same amount"]),
        ("return (ways", ["every call gives it %mod = 1000", "in @ways.const specialized"]),
        ("ways(cart.count", ["specialized specialize calls a clone: every call gives it %mod = 1000"]),
    ],
)
def test_a_line_is_followed_into_copies_and_clones(cart, text, words):
    found = told(cart, f"line {line_with(text, CART)}", str(CART))
    assert [each for each in words if each not in found] == []
    assert [step.help for step in cart.trace.passes if step.help in found and step.name != "induction"] == []


def test_no_subject_gets_its_neighbours_code(cart):
    test = cart.subjects.named(f"line {line_with('mode == 1', CART)}", str(CART))
    assert [instr.opcode for instr in test.instructions(cart.trace.module["score"])] == ["eq", "freeze", "br"]
    assert not [
        line
        for line in machine_lines(test, cart.trace.module["score"], "x86_64", None)
        if "cmov" in str(line)
    ]
    parameter = told(cart, "variable div in score", str(CART))
    assert "$div lives" in parameter and "$mode" not in parameter


def test_a_variable_is_followed_through_what_replaces_its_code(particles):
    found = told(particles, "variable weight in energy")
    assert "$weight lives in a register" in found and "takes no division" in found and "sar" in found
    assert "may change what it reads" in told(particles, "variable scale")
    assert "None is left." in told(particles, "variable unused in energy")


def test_ir_text_the_place_language_and_a_users_pass_have_histories():
    @irnb.function_pass
    def zero(func):
        for instr in func.instructions():
            if instr.opcode == "srem":
                instr.replace_with(irnb.ir.const(instr.type, 0))

    session = Session(irnb.trace(irnb.parse(program("gcd.ir")), [zero]))
    assert "removed zero" in told(session, "variable %r in gcd", "<text>")
    place = irnb.parse("fn f(n: i32) -> i32 {\n let k = n * 8;\n k + 1 }", "place")
    assert "mul_pow2" in told(Session(irnb.trace(place)), "variable k in f", "<text>")


def check_every_line(session, file):
    """Gives the number of events. The oracle is the text of each step's module, and networkx."""
    modules = [session.trace.original, *(step.module for step in session.trace.passes)]
    texts, count = {}, 0

    def listing(name, step):
        if (name, modules[step]) not in texts:
            func = modules[step].functions.get(name)
            texts[name, modules[step]] = {i.id: i for i in func.instructions()} if func else {}
        return texts[name, modules[step]]

    def loops_around(name, step, id_):
        while listing(name, step)[id_].block is None:
            step -= 1
        return len(irnb.cfg(modules[step][name]).nodes[listing(name, step)[id_].block.name]["loops"])

    places = (keys.origin(i) for func in modules[0] for i in func.instructions())
    for number in sorted({at.line for at in places if at and at.source.name == file}):
        subject = session.subjects.named(f"line {number}", file)
        names = session.functions_with(subject.locations)
        code = {name: {id_ for id_, i in listing(name, 0).items() if subject.has(i)} for name in names}
        for event in history(session, subject, names):
            old, new = (listing(event.function, event.step - n) for n in (1, 0))
            where = (number, event.function, event.step, event.verb)
            assert all(i.location.line == number for i in (*event.before, *event.after)), where
            assert all(str(new[i.id]) == str(i) for i in event.after), where
            if event.verb in ("removed", "replaced", "promoted"):
                assert all(i.id in old and i.id not in new for i in event.before), where
            if event.verb == "hoisted":
                for instr in (i for i in event.before if listing(event.function, 0).get(i.id)):
                    depths = [loops_around(event.function, event.step - n, instr.id) for n in (1, 0)]
                    assert depths[0] > depths[1], where
            if event.done:
                code[event.function] -= {i.id for i in event.before if i.id not in new}
                code[event.function] |= {i.id for i in event.after}
            count += 1
        # Nothing that the history leaves standing has gone without a word.
        assert all(code[name] <= listing(name, len(modules) - 1).keys() for name in names), number
    return count


def test_the_events_of_every_line_agree_with_the_modules(particles, cart):
    assert check_every_line(particles, str(PARTICLES)) > 100
    assert check_every_line(cart, str(CART)) > 100


def test_each_hoist_is_listed_once_with_its_line(particles):
    edits = [edit for step in range(1, particles.last) for edit in edits_of(particles, "energy", step)]
    hoisted = [(edit.change.instr, edit.location.line) for edit in edits if edit.motion == "hoisted"]
    assert len(hoisted) == len(set(hoisted))
    assert [line for _, line in hoisted].count(line_with("s->limit / 4")) == 3  # address, load and division
    assert all(edit.motion for edit in edits if edit.change.reason.startswith("hoisted"))
    rows = Pages(particles).answer({"pane": "changes", "function": "energy", "step": 0})["rows"]
    assert [f"line {line_with('s->limit / 4')}"] in [row.get("links") for row in rows]


def test_a_line_lights_the_blocks_that_hold_its_code(particles):
    for name in particles.sizes(particles.last):
        func = particles.trace.module[name]
        nodes = Pages(particles).answer({"pane": "cfg", "function": name, "step": particles.last})["nodes"]
        for block, node in zip(func.blocks, nodes, strict=True):
            lines = {
                f"line {i.location.line}"
                for i in block.instrs
                if i.location and i.opcode not in ("phi", "jmp")
            }
            assert not lines or set(node["links"]) == lines


def test_blocks_hold_still_and_the_picture_is_still_the_graph(particles):
    pages, name, still, pairs = Pages(particles), "main", 0, 0
    steps = sorted(set(particles.versions(name)))
    pictures = [pages.answer({"pane": "cfg", "function": name, "step": step}) for step in steps]
    for step, picture in zip(steps, pictures, strict=True):
        labels = [node["label"] for node in picture["nodes"]]
        drawn = nx.DiGraph((labels[edge["from"]], labels[edge["to"]]) for edge in picture["edges"])
        graph = irnb.cfg(particles.module(step)[name])
        assert set(drawn.edges) == set(graph.edges)
        for node in picture["nodes"]:
            around = [
                g
                for g in picture["groups"]
                if 0 < node["x"] - g["x"] < g["w"] and 0 < node["y"] - g["y"] < g["h"]
            ]
            assert len(around) == len(graph.nodes[node["label"]]["loops"])
    for old, new in zip(pictures, pictures[1:], strict=False):  # noqa: RUF007
        places = [{node["key"]: (node["x"], node["y"]) for node in each["nodes"]} for each in (old, new)]
        still += all(places[1].get(key, place) == place for key, place in places[0].items())
        pairs += 1
    assert still >= 0.7 * pairs


def test_phases_cope_with_any_pipeline():
    assert list(dict.fromkeys(pass_phases(irnb.pipeline("O2"))))[:2] == ["clean-up", "inlining"]
    assert pass_phases(["fold", "mine"]) == ["", ""]
    own = pass_phases([*irnb.pipeline("O1"), "mine", "dce", "inline<threshold=9>", "fold", "dce"])
    assert own[-6:] == ["clean-up", "mine", "mine", "inlining", "inlining", "inlining"]


def test_pipelines_are_named():
    o2 = irnb.pipeline("O2")
    assert pipeline_name(o2) == "O2"
    assert pipeline_name([*irnb.pipeline("O1"), "mine"]) == "O1 with mine"
    assert pipeline_name([each for each in o2 if each != "vectorize"]) == "O2 without vectorize"
    assert pipeline_name(["ssa", "fold"]) == "ssa, fold"


def test_a_new_run_keeps_the_users_choices_unless_the_cell_now_says_otherwise(shell):
    def run(options):
        shell.run(f"%%ir -O1 {options}\n{program('gcd.ir')}", cell_id="one").raise_error()
        return lifetime._SHELLS[shell.ipython].latest["one"][0]

    view, chosen = run(""), {"panes": ["ir", "dom"], "profile": True, "registers": 6, "step": 1}
    view.state = view.state | chosen
    assert run("").state.items() >= chosen.items()
    assert (
        run("--view cfg --registers 8").state.items() >= (chosen | {"panes": ["cfg"], "registers": 8}).items()
    )
