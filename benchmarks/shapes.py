"""Programs of any size, in shapes that tend to make a compiler quadratic."""

import random

_OPS = ("add", "sub", "mul", "xor")
_VARIABLES = 12


def _assignment(rng: random.Random) -> str:
    a, b = rng.sample(range(_VARIABLES), 2)
    op = rng.choice(_OPS) if rng.random() < 0.9 else "rotl"
    return f"  %v{a} = {op} %v{a}, %v{b}"


def _function(lines: list[str]) -> str:
    start = [f"  %v{n} = add %x, {n * 7919}" for n in range(_VARIABLES)]
    end = [f"  %v0 = xor %v0, %v{n}" for n in range(1, _VARIABLES)]
    return "\n".join(["func @f(%x: i64, %p: ptr) -> i64 {", "entry:", *start, *lines, *end, "  ret %v0", "}"])


def straight(size: int) -> str:
    rng, lines = random.Random(1), []
    while len(lines) < size:
        lines += [_assignment(rng) for _ in range(8)]
        lines += [f"  %q = ptradd %p, {8 * rng.randrange(64)}", f"  store %q, %v{rng.randrange(_VARIABLES)}"]
    return _function(lines)


def branchy(size: int) -> str:
    """A chain of ifs, with a small loop after every tenth."""
    rng, lines = random.Random(2), []
    for n in range(size // 9):
        lines += [f"  %c = slt %v{n % _VARIABLES}, %v{(n + 5) % _VARIABLES}", f"  br %c, then{n}, else{n}"]
        lines += [
            f"then{n}:",
            _assignment(rng),
            f"  store %p, %v{rng.randrange(_VARIABLES)}",
            f"  jmp join{n}",
        ]
        lines += [f"else{n}:", _assignment(rng), _assignment(rng), f"  jmp join{n}", f"join{n}:"]
        if n % 10 == 9:
            lines += [
                "  %i = and %v1, 3",
                f"  jmp loop{n}",
                f"loop{n}:",
                _assignment(rng),
                "  %i = sub %i, 1",
            ]
            lines += ["  %c = sge %i, 0", f"  br %c, loop{n}, after{n}", f"after{n}:"]
    return _function(lines)


def switch(size: int) -> str:
    rng, count = random.Random(3), size // 5
    lines = ["  switch %x, join, " + ", ".join(f"[{n}: case{n}]" for n in range(count))]
    for n in range(count):
        lines += [f"case{n}:", f"  %v{n % _VARIABLES} = add %v{rng.randrange(_VARIABLES)}, {n}"]
        lines += [_assignment(rng) for _ in range(3)] + ["  jmp join"]
    return _function([*lines, "join:"])


# Shapes that strain one table or search each.


def nests(size: int) -> str:
    """Loops inside each other, a hundred deep."""
    rng, lines = random.Random(4), []
    for first in range(0, size // 7, 100):
        levels = range(first, min(first + 100, size // 7))
        for n in levels:
            lines += [f"  %i{n} = and %v{n % _VARIABLES}, 3", f"  jmp loop{n}", f"loop{n}:", _assignment(rng)]
        for n in reversed(levels):
            lines += [_assignment(rng), f"  %i{n} = sub %i{n}, 1", f"  %c = sge %i{n}, 0"]
            lines += [f"  br %c, loop{n}, after{n}", f"after{n}:"]
    return _function(lines)


def loops(size: int) -> str:
    """Counted loops over memory, one after another."""
    lines = []
    for n in range(size // 12):
        lines += ["  %i = copy i64 0", f"  jmp test{n}", f"test{n}:", "  %c = slt %i, %x"]
        lines += [f"  br %c, body{n}, after{n}", f"body{n}:", "  %o = mul %i, 8", "  %q = ptradd %p, %o"]
        lines += ["  %w: i64 = load %q", f"  %v{n % _VARIABLES} = add %v{n % _VARIABLES}, %w"]
        lines += [
            f"  store %q, %v{(n + 1) % _VARIABLES}",
            "  %i = add.nsw %i, 1",
            f"  jmp test{n}",
            f"after{n}:",
        ]
    return _function(lines)


def slots(size: int) -> str:
    """Thousands of locals, each set on one side of a branch and read at the end."""
    count, lines = size // 7, []
    for n in range(count):
        lines += [f"  local $s{n}: i64", f"  store $s{n}, %x", f"  %c = slt %v{n % _VARIABLES}, {n}"]
        lines += [f"  br %c, set{n}, next{n}", f"set{n}:", f"  store $s{n}, %v{(n + 1) % _VARIABLES}"]
        lines += [f"  jmp next{n}", f"next{n}:"]
    for n in range(count):
        lines += [f"  %w: i64 = load $s{n}", f"  %v{n % _VARIABLES} = xor %v{n % _VARIABLES}, %w"]
    return _function(lines)


def stores(size: int) -> str:
    """Stores to, and loads from, thousands of different addresses."""
    rng, lines = random.Random(5), []
    for n in range(size // 5):
        lines += [f"  %q = ptradd %p, {8 * n}", f"  store %q, %v{n % _VARIABLES}"]
        lines += [f"  %q = ptradd %p, {8 * rng.randrange(size)}", "  %w: i64 = load %q"]
        lines += [f"  %v{n % _VARIABLES} = add %v{n % _VARIABLES}, %w"]
    return _function(lines)


def calls(size: int) -> str:
    """Calls of an external function, each with the address of a local of its own."""
    lines = []
    for n in range(size // 4):
        lines += [f"  local $s{n}: i64", f"  store $s{n}, %v{n % _VARIABLES}", f"  call @g($s{n})"]
        lines += [f"  %w: i64 = load $s{n}", f"  %v{(n + 1) % _VARIABLES} = add %v{n % _VARIABLES}, %w"]
    return "extern func @g(ptr)\n" + _function(lines)


def live(size: int) -> str:
    """Thousands of values that are all live at once, across branches."""
    count, lines = size // 6, []
    for n in range(count):
        lines += [f"  %q = ptradd %p, {8 * n}", f"  %w{n}: i64 = load %q", f"  %c = slt %w{n}, %x"]
        lines += [
            f"  br %c, then{n}, next{n}",
            f"then{n}:",
            f"  store %p, %w{n}",
            f"  jmp next{n}",
            f"next{n}:",
        ]
    lines += [f"  %v{n % _VARIABLES} = mul %v{n % _VARIABLES}, %w{n}" for n in range(count)]
    return _function(lines)


def exits(size: int) -> str:
    """A chain of tests of one value, which all leave for the same block."""
    lines = []
    for n in range(size // 4):
        lines += [f"  %w = mul %v{n % _VARIABLES}, {2 * n + 3}", f"  %v{n % _VARIABLES} = add %w, %x"]
        lines += [f"  %c = ult %x, {3 * n + 1}", f"  br %c, out, next{n}", f"next{n}:"]
    return _function([*lines, "  jmp out", "out:"])


def chain(size: int) -> str:
    """Small functions, each called only by the next, which the inliner joins."""
    lines = ["internal func @f0(%x: i64, %p: ptr) -> i64 {", "  ret %x", "}"]
    for n in range(1, size // 5):
        lines += [f"internal func @f{n}(%x: i64, %p: ptr) -> i64 {{", f"  %a = xor %x, {n}", "  store %p, %a"]
        lines += [f"  %b = call @f{n - 1}(%a, %p)", "  %c = mul %b, %x", "  ret %c", "}"]
    return "\n".join([*lines, _function([f"  %v1 = call @f{size // 5 - 1}(%v0, %p)"])])


SHAPES = {shape.__name__: shape for shape in (branchy, straight, switch)}
STRAINS = {shape.__name__: shape for shape in (nests, loops, slots, stores, calls, live, exits, chain)}
