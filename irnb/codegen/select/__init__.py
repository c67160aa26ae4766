"""Instruction selection by maximal munch: the part that all targets share.

The function is walked backwards. An instruction is selected only if it has an effect or its
register has been asked for, so a pattern swallows an operand's definition just by looking
through it without asking. `operands` gives out the registers, and `calls` follows the convention.
"""

from __future__ import annotations

from abc import abstractmethod

from irnb.analysis.calls import calls_in
from irnb.analysis.frequency import frequencies, loop_order
from irnb.analysis.loops import Loop
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import Fixed, MBlock, MFunction, MLoop
from irnb.codegen.select.calls import Calls
from irnb.codegen.select.operands import is_float, size_of
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.function import Block
from irnb.ir.instructions import Call, Instr, Phi, Terminator
from irnb.ir.values import Poison, Reg, Value

__all__ = ["Selector", "is_float", "size_of"]


class Selector(Calls):
    # What a target provides

    @abstractmethod
    def select(self, instr: Instr) -> None:
        """Emit an instruction that is no phi, call or terminator."""

    @abstractmethod
    def select_branch(self, condition: Value) -> None:
        """Emit a `BRANCH`, and whatever sets its flags."""

    @abstractmethod
    def select_table(self, index: Value) -> None: ...

    # The walk

    def run(self) -> MFunction:
        aside = self._calls_aside()
        order = sorted(loop_order(self.func), key=aside.__contains__)
        self._make_blocks(order, aside)
        for block in reversed(order):
            self._select_block(block)
        self._code, self.current = [], self.func.entry.instrs[0]
        self._receive_parameters()
        self.result.blocks[0].instrs[:0] = self._code
        for (block, _), instr in self._hoisted.items():
            self._blocks[block].instrs.insert(-1, instr)
        return self.result

    def _calls_aside(self) -> set[Block]:
        """Blocks with a call that a loop makes only on some condition, and may well not make.

        They go after everything else, so that registers are saved around the call and not before.
        """
        calling = {call.parent for call in calls_in(self.func)}
        aside = set()
        for block in calling:
            loop, (pred, *others), succs = self._forest.innermost[block.id], [*block.preds, None], block.succs
            if loop is None or len(others) > 1 or pred is None or len(succs) != 1 or len(succs[0].preds) < 2:
                continue
            if dominator_tree(self.func).idom[succs[0].id] is block:
                continue  # what uses its values must come after it
            rivals = [succ for succ in pred.succs if succ is not block]
            if len(rivals) == 1 and rivals[0] in loop and (rivals[0] is succs[0] or rivals[0] not in calling):
                aside.add(block)
        return aside

    def _make_blocks(self, order: list[Block], aside: set[Block]) -> None:
        frequency = frequencies(self.func)
        self._blocks = blocks = {block: MBlock(block.name, frequency[block.id]) for block in order}
        self.result.blocks = list(blocks.values())
        loops: dict[Loop | None, MLoop] = {}
        for loop in self._forest.loops:
            loops[loop] = MLoop(blocks[loop.header], blocks[loop.header], loops.get(loop.parent))
        for block, made in blocks.items():
            made.loop = around = None if block in aside else loops.get(self._forest.innermost[block.id])
            made.frequency /= 4 if block in aside else 1
            while around is not None:
                around.last, around = made, around.parent
            last = block.terminator
            made.succs = [blocks[succ] for succ in last.targets[last.op is ops.SWITCH :]]
            made.preds = [blocks[pred] for pred in block.preds]
            for phi in block.phis:
                inputs = {blocks[pred]: self._phi_input(value) for pred, value in phi.inputs}
                made.phis.append(mir.MPhi(self.register(phi.reg), inputs))

    def _phi_input(self, value: Value) -> int | Fixed | None:
        if isinstance(value, Poison):
            return None
        value = self.unwrap(value)
        return self.register(value) if isinstance(value, Reg) else self._fixed(value)

    def _select_block(self, block: Block) -> None:
        instrs, epoch = block.instrs, 0
        self._epoch, self._made_later = {}, {}
        for instr in instrs:
            self._epoch[instr] = epoch
            epoch += not instr.removable
        chunks = []
        for instr in reversed(instrs):
            if isinstance(instr, Phi):
                break
            if instr.removable and instr.result not in self._registers:
                continue
            self.current = instr
            self._code = []
            chunks.append(self._code)
            if isinstance(instr, Terminator):
                self._select_terminator(instr)
            elif isinstance(instr, Call):
                self._made_later = {}
                self._select_call(instr)
            elif instr.op is ops.FREEZE:  # a definition of its own, since a poison phi has none
                self.copy(self.register(instr.reg), instr.args[0])
            else:
                self.select(instr)
        self._blocks[block].instrs = [made for chunk in reversed(chunks) for made in chunk]

    def _select_terminator(self, last: Terminator) -> None:
        match last.op:
            case ops.JMP:
                self.emit(mir.JUMP)
            case ops.BR:
                self.select_branch(last.args[0])
            case ops.SWITCH:
                self.select_table(last.args[0])
            case ops.RET if not (isinstance(last.prev, Call) and self.jumps(last.prev)):
                self._select_return(last.args)
            case ops.TRAP | ops.UNREACHABLE:
                self.emit(mir.TRAP)
