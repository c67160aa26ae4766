"""The functions, data and strings of a module that is being read."""

from __future__ import annotations

from collections.abc import Collection

from irnb.frontend.callees import implied_attributes
from irnb.frontend.sea.syntax import DataText, FunctionText, Literal, Reference, Syntax
from irnb.frontend.sea.vocabulary import ADDRESS, Prototype, SeaType, data_align
from irnb.ir.function import Function
from irnb.ir.module import Global, Initializer, Module
from irnb.ir.signature import PLAIN, Param, Passing, Signature
from irnb.ir.types import I8, PTR, VOID, Type, array_of, struct_of
from irnb.ir.values import Const, Symbol, const_bits, symbol
from irnb.support.tokens import Token


def promoted(type_: SeaType) -> Passing:
    """How C passes this type, for a callee that we do not compile."""
    if type_.ours.bits >= 32:
        return PLAIN
    return Passing("signext" if type_.signed else "zeroext")


class Symbols:
    def __init__(self, module: Module, syntax: Syntax) -> None:
        self.module, self.syntax = module, syntax
        self.prototypes: dict[str, Prototype] = {}
        self._strings: dict[bytes, Symbol] = {}
        self._spoken_for = {token.text.removeprefix("@") for token in syntax.tokens if token.kind == "name"}

    def is_new(self, name: str, token: Token) -> bool:
        if name in self.module:
            self.syntax.report(token, f"{name} is defined twice")
        return name not in self.module

    def define_function(self, text: FunctionText, prototype: Prototype) -> Function:
        nodes = [node for node in text.nodes or () if node.op == "PARAM"]
        names = [node.source_name for node in nodes]
        passing = [node.passing for node in nodes] + [PLAIN] * (len(prototype.params) - len(nodes))
        # Whoever embeds a JIT compiler may call any function, so a static one is kept too.
        attributes = ("internal", "keep") if text.static else ()
        return self._add_function(text.name, text.token, prototype, passing, names, attributes)

    def declare_function(self, name: str, prototype: Prototype, token: Token) -> None:
        if name not in self.module:
            passing = [promoted(type_) for type_ in prototype.params]
            self._add_function(name, token, prototype, passing, [], implied_attributes(name))

    def _add_function(
        self,
        name: str,
        token: Token,
        prototype: Prototype,
        passing: list[Passing],
        names: list[str],
        attributes: Collection[str],
    ) -> Function:
        self.prototypes[name] = prototype
        params = tuple(Param(type_.ours, how) for type_, how in zip(prototype.params, passing, strict=True))
        signature = Signature(params, prototype.result.ours if prototype.result else VOID, prototype.variadic)
        return self.module.add_function(name, signature, names, attributes, self.syntax.location(token))

    def define_data(self, items: list[DataText]) -> None:
        """A symbol may be declared any number of times, and initialized once."""
        chosen: dict[str, DataText] = {}
        for data in items:
            earlier = chosen.get(data.name)
            if earlier is None or earlier.size is None or (earlier.parts is None and data.size is not None):
                chosen[data.name] = data
            elif data.parts is not None:
                self.syntax.report(data.token, f"{data.name} is defined twice")
        fresh = [data for data in chosen.values() if self.is_new(data.name, data.token)]
        for data in fresh:
            self._declare_data(data.name, data.token)
        for data in fresh:
            if data.size is not None:
                self.module.globals[data.name] = self._global(data, data.size)

    def _declare_data(self, name: str, token: Token) -> None:
        self.module.add_global(Global(name, PTR, external=True, location=self.syntax.location(token)))

    def _global(self, data: DataText, size: int) -> Global:
        """Bytes, or if there are addresses among them, a packed struct of bytes and addresses."""
        layout = self.module.layout
        types: list[Type] = []
        members: list[Initializer] = []
        run, used = bytearray(), 0
        for part in data.parts or ():
            if isinstance(part, bytes):
                run += part
            elif isinstance(value := self.constant(part), Const):
                run += value.bits.to_bytes(8, "little")[: layout.stored_size(value.type)]
            else:
                if run:
                    types.append(array_of(I8, len(run)))
                    members.append(bytes(run))
                types.append(PTR)
                members.append(value)
                run, used = bytearray(), used + len(run) + layout.pointer_size
        if used + len(run) > size:
            self.syntax.report(data.token, f"{data.name} has {size} bytes, but is given {used + len(run)}")
        type_: Type = array_of(I8, max(size - used, 0))
        init: Initializer = bytes(run) or None
        if members:
            if size > used:
                types, members = [*types, type_], [*members, init]
            type_, init = struct_of(types, packed=True), tuple(members)
        location = self.syntax.location(data.token)
        return Global(data.name, type_, init, data.constant, False, data.static, data_align(size), location)

    def constant(self, literal: Literal) -> Const | Symbol:
        """A symbol that nothing declares is the C library's."""
        if isinstance(literal, Const):
            return self._address(literal.bits) if literal.type is ADDRESS.ours else literal
        if not isinstance(literal, Reference):
            return self._string(literal)
        if not literal.name:
            return self._address(literal.offset)
        if literal.is_function:
            self.declare_function(literal.name, literal.prototype or Prototype(variadic=True), literal.token)
        elif literal.name not in self.module:
            self._declare_data(literal.name, literal.token)
        return symbol(literal.name, literal.offset)

    def _address(self, bits: int) -> Const:
        return const_bits(PTR, bits & self.module.layout.intptr.mask)

    def _string(self, text: bytes) -> Symbol:
        if text not in self._strings:
            number = len(self._strings) + 1
            while f"str.{number}" in self._spoken_for:
                number += 1
            name = f"str.{number}"
            self._spoken_for.add(name)
            self.module.add_global(Global(name, array_of(I8, len(text)), text, constant=True, internal=True))
            self._strings[text] = symbol(name)
        return self._strings[text]
