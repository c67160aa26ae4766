"""`irnb.discover`, on searches that end because nothing is left to try."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

import irnb
from irnb.research.discovery.expressions import Fragment, apply, literal, variable
from irnb.research.discovery.trials import loops

PROGRAM = """func @f(%x: i32, %y: i32, %n: i32) -> i32 {
entry:
  jmp loop
loop:
  %either = or %x, %y
  %sum = add %either, %n
  %both = and %x, %y
  %x = sub %sum, %both
  %n = sub %n, 1
  %more = ne %n, 0
  br %more, loop, done
done:
  %first = xor %x, 3
  %second = xor %first, 48
  ret %second
}
"""
RUN = "; run: f(1, 77, 50)\n"
PIPELINE = "ssa,fold<without=xor_xor>,dce"


def discover(programs, executor=None, budget=1e4, pipeline=PIPELINE):
    with executor or ThreadPoolExecutor(1) as threads:
        return irnb.discover(programs, budget, pipeline=pipeline, executor=threads, progress=False)


def test_rules_are_proved_ranked_located_and_save_what_they_say():
    module = irnb.parse(PROGRAM + RUN)
    found = discover([module])
    assert [each.rule.name for each in found] == ["sub_add_or_to_add", "xor_to_xor"]
    assert [[line.line for line in each.lines] for each in found] == [[8], [14]]
    assert (found.problems, found.searched) == ({}, found.harvested)
    before = irnb.run(irnb.optimize(module, PIPELINE), "f", 1, 77, 50, target="x86_64")
    for each in found:
        after = irnb.run(irnb.optimize(module, [PIPELINE, each.rule, "dce"]), "f", 1, 77, 50, target="x86_64")
        assert (after.value, before.instructions - after.instructions) == (before.value, each.saving)
        assert not each.is_estimate
    assert irnb.rule(repr(found)).verdict.widths == (1, 8, 16, 32, 64)
    assert (
        irnb.optimize(module, [PIPELINE, found.rules, "dce"]).size()
        == irnb.optimize(module, PIPELINE).size() - 3
    )
    irnb.show(found)


def test_a_program_that_cannot_run_gets_estimates_and_one_that_cannot_be_read_is_named():
    text = "func @f(%x: i16) -> i16 {\n %a = xor %x, 5\n %b = xor %a, 6\n %c = udiv %b, %x\n ret %c\n}\n"
    found = discover({"plain": text, "traps": text + "; run: f(0)\n", "broken": "func @f( {"})
    assert [(each.saving, each.is_estimate) for each in found] == [(2, True)]
    assert sorted(found.problems) == ["broken", "traps"]


def test_without_a_finding_the_rules_are_an_empty_step():
    module = irnb.parse("func @f(%x: i8) -> i8 {\n %y = mul %x, %x\n ret %y\n}")
    found = discover(module)
    assert (len(found), found.rules.text) == (0, "")
    assert str(irnb.optimize(module, ["ssa", found.rules])) == str(irnb.optimize(module, "ssa"))


def test_a_rule_that_the_built_in_ones_undo_is_seen_to_loop():
    fragment = Fragment(apply("shl", variable("x", 32), literal(1, 32)))
    assert loops(irnb.rule("shl(x, 1) => mul(x, 2)", widths=[32]), fragment)
    assert not loops(irnb.rule("shl(x, 1) => add(x, x)", widths=[32]), fragment)


class Stalled(ThreadPoolExecutor):
    def submit(self, *_):
        return Future()


def test_the_budget_ends_a_search_whose_tasks_never_do():
    found = discover({"p": PROGRAM}, Stalled(), budget=0.05)
    assert (len(found), list(found.problems)) == (0, ["p"])
    assert "the budget ran out" in repr(found)


def test_the_budget_stops_a_pass_that_never_ends():
    @irnb.function_pass
    def endless(func):
        while True:
            time.sleep(0.01)

    assert "stopped" in discover({"p": PROGRAM}, budget=0.3, pipeline=endless).problems["p"]


def test_an_interrupt_keeps_what_was_measured():
    class Interrupted(ThreadPoolExecutor):
        def submit(self, function, payload, *rest):
            if b"discovery.savings" in payload and b"estimate" not in payload:
                raise KeyboardInterrupt
            return super().submit(function, payload, *rest)

    text = "func @f(%x: i16) -> i16 {\n %a = xor %x, 5\n %b = xor %a, 6\n ret %b\n}\n; run: f(1)\n"
    found = discover(text, Interrupted(1))
    assert found.interrupted
    assert [each.is_estimate for each in found] == [True]


@pytest.mark.parametrize(
    ("programs", "options", "message"),
    [
        (PROGRAM, {"budget": 0}, "above zero"),
        ([], {}, "no programs"),
        ("nowhere.c", {}, "nowhere"),
        (PROGRAM, {"pipeline": "fold<without=ad_zero>"}, "no built-in rule ad_zero"),
    ],
)
def test_a_mistake_is_an_error(programs, options, message):
    with pytest.raises(irnb.Error, match=message):
        discover(programs, **options)
