"""Link modules in the IR, by C's rules, so that passes see the whole program.

    a.c: static int n;  int f(void);         internal global @n
    b.c: static int n;  int f(void) {...}    internal global @n.b
                                             func @f() {...}

Each external name gets one definition: a strong one before a tentative one, that before a weak one,
and any of these before the body of an `inline` function. Among equals the first wins, except that two
strong ones are a mistake. Levine, "Linkers and Loaders", chapter 5.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from pathlib import PurePath
from typing import Final, TypeVar

from irnb.frontend.project import clashes
from irnb.frontend.project.renaming import Renaming
from irnb.ir import ops
from irnb.ir.checks import verifier
from irnb.ir.function import Function
from irnb.ir.instructions import Call, Instr
from irnb.ir.linkage import Alias
from irnb.ir.module import Global, Module
from irnb.ir.origin.prototype import Lazy
from irnb.ir.values import Symbol, symbol
from irnb.support.diagnostics import Diagnostic, Error, Location
from irnb.support.names import Namer, spell
from irnb.support.source import with_text

_Value = TypeVar("_Value")
# What one declaration says of a function must be heeded by all of its callers. Its promises need not be.
_CAUTIONS: Final = frozenset({"returns_twice", "nobuiltin", "splits_struct"})


@dataclass(frozen=True, eq=False)
class Unit:
    """One file's module. Linking takes it apart."""

    name: str
    module: Module


class _Strength(IntEnum):
    DECLARATION = 0
    INLINE = 1
    WEAK = 2
    TENTATIVE = 3
    STRONG = 4


@dataclass(frozen=True, eq=False)
class _Claim:
    """What one unit says of an external name."""

    unit: Unit
    member: Function | Global | Alias

    @property
    def strength(self) -> _Strength:
        attributes = self.member.attributes
        if not isinstance(self.member, Alias) and not self.unit.module.defines(self.member.name):
            return _Strength.DECLARATION
        if "available_externally" in attributes:
            return _Strength.INLINE
        if attributes & {"weak", "odr"}:
            return _Strength.WEAK
        return _Strength.TENTATIVE if "common" in attributes else _Strength.STRONG

    @property
    def location(self) -> Location | None:
        """A declaration in C may have no place of its own, and then that of its first use serves."""
        uses = (instr.location for instr in _uses(self.unit.module, self.member.name))
        return with_text(self.member.location or next(filter(None, uses), None))

    @property
    def place(self) -> str:
        """In words. A header's line does not tell which file included it."""
        at = self.location
        if at is None:
            return f"in {self.unit.name}"
        return f"at {at}" if at.source.name == self.unit.name else f"at {at}, through {self.unit.name}"


def link(units: Sequence[Unit], abi: str | None) -> Module:
    """The verified whole, or an `Error` with every duplicate and clash. All must have the same layout."""
    claims: dict[str, list[_Claim]] = defaultdict(list)
    for unit in units:
        for member in _members(unit.module):
            if "internal" not in member.attributes or "available_externally" in member.attributes:
                claims[member.name].append(_Claim(unit, member))
    chosen = {name: max(rivals, key=lambda claim: claim.strength) for name, rivals in claims.items()}
    mistakes = [
        found for name in claims for claim in claims[name] if (found := _mistake(claim, chosen[name]))
    ]
    if mistakes:
        raise Error(mistakes)

    linked, names = Module(abi, units[0].module.layout), _final_names(units, chosen)
    linked.ignored = tuple(word for unit in units for word in unit.module.ignored)
    for unit in units:
        _move(unit, linked, names, chosen)
    for name, rivals in claims.items():
        _merge_attributes(linked, name, rivals, chosen[name])
    _bind_calls(linked)
    linked.prototypes = _renamed_table(names, lambda module: module.prototypes)
    linked.global_types = _renamed_table(names, lambda module: module.global_types)
    verifier.check(linked)
    return linked


def _members(module: Module) -> list[Function | Global | Alias]:
    return [*module.globals.values(), *module.functions.values(), *module.aliases.values()]


def _uses(module: Module, name: str) -> Iterator[Instr]:
    for func in module:
        for instr in func.instructions():
            if any(isinstance(arg, Symbol) and arg.name == name for arg in instr.args):
                yield instr


# Mistakes


def _mistake(claim: _Claim, chosen: _Claim) -> Diagnostic | None:
    if claim is chosen or chosen.strength is _Strength.DECLARATION:
        return None
    member, layout, name = claim.member, claim.unit.module.layout, f"@{spell(claim.member.name)}"
    if claim.strength is _Strength.STRONG:
        hint = f"it is also defined {chosen.place}; make one static, or only declare it"
        if str(claim.location) == str(chosen.location):
            hint = f"both {chosen.unit.name} and {claim.unit.name} hold this; make it static, or move it"
        return Diagnostic(f"{name} is defined twice", claim.location, hint)
    definition = _definition(chosen)
    if isinstance(member, Alias) or definition is None:
        return None
    hint = f"{chosen.place}, it is defined as {clashes.describe(definition)}"
    if not clashes.agree(member, definition, layout):
        return Diagnostic(
            f"{name} is {clashes.describe(member)} here, and has another type", claim.location, hint
        )
    if isinstance(member, Function) and isinstance(definition, Function) and clashes.lacks_prototype(member):
        for call in _uses(claim.unit.module, member.name):
            if isinstance(call, Call) and call.args[0] is symbol(member.name):
                if not clashes.call_agrees(call, definition.signature, layout):
                    types = ", ".join(str(arg.type) for arg in call.args[1:])
                    message = f"{name} is called as ({types}) -> {call.type} here, and has another type"
                    return Diagnostic(message, with_text(call.location), hint)
    return None


