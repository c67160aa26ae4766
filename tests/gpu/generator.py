"""Seeded random descriptors, built op by op, with ids that siblings reuse and children shadow.

A wild one may race and diverge at barriers. A race-free one has one result on every target. A tame
one is race-free, and keeps rounded floats away from branches, so that a tolerance means something.
A divergent one has barriers and returns anywhere, and one result where threads run in lockstep.
"""

import math
import random

import numpy as np

from irnb import gpu
from irnb.gpu import AtomicOp, BinOp, DataType, KernelBody, KernelOp, LiteralValue, MemoryClass, UnOp
from irnb.gpu import BindingVisibility as Visibility
from irnb.gpu import KernelOpKind as Kind
from irnb.gpu.arithmetic import BOOL, F32, I32, PRIMITIVES, U32
from irnb.gpu.typecheck import COMPARISONS, SHIFTS

GROUPS, ROW = 2, 4  # a race-free thread owns a row of each output
EDGES = {
    U32: [0, 1, 2, 3, 4, 7, 8, 31, 32, 33, 255, 2**31 - 1, 2**31, 2**32 - 1],
    I32: [0, 1, -1, 2, -2, 4, 7, -7, 31, 32, 33, 2**31 - 1, -(2**31)],
    F32: [0.0, 1.0, -1.0, 0.5, 2.5, -1.5, 3.5, 7.25, -0.0, 0.1, 1e-40,
          2.0**31, 2.0**32, -1e20, 3e38, math.inf, -math.inf, math.nan],
    BOOL: [False, True],
}  # fmt: skip
ROUNDED = "rounded"  # the type, in a tame kernel, of a float that may be off in its last bits
IN_U, IN_I, IN_F, OUT_U, OUT_I, OUT_F, TOTALS, PAIRS, TABLE, SCALE, TILE, SPARE = range(12)


def literal(type_, value):
    return getattr(LiteralValue, type_)(value)


