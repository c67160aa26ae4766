"""What LLVM text tells the linker and the loader, in our terms."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Final

from irnb.frontend.llvm.abi import USED_WEAK_ALIAS
from irnb.frontend.llvm.reader.constants import USED_LISTS
from irnb.frontend.llvm.reader.scanner import name_of
from irnb.frontend.llvm.reader.state import Reader
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.linkage import DEFAULT_PRIORITY, Alias, Structor
from irnb.ir.module import Global, Initializer, Module
from irnb.ir.signature import Signature
from irnb.ir.types import I8
from irnb.ir.values import Const, Symbol, const, symbol

# Sections whose contents the loader runs, or calls.
RUN_BY_LOADER: Final = re.compile(r"\.(?:init|fini)|\.(?:(?:preinit|init|fini)_array|[cd]tors)(?:\..*)?")
_REPLACEABLE: Final = frozenset({"weak", "linkonce"})
_LINKAGES: Final = {
    "private": {"internal"},
    "internal": {"internal"},
    "available_externally": {"internal", "available_externally"},
    "weak": {"weak"},
    "linkonce": {"weak"},
    "weak_odr": {"odr"},
    "linkonce_odr": {"odr"},
    "common": {"common"},
}


def read_linkage(found: Collection[str], is_deduplicated: bool = False) -> set[str]:
    """Our attributes for LLVM's. A weak symbol stands for a comdat that `is_deduplicated`."""
    binding = next((ours for word, ours in _LINKAGES.items() if word in found), None)
    if binding is None:
        binding = {"odr"} if is_deduplicated else set()
    return binding | {word for word in ("hidden", "protected") if word in found}


def read_aliases(reader: Reader) -> list[Alias]:
    """Uses of an alias become uses of its target, except of those that this gives.

    If a linker may replace a function or its alias, the two may part, and so uses must keep the name.
    """
    words, starts = reader.text.words, reader.constants.symbols
    for name in reader.constants.aliases:
        reader.attempt(starts[name], _read_alias)
    called_by_name = [
        alias
        for alias in reader.module.aliases.values()
        if alias.target.name in reader.defined and not alias.target.offset
        if _REPLACEABLE & {words[starts[alias.name] + 2], words[starts[alias.target.name] + 1]}
    ]
    for alias in called_by_name:
        del reader.constants.aliases[alias.name]
    return called_by_name


def _read_alias(reader: Reader) -> None:
    """Only an exported one is kept."""
    text, start, word = reader.text, reader.text.position, reader.text.next
    name, target, found = name_of(word), reader.constants.address(), set()
    text.expect("=")
    while not text.accept("alias"):
        found.add(reader.attributes.one())
    attributes = {"weak" if each == "odr" else each for each in read_linkage(found)}
    if found & _REPLACEABLE and target.name not in reader.defined and text.words.count(word) > 1:
        reader.module.ignored += ((USED_WEAK_ALIAS, reader.origin_of(start) or text.location(start)),)
    if "internal" not in attributes:
        reader.module.aliases[name] = Alias(name, target, frozenset(attributes), reader.origin_of(start))


def apply_lists(module: Module, lists: Mapping[str, Initializer]) -> None:
    """Take in the globals that LLVM itself reads. The others, such as annotations, are for tools."""
    for name in USED_LISTS:
        for used in (entry.name for entry in _entries(lists.get(name)) if isinstance(entry, Symbol)):
            if used in module.functions:
                module.functions[used].attributes |= {"keep"}
            elif used in module.globals:
                module.globals[used] = replace(module.globals[used], keep=True)
    module.constructors = _structors(module, lists.get("llvm.global_ctors"), "constructed")
    module.destructors = _structors(module, lists.get("llvm.global_dtors"), "destructed")


def _entries(init: Initializer) -> tuple[Initializer, ...]:
    return init if isinstance(init, tuple) else ()


def _structors(module: Module, entries: Initializer, verb: str) -> list[Structor]:
    """An entry with a key runs only with the one definition of that key that the linker keeps."""
    found = []
    for entry in _entries(entries):
        priority, function, key = (*_entries(entry), None, None, None)[:3]
        if not isinstance(function, Symbol) or (isinstance(key, Symbol) and not module.defines(key.name)):
            continue
        number = min(priority.bits, DEFAULT_PRIORITY) if isinstance(priority, Const) else 0
        name, callee = function.name, module.functions.get(function.name)
        if callee is not None and not callee.params:
            if isinstance(key, Symbol) and module.attributes_of(key.name) & {"weak", "odr"}:
                name = _add_caller(callee, f"{key.name}.irnb.{verb}.{number}")
            elif callee.is_external:
                name = _add_caller(callee, "")
        found.append(Structor(name, number, callee.location if callee else None))
    return found


def _add_caller(callee: Function, guard: str) -> str:
    """A function that calls another; with a `guard` that all modules share, only the first time."""
    module = callee.module
    func = module.add_function(
        module.unused_name("irnb.structor"), Signature(), (), ["internal"], callee.location
    )
    at = Cursor(func.new_block("entry"), callee.location)
    if guard:
        flag = symbol(module.add_global(Global(module.unused_name(guard), I8, odr=True, hidden=True)).name)
        first, again = func.new_block("first"), func.new_block("again")
        at.branch(at.value(ops.EQ, at.value(ops.LOAD, flag, type=I8), 0), first, again)
        Cursor(again, callee.location).ret()
        at.block = first
        at.effect(ops.STORE, flag, const(I8, 1))
    at.call(symbol(callee.name), [])
    at.ret()
    return func.name
