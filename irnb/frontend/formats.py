"""The text formats: telling them apart, and handing each to its reader or writer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Final

from irnb.frontend.hints import reading
from irnb.frontend.languages import languages_shown
from irnb.ir.module import Module
from irnb.ir.unsupported import check_supported
from irnb.support.diagnostics import Error, Source, did_you_mean
from irnb.support.registry import DEFAULT_TARGET

# A reader is imported when it is first needed, so that irnb starts quickly.
_READERS: Final = {
    "ir": "irnb.frontend.linear:read_linear",
    "sea": "irnb.frontend.sea:read_sea",
    "llvm": "irnb.frontend.llvm:read_llvm",
    "place": "irnb.frontend.place:read_place",
    "c": "irnb.frontend.c:read_c",
    "bril": "irnb.frontend.bril:read_bril",
}
READ: Final = tuple(_READERS)
WRITTEN: Final = ("ir", "sea", "llvm", "llvm-bytes", "dot", "bril", "bril-json")

# A file named .ir may hold the linear text or the sea text, so its content decides.
_EXTENSIONS: Final = {".ll": "llvm", ".place": "place", ".c": "c", ".i": "c", ".sea": "sea", ".bril": "bril"}
_DIALECTS: Final = {"llvm-bytes": "llvm", "bril-json": "bril"}
_BINARY: Final = {
    "BC\udcc0\udcde": ("LLVM bitcode", "turn it into text with llvm-dis"),
    "\x7fELF": ("machine code", "give its source"),
    "PK\x03\x04": ("a zip archive or a word processor's document", "unpack it, or save it as plain text"),
    "{\\rtf": ("a word processor's document", "save it as plain text"),
    '{\n "cells": [': ("a notebook", "open it with jupyter lab"),
}


def detect(source: Source) -> str:
    """The format that the source's file extension names, or else the one that its text shows."""
    named = _EXTENSIONS.get(PurePath(source.name).suffix.lower())
    if named is not None:
        return named
    return next(languages_shown(source.text, READ), "ir")


def read(
    source: Source, format_: str | None = None, target: str = DEFAULT_TARGET, flags: Sequence[str] = ()
) -> Module:
    """The verified module that the source holds. Only C depends on `target` and on clang's `flags`."""
    for magic, (what, hint) in _BINARY.items():
        if source.text.startswith(magic):
            raise Error(f"{source.name} is {what}, not a program's text", hint=hint)
    language = detect(source) if format_ is None else _DIALECTS.get(str(format_), format_)
    if language not in READ:
        raise _unknown(format_, "read", READ)
    reader: Callable[..., Module] = resolve_name(_READERS[language])
    with reading(source, language):
        return reader(source, target, flags) if language == "c" else reader(source)


def write(module: Module, format_: str) -> str:
    match format_:
        case "ir":
            return str(module)
        case "sea":
            from irnb.frontend.sea import write_sea

            check_supported(module)  # its traps have no message
            return write_sea(module)
        case "llvm" | "llvm-bytes":
            from irnb.frontend.llvm import write_llvm

            return write_llvm(module, byte_type=format_ == "llvm-bytes")
        case "bril" | "bril-json":
            from irnb.frontend.bril import write_bril, write_bril_json

            return write_bril(module) if format_ == "bril" else write_bril_json(module)
        case "dot":
            from irnb.frontend.dot import write_dot

            return write_dot(module)
    raise _unknown(format_, "write", WRITTEN)


def _unknown(format_: object, verb: str, known: tuple[str, ...]) -> Error:
    hint = did_you_mean(str(format_).lower(), known) or "the formats are " + ", ".join(known)
    return Error(f"irnb cannot {verb} the format {format_!r}", hint=hint)
