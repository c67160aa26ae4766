import pytest

import irnb
from irnb.analysis.alias import aliases
from irnb.analysis.effects import ModuleEffects

FRAME = """
struct Item {{ tag: i8, weight: f64, sizes: [i16; 3] }}
struct Three {{ x: i32, y: i32, z: i32 }}
global @open: i32
internal global @own: i32
internal global @told: i32
extern func @malloc(i64) -> ptr
extern func @unknown(ptr)
func @f(%p: ptr, %q: ptr, %i: i32, %j: i32, %m: i64, %n: i64, %c: i1) {{
  local $items: [Item; 3]
  local $threes: [Three; 9]
  local $grid: [[[i8; 4]; 2]; 5]
  local $kept: i32
  local $given: i32
entry:
  call @unknown($given)
  call @unknown(@told)
  store @own, i32 1
  %heap = call @malloc(8)
  %far: ptr = load %p
  %next = add %i, 1
  %either = select %c, $kept, $items
  {setup}
  %a{first}
  %b{second}
  ret
}}"""


def answer(first, second, setup=""):
    def read(text):
        return f" = place_read {text}" if text[0] in "$(" else ": {} = load {}".format(*text.split())

    found = aliases(irnb.parse(FRAME.format(first=read(first), second=read(second), setup=setup))["f"])
    a, b = found.func.entry.instrs[-3:-1]
    assert found.query(a, b).verdict == found.query(b, a).verdict
    return found.query(a, b)


@pytest.mark.parametrize(
    ("first", "second", "verdict", "reason"),
    [
        ("$items[%i].tag", "$items[%i].tag", "must", "same bytes"),
        ("$items[%i]", "$items[%i].weight", "must", "a part of"),
        ("$items[0..2]", "$items[1..3]", "must", "in part"),
        ("$items[0].tag", "$items[1].tag", "no", "offsets"),
        ("$items[%i].tag", "$items[%j].tag", "may", "indices"),
        ("$items[%i].tag", "$items[%next].tag", "no", "differ by a constant"),
        ("$items[%i].sizes[%j]", "$items[%j].weight", "no", "parts of an element"),
        ("$items[%i].sizes[%j]", "$items[1].sizes[2]", "may", "indices"),
        ("$items[0].sizes[%j]", "$items[1].sizes[%i]", "no", "cannot leave its array"),
        ("$threes[%m].x", "$threes[%n].y", "no", "parts of an element"),
        ("$grid[%i][0][%j]", "$grid[%j][1][%i]", "no", "parts of an element"),
        ("$kept", "$given", "no", "different objects"),
        ("$given", "i32 %p", "no", "parameter"),
        ("$given", "i32 %far", "may", "nothing is known"),
        ("$kept", "i32 %far", "no", "never escapes"),
        ("$given", "i64 %far", "no", "larger"),
        ("$kept", "i32 %either", "may", "same object"),
        ("$given", "i32 %either", "no", "different objects"),
        ("i32 %p", "i32 %q", "may", "nothing is known"),
        ("i32 %p", "f32 %q", "may", "nothing is known"),
        ("(*%p: Three).x", "(*%p: Three).y", "no", "offsets"),
        ("(*%p: Three).x", "(*%q: Three).y", "may", "nothing is known"),
        ("i32 %heap", "i32 %far", "no", "never escapes"),
        ("i32 @open", "i32 %p", "may", "nothing is known"),
        ("i32 @told", "i32 %p", "may", "nothing is known"),
        ("i32 @own", "i32 %p", "no", "never escapes"),
    ],
)
def test_answers(first, second, verdict, reason):
    found = answer(first, second)
    assert (found.verdict, reason in found.reason) == (verdict, True), found


def indexed(name, index, stride, offset=0):
    return f"""
    %{name}.1 = mul {index}, {stride}
    %{name}.2 = ptradd %p, %{name}.1
    %{name} = ptradd %{name}.2, {offset}
    """


@pytest.mark.parametrize(("flags", "verdict"), [(".nsw", "must"), ("", "may")])
def test_an_extension_distributes_only_over_a_sum_that_cannot_wrap(flags, verdict):
    setup = f"%k = add{flags} %i, 1\n%wide: i64 = sext %i\n%further: i64 = sext %k\n"
    setup += indexed("x", "%wide", 4, 4) + indexed("y", "%further", 4)
    assert answer("i32 %x", "i32 %y", setup).verdict == verdict


@pytest.mark.parametrize(("stride", "verdict"), [(16, "no"), (12, "may")])
def test_a_product_that_can_wrap_keeps_only_its_powers_of_two(stride, verdict):
    assert (
        answer("i32 %x", "i32 %y", indexed("x", "%m", stride) + indexed("y", "%n", stride, 4)).verdict
        == verdict
    )


@pytest.mark.parametrize(
    "leak",
    ["store %q, $kept", "%bits: i64 = ptrtoint $kept", "call @unknown(%either)", "%raw: b64 = bitcast $kept"],
)
def test_each_way_to_escape(leak):
    assert answer("$kept", "i32 %far", leak).verdict == "may"


def test_a_choice_among_many_pointers_hides_none_of_them():
    setup = "%s0 = copy $kept\n" + "".join(
        f"%l{n}: ptr = load %q\n%s{n + 1} = select %c, %s{n}, %l{n}\n" for n in range(40)
    )
    assert answer("$kept", "i32 %s40", setup).verdict == "may"


def test_functions_are_summarized_by_what_they_touch():
    module = irnb.parse(
        """
        static int calls, table[3] = {1, 2, 3}; int *kept;
        static int get(const int *p, int i) { return p[0] + table[i]; }
        static void put(int *p, int *q) { *p = get(q, ++calls); }
        static void keep(int *p) { kept = p; }
        int f(int *a) { put(a, a + 1); keep(a); return get(a, 0); }
        """,
        "c",
    )
    module = irnb.optimize(module, "promote")
    effects = ModuleEffects(module)
    put, keep, get = [effects.of(each) for each in module["f"].instructions() if each.opcode == "call"]
    assert (put.writes.positions, put.writes.names, put.reads.positions) == ((0,), {"calls"}, (1,))
    assert (put.borrowed, keep.borrowed) == ((0, 1), ())
    assert get.returns and not get.writes
    assert (effects.private, effects.constant) == ({"calls", "table"}, {"table"})
