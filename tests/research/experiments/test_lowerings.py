"""The figures behind `%%place --compare`."""

import re

import pytest

import irnb
from irnb.frontend.runs import find_runs
from irnb.research.experiments import lowerings
from irnb.research.experiments.lowerings import compare_lowerings, element_loads, with_every_load
from irnb.support.source import make_source
from tests.frontend.place.agreement import old_lowering
from tests.support import ENGINES, TARGETS, opcodes


def compare(text, targets=TARGETS):
    source = make_source(text)
    return compare_lowerings(source, find_runs(source), targets)


def test_three_elements_take_nine_loads_the_old_way_and_three_with_places():
    old, raised, places = compare(
        "fn sum3(arr: [i32; 3]) -> i32 { arr[0] + arr[1] + arr[2] }\n// run: sum3([1, 2, 4]) == 7"
    )
    assert opcodes(old.module["sum3"]).count("index_get") == opcodes(old.module["sum3"]).count("load") == 3
    for lowering, loads in ((old, 9), (raised, 3), (places, 3)):
        [run] = lowering.runs
        assert element_loads(lowering.module) == run.element_loads == loads
        assert [result.value for result in run.results.values()] == [7] * len(ENGINES)
    for target in TARGETS:
        assert old.runs[0].results[target].instructions >= places.runs[0].results[target].instructions + 6


@pytest.mark.parametrize(
    ("target", "load"), [("x86_64", r", dword ptr \["), ("aarch64", r"(?:ldr|ldp) w|, w\d+, \[")]
)
def test_the_machine_code_that_is_measured_makes_every_load(target, load):
    text = "fn sum3(borrow arr: [i32; 3]) -> i32 { arr[0] + arr[1] + arr[2] }"
    for module, loads in ((old_lowering(text), 9), (irnb.parse(text, "place"), 3)):
        assert len(re.findall(load, irnb.compile(with_every_load(module), target).asm)) == loads


def test_executed_loads_follow_loops_calls_and_pointers():
    text = """struct Holder { p: *[i32; 5], other: i32 }
    fn get(borrow h: Holder, i: i32) -> i32 { (*h.p)[i] }
    fn f(n: i32) -> i32 {
        let mut a = [2; 5];
        let h = Holder { p: &a, other: 0 };
        let mut s = 0;
        for i in 0..n { s += get(borrow h, i); }
        s
    }
    // run: f(4) == 8
    // run: f(6)"""
    old, _, places = compare(text)
    assert (old.runs[0].element_loads, places.runs[0].element_loads) == (4 * (2 + 5), 4 * (1 + 1))
    for lowering in (old, places):
        assert lowering.runs[1].element_loads is None
        assert [type(result) for result in lowering.runs[1].results.values()] == [irnb.Trap] * len(ENGINES)


def test_the_old_lowering_of_large_arrays_is_bounded(monkeypatch):
    monkeypatch.setattr(lowerings, "MAX_LOADS_RUN", 20_000)
    text = "fn f(n: i32) -> i32 { let a = [1; 6000]; let mut s = 0; for i in 0..n { s += a[i]; } s }"
    old, _, places = compare(f"{text}\n// run: f(3)\n// run: f(4)")
    assert (old.runs[0].element_loads, list(old.runs[0].results)) == (18_000, ["interp"])
    assert "20,000 element loads" in str(old.runs[1].results["interp"])
    assert [result.value for result in places.runs[1].results.values()] == [4] * len(ENGINES)
    with pytest.raises(irnb.Error, match="would load all 70,000 elements"):
        compare(text.replace("6000", "70000"))


def test_a_large_result_is_measured_too():
    text = f"fn f(a: [i32; 17]) -> [i32; 17] {{ [a[3]; 17] }}\n// run: f({[*range(17)]})"
    for lowering, loads in zip(compare(text, []), (17, 1, 1), strict=True):
        [run] = lowering.runs
        assert (run.element_loads, run.results["interp"].value) == (loads, (3,) * 17)
