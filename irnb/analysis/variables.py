"""Which variables of the source a register or local stands for, at any step of a pipeline.

    sum += x;        %add = add %3, %4;  store $sum, %add        %add stands for sum

No pass keeps track of variables. But a copy of an instruction keeps its location and the stem of its
name, and a phi is named after the local that it replaces. So the program as written tells.

The answer is a label: the register holds a value that the variable has at some time.
`reaching_values.py` says which value a variable has at a given instruction.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TypeAlias

from irnb.analysis.accesses import READS, WRITES
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, Phi, PlaceInstr
from irnb.ir.module import Module
from irnb.ir.origin.prototype import Variable
from irnb.ir.values import Local, Reg, Symbol, Value
from irnb.support.diagnostics import Location

Position: TypeAlias = tuple[str, int, int]  # a source's name, a line and a column


def position(location: Location | None) -> Position | None:
    """It is equal for the modules that C gives on different targets, which a `Location` is not."""
    return (location.source.name, location.line, location.column) if location else None


def stem(name: str) -> str:
    """A register's name without the numbers that copying adds."""
    return re.sub(r"(?:\.\d+)+$", "", name)


def is_version_of(later: str, written: str) -> bool:
    """Whether a function's name is that of one as written, or of a copy that a pass has specialized."""
    return later == written or later.startswith(f"{written}.const")


def variables_of(func: Function) -> list[Variable]:
    """The parameters and locals that the source declares, in their order."""
    prototype = func.module.prototypes.get(func.name)
    return list(prototype.variables.values()) if prototype else []


def holder_of(variable: Variable, values: dict[str, Value]) -> Value | None:
    """`values` is what `named_values` gives."""
    return values.get(variable.holder) if isinstance(variable.holder, str) else variable.holder


def named_values(func: Function) -> dict[str, Value]:
    results = (instr.result for instr in func.instructions())
    return {str(value): value for value in (*func.locals, *func.params, *results) if value is not None}


def is_whole_access(instr: Instr) -> bool:
    """Whether it reads or writes at the very address that is its first operand."""
    has_steps = isinstance(instr, PlaceInstr) and bool(instr.place.steps)
    return (instr.op in READS or instr.op in WRITES) and not has_steps


class SourceVariables:
    """`written` is the module before any pass."""

    def __init__(self, written: Module) -> None:
        self._written = written
        self._tables: dict[str, _Table] = {}

    def of(self, value: Reg | Local, func: Function) -> list[Variable]:
        """`value` belongs to `func`, a later version of a function, which may have inlined others."""
        if own := self._own(value, func):
            return own
        phis = (user for user in value.uses if isinstance(user, Phi))
        return _distinct(variable for phi in phis for variable in self._own(phi.reg, func))

    def owner(self, location: Location | None) -> Function | None:
        """The function, as written, that has code at a location."""
        return self._owners.get(position(location))

    @cached_property
    def _owners(self) -> dict[Position | None, Function]:
        owners = {position(i.location): func for func in self._written for i in func.instructions()}
        owners |= {position(func.location): func for func in self._written}
        owners.pop(None, None)
        return owners

    def _own(self, value: Reg | Local, func: Function) -> list[Variable]:
        made = value.instr or (next(iter(value.uses), None) if isinstance(value, Local) else None)
        owner = self.owner(made.location) if made else self._written.functions.get(func.name)
        if owner is None:
            return []
        if owner.name not in self._tables:
            self._tables[owner.name] = _Table(owner)
        table, name = self._tables[owner.name], stem(value.name)
        if isinstance(value, Reg) and made is not None and (found := table.computed.get(_identity(made))):
            return _distinct(found)
        if isinstance(value, Reg) and made is not None and not isinstance(made, Phi):
            return []
        # The inliner numbers a local whose name the caller has already.
        return table.named.get(name) or table.named.get(re.sub(r"_\d+$", "", name), [])


class _Table:
    """A function's variables, by the name of what holds them and by the instructions that compute them."""

    def __init__(self, func: Function) -> None:
        self.named: dict[str, list[Variable]] = {}
        self.computed: dict[tuple[Position | None, str], list[Variable]] = {}
        values = named_values(func)
        for variable in variables_of(func):
            holder = holder_of(variable, values)
            if not isinstance(holder, Reg | Local):
                continue
            self._add(holder, variable)
            for user in holder.uses if variable.is_in_memory else ():
                if is_whole_access(user) and user.args[0] is holder:
                    self._add(user.result or user.args[1], variable)
        types = func.module.global_types
        for instr in filter(is_whole_access, func.instructions()):
            if isinstance(home := instr.args[0], Symbol) and not home.offset and home.name in types:
                if (value := instr.result or instr.args[1]).instr is not None and _identity(
                    value.instr
                ) not in self.computed:
                    self._add(value, Variable(home.name, types[home.name]))

    def _add(self, value: Value, variable: Variable) -> None:
        if value.instr is not None:
            self.computed.setdefault(_identity(value.instr), []).append(variable)
        if isinstance(value, Reg | Local) and (value.instr is None or isinstance(value.instr, Phi)):
            found = self.named.setdefault(stem(value.name), [])
            found[:] = _distinct([*found, variable])


def _identity(instr: Instr) -> tuple[Position | None, str]:
    """What all copies of an instruction share. A copy of `%7` gets any number, so there the opcode counts."""
    name = stem(instr.reg.name)
    return position(instr.location), instr.opcode if name.isdigit() else name


def _distinct(variables: Iterable[Variable]) -> list[Variable]:
    return list({id(variable): variable for variable in variables}.values())