class Generator:
    def __init__(self, seed, race_free=False, tame=False, small=False, divergent=False):
        self.rng, self.tame, self.race_free = random.Random(seed), tame, race_free or tame
        self.divergent = divergent or not self.race_free
        self.size = self.rng.choice([(1, 1, 1), (4, 1, 1), (3, 2, 1), (2, 2, 2), (40, 1, 1)])
        self.threads = math.prod(self.size)
        rows = self.threads * GROUPS * ROW - 3  # the last thread's row is partly out of range
        read, both, memory = Visibility.READ_ONLY, Visibility.READ_WRITE, MemoryClass
        table = [
            (U32, None, memory.GLOBAL, read, 13),
            (I32, 9, memory.GLOBAL, read, 9), (F32, None, memory.GLOBAL, read, 11),
            (U32, None, memory.GLOBAL, both, rows), (I32, rows, memory.GLOBAL, both, rows),
            (F32, None, memory.GLOBAL, both, rows),
            (I32, 5, memory.GLOBAL, both, 5), (DataType.VEC3_U32, None, memory.GLOBAL, read, 12),
            (I32, 6, memory.CONSTANT, read, 6), (U32, 7, memory.UNIFORM, read, 7),
            (U32, self.threads, memory.SHARED, both, 0), (F32, 4, memory.SCRATCH, both, 0),
        ]  # fmt: skip
        self.slots = [gpu.BindingSlot(n, *row[:4], f"b{n}") for n, row in enumerate(table)]
        self.buffers = {
            slot.name: [self.number(slot.element_type.scalar) for _ in range(row[4])]
            for slot, row in zip(self.slots, table, strict=True)
            if row[4]
        }
        self.total_op = self.rng.choice(list(AtomicOp)[:6])
        self.body, self.values, self.cells, self.loops, self.next_id = KernelBody(), {}, {}, {}, 0
        self.local, self.row = self.own_indices()
        self.pinned = set(self.values)
        self.statements(self.rng.randint(*(1, 3) if small else (4, 12)), small, uniform=True)
        for slot in self.rng.sample([OUT_U, OUT_I, OUT_F], 1 if small else 3):
            self.store(slot)
        layout = gpu.BindingLayout(self.slots)
        self.kernel = gpu.KernelDescriptor(f"random{seed}", layout, gpu.Dispatch(self.size), self.body)

    def number(self, type_):
        return self.rng.choice(EDGES[type_][:8] if self.tame and type_ is F32 else EDGES[type_])

    def op(self, kind, operands, type_=None, detail=None):
        result = None
        if type_ is not None:
            result, self.next_id = self.next_id, self.next_id + 1
            self.values[result] = type_
        self.body.ops.append(KernelOp(kind, list(operands), result, detail))
        return result

    def literal(self, type_, value):
        self.body.literals.append(literal(type_, value))
        return self.op(Kind.LITERAL, [len(self.body.literals) - 1], type_)

    def binary(self, op, a, b, type_=U32):
        return self.op(Kind.BIN_OP, [a, b], type_, op)

    def scaled(self, a, factor, b):
        return self.binary(BinOp.ADD, self.binary(BinOp.MUL, a, self.literal(U32, factor)), b)

    def own_indices(self):
        x, y, z = (self.op(Kind.LOCAL_INVOCATION_ID, [axis], U32) for axis in range(3))
        local = self.scaled(self.scaled(z, self.size[1], y), self.size[0], x)
        thread = self.scaled(self.op(Kind.WORKGROUP_ID, [0], U32), self.threads, local)
        return local, self.binary(BinOp.MUL, thread, self.literal(U32, ROW))

    def value(self, type_, depth=2):
        rng = self.rng
        known = [id_ for id_, each in self.values.items() if each == type_]
        roll = rng.random()
        if known and roll < (0.35 if depth else 0.7):
            return rng.choice(known[-8:] if rng.random() < 0.7 else known)
        if type_ is ROUNDED:
            return self.rounded(depth)
        if not depth or roll < 0.5:
            return self.literal(type_, self.number(type_))
        return rng.choice([self.operator] * 4 + [self.read] * 2 + [self.other])(type_, depth - 1)

    def rounded(self, depth):
        if not depth:
            return self.value(F32, 1)
        a, op = (
            self.value(ROUNDED, depth - 1),
            self.rng.choice(
                [BinOp.ADD, BinOp.SUB, BinOp.MUL, BinOp.DIV, UnOp.SIN, UnOp.COS, UnOp.SQRT, None]
            ),
        )
        positive = self.binary(BinOp.MAX, self.value(F32, 1), self.literal(F32, 0.5), F32)
        if isinstance(op, UnOp):
            return self.op(Kind.UN_OP, [positive], ROUNDED, op)
        return (
            self.binary(op, a, positive, ROUNDED)
            if op
            else self.op(Kind.FMA, [a, positive, self.value(F32, 0)], ROUNDED)
        )

    def operator(self, type_, depth):
        choices = [
            (op, each)
            for op, row in PRIMITIVES.items()
            for each in row
            if (BOOL if op in COMPARISONS else each) is type_
        ]
        if self.tame and type_ is F32:
            choices = [
                (op, F32)
                for op in (
                    BinOp.MIN,
                    BinOp.MAX,
                    UnOp.ABS,
                    UnOp.NEGATE,
                    UnOp.FLOOR,
                    UnOp.CEIL,
                    UnOp.ROUND,
                    UnOp.TRUNC,
                )
            ]
        op, operand = self.rng.choice(choices)
        if isinstance(op, UnOp):
            return self.op(Kind.UN_OP, [self.value(operand, depth)], type_, op)
        second = self.rng.choice([U32, I32]) if op in SHIFTS else operand
        return self.binary(op, self.value(operand, depth), self.value(second, depth), type_)

    def other(self, type_, depth):
        match self.rng.randrange(5):
            case 0:
                return self.op(Kind.SELECT, [self.value(each, depth) for each in (BOOL, type_, type_)], type_)
            case 1:
                return self.op(Kind.COPY, [self.value(type_, depth)], type_)
            case 2 if type_ is F32 and not self.tame:
                return self.op(Kind.FMA, [self.value(F32, depth) for _ in range(3)], F32)
            case 2 | 3 if type_ is U32:
                kind, operands = self.rng.choice([
                    (Kind.GLOBAL_INVOCATION_ID, [self.rng.randrange(3)]),
                    (Kind.BUFFER_LENGTH, [self.rng.randrange(11)]),
                    (Kind.SUBGROUP_LOCAL_ID, []), (Kind.SUBGROUP_SIZE, []),
                ])  # fmt: skip
                return self.op(kind, operands, U32)
        source = (
            self.small(self.rng.choice([U32, I32]))
            if self.tame and type_ is F32
            else self.value(self.rng.choice(list(EDGES)), depth)
        )
        return self.op(Kind.CAST, [source], type_, type_)

    def small(self, type_=U32, mask=7):
        if self.rng.random() < 0.5:
            return self.literal(type_, self.rng.randint(0, mask))
        return self.binary(BinOp.BIT_AND, self.value(type_, 1), self.literal(type_, mask), type_)

    def index(self, slot):
        roll = self.rng.random()
        if slot in (OUT_U, OUT_I, OUT_F) and (self.race_free or roll < 0.4):
            return (
                self.row
                if self.rng.random() < 0.6
                else self.binary(BinOp.ADD, self.row, self.small(mask=ROW - 1))
            )
        if slot == TILE and (self.race_free or roll < 0.4):
            return self.local
        type_ = self.rng.choice([U32, U32, I32])
        return self.value(type_, 1) if roll > 0.85 else self.small(type_, self.rng.choice([1, 15]))

    def read(self, type_, _):
        names = [
            (kind, name)
            for kind, named in ((Kind.LOOP_CARRIER, self.cells), (Kind.LOOP_INDEX, self.loops))
            for name in named
            if named[name] is type_
        ]
        if names and self.rng.random() < 0.6:
            kind, name = self.rng.choice(names)
            return self.op(kind, [], type_, name)
        slots = {
            U32: [IN_U, OUT_U, OUT_U, PAIRS, SCALE, TILE],
            I32: [IN_I, OUT_I, OUT_I, TABLE],
            F32: [IN_F] + [OUT_F] * (not self.tame),
        }
        return self.load(self.rng.choice(slots[type_])) if type_ in slots else self.operator(BOOL, 1)

    def load(self, slot, index=None):
        kind = {TABLE: Kind.LOAD_CONSTANT, SCALE: Kind.LOAD_CONSTANT, TILE: Kind.LOAD_SHARED}.get(
            slot, Kind.LOAD_GLOBAL
        )
        index = self.index(slot) if index is None else index
        return self.op(
            kind,
            [slot, index],
            self.slots[slot].element_type.scalar,
            self.rng.randrange(3) if slot == PAIRS else None,
        )

    def store(self, slot):
        type_ = ROUNDED if self.tame and slot == OUT_F else self.slots[slot].element_type
        self.op(
            Kind.STORE_SHARED if slot == TILE else Kind.STORE_GLOBAL,
            [slot, self.index(slot), self.value(type_, 3)],
        )

    def atomic(self):
        slot = self.rng.choice([TOTALS, OUT_U, OUT_I, TILE])
        in_any_order = self.race_free and slot == TOTALS
        op, type_ = (
            self.total_op if in_any_order else self.rng.choice(list(AtomicOp)),
            self.slots[slot].element_type,
        )
        operands = [
            slot,
            self.index(slot),
            *(self.value(type_, 1) for _ in range(1 + (op is AtomicOp.COMPARE_EXCHANGE))),
        ]
        unread = in_any_order or (self.tame and op is AtomicOp.COMPARE_EXCHANGE)  # wgpu cannot, in SPIR-V
        self.op(Kind.ATOMIC, operands, None if unread else type_, op)

    def child(self, depth, uniform, loop=None, leave=False):
        outer = self.body, self.values, self.cells, self.loops, self.next_id
        self.body, self.values, self.cells, self.loops = (
            KernelBody(),
            dict(self.values),
            dict(self.cells),
            self.loops | (loop or {}),
        )
        self.statements(self.rng.randint(0, 3), depth + 1, uniform)
        if leave:
            self.op(Kind.RETURN, [])
        if shadowed := [id_ for id_ in outer[1] if id_ not in self.pinned and self.rng.random() < 0.05][:1]:
            self.next_id, fresh = shadowed[0], self.next_id
            self.literal(U32, 5)
            self.next_id = fresh
            self.store(OUT_U)
        made = self.body
        self.body, self.values, self.cells, self.loops, self.next_id = outer
        self.body.child_bodies.append(made)
        return len(self.body.child_bodies) - 1

    def statements(self, count, depth, uniform):
        for _ in range(count):
            self.statement(self.rng.randrange(14 if depth < 3 else 9), depth, uniform)

    def statement(self, choice, depth, uniform):
        rng = self.rng
        match choice:
            case 0 | 1 | 2:
                self.store(rng.choice([OUT_U, OUT_I, OUT_F, TILE]))
            case 3:
                self.atomic()
            case 4 | 5 if self.cells:
                name = rng.choice(list(self.cells))
                self.op(Kind.LOOP_CARRIER_END, [self.value(self.cells[name])], None, name)
            case 4 | 5 | 6:
                name, type_ = rng.choice("abc"), rng.choice(list(EDGES))
                self.op(Kind.LOOP_CARRIER_INIT, [self.value(type_, 1)], None, name)
                self.cells[name] = type_
            case 7 if uniform or self.divergent:  # every thread reads another's word
                index = self.small()
                self.op(Kind.BARRIER, [])
                self.load(TILE, index)
                self.op(Kind.BARRIER, [], None, gpu.MemoryOrdering.SEQ_CST)
            case 9 | 10:
                condition, leave = self.value(BOOL), rng.random() < 0.15 and self.divergent
                arms = [
                    self.child(depth, False, leave=leave),
                    *(self.child(depth, False) for _ in range(choice - 9)),
                ]
                self.op(Kind.IF_THEN if choice == 9 else Kind.IF_THEN_ELSE, [condition, *arms])
            case 11 | 12:
                type_, name, constant = rng.choice([U32, I32]), rng.choice("ij"), rng.random() < 0.6
                low = self.literal(type_, rng.randint(-2 * (type_ is I32), 2))
                high = self.literal(type_, rng.randint(0, 5)) if constant else self.small(type_, 3)
                self.op(
                    Kind.FOR_LOOP,
                    [low, high, self.child(depth, uniform and constant, {name: type_})],
                    None,
                    name,
                )
            case 13:
                self.op(rng.choice([Kind.BLOCK, Kind.REGION]), [self.child(depth, uniform)])
            case _:
                self.value(rng.choice(list(EDGES)))


