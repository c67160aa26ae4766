"""Cloning some blocks of a function, and repairing SSA once the edges lead where they shall.

    copy = clone_blocks(loop.blocks)
    before.terminator.replace_target(loop.header, copy[loop.header])
    copy[latch].terminator.replace_target(copy[loop.header], loop.header)
    repair_ssa(func)        # the first iteration has been peeled off

A block and its copies do the same, and a register and its copies stand for one variable. So an edge may
lead to any of them without changing what the program means, and the repair only has to find out which
definition reaches each use.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar, cast

from irnb.ir.edit.arguments import require, require_block, require_ssa
from irnb.ir.edit.clone import copy_blocks
from irnb.ir.edit.ssa_updater import Merged
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Reg, Value, poison
from irnb.support.diagnostics import Error

_Part = TypeVar("_Part", Block, Instr, Value)
_Member = TypeVar("_Member")


class Clone:
    """`clone[x]` is the copy of a block, instruction or register. What was not copied stands for itself."""

    def __init__(self, copies: Mapping[object, object]) -> None:
        self.copies = copies

    def __repr__(self) -> str:
        return f"<clone of {', '.join(str(each) for each in self.copies if isinstance(each, Block))}>"

    def __getitem__(self, original: _Part) -> _Part:
        require(original, (Block, Instr, Value), "a clone", "a block, an instruction or a value")
        return cast("_Part", self.copies.get(original, original))


def unrepaired(func: Function) -> list[Clone]:
    """The clones that wait for `repair_ssa`."""
    return cast("list[Clone]", func.analyses.setdefault(Clone, (0, []))[1])


def clone_blocks(blocks: Iterable[Block]) -> Clone:
    """Copy blocks within their function. Edges among them lead to the copies, and the others as before.

    Nothing leads to the copies yet. Redirect some edges, and then call `repair_ssa`.
    """
    require(blocks, Iterable, "clone_blocks", "a list of blocks")
    originals = list(dict.fromkeys(require_block(block, "clone_blocks") for block in blocks))
    if len({block.func for block in originals}) != 1:
        raise Error("clone_blocks takes one or more blocks of one function")
    func = require_ssa(originals[0].func, "clone_blocks")
    if func.entry in originals:
        hint = "split_block makes a new block of its instructions"
        raise Error("no edge could lead to a copy of the entry block", hint=hint)
    values: dict[Value, Value] = {}
    made = copy_blocks(originals, func, values)
    copies: dict[object, object] = dict([*made.items(), *values.items()])
    for block, clone in made.items():
        copies.update(zip(block.instrs, clone.instrs, strict=True))
        for succ in block.succs:
            for phi in succ.phis if succ not in made else ():
                if block in phi.blocks:
                    phi.add_input(clone, values.get(phi.input(block), phi.input(block)))
    unrepaired(func).append(result := Clone(copies))
    return result


def repair_ssa(func: Function, *variables: Sequence[Reg]) -> None:
    """Give each use the definition that reaches it, and each phi an input for just its block's edges.

    It mends what `clone_blocks` has copied since the last repair, and any further `variables`: each is a
    list of registers that stand for one variable. That is poison before its first definition.
    """
    require_ssa(func, "repair_ssa")
    for block in func.blocks:
        require_block(block, "repair_ssa")
    pairs = [pair for clone in unrepaired(func) for pair in clone.copies.items()]
    for regs in variables:
        require(regs, Sequence, "repair_ssa", "a list of registers for each variable")
        pairs += [(regs[0], require(reg, Reg, "repair_ssa", "registers")) for reg in regs]
    twins = _groups([(a, b) for a, b in pairs if isinstance(a, Block | Phi)])
    families = _groups([(a, b) for a, b in pairs if isinstance(a, Reg) and isinstance(b, Reg)])
    groups = list({id(regs): regs for regs in families.values()}.values())
    for regs in groups:
        _check_variable(func, regs)
    _match_phis_to_edges(func, twins)
    for regs in groups:
        _rename(func, regs)
    unrepaired(func).clear()


def _groups(pairs: Iterable[tuple[_Member, _Member]]) -> dict[_Member, list[_Member]]:
    """For each member, the one list of all that the pairs connect it with."""
    groups: dict[_Member, list[_Member]] = {}
    for a, b in pairs:
        kept, joining = groups.setdefault(a, [a]), groups.setdefault(b, [b])
        if kept is not joining:
            kept += joining
            groups.update(dict.fromkeys(joining, kept))
    return groups


def _check_variable(func: Function, regs: list[Reg]) -> None:
    for reg in regs:
        if reg.type is not regs[0].type:
            raise Error(f"{regs[0]} and {reg} cannot be one variable, since their types differ")
        if reg not in func.params and not (reg.instr and reg.instr.block and reg.instr.func is func):
            hint = "call repair_ssa before you remove an instruction or block that was cloned, or its copy"
            raise Error(f"the definition of {reg} is not in the function", hint=hint)


def _match_phis_to_edges(func: Function, twins: Mapping[object, Sequence[object]]) -> None:
    """A new edge brings what a twin of its source brought to a twin of the phi."""
    phis = [phi for block in func.blocks for phi in block.phis]
    inputs: dict[object, dict[object, Value]] = {phi: dict(phi.inputs) for phi in phis}
    for phi in phis:
        for pred in phi.parent.preds:
            if pred in inputs[phi]:
                continue
            known = [inputs.get(each, {}) for each in twins.get(phi, [phi])]
            found = [each[source] for each in known for source in twins.get(pred, [pred]) if source in each]
            if not found:
                hint = "give it one with add_input, or make the new block with split_edge before you clone"
                raise Error(f"{phi.result} has no input for the new edge from {pred}", phi.location, hint)
            phi.add_input(pred, found[0])
        for pred in [each for each in phi.blocks if each not in phi.parent.preds]:
            phi.remove_input(pred)


def _rename(func: Function, regs: list[Reg]) -> None:
    defined: dict[Block, list[Reg]] = defaultdict(list)
    for reg in regs:
        if reg.instr is not None:
            defined[reg.instr.parent].append(reg)
    for block, own in defined.items():
        if len(own) > 1:
            own[:] = [instr.reg for instr in block.instrs if instr.result in own]
    last: dict[Block, Value] = {block: own[-1] for block, own in defined.items()}
    on_edges: list[tuple[Phi, Block]] = []
    exposed: list[tuple[Instr, Reg]] = []
    uses = [(user, reg) for reg in regs for user in reg.uses if user.block]
    for user, reg in uses:
        if isinstance(user, Phi):
            on_edges += [(user, user.blocks[position]) for position in user.positions_of(reg)]
        elif earlier := _defined_before(user, defined.get(user.parent, [])):
            user.substitute(reg, earlier)
        else:
            exposed.append((user, reg))
    readers = [user.parent for user, _ in exposed] + [pred for _, pred in on_edges if pred not in last]
    initial = next((reg for reg in regs if reg.instr is None), poison(regs[0].type))
    merged = Merged(func, regs[0].name, initial, last, readers)
    for phi, pred in on_edges:
        phi.replace_input(pred, merged.at_end(pred))
    for user, reg in exposed:
        user.substitute(reg, merged.at_start(user.parent))


def _defined_before(user: Instr, regs: list[Reg]) -> Reg | None:
    """The nearest of these registers of the user's own block."""
    instr = user.prev if regs else None
    while instr is not None and instr.result not in regs:
        instr = instr.prev
    return None if instr is None else instr.result
