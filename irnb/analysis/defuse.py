"""Def-use chains in any form. Outside SSA they come from reaching definitions."""

from __future__ import annotations

import operator
from collections import defaultdict

from irnb.analysis.dataflow import solve
from irnb.ir.function import Block, Function, analysis
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Reg, Value


class DefUse:
    """A definition is an instruction, or the register itself for a parameter's first value."""

    def __init__(self, func: Function) -> None:
        self._definitions: dict[Value, list[Instr | Reg]] = defaultdict(list)
        for param in func.params:
            self._definitions[param].append(param)
        for instr in func.instructions():
            if instr.result is not None:
                self._definitions[instr.result].append(instr)
        self._users: dict[Instr | Reg, dict[Instr, None]] = defaultdict(dict)
        self._solve(func)

    def users(self, definition: Instr | Reg) -> list[Instr]:
        """The instructions that may read the value that `definition` gives."""
        reg = definition if isinstance(definition, Reg) else definition.result
        if reg is None:
            return []
        return reg.users if len(self._definitions[reg]) == 1 else list(self._users[definition])

    def _solve(self, func: Function) -> None:
        """Link the registers that have several definitions, giving each definition one bit."""
        redefined = {reg: found for reg, found in self._definitions.items() if len(found) > 1}
        numbered = [definition for found in redefined.values() for definition in found]
        bit = {definition: 1 << n for n, definition in enumerate(numbered)}
        of_reg = {reg: sum(bit[d] for d in found) for reg, found in redefined.items()}

        def step(instr: Instr, reaching: int) -> int:
            return reaching & ~of_reg[instr.reg] | bit[instr] if instr in bit else reaching

        def transfer(block: Block, reaching: int) -> int:
            for instr in block.instrs:
                reaching = step(instr, reaching)
            return reaching

        at_entry = sum(bit.get(param, 0) for param in func.params)
        solution = solve(func, 0, operator.or_, transfer, at_entry)
        for block, reaching in solution.start.items():
            for instr in block.instrs:
                for position, arg in enumerate(instr.args):
                    there = reaching
                    if isinstance(instr, Phi):
                        there = solution.end.get(instr.blocks[position], 0)
                    there &= of_reg.get(arg, 0)
                    while there:
                        definition = numbered[(there & -there).bit_length() - 1]
                        self._users[definition][instr] = None
                        there &= there - 1
                reaching = step(instr, reaching)


@analysis
def def_use(func: Function) -> DefUse:
    return DefUse(func)
