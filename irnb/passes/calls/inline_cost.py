"""How large a callee would be at one call, once its constant arguments have decided what they can.

    func @element(%i) { if (%i > 0) ...ten instructions... else ...three... }
    =>
    at `call @element(-1)`, three instructions

It walks the blocks that can still run, as LLVM's inline cost analysis does.
"""

from __future__ import annotations

from collections import defaultdict

from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.function import Block, Function, analysis
from irnb.ir.instructions import Call, Instr, Phi
from irnb.ir.semantics.evaluate import result_given
from irnb.ir.values import Const, Value

FREE = (ops.PHI, ops.JMP, ops.RET, ops.COPY, ops.TRUNC, ops.UNREACHABLE, ops.ASSUME)


def size_at(call: Call, callee: Function) -> int:
    constants = tuple(arg if isinstance(arg, Const) else None for arg in call.args[1:])
    sizes = _sizes(callee)
    if constants not in sizes:
        known = {param: arg for param, arg in zip(callee.params, constants, strict=True) if arg is not None}
        sizes[constants] = _size_given(callee, dict(known.items()))
    return sizes[constants]


@analysis
def _sizes(func: Function) -> dict[tuple[Const | None, ...], int]:
    """What has been worked out since the function last changed."""
    return {}


def _size_given(func: Function, known: dict[Value, Value]) -> int:
    size, passed = 0, set[Block]()
    sources: dict[Block, list[Block]] = defaultdict(list, {func.entry: []})  # the edges that can run
    for block in reverse_postorder(func):
        is_header = not passed.issuperset(block.preds)
        passed.add(block)
        if block not in sources:
            continue
        for instr in block.instrs[:-1]:
            if isinstance(instr, Phi):
                inputs = {known.get(value, value) for value in map(instr.input, sources[block])}
                value = instr.result if is_header or len(inputs) > 1 else inputs.pop()
            else:
                args = [known.get(arg, arg) for arg in instr.args]
                value = result_given(instr, args) if instr.op.meaning else None
            if isinstance(value, Const):
                known[instr.reg] = value
            else:
                size += _cost(instr)
        last = block.terminator
        chooser = known.get(last.args[0], last.args[0]) if last.args and last.targets else None
        succs = [last.target_for(chooser.bits)] if isinstance(chooser, Const) else block.succs
        size += len(succs) // 2
        for succ in succs:
            sources[succ].append(block)
    return size


def _cost(instr: Instr) -> int:
    if instr.op is ops.CALL:
        return len(instr.args)
    is_field = instr.op is ops.PTRADD and isinstance(instr.args[1], Const)  # which is part of an access
    return 0 if is_field or instr.op in FREE or instr.op is ops.PTRTOINT else 1
