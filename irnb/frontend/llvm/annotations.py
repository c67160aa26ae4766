"""LLVM's attributes and metadata in full, for the prover."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, TypeAlias

from irnb.frontend.llvm.reader.scanner import END, Scanner, name_of
from irnb.support.diagnostics import Location

READ: Final = 1
WRITE: Final = 2
_ACCESS: Final = {"none": 0, "read": READ, "write": WRITE, "readwrite": READ | WRITE}
_LOCATIONS: Final = frozenset({"", "argmem", "inaccessiblemem", "errnomem", "target_mem0", "target_mem1"})
# Each is a set of the ten classes that llvm.is.fpclass tests for.
_FLOAT_CLASSES: Final = {
    **{
        name: 1 << bit
        for bit, name in enumerate("snan qnan ninf nnorm nsub nzero pzero psub pnorm pinf".split())
    },
    "nan": 0x3,
    "inf": 0x204,
    "norm": 0x108,
    "sub": 0x90,
    "zero": 0x60,
    "all": 0x3FF,
}
_NUMBER = re.compile(r"-?[0-9]{1,40}|true|false")
_STRING_OR_COMMENT = re.compile(r'"[^"]*"|;.*')
_ATTACHMENT = re.compile(r"!([-A-Za-z$._][-\w$.\\]*)\s*(!\d+|!\{[^{}]*\}|![^,\s]*)")
_PIECE = re.compile(r'@"[^"]*"|[-@\w$.]+')


@dataclass(frozen=True, slots=True)
class Attribute:
    """`text` is how it was written. `numbers` and `symbols` are what it has in brackets.

    The numbers of `memory` are what may be done to the arguments' memory, to inaccessible memory,
    and to all other. Those of `range` are pairs of bounds. One that was not understood has no `name`.
    """

    name: str
    numbers: tuple[int, ...] = ()
    text: str = ""
    location: Location | None = None
    symbols: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text or self.name


Attributes: TypeAlias = tuple[Attribute, ...]


@dataclass(frozen=True, slots=True)
class Prototype:
    """The attributes of a function, or of one call."""

    params: tuple[Attributes, ...] = ()
    result: Attributes = ()
    function: Attributes = ()

    def param(self, position: int) -> Attributes:
        return self.params[position] if position < len(self.params) else ()


def find(attributes: Attributes, *names: str) -> Attribute | None:
    return next((each for each in attributes if each.name in names), None)


def read_attribute(scanner: Scanner, location: Location | None) -> Attribute:
    name, inside = scanner.take(), list[str]()
    text = name
    if scanner.next == "(":
        start = scanner.position
        scanner.skip_group()
        inside = scanner.words[start + 1 : scanner.position - 1]
        text += "(" + " ".join(inside).replace(" ,", ",") + ")"
    elif scanner.accept("="):
        inside = [scanner.take()]
        text += "=" + inside[0]
    elif name in ("align", "section", "partition", "cc") and scanner.next != END:
        inside = [scanner.take()]
        text += " " + inside[0]
    numbers = _numbers(name, inside)
    if name in ("denormal_fpenv", '"denormal-fp-math"', '"denormal-fp-math-f32"'):
        if set(re.findall(r"[a-z]+", " ".join(inside))) <= {"ieee", "float"}:
            name = "default"
    return Attribute("" if numbers is None else name, numbers or (), text, location)


def _numbers(name: str, inside: list[str]) -> tuple[int, ...] | None:
    plain = tuple(_number(word) for word in inside if _NUMBER.fullmatch(word))
    match name:
        case "memory":
            return _memory(inside)
        case "nofpclass":
            if not all(word in _FLOAT_CLASSES or word.isdecimal() for word in inside):
                return None
            mask = 0
            for word in inside:
                mask |= _FLOAT_CLASSES[word] if word in _FLOAT_CLASSES else int(word)
            return (mask,)
        case "range":
            return plain if plain and len(plain) % 2 == 0 else None
        case "align" | "dereferenceable" | "dereferenceable_or_null":
            return plain if len(plain) == 1 and plain[0] > 0 else None
    return plain


def _number(word: str) -> int:
    return {"true": 1, "false": 0}[word] if word.isalpha() else int(word)


def _memory(inside: list[str]) -> tuple[int, ...] | None:
    access = {}
    for part in "".join(inside).split(","):
        where, _, what = part.rpartition(":")
        if where not in _LOCATIONS or what not in _ACCESS:
            return None
        access[where] = _ACCESS[what]
    other = access.get("", 0)
    if access.get("errnomem", other) != other:
        return None
    return access.get("argmem", other), access.get("inaccessiblemem", other), other


def attachments(line: str, definitions: dict[str, str], location: Location | None) -> Iterator[Attribute]:
    """The metadata on a line of text, as the attributes of the same names."""
    if "!" not in line:
        return
    for name, node in _ATTACHMENT.findall(_STRING_OR_COMMENT.sub("", line)):
        content = definitions.get(node, "") if node[1:].isdecimal() else node
        pieces = _PIECE.findall(content.partition(";")[0])
        numbers = _numbers(name, pieces)
        symbols = tuple(name_of(piece) for piece in pieces if piece[0] == "@")
        is_understood = numbers is not None and (name != "callees" or bool(symbols))
        yield Attribute(name if is_understood else "", numbers or (), "!" + name, location, symbols)
