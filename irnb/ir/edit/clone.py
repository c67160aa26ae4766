"""Copies of blocks, functions and modules."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi, Terminator
from irnb.ir.module import Module
from irnb.ir.origin.recipe import certify, intact_recipe
from irnb.ir.values import Local, Reg, Value


def copy_instr(instr: Instr, func: Function, values: dict[Value, Value], blocks: dict[Block, Block]) -> Instr:
    """A detached copy for `func`. Whatever the maps leave out stays as it is."""
    result = None if instr.result is None else values[instr.result]
    assert result is None or isinstance(result, Reg)
    args = list(map(values.get, instr.args, instr.args))
    if instr.__class__ is Instr:
        return Instr(func, instr.op, args, result, instr.flags, instr.location)
    if isinstance(instr, Phi):
        assert result is not None
        phi = Phi(func, result, instr.location)
        for pred, value in zip(instr.blocks, args, strict=True):
            phi.add_input(blocks.get(pred, pred), value)
        return phi
    twin = instr.copy(func, args, result)
    if isinstance(twin, Terminator):
        twin.targets = [blocks.get(target, target) for target in twin.targets]
    return twin


def copy_blocks(originals: Iterable[Block], func: Function, values: dict[Value, Value]) -> dict[Block, Block]:
    """Copy SSA blocks into `func` with fresh registers, which are added to `values`.

    An instruction whose result `values` already maps is left out.
    """
    blocks = {block: func.new_block(block.name, block.location) for block in originals}
    kept = [i for block in blocks for i in block.instrs if i.result not in values]
    for instr in kept:
        if instr.result is not None:
            values[instr.result] = func.new_reg(instr.result.type, instr.result.name)
    for instr in kept:
        blocks[instr.parent].append(copy_instr(instr, func, values, blocks))
    return blocks


def copy_function(func: Function, module: Module) -> Function:
    """A twin that belongs to `module` but is not entered in it."""
    names = [param.name for param in func.params]
    twin = Function(module, func.name, func.signature, names, func.attributes, func.location)
    twin.form, twin.align, twin.section = func.form, func.align, func.section
    twin.reg_names, twin.block_names = func.reg_names.copy(), func.block_names.copy()
    twin.local_names = func.local_names.copy()
    values: dict[Value, Value] = dict(zip(func.params, twin.params, strict=True))
    for local in func.locals:
        values[local] = slot = Local(local.name, local.content, local.align, local.frozen)
        twin.locals[slot] = None
    blocks = {}
    for block in func.blocks:
        blocks[block] = Block(twin, block.name, block.location)
        twin.blocks.append(blocks[block])
    instrs = list(func.instructions())
    for instr in instrs:
        if (reg := instr.result) is not None and reg not in values:
            values[reg] = Reg(reg.type, reg.name)
    for block, made in blocks.items():
        made.fill(_copies(block.instrs, twin, values, blocks))
    for node in _copies(func.floating, twin, values, blocks):
        twin.add_floating(node)
    twin.next_id, twin.version = func.next_id, 0
    if func.imported is not None:
        twin.imported = replace(func.imported, version=twin.version if func.is_as_imported else -1)
    if func.verified_version == func.version:
        twin.verified_version = twin.version
    return twin


def _copies(
    instrs: Iterable[Instr], func: Function, values: dict[Value, Value], blocks: dict[Block, Block]
) -> list[Instr]:
    """Copies that keep their ids."""
    found = []
    for instr in instrs:
        found.append(copy := copy_instr(instr, func, values, blocks))
        copy.id = instr.id
    return found


def copy_module(module: Module) -> Module:
    twin = Module(module.abi, module.layout)
    twin.structs, twin.globals = dict(module.structs), dict(module.globals)
    twin.aliases, twin.ignored = dict(module.aliases), module.ignored
    twin.constructors, twin.destructors = list(module.constructors), list(module.destructors)
    twin.functions = {name: func.copy(twin) for name, func in module.functions.items()}
    twin.prototypes, twin.global_types, twin.recipe = module.prototypes, module.global_types, module.recipe
    certify(twin, intact_recipe(module))
    return twin
