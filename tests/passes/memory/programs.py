"""Seeded programs that do little but move memory, and a check that a pass refines them bit by bit.

Every object is an `S`: 40 bytes of data, accessed at any type and offset, and then a pointer to
some object. No address gets into the data, and no branch depends on the data, so a program is
defined however much poison it moves about. What it loads goes to `@log`.
"""

import random

import irnb
from irnb.ir.values import symbol
from irnb.runtime.interpreter import Interpreter
from irnb.runtime.process import Limits

PIPELINES = (
    "ssa,sroa,promote",
    "ssa,forward,dse,hoist",
    "ssa,fold,dce,merge-accesses,widen-loads",
    "ssa,fold,rotate,fold,simplify-cfg,lower-places,fold,hoist,dse,forward",
    "O2",
)
DATA, SIZE = 40, 48
_HEAD = """
struct Pair { x: i16, y: i8 }
struct S { a: i32, b: Pair, c: i64, d: [i32; 4], e: [Pair; 2], p: ptr }
global @log: [i64; 512]
global @g0: S
global @g1: S
internal global @h0: S
internal global @h1: S
const @k: [i64; 5] = [72623859790382856, -2, 3, 1234567890123, 5]
extern func @malloc(i64) -> ptr
extern func @calloc(i64, i64) -> ptr
extern func @free(ptr)
"""
_WIDTHS = {"i1": 1, "i8": 1, "b8": 1, "i12": 2, "i16": 2, "b16": 2, "i24": 3, "i32": 4, "b32": 4, "f32": 4}
_WIDTHS |= {"i64": 8, "b64": 8, "f64": 8}
_COMMON = ["i32", "i32", "i32", "i8", "i16", "i64"]
_FIELDS = {
    "a": "i32",
    "b.x": "i16",
    "b.y": "i8",
    "c": "i64",
    "d[#4]": "i32",
    "e[#2].x": "i16",
    "e[#2].y": "i8",
}
_WHOLES = {"b": "Pair", "d": "[i32; 4]", "e[#2]": "Pair", "e": "[Pair; 2]"}


def _as_place(pointer):
    return f"(*{pointer}: S)" if pointer[0] != "$" else pointer


