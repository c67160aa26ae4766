"""Checks of what a user hands to a public edit or analysis. `user` is the name of that function."""

from __future__ import annotations

from typing import TypeVar

from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr, Terminator
from irnb.ir.module import Module
from irnb.support.diagnostics import Error
from irnb.support.names import spell

_Given = TypeVar("_Given")


def require(given: _Given, kind: type | tuple[type, ...], user: str, wanted: str) -> _Given:
    if not isinstance(given, kind):
        hint = 'pick one, as in module["main"]' if isinstance(given, Module) and kind is Function else ""
        raise Error(f"{user} takes {wanted}, not {type(given).__name__}", hint=hint)
    return given


def require_body(func: Function, user: str) -> Function:
    if require(func, Function, user, "a function").is_external:
        raise Error(f"{user} needs a body, and @{spell(func.name)} is only declared")
    return func


def require_ssa(func: Function, user: str) -> Function:
    if require_body(func, user).form is not Form.SSA:
        hint = f'run the pass "{"ssa" if func.is_linear else "gcm"}" first'
        raise Error(f"{user} needs SSA, and @{spell(func.name)} is in the {func.form.value} form", hint=hint)
    return func


def require_block(block: Block, user: str, func: Function | None = None) -> Block:
    """One that is complete, and still in its function, which is `func` if that is given."""
    require(block, Block, user, "a block")
    home = func or block.func
    if block.id >= len(home.blocks) or home.blocks[block.id] is not block:
        raise Error(f"{user} was given the block {block}, which is not in @{spell(home.name)}")
    if not isinstance(block.last, Terminator):
        raise Error(f"{user} needs the block {block} to have a terminator", block.location)
    return block


def require_placed(instr: Instr, user: str, func: Function | None = None) -> Instr:
    if require(instr, Instr, user, "an instruction").block is None:
        raise Error(f"{user} was given an instruction that is in no block", instr.location)
    require_block(instr.parent, user, func)
    return instr
