"""Random programs that are dense in what cloning, threading, unswitching, unrolling and PRE look for.

Constants are passed down calls, tests are repeated or never change, counters end near the limits of
their types, and operands are chosen at joins. No operation is undefined.
"""

import random
from collections import Counter
from itertools import count

import irnb

ARGUMENTS = [(0, 0), (1, 7), (5, 2), (13, -1), (-128, 126), (127, 9)]
VARIABLES = ["%a", "%b", "%c"]
FIXED = ["%p", "%q"]  # never assigned, so a test of them is the same all through a loop
OPERATIONS = ["add", "sub", "xor", "mul", "mul", "and", "or"]
COMPARISONS = ["eq", "ne", "slt", "sge", "ult", "ugt"]
# What shows, in a trace, that each pass has done its work.
SIGNS = {
    "propagated": ("specialize", "every call gives"),
    "cloned": ("specialize", "calls a clone"),
    "callback": ("specialize", "now known"),
    "dispatch": ("dispatch", ""),
    "threaded": ("thread", ""),
    "unswitched": ("unswitch", ""),
    "unrolled": ("unroll", ""),
    "unrolled partly": ("unroll-partly", ""),
    "bits": ("merge-tests", "bits"),
    "pre": ("pre", ""),
    "congruent phis": ("forward", "always the same"),
}


class Writer:
    def __init__(self, seed):
        self.random, self.numbers, self.lines = random.Random(seed), count(), []
        self.tests, self.callees = [], []

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def value(self, text, type_=""):
        reg = self.name("%t")
        self.lines.append(f"{reg}{type_ and ': '}{type_} = {text}")
        return reg

    def variable(self):
        return self.random.choice(VARIABLES)

    def operand(self):
        return self.random.choice([*VARIABLES, *FIXED, self.random.randint(1, 9)])

    def test(self):
        pick = self.random.choice
        if not self.tests or self.random.random() < 0.5:
            self.tests.append(f"{pick(COMPARISONS)} {pick(VARIABLES + 2 * FIXED)}, {pick([0, 1, 5, '%q'])}")
        return self.value(pick(self.tests[-2:]))

    def statements(self, depth):
        kinds = [self.assign, self.assign, self.access, self.divide]
        if depth:
            kinds += [self.choose, self.flags, self.join, self.loop, self.loop, self.walk, self.dispatch]
            kinds += [self.call] if self.callees else []
        for _ in range(self.random.randint(1, 3 if depth else 2)):
            self.random.choice(kinds)(depth - 1)

    def assign(self, _):
        self.lines.append(
            f"{self.variable()} = {self.random.choice(OPERATIONS)} {self.variable()}, {self.operand()}"
        )

    def divide(self, _):
        self.lines.append(
            f"{self.variable()} = udiv {self.variable()}, {self.value(f'or {self.random.choice(FIXED)}, 1')}"
        )

    def access(self, _, address=None):
        address = address or f"@cells+{4 * self.random.randrange(2)}"
        variable = self.variable()
        if self.random.random() < 0.6:
            self.lines.append(
                f"{variable} = add {self.value(f'mul {variable}, 3')}, {self.value(f'load {address}', 'i32')}"
            )
        else:
            self.lines.append(f"store {address}, {variable}")

    def branch(self, condition, first, second):
        yes, no, join = self.name("yes"), self.name("no"), self.name("join")
        self.lines += [f"br {condition}, {yes}, {no}", f"{yes}:"]
        first()
        self.lines += [f"jmp {join}", f"{no}:"]
        second()
        self.lines += [f"jmp {join}", f"{join}:"]

    def choose(self, depth):
        self.branch(self.test(), lambda: self.statements(depth), lambda: self.access(depth))

    def flags(self, depth):
        """Several bits of one value must all be right."""
        pick, tested, done = self.random.choice, self.variable(), self.name("done")
        for _ in range(self.random.randint(2, 3)):
            mask, onward = pick([1, 2, 4, 6, 8]), self.name("bit")
            test = self.value(
                f"{pick(['eq', 'ne'])} {self.value(f'and {tested}, {mask}')}, {pick([0, mask, 2])}"
            )
            self.lines += [f"br {test}, {pick([f'{onward}, {done}', f'{done}, {onward}'])}", f"{onward}:"]
        self.lines += [f"store @cells, {tested}", f"jmp {done}", f"{done}:"]
        self.access(depth)

    def join(self, depth):
        """An expression that one arm has already computed."""
        x, y, z = self.random.sample(VARIABLES, 3)
        expression = self.random.choice(
            [f"mul {x}, {y}", f"mul {x}, 77", f"udiv {x}, {self.value('or %q, 1')}"]
        )
        self.branch(
            self.test(),
            lambda: self.lines.append(f"store @cells, {self.value(expression)}"),
            lambda: self.lines.append(f"{x} = load @cells+4"),
        )
        self.lines.append(f"{z} = xor {z}, {self.value(expression)}")

    def loop(self, depth):
        """A counter of 8 bits that may start anywhere, and cannot step over its bound."""
        pick, counter, head, done = self.random.choice, self.name("%i"), self.name("loop"), self.name("done")
        step = pick([1, 1, 1, -1, -1, 2, -3])
        order = pick(["slt", "ult", "ne", "sle"] if step > 0 else ["sgt", "ugt", "ne", "uge"])
        bound = self.value(f"trunc {pick(FIXED)}", "i8")
        distance = self.value(f"trunc {self.value(f'and {self.variable()}, 15')}", "i8")
        if self.random.random() < 0.3:
            bound, distance = self.value(f"copy {pick([0, 24, 100])}", "i8"), pick([2, 3, 11, 15])
            distance = self.value(f"copy {distance}", "i8")
        if order in ("sle", "uge") or abs(step) > 1:
            bound = self.value(f"or {self.value(f'and {bound}, 63')}, 4")
        travel = self.value(f"mul {self.value(f'add {distance}, 1')}, {step}")
        self.lines += [f"{counter} = sub {bound}, {travel}", f"jmp {head}", f"{head}:"]
        self.lines.append(f"%a = add {self.value('mul %a, 5')}, {self.value(f'sext {counter}', 'i32')}")
        if self.random.random() < 0.3:
            flag = self.value(f"{pick(COMPARISONS)} {pick(FIXED)}, {pick([1, 5])}")
            self.branch(flag, lambda: self.access(depth), lambda: self.assign(depth))
        else:
            self.statements(pick([0, depth, depth]))
        tested = pick([counter, counter, self.value(f"copy {counter}")])
        self.lines.append(f"{counter} = add {counter}, {step}")
        self.lines += [f"br {self.value(f'{order} {tested}, {bound}')}, {head}, {done}", f"{done}:"]
        self.lines.append(f"%b = xor %b, {self.value(f'zext {counter}', 'i32')}")

    def walk(self, depth):
        """A pointer that goes over part of the array."""
        pointer, head, done = self.name("%at"), self.name("walk"), self.name("done")
        length = self.value(f"zext {self.value(f'and {self.variable()}, 60')}", "i64")
        end = self.value(f"ptradd @cells+4, {length}")
        self.lines += [f"{pointer}: ptr = copy @cells", f"jmp {head}", f"{head}:"]
        for _ in range(self.random.randint(1, 2)):
            self.access(depth, pointer)
        self.lines.append(f"{pointer} = ptradd {pointer}, 4")
        more = self.value(f"{self.random.choice(['ne', 'ult'])} {pointer}, {end}")
        self.lines += [f"br {more}, {head}, {done}", f"{done}:"]

    def dispatch(self, depth):
        entry, cases, join = self.name("%entry"), [self.name("case") for _ in range(3)], self.name("join")

        def look_up():
            index = self.value(f"zext {self.value(f'and {self.variable()}, 3')}", "i64")
            self.lines.append(
                f"{entry}: i32 = load {self.value('ptradd @labels, ' + self.value(f'shl {index}, 2'))}"
            )

        if self.random.random() < 0.7:
            self.branch(self.test(), look_up, lambda: (self.access(depth), look_up()))
        else:
            look_up()
        keys = self.random.sample(range(1, 6), 3)
        self.lines.append(
            f"switch {entry}, {join}, " + ", ".join(f"[{k}: {c}]" for k, c in zip(keys, cases, strict=True))
        )
        for case in cases:
            self.lines.append(f"{case}:")
            self.statements(0)
            self.lines.append(f"jmp {join}")
        self.lines.append(f"{join}:")

    def call(self, _):
        pick = self.random.choice
        arguments = [
            self.variable(),
            pick([3, 3, "%p"]),
            pick([0, 8, "%q"]),
            pick(["@double", "@double", "%f"]),
        ]
        self.lines.append(f"{self.variable()} = call {pick(self.callees)}({', '.join(map(str, arguments))})")

    def function(self, header, start, calls):
        self.lines += [f"{header} -> i32 {{", "entry:", *start, "%b = xor %a, %p", "%c = add %q, 11"]
        self.tests = []
        for _ in range(3):
            self.statements(2)
        for _ in range(calls):
            self.call(0)
        self.lines += [
            "%b: i32 = call %f(%b)",
            "%c = add %c, %b",
            "%a = mul %a, 31",
            "%a = xor %a, %c",
            "ret %a",
            "}",
        ]


