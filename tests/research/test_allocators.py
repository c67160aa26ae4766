"""`@irnb.allocator`: any legal answer gives right code, and any other is explained."""

import random

import pytest

import irnb
from irnb.research.generator import ENTRY, generate

TARGETS = ("x86_64", "aarch64", "x86")
CALLS = """
extern func @g(i32) -> i32
func @f(%a: i32, %b: i32) -> i32 {
  %x = mul %a, %b
  %y = xor %a, %b
  %r = call @g(%y)
  %s = sdiv %r, %x
  %t = add %s, %y
  ret %t
}
"""


def at_random(seed, spilled):
    def choose(func):
        chance, places = random.Random(seed), {}
        for value in chance.sample(func.values, len(func.values)):
            taken = {places.get(other) for other in value.neighbours}
            free = [register for register in value.registers if register not in taken]
            places[value] = chance.choice(free) if free and chance.random() >= spilled else None
        return places

    return choose


def check_generated(seed, step, target, registers):
    program = generate(seed, 80)
    code = irnb.compile(irnb.optimize(program.module(), ["O2", step]), target, registers=registers)
    for args in program.inputs:
        assert code.run(ENTRY, *args).value == irnb.run(program.module(), ENTRY, *args).value


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("spilled", "coalesce", "registers"), [(0, True, 5), (0.3, False, None), (1, True, None)]
)
def test_any_legal_answer_gives_right_code(target, spilled, coalesce, registers):
    seed = TARGETS.index(target) + int(10 * spilled)
    check_generated(seed, irnb.allocator(at_random(seed, spilled), coalesce=coalesce), target, registers)


@pytest.mark.parametrize("target", TARGETS)
def test_any_weights_give_right_code(target):
    chance = random.Random(0)
    step = irnb.allocator(lambda _: chance.choice([0, -1, 5.5, float("inf")]), spills_only=True)
    check_generated(TARGETS.index(target), step, target, 5)


def test_values_are_where_the_allocator_put_them():
    @irnb.allocator(coalesce=False)
    def mine(func):
        return {value: {"%x": "r14", "%y": "r13"}.get(value.name) for value in func.values}

    steps = irnb.trace(irnb.parse(CALLS), [mine], target="x86_64").back_end
    assert "allocate" not in [step.name for step in steps]
    [text] = [str(step.module) for step in steps if step.name == "mine"]
    assert "r14(%x) = imul" in text and "r13(%y) = xor" in text and "slot $" in text


def test_the_weights_decide_what_is_spilled():
    sums = "".join(f"s{n} += p[i] ^ s{(n + 1) % 9};" for n in range(9))
    names = [f"s{n}" for n in range(9)]
    starts = ", ".join(name + " = n" for name in names)
    source = f"int f(int *p, int n) {{ int {starts}; for (int i = 0; i < n; i++) {{"
    module = irnb.parse(f"{source} {sums} }} return {'+'.join(names)}; }}", "c")

    def assembly(weigh):
        return irnb.compile(
            irnb.optimize(module, ["O1", irnb.allocator(weigh, spills_only=True)]), registers=6
        ).asm

    assert assembly(lambda each: each.cost) != assembly(lambda each: -each.cost)


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ({"%x": "rbx", "%y": "rbx"}, r"%x and %y are both in rbx, but both are live at `%y = xor"),
        ({"%x": "rsi"}, r"%x is in rsi, which the call destroys at `rax = call @g"),
        ({"%b": "rdi", "%a": "rsi"}, r"%a is in rsi, which the code needs for something else"),
        ({"%x": "xmm1"}, "%x is in xmm1, which is of the wrong kind"),
        ({"%x": "rsp"}, "%x is in rsp, which the allocator may not use"),
        ({"%x": 3}, "%x is in 3, which is no register of x86_64"),
    ],
)
def test_a_mistake_is_explained_by_the_users_values(places, message):
    step = irnb.allocator(lambda func: {v: places.get(v.name) for v in func.values}, coalesce=False)
    with pytest.raises(irnb.Error, match=message):
        irnb.compile(irnb.optimize(irnb.parse(CALLS), [step]))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (irnb.allocator(lambda func: {}), "has no place"),
        (irnb.allocator(lambda func: None), "it gave NoneType"),
        (irnb.allocator(lambda func: {"%x": "rax"}), "'%x' is not one of func.values"),
        (irnb.allocator(lambda func: func.nothing), "raised AttributeError"),
        (irnb.allocator(lambda candidate: "heavy", spills_only=True), "gave 'heavy'"),
    ],
)
def test_an_answer_of_the_wrong_shape_is_blamed(step, message):
    module = irnb.parse(CALLS.replace("extern func @g(i32) -> i32", "func @g(%n: i32) -> i32 { ret %n }"))
    found = irnb.blame(module, "f", 3, 4, passes=[step], target="x86_64")
    assert found.culprit == "x86_64, step lambda" and message in found.reason
