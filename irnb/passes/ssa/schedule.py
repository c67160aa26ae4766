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
        body = list(block.instrs[len(block.phis) : -1])
        if len(body) < 2 or _has_one_order(body):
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
    return len(body) <= _MAX_EAGER_LOADS and all(
        first.result in second.args or not (first.op.pure or second.op.pure)
        for first, second in pairwise(body)
    )


class _Scheduler:
    def __init__(self, block: Block, body: list[Instr]) -> None:
        self.block, self.body = block, body
        self.waiting = set(body)
        self.order: list[Instr] = []
        self.readers: dict[Value, list[Instr]] = {}
        for instr in body:
            for arg in dict.fromkeys(instr.args):
                if type(arg) is Reg:
                    self.readers.setdefault(arg, []).append(instr)
        # For each value that dies in the body, how many of its readers are still to come.
        self.left = {
            reg: len(readers)
            for reg, readers in self.readers.items()
            if reg.instr is not None and reg.instr.block is block and len(readers) == len(reg.uses or ())
        }
        self.tested = {arg.instr for arg in block.terminator.args}

    def run(self) -> list[Instr]:
        # Among very many loads, each waits until it is needed, or until memory may change.
        defers = sum(instr.op is ops.LOAD for instr in self.body) > _MAX_EAGER_LOADS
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
            if not isinstance(phi, Phi):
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
            for instr in operands_first(root.args, self.waiting.__contains__, set()):
                self._emit(instr)
            self._emit(root)

    def _emit(self, first: Instr) -> None:
        pending = [first]
        while pending:
            instr = pending.pop()
            if instr not in self.waiting:
                continue
            self.waiting.remove(instr)
            self.order.append(instr)
            candidates = list(self.readers.get(instr.result, ())) if instr.result else []
            for arg in dict.fromkeys(instr.args):
                if arg in self.left:
                    self.left[arg] -= 1
                    if self.left[arg] == 1:
                        candidates += self.readers[arg]
            pending += filter(self._frees_registers, reversed(candidates))

    def _frees_registers(self, instr: Instr) -> bool:
        """Whether it is ready, and ends more lives than the one that it starts."""
        if not instr.op.pure or instr not in self.waiting or instr in self.tested:
            return False
        ending = {arg for arg in instr.args if self.left.get(arg) == 1}
        return len(ending) > 1 and not any(arg.instr in self.waiting for arg in instr.args)
