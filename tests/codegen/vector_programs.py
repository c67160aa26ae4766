"""Seeded programs on vectors that give no poison, and their comparison with the interpreter."""

import math
import random

import numpy as np

import irnb
from irnb.ir import ops
from irnb.ir.types import F32, F64, I1, I8, I16, I32, I64, FloatType, vector_of
from irnb.ir.values import const, const_bits

INTEGERS, FLOATS = (I8, I16, I32, I64), (F32, F64)
LANES = (I1, *INTEGERS, *FLOATS)
REALS = [
    0.0,
    -0.0,
    1.0,
    -1.5,
    0.1,
    100.9,
    255.9,
    40000.5,
    3e9,
    2.0**62,
    1e30,
    1e-40,
    math.inf,
    -math.inf,
    math.nan,
]
SHIFTS = ("lshr", "ashr")
ENGINES = {"x86_64": {"target": "x86_64"}, "aarch64": {"target": "aarch64"}}
if irnb.support.registry.host_target() in ENGINES:
    ENGINES["native"] = {"target": irnb.support.registry.host_target(), "native": True}
HEAD = """func @clobber(%p: ptr, %x: f64) -> f64 {
  %v: <64 x i64> = load volatile %p
  store volatile %p, %v
  ret %x
}
func @f(%in: ptr, %out: ptr) {
entry:
"""


def typings():
    """Each opcode that goes lane by lane, with each choice of lanes for its operands and result."""
    for op in ops.TABLE.values():
        if not op.lanewise:
            continue
        for source in LANES:
            for result in LANES if op.result.variable == "R" else [op.result.fixed or source]:
                operands = [slot.fixed or source for slot in op.operands]
                if not all(map(ops.Slot.admits, (*op.operands, op.result), (*operands, result))):
                    continue
                if op in (ops.TRUNC, ops.ZEXT, ops.SEXT):
                    if result is source or (result.bits < source.bits) != (op is ops.TRUNC):
                        continue
                is_new = source in operands and not (source is I1 and op in (ops.BSWAP, *ops.DIVISIONS))
                if is_new and not (result is I1 and op in (ops.FPTOSI, ops.FPTOUI)):
                    yield op, operands, result


TYPINGS = list(typings())
# These are drawn more often, since patterns combine them.
COMMON = [
    each
    for each in TYPINGS
    if each[0].name in "add sub mul and or xor zext sext trunc select slt folt lshr abs".split()
]


