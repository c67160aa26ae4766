"""Differential testing of the vectorizers, on generated C loops over arrays that overlap.

    python -m benchmarks.generated_loops [COUNT] [--first SEED]

Each program has several loops. Its `sweep` runs each of them at every length up to 70, with the arrays
apart, equal, and at every small distance from each other. The reference is the unoptimized program. It
is compared with O2, and with O2 made to vectorize whatever is legal, on each target. The interpreter, which
also sees poison and any access outside an array, runs a sample of the lengths.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from functools import partial
from random import Random

import irnb
from irnb.driver.pipelines import Step
from irnb.ir.ops import Op
from irnb.ir.types import Type, VectorType
from irnb.ir.values import Value
from irnb.passes.base import SSA, AliasPass
from irnb.passes.vector.policy import Vectorizable
from irnb.passes.vector.slp import vectorize_blocks

TARGETS = ("x86_64", "aarch64", "x86")
SMALL = ("int8_t", "uint8_t", "int16_t", "uint16_t")
INTEGERS = (*SMALL, "int32_t", "uint32_t", "int64_t", "uint64_t")
MAX_LENGTH = 70

# An array has room for `stride * n + 8` elements, and the loop is given the address of the fifth.
DRIVER = """
static uint64_t seeds[3][320], pool[1000];
static __attribute__((noinline)) uint64_t hash(uint64_t sum, const void *data, size_t size) {
    const unsigned char *bytes = data;
    uint64_t word;
    for (; size >= 8; size -= 8) memcpy(&word, bytes + size - 8, 8),
        sum = (sum ^ sum >> 29) * 31 + word;
    while (size) sum = sum * 31 + bytes[--size];
    return sum;
}
static void fill(int words) {
    uint64_t state = 1;
    for (int i = 0; i < words; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        seeds[0][i] = (state ^ state >> 31) & (i % 5 == 3 ? 0x8181818181818181u : i % 7 ? ~0ull : 0x0303);
        float pair[2] = {(int8_t)(state >> 56) / 4.0f, (int8_t)(state >> 48) / 3.0f};
        double one = (int16_t)(state >> 40) / 7.0;
        memcpy(&seeds[1][i], pair, 8), memcpy(&seeds[2][i], &one, 8);
    }
}
#define TRIAL(name, A, B, C, stride, kind) \\
    static uint64_t try_##name(int n, int distance) { \\
        size_t count = stride * n + 8; \\
        size_t sizes[3] = {count * sizeof(A), count * sizeof(B), count * sizeof(C)}; \\
        char *at[3]; \\
        for (int k = 0; k < 3; k++) at[k] = memcpy(malloc(sizes[k]), seeds[kind] + k, sizes[k]); \\
        A *a = (A *)at[0] + 4; B *b = (B *)at[1] + 4; C *c = (C *)at[2] + 4; \\
        size_t shared = distance > 99 ? 0 : 1200 + 8 * count; \\
        if (shared) { \\
            memcpy(pool, seeds[kind], 2560), memcpy(pool + 320, seeds[kind], 2560); \\
            a = (A *)(pool + 75); \\
            if (n & 1) b = (B *)a + distance; else c = (C *)a + distance; \\
        } \\
        uint64_t sum = hash(name(a, b, c, n, n * 37 - 900), pool, shared); \\
        for (int k = 0; k < 3; k++) sum = hash(sum, at[k], sizes[k]), free(at[k]); \\
        return sum; \\
    }
