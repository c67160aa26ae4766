"""The edits of `irnb.ir` keep a program's meaning, and refuse misuse before they change anything."""

from random import Random

import pytest

import irnb
from irnb import ir
from irnb.research.generator import generate

TEXT = """
func @sum(%n: i32) -> i32 {
entry:
  jmp loop
loop:
  %i: i32 = phi [entry: 0], [loop: %next]
  %s: i32 = phi [entry: 0], [loop: %t]
  %t = add %s, %i
  %next = add %i, 1
  %more = slt %next, %n
  br %more, loop, done
done:
  ret %t
}
func @main() -> i32 {
  %r: i32 = call @sum(5)
  ret %r
}
"""


def shuffle(func, random):
    """Clone any blocks, and let every edge to one lead to any of its copies."""
    for _ in range(2):
        blocks = [block for block in func.blocks[1:] if random.random() < 0.5]
        if blocks:
            copies = [ir.clone_blocks(blocks) for _ in range(random.choice((1, 2)))]
            groups = [[block, *(copy[block] for copy in copies)] for block in blocks]
            twins = {each: group for group in groups for each in group}
            for block in func.blocks:
                for succ in block.succs:
                    block.terminator.replace_target(succ, random.choice(twins.get(succ, [succ])))
            ir.repair_ssa(func)
            ir.remove_unreachable(func)
        block = random.choice(func.blocks)
        ir.split_block(random.choice(block.instrs[len(block.phis) :]))
        ir.split_edge(block, block.succs[0])
        join = max(func.blocks, key=lambda block: len(block.preds))
        ir.merge_edges(list(join.preds)[:2], join)
    for call in [instr for instr in func.instructions() if ir.can_inline(instr)][:2]:
        call.set_arg(0, ir.symbol(ir.clone_function(call.callee).name))
        ir.inline_call(call)


@pytest.mark.parametrize("seed", range(6))
def test_any_edits_keep_the_meaning(seed):
    program, random = generate(seed, 40), Random(seed)
    passes = ["O1", irnb.function_pass(lambda func: shuffle(func, random))]
    found = irnb.blame(program.module(), "test", *program.inputs[0], passes=passes, target=())
    assert found.culprit is None, found


def test_registers_can_be_joined_into_one_variable():
    func = irnb.parse(TEXT)["sum"]
    start = ir.Cursor(func.entry.terminator).value("copy", ir.const(ir.I32, 100))
    more = ir.Cursor(func["loop"].terminator).value("add", start, 2)
    func["done"].terminator.set_arg(0, start)
    ir.repair_ssa(func, [start, more])
    assert irnb.run(func.module).value == 110


def test_a_module_pass_builds_functions_globals_locals_calls_and_switches():
    @irnb.module_pass
    def announce(module):
        text = ir.new_global(module, "sum", ir.array_of(ir.I8, 8), b"%d %d\n", constant=True)
        table = ir.new_global(module, "table", ir.array_of(ir.I32, 2), [7, 8])
        printf = ir.declare_function(module, "printf", [ir.PTR], ir.I32, variadic=True)
        say = ir.new_function(module, "say", [ir.I32])
        five, other, slot = say.new_block("five"), say.new_block("other"), say.new_local(ir.I32)
        ir.Cursor(say.entry).effect("store", slot, say.params[0])
        ir.Cursor(say.entry).switch(say.params[0], other, [(5, five)])
        at = ir.Cursor(five)
        at.call(printf, [text, *(at.value("load", each, type=ir.I32) for each in (slot, table))])
        at.ret()
        ir.Cursor(other).ret()
        for argument in (4, module["sum"].params[0]):
            ir.Cursor(module["sum"].entry.terminator).call(say, [argument])

    trace = irnb.trace(irnb.parse(TEXT), [announce, "O2"])
    assert irnb.run(trace.module, target="aarch64").stdout == "5 7\n"
    assert "func @say" in [change.subject for change in trace.steps[0].changes]


