"""How every value varies from thread to thread, without running the kernel.

A value is a sum of terms: a product of symbols, times a coefficient for each thread of a workgroup.
A symbol stands for what is not known here, such as a workgroup's id, a parameter or a loop's trip.

    global_id.y * n + global_id.x   =   8·group.y·n  +  [0,0,..,1,1,..]·n  +  8·group.x  +  [0,1,..,0,1,..]

So `i * 32` and `i << 5` are one form, and `tid % 32` or a swizzle, which depend on the thread alone,
are computed outright. Sums and products are exact. Division and masking of a symbolic value are taken
as in the first workgroup, and a run-time divisor or a clamp is taken not to split a warp.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import Final, TypeAlias

import numpy as np

from irnb.gpu import lanes, warps
from irnb.gpu.analyses.uniformity import Level, Uniformity
from irnb.gpu.descriptor import BinOp, DataType, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.lanes import DTYPES, Array
from irnb.gpu.shapes import ARITHMETIC, BLOCKS, IDS, IFS, LOADS, SHAPES, WARP
from irnb.gpu.tree import Body, Node, Tree
from irnb.gpu.typecheck import INTEGERS

Form: TypeAlias = "dict[tuple[int, ...], Array]"  # u32 coefficients; the term () is always there

FAR: Final = 1 << 34  # the stride that a symbol is given, beyond any that is known
_MAX_THREADS, _MAX_TERMS, _MAX_FACTORS = 1024, 24, 4
_SUMS: dict[object, int] = {BinOp.ADD: 1, BinOp.WRAPPING_ADD: 1, BinOp.SUB: -1, BinOp.WRAPPING_SUB: -1}


def _constant(value: int) -> Form:
    return {(): np.array([value & 0xFFFFFFFF], np.uint32)}


def _sum(a: Form, b: Form) -> Form:
    total = {term: a[term] + b[term] if term in a and term in b else each for term, each in (a | b).items()}
    return {term: each for term, each in total.items() if not term or each.any()}


def _product(a: Form, b: Form) -> Form:
    total = _constant(0)
    for term, each in a.items():
        total = _sum(total, {tuple(sorted(term + other)): each * factor for other, factor in b.items()})
    return total


class Affine:
    def __init__(self, tree: Tree, uniformity: Uniformity) -> None:
        self.tree, self.uniformity = tree, uniformity
        self.threads = min(tree.threads, _MAX_THREADS)
        self.forms: dict[Node, Form] = {}
        self.active: dict[Node, Array] = {}  # the threads that may run a node, as far as their ids tell
        self._thread = np.arange(self.threads)
        self._returned = np.zeros(self.threads, np.bool_)
        self._may_hold: dict[Node, Array] = {}
        self._wild: set[int] = set()  # the symbols that may differ within a warp
        self._uneven: set[int] = set()  # and those that may differ from warp to warp
        self._symbols: dict[Hashable, int] = {}
        self._writes: dict[Node, list[Node]] = defaultdict(list)
        for node in tree.body.walk():
            if node.kind is Kind.LOOP_CARRIER_END:
                self._writes[node.owner].append(node)
        self._in_step = {
            carrier: all(map(self._steps_evenly, writes)) for carrier, writes in self._writes.items()
        }
        with np.errstate(all="ignore"):
            everyone = np.ones(self.threads, np.bool_)
            self._body(tree.body, everyone, everyone)

    def words(self, access: Node, across_warps: bool = False) -> Array | None:
        """The word that each thread touches, up to what a warp has in common, or None if it is unknown.

        A stride that is known only at run time comes out as `FAR` or more. `across_warps` leaves out
        only what the whole workgroup has in common.
        """
        form, buffer = self.forms[access.args[0]], access.buffer
        if self._is_wild(form) or (across_warps and any(self._uneven.intersection(term) for term in form)):
            return None
        index = np.broadcast_to(form[()].view(np.int32), self.threads).astype(np.int64)
        active = self.active[access]
        if len(form) == 1 and (inside := active & (index >= 0) & (index < (buffer.count or FAR))).any():
            active = inside
        is_common = (lambda each: (each == each[0]).all()) if across_warps else self._is_even
        uneven = [each for term, each in sorted(form.items()) if term and not is_common(each)]
        for rank, each in enumerate(uneven, 1):
            index += each.view(np.int32).astype(np.int64) % (1 << 16) * rank**3 * FAR
        words = (index + (1 << 32)) * buffer.width + access.number
        return np.where(active, words, warps.IDLE)

    def split(self, access: Node) -> tuple[Hashable, int]:
        """The word as a base and an offset. Accesses with equal bases lie their offsets apart."""
        form = self.forms[access.args[0]]
        first = form[()][:1]
        parts = _sum(form, {(): -first})
        base = frozenset(
            (term, np.broadcast_to(each, self.threads).tobytes()) for term, each in parts.items()
        )
        return base, int(first.view(np.int32)[0]) * access.buffer.width + access.number

    def _body(self, body: Body, active: Array, certain: Array) -> None:
        """The `active` threads may get here, and the `certain` ones do, unless they have returned."""
        for node in body.nodes:
            self.active[node] = active
            if node.kind is Kind.RETURN:
                self._returned |= certain
            if SHAPES[node.kind].gives_value:
                form = self._value(node)
                if len(form) > _MAX_TERMS or max(map(len, form)) > _MAX_FACTORS:
                    form = self._opaque(node)
                self.forms[node] = form
                if node.type is DataType.BOOL:
                    self._note_condition(node, form)
            for arm, child in enumerate(node.bodies):
                taken = active & self._may_take(node.args[0], arm) if node.kind in IFS else active
                decided = node.kind in BLOCKS or (node.kind in IFS and len(self.forms[node.args[0]]) == 1)
                self._body(child, taken if taken.any() else active, certain & taken & decided)
            if node.bodies and (staying := active & ~self._returned).any():
                active = staying

    def _note_condition(self, node: Node, form: Form) -> None:
        self._may_hold[node] = form[()] != 0 if len(form) == 1 else np.ones(1, np.bool_)
        if node.detail in (BinOp.AND, BinOp.BIT_AND):
            self._may_hold[node] = self._may_hold[node.args[0]] & self._may_hold[node.args[1]]

    def _may_take(self, condition: Node, arm: int) -> Array:
        if not arm:
            return self._may_hold[condition]
        return ~self._may_hold[condition] | (len(self.forms[condition]) > 1)

    def _symbol(self, key: Hashable, wild: bool = False) -> Form:
        number = self._symbols.setdefault(key, len(self._symbols))
        if wild:
            self._wild.add(number)
        if isinstance(key, Node) and self.uniformity.of(key) is Level.DIVERGENT:
            self._uneven.add(number)
        return _constant(0) | {(number,): np.ones(1, np.uint32)}

    def _is_even(self, coefficients: Array) -> bool:
        """Whether they are the same throughout each warp."""
        return len(coefficients) == 1 or bool((coefficients == coefficients[self._thread & -WARP]).all())

    def _is_wild(self, form: Form) -> bool:
        return any(not self._wild.isdisjoint(term) for term in form)

    def _is_flat(self, form: Form) -> bool:
        return not self._is_wild(form) and all(map(self._is_even, form.values()))

    def _opaque(self, node: Node) -> Form:
        return self._symbol(node, not all(self._is_flat(self.forms[arg]) for arg in node.args))

    def _value(self, node: Node) -> Form:
        match node.kind:
            case Kind.LITERAL:
                return _constant(node.number)
            case kind if kind in ARITHMETIC:
                return self._arithmetic(node, [self.forms[arg] for arg in node.args])
            case kind if kind in IDS:
                return self._id(node)
            case Kind.SUBGROUP_SIZE:
                return _constant(WARP)
            case Kind.SUBGROUP_LOCAL_ID:
                return {(): (self._thread % WARP).astype(np.uint32)}
            case Kind.BUFFER_LENGTH:
                return _constant(node.buffer.count) if node.buffer.count else self._symbol(node.buffer)
            case Kind.LOOP_INDEX:
                return _sum(self.forms[node.owner.args[0]], self._symbol((node.owner, "trip")))
            case Kind.LOOP_CARRIER:
                return self._carried(node)
            case kind if kind in LOADS:
                if not node.buffer.writable and node.args[0].is_literal:  # a parameter, read many times
                    return self._symbol((node.buffer, node.args[0].number, node.number))
                return self._opaque(node)
        return self._symbol(node, wild=self.threads > 1)

    def _id(self, node: Node) -> Form:
        local: Form = {(): lanes.coordinates(self._thread, self.tree.size)[node.number]}
        group = self._symbol(node.number)
        if node.kind is Kind.GLOBAL_INVOCATION_ID:
            return _sum(_product(group, _constant(self.tree.size[node.number])), local)
        return group if node.kind is Kind.WORKGROUP_ID else local

    def _carried(self, read: Node) -> Form:
        start = self.forms[read.owner.args[0]]
        if read.owner not in self._in_step:
            return start
        if self._in_step[read.owner] and read.type in INTEGERS:
            return _sum(start, self._symbol((read, "steps")))
        return self._symbol(read, wild=self.uniformity.of(read) is Level.DIVERGENT)

    def _steps_evenly(self, write: Node) -> bool:
        """Whether it is `x += step` with one step for all threads, as in a grid-stride loop."""
        value = write.args[0]
        orders = (value.args, value.args[::-1]) if value.detail is BinOp.ADD else (value.args,)
        return value.detail in _SUMS and any(
            old.link is write.owner
            and all(
                self.uniformity.of(each) < Level.DIVERGENT
                for each in (step, *self.uniformity.deciders(write))
            )
            for old, step in orders
        )

    def _computed(self, node: Node, args: list[Form]) -> Form:
        """The result if every symbol were 0."""
        pairs = zip(node.args, args, strict=True)
        arrays = [
            f[()] != 0 if arg.type is DataType.BOOL else f[()].view(DTYPES[arg.type]) for arg, f in pairs
        ]
        result = lanes.compute(node, arrays)
        return {(): result.astype(np.uint32) if node.type is DataType.BOOL else result.view(np.uint32)}

    def _arithmetic(self, node: Node, args: list[Form]) -> Form:
        if all(len(arg) == 1 for arg in args):
            return self._computed(node, args)
        if node.kind is Kind.SELECT and len(args[0]) == 1 and node.type in INTEGERS:
            difference = _sum(args[1], _product(args[2], _constant(-1)))
            return _sum(args[2], _product(args[0], difference))
        if any(each.type not in INTEGERS for each in (node, *node.args)):
            return self._opaque(node)
        op, a, b = node.detail, args[0], args[-1]
        if node.kind in (Kind.COPY, Kind.CAST):
            return a
        if op in (UnOp.NEGATE, UnOp.BIT_NOT):
            return _sum(_product(a, _constant(-1)), _constant(-1 if op is UnOp.BIT_NOT else 0))
        if op in _SUMS:
            return _sum(a, _product(b, _constant(_SUMS[op])))
        if op is BinOp.MUL:
            return _product(a, b)
        if op is BinOp.SHL:
            factor: Form = {(): np.uint32(1) << (b[()] & np.uint32(31))}
            return _product(a, factor if len(b) == 1 else self._symbol((node, "2**n"), not self._is_flat(b)))
        return self._approximate(node, a, b) if isinstance(op, BinOp) else self._opaque(node)

    def _approximate(self, node: Node, a: Form, b: Form) -> Form:
        op, common = node.detail, self._symbol((node, "common"))
        if self._is_flat(a) and op not in (BinOp.DIV, BinOp.MOD, BinOp.SHR):
            a, b = b, a
        if self._is_flat(a) and self._is_flat(b):
            return self._opaque(node)
        if self._is_flat(b) and (
            op in (BinOp.MIN, BinOp.MAX) or (len(b) > 1 and op in (BinOp.MOD, BinOp.BIT_AND))
        ):
            return _sum(a, common)
        if not all(self._is_flat(form | _constant(0)) for form in (a, b)):
            return self._opaque(node)
        if len(b) > 1 and op in (BinOp.DIV, BinOp.MOD, BinOp.SHR):
            return self._symbol(node) if op is BinOp.DIV and self._is_flat(b) else self._opaque(node)
        return _sum(self._computed(node, [a, b]), common)
