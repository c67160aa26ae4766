"""The `run:` comments of a cell or test file, such as `; run: gcd(48, 18) == 6`."""

from __future__ import annotations

import ast
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Final, TypeVar

from irnb.frontend.hints import with_odd_character
from irnb.frontend.languages import languages_shown
from irnb.ir.function import Function
from irnb.ir.origin.prototype import result_type
from irnb.ir.origin.source_types import Array, Complex, Integer, Pointer, Real, Record, SourceType, members
from irnb.ir.origin.source_values import ELEMENT_CODES, Elements, Fields, register_type
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import POISON
from irnb.ir.values import fits
from irnb.support.diagnostics import Diagnostic, Error, Location, Source
from irnb.support.source import SPACE, plain_spaces

UNREADABLE: Final = (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError)

_Run = TypeVar("_Run")
# Strings and characters are matched so as to be passed over. Test files of LLVM have RUN: lines of their own.
_COMMENT = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|'\\?"'"""
    r"""|(?:;|//|/\*|#) *+(?P<run>run *+[:\uff1a] *+|(?i:run) *+: *+(?=@?[\w.$]++[(\[]))"""
)
_STRING_OR_NOISE = re.compile(rf'("(?:[^"\\]|\\.)*+"?)|{SPACE}|(?:;(?! *+\d++ *+\])|//|\*/).*')
_CALL = re.compile(r'@?("[^"]+"|[\w.$]+)\s*(?=\()')
# The literals of C and of the place language, which are respelled for Python's parser.
_FOREIGN = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
    r"|\b(?:inout|borrow) ++(?![ :=])|&"
    r"|(?:\((?:struct |union )? *+[^\W\d]\w*+ *+\)|\b[^\W\d]\w*+) *+(?=\{)"  # the name of a literal's type
    r"|(?<=[{,]) *+\.?(?P<field>[^\W\d]\w*+) *+[:=](?!=)"
    r"|; *+(?P<length>\d++) *+\]"
)
_MAX_REPEATED: Final = 100_000  # scalars in `[0; n]`
_WORDS = {"true": True, "false": False, "null": None, "poison": POISON, "inf": math.inf, "nan": math.nan}
_NUMBERS: Final = (int, float, complex)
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

    def accepts(self, value: object, func: Function) -> bool:
        """NaN equals NaN, and -0.0 is not 0.0. An integer of plain IR may be written signed or unsigned."""
        return not self.checks or _same(value, self.expected, result_type(func))


def find_runs(source: Source) -> list[RunLine]:
    """The run lines, after the call of main that a Bril program's `# ARGS:` comment stands for."""
    runs = read_runs(source, _read, _FORM)
    if "ARGS:" in source.text and next(languages_shown(source.text), None) == "bril":
        from irnb.frontend.bril import args_comment

        if found := args_comment(source):
            args, location = found
            runs.insert(
                0, RunLine("main", tuple(args), False, None, f"main({', '.join(map(str, args))})", location)
            )
    return runs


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
    text = _respelled(text)
    return _literal(_parse(text), text)


def _respelled(text: str) -> str:
    """`inout P { x: 1 }` and `(struct p){.x = 1}` become `{"x": 1}`, and `[0; 4]` becomes `[0] * 4`."""

    def respell(match: re.Match[str]) -> str:
        if match["field"]:
            return f'"{match["field"]}":'
        return f"] * {match['length']}" if match["length"] else match["string"] or ""

    return _FOREIGN.sub(respell, text)


def _parse(text: str) -> ast.expr:
    # Python's own warnings, as of an unknown escape, are no use to someone who did not write Python.
    warnings.filterwarnings("ignore", module="<run line>")
    return ast.parse(text, "<run line>", "eval").body


def _read(text: str, location: Location) -> RunLine:
    named = _CALL.match(text)
    if named is None:
        raise ValueError
    rest = _respelled(text[named.end() :])
    call, wanted = split_call(rest)
    if not isinstance(call.func, ast.Name):
        raise ValueError
    parsed = "f" + rest
    args = tuple(_literal(arg, parsed) for arg in call.args)
    expected = None if wanted is None else _literal(wanted, parsed)
    return RunLine(named[1].strip('"'), args, wanted is not None, expected, text, location)


