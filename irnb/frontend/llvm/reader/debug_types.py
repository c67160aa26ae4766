"""The source types in LLVM's debug metadata.

A large program describes thousands of types, and a run needs those of one function. So the text is
only kept here, and a node is taken apart when something first asks for it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Final

from irnb.frontend.llvm.reader.scanner import name_of, unquote
from irnb.ir.module import Module
from irnb.ir.origin.prototype import Lazy, Prototype, Scope, Variable
from irnb.ir.origin.source_types import (
    VOID,
    Array,
    Boolean,
    Complex,
    Field,
    Integer,
    Opaque,
    Pointer,
    Real,
    Record,
    SourceType,
)
from irnb.support.names import decode

_NAME: Final = r'(?:[-\w$.]++|"[^"\n]*+")'
_NODE = re.compile(r"^(!\d++) = (?:distinct )?+(!(?!DILocation).*)", re.M)
_FUNCTION = re.compile(rf"^de(?:fine|clare) (?=[^@\n]*+(@{_NAME})\().*!dbg (!\d+)", re.M)
_GLOBAL = re.compile(rf"^(@{_NAME}) = .*!dbg (!\d+)", re.M)
# Debug records, and the calls of llvm.dbg.declare that they replaced in LLVM 19.
_DECLARE = re.compile(
    rf"dbg.declare\((?:metadata )?ptr (%{_NAME}), (?:metadata )?(!\d+), [^!]*!DIExpression\(\)"
    r"[^!\n]*+(?:!dbg )?(!\d+)?"
)
_ATTACHMENT = re.compile(r"!dbg (!\d+)")
_LOCATION = re.compile(
    r"^(!\d++) = (?:distinct )?+!DILocation\(line: (\d+), column: (\d+), scope: (!\d+)", re.M
)
_PROPERTY = re.compile(r'(\w+): ("[^"]*"|!\{[^}]*\}|[^,)]*)')
_ITEM = re.compile(r"!\d+|null")
_IS_C = re.compile(r"!DICompileUnit\((?:language: DW_LANG_C\d*|sourceLanguageName: DW_LNAME_C),")
_QUALIFIERS: Final = ("const_type", "volatile_type", "restrict_type", "atomic_type")
_POINTERS: Final = ("pointer_type", "reference_type", "rvalue_reference_type")
_MAX_DEPTH: Final = 100  # a type that is nested deeper, or that contains itself, is opaque


def attach_source_types(module: Module, text: str, holders: Mapping[str, Mapping[str, str]]) -> None:
    """`holders` gives, for each function, our spelling of the LLVM values that may be variables."""
    types = _DebugTypes(text, module.layout.pointer_size, holders)
    module.prototypes = Lazy(lambda: types.functions, types.prototype)
    module.global_types = Lazy(lambda: types.globals, types.global_type)


class _DebugTypes:
    def __init__(self, text: str, pointer_size: int, holders: Mapping[str, Mapping[str, str]]) -> None:
        self._text, self._pointer_size, self._holders = text, pointer_size, holders
        self._types: dict[str, SourceType] = {"null": VOID}

    @cached_property
    def _nodes(self) -> dict[str, str]:
        return dict(_NODE.findall(self._text))

    @cached_property
    def _is_c(self) -> bool:
        """Other languages pass their structs by rules that we do not know."""
        return _IS_C.search(self._text) is not None

    @cached_property
    def functions(self) -> dict[str, tuple[str, slice]]:
        """The node and the body of each. "nocall" means that LLVM changed its parameters."""
        found = {}
        for header in _FUNCTION.finditer(self._text):
            signature = self._node(self._node(header[2]).get("type"))
            if self._list(signature.get("types")) and signature.get("cc") != "DW_CC_nocall":
                end = self._text.find("\n}", header.end()) if header[0].startswith("define") else 0
                found[name_of(header[1])] = header[2], slice(header.end(), end)
        return found

    @cached_property
    def globals(self) -> dict[str, str]:
        """A global that LLVM has split or shrunk has an expression that is not empty."""
        pairs = _GLOBAL.findall(self._text)
        return {name_of(name): node for name, node in pairs if "!DIExpression()" in self._nodes.get(node, "")}

    def prototype(self, name: str) -> Prototype:
        scope, span = self.functions[name]
        subprogram = self._node(scope)
        result, *params = self._list(self._node(subprogram["type"])["types"])
        declared = [
            (name_of(value), self._node(node), at) for value, node, at in _DECLARE.findall(self._text[span])
        ]
        retained = [self._node(node) for node in self._list(subprogram.get("retainedNodes"))]
        described = [*retained, *(node for _, node, _ in declared)]
        names = {node.get("arg"): _text_of(node) for node in described if node.get("scope") == scope}
        holders = self._holders.get(name, {})
        nodes = {
            holders[value]: (node, at) for value, node, at in declared if value in holders and "name" in node
        }
        ends: dict[str, tuple[int, int]] = {}  # found when the first variable is asked for

        def variable(holder: str) -> Variable:
            node, at = nodes[holder]
            start, _ = self._locations.get(at, (None, ""))
            if not ends:
                ends.update(self._scope_ends(span))
            extent = start and Scope(start, ends.get(node.get("scope", ""), start))
            return Variable(_text_of(node), self._type(node.get("type")), holder, scope=extent)

        return Prototype(
            tuple(
                Variable(names.get(str(number), ""), self._type(param))
                for number, param in enumerate(params, start=1)
                if param != "null"  # which stands for "..."
            ),
            self._type(result),
            Lazy(lambda: nodes, variable),
        )

    @cached_property
    def _locations(self) -> dict[str, tuple[tuple[int, int], str]]:
        """The line and column of each, and its scope."""
        found = _LOCATION.findall(self._text)
        return {node: ((int(line), int(column)), scope) for node, line, column, scope in found}

    def _scope_ends(self, body: slice) -> dict[str, tuple[int, int]]:
        """The metadata says only where a block starts. It ends with the last instruction that is in it."""
        attached = filter(None, map(self._locations.get, _ATTACHMENT.findall(self._text[body])))
        ends: dict[str, tuple[int, int]] = {}
        for place, scope in sorted(attached, reverse=True):
            while scope and scope not in ends:
                ends[scope] = place
                scope = self._node(scope).get("scope", "")
        return ends

    def global_type(self, name: str) -> SourceType:
        return self._type(self._node(self._node(self.globals[name]).get("var")).get("type"))

    def _node(self, reference: str | None) -> dict[str, str]:
        return dict(_PROPERTY.findall(self._nodes.get(reference or "", "")))

    def _list(self, reference: str | None) -> list[str]:
        text = self._nodes.get(reference or "", reference or "")
        return _ITEM.findall(text) if text.startswith("!{") else []

    def _type(self, reference: str | None, depth: int = 0) -> SourceType:
        reference = reference or "null"
        if depth > _MAX_DEPTH:
            return Opaque("?", 0)
        if reference not in self._types:
            self._types[reference] = self._read(self._node(reference), depth + 1)
        return self._types[reference]

    def _read(self, node: dict[str, str], depth: int) -> SourceType:
        tag, name, size = (
            node.get("tag", "").removeprefix("DW_TAG_"),
            self._spelling(node),
            _number(node, "size") // 8,
        )
        if "encoding" in node:
            return _basic(name, size, node)
        if tag in _POINTERS:
            return Pointer(name, self._pointer_size, partial(self._type, node.get("baseType")))
        if tag in _QUALIFIERS:
            return self._type(node.get("baseType"), depth)
        if tag in ("typedef", "enumeration_type") and "baseType" in node:
            base = self._type(node["baseType"], depth)
            if tag == "enumeration_type" and isinstance(base, Integer):
                base = replace(base, enumerators=self._enumerators(node))
            return base if base is VOID else replace(base, name=name)
        if tag == "array_type" and "DIFlagVector" not in node.get("flags", ""):
            element = self._type(node.get("baseType"), depth)
            for dimension in reversed(self._list(node.get("elements"))):
                length = _number(self._node(dimension), "count")
                stem, bracket, inner = element.name.partition("[")
                element = Array(
                    f"{stem}[{length or ''}]{bracket}{inner}", element.size * length, element, length
                )
            return element
        if tag in ("structure_type", "union_type") and "elements" in node and self._is_c:
            members = [self._node(member) for member in self._list(node["elements"])]
            fields = [
                self._field(member, depth) for member in members if member.get("tag") == "DW_TAG_member"
            ]
            return Record(name, size, tuple(fields), tag == "union_type")
        return Opaque(name, size)

    def _enumerators(self, enum: dict[str, str]) -> tuple[tuple[str, int], ...]:
        nodes = map(self._node, self._list(enum.get("elements")))
        return tuple(
            (_text_of(n), int(n["value"])) for n in nodes if re.fullmatch(r"-?\d{1,40}", n.get("value", ""))
        )

    def _field(self, node: dict[str, str], depth: int) -> Field:
        offset, shift = divmod(_number(node, "offset"), 8)
        width = _number(node, "size") if "DIFlagBitField" in node.get("flags", "") else 0
        return Field(_text_of(node), self._type(node.get("baseType"), depth), offset, width, shift)

    def _spelling(self, node: dict[str, str]) -> str:
        """As C would write it, apart from qualifiers."""
        stars = 0
        for _ in range(_MAX_DEPTH):
            tag = node.get("tag", "").removeprefix("DW_TAG_")
            if tag not in (*_POINTERS, *_QUALIFIERS, "array_type"):
                break
            stars += 1 if tag in _POINTERS else 0
            node = self._node(node.get("baseType"))
        keyword = {"structure_type": "struct", "union_type": "union", "enumeration_type": "enum"}.get(tag, "")
        stem = f"{keyword} {_text_of(node)}".strip() or ("function" if "types" in node else "void")
        return f"{stem} {'*' * stars}".strip()


def _basic(name: str, size: int, node: dict[str, str]) -> SourceType:
    bits = _number(node, "dataSize") or 8 * size
    match node["encoding"].removeprefix("DW_ATE_"):
        case "signed" | "signed_char" if 0 < bits <= 8 * size:
            return Integer(name, size, bits, "signed", name == "char")
        case "unsigned" | "unsigned_char" | "UTF" if 0 < bits <= 8 * size:
            return Integer(name, size, bits, "unsigned", name == "char")
        case "boolean" if size == 1:
            return Boolean(name, size)
        case "float" if size in (4, 8):
            return Real(name, size)
        case "complex_float" if size in (8, 16):
            return Complex("float complex" if size == 8 else "double complex", size)
    return Opaque(name, size)


def _text_of(node: dict[str, str]) -> str:
    name = node.get("name", "")
    return decode(unquote(name)) if len(name) > 1 and name[0] == name[-1] == '"' else ""


def _number(node: dict[str, str], key: str) -> int:
    """0 if it is missing, or is not known until the program runs."""
    text = node.get(key, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else 0
