"""Global code motion: pin each floating node in the block where it runs least often.

    float { %k = mul %a, %b }  ...  loop: store %p, %k
    =>
    entry: %k = mul %a, %b  ...  loop: store %p, %k

A node may go anywhere on the dominator path from its inputs (early) to its uses (late). It is
hoisted out of loops where that is expected to pay, and else goes as late as it can. Click,
"Global Code Motion / Global Value Numbering". A node that only a few rare branches need is
copied into each, so that the common path does not compute it for them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from math import fsum
from typing import TypeAlias

from irnb.analysis.frequency import frequencies
from irnb.analysis.loops import loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import DominatorTree, dominator_tree, floating_behind
from irnb.ir.edit.edges import remove_unreachable, split_edge
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Reg
from irnb.passes.base import Log

_RARE = 0.7
_ALL = 1.25  # what the cases of a switch share is not worth a register across it
_CHEAP = {
    *(ops.ADD, ops.SUB, ops.PTRADD, ops.SHL, ops.LSHR, ops.ASHR, ops.AND, ops.OR, ops.XOR),
    *(ops.ZEXT, ops.SEXT, ops.TRUNC, *ops.INT_COMPARISONS),
}
_Uses: TypeAlias = dict[Block, list[tuple[Instr, int]]]  # in each block, the users and operand positions


def pin(func: Function, log: Log) -> None:
    if func.form is not Form.SEA:
        return
    remove_unreachable(func)
    used: set[Instr] = set()
    roots = [arg for block in func.blocks for instr in block.instrs for arg in instr.args]
    nodes = floating_behind(roots, used)
    for node in [node for node in func.floating if node not in used]:
        log.note(node, "unused")
        node.erase()

    _open_loop_exits(func)
    tree = dominator_tree(func)
    placer = _Placer(func, tree, _schedule_early(nodes, func.entry, tree), log)
    for node in reversed(nodes):
        placer.place(node)
    for block in tree.preorder:
        if block in placer.residents:
            _insert(block, placer.residents[block][::-1])
    func.form = Form.SSA


def _open_loop_exits(func: Function) -> None:
    """Give a block to each edge out of a loop where nodes would otherwise have to stay inside."""
    forest = loop_forest(func)
    headers = {loop.header for loop in forest.loops}
    exits = [
        (block, succ)
        for block in func.blocks
        if (loop := forest.innermost[block.id]) is not None and block.terminator.op is ops.BR
        for succ in block.succs
        if succ not in loop and len(succ.preds) > 1
    ]
    for block, succ in exits:
        is_entry = succ in headers and block not in (forest.innermost[succ.id] or ())
        sent = [node for phi in succ.phis if (node := phi.input(block).instr) and node.block is None]
        if is_entry or any(len(node.reg.uses) == 1 for node in sent):
            split_edge(block, succ)


def _schedule_early(nodes: list[Instr], entry: Block, tree: DominatorTree) -> dict[Instr, Block]:
    early: dict[Instr, Block] = {}
    for node in nodes:
        deepest = entry
        for arg in node.args:
            if arg.instr is not None:
                block = arg.instr.block or early[arg.instr]
                if tree.depth[block.id] > tree.depth[deepest.id]:
                    deepest = block
        early[node] = deepest
    return early


class _Placer:
    """Chooses a block for each node, users before their operands."""

    def __init__(self, func: Function, tree: DominatorTree, early: dict[Instr, Block], log: Log) -> None:
        self.func, self.tree, self.early, self.log = func, tree, early, log
        self.forest = loop_forest(func)
        self.home: dict[Instr, Block] = {}
        self.residents: dict[Block, list[Instr]] = defaultdict(list)
        self.copies_left = len(early) + 16

    def place(self, node: Instr) -> None:
        needing = self._blocks_needing(node.reg)
        late = self._common(needing)
        best = self._hoisted(self.early[node], late)
        may_copy = late not in needing and (node.op in _CHEAP or late.terminator.op is ops.SWITCH)
        branches = self._rare_branches(self._uses(node.reg), late, best) if may_copy else []
        if not branches:
            if best is not late and self.log.enabled:
                self.log.note(node, f"hoisted out of a loop, to {best}")
            self._settle(node, best)
            return
        self.log.note(node, f"copied into the {len(branches)} branches that need it")
        self.copies_left -= len(branches)
        self._settle(node, branches[0][0])
        for block, branch in branches[1:]:
            clone = node.copy(self.func, node.args[:], self.func.new_reg(node.type, node.reg.name))
            self.func.add_floating(clone)
            self._settle(clone, block)
            for users in branch.values():
                for user, position in users:
                    user.set_arg(position, clone.reg)

    def _settle(self, node: Instr, block: Block) -> None:
        self.home[node] = block
        self.residents[block].append(node)

    def _blocks_needing(self, reg: Reg) -> set[Block]:
        """A phi uses a value in the predecessor that it comes from."""
        blocks = set()
        for user in reg.uses:
            if type(user) is Phi:
                for position in user.positions_of(reg):
                    blocks.add(user.blocks[position])
            else:
                blocks.add(user.block or self.home[user])
        return blocks

    def _uses(self, reg: Reg) -> _Uses:
        uses: _Uses = {}
        for user in reg.uses:
            for position in user.positions_of(reg):
                block = user.blocks[position] if isinstance(user, Phi) else user.block or self.home[user]
                uses.setdefault(block, []).append((user, position))
        return uses

    def _common(self, blocks: Iterable[Block]) -> Block:
        found, *others = blocks
        for other in others:
            found = self.tree.common(found, other)
        return found

    def _hoisted(self, early: Block, late: Block) -> Block:
        """Step from `late` to just before each loop around it, for as long as `early` allows."""
        tree, best = self.tree, late
        block: Block | None = late
        while block is not None and (loop := self.forest.innermost[block.id]) is not None:
            block = tree.idom[loop.header.id]
            if block is None or tree.depth[block.id] < tree.depth[early.id]:
                break
            frequency = frequencies(self.func)
            if frequency[block.id] < frequency[best.id] and tree.dominates(block, late):
                best = block
        return best

    def _rare_branches(self, uses: _Uses, late: Block, best: Block) -> list[tuple[Block, _Uses]]:
        """A block for the uses under each child of `late`, if together those run much less often."""
        branches: dict[Block, _Uses] = defaultdict(dict)
        for block, users in uses.items():
            branches[self.tree.child_towards(late, block)][block] = users
        homes = [(self._hoisted(child, self._common(branch)), branch) for child, branch in branches.items()]
        frequency = frequencies(self.func)
        cost = fsum(frequency[block.id] for block, _ in homes)
        limit = _ALL if late.terminator.op is ops.SWITCH else _RARE
        pays = cost < limit * frequency[best.id] and len(branches) <= self.copies_left
        return homes if pays else []


def _insert(block: Block, nodes: list[Instr]) -> None:
    """Put each node just before the first instruction that needs it; the rest go at the end."""
    seen: set[Instr] = set()
    for anchor in block.instrs[len(block.phis) :]:
        wanted = anchor.args
        if anchor is block.last and len(seen) < len(nodes):
            tested = {arg.instr for arg in wanted}
            wanted = [node.reg for node in nodes if node not in tested] + wanted
        for node in floating_behind(wanted, seen):
            node.detach()
            block.insert_before(anchor, node)
