"""Partial redundancy elimination: compute a value only on the way into a join where it is not yet known.

    left: %p = mul %a, 7    join: %x = phi [left: %a], [right: %b];  %q = mul %x, 7
    =>
    right: %q.1 = mul %b, 7    join: %q = phi [left: %p], [right: %q.1]

No path gains work, and the code does not grow. `gcm` already shares computations with the same operands,
so this pass is for those whose operands are chosen by phis, and for divisions, which `gcm` may not move.
`forward` does the same for loads. VanDrunen and Hosking, "Value-Based Partial Redundancy Elimination",
in the one-block form of LLVM's GVN.
"""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.checks.dominance import DominatorTree, dominator_tree, reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable, split_edge
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Reg, Value
from irnb.passes.base import Log

_MAX_PREDS = 4
_MAX_USERS = 16  # of an operand, among which a computation is looked for
_COSTLY = {ops.MUL, ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV, ops.FSQRT, ops.SITOFP, ops.UITOFP, *ops.DIVISIONS}
# A phi takes a register, so a sum is not worth one around a loop. Addresses and tests are nearly free.
_CHEAP = {ops.ADD, ops.SUB, ops.AND, ops.OR, ops.XOR, ops.LSHR, ops.ASHR}


def eliminate_partial_redundancies(func: Function, log: Log) -> None:
    joins = [block for block in func.blocks if 1 < len(block.preds) <= _MAX_PREDS]
    if not any(instr.op in _COSTLY or instr.op in _CHEAP for block in joins for instr in block.instrs):
        return
    remove_unreachable(func)
    tree = dominator_tree(func)
    # The block that is put on an edge goes by its source, whose end it shares, in questions of dominance.
    edges: dict[Block, Block] = {}
    for block in reverse_postorder(func):
        if 1 < len(block.preds) <= _MAX_PREDS:
            _visit(block, tree, edges, log)


def _visit(block: Block, tree: DominatorTree, edges: dict[Block, Block], log: Log) -> None:
    is_header = any(tree.dominates(block, pred) for pred in block.preds)
    is_certain = True  # that the instruction runs, once the block is entered
    for instr in block.instrs:
        op = instr.op
        is_certain = is_certain and op is not ops.CALL and not instr.flags & ops.VOLATILE
        if not (op in _COSTLY or (op in _CHEAP and not is_header)) or not (op.pure or is_certain):
            continue
        own = [arg.instr for arg in instr.args if arg.instr is not None and arg.instr.block is block]
        if not all(isinstance(source, Phi) for source in own) or (op.pure and not own):
            continue
        known = {pred: _available(instr, pred, tree, edges) for pred in block.preds}
        lacking = [pred for pred, value in known.items() if value is None]
        if len(lacking) > 1 or any(not _can_insert(edges.get(pred, pred), block, tree) for pred in lacking):
            continue
        log.note(
            instr,
            f"is needed only when coming from {lacking[0]}" if lacking else "is known on every way here",
        )
        inputs = [(pred, value) for pred, value in known.items() if value is not None]
        for pred in lacking:
            end = pred
            if len(pred.succs) > 1:
                edges[end := split_edge(pred, block)] = pred
            at = Cursor(end.terminator, instr.location)
            inputs.append((end, at.make(op, _on_edge(instr, end), instr.type, instr.flags, instr.reg.name)))
        instr.replace_with(Cursor(block, instr.location).phi(instr.type, inputs, instr.reg.name).reg)


def _on_edge(instr: Instr, pred: Block) -> list[Value]:
    """Its operands, as they are at the end of `pred`."""
    return [
        arg.instr.input(pred) if isinstance(arg.instr, Phi) and arg.instr.block is instr.block else arg
        for arg in instr.args
    ]


def _available(instr: Instr, pred: Block, tree: DominatorTree, edges: dict[Block, Block]) -> Value | None:
    """A register that holds what `instr` would give, at the end of `pred`."""
    args = _on_edge(instr, pred)
    reg = min((arg for arg in args if isinstance(arg, Reg)), key=lambda arg: len(arg.uses), default=None)
    for other in reg.uses if reg is not None and len(reg.uses) <= _MAX_USERS else ():
        if (
            other.op is not instr.op
            or other is instr
            or other.type is not instr.type
            or other.flags & ~instr.flags
        ):
            continue
        if other.args == args or (instr.op.swapped is instr.op and other.args == args[::-1]):
            home = other.parent
            if home is pred or (home not in edges and tree.dominates(home, edges.get(pred, pred))):
                return other.reg
    return None


def _can_insert(pred: Block, block: Block, tree: DominatorTree) -> bool:
    return pred.terminator.op is not ops.SWITCH and not tree.dominates(block, pred)