class _Function:
    def __init__(self, rng, slots, callees, is_main):
        self.rng, self.slots, self.callees = rng, slots, callees
        self.lines, self.count, self.counters, self.exits = [], 0, [], []
        self.types = rng.choice([_COMMON, _COMMON + list(_WIDTHS), ["i32"], ["i8", "i8", "i16"]])
        self.recent = []
        # A tame object is reached only by its name; the others may be reached in any way.
        self.tame = ["$t0", "$t1", "@h1"]
        self.shared = ["%x", "%y", "@g0", "@g1", "@h0", "$l0", "$l1", "%heap"]
        self.shared = rng.sample(self.shared, rng.randint(2, len(self.shared)))
        self.lasting = [name for name in self.shared if is_main or name[0] == "@" or name in ("%x", "%y")]
        self.objects = rng.sample([*self.tame, *self.shared, "%q"], rng.randint(2, 5))

    def emit(self, line):
        self.lines.append(line)

    def fresh(self, stem="%v"):
        self.count += 1
        return f"{stem}{self.count}"

    def let(self, text, type_=""):
        name = self.fresh()
        self.emit(f"{name}{type_ and ': ' + type_} = {text}")
        return name

    def index(self, base, length):
        rng = self.rng
        if (base[:2] == "$t" and rng.random() < 0.97) or rng.random() < 0.4:
            return str(rng.randrange(length))
        if self.counters and length == 4 and rng.random() < 0.6:
            counter = rng.choice(self.counters)  # 0, 1 or 2
            return rng.choice([counter, self.let(f"add{rng.choice(['', '.nsw', '.nuw'])} {counter}, 1")])
        return self.let(f"and {rng.choice([*self.counters, '%n'])}, {length - 1}")

    def place(self, table):
        base, (path, type_) = self.rng.choice(self.objects), self.rng.choice(list(table.items()))
        for length in (2, 4):
            if f"#{length}" in path:
                path = path.replace(f"#{length}", self.index(base, length))
        root = _as_place(base)
        if self.rng.random() < 0.1:
            root = f"(*{root}.p: S)"
        return f"{root}.{path}", type_

    def address(self, size, base=None):
        rng = self.rng
        base = base or rng.choice(self.objects)
        if size <= 8 and base[:2] != "$t" and rng.random() < 0.25:
            index, stride = self.index(base, 4), rng.choice([4, 8] if size <= 4 else [8])
            if index[0] == "%":
                index = self.let(f"{rng.choice(['sext', 'zext'])} {index}", "i64")
                base = self.let(f"ptradd {base}, {self.let(f'mul {index}, {stride}')}")
                return self.let(f"ptradd {base}, {rng.choice([0, 4, 8])}")
        step = rng.choice([1, size, size, size]) if size <= 8 else rng.choice([1, 4, 8])
        offset = rng.randrange(0, min(DATA - size, rng.choice([8, 16, DATA])) + 1, step)
        return self.let(f"ptradd {base}, {offset}") if offset else base

    def spot(self):
        """A way to read or write a scalar: often one that was used before, or that lies beside it."""
        rng = self.rng
        if self.recent and rng.random() < 0.5:
            return rng.choice(self.recent)
        if rng.random() < 0.4:
            place, type_ = self.place(_FIELDS)
            found = ("place_read", "place_write", place, type_)
        else:
            type_ = rng.choice(self.types)
            found = ("load", "store", self.address(_WIDTHS[type_]), type_)
        self.recent.append(found)
        return found

    def value(self, type_):
        rng, chance = self.rng, self.rng.random()
        if chance < 0.04:
            return self.let("copy poison", type_)
        bits = int(type_[1:])
        if chance < 0.4 or type_[0] == "f":
            number = self.let(f"copy {rng.getrandbits(bits) & ~(1 << 30 | 1 << 62)}", f"i{bits}")
        else:
            number = self.let(f"add {rng.choice([*self.counters, '%n'])}, {rng.randrange(999)}")
            if bits != 32:
                number = self.let(f"{'trunc' if bits < 32 else 'sext'} {number}", f"i{bits}")
        return number if type_[0] == "i" else self.let(f"bitcast {number}", type_)

    def observe(self, value):
        self.emit(f"store {self.let(f'ptradd @log, {8 * next(self.slots) % 4096}')}, {value}")

    def condition(self):
        chooser = self.let(f"xor %n, {self.rng.choice([*self.counters, 0])}")
        return self.let(f"eq {self.let(f'and {chooser}, {1 << self.rng.randrange(4)}')}, 0")

    def block(self, depth, length):
        outside = self.recent[:]
        for _ in range(length):
            kinds = [self.read] * 6 + [self.write] * 5 + [self.update] * 3 + [self.copy] * 2
            kinds += [self.fill, self.whole, self.point, self.call, self.run_of_bytes, self.divide]
            if depth and self.rng.random() < 0.22:
                self.rng.choice([self.branch, self.loop])(depth - 1)
            elif self.exits and self.rng.random() < 0.04:
                rest = self.fresh("b")
                self.emit(f"br {self.condition()}, {self.rng.choice(self.exits)}, {rest}\n{rest}:")
            else:
                self.rng.choice(kinds)()
        self.recent = outside

    def read(self):
        load, _, where, type_ = self.spot()
        self.observe(self.let(f"{load}{'.volatile' * (self.rng.random() < 0.01)} {where}", type_))

    def write(self):
        _, store, where, type_ = self.spot()
        self.emit(f"{store} {where}, {self.value(type_)}")

    def update(self):
        load, store, where, type_ = self.spot()
        value = self.let(f"{load} {where}", type_)
        if type_[0] == "i" and type_ != "i1" and self.rng.random() < 0.8:
            value = self.let(f"add {value}, 3")
        self.emit(f"{store} {where}, {value}")

    def copy(self):
        rng, size = self.rng, self.rng.choice([2, 3, 4, 8, 12, 16, 24, DATA, SIZE])
        if size == SIZE:
            self.emit(f"memcpy {rng.choice(self.objects)}, {rng.choice(self.objects)}, {SIZE}")
        else:
            source = self.address(size, "@k" if rng.random() < 0.15 else None)
            self.emit(f"memmove {self.address(size)}, {source}, {size}")

    def fill(self):
        size = self.rng.choice([1, 4, 7, 8, 16, DATA])
        self.emit(f"memset {self.address(size)}, {self.rng.choice([0, 0, 17, self.value('i8')])}, {size}")

    def whole(self):
        table = dict([self.rng.choice(list(_WHOLES.items()))])
        value = self.let(f"place_read {self.place(table)[0]}")
        self.emit(f"place_write {self.place(table)[0]}, {value}")

    def point(self):
        rng, holder = self.rng, self.rng.choice(self.objects)
        match rng.randrange(4):
            case 0:
                self.emit(f"%q = select {self.condition()}, {rng.choice(self.shared)}, %q")
            case 1:
                self.emit(f"%q: ptr = load {self.let(f'ptradd {holder}, {DATA}')}")
            case 2:
                self.emit(f"%q = copy {rng.choice(self.shared)}")
            case 3:
                self.emit(
                    f"store {self.let(f'ptradd {holder}, {DATA}')}, {rng.choice(self.lasting or ['@g0'])}"
                )

    def call(self):
        if self.callees:
            first, second = self.rng.choice(self.shared), self.rng.choice([*self.shared, "%q"])
            self.emit(f"call {self.rng.choice(self.callees)}({first}, {second}, %n)")

    def run_of_bytes(self):
        """Neighbouring loads, which are stored side by side again or joined into an integer."""
        rng = self.rng
        size, count = rng.choice([(1, 2), (1, 4), (1, 8), (2, 2), (2, 4), (4, 2)])
        source, target = self.address(size * count), self.address(size * count)
        order, joins = rng.sample(range(count), count), rng.random() < 0.4
        is_reversed, whole, waiting = rng.random() < 0.4, None, []
        if rng.random() < 0.3:
            self.emit(f"store {source}, i8 poison")
        for n in order:
            part = self.let(f"load {self.let(f'ptradd {source}, {n * size}')}", f"i{8 * size}")
            if joins:
                shift = 8 * size * (count - 1 - n if is_reversed else n)
                part = self.let(f"shl {self.let(f'zext {part}', 'i64')}, {shift}")
                whole = self.let(f"or {whole}, {part}") if whole else part
            else:
                waiting.append(f"store {self.let(f'ptradd {target}, {n * size}')}, {part}")
            if rng.random() < 0.15:
                rng.choice([self.write, self.read])()
            while waiting and rng.random() < 0.4:
                self.emit(waiting.pop())
        self.lines += waiting
        if whole:
            self.observe(whole)
            for n in order:
                shifted = self.let(f"lshr {whole}, {8 * size * (n if rng.random() < 0.9 else 0)}")
                offset = size * (count - 1 - n if is_reversed else n)
                part = self.let(f"trunc {shifted}", f"i{8 * size}")
                self.emit(f"store {self.let(f'ptradd {target}, {offset}')}, {part}")

    def divide(self):
        """A division, and a load, that are defined only behind their guard."""
        guarded, after = self.fresh("b"), self.fresh("b")
        self.emit(f"br {self.let('ult %n, 4')}, {guarded}, {after}\n{guarded}:")
        self.observe(self.let(f"place_read {_as_place(self.rng.choice(self.shared))}.d[%n]"))
        divisor = self.let(f"zext {self.let('ult %n, 4')}", "i32")
        self.observe(self.let(f"sdiv %n, {divisor}"))
        self.emit(f"jmp {after}\n{after}:")

    def branch(self, depth):
        left, right, join = (self.fresh("b") for _ in range(3))
        self.emit(f"br {self.condition()}, {left}, {right}")
        for label in (left, right):
            self.emit(f"{label}:")
            self.block(depth, self.rng.randint(0, 3))
            self.emit(f"jmp {join}")
        self.emit(f"{join}:")

    def loop(self, depth):
        head, body, done, counter = self.fresh("b"), self.fresh("b"), self.fresh("b"), self.fresh("%i")
        tests_first, limit = self.rng.random() < 0.4, self.rng.choice(["3", self.let("and %n, 3")])
        self.emit(f"{counter}: i32 = copy 0\njmp {head}\n{head}:")
        if tests_first:
            self.emit(f"br {self.let(f'slt {counter}, {limit}')}, {body}, {done}\n{body}:")
        self.counters.append(counter)
        self.exits.append(done)
        self.block(depth, self.rng.randint(1, 5))
        self.counters.pop()
        self.exits.pop()
        self.emit(f"{counter} = add.nsw {counter}, 1")
        self.emit(
            f"jmp {head}" if tests_first else f"br {self.let(f'slt {counter}, {limit}')}, {head}, {done}"
        )
        self.emit(f"{done}:")

    def text(self, name, length):
        rng = self.rng
        for local in ("$t0", "$t1", "$l0", "$l1"):
            self.emit(f"local {local}: S{rng.choice(['', ' frozen'])}")
        self.emit("entry:")
        self.emit("%heap = " + rng.choice([f"call @malloc({SIZE})", f"call @calloc(1, {SIZE})"]))
        self.emit(f"%q = copy {rng.choice(self.shared)}")
        for own in ("$t0", "$t1", "$l0", "$l1", "%heap"):
            self.emit(f"store {self.let(f'ptradd {own}, {DATA}')}, {rng.choice(['@g0', '@g1'])}")
            if rng.random() < 0.6:
                self.emit(f"memcpy {own}, @k, {DATA}")
        self.block(3, length)
        for each in rng.sample(self.objects, 2):
            self.emit(f"memcpy {self.let(f'ptradd @log, {8 * next(self.slots) % 4000}')}, {each}, {DATA}")
            for _ in range(4):
                next(self.slots)
        self.emit("call @free(%heap)\nret")
        return f"func {name}(%x: ptr, %y: ptr, %n: i32) {{\n" + "\n".join(self.lines) + "\n}\n"