class Program:
    """All its values have one length. Each is loaded, a constant, a splat or a recent result."""

    def __init__(self, seed, length):
        self.rng, self.length = random.Random(seed), length
        self.lines, self.data, self.written = [], bytearray(512), 0
        self.made = {lane: [] for lane in LANES}
        self.block = "entry"

    def define(self, type_, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name}: {type_} = {text}")
        return name

    def vector(self, lane, text):
        return self.define(vector_of(lane, self.length), text)

    def number(self, lane):
        rng = self.rng
        if isinstance(lane, FloatType):
            return const(lane, rng.choice(REALS) if rng.random() < 0.6 else rng.uniform(-300, 300))
        top = 1 << (lane.bits - 1)
        edges = [0, 1, 2, 8, 16, -1, -2, top, top - 1, top + 1, 127, 255, 0xFFFF, rng.getrandbits(8)]
        return const_bits(lane, rng.choice(edges) if rng.random() < 0.5 else rng.getrandbits(64))

    def load(self, lane, count=0):
        """A vector is aligned only as its lanes are."""
        size = lane.bits // 8
        self.data += bytes(-len(self.data) % size)
        address = self.define("ptr", f"ptradd %in, {len(self.data)}")
        for _ in range(count + 1):
            self.data += self.number(lane).bits.to_bytes(size, "little")
        return self.define(vector_of(lane, count) if count else lane, f"load {address}")

    def scalar(self, lane):
        return self.define(I1, f"slt {self.load(I8)}, 0") if lane is I1 else self.load(lane)

    def constant(self, lane, draw=None):
        draw = draw or (lambda: self.number(lane))
        lanes = [draw()] * self.length if self.rng.random() < 0.6 else [draw() for _ in range(self.length)]
        return f"{vector_of(lane, self.length)} <{', '.join(map(str, lanes))}>"

    def operand(self, lane):
        rng, choice = self.rng, self.rng.random()
        if choice < 0.35 and self.made[lane]:
            return rng.choice(self.made[lane][-rng.choice((1, 2, 30)) :])
        if choice < 0.45:
            return self.constant(lane)
        if choice < 0.52:
            return self.vector(lane, f"splat {self.scalar(lane)}")
        if choice < 0.7 and lane in INTEGERS[1:]:
            narrow = rng.choice(INTEGERS[: INTEGERS.index(lane)][-2:])
            return self.vector(lane, f"{rng.choice(('sext', 'zext'))} {self.operand(narrow)}")
        if lane is I1:
            compared = rng.choice(INTEGERS)
            return self.vector(
                I1, f"{rng.choice(('slt', 'ule', 'ne'))} {self.load(compared, self.length)}, 1"
            )
        return self.load(lane, self.length)

    def shift_count(self, lane):
        choice = self.rng.random()
        if choice < 0.6:
            return self.constant(lane, lambda: const(lane, self.rng.randrange(lane.bits)))
        if choice < 0.8:
            return self.vector(
                lane, f"splat {self.define(lane, f'and {self.scalar(lane)}, {lane.bits - 1}')}"
            )
        return self.vector(lane, f"and {self.operand(lane)}, {lane.bits - 1}")

    def without_nan(self, value, lane):
        if lane not in FLOATS:
            return value
        return self.vector(lane, f"select {self.vector(I1, f'funo {value}, {value}')}, 7.0, {value}")

    def lanewise(self, op, lanes, result):
        args, lane = [self.operand(each) for each in lanes], lanes[-1]
        if op in (ops.SHL, ops.LSHR, ops.ASHR):
            args[1] = self.shift_count(lane)
        elif op in ops.DIVISIONS:
            args[1] = self.vector(lane, f"or {self.vector(lane, f'lshr {args[1]}, 1')}, 1")
        elif op in (ops.FPTOSI, ops.FPTOUI):
            limit = 2.0 ** (result.bits - 1 if op is ops.FPTOSI else result.bits)
            size = self.vector(lane, f"fabs {args[0]}")
            fits = self.vector(I1, f"folt {size}, {limit}")
            args = [self.vector(lane, f"select {fits}, {args[0] if op is ops.FPTOSI else size}, 3.5")]
        elif op is ops.SELECT and self.rng.random() < 0.2:
            args[0] = self.scalar(I1)
        elif op is ops.SELECT and lane in FLOATS and self.rng.random() < 0.5:  # a minimum or maximum
            args[0] = self.vector(I1, f"{self.rng.choice(('folt', 'fogt', 'fuge'))} {args[1]}, {args[2]}")
        return self.keep(result, f"{op} {', '.join(args)}")

    def keep(self, lane, text):
        self.made[lane].append(name := self.vector(lane, text))
        return name, lane

    def picks(self, size):
        """Random ones, and the regular ones that have instructions of their own."""
        rng, count = self.rng, self.length
        start, group = rng.randrange(size), rng.choice((1, 2, 4))
        rule = rng.choice(
            [
                lambda n: rng.randrange(2 * size),
                lambda n: rng.randrange(size),
                lambda n: start,
                lambda n: start + n,
                lambda n: size - 1 - n,
                lambda n: 2 * n + start % 2,
                lambda n: 3 * n + start % 3,
                lambda n: n ^ (2 * group - 1),
                lambda n: n // 2 + n % 2 * size + start % 2 * size // 2,
                lambda n: n + size * rng.randrange(2),
                lambda n: n - n % 2 + start % 2 + n % 2 * size,
                lambda n: n + size * (n // group % 2),
            ]
        )
        return ", ".join(str(rule(n) % (2 * size)) for n in range(count))

    def across_lanes(self, lane):
        rng, length, value = self.rng, self.length, self.operand(lane)
        kind = rng.choice(("shuffle", "shuffle", "resize", "insert", "extract", "reduce", "bitcast"))
        if kind == "resize" and lane is not I1:
            size = rng.choice((2, 4, 8, 16, 2 * length, 3 * length))
            return self.keep(
                lane, f"shuffle {self.load(lane, size)}, {self.load(lane, size)}, <{self.picks(size)}>"
            )
        if kind == "insert":
            start = value if rng.random() < 0.7 else f"{vector_of(lane, length)} poison"
            for n in [rng.randrange(length)] if start is value else range(length):
                start = self.vector(lane, f"insert {start}, {self.scalar(lane)}, {n}")
            return self.keep(lane, f"copy {start}")
        if kind == "extract":
            return self.keep(lane, f"splat {self.define(lane, f'extract {value}, {rng.randrange(length)}')}")
        if kind == "reduce":
            op = rng.choice([op for op in ops.REDUCTIONS if bool(op.flags) == (lane in FLOATS)])
            return self.keep(lane, f"splat {self.define(lane, f'{op} {value}')}")
        if kind == "bitcast":
            bits = length * lane.bits
            others = [vector_of(each, bits // each.bits) for each in INTEGERS if bits % each.bits == 0]
            other = rng.choice(others + [f"i{bits}"] * 3 if bits <= 64 else others or [vector_of(I1, bits)])
            changed = self.define(
                other, f"add {self.define(other, f'bitcast {self.without_nan(value, lane)}')}, 1"
            )
            return self.keep(lane, f"bitcast {changed}")
        return self.keep(lane, f"shuffle {value}, {self.operand(lane)}, <{self.picks(length)}>")

    def extended(self, narrow, wide, how):
        rng = self.rng
        if rng.random() < 0.1:
            return self.constant(
                wide, lambda: const(wide, rng.choice((-129, -128, -1, 1, 127, 128, 255, 256)))
            )
        how = how if rng.random() < 0.9 else rng.choice(("sext", "zext"))
        if rng.random() < 0.1:
            return self.vector(wide, f"splat {self.define(wide, f'{how} {self.scalar(narrow)}')}")
        value = self.vector(wide, f"{how} {self.operand(narrow)}")
        extra = rng.choice(("lshr {}, 2", "ashr {}, 1", "and {}, 127", "xor {}, 1", *["" for _ in range(12)]))
        return self.vector(wide, extra.format(value)) if extra else value

    def term(self, narrow, wide, how):
        """Arithmetic on narrow numbers, as C does it in wider ones."""
        a, b = (self.extended(narrow, wide, how) for _ in range(2))
        kind = self.rng.choice(("add", "sub", "mul", "difference", "select", "count", "plain"))
        if kind == "mul" and self.rng.random() < 0.3 and wide.bits > 16:
            factors = (self.extended(I8, I16, how) for _ in range(2))
            return self.vector(wide, f"{how} {self.vector(I16, 'mul ' + ', '.join(factors))}")
        if kind == "difference":
            return self.vector(wide, f"abs {self.vector(wide, f'sub {a}, {b}')}")
        if kind in ("select", "count"):
            return self.vector(
                wide,
                f"zext {self.operand(I1)}" if kind == "count" else f"select {self.operand(I1)}, {a}, {b}",
            )
        return a if kind == "plain" else self.vector(wide, f"{kind} {a}, {b}")

    def idiom(self):
        """An average or a saturation, and now and then something that only looks like one."""
        rng, narrow, how = self.rng, self.rng.choice((I8, I16)), self.rng.choice(("sext", "zext"))
        wide = rng.choice(INTEGERS[INTEGERS.index(narrow) + 1 :])
        a, b = (self.extended(narrow, wide, how) for _ in range(2))
        if rng.random() < 0.2:
            total = self.vector(wide, f"add {self.vector(wide, f'add {a}, {b}')}, {rng.choice((1, 1, 1, 2))}")
            return self.keep(narrow, f"trunc {self.vector(wide, f'lshr {total}, 1')}")
        x = (
            self.vector(wide, f"{rng.choice(('add', 'sub', 'mul'))} {a}, {b}")
            if rng.random() < 0.7
            else self.load(wide, self.length)
        )
        low = -(1 << (narrow.bits - 1)) if (how == "sext") == (rng.random() < 0.8) else 0
        low, high = (each + rng.choice((-1, 1, *[0] * 12)) for each in (low, low + narrow.mask))
        steps = [f"smax {{}}, {low}", f"{rng.choice(('smin', 'smin', 'umin'))} {{}}, {high}"]
        rng.shuffle(steps)
        clamped = self.vector(wide, steps[0].format(x))
        if rng.random() < 0.3:
            test, limit = ("sgt", high) if "smax" in steps[0] else ("slt", low)
            clamped = self.vector(
                wide, f"select {self.vector(I1, f'{test} {x}, {limit}')}, {limit}, {clamped}"
            )
        elif rng.random() < 0.7:
            clamped = self.vector(wide, steps[1].format(clamped))
        return self.keep(narrow, f"trunc {clamped}")

    def narrow_idiom(self):
        """Those of the vectorizer, which has already moved each `trunc` as early as it can."""
        rng, lane, wide = self.rng, *self.rng.choice(((I8, I16), (I16, I32), (I32, I64)))
        a, b = self.operand(lane), self.operand(lane)
        kind, number = rng.choice(("high", "high", "add", "sub", "clamp", "range")), self.number(lane).bits
        if kind == "high":
            x, y = (self.extended(lane, wide, rng.choice(("sext", "zext"))) for _ in range(2))
            product = self.vector(wide, f"mul {x}, {rng.choice((y, number))}")
            count = lane.bits + rng.choice((-1, 0, 0, 1, 3, lane.bits - 1))
            return self.keep(lane, f"trunc {self.vector(wide, f'{rng.choice(SHIFTS)} {product}, {count}')}")
        if kind == "clamp":
            x, low = self.load(wide, self.length), rng.choice((0, -(1 << (lane.bits - 1))))
            cut = self.vector(lane, f"trunc {self.vector(wide, f'smin {x}, {low + lane.mask}')}")
            return self.keep(
                lane, f"select {self.vector(I1, f'slt {x}, {low}')}, {low + rng.choice((0, 0, 1))}, {cut}"
            )
        if kind == "range":
            moved = self.vector(lane, f"add {a}, {self.constant(lane)}")
            test = self.vector(I1, f"{rng.choice(('ult', 'ule', 'ugt', 'uge'))} {moved}, {number}")
            arms = [self.vector(lane, f"{rng.choice(('add', 'or', 'xor'))} {b}, {number}"), b]
            return self.keep(lane, f"select {test}, {', '.join(rng.sample(arms, 2))}")
        limit = f"umin {a}, {self.vector(lane, f'xor {b}, -1')}" if kind == "add" else f"umax {a}, {b}"
        return self.keep(lane, f"{kind} {self.vector(lane, limit)}, {rng.choice((a, b, b))}")

    def records(self):
        """Some fields of an array of records are read, and all those of another are written."""
        rng, length, lane, stride = self.rng, self.length, self.rng.choice(LANES[1:]), self.rng.randint(2, 4)
        whole, fields = self.load(lane, stride * length), []
        for _ in range(4):
            picks = ", ".join(map(str, range(rng.randrange(stride), stride * length, stride)))
            field = (
                self.keep(lane, f"shuffle {whole}, poison, <{picks}>")[0]
                if rng.random() < 0.7
                else self.operand(lane)
            )
            fields.append(self.without_nan(field, lane))
        picks = ", ".join(map(str, range(2 * length)))
        low, high = (
            self.define(vector_of(lane, 2 * length), f"shuffle {a}, {b}, <{picks}>")
            for a, b in (fields[:2], fields[2:])
        )
        picks = ", ".join(str(field * length + n) for n in range(length) for field in range(stride))
        self.write(
            self.define(vector_of(lane, stride * length), f"shuffle {low}, {high}, <{picks}>"),
            lane,
            stride * length,
        )

    def summing_loop(self):
        rng, narrow, how = self.rng, self.rng.choice(INTEGERS[:3]), self.rng.choice(("sext", "zext"))
        wide = rng.choice(INTEGERS[INTEGERS.index(narrow) + 1 :])
        first, (before, start) = self.operand(wide), self.begin_loop()
        total = phi = self.vector(wide, "")
        for _ in range(rng.randint(1, 3)):
            total = self.vector(
                wide, f"{rng.choice(('add', 'add', 'sub'))} {total}, {self.term(narrow, wide, how)}"
            )
        self.lines[start + 1] += f"phi [{before}: {first}], [{self.block}: {total}]"
        self.end_loop(before, start)
        if rng.random() < 0.1:  # its lanes matter after all
            self.store(phi, wide)
        self.store(self.vector(wide, f"splat {self.define(wide, f'reduce_add {total}')}"), wide)

    def store(self, value, lane):
        if lane is I1:
            lane = self.rng.choice(INTEGERS)
            value = self.vector(lane, f"{self.rng.choice(('sext', 'zext'))} {value}")
        self.write(self.without_nan(value, lane), lane, self.length)

    def write(self, value, lane, count):
        self.written += -self.written % (lane.bits // 8)
        self.lines.append(f"store {self.define('ptr', f'ptradd %out, {self.written}')}, {value}")
        self.written += (count + 1) * lane.bits // 8

    def statements(self, count):
        rng = self.rng
        for _ in range(count):
            choice = rng.random()
            if choice < 0.05:
                self.define(F64, "call @clobber(%in, 1.0)")
                continue
            if choice < 0.3:
                made = self.across_lanes(rng.choice(LANES))
            else:
                made = self.lanewise(*rng.choice(COMMON if choice < 0.7 else TYPINGS))
            if rng.random() < 0.6:
                self.store(*made)

    def begin_loop(self):
        """Gives the block before it, and the line of its counter, which its other phis are to follow."""
        before, self.block = self.block, f"loop{len(self.lines)}"
        self.lines += [f"jmp {self.block}", f"{self.block}:"]
        self.define(I32, "")
        return before, len(self.lines) - 1

    def end_loop(self, before, start):
        further, after = self.define(I32, f"add %v{start}, 1"), f"after.{self.block}"
        self.lines[start] += f"phi [{before}: 0], [{self.block}: {further}]"
        self.lines += [f"br {self.define(I1, f'ult {further}, 3')}, {self.block}, {after}", f"{after}:"]
        self.block = after

    def loop(self, count):
        """Its phis pass values round in cycles, which the allocator must break."""
        lanes = self.rng.choices(LANES, k=2) * self.rng.randint(1, 5)
        firsts = [self.operand(lane) for lane in lanes]
        before, start = self.begin_loop()
        phis = [self.keep(lane, "")[0] for lane in lanes]
        self.statements(count)
        for n, lane in enumerate(lanes):
            again = phis[n - 2] if n >= 2 or self.rng.random() < 0.5 else self.operand(lane)
            self.lines[start + 1 + n] += f"phi [{before}: {firsts[n]}], [{self.block}: {again}]"
        self.end_loop(before, start)
        for phi, lane in zip(phis, lanes, strict=True):
            self.store(phi, lane)

    def text(self):
        return HEAD + "\n".join(self.lines) + "\nret\n}"

    def mismatches(self, registers=None):
        """The engines on which it writes other bytes than on the interpreter."""
        module, outputs = irnb.parse(self.text()), {}
        compiled = {name: irnb.compile(module, name, registers=registers) for name in ("x86_64", "aarch64")}
        for engine, options in {"interp": None, **ENGINES}.items():
            data, out = np.frombuffer(self.data, np.uint8).copy(), np.zeros(self.written + 1, np.uint8)
            if options is None:
                irnb.run(module, "f", data, out)
            else:
                compiled[options["target"]].run("f", data, out, native="native" in options)
            outputs[engine] = out
        differing = {engine: np.flatnonzero(out != outputs["interp"]) for engine, out in outputs.items()}
        return [f"{engine} at byte {where[0]}" for engine, where in differing.items() if len(where)]


def each_operation(seed, length, typings=TYPINGS):
    program = Program(seed, length)
    for typing in typings:
        program.store(*program.lanewise(*typing))
        program.made[typing[2]].clear()
    return program


def mixed(seed, length):
    program = Program(seed, length)
    program.statements(8)
    program.loop(10)
    program.statements(8)
    return program


def idioms(seed, length, count=5):
    program = Program(seed, length)
    for _ in range(count):
        program.store(*program.idiom())
        program.store(*program.narrow_idiom())
        program.records()
        program.summing_loop()
    return program