def erase_then_repair(func):
    ir.clone_blocks([func["loop"]])[func["loop"].instrs[2]].replace_with(ir.const(ir.I32, 0))
    ir.repair_ssa(func)


def lead_a_new_block_to_a_phi(func):
    ir.Cursor(func.new_block("new")).jump(func["loop"])
    ir.repair_ssa(func)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda f: ir.split_edge(f["entry"], f["done"]), "there is none"),
        (lambda f: ir.split_edge(f["entry"], "loop"), "takes a block, not str"),
        (lambda f: ir.split_edge(f["entry"], f.module["main"].entry), "not in @sum"),
        (lambda f: ir.split_block(f["loop"].phis[0]), "must stay in loop"),
        (lambda f: ir.split_block(f["loop"]), "takes an instruction"),
        (lambda f: ir.merge_edges([f["entry"], f["done"]], f["loop"]), "there is none"),
        (lambda f: ir.jump_instead(f["loop"], f["entry"]), "it leads to loop, done"),
        (lambda f: ir.clone_blocks(f.blocks), "entry block"),
        (lambda f: ir.clone_blocks(f["loop"]), "a list of blocks"),
        (lambda f: ir.inline_call(f["done"].terminator), "not a call"),
        (lambda f: ir.repair_ssa(f, [f.params[0], f["loop"].terminator.args[0]]), "types differ"),
        (lambda f: ir.new_global(f.module, "g", ir.array_of(ir.I8, 2), b"abc"), "not a value of type"),
        (lambda f: ir.new_function(f.module, "g", ["i32"]), "types such as"),
        (lambda f: ir.declare_function(f.module, "main", [ir.I8]), "another type"),
        (lambda f: ir.Cursor(f.entry.terminator).call(irnb.parse(TEXT)["sum"], [1]), "not in the caller's"),
    ],
)
def test_a_misuse_is_refused_and_changes_nothing(misuse, message):
    module = irnb.parse(TEXT)
    with pytest.raises(irnb.Error, match=message):
        misuse(module["sum"])
    assert str(module) == str(irnb.parse(TEXT))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda f: ir.clone_blocks([f["loop"]]), "did not repair SSA"),
        (lambda f: [ir.clone_blocks([f["loop"]]), ir.remove_unreachable(f)], "between clone_blocks and"),
        (erase_then_repair, "call repair_ssa before you remove"),
        (lead_a_new_block_to_a_phi, "no input for the new edge from new"),
        (
            lambda f: f.module["main"].entry.terminator.erase(),
            "on @sum, left another function, @main, unsound",
        ),
        (lambda f: f.module["main"].entry.instrs[0].args.pop(), "unsound"),
        (lambda f: f.module.functions.pop("sum"), "@sum is not declared"),
    ],
)
@pytest.mark.parametrize("run", [irnb.optimize, irnb.trace])
def test_a_pass_that_does_damage_is_told(edit, message, run):
    with pytest.raises(irnb.Error, match=message):
        run(irnb.parse(TEXT), [irnb.function_pass(lambda f: f.name == "sum" and edit(f)), "O2"])


@pytest.mark.parametrize("form", ["linear", "ssa", "sea"])
@pytest.mark.parametrize("decorate", [irnb.function_pass, irnb.module_pass])
def test_a_pass_that_does_nothing_changes_nothing(form, decorate):
    module, nothing = generate(1, 30).module(), decorate(form=form)(lambda _: None)
    plain = ["O1", "float", "fold", "gcm"]
    padded = [step for each in plain for step in (each, nothing)]
    assert str(irnb.trace(module, padded).module) == str(irnb.optimize(module, plain))


def test_a_key_tells_places_apart():
    text = "struct P { x: i32, y: i32 }\nfn f(inout p: P) -> i32 { p.x + p.y + p.x }"
    func = irnb.parse(text, "place")["f"]
    x, y, again = [instr for instr in func.instructions() if instr.opcode == "place_read"]
    assert x.args == y.args and x.key != y.key and x.key == again.key
