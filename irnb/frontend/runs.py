"""The `run:` comments of a cell or test file, such as `; run: gcd(48, 18) == 6`."""

from __future__ import annotations

import ast
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Final, TypeVar

from irnb.frontend.causes import with_odd_character
from irnb.ir import floats
from irnb.ir.diagnostics import Diagnostic, Error, Location, Source
from irnb.ir.meaning import POISON
from irnb.ir.source import SPACE, plain_spaces
from irnb.ir.types import AggregateType, FloatType, Type
from irnb.ir.values import fits

UNREADABLE: Final = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)

_Run = TypeVar("_Run")
# Strings and characters are matched so as to be passed over. Test files of LLVM have RUN: lines of their own.
_COMMENT = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|'\\?"'"""
    r"""|(?:;|//|/\*|#) *+(?P<run>run *+[:\uff1a] *+|(?i:run) *+: *+(?=@?[\w.$]++[(\[]))"""
)
_STRING_OR_NOISE = re.compile(rf'("(?:[^"\\]|\\.)*+"?)|{SPACE}|(?:;|//|\*/).*')
_CALL = re.compile(r'@?("[^"]+"|[\w.$]+)\s*(?=\()')
_WORDS = {"true": True, "false": False, "null": None, "poison": POISON, "inf": math.inf, "nan": math.nan}
_ELEMENTS = "i8 i16 i32 i64 u8 u16 u32 u64 f32 f64".split()
_FORM = "write it as name(1, 2), or name(1, 2) == 3"


@dataclass(frozen=True, slots=True)
class RunLine:
    """`expected` counts only if `checks`. `text` is the comment after `run:`."""

    name: str
    args: tuple[object, ...]
    checks: bool
    expected: object
    text: str
    location: Location

    def accepts(self, value: object, type_: Type) -> bool:
        """Integers may be written signed or unsigned, NaN equals NaN, and -0.0 is not 0.0."""
        return not self.checks or _same(value, self.expected, type_)


def find_runs(source: Source) -> list[RunLine]:
    return read_runs(source, _read, _FORM)


def read_runs(source: Source, read: Callable[[str, Location], _Run], form: str) -> list[_Run]:
    """`read` is given the text after each `run:`. If it raises ValueError, `form` is the hint."""
    runs, mistakes = [], []
    for number, line in enumerate(source.lines, start=1):
        if "run" not in line.lower():
            continue
        comment = next((match for match in _COMMENT.finditer(plain_spaces(line)) if match["run"]), None)
        if comment is None:
            continue
        # Strings are kept; outside them, odd spaces become plain ones and a further comment goes.
        text = _STRING_OR_NOISE.sub(lambda match: match[1] or " ", line[comment.end() :]).rstrip()
        location = Location(source, number, comment.end() + 1, len(text))
        try:
            runs.append(read(text, location))
        except UNREADABLE:
            mistakes.append(with_odd_character(Diagnostic("this run line cannot be read", location, form)))
        except Error as error:
            mistakes += [replace(each, location=location) for each in error.diagnostics]
    if mistakes:
        raise Error(mistakes)
    return runs


def split_call(text: str) -> tuple[ast.Call, ast.expr | None]:
    """The call and what follows its `==`, from the text after the callee's name."""
    call, expected = _parse("f" + text), None
    if isinstance(call, ast.Compare) and [type(op) for op in call.ops] == [ast.Eq]:
        expected, call = call.comparators[0], call.left
    if not isinstance(call, ast.Call) or call.keywords:
        raise ValueError
    return call, expected


def read_literal(text: str) -> object:
    """One argument, as a run line spells it; else one of the `UNREADABLE` exceptions."""
    return _literal(_parse(text))


def _parse(text: str) -> ast.expr:
    # Python's own warnings, as of an unknown escape, are no use to someone who did not write Python.
    warnings.filterwarnings("ignore", module="<run line>")
    return ast.parse(text, "<run line>", "eval").body


def _read(text: str, location: Location) -> RunLine:
    named = _CALL.match(text)
    if named is None:
        raise ValueError
    call, wanted = split_call(text[named.end() :])
    if not isinstance(call.func, ast.Name):
        raise ValueError
    args, expected = tuple(map(_literal, call.args)), None if wanted is None else _literal(wanted)
    return RunLine(named[1].strip('"'), args, wanted is not None, expected, text, location)


def _literal(node: ast.expr) -> object:
    match node:
        case ast.Constant(value=int() | float() | str() as value):
            return value
        case ast.Name(id=word) if word in _WORDS:
            return _WORDS[word]
        case ast.UnaryOp(op=ast.USub(), operand=operand) if isinstance(n := _literal(operand), int | float):
            return -n
        case ast.List(elts=members) | ast.Tuple(elts=members):
            return tuple(map(_literal, members))
        case ast.Subscript(value=ast.Name(id=element), slice=inside) if element in _ELEMENTS:
            numbers = _literal(inside)
            return b"".join(_pack(element, n) for n in (numbers if isinstance(numbers, tuple) else [numbers]))
    raise ValueError


def _pack(element: str, number: object) -> bytes:
    """One element of an array in memory, such as `i32[1, 2, 3]`."""
    bits = int(element[1:])
    if element[0] == "f" and isinstance(number, int | float):
        number = floats.to_bits(
            floats.from_integer(number, bits) if isinstance(number, int) else number, bits
        )
    if not isinstance(number, int) or not fits(number, bits):
        raise Error(f"an array of {element} cannot hold {str(number)[:40]}")
    return (number % (1 << bits)).to_bytes(bits // 8, "little")


def _same(value: object, expected: object, type_: Type) -> bool:
    if isinstance(type_, AggregateType) and isinstance(value, tuple) and isinstance(expected, tuple):
        pairs = enumerate(zip(value, expected, strict=False))
        return len(value) == len(expected) and all(_same(a, b, type_.member(n)) for n, (a, b) in pairs)
    if isinstance(value, float) and isinstance(expected, int | float) and isinstance(type_, FloatType):
        wanted = floats.from_integer(expected, type_.bits) if isinstance(expected, int) else expected
        if math.isnan(value) or math.isnan(wanted):
            return math.isnan(value) and math.isnan(wanted)
        return floats.to_bits(value, type_.bits) == floats.to_bits(wanted, type_.bits)
    if isinstance(value, int) and type_.bits:
        wanted_bits = 0 if expected is None else expected
        return (
            isinstance(wanted_bits, int)
            and fits(wanted_bits, type_.bits)
            and not (value ^ wanted_bits) & type_.mask
        )
    return value == expected
