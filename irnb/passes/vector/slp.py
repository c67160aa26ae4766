"""The SLP vectorizer: where straight code does the same to neighbouring values, do it once to a vector.

    a[0] = b[0] * k;  a[1] = b[1] * k;  a[2] = b[2] * k;  a[3] = b[3] * k
    =>
    a[0..4] = b[0..4] * splat k

A seed is some stores side by side, or the like terms of one integer sum. From it a tree of bundles grows
towards the operands, and replaces the scalars if the target prices it lower. Larsen and Amarasinghe,
"Exploiting Superword Level Parallelism with Multimedia Instruction Sets", worked from the bottom up.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Final, TypeVar

from irnb.analysis.alias import Aliases
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block
from irnb.ir.instructions import Instr
from irnb.ir.types import PTR, VOID, IntType, vector_of
from irnb.ir.values import Value
from irnb.passes.base import Log
from irnb.passes.scalar import dce, fold
from irnb.passes.vector.bundles import Tree, can_sink, source_of
from irnb.passes.vector.costs import CostModel, cost_model, instruction_cost
from irnb.passes.vector.graph import LANE_TYPES

_Item = TypeVar("_Item")

_MIN_TERMS: Final = 4
_MAX_TERMS: Final = 64
_MIN_SAVING: Final = 2
_MIN_GAIN: Final = 1.25  # A vector load must wait for scalar stores to its bytes, so a small gain is none.


def vectorize_blocks(aliases: Aliases, log: Log, costs: CostModel | None = None) -> None:
    """`costs` stands in for those of the module's target."""
    func, version = aliases.func, aliases.func.version
    for block in func.blocks:
        accesses = [i for i in block.instrs if i.op is ops.LOAD or i.op is ops.STORE]
        stores = [i for i in accesses if i.op is ops.STORE and not i.flags and i.args[1].type in LANE_TYPES]
        has_sums = len(accesses) - len(stores) >= _MIN_TERMS
        if len(stores) > 1 or has_sums:
            vectorizer = _BlockVectorizer(block, aliases, costs or cost_model(func.module), log)
            vectorizer.from_stores(stores)
            if has_sums:
                vectorizer.from_sums()
    if func.version != version:
        fold.fold(func, Log())
        dce.eliminate(func, Log())


def _take_groups(
    items: Sequence[_Item], most: int, least: int, take: Callable[[Sequence[_Item]], bool]
) -> None:
    """Offer the longest run first, and then its halves, from each start that has not been taken."""
    start = 0
    while start + least <= len(items):
        lanes = min(most, 1 << (len(items) - start).bit_length() - 1)
        while lanes >= least and not take(items[start : start + lanes]):
            lanes //= 2
        start += lanes if lanes >= least else 1


