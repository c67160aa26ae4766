import random

import pytest

import irnb
from irnb.ir import I64, Cursor, Instr, const, ops

TEXT = """func @f(%x: i32, %y: i32) -> i32 {
entry:
  %a = add %x, %x
  %b = mul %a, %y
  jmp exit
exit:
  %z = phi [entry: %b]
  ret %z
}"""


@pytest.fixture
def module():
    return irnb.parse(TEXT)


def test_uses_can_be_read_and_replaced_alike_for_all_instructions(module):
    func = module["f"]
    (x, y), (add, mul, jump) = func.params, func.entry.instrs
    assert (add.definition(), add.uses(), jump.definition(), jump.operands) == (
        add.result,
        [x, x],
        None,
        [func["exit"]],
    )
    add.replace_uses([x, y])
    assert mul.replace_use(y, const(y.type, 10))
    assert not mul.replace_use(y, x)
    assert (x.users, y.users) == ([add], [add])
    assert irnb.run(module, "f", 1, 2).value == 30


def test_a_phi_has_its_own_interface(module):
    func = module["f"]
    (phi,) = func["exit"].phis
    assert (phi.definition(), phi.uses()) == (None, [])
    with pytest.raises(irnb.Error, match="replace_input"):
        phi.replace_use(phi.input(func.entry), func.params[0])
    phi.replace_input(func.entry, func.params[1])
    assert irnb.run(module, "f", 1, 2).value == 2


def test_an_instruction_knows_its_block_and_can_be_replaced(module):
    func = module["f"]
    add, mul, _ = func.entry.instrs
    add.replace_with(Cursor(add).value("shl", func.params[0], 2))
    difference = Instr(func, ops.SUB, list(mul.args), func.new_reg(mul.type))
    mul.replace_with(difference)
    assert (add.block, mul.block, difference.block) == (None, None, func.entry)
    assert str(difference) == "%b = sub %1, %y"
    assert irnb.run(module, "f", 5, 3).value == 17


def test_block_ids_stay_dense():
    module = irnb.parse("func @f() {\na: br true, b, c\nb: jmp d\nc: jmp e\nd: jmp d\ne: ret\n}")
    func = irnb.optimize(module, "sccp")["f"]
    assert [(block.id, block.name) for block in func.blocks] == [(0, "a"), (1, "b"), (2, "d")]
    assert list(func["d"].preds) == [func["b"], func["d"]]


def test_a_copy_keeps_names_and_ids_and_shares_nothing(module):
    twin = module.copy()
    assert [i.id for i in twin["f"].instructions()] == [i.id for i in module["f"].instructions()]
    twin["f"].entry.first.set_arg(0, twin["f"].params[1])
    assert str(module) == str(irnb.parse(TEXT)) != str(twin)


def test_a_wide_phi_knows_where_its_inputs_are_through_any_edits():
    rng = random.Random(0)
    func = irnb.parse("func @f() {\n  ret\n}")["f"]
    values = [*(func.new_reg(I64) for _ in range(40)), *(const(I64, n) for n in range(10))]
    phi = Cursor(func.entry).phi(I64, [(func.new_block(), rng.choice(values)) for _ in range(210)])
    for _ in range(2000):
        old, new = rng.sample(values, 2)
        assert phi.positions_of(old) == [n for n, arg in enumerate(phi.args) if arg is old]
        match rng.randrange(7):
            case 0:
                phi.substitute(old, new)
            case 1 | 2:
                phi.add_input(func.new_block(), new)
            case 3 | 4:
                phi.remove_input(rng.choice(phi.blocks))
            case _:
                phi.replace_input(rng.choice(phi.blocks), new)


def test_results_can_be_replaced_and_a_phi_has_its_own_way():
    module = irnb.parse(
        "func @f(%x: i32) -> i32 {\na:\njmp b\nb:\n%p = phi [a: %x]\n%y = add %p, 1\nret %y\n}"
    )
    func = module["f"]
    phi, add, _ = func["b"].instrs
    with pytest.raises(irnb.Error, match="replace_value"):
        phi.replace_definition(func.new_reg(phi.type))
    for instr, replace, name in ((phi, phi.replace_value, "q"), (add, add.replace_definition, "z")):
        old, new = instr.result, func.new_reg(instr.type, name)
        replace(new)
        old.replace_all_uses(new)
    assert "%z = add %q, 1" in str(func) and irnb.run(module, "f", 4).value == 5


def test_a_wrong_move_is_refused_before_it_breaks_the_block(module):
    func = module["f"]
    add, mul, _ = func.entry.instrs
    with pytest.raises(irnb.Error, match="detach"):
        func.entry.insert_before(add, mul)
    mul.detach()
    with pytest.raises(irnb.Error, match="not in block exit"):
        func["exit"].insert_before(add, mul)
    func.entry.insert_before(func.entry.terminator, mul)
    assert str(module) == str(irnb.parse(TEXT))
