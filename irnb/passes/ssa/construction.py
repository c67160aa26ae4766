"""Build pruned SSA: give each definition its own register, and join them with phis.

    %a = copy 1  ...  %a = add %a, 1
    =>
    %a = copy 1  ...  %a.2 = phi [entry: %a], [loop: %a.1];  %a.1 = add %a.2, 1

Cytron et al., "Efficiently Computing Static Single Assignment Form and the Control Dependence
Graph".
"""

from __future__ import annotations

from dataclasses import dataclass, field

from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.edit.ssa_updater import Merged
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Reg, Value, poison
from irnb.passes.base import Log


@dataclass(slots=True)
class _Variable:
    last: dict[Block, Value] = field(default_factory=dict)
    exposed: list[tuple[Instr, int]] = field(default_factory=list)  # reads of another block's value
    named: bool = False  # whether a definition has kept the original register


def construct(func: Function, log: Log) -> None:
    if func.form is not Form.LINEAR:
        return
    for block in remove_unreachable(func):
        log.note(block, "unreachable")
    variables = _assigned_more_than_once(func)
    for block in func.blocks:
        _rename_within(block, variables, log)
    for reg, variable in variables.items():
        sources = [
            instr.blocks[position] if isinstance(instr, Phi) else instr.parent
            for instr, position in variable.exposed
        ]
        readers = [
            block
            for (instr, _), block in zip(variable.exposed, sources, strict=True)
            if not (isinstance(instr, Phi) and block in variable.last)
        ]
        initial = reg if reg in func.params else poison(reg.type)
        merged = Merged(func, reg.name, initial, variable.last, readers)
        for (instr, position), block in zip(variable.exposed, sources, strict=True):
            reaching = merged.at_end(block) if isinstance(instr, Phi) else merged.at_start(block)
            instr.set_arg(position, reaching)
        for phi in merged.phis:
            log.note(phi, f"definitions of {reg} meet here")
    func.form = Form.SSA


def _assigned_more_than_once(func: Function) -> dict[Reg, _Variable]:
    variables, seen = {}, set(func.params)
    for instr in func.instructions():
        if (reg := instr.result) is not None:
            if reg in seen:
                variables[reg] = _Variable(named=reg in func.params)
            seen.add(reg)
            reg.instr = None if reg in variables else instr
    return variables


def _rename_within(block: Block, variables: dict[Reg, _Variable], log: Log) -> None:
    for instr in block.instrs:
        for position, arg in enumerate(instr.args):
            if isinstance(arg, Reg) and (variable := variables.get(arg)):
                if block in variable.last and not isinstance(instr, Phi):
                    instr.set_arg(position, variable.last[block])
                else:
                    variable.exposed.append((instr, position))
        if (reg := instr.result) is not None and (variable := variables.get(reg)):
            if variable.named:
                log.note(instr, f"{reg} is assigned elsewhere too")
                reg = block.func.new_reg(reg.type, reg.name)
            instr.set_result(reg)
            variable.last[block], variable.named = reg, True