uint64_t trial(int loop, int n, int distance);
uint64_t once(int loop, int n, int distance) {
    fill(distance > 99 ? 4 * n + 12 : 320);
    return trial(loop, n, distance);
}
uint64_t sweep(int loop, int longest) {
    uint64_t sum = 0;
    fill(320);
    for (int n = 0; n <= longest; n++)
        sum = sum * 33 + trial(loop, n, 100), sum = sum * 33 + trial(loop, n, 0);
    for (int distance = -longest; distance <= longest; distance++)
        for (int n = longest - 1; n <= longest; n++) sum = sum * 33 + trial(loop, n, distance);
    return sum;
}
"""


class LoopWriter:
    """One function with one loop, whose behaviour is defined for all the arguments that it is given."""

    def __init__(self, random: Random, name: str) -> None:
        self.random, self.name, pick = random, name, random.choice
        self.real = pick(["float", "double"]) if random.random() < 0.2 else ""
        common = pick(INTEGERS)
        self.types = {array: self.real or pick([common, common, pick(INTEGERS)]) for array in "abc"}
        self.strides = {array: pick([1] * 9 + [2, 3, 4]) for array in "abc"}
        self.sum_type = self.real or pick([common, "uint32_t", "uint64_t", pick(INTEGERS)])
        self.by_pointer = random.random() < 0.25
        self.locals = ["p", "q"]

    def element(self, array: str, offset: int) -> str:
        if self.by_pointer:
            return f"{array}[{offset}]"
        if self.strides[array] == 1 and self.random.random() < 0.05:
            return f"{array}[n - 1 - (long)i]"
        return f"({array} + {offset})[{self.strides[array]} * i]"

    def leaf(self) -> str:
        pick = self.random.choice
        if self.random.random() < 0.55:
            return pick(self.locals)
        if self.random.random() < 0.55:
            return self.element(pick("abbcc"), pick([0, 0, 0, 0, 1, -1, 2, -4, 3]))
        if self.real:
            return pick(["0.5f", "3", "x", "(int)i", "(uint8_t)(i * 9)"])
        return pick(
            [
                "(int8_t)x",
                "(uint8_t)x",
                "x",
                "(int)i",
                "(uint8_t)i",
                "1",
                "97",
                "255",
                "-128",
                "*fixed",
                "last",
            ]
        )

    def small(self, depth: int) -> str:
        """An int whose magnitude is below 2 ** 16."""
        return f"({self.random.choice(SMALL)}){self.value(depth)}"

    def value(self, depth: int) -> str:
        pick = self.random.choice
        if not depth:
            return self.leaf()
        a, b = (self.value(self.random.randrange(depth)) for _ in range(2))
        if self.real:
            return pick(
                [
                    f"({a} + {b})",
                    f"({a} - {b})",
                    f"({a} * 0.25f)",
                    f"({a} / 3)",
                    f"(-{a})",
                    f"({self.test()} ? {a} : {b})",
                ]
            )
        u, v = (f"({pick(['uint8_t', 'uint8_t', *SMALL])}){each}" for each in (a, b))
        s, t, wide = self.small(depth - 1), self.small(0), pick(["uint32_t", "uint32_t", "uint64_t"])
        return pick([
            f"(({wide}){a} {pick('+-*')} ({wide}){b})", f"({a} {pick('&|^')} {b})", f"({s} {pick('+-')} {t})",
            f"(({s} + {t} + 1) >> {pick([1, 2, 7, 8, 9, 16])})", f"({s} * (int8_t){b})", f"abs({s} - {t})",
            f"({a} >> {pick([1, 3, 7, 8, 15, 17, 31])})", f"(({wide}){a} << {pick([1, 4, 8, 16])})",
            f"({a} >> ({pick(['x', b])} & 7))", f"({pick(INTEGERS)}){a}", f"({self.test()} ? {a} : {b})",
            f"({a} < {b} ? {a} : {b})", f"({s} > 255 ? 255 : {s} < 0 ? 0 : {s})", f"({self.test()})",
            f"({u} + {v} > 255 ? 255 : {u} + {v})", f"({u} - {v} < 0 ? 0 : {u} - {v})",
            f"({s} {pick('/%')} {pick([3, 4, 255])})", f"(int)({s} * 0.75f)",
            f"({a} & {pick([15, 255, 0x1FF])})",
        ])  # fmt: skip

    def test(self) -> str:
        pick = self.random.choice
        plain = f"{pick(self.locals)} {pick(['<', '<=', '>', '>=', '==', '!='])} {self.leaf()}"
        low = pick([-100, 0, 48, 97, 200])
        return pick([plain, plain, f"(p >= {low} && p <= {low + pick([9, 25, 130])})", f"({plain} || q > 3)"])

    def store(self) -> str:
        stride, start = self.strides["a"], self.random.choice([0, 0, 0, 0, -1, -4])
        targets = [self.element("a", start + n) for n in self.random.sample(range(stride), stride)]
        return " ".join(f"{target} = {self.value(3 if stride == 1 else 1)};" for target in targets)

    def accumulate(self) -> str:
        pick, term = self.random.choice, f"({self.sum_type}){self.value(2)}"
        if self.real:
            return f"sum {pick('+-')}= {term};"
        if self.random.random() < 0.3:
            return f"{{ {self.sum_type} t = {term}; if (t {pick('<>')} sum) sum = t; }}"
        wide = "uint64_t" if "64" in self.sum_type else "uint32_t"
        condition = pick(["", "", f"if ({self.test()}) "])
        return f"{condition}sum = ({wide})sum {pick('++++-*&|^')} ({wide}){pick([term, term, '1'])};"

    def statement(self) -> str:
        target, test = self.element("a", 0), self.test()
        u, v, w = (self.value(2) for _ in range(3))
        return self.random.choice([
            self.store(), self.store(), self.store(), self.accumulate(), self.accumulate(),
            f"if ({self.test()}) {target} = {u}; else if ({test}) {target} = {v}; else {target} = {w};",
            f"if ({self.test()}) p = {u}; else q = {v}; {self.store()}",
            f"{self.element('b', 0)} = {u}; {self.store()}",
            f"if ({self.test()}) {{ {self.random.choice([self.store(), self.accumulate()])} }}",
        ])  # fmt: skip

    def heading(self) -> str:
        pick = self.random.choice
        if self.by_pointer:
            steps = ", ".join(f"{array} += {stride}" for array, stride in self.strides.items())
            test = pick(["b != end", "b < end", "n--", "n-- > 0"])
            end = f"{self.types['b']} *end = b + {self.strides['b']} * n"
            return f"{end}; int i = 0; for (; {test}; {steps}, i++)"
        signed, any_ = (
            pick(["int", "long"]),
            pick(["int", "int", "unsigned", "size_t", "long", "uint8_t", "short"]),
        )
        return pick([
            *[f"{any_} i; for (i = 0; i < n; i++)"] * 4, f"{any_} i; for (i = 0; i != n; i++)",
            f"{signed} i; for (i = 1; i <= n - 1; i++)", f"{signed} i; for (i = n - 1; i >= 0; i--)",
            f"{any_} i; for (i = n; i-- > 0;)", f"{any_} i; for (i = x & 3; i < n; i += {pick([1, 2])})",
            f"int i = 0; if (n >= 40) for (; i < {pick([16, 32, 37])}; i++)",
        ])  # fmt: skip

    def straight_code(self) -> str:
        """A few iterations written out, for the SLP vectorizer. Now and then, one is unlike the others."""
        pick, (a, b, c) = self.random.choice, self.types.values()
        self.by_pointer, self.strides = False, dict.fromkeys("abc", 1)
        lanes, usual, text = pick([2, 3, 4, 4, 8, 16]), self.value(pick([1, 1, 2])), ""
        ending = pick(["t[i] = {};", "t[i] = {};", "a[i] = {};", f"sum {pick('++^|')}= (uint8_t)({{}});"])
        if self.real:
            ending = pick(["t[i] = {};", "a[i] = {};"])
        for n in pick([range(lanes), self.random.sample(range(lanes), lanes)]):
            value = usual if self.random.random() < 0.95 else self.value(1)
            place = pick([n, n, n, lanes - 1 - n]) if n % 8 == 7 else n
            text += f"{{ const int i = {n}; {b} p = b[{place}]; {c} q = c[i]; {ending.format(value)} }}\n"
        stores = " ".join(f"a[{n}] = t[{n}];" for n in range(lanes) if ending.startswith("t"))
        return f"int i = 0; {a} t[16]; if (n >= 16) {{ {text} {stores} }}"

    def loop(self) -> str:
        _, b, c = self.types.values()
        body = " ".join(self.statement() for _ in range(self.random.choice([1, 1, 1, 2])))
        start = f"{b} p = {self.element('b', 0)}; {c} q = {self.element('c', 0)};"
        return f"{self.heading()} {{\n        {start}\n        {body}\n        last = p;\n    }}"

    def text(self) -> str:
        pick, (a, b, c) = self.random.choice, self.types.values()
        code = self.straight_code() if self.random.random() < 0.25 else self.loop()
        result = "(int64_t)(sum < 1e15 && sum > -1e15 ? sum * 64 : 0)" if self.real else "(uint64_t)sum"
        also = pick(["", "", " + i", "" if self.real else " + last"])
        kind = ["", "float", "double"].index(self.real)
        return f"""
