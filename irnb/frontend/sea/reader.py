"""Read the sea text: its symbols first, since anything may be used before it is defined."""

from __future__ import annotations

import re
from dataclasses import replace

from irnb.frontend.sea.body import read_body
from irnb.frontend.sea.symbols import Symbols
from irnb.frontend.sea.syntax import FunctionText, Syntax
from irnb.frontend.sea.vocabulary import Prototype, SeaType
from irnb.ir.checks.verifier import verify
from irnb.ir.layout import Layout
from irnb.ir.module import Module
from irnb.support.diagnostics import Error, Location, Source, in_source_order
from irnb.support.registry import PACKAGES

# The format leaves these to the host, so the writer keeps them in a comment.
_PRAGMA = re.compile(r"^// irnb: (?:abi (\w+)|pointers of 4 bytes)[ \t]*$", re.MULTILINE)


def read_sea(source: Source) -> Module:
    """The module that the text spells, in the sea form and verified; else an `Error` with every mistake."""
    syntax = Syntax(source)
    syntax.read_items()
    symbols = Symbols(_empty_module(source), syntax)
    bodies = []
    for text in syntax.functions:
        if text.nodes is not None and symbols.is_new(text.name, text.token):
            bodies.append((text, symbols.define_function(text, _prototype(text))))
    for text in syntax.functions:
        if text.nodes is None and text.prototype is not None:
            symbols.declare_function(text.name, text.prototype, text.token)
    symbols.define_data(syntax.data)
    for text, func in bodies:
        if text.is_sound:
            read_body(text, func, symbols)
    mistakes = syntax.mistakes or verify(symbols.module)
    if mistakes:
        raise Error(in_source_order(mistakes))
    symbols.module.ignored = tuple((word.text, syntax.location(word)) for word in syntax.ignored)
    return symbols.module


def _empty_module(source: Source) -> Module:
    pragma = _PRAGMA.search(source.text)
    if pragma is None:
        return Module()
    if pragma[1] is None:
        return Module(layout=Layout(4, 4))
    if pragma[1] not in PACKAGES:
        location = Location(source, source.text.count("\n", 0, pragma.start()) + 1)
        raise Error(f"unknown ABI {pragma[1]}", location, "the ABIs are " + ", ".join(PACKAGES))
    return Module(pragma[1])


def _prototype(text: FunctionText) -> Prototype:
    """The header's, and after its parameters any further PARAM. With no header, the body tells."""
    nodes = text.nodes or []
    params = tuple(node.value_type for node in nodes if node.op == "PARAM")
    if text.prototype is not None:
        return replace(text.prototype, params=text.prototype.params + params[len(text.prototype.params) :])
    results: list[SeaType | None] = [
        node.inputs[1].type for node in nodes if node.op == "RETURN" and node.inputs[1:]
    ]
    results += [node.type for node in nodes if node.op == "TAILCALL"]
    return Prototype(params, next(filter(None, results), None), any(node.op == "VA_START" for node in nodes))
