"""Local scheduling: order the pure instructions of each block so that few values are live.

    %a = load %p;  %b = load %q;  %c = load %r;  %s = add %a, %b;  %t = add %s, %c
    =>
    %a = load %p;  %b = load %q;  %s = add %a, %b;  %c = load %r;  %t = add %s, %c

A topological sort that leaves all other instructions in their order. An instruction comes when
it is needed, or sooner if it ends the life of its operands, as in Goodman and Hsu, "Code
Scheduling and Register Allocation in Large Basic Blocks".
"""

from __future__ import annotations

from itertools import pairwise

from irnb.ir import ops
from irnb.ir.checks.dominance import operands_first
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Call, Instr, Phi
from irnb.ir.values import Reg, Value
from irnb.passes.base import Log

_MAX_READERS = 4
_MAX_DEPTH = 3
_MAX_EAGER_LOADS = 12
_CASTS = (ops.ZEXT, ops.TRUNC)


def schedule(func: Function, log: Log) -> None:
    for block in func.blocks:
        if len(instrs := block.instrs) < 3:
            continue
        body = list(instrs[len(block.phis) : -1])
        if _has_one_order(body):
            continue
        order = _Scheduler(block, body).run()
        if isinstance(call := body[-1], Call) and call.is_tail:  # not even dead code may follow it
            order.remove(call)
            order.append(call)
        if order != body:
            log.note(block, "reordered")
            last = block.terminator
            for instr in order:
                instr.detach()
                block.insert_before(last, instr)


def _has_one_order(body: list[Instr]) -> bool:
    """Whether each instruction must follow the one before it, as in most short blocks."""
    for first, second in pairwise(body):
        if (first.op.pure or second.op.pure) and first.result not in second.args:
            return False
    return len(body) <= _MAX_EAGER_LOADS


class _Scheduler:
    def __init__(self, block: Block, body: list[Instr]) -> None:
        self.block, self.body = block, body
        self.waiting = set(body)
        self.order: list[Instr] = []
        self.readers: dict[Value | None, list[Instr]] = {}
        for instr in body:
            for arg in instr.args:
                if arg not in self.readers:
                    if type(arg) is Reg:
                        self.readers[arg] = [instr]
                elif self.readers[arg][-1] is not instr:
                    self.readers[arg].append(instr)
        # For each value that dies in the body, how many of its readers are still to come.
        self.left: dict[Value | None, int] = {
            reg: len(reg.uses)
            for instr in block.instrs
            if (reg := instr.result) in self.readers and reg and len(self.readers[reg]) == len(reg.uses)
        }
        self.tested = {arg.instr for arg in block.terminator.args}

    def run(self) -> list[Instr]:
        # Among very many loads, each waits until it is needed, or until memory may change.
        defers = len([instr for instr in self.body if instr.op is ops.LOAD]) > _MAX_EAGER_LOADS
        deferred: list[Instr] = []
        for instr in self.body:
            if defers and instr.op is ops.LOAD and not instr.flags:
                deferred.append(instr)
            elif not instr.op.pure:
                for earlier in [*(arg.instr for arg in instr.args), *deferred] if deferred else ():
                    if earlier is not None:
                        self._demand(earlier)
                deferred.clear()
                self._demand_readers(instr)
                self._demand(instr)
        # The next value of a phi comes after the readers of the present one, so that both can
        # share a register; what the terminator tests comes last, so that they can fuse.
        roots = [i for i in self.body if i in self.waiting and i.result not in self.left]
        for instr in sorted(roots, key=lambda root: (root in self.tested, self._awaited_readers(root))):
            self._demand_readers(instr)
            self._demand(instr)
        return self.order

    def _demand_readers(self, root: Instr) -> None:
        """What reads a phi whose next value is `root`, as far as that can come before it."""
        for phi in root.result.uses if root.result else ():
            if type(phi) is not Phi:
                continue
            readers = self.readers.get(phi.reg, [])[: _MAX_READERS + 1]
            # A cast may take no instruction, and then its readers read the phi's register.
            readers += [
                i for r in readers if r.op in _CASTS for i in self.readers.get(r.reg, [])[:_MAX_READERS]
            ]
            for reader in readers if len(readers) <= _MAX_READERS else ():
                if reader not in self.tested and self._can_precede(reader, root, _MAX_DEPTH):
                    self._demand(reader)

    def _can_precede(self, instr: Instr | None, root: Instr, depth: int) -> bool:
        if instr is None or instr not in self.waiting:
            return True
        is_free = depth > 0 and instr is not root and instr.op.pure
        return is_free and all(self._can_precede(arg.instr, root, depth - 1) for arg in instr.args)

    def _awaited_readers(self, root: Instr) -> int:
        """How many instructions read the phis that `root` gives their next value."""
        phis = [user for user in root.reg.uses if isinstance(user, Phi)]
        return sum(len(self.readers.get(phi.reg, ())) for phi in phis)

    def _demand(self, root: Instr) -> None:
        if root in self.waiting:
            if not self._is_ready(root):
                for instr in operands_first(root.args, self.waiting.__contains__, set()):
                    self._emit(instr)
            self._emit(root)

    def _emit(self, first: Instr) -> None:
        waiting, readers, left, pending = self.waiting, self.readers, self.left, [first]
        while pending:
            instr = pending.pop()
            if instr not in waiting:
                continue
            waiting.remove(instr)
            self.order.append(instr)
            candidates = [*readers.get(instr.result, ())]
            for arg in instr.args if len(instr.args) < 2 else dict.fromkeys(instr.args):
                if arg in left:
                    left[arg] -= 1
                    if left[arg] == 1:
                        candidates += readers[arg]
            for candidate in candidates[::-1]:
                if candidate.op.pure and self._frees_registers(candidate):
                    pending.append(candidate)

    def _frees_registers(self, instr: Instr) -> bool:
        """Whether it is ready, and ends more lives than the one that it starts."""
        if instr not in self.waiting or instr in self.tested:
            return False
        ending = set()
        for arg in instr.args:
            if self.left.get(arg) == 1:
                ending.add(arg)
        return len(ending) > 1 and self._is_ready(instr)

    def _is_ready(self, instr: Instr) -> bool:
        for arg in instr.args:  # noqa: SIM110
            if arg.instr in self.waiting:
                return False
        return True
