"""The verifier of the machine IR: its blocks, each instruction's operands, and its registers.

Whether an allocation puts each value where it is looked for is for `regalloc/checker.py` to say.
"""

from __future__ import annotations

from collections.abc import Iterator

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, FIRST_VIRTUAL, MBlock, MFunction
from irnb.codegen.mir.printer import Printer
from irnb.codegen.mir.shapes import mismatch
from irnb.support.diagnostics import Diagnostic
from irnb.support.names import spell

_SUCCESSORS = {mir.JUMP: 1, mir.BRANCH: 2, mir.RETURN: 0, mir.TAIL_CALL: 0, mir.TRAP: 0}


def verify_machine(func: MFunction, printer: Printer, is_allocated: bool) -> list[Diagnostic]:
    """Every violation; an empty list when the function is sound."""
    blocks = set(func.blocks)
    found = [(block, problem) for block in func.blocks for problem in _in_structure(block, blocks)]
    if not found:
        for block in func.blocks:
            found += [(block, problem) for problem in _in_operands(block, func, printer, is_allocated)]
    if not found and not is_allocated:
        found += _in_definitions(func, printer)
    return [Diagnostic(f"in @{spell(func.name)}, {printer.label(block)}: {text}") for block, text in found]


def _in_structure(block: MBlock, blocks: set[MBlock]) -> Iterator[str]:
    if not block.instrs or not block.instrs[-1].op.is_terminator:
        yield "the block has no terminator"
        return
    *body, last = block.instrs
    yield from (f"{instr.op} stands before the block's end" for instr in body if instr.op.is_terminator)
    if len(block.succs) != _SUCCESSORS.get(last.op, max(1, len(block.succs))):
        yield f"{last.op} cannot have {len(block.succs)} successors"
    yield from (f"{succ} is not a block of this function" for succ in block.succs if succ not in blocks)


def _in_operands(block: MBlock, func: MFunction, printer: Printer, is_allocated: bool) -> Iterator[str]:
    for instr in block.instrs:
        if problem := mismatch(instr, func):
            yield f"`{printer.instruction(instr)}` {problem}"
        for register in instr.regs if is_allocated else ():
            if isinstance(register.where, int) and register.where >= FIRST_VIRTUAL:
                yield f"`{printer.instruction(instr)}` has no place for {printer.register(register)}"
    if not is_allocated:
        for succ in dict.fromkeys(block.succs):
            if block not in succ.preds:
                yield f"{succ} does not list it as a predecessor"
            yield from (
                f"`{printer.phi(phi)}` has no input from it" for phi in succ.phis if block not in phi.inputs
            )


def _in_definitions(func: MFunction, printer: Printer) -> Iterator[tuple[MBlock, str]]:
    """A virtual register must be defined on every path to a use. So none may be live into the entry."""
    defined: dict[MBlock, set[int]] = {block: {phi.result for phi in block.phis} for block in func.blocks}
    pending: list[tuple[MBlock, int]] = []
    for block in func.blocks:
        for instr in block.instrs:
            reads = [each.id for each in instr.regs if each.role < DEF and each.id >= FIRST_VIRTUAL]
            pending += [(block, register) for register in reads if register not in defined[block]]
            defined[block].update(each.id for each in instr.regs if each.role >= DEF)
        inputs = [phi.inputs[block] for succ in block.succs for phi in succ.phis]
        pending += [(block, each) for each in inputs if isinstance(each, int) and each not in defined[block]]
    live_in = set(pending)
    pending = list(dict.fromkeys(pending))
    while pending:
        block, register = pending.pop()
        if block is func.blocks[0]:
            yield block, f"{printer.place(register)} may be used before it is defined"
        for pred in block.preds:
            if register not in defined[pred] and (pred, register) not in live_in:
                live_in.add((pred, register))
                pending.append((pred, register))
