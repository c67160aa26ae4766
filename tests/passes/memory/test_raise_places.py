"""The pass that turns whole-value loads and slot arithmetic into places."""

from pathlib import Path

import pytest

import irnb
from irnb.research.experiments.lowerings import element_loads
from tests.frontend.place.agreement import lowerings
from tests.support import opcodes

PROGRAMS = Path(__file__).parents[2] / "frontend" / "place" / "programs"


def raised(body, params="%i: i32"):
    text = f"""struct P {{ x: i32, ys: [i32; 2] }}
    func @f({params}) -> i32 {{
      local $a: [P; 3] frozen
    entry:
      {body}
    }}"""
    module = irnb.parse(text.replace(" | ", "\n"))
    after = irnb.optimize(module, "raise-places")
    assert irnb.verify(after) == []
    assert irnb.run(after, "f", 1).value == irnb.run(module, "f", 1).value
    return str(after)


def accesses(func):
    return [opcode for opcode in opcodes(func) if opcode.startswith("place_")]


def test_the_old_lowering_comes_out_with_the_same_accesses_as_places():
    modules = lowerings((PROGRAMS / "particles.place").read_text())
    for func in modules["places"]:
        assert not accesses(modules["old"][func.name])
        assert accesses(modules["raised"][func.name]) == accesses(func)
        assert element_loads(modules["raised"][func.name]) == element_loads(func)
    assert "address_of $ps[%i]" in str(modules["raised"])
    assert str(irnb.optimize(modules["raised"], "raise-places")) == str(modules["raised"])


@pytest.mark.parametrize("name", ["projections", "control", "bitfields"])
def test_nothing_of_the_old_form_is_left(name):
    module = lowerings((PROGRAMS / f"{name}.place").read_text())["raised"]
    left = {opcode for func in module for opcode in opcodes(func)} & {
        "field_get",
        "index_get",
        "ptradd",
        "store",
    }
    assert left == set()


LOAD = "%v: [P; 3] = load $a"


def test_a_chain_of_gets_becomes_one_read():
    after = raised(f"{LOAD} | %p = index_get %v, %i | %ys = field_get %p, 1 | %y = index_get %ys, 0 | ret %y")
    assert "%y = place_read $a[%i].ys[0]\n  ret %y" in after
    assert after.count("place_read") == 1


def test_a_read_never_moves_past_a_write():
    write = "place_write $a[1].x, 9"
    after = raised(f"{LOAD} | {write} | %p = index_get %v, 1 | %x = field_get %p, 0 | ret %x")
    assert after.index("place_read $a[1].x") < after.index(write)
    assert "index_get" in raised(f"{LOAD} | {write} | %p = index_get %v, %i | %x = field_get %p, 0 | ret %x")
    around = f"{LOAD} | jmp loop | loop: | %p = index_get %v, %i | %x = field_get %p, 0 | {write}"
    assert "index_get" in raised(f"{around} | %c = eq %x, 9 | br %c, loop, done | done: | ret %x")


def test_a_volatile_load_stays_whole():
    body = "%v: [P; 3] = load.volatile $a | %p = index_get %v, 1 | %x = field_get %p, 0 | ret %x"
    assert "place_read.volatile $a\n" in raised(body)


@pytest.mark.parametrize(("limit", "is_raised"), [(2, True), (3, False)])
def test_an_index_must_be_known_to_stay_in_its_array(limit, is_raised):
    """With %i at 2 the store hits the next element's x: fine for an address, undefined for a place."""
    after = raised(
        f"%c = ult %i, {limit} | br %c, ok, other | other: | ret 0 | ok: | %n: i64 = zext %i | %d = mul %n, 4"
        " | %p = ptradd $a, %d | %q = ptradd %p, 4 | store %q, i32 7 | %x = place_read $a[0].ys[1] | ret %x"
    )
    assert ("place_write $a[0].ys[%i], 7" in after) == is_raised
    assert ("store" in after) != is_raised
