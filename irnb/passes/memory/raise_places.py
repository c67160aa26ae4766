"""Turn whole-value loads and slot arithmetic into places.

    %1: [P; 3] = load $a;  %2 = index_get %1, %i;  %x = field_get %2, 0
    =>
    %x = place_read $a[%i].x

An address becomes a place if it starts from a local or an `inout` or `borrow` parameter, whose
type is known. A place's index must be inside its own array, which address arithmetic does not
promise, so a run-time index is taken only behind a check.
"""

from __future__ import annotations

from dataclasses import dataclass

from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.places import Field, Index, Place, Projection, Subslice
from irnb.ir.types import I64, AggregateType, ArrayType, StructType, Type
from irnb.ir.values import Const, Value, const
from irnb.passes.base import Log

_MAX_ADDITIONS = 64  # additions that are followed back, so that a long chain costs linear time


def raise_places(func: Function, log: Log) -> None:
    _Raiser(func, log).run()


@dataclass(frozen=True, slots=True)
class _Term:
    """`index` times `stride` bytes, where the index is known to be below `bound`.

    Unless a branch has `checked` the index, that follows from its type, and it may be poison.
    """

    index: Value
    stride: int
    bound: int
    checked: bool


class _Raiser:
    def __init__(self, func: Function, log: Log) -> None:
        self.func, self.log, self.layout, self.tree = func, log, func.module.layout, dominator_tree(func)
        self.bases: dict[Value, Type] = {local: local.content for local in func.locals}
        self.bases |= {
            r: p.pointee for r, p in zip(func.params, func.signature.params, strict=True) if p.mode
        }
        self.checks: dict[Value, list[tuple[Block, int]]] = {}  # along the path from the entry
        # The last write before each read of an aggregate, or the block where that is not known.
        self.memory_at: dict[Instr, Instr | Block] = {}
        self.spent: list[Value] = []  # operands that may have lost their last use

    def run(self) -> None:
        at_end: dict[Block, Instr | Block] = {}
        for block in self.tree.preorder:
            memory: Instr | Block = block
            if len(block.preds) == 1:
                memory = at_end[next(iter(block.preds))]
            self._learn(block)
            for instr in block.instrs:
                if instr.op.effect is ops.Effect.WRITES:
                    memory = instr
                if instr.op in (ops.FIELD_GET, ops.INDEX_GET):
                    self._narrow(instr, memory)
                elif instr.op is ops.STORE:
                    self._raise(instr, ops.PLACE_WRITE, instr.args[0], instr.args[1].type)
                elif instr.op is ops.LOAD:
                    self.memory_at[self._raise(instr, ops.PLACE_READ, instr.args[0], instr.type)] = memory
                elif instr.op is ops.PLACE_READ:
                    self.memory_at[instr] = memory
            at_end[block] = memory
        self._sweep()
        self.checks.clear()
        for block in self.tree.preorder:  # the addresses that are left are wanted for themselves
            self._learn(block)
            for instr in block.instrs:
                if instr.op is ops.PTRADD and all(user.op is not ops.PTRADD for user in instr.reg.uses):
                    self._raise(instr, ops.ADDRESS_OF, instr.reg, None)
        self._sweep()

    def _sweep(self) -> None:
        while self.spent:
            value = self.spent.pop()
            if (instr := value.instr) and not value.uses and not instr.erased and instr.removable:
                self.spent += instr.args
                instr.erase()

    def _replace(self, old: Instr, new: PlaceInstr, reason: str) -> None:
        self.log.note(old, reason)
        self.spent += old.args
        if new.block is not None:
            old.replace_with(new.reg)
        else:
            old.replace_with(new)

    # Values

    def _narrow(self, get: Instr, memory: Instr | Block) -> None:
        """Read only the member, rather than take it out of all that was read."""
        read, index = get.args[0].instr, get.args[1]
        if read is None or read not in self.memory_at or read.flags:
            return
        whole = read.type
        assert isinstance(whole, AggregateType)
        place = read.place if isinstance(read, PlaceInstr) else Place(whole)
        if get.op is ops.FIELD_GET:
            assert isinstance(index, Const)
            place, args = Place(place.root, (*place.steps, Field(index.bits))), read.args[:]
        else:
            place, args = Place(place.root, (*place.steps, Index())), [*read.args, index]
        if self.memory_at[read] is memory:
            narrow = PlaceInstr(self.func, ops.PLACE_READ, place, args, get.result)
        elif isinstance(index, Const) and index.bits < len(whole):  # it can be read before the write
            narrow = Cursor(read).place(ops.PLACE_READ, place, args)
        else:
            return
        self.memory_at[narrow] = self.memory_at[read]
        self._replace(get, narrow, "only this member is needed")

    # Addresses

    def _learn(self, block: Block) -> None:
        """Note a bounds check on the only edge into `block`."""
        last = next(iter(block.preds)).terminator if list(block.preds.values()) == [1] else None
        test = last.args[0].instr if last and last.op is ops.BR and last.targets[0] is block else None
        if test is None or test.op not in (ops.ULT, ops.SGE) or not isinstance(limit := test.args[1], Const):
            return
        if test.op is ops.ULT or limit.signed >= 0:
            index, bound = test.args[0], limit.bits if test.op is ops.ULT else 1 << limit.type.bits - 1
            bound = min(bound, self._bound(index, block))
            self.checks.setdefault(index, []).append((block, bound))

    def _bound(self, index: Value, block: Block) -> int:
        """Blocks are asked about in preorder, so a check that is passed by is never needed again."""
        checks = self.checks.get(index, [])
        while checks and not self.tree.dominates(checks[-1][0], block):
            checks.pop()
        return checks[-1][1] if checks else 1 << index.type.bits

    def _raise(self, instr: Instr, op: ops.Op, address: Value, accessed: Type | None) -> Instr:
        """Gives the instruction that stands there afterwards."""
        offset, terms = 0, list[_Term]()
        for _ in range(_MAX_ADDITIONS):
            if address.instr is None or address.instr.op is not ops.PTRADD:
                break
            address, distance = address.instr.args
            if isinstance(distance, Const):
                offset += distance.signed
            elif distance.type is self.layout.intptr:
                terms.insert(0, self._term(distance, instr.parent))
            else:
                return instr
        if op is ops.ADDRESS_OF and not all(term.checked for term in terms):
            return instr  # a poison address does no harm until it is used, but a poison index does
        root = self.bases.get(address)
        found = None if root is None else self._steps(root, offset, terms, accessed)
        if root is None or found is None:
            return instr
        args = [address, *found[1], *instr.args[1 : 2 if op is ops.PLACE_WRITE else 1]]
        raised = PlaceInstr(self.func, op, Place(root, tuple(found[0])), args, instr.result, instr.flags)
        self._replace(instr, raised, "this address is a place")
        return raised

    def _term(self, distance: Value, block: Block) -> _Term:
        index, stride = distance, 1
        if (product := distance.instr) and product.op is ops.MUL and isinstance(product.args[1], Const):
            index, stride = product.args[0], product.args[1].bits
        narrow = index.instr.args[0] if index.instr and index.instr.op is ops.ZEXT else index
        bound = min(self._bound(index, block), self._bound(narrow, block))
        return _Term(narrow, stride, bound, bool(self.checks.get(index) or self.checks.get(narrow)))

    def _steps(
        self, type_: Type, offset: int, terms: list[_Term], accessed: Type | None
    ) -> tuple[list[Projection], list[Value]] | None:
        """The projections and indices that lead to exactly this address, if any do."""
        steps: list[Projection] = []
        indices: list[Value] = []
        while offset or terms or accessed not in (None, type_):
            if not 0 <= offset < self.layout.size(type_):
                return None
            if isinstance(type_, StructType):
                number = self.layout.member_at(type_, offset)
                steps.append(Field(number))
                offset -= self.layout.offset(type_, number)
                type_ = type_.fields[number]
                continue
            if not isinstance(type_, ArrayType):
                return None
            stride = self.layout.size(type_.element)
            first, offset = divmod(offset, stride)
            if isinstance(accessed, ArrayType) and accessed.element is type_.element:
                if offset or terms or first + accessed.length > type_.length:
                    return None
                return [*steps, Subslice(first, first + accessed.length)], indices
            if terms and terms[0].stride == stride and first + terms[0].bound <= type_.length:
                if first > 0:
                    steps.append(Subslice(first, type_.length))
                indices.append(terms.pop(0).index)
            else:
                indices.append(const(I64, first))
            steps.append(Index())
            type_ = type_.element
        return steps, indices
