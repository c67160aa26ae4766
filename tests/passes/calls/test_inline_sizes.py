"""How large a callee may be, depending on its call."""

import pytest

import irnb


def chain(name, length, linkage=""):
    steps = [f"  %v{n + 1} = mul %v{n}, %v0" for n in range(length)]
    return "\n".join([f"{linkage} func @{name}(%v0: i32) -> i32 {{", *steps, f"  ret %v{length}", "}\n"])


def calling(*callees):
    steps = [f"  %v{n + 1} = call @{callee}(%v{n})" for n, callee in enumerate(callees)]
    return "\n".join(["func @f(%v0: i32) -> i32 {", *steps, f"  ret %v{len(callees)}", "}\n"])


@pytest.mark.parametrize(
    ("length", "linkage", "calls", "large_calls", "left"),
    [
        (20, "", 3, 0, 0),
        (20, "", 3, 1, 0),
        (20, "", 3, 2, 3),  # beside two large calls, one of middling size hardly counts
        (20, "", 2, 2, 0),  # but two copies add little
        (10, "", 3, 2, 0),
        (45, "internal", 2, 0, 0),  # the second copy takes the callee's place
        (45, "internal", 3, 0, 3),
        (45, "", 2, 0, 2),
    ],
)
def test_which_calls_stay(length, linkage, calls, large_calls, left):
    text = (
        chain("g", length, linkage) + chain("large", 100) + calling(*["g"] * calls, *["large"] * large_calls)
    )
    module = irnb.parse(text)
    inlined = irnb.optimize(module, "inline")
    assert str(inlined["f"]).count("call @g") == left
    assert irnb.run(inlined, "f", 3).value == irnb.run(module, "f", 3).value
