"""The top level of LLVM text. Anything may be used before it is defined, so it takes three passes:
names and types, then globals and function headers, then bodies."""

from __future__ import annotations

import re
from typing import Final

from irnb.frontend.llvm.abi import refuse_ties
from irnb.frontend.llvm.reader.body import OPCODES, Definition, read_body
from irnb.frontend.llvm.reader.data_layout import read_data_layout
from irnb.frontend.llvm.reader.debug_types import attach_source_types
from irnb.frontend.llvm.reader.linkage import apply_lists, read_aliases
from irnb.frontend.llvm.reader.operands import Body
from irnb.frontend.llvm.reader.outline import item_starts, note_item
from irnb.frontend.llvm.reader.pasted import declare_missing, name_pair
from irnb.frontend.llvm.reader.refusals import refuse_dependents, refuse_function, refuse_item
from irnb.frontend.llvm.reader.scanner import Unsupported, name_of
from irnb.frontend.llvm.reader.state import Reader
from irnb.frontend.llvm.reader.symbols import KEYWORDS, expect_end, expect_one_line, read_global, read_header
from irnb.frontend.llvm.vocabulary import is_harmless_flag
from irnb.frontend.toolchain import abi_of, toolchain_for
from irnb.ir import ops
from irnb.ir.checks import verifier
from irnb.ir.imported import Imported, ImportedText
from irnb.ir.module import Module
from irnb.ir.values import Local
from irnb.support.diagnostics import Error, Location, Source, did_you_mean, in_source_order
from irnb.support.registry import DEFAULT_TARGET

_MODULE_FLAG: Final = re.compile(r'\s*!\{\s*i32 \d+, !"([^"]*)", (.*?)\s*\}\s*(?:;.*)?')


def read_llvm(source: Source, origin: Source | None = None) -> Module:
    """The module that the text spells, verified; else an `Error` with every mistake.

    If clang made the text from the C in `origin`, instructions and mistakes point there.
    """
    module, text = read_module(Reader(source, origin)), ImportedText(source, origin)
    for func in module:
        func.imported = Imported(text, func.name, func.version)
    return module


def read_module(reader: Reader) -> Module:
    text, module = reader.text, reader.module
    starts = list(item_starts(text))
    name_pair(text, starts)
    items = list(zip(starts, [*starts[1:], text.end], strict=False))
    for start, reader.item_end in items:
        reader.attempt(start, note_item)
    reader.attempt(0, _choose_layout)
    _check_module_flags(reader)
    called_by_name = read_aliases(reader)
    definitions = [reader.attempt(start, _read_or_refuse) for start, reader.item_end in items]
    refuse_dependents(reader, items)
    declare_missing(reader)
    for alias in called_by_name:
        if target := module.functions.get(alias.target.name):
            module.add_function(alias.name, target.signature, location=alias.location)
    holders = {
        each.func.name: reader.attempt(each.start, _read_body, each) or {} for each in definitions if each
    }
    if reader.mistakes:
        raise Error(in_source_order({(d.message, d.line): d for d in reversed(reader.mistakes)}.values()))
    apply_lists(module, reader.lists)
    verifier.check(module)
    if reader.has_source_types:
        attach_source_types(module, text.source.text, holders)
    if reader.triple and module.abi is None:
        hint = f"compile it with --target={toolchain_for(DEFAULT_TARGET).triple}"
        refuse_ties(module, f"irnb does not have the ABI of {reader.triple}, which this module needs", hint)
    return module


def _choose_layout(reader: Reader) -> None:
    module = reader.module
    module.abi = abi_of(reader.triple)
    reader.types.data_layout = read_data_layout(reader.data_layout, module.abi, reader.text.location(0))
    module.layout = reader.types.data_layout.layout
    if reader.recorder is not None:
        reader.recorder.layout(reader.triple, reader.data_layout)


def _check_module_flags(reader: Reader) -> None:
    source, flags = reader.text.source, reader.text.metadata
    for number in re.findall(r"!\d+", flags.get("!llvm.module.flags", "")):
        found = _MODULE_FLAG.fullmatch(flags.get(number, ""))
        if found and not is_harmless_flag(found[1], found[2]):
            at = Location(source, next(n for n, text in enumerate(source.lines, 1) if found[0] in text))
            reader.report(Error(f"irnb does not support the module flag {found[1]}", at), None)


def _read_or_refuse(reader: Reader) -> Definition | None:
    start = reader.text.position
    try:
        if start in reader.ambiguous:
            raise reader.ambiguous[start]
        return None if start in reader.skipped else _read_item(reader)
    except Unsupported as why:
        refuse_item(reader, start, why)
        return None


def _read_item(reader: Reader) -> Definition | None:
    text, start, word, definition = reader.text, reader.text.position, reader.text.next, None
    if word in ("define", "declare"):
        definition = read_header(reader)
        if reader.recorder is not None:
            reader.recorder.header(start)
    elif word[0] == "@":
        read_global(reader)
        if reader.recorder is not None:
            reader.recorder.variable(start)
    elif word == "module":
        raise text.unsupported("inline assembly (module asm)")
    elif word[0] == "%" and name_of(word) in reader.types.definitions:
        reader.types.type()
    elif word[0] != "$" and word not in (*KEYWORDS, "uselistorder"):
        raise text.expected("a definition or declaration", did_you_mean(word, KEYWORDS))
    else:
        expect_one_line(reader)
    return definition


def _read_body(reader: Reader, definition: Definition) -> dict[str, str]:
    """Gives our names for the allocas and parameters, which the debug metadata may describe."""
    reader.item_end = definition.end
    body = Body(reader, OPCODES)
    try:
        read_body(body, definition)
    except Unsupported as why:
        refuse_function(reader, definition.func, why, body.at.location)
        return {}
    expect_end(reader)
    if not reader.has_source_types:
        return {}
    held = {
        name: str(value)
        for name, value in body.values.items()
        if isinstance(value, Local) or (value.instr and value.instr.op is ops.ALLOCA)
    }
    return held | {each.name: str(each.reg) for each in definition.parameters}
