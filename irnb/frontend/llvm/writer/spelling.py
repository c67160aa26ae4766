"""How LLVM spells our names, types and constants."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Final

from irnb.frontend.llvm.writer.routines import ROUTINES
from irnb.ir.abi import abi_named
from irnb.ir.module import Global, Initializer, Module
from irnb.ir.semantics import floats
from irnb.ir.signature import Passing
from irnb.ir.types import (
    F32,
    F64,
    I1,
    PTR,
    VOID,
    ArrayType,
    ByteType,
    IntType,
    SequenceType,
    StructType,
    Type,
    VectorType,
)
from irnb.ir.values import Const, Poison, Symbol, Value, VectorConst
from irnb.support.diagnostics import Error, Location
from irnb.support.names import encode

_BARE = re.compile(r"[-A-Za-z$._][-A-Za-z$._0-9]*")
_BYTES: Final = [chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in range(256)]
_LINKAGES: Final = {
    "available_externally": "available_externally",
    "internal": "internal",
    "weak": "weak",
    "odr": "weak_odr",
    "common": "common",
}
_MAX_ZEROS: Final = 4096  # bytes at the end of a global that are worth spelling one by one


def quoted(data: bytes) -> str:
    return '"' + "".join([_BYTES[byte] for byte in data]) + '"'


def spell(name: str) -> str:
    return name if _BARE.fullmatch(name) else quoted(encode(name.replace("\0", "\\0")))


def spell_symbol(name: str) -> str:
    return "@" + spell("\1" + name if name.startswith("llvm.") else name)  # that prefix is reserved


def spell_passing(passing: Passing, type_: Type) -> str:
    """The attributes that follow the type of a parameter or argument, each after a space."""
    if passing.byval is not None:
        return f" byval([{passing.byval} x i8]) align {passing.align}"
    if passing.sret:
        return " sret(i8)"
    if passing.stack_align:
        return f" alignstack({passing.stack_align})"
    return f" {passing.extend}" if passing.extend and isinstance(type_, IntType) else ""


def spell_linkage(attributes: Collection[str]) -> str:
    """The words that come first in a definition or a declaration, each before a space."""
    words = [theirs for ours, theirs in _LINKAGES.items() if ours in attributes][:1]
    if words != ["internal"]:
        words += [word for word in ("hidden", "protected") if word in attributes]
    if "thread_local" in attributes:
        words.append("thread_local")
    return "".join(word + " " for word in words)


class Spelling:
    """`structs`, `routines` and `intrinsics` collect what the text so far needs to define or declare."""

    def __init__(self, module: Module, byte_type: bool) -> None:
        self.module, self.layout, self.byte_type = module, module.layout, byte_type
        self.structs: dict[str, str] = {}
        self.intrinsics: dict[str, str] = {}
        self._types: dict[Type, str] = {F32: "float", F64: "double"}
        self.routines: dict[str, str] = {}
        self._dense: dict[Type, bool] = {}

    def type(self, type_: Type) -> str:
        if type_ not in self._types:
            if isinstance(type_, ArrayType):
                self._types[type_] = f"[{type_.length} x {self.type(type_.element)}]"
            elif isinstance(type_, VectorType):
                self._types[type_] = f"<{type_.length} x {self.type(type_.element)}>"
            elif isinstance(type_, StructType):
                self._types[type_] = self._struct(type_)
            elif isinstance(type_, ByteType) and not self.byte_type:
                self._types[type_] = f"i{type_.bits}"
            else:
                self._types[type_] = type_.text
        return self._types[type_]

    def _struct(self, type_: StructType) -> str:
        body = _braced([self.type(field) for field in type_.fields], type_.packed)
        if not type_.name or "%" + spell(type_.name) in self.structs:
            return body
        self.structs["%" + spell(type_.name)] = body
        return "%" + spell(type_.name)

    def is_dense(self, type_: Type) -> bool:
        """Whether its value fills every bit of its memory. LLVM leaves any other bits undefined.

        A vector never counts as dense, since LLVM aligns and pads it otherwise than we do.
        """
        if type_ not in self._dense:
            if isinstance(type_, ArrayType):
                self._dense[type_] = self.is_dense(type_.element)
            elif isinstance(type_, StructType):
                self._dense[type_] = not any(self._gaps(type_)) and all(map(self.is_dense, type_.fields))
            else:
                self._dense[type_] = self.layout.bits(type_) == 8 * self.layout.size(type_)
        return self._dense[type_]

    def memory_type(self, type_: Type) -> str:
        """The type of a global or local: with its padding spelled out, so that any data layout will do."""
        if self.is_dense(type_):
            return self.type(type_)
        if isinstance(type_, SequenceType):
            return f"[{type_.length} x {self.memory_type(type_.element)}]"
        if isinstance(type_, StructType):
            return self._padded(type_, [self.memory_type(field) for field in type_.fields])
        return f"i{8 * self.layout.size(type_)}"

    def _padded(self, type_: StructType, fields: list[str], filler: str = "") -> str:
        members: list[str] = []
        for field, gap in zip(fields, self._gaps(type_), strict=True):
            members += [field, f"[{gap} x i8]{filler}"] if gap else [field]
        return _braced(members, type_.packed)

    def _gaps(self, type_: StructType) -> list[int]:
        """The padding after each field."""
        layout = self.layout
        starts = [*(layout.offset(type_, n) for n in range(len(type_))), layout.size(type_)]
        return [starts[n + 1] - starts[n] - layout.size(field) for n, field in enumerate(type_.fields)]

    def passing(self, given: Sequence[Passing], result: Type, location: Location | None) -> list[Passing]:
        """LLVM takes one `sret`, among the first two parameters of a function without a result."""
        positions = [position for position, passing in enumerate(given) if passing.sret]
        if not positions or (result is VOID and positions in ([0], [1])):
            return list(given)
        if self.module.abi is not None and not abi_named(self.module.abi).is_sret_plain:
            message = "LLVM takes sret only on the first or second parameter of a function without a result"
            raise Error(message, location, "pass the address as a plain ptr")
        return [passing._replace(sret=False) for passing in given]

    def routine(self, kind: str) -> str:
        """The name of our own function for one of `ROUTINES`."""
        name = f"irnb.{kind}"
        while name in self.module:
            name += "_"
        byte = "b8" if self.byte_type else "i8"
        self.routines[kind] = ROUTINES[kind].substitute(name="@" + name, size=self.layout.intptr, byte=byte)
        return "@" + name

    def constant(self, value: Value) -> str:
        if isinstance(value, Symbol):
            name = spell_symbol(value.name)
            intptr = self.layout.intptr
            return f"getelementptr (i8, ptr {name}, {intptr} {value.offset})" if value.offset else name
        if isinstance(value, Poison):
            return "poison"
        if isinstance(value, VectorConst):
            return (
                "<" + ", ".join(f"{self.type(lane.type)} {self.constant(lane)}" for lane in value.lanes) + ">"
            )
        assert isinstance(value, Const)
        if value.type is PTR:
            return f"inttoptr (i64 {value.signed} to ptr)" if value.bits else "null"
        if isinstance(number := value.value, float):
            short = f"{number:e}"  # or else the bits of a double, even for a float
            exact = short[-1].isdigit() and float(short) == number
            return short if exact else f"0x{floats.to_bits(number, 64):016X}"
        return repr(value) if value.type is I1 else str(number)

    def global_(self, variable: Global) -> str:
        start = f"{spell_symbol(variable.name)} = "
        kind = "constant" if variable.constant else "global"
        align = max(variable.align, self.layout.align(variable.type))
        linkage = spell_linkage(variable.attributes)
        if variable.external:
            linkage = spell_linkage(variable.attributes - _LINKAGES.keys())
            return f"{start}external {linkage}{kind} {self.memory_type(variable.type)}, align {align}"
        zeros = self.layout.size(variable.type) - len(variable.contents(self.layout).data)
        if variable.init is not None and zeros > _MAX_ZEROS:
            content = self._flat(variable, zeros)
        else:
            content = self._initializer(variable.init, variable.type)
        section = f", section {quoted(encode(variable.section))}" if variable.section else ""
        return f"{start}{linkage}{kind} {content}{section}, align {align}"

    def _initializer(self, init: Initializer, type_: Type) -> str:
        """The type, then the value."""
        text = self.memory_type(type_)
        if init is None:
            return f"{text} zeroinitializer"
        if isinstance(init, Symbol) and type_ is not PTR:
            return f"{text} ptrtoint (ptr {self.constant(init)} to {text})"
        if isinstance(init, Const) and not self.is_dense(type_):
            return f"{text} {init.bits}"
        if isinstance(init, Value):
            return f"{text} {self.constant(init)}"
        if isinstance(init, bytes):
            return f"{text} c" + quoted(init.ljust(self.layout.size(type_), b"\0"))
        assert isinstance(type_, SequenceType | StructType)
        given = [*init, *[None] * (len(type_) - len(init))]
        members = [self._initializer(member, type_.member(n)) for n, member in enumerate(given)]
        if isinstance(type_, SequenceType):
            return f"{text} [{', '.join(members)}]"
        return f"{text} {self._padded(type_, members, ' zeroinitializer')}"

    def _flat(self, variable: Global, zeros: int) -> str:
        """LLVM cannot leave out the end of an array, so this is a struct of bytes, addresses and zeros."""
        contents, done = variable.contents(self.layout), 0
        members: list[tuple[str, str]] = []
        for offset, target in (*contents.addresses, (len(contents.data), None)):
            members.append((f"[{offset - done} x i8]", "c" + quoted(contents.data[done:offset])))
            members.append(
                ("ptr", self.constant(target)) if target else (f"[{zeros} x i8]", "zeroinitializer")
            )
            done = offset + self.layout.pointer_size
        types, values = [type_ for type_, _ in members], [" ".join(member) for member in members]
        return f"{_braced(types, True)} {_braced(values, True)}"


def _braced(members: list[str], packed: bool) -> str:
    body = "{ " + ", ".join(members) + " }" if members else "{}"
    return f"<{body}>" if packed else body
