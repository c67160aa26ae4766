"""That the passes fire on these programs. Their `run:` lines check the results after each pass."""

from pathlib import Path

import pytest

import irnb
from irnb.runtime.profile import profile
from tests.support import opcodes

RECURSION = irnb.load(Path(__file__).parents[2] / "programs" / "recursion.ir")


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


DEEP = """func @f(%n: i64, %sum: i64) -> i64 {
entry:
  %stop = eq %n, 0
  br %stop, done, again
again:
  %m = sub %n, 1
  %s = add %sum, %n
  %r = call @CALLEE(%m, %s)
  jmp done
done:
  %result = phi [entry: %sum], [again: %r]
  ret %result
}
"""


@pytest.mark.parametrize("callee", ["f", "g"])
def test_tail_calls_need_no_stack(callee):
    text = (
        "noinline "
        + DEEP.replace("CALLEE", callee)
        + "noinline "
        + DEEP.replace("@f", "@g").replace("CALLEE", "f")
    )
    module = irnb.optimize(irnb.parse(text))
    for target in ("x86_64", "aarch64"):
        assert irnb.run(module, "f", 3_000_000, 0, target=target).value == 3_000_000 * 3_000_001 // 2
