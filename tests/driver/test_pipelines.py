"""Pipelines as lists, the options of passes, and decision functions."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import pytest

import irnb
from irnb.cli import main
from irnb.driver.table import PASSES, PIPELINES
from irnb.passes.options import options_of, spell_value
from irnb.research.generator import generate
from tests.notebook.editor.test_editor import completed
from tests.notebook.harness import Shell

TEXT = """
func @cube(%x: i32) -> i32 {
  %a = mul %x, %x
  %b = mul %a, %x
  %c = xor %b, %a
  %d = add %c, %x
  %e = mul %d, %c
  ret %e
}
func @f(%n: i32) -> i32 {
entry:
  jmp loop
loop:
  %i: i32 = phi [entry: 0], [loop: %next]
  %s: i32 = phi [entry: %n], [loop: %t]
  %t: i32 = call @cube(%s)
  %next = add %i, 1
  %more = slt %next, 20
  br %more, loop, done
done:
  ret %t
}
"""
MODULE = irnb.parse(TEXT)


def calls(module):
    return str(module).count("call")


def test_a_pipeline_is_a_new_list_of_names():
    steps = irnb.pipeline("O2")
    assert steps == list(PIPELINES["O2"])
    steps.remove("inline")
    assert calls(irnb.optimize(MODULE, steps)) and not calls(irnb.optimize(MODULE, irnb.pipeline()))


def test_options_have_one_spelling():
    assert irnb.pipeline("inline< max_size = 9 ; threshold=200>, unroll<>") == [
        "inline<threshold=200,max_size=9>",
        "unroll",
    ]
    assert irnb.pipeline("O2<inline.threshold=7>") == irnb.pipeline("O2", inline={"threshold": 7})
    default = options_of(PASSES["inline"])["threshold"].default
    assert irnb.pipeline("inline<threshold=1>", inline={"threshold": default}) == ["inline"]


def test_the_memo_tells_options_apart():
    module = irnb.optimize(MODULE, "inline")
    for step, is_unrolled in [
        ("unroll<max_trips=4>", False),
        ("unroll<max_trips=20,max_size=999>", True),
    ] * 2:
        after = irnb.trace(module, step).module
        assert (after["f"].size() > 100) is is_unrolled
        assert irnb.run(after, "f", 3).value == irnb.run(MODULE, "f", 3).value


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("ssa,inlin<threshold=1>", 5, "did you mean inline?"),
        ("ssa,inline<treshold=1>", 12, "did you mean threshold?"),
        ("inline<threshold=lots>", 18, "takes a whole number, not 'lots'"),
        ("inline<threshold=1.5>", 18, "takes a whole number"),
        ("vectorize<min_gain=nan>", 20, "takes a number"),
        ("inline<threshold>", 8, "needs a value"),
        ("inline<threshold=1", 1, "closing >"),
        ("dce<x=1>", 5, "it has none"),
        ("O2<threshold=1>", 4, "of which pass"),
        ("O1<inline.threshold=1>", 4, "has no pass inline"),
        ("ssa,<x=1>", 5, "need a pass"),
        ("inline<decide=mine>", 15, "inline=mine"),
    ],
)
def test_a_mistake_in_a_pipeline_is_located(text, column, message):
    with pytest.raises(irnb.Error, match=re.escape(message)) as caught:
        irnb.pipeline(text)
    assert caught.value.diagnostics[0].column == column


def test_the_manual_gives_each_option_with_its_default():
    page = (Path(__file__).parents[2] / "docs/pipelines.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `([\w-]+\.\w+)` \| (\S+) \|", page, re.M)) == {
        (f"{name}.{option.name}", spell_value(option.default))
        for name, each in PASSES.items()
        for option in options_of(each).values()
        if not option.takes_function
    }


def test_the_inliner_asks_and_obeys():
    seen = []
    assert calls(irnb.optimize(MODULE, irnb.pipeline("inline", inline=lambda site: bool(seen.append(site)))))
    [site] = seen
    assert (site.caller.name, site.callee.name, site.loop_depth, site.default) == ("f", "cube", 1, True)
    assert site.frequency > 1
    assert not calls(irnb.optimize(MODULE, irnb.pipeline("inline<threshold=-999>", inline=lambda _: True)))


@pytest.mark.parametrize(("copies", "expected"), [(0, 1), (1, 1), (3, 3), (20, 20), (99, 20)])
def test_the_unroller_makes_as_many_copies_as_it_is_told(copies, expected):
    after = irnb.trace(MODULE, irnb.pipeline("unroll", unroll=lambda loop: copies)).module
    assert calls(after) == expected
    assert irnb.run(after, "f", 3).value == irnb.run(MODULE, "f", 3).value


@pytest.mark.parametrize("copies", [0, 3, 5])
def test_a_counted_loop_is_unrolled_partly_as_it_is_told(copies):
    module = irnb.parse("""
    func @f(%n: i32) -> i32 {
    entry:
      jmp loop
    loop:
      %i: i32 = phi [entry: 0], [loop: %next]
      %hash: i32 = phi [entry: 1], [loop: %mixed]
      %scaled = mul %hash, 1000003
      %mixed = xor %scaled, %i
      %next = add %i, 1
      %more = slt %next, %n
      br %more, loop, done
    done:
      ret %mixed
    }""")
    after = irnb.optimize(module, irnb.pipeline("unroll-partly", unroll_partly=lambda loop: copies))
    assert str(after).count("1000003") == copies + 1  # The old loop takes what is left.
    for n in (-(2**31), *range(12)):
        assert irnb.run(after, "f", n).value == irnb.run(module, "f", n).value


def test_a_study_does_not_drop_a_programs_allocator():
    spill_all = irnb.allocator(lambda func: dict.fromkeys(func.values))
    with pytest.raises(irnb.Error, match="would lose lambda"):
        irnb.compare((irnb.optimize(MODULE, [spill_all]), "f", 3), progress=False)


@pytest.mark.parametrize("seed", range(3))
def test_no_answer_changes_a_result(seed):
    program = generate(seed, 60)
    steps = irnb.pipeline("O1,inline,rotate,unroll,fold", inline=lambda _: True, unroll=lambda _: seed + 2)
    assert irnb.blame(program.module(), "test", *program.inputs[0], passes=steps, target=()).culprit is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inline": lambda site: None}, "gave None"),
        ({"inline": lambda site: site.hot}, "raised AttributeError"),
        ({"inline": lambda site: site.call.erase()}, "edited the program"),
        ({"unroll": lambda loop: True}, "number of copies"),
        ({"unroll": 4}, "a dictionary of its options"),
        ({"unrol": {}}, "did you mean unroll"),
    ],
)
def test_a_mistaken_policy_is_an_error(options, message):
    with pytest.raises(irnb.Error, match=message):
        irnb.optimize(MODULE, irnb.pipeline("inline,unroll", **options))


@irnb.function_pass
def pad(func, count: Annotated[int, "How many."] = 8, really=True):
    for _ in range(count if really else 0):
        irnb.ir.Cursor(func.entry.terminator).value("freeze", func.params[0])


def test_a_users_pass_has_options():
    steps = irnb.pipeline(["ssa", pad], pad={"count": 2})
    assert (
        irnb.optimize(MODULE, steps).size() == irnb.optimize(MODULE, pad(count=2)).size() == MODULE.size() + 4
    )
    assert irnb.pipeline(["ssa", pad]) == ["ssa", pad]


def test_a_search_tunes_options_and_keeps_the_order():
    start = ["inline", "fold", "simplify-cfg", "unroll<max_trips=20,max_size=100>", "fold", "dce"]
    with ThreadPoolExecutor(1) as executor:
        found = irnb.search(
            [(MODULE, "f", 3)],
            start=start,
            tune="unroll.max_size",
            budget=7,
            executor=executor,
            progress=False,
        )
    assert found.score < 1
    assert [step.partition("<")[0] for step in found.passes] == [step.partition("<")[0] for step in start]
    with pytest.raises(irnb.Error, match=r"did you mean unroll\.max_size"):
        irnb.search([(MODULE, "f", 3)], tune="unroll.maxsize")


def test_a_cell_takes_options_and_functions():
    with Shell() as shell:
        shell.variables.update(never=lambda site: site.never_asked, pad=pad)
        shell.run(
            f"%%ir m --quiet --target interp --passes pad<count=1, really=false>,O1\n{TEXT}"
        ).raise_error()
        for passes, message in [("O2<inline.decide=never>", "never_asked"), ("ssa,pad<cont=1>", "cell:1:31")]:
            with pytest.raises(irnb.Error, match=message):
                shell.run(f"%%ir --quiet --passes {passes}\n{TEXT}").raise_error()


def test_options_are_completed():
    assert completed("%%ir --passes ssa,inline<max_size=3,th|") == ["threshold"]
    assert completed("%%ir --passes O2<unroll.max_t|") == ["max_trips"]
    assert completed("%%ir --passes O2<inl|") == ["inline"]
    assert completed("%%ir --passes pad<c|", pad=pad) == ["count"]
    assert completed("%%ir --passes inline<decide=ca|", calls=calls) == ["calls"]
    assert completed("%%ir --passes inline<threshold=3>,dc|") == ["dce"]


def test_the_command_line_takes_options_and_functions(tmp_path, capfd):
    (tmp_path / "f.ir").write_text(TEXT)
    (tmp_path / "my own.py").write_text("def never(site):\n    return False\n\nsteps = ['O1', 'inline']\n")
    mine = tmp_path / "my own.py"
    for passes, count in [(f"ssa,{mine}:steps", 0), (f"{mine}:steps<inline.decide={mine}:never>,dce", 1)]:
        assert main(["opt", str(tmp_path / "f.ir"), "--passes", passes, "--print-after", "inline"]) == 0
        out, err = capfd.readouterr()
        assert out.count("call") == count and err.startswith("; after inline")