def generate(seed):
    rng, slots = random.Random(seed), iter(range(1 << 30))
    text, callees = _HEAD, []
    for name in ("@leaf", "@helper")[: rng.randint(0, 2)]:
        text += "noinline " + _Function(rng, slots, callees[:], False).text(name, rng.randint(1, 4))
        callees.append(name)
    text += "noinline " + _Function(rng, slots, callees, True).text("@body", rng.randint(6, 24))
    first, second = rng.choice(["$a", "@g0", "@g1"]), rng.choice(["$a", "$b", "@g0"])
    setup = "".join(
        f"place_write {_as_place(each)}.p, @g1\n" for each in ("$a", "$b", "@g0", "@g1", "@h0", "@h1")
    )
    return f"""{text}func @main(%n: i32) {{
local $a: S frozen
local $b: S
entry:
{setup}call @body({first}, {second}, %n)
memcpy @g1, $a, {DATA}
ret
}}
"""


def outcome(module, argument):
    """The data of each public global after a run, as its bits and its poison bits."""
    machine = Interpreter(module, Limits())
    pointers = {name: machine.address_of(symbol(name)) for name in ("log", "g0", "g1")}
    machine.call("main", [argument])
    found = {}
    for name, pointer in pointers.items():
        held, _ = machine.locate(pointer, 1)
        size = None if name == "log" else DATA
        found[name] = [int.from_bytes(part[:size], "little") for part in (held.data, held.poison or b"")]
    return found


def check_refines(seed, pipelines, arguments=(0, 3, 6, 13)):
    """Each pipeline must keep every bit that was not poison. Gives the names of the passes that acted."""
    module, acted = irnb.parse(generate(seed)), set()
    expected = [outcome(module, argument) for argument in arguments]
    for pipeline in pipelines:
        trace = irnb.trace(module, pipeline)
        acted |= {step.name for step in trace.steps if step.edits}
        for argument, before in zip(arguments, expected, strict=True):
            for name, (bits, spoiled) in outcome(trace.module, argument).items():
                wrong = (bits ^ before[name][0] | spoiled) & ~before[name][1]
                assert not wrong, (
                    f"seed {seed}, {pipeline}, main({argument}): @{name}+{(wrong.bit_length() - 1) // 8}"
                )
    return acted
