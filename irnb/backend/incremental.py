"""Machine code for the functions of a module, recalled for those that were compiled before."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import cast

from irnb.backend.assembler import Code, Encoding, with_counters
from irnb.backend.driver import draft_function
from irnb.backend.encoder import encoder_for
from irnb.backend.lines import Item, Line
from irnb.backend.target import Target
from irnb.ir.cache import STORE
from irnb.ir.content import Declarations
from irnb.ir.deferred import Deferred, Locations, detach, is_worth_caching, key_of, parts_of, stand_ins
from irnb.ir.diagnostics import Error
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.module import Module


def compile_module(
    module: Module,
    target: Target,
    registers: int | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> tuple[list[Code], int]:
    """The code of each function, and how many values were spilled in all."""
    compiler, done, total = _Compiler(module, target, registers), 0, module.size()
    waiting, made, is_batched = [], [], encoder_for(target.name).works_in_batches
    for func in module:
        if progress is not None:
            progress(target.name, done / total)
            done += func.size()
        waiting.append(compiler.begin(func))
        if not is_batched:  # the cache then has it at once, whatever interrupts the rest
            made.append(waiting.pop()())
    made += [finish() for finish in waiting]
    return [code for code, _ in made], sum(spills for _, spills in made)


class _Compiler:
    def __init__(self, module: Module, target: Target, registers: int | None) -> None:
        self._target, self._registers = target, registers
        self._options = target, registers, encoder_for(target.name), os.environ.get("IRNB_CHECK")
        self._declarations = Declarations(module) if is_worth_caching(module) else None

    def begin(self, func: Function) -> Callable[[], tuple[Code, int]]:
        """Do all but assemble. What it returns does that, and gives the code and its number of spills."""
        if self._declarations is None:
            return self._begin(func)
        body, locations = parts_of(func)
        key = Code, key_of(body, locations, self._declarations), self._options
        if (found := cast("tuple[Code, int] | None", STORE.find(key))) is not None:
            return lambda: (_Recalled(found[0], key, func, locations), found[1])
        try:
            assemble = self._begin(Deferred(func.module, body, stand_ins(func.name, locations)))
        except Error:  # it points at stand-ins
            return self._begin(func)

        def finish() -> tuple[Code, int]:
            code, spills = assemble()
            for legalized in {line.origin.func for line in code.lines if line.origin}:
                detach(legalized)
            STORE.keep(key, (code, spills), body.weight + len(code.items))
            return _Recalled(code, key, func, locations), spills

        return finish

    def _begin(self, func: Function) -> Callable[[], tuple[Code, int]]:
        draft, allocation = draft_function(func, self._target, self._registers)
        spills = allocation.spills
        allocation.discard()
        return lambda: (draft.assemble(), spills)


def counting(codes: Sequence[Code], encoding: Encoding) -> list[Code]:
    """`with_counters`, through the cache for the code that came from there."""

    def begin(code: Code) -> Callable[[], Code]:
        if not isinstance(code, _Recalled):
            return with_counters(code, encoding).assemble
        key = with_counters, code.key
        if (found := cast("Code | None", STORE.find(key))) is not None:
            return lambda: _Recalled(found, key, code.func, code.locations)
        draft = with_counters(code.kept, encoding)

        def finish() -> Code:
            counted = draft.assemble()
            STORE.keep(key, counted, 2 * len(counted.items))  # it keeps the plain code's origins alive
            return _Recalled(counted, key, code.func, code.locations)

        return finish

    return [finish() for finish in [begin(code) for code in codes]]


class _Recalled(Code):
    """Code from the cache. Its lines get origins in `func` when they are first asked for."""

    kept: Code
    key: Hashable
    func: Function
    locations: Locations

    def __init__(self, kept: Code, key: Hashable, func: Function, locations: Locations) -> None:
        vars(self).update(kept=kept, key=key, func=func, locations=locations)
        for field in fields(Code):
            if field.name != "items":
                object.__setattr__(self, field.name, getattr(kept, field.name))

    @property
    def align(self) -> int:
        return self.kept.align

    @cached_property
    def items(self) -> list[Item]:
        origins: dict[Instr | None, Instr] = {}
        for old in {line.origin for line in self.kept.lines if line.origin}:
            new = origins[old] = copy.copy(old)
            new.func, new.location = self.func, old.location and self.locations[old.location.line]
        return [
            replace(i, origin=origins.get(i.origin)) if isinstance(i, Line) else i for i in self.kept.items
        ]
