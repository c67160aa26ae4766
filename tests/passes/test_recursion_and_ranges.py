"""That the passes fire on these programs. Their `run:` lines check the results after each pass."""

from pathlib import Path

import pytest

import irnb
from irnb.runtime.profile import profile
from tests.support import opcodes

PROGRAMS = Path(__file__).parents[1] / "programs"
RECURSION = irnb.load(PROGRAMS / "recursion.ir")


@pytest.mark.parametrize(("name", "calls"), [("fib", 1), ("regrouped", 0), ("mixed", 2)])
def test_an_accumulator_takes_the_place_of_calls(name, calls):
    assert opcodes(irnb.optimize(RECURSION, "tail-recursion")[name]).count("call") == calls


def test_a_recursion_with_no_end_still_overflows_the_stack():
    module = irnb.parse("func @f(%n: i32) -> i32 {\n%r = call @f(%n)\n%s = add %r, 1\nret %s\n}")
    with pytest.raises(irnb.Trap, match="stack"):
        irnb.run(irnb.optimize(module), "f", 1, target="x86_64")


def test_unfolding_saves_most_calls():
    def calls(pipeline):
        return profile(irnb.optimize(RECURSION, pipeline), "fib", [15]).blocks["fib"]["entry"]

    assert calls("tail-recursion,unfold") * 2 < calls("tail-recursion")


def test_each_range_that_holds_something_takes_one_branch():
    module = irnb.load(PROGRAMS / "ranges.ir")
    merged = irnb.optimize(module, "merge-tests")
    assert opcodes(merged["ranges"]).count("br") == opcodes(module["ranges"]).count("br") - 2
    for c in range(256):
        assert irnb.run(merged, "ranges", c).value == irnb.run(module, "ranges", c).value