__attribute__((noinline)) uint64_t {self.name}({a} *a, {b} *b, {c} *c, int n, int x) {{
    {self.sum_type} sum = x; {b} last = 5, *fixed = b + 1;
    {code}
    return {result}{also};
}}
TRIAL({self.name}, {a}, {b}, {c}, {max(self.strides.values())}, {kind})
"""


def program(seed: int, loops: int) -> str:
    random, names = Random(seed), [f"loop{n}" for n in range(loops)]
    table = (
        f"static uint64_t (*const trials[])(int, int) = {{{', '.join('try_' + name for name in names)}}};\n"
    )
    return (
        "#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n"
        + DRIVER
        + "".join(LoopWriter(random, name).text() for name in names)
        + table
        + "uint64_t trial(int loop, int n, int distance) { return trials[loop](n, distance); }\n"
    )


class FreeVectors:
    vector_bytes = 16

    def cost(self, op: Op, result: Type, operands: Sequence[Type | Value]) -> int:
        types = [result, *(each if isinstance(each, Type) else each.type for each in operands)]
        return 0 if any(isinstance(each, VectorType) for each in types) else 9


def eager_pipeline(seed: int) -> list[Step]:
    """O2, with vectorizers that take whatever is legal, and loops at widths that are drawn by chance."""
    random = Random(seed)

    def decide(loop: Vectorizable) -> list[int]:
        allowed = [width for width in loop.widths if width <= 16]
        return sorted(random.sample(allowed, min(len(allowed), random.choice([1, 2]))), reverse=True)

    slp = AliasPass("slp", SSA, partial(vectorize_blocks, costs=FreeVectors()))
    return [slp if step == "slp" else step for step in irnb.pipeline("O2", vectorize=decide)]


def mismatches(
    seed: int, loops: int = 8, targets: Sequence[str] = TARGETS, longest: int = MAX_LENGTH
) -> Iterator[str]:
    text, random = program(seed, loops), Random(seed)
    for target in targets:
        module = irnb.parse(text, "c", target=target)
        versions = {"O2": irnb.optimize(module), "eager": irnb.optimize(module, eager_pipeline(seed))}
        calls = [("sweep", (loop, longest)) for loop in range(loops)]
        yield from _compare(irnb.optimize(module, "O1"), versions, target, calls)
        if target == targets[0]:
            sizes = [(random.choice([16, 32]), 100), (random.randrange(longest), 100)]
            yield from _compare(
                module, versions, "interp", [("once", (n, *s)) for n in range(loops) for s in sizes]
            )


def _compare(
    reference: irnb.Module,
    versions: dict[str, irnb.Module],
    engine: str,
    calls: Sequence[tuple[str, Sequence[int]]],
) -> Iterator[str]:
    def results(module: irnb.Module) -> Iterator[object]:
        run = partial(irnb.run, module) if engine == "interp" else irnb.compile(module, engine).run
        for name, args in calls:
            try:
                yield run(name, *args).value
            except irnb.Trap as trap:
                yield trap

    expected = list(results(reference))
    for label, module in versions.items():
        for call, wanted, found in zip(calls, expected, results(module), strict=True):
            if found != wanted:
                yield f"{label} on {engine}: {call} gives {found}, not {wanted}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    failures = 0
    for seed in range(options.first, options.first + options.count):
        for mismatch in mismatches(seed):
            failures += 1
            print(f"seed {seed}: {mismatch}", flush=True)
    print(f"{options.count} programs, {failures} mismatches")
    raise SystemExit(1 if failures else 0)


if __name__ == "__main__":
    main()
