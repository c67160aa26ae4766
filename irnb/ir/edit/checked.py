"""The edits of the graph as `irnb.ir` publishes them.

Each checks its arguments, and then makes the very edit that the built-in passes make. If it raises an
error, it has changed nothing.
"""

from __future__ import annotations

from collections.abc import Iterable

from irnb.ir.edit import edges, inlining
from irnb.ir.edit.arguments import require, require_block, require_body, require_placed, require_ssa
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.regions import unrepaired
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Call, Instr, Phi
from irnb.support.diagnostics import Error
from irnb.support.names import spell


def split_edge(pred: Block, succ: Block, name: str = "") -> Block:
    """Put a new, empty block on the way from `pred` to `succ`."""
    _require_edge(pred, succ, "split_edge")
    return edges.split_edge(pred, succ, name)


def merge_edges(preds: Iterable[Block], succ: Block, name: str = "") -> Block:
    """Lead these predecessors to `succ` through one new block. For a loop's entries, that is a preheader."""
    sources = list(dict.fromkeys(require(preds, Iterable, "merge_edges", "a list of blocks")))
    for pred in sources:
        _require_edge(pred, succ, "merge_edges")
    if not sources:
        raise Error("merge_edges needs at least one predecessor")
    return edges.merge_edges(sources, succ, name or f"to.{succ.name}")


def split_block(first: Instr, name: str = "") -> Block:
    """Start a new block at `first`, and give it. The old block ends with a jump there."""
    block = require_placed(first, "split_block").parent
    if isinstance(first, Phi):
        raise Error(f"the phi {first.result} must stay in {block}", first.location, "split after the phis")
    for succ in block.succs:
        _require_edge(block, succ, "split_block")
    rest = edges.split_block(first, name)
    Cursor(block, first.location).jump(rest)
    return rest


def jump_instead(block: Block, target: Block) -> None:
    """End `block` with a jump to one of its successors, and drop its other edges."""
    _require_edge(block, target, "jump_instead")
    for succ in block.succs:
        _require_edge(block, succ, "jump_instead")
    edges.jump_instead(block, target)


def remove_unreachable(func: Function) -> list[Block]:
    """Remove the blocks that no path from the entry leads to, and give them."""
    require_repaired(require_body(func, "remove_unreachable"), "remove_unreachable")
    for block in func.blocks:
        for succ in block.succs:
            _require_edge(block, succ, "remove_unreachable")
    return edges.remove_unreachable(func)


def can_inline(call: Instr) -> bool:
    """Whether an instruction is a call that `inline_call` takes."""
    return isinstance(require(call, Instr, "can_inline", "an instruction"), Call) and not _obstacle(call)


def inline_call(call: Instr) -> None:
    """Put a copy of the callee's body in place of a call."""
    require_placed(call, "inline_call")
    if obstacle := _obstacle(call):
        raise Error(f"this cannot be inlined: {obstacle}", call.location, "ask can_inline first")
    assert isinstance(call, Call) and call.callee is not None
    caller, callee = call.func, call.callee
    for func in (caller, callee):
        require_repaired(require_ssa(func, "inline_call"), "inline_call")
    inlining.inline_call(call, callee.copy(callee.module) if callee is caller else callee)


def require_repaired(func: Function, user: str) -> None:
    if unrepaired(func):
        raise Error(f"{user} cannot work on @{spell(func.name)} between clone_blocks and repair_ssa")


def _obstacle(call: Instr) -> str:
    if not isinstance(call, Call) or call.block is None:
        return "it is not a call in the function"
    if call.callee is None:
        return "the callee is not known, or is called with another type"
    if call.callee.is_external:
        return "the callee's body is not in this module"
    return inlining.obstacle_to_copying(call.callee)


def _require_edge(pred: Block, succ: Block, user: str) -> None:
    require_block(succ, user, require_block(pred, user).func)
    if pred not in succ.preds:
        hint = f"it leads to {', '.join(map(str, pred.succs)) or 'no block'}"
        raise Error(f"{user} needs an edge from {pred} to {succ}, and there is none", hint=hint)
    for phi in succ.phis:
        if pred not in phi.blocks:
            hint = "add one with add_input, or after clone_blocks with repair_ssa"
            raise Error(f"{user} needs {phi.result} to have an input from {pred}", phi.location, hint)
