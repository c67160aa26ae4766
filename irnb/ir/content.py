"""What a function and the symbols around it consist of, as keys for the cache."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Hashable
from dataclasses import fields
from functools import cached_property
from operator import attrgetter

from irnb.ir.cache import STORE
from irnb.ir.function import Function
from irnb.ir.instructions import Call, Instr, Phi, PlaceInstr, Terminator
from irnb.ir.module import Global, Module
from irnb.ir.values import Value

_declared = attrgetter(*[f.name for f in fields(Global) if f.init and f.name not in ("init", "location")])


def content_of(func: Function) -> tuple[Hashable, ...]:
    """All that a copy of the function would hold, except for source locations."""
    instrs = list(func.instructions())
    variables = dict.fromkeys([*func.params, *func.locals, *[i.result for i in instrs if i.result]])
    number: dict[Value | None, int] = {variable: n for n, variable in enumerate(variables)}
    found: list[Hashable] = [
        *(func.name, func.signature, func.attributes, func.form, func.next_id),
        *(names.content() for names in (func.reg_names, func.block_names, func.local_names)),
        tuple([(local.content, local.align, local.frozen) for local in func.locals]),
        tuple([variable.name for variable in variables]),
        tuple([variable.type for variable in variables]),
        tuple([(block.name, len(block.instrs)) for block in func.blocks]),
    ]
    for instr in instrs:
        found += instr.op, instr.id, instr.flags, number.get(instr.result)
        found += map(number.get, instr.args, instr.args)
        if instr.__class__ is not Instr:
            found.append(_details(instr))
    return tuple(found)


def _details(instr: Instr) -> Hashable:
    if isinstance(instr, Terminator):
        return tuple([target.id for target in instr.targets]), instr.cases, instr.message
    if isinstance(instr, Phi):
        return tuple([block.id for block in instr.blocks])
    if isinstance(instr, Call):
        return instr.passing
    assert isinstance(instr, PlaceInstr)
    return instr.place


class Declarations:
    """What a function can learn from its module without reading another function's body."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._numbers: dict[str, int] = {}

    def of(self, names: Collection[str]) -> Hashable:
        """For a function that mentions these symbols."""
        module, variables = self._module, self._module.globals
        numbers = [self._number(name) for name in names]
        # A load from a table may be folded into any symbol that a table holds.
        if any(name in variables and variables[name].contents(module.layout).addresses for name in names):
            numbers.append(self._in_tables)
        return module.abi, module.layout, *numbers

    @cached_property
    def _in_tables(self) -> int:
        layout, variables = self._module.layout, self._module.globals.values()
        names = {target.name for each in variables for _, target in each.contents(layout).addresses}
        return STORE.number(frozenset(map(self._number, names)), 1 + len(names) // 8)

    def _number(self, name: str) -> int:
        if name not in self._numbers:
            module, weight = self._module, 1
            facts: Hashable = None
            if (func := module.functions.get(name)) is not None:
                facts = func.signature, func.attributes, func.is_external
            elif (each := module.globals.get(name)) is not None:
                contents = each.contents(module.layout)
                facts = _declared(each), hashlib.blake2b(contents.data).digest(), contents.addresses
                weight += len(contents.addresses) // 2
            self._numbers[name] = STORE.number((name, facts), weight)
        return self._numbers[name]
