"""Sparse conditional constant propagation: assume the best, and follow only edges that can run.

    loop: %x = phi [entry: 1], [loop: %y];  %y = sub 2, %x
    =>
    loop: (both are 1)

Wegman and Zadeck, "Constant Propagation with Conditional Branches".
"""

from __future__ import annotations

from typing import Final

from irnb.ir import ops
from irnb.ir.edit.edges import jump_instead, remove_unreachable
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi, Terminator
from irnb.ir.semantics.evaluate import result_given
from irnb.ir.values import Const, Poison, Reg, Value
from irnb.passes.base import Log

_BRANCHES: Final = (ops.BR, ops.SWITCH)


def propagate(func: Function, log: Log) -> None:
    facts = _Solver(func).solve()
    for reg, fact in facts.items():
        if fact is not reg and reg.instr is not None:
            log.note(reg.instr, f"always {fact}")
            reg.instr.replace_with(fact)
    take_decided_branches(func, log)


def take_decided_branches(func: Function, log: Log) -> None:
    """Make a jump of each branch on a constant, and remove what is then unreachable."""
    for block in func.blocks:
        last = block.terminator
        if last.targets and last.args and type(last.args[0]) is Const:
            log.note(last, "always goes the same way")
            jump_instead(block, last.target_for(last.args[0].bits))
    for block in remove_unreachable(func):
        log.note(block, "never runs")


class _Solver:
    """A register's fact descends: absent (no value seen yet), poison, a constant, itself (varies).

    Invariant: an instruction that can run and is not queued agrees with its operands' facts.
    Only one that has been `seen` is queued again when those change.
    """

    def __init__(self, func: Function) -> None:
        self.facts: dict[Reg, Value] = {param: param for param in func.params}
        for instr in func.instructions():
            if instr.op.meaning is None and instr.op is not ops.PHI and (reg := instr.result):
                self.facts[reg] = reg
        self.sources: dict[Block, set[Block]] = {func.entry: set()}  # the edges that can run
        self.seen: set[Instr] = set()
        self.queue: list[Instr] = [*func.floating, *reversed(func.entry.instrs)]

    def solve(self) -> dict[Reg, Value]:
        queue, facts = self.queue, self.facts
        while queue:
            self.seen.add(instr := queue.pop())
            if instr.result is not None:
                if facts.get(instr.result) is not instr.result:
                    self._lower(instr.result, self._compute(instr))
            elif type(instr) is Terminator:
                self._follow(instr)
        return facts

    def _fact(self, value: Value) -> Value | None:
        return self.facts.get(value) if type(value) is Reg else value

    def _lower(self, reg: Reg, fact: Value | None) -> None:
        facts, seen, pending = self.facts, self.seen, [(reg, fact)]
        while pending:
            reg, fact = pending.pop()
            old = facts.get(reg)
            if fact is None or fact is old or old is reg or (old and type(fact) is Poison):
                continue
            may_stay_constant = fact.uses is None and (old is None or type(old) is Poison)
            facts[reg] = fact = fact if may_stay_constant else reg
            for user in reg.uses:
                if user not in seen:
                    continue
                if type(user) is not Phi:
                    if user.op.meaning is not None or user.op in _BRANCHES:
                        self.queue.append(user)
                elif facts.get(user.reg) is not user.reg and self._feeds(reg, user):
                    pending.append((user.reg, fact))

    def _feeds(self, reg: Reg, phi: Phi) -> bool:
        """Whether `reg` comes into the phi along an edge that can run."""
        sources = self.sources[phi.parent]
        return any(phi.blocks[position] in sources for position in phi.positions_of(reg))

    def _compute(self, instr: Instr) -> Value | None:
        op = instr.op
        known: list[Value] = []
        for arg in instr.args:
            fact = self.facts.get(arg) if type(arg) is Reg else arg
            if op is ops.SELECT and not known and isinstance(fact, Const):
                return self._fact(instr.args[1 if fact.bits else 2])
            if fact is None:
                return None
            known.append(fact)
        if op is ops.COPY:
            return known[0]
        return result_given(instr, known)

    def _follow(self, last: Terminator) -> None:
        block, targets = last.parent, last.targets
        if last.args and targets:
            fact = self._fact(last.args[0])
            if fact is None:
                return
            if type(fact) is Const:
                targets = [last.target_for(fact.bits)]
        for target in targets:
            phis = target.phis if type(target.first) is Phi else ()
            if (sources := self.sources.get(target)) is None:
                sources = self.sources[target] = set()
                self.queue += target.instrs[len(phis) :][::-1]
                self.seen.update(phis)
            if block not in sources:
                sources.add(block)
                for phi in phis:
                    if self.facts.get(phi.reg) is not phi.reg:
                        self._lower(phi.reg, self._fact(phi.input(block)))