def _literal(node: ast.expr, text: str) -> object:
    """`text` is what was parsed."""
    match node:
        case ast.Constant(value=int() | float() | complex() | str() as value):
            return value
        case ast.Name(id=word) if word in _WORDS:
            return _WORDS[word]
        case ast.UnaryOp(op=ast.USub(), operand=operand) if isinstance(
            n := _literal(operand, text), _NUMBERS
        ):
            return complex(0, -n.imag) if isinstance(n, complex) and not n.real else -n
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=ast.Constant(value=complex() as z)):
            if isinstance(real := _literal(left, text), int | float):
                return complex(real, z.imag if isinstance(sign, ast.Add) else -z.imag)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return tuple(_literal(item, text) for item in items)
        case ast.BinOp(left=ast.List(elts=[item]), op=ast.Mult(), right=ast.Constant(value=int(length))):
            if length * max(1, _scalars(repeated := _literal(item, text))) > _MAX_REPEATED:
                raise Error(f"a run line can repeat at most {_MAX_REPEATED:,} numbers")
            return (repeated,) * length
        case ast.Dict(keys=keys, values=values):
            names = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
            if len(set(names)) == len(keys):
                return Fields(zip(names, (_literal(each, text) for each in values), strict=True))
        case ast.Subscript(value=ast.Name(id=element), slice=inside) if element in ELEMENT_CODES:
            return _elements(
                element, inside.elts if isinstance(inside, ast.Tuple | ast.List) else [inside], text
            )
    raise ValueError


def _scalars(value: object) -> int:
    if isinstance(value, tuple | Fields):
        return sum(map(_scalars, value.values() if isinstance(value, Fields) else value))
    return 1


def _elements(element: str, items: list[ast.expr], text: str) -> Elements:
    """A number in hexadecimal or binary is a pattern of bits, which has no sign to get wrong."""
    numbers, spelling = [_literal(item, text) for item in items], text.encode()
    data = b"".join(_pack(element, number) for number in numbers)
    is_pattern = [spelling[item.col_offset : item.col_offset + 2].lower() in (b"0x", b"0b") for item in items]
    return Elements.of(
        element, tuple(None if bits else n for n, bits in zip(numbers, is_pattern, strict=True)), data
    )


def _pack(element: str, number: object) -> bytes:
    """One element of an array in memory, such as `i32[1, 2, 3]`."""
    bits = int(element[1:])
    if element[0] == "f" and isinstance(number, int | float):
        number = floats.to_bits(floats.nearest(number, bits), bits)
    if not isinstance(number, int) or not fits(number, bits):
        raise Error(f"an array of {element} cannot hold {str(number)[:40]}")
    return (number % (1 << bits)).to_bytes(bits // 8, "little")


def _same(value: object, expected: object, type_: SourceType) -> bool:
    if isinstance(type_, Record) and isinstance(value, tuple) and isinstance(expected, Fields):
        fields = {field.name: (each, field.type) for field, each in zip(type_.fields, value, strict=True)}
        is_whole = set(expected) == set(fields) or (type_.is_union and len(set(expected) & set(fields)) == 1)
        return is_whole and all(
            name in fields and _same(fields[name][0], each, fields[name][1])
            for name, each in expected.items()
        )
    if isinstance(type_, Array | Record) and isinstance(value, tuple):
        if not isinstance(expected, tuple) or len(value) != len(expected):
            return False
        return all(
            _same(a, b, member.type) for a, b, member in zip(value, expected, members(type_), strict=False)
        )
    if (
        isinstance(type_, Complex)
        and isinstance(value, complex)
        and isinstance(expected, int | float | complex)
    ):
        # Python's literals cannot tell the signs of a complex number's zeros apart.
        pairs = ((value.real, expected.real), (value.imag, expected.imag))
        return all(a == b == 0 or _same(a, b, type_.part) for a, b in pairs)
    if isinstance(value, float) and isinstance(expected, int | float) and isinstance(type_, Real):
        bits = 8 * type_.size
        wanted = floats.from_integer(expected, bits) if isinstance(expected, int) else expected
        if math.isnan(value) or math.isnan(wanted):
            return math.isnan(value) and math.isnan(wanted)
        return floats.to_bits(value, bits) == floats.to_bits(wanted, bits)
    is_signless = isinstance(type_, Pointer) or (isinstance(type_, Integer) and type_.sign == "signless")
    if isinstance(value, int) and (is_signless or type_.name == "i1"):
        width, number = register_type(type_).bits, 0 if expected is None else expected
        return isinstance(number, int) and fits(number, width) and not (value ^ number) % (1 << width)
    return value == expected
