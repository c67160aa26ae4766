"""Global variables, and the headers of functions."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from irnb.frontend.callees import implied_attributes
from irnb.frontend.llvm.abi import splits_struct
from irnb.frontend.llvm.reader.attributes import Argument, extension, function_attributes, value_of
from irnb.frontend.llvm.reader.body import Definition, Parameter
from irnb.frontend.llvm.reader.linkage import RUN_BY_LOADER, read_linkage
from irnb.frontend.llvm.reader.scanner import ALIGNMENTS, Unsupported, name_of
from irnb.frontend.llvm.reader.state import Reader
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.frontend.toolchain import toolchain_for
from irnb.ir.layout import MAX_ALIGN
from irnb.ir.module import Global, Initializer
from irnb.ir.signature import Param, Passing, Signature
from irnb.ir.types import I64, PTR, Type, array_of
from irnb.ir.unsupported import UNSUPPORTED
from irnb.ir.values import Symbol
from irnb.support.diagnostics import did_you_mean

KEYWORDS: Final = (
    "define", "declare", "target", "source_filename", "attributes", "module", "uselistorder_bb",
)  # fmt: skip
_FUNCTION_ALIGN: Final = 16  # what every function has


def expect_one_line(reader: Reader) -> None:
    """What was skipped must not hide a misspelt item on the lines after it."""
    text = reader.text
    if text.next == "attributes" and "}" in text.words[text.position : reader.item_end]:
        text.position = text.words.index("}", text.position)
    line = text.line_of(text.position)
    text.position = text.line_starts[line] if line < len(text.line_starts) else text.end
    expect_end(reader)


def expect_end(reader: Reader) -> None:
    text = reader.text
    if text.position < reader.item_end:
        raise text.expected("a definition or declaration", did_you_mean(text.next, KEYWORDS))


def read_global(reader: Reader) -> None:
    text = reader.text
    start = text.position
    name = reader.constants.owner = name_of(text.take())
    text.expect("=")
    if name in reader.constants.aliases or name in reader.module.aliases:
        return
    found = set()
    while text.next not in ("global", "constant"):
        if text.next == "ifunc":
            raise text.unsupported("ifunc")
        if not text.next[0].isalpha() or text.words[text.position + 1][0] in "-0123456789":
            raise text.expected("'global' or 'constant'")
        found.add(reader.attributes.one().partition("(")[0])  # every model of thread_local means the same
    kind = text.take()
    if "appending" in found and not name.startswith("llvm."):
        raise text.unsupported("appending linkage", back=text.position - start)
    type_ = reader.types.type()
    init = None if "external" in found else reader.constants.initializer(type_)
    align, storage = type_.align, _storage(reader, name, type_, init)
    while text.position < reader.item_end and (text.accept(",") or text.next[0] == "#"):
        if text.accept("align"):
            align = text.alignment()
        else:
            found |= reader.attributes.one_or_group()
    expect_end(reader)
    if name.startswith("llvm."):
        reader.lists[name], reader.constants.owner = init, ""
        return
    attributes = _linkage(reader, name, found) | found & {"thread_local"}
    constant = kind == "constant" and not (
        attributes & {"weak", "common"} or "externally_initialized" in found
    )
    if "externally_initialized" in found:
        attributes.add("keep")  # so that nothing is concluded from its initializer
    # A copy can stand for another module's constant, but not for its variable.
    external = "external" in found or ("available_externally" in found and not constant)
    if external:
        init, constant, attributes = None, False, attributes & {"hidden", "protected", "thread_local"}
    align = align if align > reader.module.layout.align(storage) else 0
    location, section = None if reader.origins else text.location(start), _section(reader, found, start)
    variable = Global(
        name, storage, init, constant, external, align=align, location=location, section=section
    )
    reader.module.add_global(replace(variable, **dict.fromkeys(attributes, True)))  # type: ignore[arg-type]


def _linkage(reader: Reader, name: str, found: set[str]) -> set[str]:
    comdat = name if "comdat" in found else name_of(value_of(found, "comdat") or "$")
    return read_linkage(found, comdat in reader.comdats)


def _section(reader: Reader, found: set[str], start: int) -> str:
    section = value_of(found, "section")
    if RUN_BY_LOADER.fullmatch(section):
        hint = "use __attribute__((constructor)) or __attribute__((destructor))"
        # This is not for one function to refuse, since the loader would run it whichever is called.
        raise reader.text.error(f'{UNSUPPORTED}the section "{section}"', hint, reader.text.position - start)
    return "" if section == "llvm.metadata" else section


def _storage(reader: Reader, name: str, type_: LlvmType, init: Initializer) -> Type:
    """A table of addresses relative to itself becomes one of plain pointers."""
    if name not in reader.constants.relative_tables:
        return type_.storage
    if (
        type_.kind is not Kind.ARRAY
        or not isinstance(init, tuple)
        or not all(isinstance(x, Symbol) for x in init)
    ):
        raise reader.text.unsupported("relative addresses outside a plain table", back=1)
    return array_of(PTR, type_.length)


def read_header(reader: Reader) -> Definition | None:
    """A declaration, or a definition up to its body."""
    text = reader.text
    start, is_defined = text.position, text.take() == "define"
    found = reader.attributes.leading()
    result_start, result = text.position, reader.types.type()
    if text.next[0] != "@":
        raise text.expected("the function's name")
    name = name_of(text.take())
    if name.startswith("llvm.") and not is_defined:
        reader.constants.symbols.pop(name, None)
        text.position = start
        expect_one_line(reader)
        return None
    location = reader.origin_of(start)
    try:
        if result.refusal:
            reader.types.require_value(result, result_start)
        arguments, names, variadic = _parameters(reader)
    except Unsupported:
        if is_defined:
            raise
        reader.module.add_function(name, Signature(), location=location)  # each call is refused
        return None
    line, trailing = text.line_of(text.position - 1), set[str]()
    while text.position < reader.item_end and text.next != "{":
        if not is_defined and text.line_of(text.position) != line and text.next[0] != "#":
            break
        if is_defined and text.next[-1] == ":":
            break
        if text.accept("personality"):  # nothing unwinds, so it is never called
            reader.types.type()
            text.take()
            if text.next == "(":
                text.skip_group()
        else:
            trailing |= reader.attributes.one_or_group()
    found |= trailing
    order = reader.attributes.arranged(arguments)
    params = [
        Param(I64) if n is None else Param(arguments[n].type.passed, arguments[n].passing) for n in order
    ]
    signature = Signature(tuple(params), result.passed, variadic, Passing(extension(found, result)))
    linkage = _linkage(reader, name, found)
    _check_convention(reader, found, "internal" in linkage, start)
    attributes = function_attributes(found, is_defined) | linkage
    if any(param.passing.byval is not None or param.passing.sret for param in params):
        attributes -= {"pure", "readonly"}
    if not is_defined:
        attributes |= implied_attributes(name)
        if splits_struct(text.source.lines[line - 1], found):
            attributes.add("splits_struct")
    if "cold" in found:
        reader.cold.add(name)
    hints = ["padding" if n is None else names[n] for n in order]
    func = reader.module.add_function(name, signature, hints, attributes, location)
    if not is_defined:
        expect_end(reader)
        return None
    func.align, func.section = _function_alignment(reader, trailing, start), _section(reader, found, start)
    text.expect("{")
    regs = dict(zip(order, func.params, strict=True))
    parameters = [Parameter(names[n], argument.type, regs[n]) for n, argument in enumerate(arguments)]
    return Definition(func, parameters, text.position, reader.item_end)


def _check_convention(reader: Reader, found: set[str], is_internal: bool, start: int) -> None:
    """We always use C's. Within the module both sides agree on that, but other code would not."""
    abi = reader.module.abi
    if abi and not is_internal and (used := found & toolchain_for(abi).foreign_conventions):
        what = f"the calling convention {min(used)} between modules"
        raise reader.text.unsupported(what, back=reader.text.position - start)


def _function_alignment(reader: Reader, trailing: set[str], start: int) -> int:
    text = reader.text
    if value_of(trailing, "alignstack") not in ("", "1", "2", "4", "8", "16"):
        raise text.unsupported("aligning a function's stack beyond 16 bytes", back=text.position - start)
    align = value_of(trailing, "align") or "1"
    if align not in ALIGNMENTS or ALIGNMENTS[align] > MAX_ALIGN:
        raise text.unsupported(f"aligning a function to {align} bytes", back=text.position - start)
    return int(align) if int(align) > _FUNCTION_ALIGN else 0


def _parameters(reader: Reader) -> tuple[list[Argument], list[str], bool]:
    text = reader.text
    text.expect("(")
    arguments: list[Argument] = []
    names: dict[str, None] = {}
    numbered = 0
    for _ in text.listed(")"):
        if text.accept("..."):
            text.expect(")")
            return arguments, list(names), True
        arguments.append(reader.attributes.argument(reader.types.value_type()))
        name = name_of(text.take()) if text.next[0] == "%" else str(numbered)
        if name in names:
            raise text.error(f"%{name} is defined twice", back=1)
        names[name] = None
        numbered += 1 if name.isdigit() else 0
    return arguments, list(names), False
