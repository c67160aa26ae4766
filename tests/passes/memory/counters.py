"""Seeded programs of nested loops and comparisons on 6-bit integers, where every limit is near."""

import random

import irnb

PIPELINES = ("ssa,ranges,unsign", "ssa,fold,rotate,fold,simplify-cfg,ranges,unsign", "O2")
_TESTS = ["slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge", "eq", "ne"]
_OPS = ["add", "add", "sub", "add.nsw", "add.nuw", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]


class _Writer:
    def __init__(self, rng):
        self.rng, self.lines, self.count = rng, [], 0
        self.values, self.tests = ["%a", "%b", "%k"], []

    def let(self, text, type_=""):
        self.count += 1
        self.lines.append(f"%v{self.count}{type_ and ': ' + type_} = {text}")
        return f"%v{self.count}"

    def labels(self, count):
        self.count += count
        return [f"b{self.count - n}" for n in range(count)]

    def register(self):
        return self.rng.choice(self.values[-self.rng.choice([2, 4, 99]) :])

    def operand(self):
        rng = self.rng
        return (
            self.register() if rng.random() < 0.4 else rng.choice([0, 1, 2, 3, 7, 8, 9, 30, 31, -32, -2, -1])
        )

    def condition(self):
        rng = self.rng
        pair = (
            rng.choice(self.tests) if self.tests and rng.random() < 0.4 else (self.register(), self.operand())
        )
        self.tests.append(pair)
        test = self.let(f"{rng.choice(_TESTS)} {pair[0]}, {pair[1]}")
        if rng.random() < 0.15:
            other = self.condition()
            forms = [
                "and {}, {}",
                "or {}, {}",
                "select {}, {}, false",
                "select {}, true, {}",
                "select {}, false, {}",
            ]
            return self.let(rng.choice(forms).format(test, other))
        return test

    def observe(self, value):
        wide = self.let(f"{self.rng.choice(['sext', 'zext'])} {value}", "i32")
        self.lines.append(f"%sum = add {self.let('mul %sum, 31')}, {wide}")

    def compute(self):
        rng, x = self.rng, self.register()
        match rng.randrange(8):
            case 0:
                value = self.let(
                    f"{rng.choice(['sdiv', 'srem', 'urem', 'udiv'])} {x}, {rng.choice([2, 3, 9])}"
                )
            case 1:
                value = self.let(f"{rng.choice(['shl', 'lshr', 'ashr'])} {x}, {rng.randrange(4)}")
            case 2:
                value = self.let(f"select {self.condition()}, {x}, {self.operand()}")
            case 3:
                wide = self.let(f"{rng.choice(['sext', 'zext'])} {x}", "i8")
                value = self.let(f"trunc {self.let(f'abs {wide}')}", "i6")
            case 4:
                self.lines.append(
                    f"%k = {rng.choice(['add', 'and', 'umin'])} {rng.choice([x, '%k'])}, {self.operand()}"
                )
                return
            case _:
                op = rng.choice(_OPS)
                value = self.let(f"{op} {x}, {rng.choice([1, -1, 2]) if '.' in op else self.operand()}")
        self.values.append(value)
        self.observe(value)

    def block(self, depth, length):
        values, tests = self.values[:], self.tests[:]
        for _ in range(length):
            if depth and self.rng.random() < 0.45:
                self.rng.choice([self.branch, self.branch, self.guard, self.loop])(depth - 1)
            elif self.rng.random() < 0.4:
                self.observe(self.condition())
            else:
                self.compute()
        self.values, self.tests = values, tests

    def branch(self, depth):
        left, right, join = self.labels(3)
        if self.rng.random() < 0.15:
            self.lines.append(
                f"switch {self.register()}, {left}, [1: {right}], [{self.rng.choice([2, 8])}: {join}]"
            )
        else:
            self.lines.append(f"br {self.condition()}, {left}, {right}")
        for label in (left, right):
            self.lines.append(f"{label}:")
            self.block(depth, self.rng.randint(1, 3))
            self.lines.append(f"jmp {join}")
        self.lines.append(f"{join}:")

    def guard(self, depth):
        go, stop = self.labels(2)
        self.lines.append(f"br {self.condition()}, {go}, {stop}\n{stop}:\nret %sum\n{go}:")

    def loop(self, depth):
        rng, (head, body, stop, go, done) = self.rng, self.labels(5)
        counter, limit, step = (
            self.let(f"copy {self.operand()}", "i6"),
            self.operand(),
            rng.choice([1, 1, 1, -1, -1, 2, -3]),
        )
        test = rng.choice(["slt", "ult", "sle", "ne"] if step > 0 else ["sgt", "ugt", "sge", "ne"])
        shape = rng.choice(["top", "bottom", "guarded"])
        if shape == "guarded":
            self.lines.append(
                f"br {self.let(f'{rng.choice([test, *_TESTS[:5]])} {counter}, {limit}')}, {head}, {done}"
            )
        else:
            self.lines.append(f"jmp {head}")
        self.lines.append(f"{head}:")
        if shape == "top":
            self.lines.append(f"br {self.let(f'{test} {counter}, {limit}')}, {body}, {done}\n{body}:")
        self.values.append(counter)
        self.tests.append((counter, limit))
        self.observe(self.condition())
        self.block(depth, rng.randint(1, 3))
        self.lines.append(
            f"%fuel = add %fuel, -1\nbr {self.let('eq %fuel, 0')}, {stop}, {go}\n{stop}:\nret %sum\n{go}:"
        )
        self.lines.append(f"{counter} = add{rng.choice(['', '', '.nsw'])} {counter}, {step}")
        again = (
            f"jmp {head}"
            if shape == "top"
            else f"br {self.let(f'{test} {counter}, {limit}')}, {head}, {done}"
        )
        self.lines.append(f"{again}\n{done}:")


def generate(seed):
    writer = _Writer(random.Random(seed))
    writer.block(3, 6)
    start = "entry:\n%sum: i32 = copy 0\n%fuel: i32 = copy 90\n%k: i6 = copy 0\n"
    return f"func @f(%a: i6, %b: i6) -> i32 {{\n{start}" + "\n".join(writer.lines) + "\nret %sum\n}\n"


def check_agrees(seed, pipelines, samples=12):
    """Each pipeline must keep the result of every run that meets no poison. Gives its number of changes."""
    rng, module = random.Random(seed), irnb.parse(generate(seed))
    traces, near = [irnb.trace(module, pipeline) for pipeline in pipelines], [0, 1, 2, 7, 8, 9, 31, -32, -1]
    for _ in range(samples):
        args = [rng.choice([*near, rng.randrange(64)]) for _ in "ab"]
        try:
            expected = irnb.run(module, "f", *args).value
        except irnb.Trap:  # a branch on poison
            continue
        for pipeline, trace in zip(pipelines, traces, strict=True) if expected is not irnb.POISON else ():
            assert irnb.run(trace.module, "f", *args).value == expected, f"seed {seed}, {pipeline}, f{args}"
    return sum(len(step.changes) for trace in traces for step in trace.steps if step.name == "ranges")
