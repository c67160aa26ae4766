"""Split struct and array values into their scalars, for the back end and the sea writer.

It is no pass of its own, since it leaves `pack` and `leaf` around calls, which only the back end takes.
A vector stays whole, for `scalarize` to judge, except where it is passed, returned or a member of something.
"""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import I64, MAX_BITS, AggregateType, ArrayType, StructType, Type, VectorType
from irnb.ir.values import Const, Poison, Value, VectorConst, poison


def split_aggregates(func: Function) -> None:
    involved = [instr for block in reverse_postorder(func) for instr in block.instrs if _is_involved(instr)]
    if involved:
        _Splitter(func).run([instr for instr in involved if _needs_splitting(instr)])


def _is_involved(instr: Instr) -> bool:
    for arg in instr.args:
        if not arg.type.bits:
            return True
    return instr.result is not None and not instr.result.type.bits


def _needs_splitting(instr: Instr) -> bool:
    values = [instr.result, *instr.args] if instr.result else instr.args
    return instr.op in (ops.CALL, ops.RET) or not all(_stays_whole(value.type) for value in values)


def _stays_whole(type_: Type) -> bool:
    return type_.bits > 0 or isinstance(type_, VectorType)


def _leaf_range(whole: Type, number: int) -> slice:
    assert isinstance(whole, AggregateType)
    size = whole.member(number).leaves
    start = sum(f.leaves for f in whole.fields[:number]) if isinstance(whole, StructType) else number * size
    return slice(start, start + size)


class _Splitter:
    def __init__(self, func: Function) -> None:
        self.func, self.layout = func, func.module.layout
        self.parts: dict[Value, list[Value]] = {}

    def run(self, involved: list[Instr]) -> None:
        start = Cursor(self.func.entry.instrs[0])
        for param in self.func.params:
            self._take_apart(start, param)
        # Scalars are replaced last, because `parts` may hold one that is itself on its way out.
        scalars: list[tuple[Instr, Value]] = []
        for instr in involved:
            parts = self._split(Cursor(instr), instr)
            if parts is not None and instr.result is not None:
                self.parts[instr.result] = parts
                if _stays_whole(instr.type):
                    scalars.append((instr, parts[0] if instr.type.bits else Cursor(instr).vector(parts)))
        for instr in involved:
            if isinstance(instr, Phi):
                for pred, value in instr.inputs:
                    for part, source in zip(self.parts[instr.reg], self._leaves(value), strict=True):
                        assert isinstance(part.instr, Phi)
                        part.instr.add_input(pred, source)
        for instr, value in reversed(scalars):
            instr.reg.replace_all_uses(value)
        for instr in involved:
            if instr.op not in (ops.CALL, ops.RET):
                instr.erase()

    def _types(self, type_: Type) -> list[Type]:
        return [leaf for _, leaf in self.layout.leaves(type_)]

    def _leaves(self, value: Value) -> list[Value]:
        if value.type.bits:
            return [value]
        if isinstance(value, Poison):
            return [poison(leaf) for leaf in self._types(value.type)]
        if isinstance(value, VectorConst):
            return list(value.lanes)
        if value not in self.parts:  # a vector, whose lanes are extracted right after it is made
            assert value.instr is not None
            after = value.instr.next
            while isinstance(after, Phi):
                after = after.next
            assert after is not None
            self.parts[value] = Cursor(after, value.instr.location).lanes(value)
        return self.parts[value]

    def _take_apart(self, at: Cursor, whole: Value) -> None:
        if not whole.type.bits:
            users, leaves = list(whole.uses or ()), enumerate(self._types(whole.type))
            self.parts[whole] = [at.value(ops.LEAF, whole, n, MAX_BITS, type=leaf) for n, leaf in leaves]
            if isinstance(whole.type, VectorType) and users:
                rebuilt = at.vector(self.parts[whole])
                self.parts[rebuilt] = self.parts[whole]
                for user in users:
                    user.substitute(whole, rebuilt)

    def _load(self, at: Cursor, address: Value, type_: Type, flags: int = 0) -> list[Value]:
        leaves = self.layout.leaves(type_)
        return [at.make(ops.LOAD, [at.offset(address, offset)], leaf, flags) for offset, leaf in leaves]

    def _store(self, at: Cursor, address: Value, value: Value, flags: int = 0) -> None:
        for (offset, _), part in zip(self.layout.leaves(value.type), self._leaves(value), strict=True):
            at.effect(ops.STORE, at.offset(address, offset), part, flags=flags)

    def _split(self, at: Cursor, instr: Instr) -> list[Value] | None:
        args = instr.args
        match instr.op:
            case ops.PHI:
                return [at.phi(leaf).reg for leaf in self._types(instr.type)]
            case ops.COPY | ops.FREEZE:
                return [at.value(instr.op, part) for part in self._leaves(args[0])]
            case ops.SELECT:
                pairs = zip(self._leaves(args[1]), self._leaves(args[2]), strict=True)
                return [at.value(ops.SELECT, args[0], a, b) for a, b in pairs]
            case ops.LOAD:
                return self._load(at, args[0], instr.type, instr.flags)
            case ops.STORE:
                self._store(at, args[0], args[1], instr.flags)
            case ops.INSERTVALUE:
                assert isinstance(args[2], Const)
                parts = self._leaves(args[0])[:]
                parts[_leaf_range(instr.type, args[2].bits)] = self._leaves(args[1])
                return parts
            case ops.FIELD_GET | ops.INDEX_GET:
                return self._member(at, args[0], args[1], instr.type)
            case _:
                for position, arg in enumerate(args):
                    if not arg.type.bits:
                        instr.set_arg(position, at.make(ops.PACK, self._leaves(arg)[:], arg.type))
                if instr.result is not None and instr.next is not None:
                    self._take_apart(Cursor(instr.next), instr.result)
        return None

    def _member(self, at: Cursor, whole: Value, index: Value, member: Type) -> list[Value]:
        assert isinstance(whole.type, AggregateType)
        if isinstance(index, Const) and index.bits < len(whole.type):
            return self._leaves(whole)[_leaf_range(whole.type, index.bits)]
        assert isinstance(whole.type, ArrayType)  # registers cannot be indexed, so it goes by memory
        spilled = self.func.new_local(whole.type, "indexed")
        self._store(at, spilled, whole)
        distance = at.value(ops.MUL, at.resize(index, I64), self.layout.size(member))
        return self._load(at, at.value(ops.PTRADD, spilled, distance), member)
