"""An independent check of an allocation, after Fallin's checker for regalloc2.

It runs the allocated code symbolically, tracking which values each register and slot is known
to hold on every path, and demands that each operand finds the value that it names.
"""

from __future__ import annotations

from typing import TypeAlias

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import (
    DEF,
    EARLY,
    FIRST_VIRTUAL,
    LATE,
    Fixed,
    MBlock,
    MFunction,
    MInstr,
    R,
    Slot,
)
from irnb.codegen.mir.printer import Printer
from irnb.codegen.target import Target
from irnb.ir.values import VectorConst
from irnb.passes.vector.pieces import VECTOR_BYTES
from irnb.support.diagnostics import Error

_Name: TypeAlias = int | Fixed  # a virtual or physical register's present value, or a constant
_State: TypeAlias = dict[mir.Where, frozenset[_Name]]
_NOTHING: frozenset[_Name] = frozenset()


def check_allocation(func: MFunction, target: Target) -> None:
    _Checker(func, target).run()


class _Checker:
    def __init__(self, func: MFunction, target: Target) -> None:
        self.func, self.target = func, target

    def run(self) -> None:
        entry = self.func.blocks[0]
        at_start: dict[MBlock, _State] = {entry: {r: frozenset([r]) for r in range(FIRST_VIRTUAL)}}
        pending = {entry}
        while pending:
            for block in self.func.blocks:
                if block not in pending:
                    continue
                pending.remove(block)
                state = dict(at_start[block])
                for instr in block.instrs:
                    self._step(instr, state, block)
                for succ in dict.fromkeys(block.succs):
                    arriving = self._cross(block.edge_from or block, succ, state)
                    known = at_start.get(succ)
                    if known is not None:
                        arriving = {
                            where: _meet(names, arriving.get(where, _NOTHING))
                            for where, names in known.items()
                        }
                    if arriving != known:
                        at_start[succ] = arriving
                        pending.add(succ)

    def _name(self, value: int | Fixed) -> _Name:
        return self.func.constants.get(value, value) if isinstance(value, int) else value

    def _cross(self, pred: MBlock, succ: MBlock, state: _State) -> _State:
        """A phi's value is wherever its input is. One with a poison input is everywhere."""
        if not succ.phis:
            return state
        inputs = [(phi.result, phi.inputs[pred]) for phi in succ.phis]
        results = {result for result, _ in inputs}
        if any(v is None for _, v in inputs):
            places = [*range(FIRST_VIRTUAL), *self.func.slots, *self.func.homes.values()]
        else:
            places = []
        return {
            where: names - results | {result for result, v in inputs if v is None or self._name(v) in names}
            for where, names in (dict.fromkeys(places, _NOTHING) | state).items()
        }

    def _held(self, operand: R, state: _State) -> frozenset[_Name]:
        where = operand.where
        return state.get(where, _NOTHING) if isinstance(where, int | Slot) else frozenset([where])

    def _scalars(self, names: frozenset[_Name]) -> frozenset[_Name]:
        """What is left of these values if only 8 bytes are kept."""
        vectors = self.func.vectors
        if not vectors:
            return names
        return frozenset(name for name in names if name not in vectors and not isinstance(name, VectorConst))

    def _failure(self, instr: MInstr, block: MBlock, problem: str, subject: R | None, state: _State) -> Error:
        """It speaks of values and registers by their names."""
        printer = Printer(self.func, self.target.register_names)
        if subject is not None:
            names = self._held(subject, state)
            held = sorted(
                printer.place(name) for name in names if not isinstance(name, int) or name >= FIRST_VIRTUAL
            )
            problem = problem.format(
                value=printer.place(subject.id if subject.id >= 0 else subject.where),
                place=printer.place(subject.where),
                held=" and ".join(held[:3]) or "something else on at least one path",
            )
        where = f"@{self.func.name}, {printer.label(block)}"
        location = instr.origin.location if instr.origin else None
        return Error(
            f"bad register allocation in {where}: `{printer.instruction(instr)}` {problem}", location
        )

    def _step(self, instr: MInstr, state: _State, block: MBlock) -> None:
        def require(holds: bool, problem: str, subject: R | None = None) -> None:
            if not holds:
                raise self._failure(instr, block, problem, subject, state)

        reads = [operand for operand in instr.regs if operand.role < DEF]
        writes = [operand for operand in instr.regs if operand.role >= DEF]
        for operand in instr.regs:
            if operand.id >= FIRST_VIRTUAL and isinstance(operand.where, int):
                is_float = operand.where >= mir.FIRST_FLOAT
                bank = self.target.float_registers if is_float else self.target.int_registers
                bank = self.func.confined.get(operand.id, bank)
                fits = operand.where in bank and is_float == self.func.is_float[operand.id]
                require(fits, "has {value} in {place}, a register of the wrong kind", operand)
            elif operand.id >= FIRST_VIRTUAL:
                require(operand.flexible, "needs {value} in a register", operand)
            if operand.size == VECTOR_BYTES and isinstance(slot := operand.where, Slot):
                require(min(slot.size, slot.align) >= VECTOR_BYTES, "has a vector in the slot of a scalar")
        for read in reads:
            require(
                read.id < 0 or self._name(read.id) in self._held(read, state),
                "does not find {value} in {place}, which holds {held}",
                read,
            )
            for write in writes:
                may_share = read.role != LATE and write.role != EARLY
                require(may_share or read.where != write.where, "overwrites {value} too soon", read)
        require(len({write.where for write in writes}) == len(writes), "has two results in one place")

        copied = self._held(reads[0], state) if instr.op == mir.COPY else _NOTHING
        if copied and writes[0].size < VECTOR_BYTES:
            copied = self._scalars(copied)
        if instr.op == mir.CALL:
            for register in range(FIRST_VIRTUAL):
                if register not in self.target.callee_saved:
                    state.pop(register, None)
                elif register in state:
                    state[register] = self._scalars(state[register])
        elif instr.op != mir.COPY or not (
            isinstance(reads[0].where, int) or isinstance(writes[0].where, int)
        ):
            state.pop(self.target.scratch, None)
        for write in writes:
            if write.id >= 0 and write.id not in self.func.constants:
                for where in [where for where, names in state.items() if write.id in names]:
                    state[where] -= {write.id}
                copied |= {write.id}
            state[write.where], copied = copied, _NOTHING


def _meet(a: frozenset[_Name], b: frozenset[_Name]) -> frozenset[_Name]:
    return a if a is b else a & b