def _definition(claim: _Claim) -> Function | Global | None:
    """An alias of a function has that function's type. One into a variable has none."""
    if isinstance(claim.member, Alias):
        return claim.unit.module.functions.get(claim.member.target.name)
    return claim.member


# Names


def _final_names(units: Sequence[Unit], chosen: Mapping[str, _Claim]) -> dict[Unit, dict[str, str]]:
    """For each unit, the functions and globals that the linked module takes, and their names there."""
    namer = Namer()
    for name in chosen:
        namer.claim(name)
    taken, names = set(chosen), dict[Unit, dict[str, str]]()
    for unit in units:
        names[unit] = kept = {}
        aliased = {alias.target.name for alias in unit.module.aliases.values()}
        for member in _members(unit.module):
            name, claim = member.name, chosen.get(member.name)
            if isinstance(member, Alias):
                continue
            if claim is not None and claim.member is member:
                kept[name] = name
            elif name in aliased or _is_private(member, claim):
                is_taken = name in taken and not name.startswith(".")  # strings are only numbered
                kept[name] = namer.claim(f"{name}.{PurePath(unit.name).stem}" if is_taken else name)
                taken.add(kept[name])
    return names


def _is_private(member: Function | Global, claim: _Claim | None) -> bool:
    """An inline body stays with its file only if no file has the function's external definition."""
    if "available_externally" in member.attributes:
        return claim is not None and claim.strength is _Strength.INLINE
    return "internal" in member.attributes


def _move(
    unit: Unit, linked: Module, names: Mapping[Unit, Mapping[str, str]], chosen: Mapping[str, _Claim]
) -> None:
    module, kept = unit.module, names[unit]
    addresses = {}
    for member in _members(module):
        name, claim = member.name, chosen.get(member.name)
        if claim is None or (not isinstance(member, Alias) and _is_private(member, claim)):
            addresses[name] = symbol(kept[name])
        elif isinstance(claim.member, Alias):
            target = claim.member.target
            addresses[name] = symbol(names[claim.unit][target.name], target.offset)
    renaming = Renaming(addresses, linked.structs)
    for struct in module.structs.values():
        renaming.type(struct)

    # A definition that lost to another, and is kept all the same, becomes internal.
    rivalry = {"weak", "odr", "common", "available_externally", "hidden", "protected"}
    for name, variable in module.globals.items():
        if name in kept:
            variable = replace(renaming.variable(variable), name=kept[name])
            if kept[name] != name:
                variable = replace(variable, internal=True, **dict.fromkeys(rivalry, False))  # type: ignore[arg-type]
            linked.add_global(variable)
    for name, func in module.functions.items():
        if name in kept:
            renaming.edit_function(func)
            if kept[name] != name:
                func.attributes = func.attributes - rivalry | {"internal"}
            func.module, func.name = linked, kept[name]
            linked.functions[func.name] = func
    for name, alias in module.aliases.items():
        if chosen[name].member is alias:
            linked.aliases[name] = replace(alias, target=addresses[name])
    linked.constructors += map(renaming.structor, module.constructors)
    linked.destructors += map(renaming.structor, module.destructors)


def _merge_attributes(linked: Module, name: str, rivals: Sequence[_Claim], chosen: _Claim) -> None:
    """The strictest visibility that any file gives holds, as does the largest alignment."""
    said = [claim.member.attributes for claim in rivals if claim.strength is not _Strength.INLINE]
    is_hidden = any("hidden" in each for each in said) and chosen.strength is not _Strength.INLINE
    if isinstance(func := chosen.member, Function):
        if func.is_external:
            func.attributes = frozenset.intersection(*said) | _CAUTIONS & frozenset.union(*said)
        elif any("returns_twice" in each for each in said):
            func.attributes |= {"returns_twice"}
        if is_hidden:
            func.attributes = func.attributes - {"protected"} | {"hidden"}
    elif isinstance(chosen.member, Global):
        variable = linked.globals[name]
        aligns = [c.member.align for c in rivals if isinstance(c.member, Global)]
        variable = replace(variable, align=max(aligns))
        linked.globals[name] = replace(variable, hidden=True, protected=False) if is_hidden else variable


def _bind_calls(linked: Module) -> None:
    """A call is direct if it suits the one signature that its callee now has."""
    for func in linked:
        for call in func.instructions():
            if not isinstance(call, Call) or not isinstance(target := call.args[0], Symbol):
                continue
            callee = None if target.offset else linked.functions.get(target.name)
            if callee is not None and clashes.call_agrees(call, callee.signature, linked.layout):
                named = len(callee.signature.params)
                call.passing = callee.signature.passing(named) + call.passing[named:]
            is_direct = callee is not None and call.matches(callee.signature)
            call.set_flags(call.flags & ~ops.INDIRECT if is_direct else call.flags | ops.INDIRECT)


def _renamed_table(
    names: Mapping[Unit, Mapping[str, str]], table_of: Callable[[Module], Mapping[str, _Value]]
) -> Mapping[str, _Value]:
    """Source types under their new names. They are still worked out only when someone looks."""
    origins = {new: (table_of(unit.module), old) for unit in names for old, new in names[unit].items()}

    @cache
    def keys() -> Mapping[str, object]:
        listed = {unit: set(table_of(unit.module)) for unit in names}
        return {new: None for unit in names for old, new in names[unit].items() if old in listed[unit]}

    return Lazy(keys, lambda name: origins[name][0][origins[name][1]])
