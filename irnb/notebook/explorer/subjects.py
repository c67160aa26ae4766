"""What a history can be asked of: a line of the source, or a variable.

Each is a set of locations in the program as written. Whatever a pass makes of an instruction keeps its
location, so those find the subject's code after any pass, and in any function that has inlined it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from irnb.analysis.accesses import READS, WRITES
from irnb.analysis.defuse import def_use
from irnb.analysis.variables import (
    Position,
    SourceVariables,
    holder_of,
    named_values,
    position,
    stem,
    variables_of,
)
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.module import Module
from irnb.ir.origin.prototype import Variable
from irnb.ir.values import Local, Reg, Symbol, Value
from irnb.notebook.explorer import keys
from irnb.support.diagnostics import Error, Location

_LINE = re.compile(r"line (\d{1,9})(?: of (.+))?", re.DOTALL)
_DERIVING = (ops.PTRADD, ops.ADDRESS_OF)


@dataclass(frozen=True, slots=True)
class Subject:
    """`has` says whether an instruction, of any step, is part of its code. A line has its own `location`."""

    title: str
    text: str
    locations: set[Location]
    has: Callable[[Instr], bool]
    location: Location | None = None

    def instructions(self, func: Function | None) -> list[Instr]:
        return list(filter(self.has, func.instructions())) if func is not None else []


def variable_keys(func: Function) -> dict[str, Variable | str]:
    """The variables of a function as written. Those of IR text are its registers and locals, as spelled."""
    if func.location is not None and keys.is_ir(func.location.source):
        return {f"variable {name} in {func.name}": name for name in named_values(func)}
    found: dict[str, Variable | str] = {}
    seen: Counter[str] = Counter()
    for variable in variables_of(func):
        seen[variable.name] += 1
        which = f" ({seen[variable.name]})" if seen[variable.name] > 1 else ""
        found[f"variable {variable.name} in {func.name}{which}"] = variable
    return found


class Subjects:
    """Those of a module as written."""

    def __init__(self, written: Module) -> None:
        self._written, self._labels = written, SourceVariables(written)
        self._mentions: dict[Function, dict[Position | None, dict[str, None]]] = {}

    def named(self, key: str, file: str) -> Subject:
        """A line's key that names no file means `file`."""
        if line := _LINE.fullmatch(key):
            return self._line(line[2] or file, int(line[1]))
        if (name := key.removeprefix("variable ")) in self._written.global_types:
            users = [func for func in self._written if name in _globals_in(func)]
            return self._variable(key, name, f"{self._written.global_types[name]}, global", users)
        for func in self._written:
            if f" in {func.name}" in key and (found := variable_keys(func).get(key)):
                name, type_ = (found, "") if isinstance(found, str) else (found.name, f"{found.type}, ")
                return self._variable(key, name, f"{type_}in {keys.of_function(func)}", [func])
        raise Error(f"There is no {key}.")

    def variables_in(self, instr: Instr) -> list[str]:
        """The keys of the variables that an instruction computes or uses."""
        if (owner := self._labels.owner(instr.location)) is None:
            return []
        if keys.origin(instr) is not None:
            found = list(self._mentions_in(owner).get(position(instr.location), ()))
            if instr.op is ops.STORE and position(instr.location) == position(owner.location):
                # The stores of all the parameters have the function's own position.
                own = f"variable {stem(str(instr.args[0]))[1:]} in {owner.name}"
                return [own] if own in found else found
            return found
        held = self._labels.of(instr.reg, instr.func) if isinstance(instr, Phi) else []
        return [
            key for key, variable in variable_keys(owner).items() if any(variable is each for each in held)
        ]

    def _line(self, file: str, number: int) -> Subject:
        def is_on_line(at: Location | None) -> bool:
            return at is not None and at.line == number and at.source.name == file

        instrs = [i for func in self._written for i in func.instructions() if is_on_line(keys.origin(i))]
        locations = [instr.location for instr in instrs if instr.location]
        if not locations:
            raise Error(f"Line {number} has no code of its own.")
        # Passes add and remove jumps all the time, so those count only on a line that has nothing else.
        only_jumps = all(instr.op is ops.JMP for instr in instrs)

        def has(instr: Instr) -> bool:
            return is_on_line(keys.origin(instr)) and (only_jumps or instr.op is not ops.JMP)

        text = "".join(locations[0].source.lines[number - 1 : number]).strip()
        return Subject(f"Line {number}", text, set(locations), has, locations[0])

    def _variable(self, key: str, name: str, about: str, users: list[Function]) -> Subject:
        def has(instr: Instr) -> bool:
            return instr.op is not ops.JMP and key in self.variables_in(instr)

        locations = {i.location for func in users for i in func.instructions() if i.location and has(i)}
        return Subject(f"Variable {name}", about, locations, has)

    def _mentions_in(self, func: Function) -> dict[Position | None, dict[str, None]]:
        """The keys of the variables that the code at each position has to do with."""
        if func not in self._mentions:
            found: dict[Position | None, dict[str, None]] = {}
            values, definitions = named_values(func), _definitions(func)
            for key, variable in variable_keys(func).items():
                holder = values[variable] if isinstance(variable, str) else holder_of(variable, values)
                if isinstance(holder, Reg | Local):
                    is_place = isinstance(holder, Local) or (
                        isinstance(variable, Variable) and variable.is_in_memory
                    )
                    for instr in _code_of(func, holder.uses, is_place) + definitions.get(holder, []):
                        found.setdefault(position(instr.location), {})[key] = None
            for name, users in _globals_in(func).items():
                for instr in _code_of(func, users, is_place=True) if name in func.module.global_types else ():
                    found.setdefault(position(instr.location), {})[f"variable {name}"] = None
            self._mentions[func] = found
        return self._mentions[func]


def _globals_in(func: Function) -> dict[str, list[Instr]]:
    """The instructions that name each symbol."""
    found: dict[str, list[Instr]] = {}
    for instr in func.instructions():
        for arg in instr.args:
            if isinstance(arg, Symbol):
                found.setdefault(arg.name, []).append(instr)
    return found


def _definitions(func: Function) -> dict[Value | None, list[Instr]]:
    """In the linear form a register may have several."""
    found: dict[Value | None, list[Instr]] = {}
    for instr in func.instructions():
        found.setdefault(instr.result, []).append(instr)
    return found


def _code_of(func: Function, users: Iterable[Instr], is_place: bool) -> list[Instr]:
    """For a place, also accesses at an offset, and what computes a stored value or uses a loaded one."""
    found, users_of = dict.fromkeys(users), def_use(func).users
    pending = list(found) if is_place else []
    while pending:
        instr = pending.pop()
        if instr.op in _DERIVING:
            fresh = [user for user in users_of(instr) if user not in found]
            found |= dict.fromkeys(fresh)
            pending += fresh
        elif instr.op in READS:
            found |= dict.fromkeys(users_of(instr))
        elif instr.op in WRITES and (source := instr.args[-1].instr) is not None:
            found[source] = None
    return list(found)
