"""Trip counts and dependence distances, against running the loop."""

import itertools
import operator

import pytest

import irnb
from irnb.analysis.alias import aliases
from irnb.analysis.dependences import Verdict, dependence, strided_access, unsafe_gaps
from irnb.analysis.evolution import Evolution, NoWrap
from irnb.analysis.loops import loop_forest
from irnb.ir import ops
from irnb.ir.values import to_signed

ORDERS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


def evolution_of(*body, start=0, step=1, test="slt %next, %n", counter="i32", flags=""):
    lines = [f"func @f(%a: ptr, %n: {counter}) {{", "entry:", "jmp loop", "loop:"]
    lines += [f"%i: {counter} = phi [entry: {start}], [loop: %next]", *body, f"%next = add{flags} %i, {step}"]
    func = irnb.parse("\n".join([*lines, f"%more = {test}", "br %more, loop, done", "done:", "ret", "}"]))[
        "f"
    ]
    return Evolution(loop_forest(func).loops[0]), {i.reg.name: i for i in func.instructions() if i.result}


def holds(name, a, b):
    a, b = (to_signed(x % 256, 8) if name[0] == "s" else x % 256 for x in (a, b))
    return a != b if name == "ne" else a % b == 0 if name == "urem" else ORDERS[name[1:]](a, b)


@pytest.mark.parametrize("name", ["ne", *(sign + order for sign in "su" for order in ORDERS)])
def test_a_trip_count_is_right_whenever_its_assumptions_hold(name):
    counted = 0
    for start, step, bound in itertools.product(
        [-128, -3, 0, 120], [-3, -1, 1, 4], [-128, -126, -1, 0, 9, 127]
    ):
        count = evolution_of(start=start, step=step, test=f"{name} %next, {bound}", counter="i8")[
            0
        ].trip_count
        if count and all(holds(a.op.name, a.left.number, a.right.number) for a in count.assumptions):
            real = next((k for k in range(1, 300) if not holds(name, start + k * step, bound)), None)
            assert count.number == real, (start, step, bound)
            counted += 1
    assert counted > 8


def test_an_extension_needs_a_flag_or_an_assumption():
    body = ["%k = add{0} %i, 3", "%wide: i64 = sext %k", "%bytes = shl %wide, 2", "%p = ptradd %a, %bytes"]
    for flags, assumed in ((".nsw", []), ("", [NoWrap])):
        evolution, named = evolution_of(*(line.format(flags) for line in body), flags=flags)
        found = evolution.of(named["p"].reg)
        assert (str(found), list(map(type, found.assumptions))) == ("{%a + 12, +, 4}", assumed)


@pytest.mark.parametrize("step", [-4, -1, 2, 4, 12])
def test_a_dependence_has_the_distance_at_which_bytes_first_meet(step):
    for gap, (first, second) in itertools.product(range(-14, 15), [(4, 4), (1, 4), (8, 2)]):
        body = ["%p = ptradd %a, %i", f"%x: i{8 * first} = load %p", f"%q = ptradd %p, {gap}"]
        evolution, named = evolution_of(*body, f"store %q, i{8 * second} 0", step=step, counter="i64")
        load, store = (
            strided_access(i, evolution) for i in named["x"].block.instrs if i.op in (ops.LOAD, ops.STORE)
        )
        found = dependence(load, store, aliases(named["x"].func))
        meets = [
            k for k in range(1, 40) if set(range(gap, gap + second)) & set(range(k * step, k * step + first))
        ]
        assert (found.verdict, found.distance) == (
            (Verdict.DISTANCE, meets[0]) if meets else (Verdict.NONE, 0)
        )
        assert gap in unsafe_gaps(found, 4) or not meets or meets[0] >= 4
