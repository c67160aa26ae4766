"""Text as people paste it: cut out of a dump, as a pair from a bug report, or from Compiler Explorer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final

from irnb.frontend.llvm.reader.attributes import extension
from irnb.frontend.llvm.reader.scanner import Scanner, name_of
from irnb.frontend.llvm.reader.state import Reader
from irnb.frontend.llvm.reader.type_reader import starts_type
from irnb.ir.module import Global
from irnb.ir.signature import Param, Passing, Signature
from irnb.ir.types import I8, array_of
from irnb.support.diagnostics import Error

_LOCATION: Final = re.compile(r"!dbg (!\d+)")
_DEMANGLED: Final = re.compile(r"::|\(.*\)")


def name_pair(text: Scanner, starts: Sequence[int]) -> None:
    """If the functions on each side of a `=>` have one name, they become @src and @tgt."""
    words, arrow = text.words, text.arrow
    before = [start for start in starts if start < arrow and words[start] == "define"]
    after = [start for start in starts if start >= arrow and words[start] == "define"]
    if before and after and not {"@src", "@tgt"} & set(words):
        name = text.first_symbol(before[-1], arrow)
        if name == text.first_symbol(after[0], text.end):
            words[:] = [
                word if word != name else "@src" if position < arrow else "@tgt"
                for position, word in enumerate(words)
            ]


def is_repeated(reader: Reader, name: str, start: int) -> bool:
    """Demangling gives one name to the variants of a constructor, or the instances of a generic function.

    If one is an alias of the other, they are the same. Otherwise no use of the name can be understood.
    """
    text, constants = reader.text, reader.constants
    if name not in constants.symbols or not _DEMANGLED.search(name):
        return False
    if name in constants.aliases:  # aliases come before functions
        del constants.aliases[name]
        reader.skipped.add(constants.symbols[name])
        return False
    reader.skipped.add(start)
    if "alias" not in text.words[start : reader.item_end] and (
        text.words[start] != "declare" or text.words[constants.symbols[name]] != "declare"
    ):
        with text.looking_at(start):
            reader.ambiguous[constants.symbols[name]] = constants.refused[name] = text.unsupported(
                "several symbols with one demangled name (turn demangling off)"
            )
    return True


def declare_missing(reader: Reader) -> None:
    """A function that was cut out of its module has lost its declarations. Each is made from the first use.

    In a whole module, a name that is not declared is more likely a slip, and stays an error.
    """
    text, symbols = reader.text, reader.constants.symbols
    if reader.is_c or not _is_cut_out(reader):
        return
    for position, word in enumerate(text.words):
        if word[0] == "@" and (name := name_of(word)) not in symbols and not name.startswith("llvm."):
            symbols[name], location = position, text.location(position)
            if text.words[position + 1] == "(":
                reader.module.add_function(name, _signature_of_call(reader, position), location=location)
            else:
                reader.module.add_global(Global(name, array_of(I8, 0), external=True, location=location))
            if reader.recorder is not None:
                reader.recorder.undeclared(name)


def _is_cut_out(reader: Reader) -> bool:
    text = reader.text
    if text.has_banner:
        return True
    if not reader.attributes.group_starts and "#0" in text.words:
        return True
    location = _LOCATION.search(text.source.text)
    return location is not None and location[1] not in text.metadata


def _signature_of_call(reader: Reader, callee: int) -> Signature:
    """A call that this cannot read is reported when its function is."""
    text, params = reader.text, []
    start = text.line_starts[text.line_of(callee) - 1]
    try:
        with text.looking_at(start + 2 if text.words[start + 1] == "=" else start):
            before = set()
            while not starts_type(text.next):
                before.add(text.next)
                text.skip_group()
            result = reader.types.type()
            text.position = (text.position if text.next == "(" else callee + 1) + 1  # a variadic one's type
            for _ in text.listed(")"):
                if text.next != "...":
                    argument = reader.attributes.argument(reader.types.value_type())
                    params.append(Param(argument.type.passed, argument.passing))
                while text.next not in (",", ")"):
                    text.skip_group()
            is_variadic = text.words[text.position - 2] == "..."
            return Signature(tuple(params), result.passed, is_variadic, Passing(extension(before, result)))
    except Error:
        return Signature()
