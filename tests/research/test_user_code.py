import pytest

import irnb
from irnb.analysis.liveness import liveness
from irnb.ir import Const, Cursor, const
from irnb.research.generator import generate

TEXT = """
func @f(%x: i32, %n: i32) -> i32 {
entry:
  jmp test
test:
  %more = sgt %n, 0
  br %more, body, done
body:
  %x = mul %x, 2
  %n = sub %n, 1
  jmp test
done:
  ret %x
}
"""


@irnb.function_pass
def double(func):
    for instr in func.instructions():
        if instr.opcode == "mul" and isinstance(instr.args[1], Const) and instr.args[1].value == 2:
            instr.replace_with(Cursor(instr).value("add", instr.args[0], instr.args[0]))


def test_a_function_is_a_pass_with_its_own_step():
    trace = irnb.trace(irnb.parse(TEXT), [double, "dce"])
    assert [step.name for step in trace.steps] == ["ssa", "double", "dce"]
    assert {change.reason for change in trace.steps[1].changes} == {"added", "changed", "removed"}
    assert "mul" not in str(trace.module) and irnb.run(trace.module, "f", 3, 4).value == 48


def test_a_pass_gets_the_form_that_it_asks_for():
    seen = []
    passes = [
        irnb.function_pass(form=form)(lambda func: seen.append(func.form.value)) for form in ("sea", "linear")
    ]
    irnb.optimize(irnb.parse(TEXT), passes)
    assert seen == ["sea", "linear"]


def raises(func):
    return func.entry.instrs[9]


def drops_a_definition(func):
    func["test"].instrs[-2].erase()


def mixes_types(func):
    func["body"].instrs[0].set_arg(1, const(func["test"].instrs[-2].type, 1))


def stores_a_number(func):
    func["body"].instrs[0].args[1] = 3


def gives_a_copy(func):
    return func.module.copy()["f"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            raises,
            r"test_user_code.py:\d+:12: the pass raises, on @f, raised IndexError.*\n.*instrs\[9\]\n.*\^{20}",
        ),
        (
            drops_a_definition,
            r"drops_a_definition, on @f, left the function unsound(.|\n)*%more is not defined",
        ),
        (mixes_types, "mul needs one type"),
        (stores_a_number, "no longer reads as IR"),
        (gives_a_copy, "must edit the function that it is given"),
    ],
)
def test_a_broken_pass_gives_a_located_error_and_spoils_nothing(edit, message):
    module = irnb.parse(TEXT)
    with pytest.raises(irnb.Error, match=message):
        irnb.optimize(module, [irnb.function_pass(edit)])
    assert str(module) == str(irnb.parse(TEXT))


def live(instr, regs):
    return regs - {instr.result} | set(instr.uses())


def phi_inputs(pred, succ, regs):
    return regs | {phi.input(pred) for phi in succ.phis if isinstance(phi.input(pred), irnb.ir.Reg)}


def test_liveness_as_a_users_analysis_is_the_built_in_one():
    for seed in range(8):
        for func in generate(seed, 40).module():
            facts, oracle = irnb.dataflow(func, live, backward=True, edge=phi_inputs), liveness(func)
            assert all(facts.after[block] == set(oracle.live_out(block)) for block in func.blocks)


def test_every_round_is_kept_even_if_facts_are_changed_in_place():
    def assigned(instr, names):
        names.update([instr.result.name] if instr.result else [])
        return names

    func = irnb.parse(TEXT)["f"]
    facts = irnb.dataflow(func, assigned, bottom=set())
    assert [each.before[func["done"]] for each in facts.rounds] == [{"more"}, *[{"more", "x", "n"}] * 2]
    assert facts.before[func.entry] == set()


def test_a_must_analysis_finds_dominators():
    func = irnb.parse(TEXT)["f"]
    names = frozenset(block.name for block in func.blocks)
    facts = irnb.dataflow(
        func,
        lambda instr, fact: fact | {instr.block.name},
        bottom=names,
        join=frozenset.intersection,
        boundary=frozenset(),
    )
    assert facts.after[func["done"]] == {"entry", "test", "done"}


@pytest.mark.parametrize(
    ("transfer", "options", "message"),
    [
        (lambda _, n: n + 1, {"bottom": 0, "join": max}, "still changes after 100 rounds"),
        (lambda instr, _: instr.nothing, {}, r"test_user_code.py:\d+.*raised AttributeError"),
        (lambda *_: None, {}, "is a return missing"),
    ],
)
def test_a_broken_analysis(transfer, options, message):
    with pytest.raises(irnb.Error, match=message):
        irnb.dataflow(irnb.parse(TEXT)["f"], transfer, **options)
