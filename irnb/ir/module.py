"""Modules and their globals."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from irnb.ir.abi import abi_named
from irnb.ir.function import Function
from irnb.ir.layout import Layout
from irnb.ir.linkage import GLOBAL_ATTRIBUTES, Alias, Structor
from irnb.ir.origin.prototype import Prototype
from irnb.ir.origin.recipe import Recipe, certify, intact_recipe
from irnb.ir.origin.source_types import SourceType
from irnb.ir.showing import text_of
from irnb.ir.signature import Signature
from irnb.ir.types import AggregateType, StructType, Type
from irnb.ir.values import Const, Symbol
from irnb.support.diagnostics import Error, Location, did_you_mean
from irnb.support.names import spell

# None is all zeros, bytes fill an array of i8, and a tuple may leave out members at the end.
# A symbol stands in a ptr, or in an integer as wide as one.
Initializer: TypeAlias = "Const | Symbol | bytes | tuple[Initializer, ...] | None"


@dataclass(frozen=True, slots=True)
class Contents:
    """A global's first bytes, the rest being zero, and where addresses go in them."""

    data: bytes
    addresses: tuple[tuple[int, Symbol], ...]


@dataclass(frozen=True, slots=True, eq=False)
class Global:
    """A variable or constant in memory. An `align` of 0 is the type's own.

    `GLOBAL_ATTRIBUTES` explains the flags. A `weak` or `common` one is never a constant. As an operand,
    a `thread_local` one is the running thread's copy. `section` is that of an object file.
    """

    name: str
    type: Type
    init: Initializer = None
    constant: bool = False
    external: bool = False
    internal: bool = False
    align: int = 0
    location: Location | None = None
    weak: bool = False
    odr: bool = False
    common: bool = False
    available_externally: bool = False
    hidden: bool = False
    protected: bool = False
    keep: bool = False
    thread_local: bool = False
    section: str = ""
    _contents: dict[Layout, Contents] = field(default_factory=dict, init=False, repr=False)

    @property
    def attributes(self) -> frozenset[str]:
        """The flags that are set, by name, as a function has them."""
        return frozenset(name for name in GLOBAL_ATTRIBUTES if getattr(self, name))

    def contents(self, layout: Layout) -> Contents:
        if layout not in self._contents:
            self._contents[layout] = self._flatten(layout)
        return self._contents[layout]

    def _flatten(self, layout: Layout) -> Contents:
        data = bytearray()
        addresses = []
        pending: list[tuple[Initializer, Type, int]] = [(self.init, self.type, 0)]
        while pending:
            init, type_, offset = pending.pop()
            if isinstance(init, tuple):
                assert isinstance(type_, AggregateType)
                pending += [
                    (init[i], type_.member(i), offset + layout.offset(type_, i))
                    for i in reversed(range(len(init)))
                ]
            elif init is not None:
                data += bytes(offset - len(data))
                if isinstance(init, Symbol):
                    addresses.append((offset, init))
                    data += bytes(layout.pointer_size)
                elif isinstance(init, Const):
                    data += init.bits.to_bytes(8, "little")[: layout.stored_size(type_)]
                else:
                    data += init
        return Contents(bytes(data), tuple(addresses))


class Module:
    """Functions, globals and struct types, with the data layout that they share."""

    def __init__(self, abi: str | None = None, layout: Layout | None = None) -> None:
        self.abi = abi
        self.layout = layout or (abi_named(abi).layout if abi else Layout())
        self.structs: dict[str, StructType] = {}
        self.globals: dict[str, Global] = {}
        self.functions: dict[str, Function] = {}
        self.aliases: dict[str, Alias] = {}
        self.constructors: list[Structor] = []
        self.destructors: list[Structor] = []
        # What C or the place language said, by the name of the function or global. No pass reads these.
        self.prototypes: Mapping[str, Prototype] = {}
        self.global_types: Mapping[str, SourceType] = {}
        self.recipe: Recipe | None = None
        self.back_end: tuple[object, ...] = ()  # a user's machine passes and allocator, which the driver runs
        # What the module's reader met and did not keep. The prover gives no verdict while there is one.
        self.ignored: tuple[tuple[str, Location], ...] = ()
        self.takes_poison = True  # whether the prover must expect callers to pass it; Bril's cannot

    def __repr__(self) -> str:
        names = ", ".join("@" + spell(func.name) for func in self)
        return f"<module {names if len(names) < 200 else names[:200] + '...'}>"

    def __str__(self) -> str:
        return text_of(self)

    def __getitem__(self, name: str) -> Function:
        name = name if isinstance(name, str) and name in self.functions else str(name).removeprefix("@")
        if name not in self.functions:
            defined = [func.name for func in self]
            hint = did_you_mean(name, defined, "@") or "it has " + (
                ", ".join("@" + spell(other) for other in defined[:8]) or "none"
            )
            raise Error(f"the module has no function @{spell(name)}", hint=hint)
        return self.functions[name]

    def __contains__(self, name: str) -> bool:
        return name in self.functions or name in self.globals

    def __iter__(self) -> Iterator[Function]:
        """The functions that have a body."""
        return iter([func for func in self.functions.values() if not func.is_external])

    def defines(self, name: str) -> bool:
        """Whether a symbol is this module's own, as against declared or unknown."""
        if name in self.functions:
            return not self.functions[name].is_external
        return name in self.globals and not self.globals[name].external

    def attributes_of(self, name: str) -> frozenset[str]:
        """Those of a function or a global. An unknown name has none."""
        found = self.functions.get(name) or self.globals.get(name)
        return frozenset() if found is None else found.attributes

    def roots(self) -> list[str]:
        """The symbols that are in use whatever the code does: structors, and the targets of aliases."""
        structors = [each.function for each in (*self.constructors, *self.destructors)]
        return structors + [alias.target.name for alias in self.aliases.values()]

    def size(self) -> int:
        return sum(func.size() for func in self)

    def add_function(
        self,
        name: str,
        signature: Signature,
        param_names: Sequence[str] = (),
        attributes: Collection[str] = (),
        location: Location | None = None,
    ) -> Function:
        self._claim(name, location)
        func = Function(self, name, signature, param_names, attributes, location)
        self.functions[name] = func
        return func

    def add_global(self, variable: Global) -> Global:
        self._claim(variable.name, variable.location)
        self.globals[variable.name] = variable
        return variable

    def unused_name(self, stem: str) -> str:
        name, count = stem, len(self.globals)
        while name in self or name in self.aliases:
            name, count = f"{stem}.{count}", count + 1
        return name

    def _claim(self, name: str, location: Location | None) -> None:
        if name in self:
            raise Error(f"@{spell(name)} is defined twice", location)

    def copy(self) -> Module:
        """A module that shares nothing mutable with this one. Names and ids stay the same."""
        return self._copy_into(Module())

    def _copy_into(self, clone: Module) -> Module:
        clone.abi, clone.layout = self.abi, self.layout
        clone.structs, clone.globals = dict(self.structs), dict(self.globals)
        clone.aliases, clone.ignored, clone.takes_poison = dict(self.aliases), self.ignored, self.takes_poison
        clone.constructors, clone.destructors = list(self.constructors), list(self.destructors)
        clone.functions = {name: func.copy(clone) for name, func in self.functions.items()}
        clone.prototypes, clone.global_types, clone.recipe = self.prototypes, self.global_types, self.recipe
        clone.back_end = self.back_end
        certify(clone, intact_recipe(self))
        return clone

    def __deepcopy__(self, memo: object) -> Module:
        return self.copy()
