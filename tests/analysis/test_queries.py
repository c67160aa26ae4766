"""What `irnb.analysis` publishes, against runs of the program and against networkx."""

import inspect
from random import Random

import networkx as nx
import pytest

import irnb
from irnb import analysis, ir
from irnb.research.generator import generate
from irnb_widgets.view import View

TEXT = """
global @a: [i32; 8]
global @b: [i32; 8]
internal func @clear() {
  store @b, i32 0
  ret
}
func @f(%p: ptr, %x: i32) -> i32 {
entry:
  %low = and %x, 12
  jmp loop
loop:
  %i: i64 = phi [entry: 0], [loop: %next]
  %offset = shl %i, 2
  %here = ptradd @a, %offset
  %there = ptradd %here, 4
  %v: i32 = load %there
  store %here, %v
  store %p, %low
  call @clear()
  %next = add %i, 1
  %more = ult %next, 7
  br %more, loop, done
done:
  ret %low
}
"""


def test_no_module_hides_a_public_function():
    assert all(inspect.isfunction(getattr(analysis, name)) for name in analysis.__all__)


def test_the_facts_of_a_small_function():
    module = irnb.parse(TEXT)
    func = module["f"]
    regs = {instr.result.name: instr.result for instr in func.instructions() if instr.result}
    [loop] = analysis.loops(func)
    assert [each.phi.result for each in analysis.inductions(loop)] == [regs["i"]]
    assert analysis.trip_count(loop).number == 7
    assert str(analysis.recurrence(regs["there"], loop)) == "{@a + 4, +, 4}"
    assert analysis.is_invariant(regs["low"], loop) and not analysis.is_invariant(regs["v"], loop)
    assert str(analysis.ranges(func)[regs["i"]]) == "0..=6"
    assert analysis.ranges(func).decide("ult", regs["low"], ir.const(ir.I32, 13), func["done"]) is True
    assert analysis.known_bits(func)[regs["low"]].zeros == 0xFFFFFFF3
    assert analysis.liveness(func).live_in(func["done"]) == [regs["low"]]
    assert set(analysis.liveness(func).live_after(regs["more"].instr)) == {
        func.params[0],
        *(regs[name] for name in ("low", "next", "more")),
    }
    assert analysis.frequencies(func)[loop.header] > analysis.frequencies(func)[func["done"]] == 1
    memory, calls = analysis.alias(func), analysis.call_graph(module)
    load, store, unknown = memory.accesses
    assert memory.query(load, store).verdict == "no"
    assert memory.query(load, store, across_iterations=True).verdict == "may"
    [call] = calls.calls_of(module["clear"])
    assert memory.may_write(call, unknown) and not memory.may_write(call, load)
    assert calls.bottom_up() == [module["clear"], func] and not calls.is_recursive(func)
    assert calls.has_unknown_callers(func) and not calls.has_unknown_callers(module["clear"])


def test_answers_follow_edits():
    module = irnb.parse(TEXT)
    func = module["f"]
    low, known, memory = func.entry.instrs[0], analysis.ranges(func), analysis.alias(func)
    call, [loop] = func["loop"].instrs[7], analysis.loops(func)
    assert known[low.result].umax == 12 and not memory.may_write(call, memory.accesses[0])
    low.set_arg(1, ir.const(ir.I32, 255))
    module["clear"].entry.instrs[0].set_arg(0, ir.symbol("a"))
    assert known[low.result].umax == 255 and memory.may_write(call, memory.accesses[0])
    ir.jump_instead(loop.header, func["done"])
    with pytest.raises(irnb.Error, match="no longer the header"):
        analysis.trip_count(loop)


def test_a_trip_count_is_what_a_run_counts():
    random, known = Random(0), 0
    for _ in range(300):
        test = random.choice(["slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge", "ne", "eq"])
        start, bound, step = random.randrange(256), random.randrange(256), random.choice([1, -1, 2, -3, 7])
        extend, tested = random.choice(["zext", "sext"]), random.choice(["%i", "%next"])
        check = f"%wide: i32 = {extend} {tested}\n %go = {test} " + random.choice(
            [f"{tested}, {bound}", f"%wide, {bound}"]
        )
        ending = random.choice([f"{check}\n br %go, latch, done\nlatch:\n COUNT\n jmp loop",
                                f"jmp latch\nlatch:\n COUNT\n {check}\n br %go, loop, done"])  # fmt: skip
        module = irnb.parse(
            f"""global @n: i32
            func @main() -> i32 {{\nentry:\n jmp loop\nloop:\n %i: i8 = phi [entry: {start}], [latch: %next]
            %next = add %i, {step}
            {ending}
            done:\n %r: i32 = load @n\n ret %r\n}}""".replace(
                "COUNT", "%a: i32 = load @n\n%b = add %a, 1\nstore @n, %b"
            )
        )
        count = analysis.trip_count(analysis.loops(module["main"])[0])
        if count.number is not None:
            known += 1
            assert irnb.run(module).value == count.number, module
    assert known > 60


@pytest.mark.parametrize("seed", range(3))
def test_post_dominators_are_the_dominators_of_the_reversed_graph(seed):
    for func in irnb.optimize(generate(seed, 60).module(), "ssa"):
        graph = irnb.cfg(func).reverse()
        graph.add_edges_from((0, block.name) for block in func.blocks if not block.succs)
        expected = nx.immediate_dominators(graph, 0)
        for block, parent in analysis.post_dominators(func).items():
            assert (parent.name if parent else 0) == expected[block.name]


def test_an_endless_loop_is_a_way_out():
    func = irnb.parse("func @f(%c: i1) {\nentry:\n br %c, spin, done\nspin:\n jmp spin\ndone:\n ret\n}")["f"]
    assert not analysis.post_dominators(func).post_dominates(func["done"], func.entry)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda f: analysis.loops(f.module), "pick one"),
        (lambda f: analysis.ranges(irnb.optimize(f.module, "out-of-ssa")["f"]), "needs SSA"),
        (lambda f: analysis.ranges(f)[f.params[0]], "only of integer values"),
        (lambda f: analysis.known_bits(f)[f.module.copy()["f"].params[1]], "not defined in @f"),
        (lambda f: analysis.ranges(f).at(f["loop"].phis[0].result, f.entry), "does not dominate"),
        (lambda f: analysis.frequencies(f)[f.module["clear"].entry], "not in @f"),
        (lambda f: analysis.alias(f).query(*f.entry.instrs), "not a load"),
    ],
)
def test_a_question_that_has_no_answer_is_an_error(ask, message):
    with pytest.raises(irnb.Error, match=message):
        ask(irnb.parse(TEXT)["f"])


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("loops", "trip count 7"),
        ("ranges", "0..=6"),
        ("known_bits", "0000??00"),
        ("liveness", "in {%low}"),
        ("post_dominators", "(exit)"),
        ("frequencies", "×8"),
        ("alias", "different offsets"),
        ("call_graph", "@clear"),
    ],
)
def test_each_has_a_text_and_a_picture(name, shown):
    module = irnb.parse(TEXT)
    facts = getattr(analysis, name)(module if name == "call_graph" else module["f"])
    view = irnb.show(facts)
    assert isinstance(view, View) and shown in repr(facts) and shown in str(view._spec)