class _BlockVectorizer:
    def __init__(self, block: Block, aliases: Aliases, costs: CostModel, log: Log) -> None:
        self._aliases, self._costs, self._log = aliases, costs, log
        self._position = {instr: n for n, instr in enumerate(block.instrs)}

    def _lanes(self, value: Value) -> int:
        return self._costs.vector_bytes * 8 // value.type.bits

    def from_stores(self, stores: Iterable[Instr]) -> None:
        arrays: dict[object, dict[int, Instr]] = defaultdict(dict)
        for store in stores:
            span = self._aliases.span_of(store)
            arrays[span.base, span.terms, store.args[1].type][span.offset] = store
        for array in arrays.values():
            size = next(iter(array.values())).args[1].type.bits // 8
            for offset in [
                offset for offset in array if offset - size not in array and offset + size in array
            ]:
                run = [array[offset]]
                while offset + len(run) * size in array:
                    run.append(array[offset + len(run) * size])
                _take_groups(run, self._lanes(run[0].args[1]), 2, self._take_stores)

    def _take_stores(self, stores: Sequence[Instr]) -> bool:
        values, costs = tuple(store.args[1] for store in stores), self._costs
        extra = costs.cost(ops.STORE, VOID, [PTR, vector_of(values[0].type, len(stores))])
        if not any(value.uses and set(stores).issuperset(value.uses) for value in values):
            if sum(instruction_cost(store, costs) for store in stores) < extra + _MIN_SAVING:
                return False  # Only the stores themselves would go.
        if not can_sink(stores, self._position, self._aliases):
            return False
        tree = Tree(values, self._position, self._aliases, stores)
        if not self._pays(tree, stores, extra):
            return False
        last = max(stores, key=self._position.__getitem__)
        self._log.note(last, f"one of {len(stores)} stores side by side, which become a vector")
        Cursor(last).effect(ops.STORE, stores[0].args[0], tree.emit(Cursor(last)))
        self._erase(stores)
        return True

    def from_sums(self) -> None:
        for root in list(self._position):
            if root.op in ops.REDUCTION_BY and isinstance(root.type, IntType) and root.type in LANE_TYPES:
                if not root.erased and not self._is_link(root):
                    self._from_sum(root)

    def _is_link(self, instr: Instr) -> bool:
        """Whether it is only a part of a larger sum."""
        users = instr.reg.uses
        return list(users.values()) == [1] and all(u.op is instr.op and u.block is instr.block for u in users)

    def _from_sum(self, root: Instr) -> None:
        links, terms = [root], list[Value]()
        for link in links:
            for arg in link.args:
                inner = arg.instr if arg.instr in self._position and len(links) < _MAX_TERMS else None
                if inner is not None and inner.op is root.op and self._is_link(inner):
                    links.append(inner)
                else:
                    terms.append(arg)
        if len(terms) < _MIN_TERMS:
            return
        sources = {term: source_of(term, self._aliases) for term in terms}
        alike: dict[object, list[Value]] = defaultdict(list)
        for term in sorted(terms, key=lambda term: sources[term][1]):
            alike[sources[term][0]].append(term)
        at, reduction, count = Cursor(root), ops.REDUCTION_BY[root.op], len(terms)

        def take(group: Sequence[Value]) -> bool:
            tree, costs = Tree(tuple(group), self._position, self._aliases), self._costs
            extra = costs.cost(reduction, root.type, [vector_of(root.type, len(group))]) - (len(group) - 1)
            if not self._pays(tree, (), extra, links):
                return False
            self._log.note(root, f"{len(group)} of its terms are alike, and become a vector")
            for term in group:
                terms.remove(term)
            terms.append(at.value(reduction, tree.emit(at)))
            return True

        for group in alike.values():
            if len(group) >= _MIN_TERMS and (lanes := self._lanes(root.reg)):
                _take_groups(group, 4 * lanes, _MIN_TERMS, take)
        if len(terms) < count:
            root.reg.replace_all_uses(reduce(lambda a, b: at.value(root.op, a, b), terms))
            self._erase([root])

    def _pays(
        self, tree: Tree, replaced: Sequence[Instr], extra: int, also_gone: Iterable[Instr] = ()
    ) -> bool:
        """A scalar that something else uses stays, and so saves nothing."""
        costs, kept = self._costs, set(tree.inputs())
        gone, saved = {*replaced, *also_gone}, list(replaced)
        for instr in sorted(tree.scalars, key=self._position.__getitem__, reverse=True):
            if instr.reg not in kept and gone.issuperset(instr.reg.uses):
                gone.add(instr)
                saved.append(instr)
        before, after = sum(instruction_cost(instr, costs) for instr in saved), tree.cost(costs) + extra
        return before >= max(after + _MIN_SAVING, after * _MIN_GAIN)

    def _erase(self, roots: Iterable[Instr]) -> None:
        """Whatever only they used goes too, so that it is not in the way of the next seed."""
        pending = list(roots)
        while pending:
            instr = pending.pop()
            if not instr.erased and (instr.result is None or (instr.removable and not instr.reg.uses)):
                pending += [arg.instr for arg in instr.args if arg.instr and arg.instr in self._position]
                instr.erase()