def program(seed):
    writer = Writer(seed)
    writer.lines += [
        "global @cells: [i32; 17] = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2]",
        "const @labels: [i32; 4] = [2, 5, 2, 1]",
        "func @double(%x: i32) -> i32 {\n%y = add %x, %x\nret %y\n}",
    ]
    writer.function(
        f"{writer.random.choice(['internal ', ''])}func @work(%a: i32, %p: i32, %q: i32, %f: ptr)", [], 0
    )
    writer.callees = ["@work"]
    writer.function("func @main(%p: i32, %q: i32)", ["%a = mul %p, %q", "%f: ptr = copy @double"], 2)
    return "\n".join(writer.lines)


def check(seed):
    """O2 must keep the program's results. Gives the signs of the passes that did something."""
    module, target = irnb.parse(program(seed)), ("x86_64", "aarch64")[seed % 2]
    trace = irnb.trace(module, "O2")
    executable = irnb.compile(trace.module, target)
    for arguments in ARGUMENTS:
        expected = irnb.run(module, "main", *arguments).value
        assert irnb.run(trace.module, "main", *arguments).value == expected, (seed, arguments)
        assert executable.run("main", *arguments).value == expected, (seed, arguments, target)
    return Counter(
        sign
        for sign, (name, words) in SIGNS.items()
        if any(
            c.done and words in c.reason for step in trace.steps if step.name == name for c in step.changes
        )
    )