def differences(got, expected, tolerance=0.0):
    """The buffers that differ. With no tolerance floats have the same bits, except that any NaN will do."""
    names = []
    for name, b in expected.items():
        a = got[name]
        same = a.view(np.uint32) == b.view(np.uint32)
        if a.dtype.kind == "f":
            same |= np.isnan(a) & np.isnan(b)
            same |= np.isclose(a, b, rtol=tolerance, atol=tolerance) if tolerance else False
        if not same.all():
            names.append(name)
    return names


def check_passes(seed, small=False):
    """Each step of `run_all` verifies and keeps the buffers. Gives the names of those that were busy."""
    case = Generator(seed, race_free=seed % 2, small=small)
    expected = gpu.run(case.kernel, case.buffers, GROUPS).buffers
    trace = gpu.trace(case.kernel)  # which verifies after every step
    changed = [step for step in trace.steps if step.changes]
    for step in changed:
        assert not differences(gpu.run(step.module, case.buffers, GROUPS).buffers, expected), (
            seed,
            step.name,
        )
    return {step.name for step in changed}


def check_targets(seed, targets, tolerance=0.0):
    """A race-free kernel, optimized for odd seeds, agrees with the simulator."""
    case = Generator(seed, race_free=True, tame=bool(tolerance))
    reference = gpu.simulate(case.kernel, case.buffers, GROUPS)
    assert not reference.races and not reference.divergent_barriers, seed
    kernel = gpu.run_all(case.kernel) if seed % 2 else case.kernel
    for target in targets:
        got = gpu.run(kernel, case.buffers, GROUPS, target=target).buffers
        assert not differences(got, reference.buffers, tolerance), (seed, target)
