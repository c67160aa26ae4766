"""What can stand where, in each language that a cell may hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Final

from irnb.ir import ops
from irnb.ir.function import ATTRIBUTES
from irnb.notebook.editor.words import Language, Spot, Word, opcode, opcodes, plain
from irnb.support.diagnostics import Source

_TYPES = "i1 i8 i16 i32 i64 f32 f64 ptr b8 b16 b32 b64"
_FUNCTION = re.compile(r"^[ \t]*(?:define\b|(?:\w+[ \t]+){0,8}func\b)", re.MULTILINE)
_CLOSES = re.compile(r"^\}", re.MULTILINE)
_AT_OPCODE = re.compile(r"\s*(?:[\w.]+:\s*)?(%[\w.]+\s*(?::[^=]*)?=\s*)?$")
_NAME = r"(?<![\w.])([^\W\d]\w*)"
_LLVM_OWN = (
    "icmp fcmp getelementptr extractvalue define declare global constant label to nsw nuw inbounds align "
    "i1 i8 i16 i32 i64 float double ptr void true false null undef poison"
)
_LLVM_SHARED = (
    "add sub mul sdiv udiv srem urem and or xor shl lshr ashr fadd fsub fmul fdiv frem fneg trunc zext sext "
    "fptrunc fpext fptosi fptoui sitofp uitofp ptrtoint inttoptr bitcast bitextract bitinsert select freeze "
    "phi insertvalue load store alloca call va_arg br switch ret unreachable "
    "eq ne slt sle sgt sge ult ule ugt uge"
)
_C_KEYWORDS = (
    "break case char const continue default do double else enum extern float for goto if inline int long "
    "return short signed sizeof static struct switch typedef union unsigned void volatile while"
)


def _function_around(spot: Spot) -> Spot | None:
    """Registers and labels are their function's own."""
    starts = [match.start() for match in _FUNCTION.finditer(spot.text)]
    start = max((each for each in starts if each <= spot.start), default=None)
    if start is None or _CLOSES.search(spot.text, start, spot.start):
        return None
    return spot.within(start, min((each for each in starts if each > spot.start), default=len(spot.text)))


def _named(spot: Spot, body: Spot | None) -> Iterator[Word]:
    """The names that start with a sigil."""
    yield from spot.names(r"\b(?:func|global|const)[ \t]+(@[\w.]+)", "symbol")
    yield from spot.names(r"(@[\w.]+)", "symbol")
    if body is not None:
        yield from body.names(r"(%[\w.]+)(?=[ \t]*[:=])", "register")
        yield from body.names(r"(%[\w.]+)", "register")
        yield from body.names(r"(\$\w+)", "local")


def _linear(spot: Spot) -> Iterator[Word]:
    body, before = _function_around(spot), spot.before
    types = [*plain(_TYPES, "type"), *spot.names(r"\bstruct[ \t]+(\w+)", "type")]
    if spot.word.startswith((".", "$")) and "." in spot.word:
        base = spot.word.rpartition(".")[0]
        fields = re.findall(r"(\w+)\s*:", " ".join(re.findall(r"\bstruct\b[^{}]*\{([^}]*)", spot.text)))
        yield from plain([f"{base}.{field}" for field in fields], "field")
    elif spot.word.startswith(("%", "@", "$")):
        yield from _named(spot, body)
    elif re.search(r"(?:[%$@][\w.]+\s*:|->)[\s\[]*$|<\d+ x +$", before):
        yield from types
    elif body is None:
        yield from plain("func extern global const struct packed abi layout", "keyword")
        yield from (Word(name, "attribute", about) for name, about in ATTRIBUTES.items())
        yield from types
    elif statement := _AT_OPCODE.match(before):
        table = ops.TABLE.values()
        yield from opcodes(
            op for op in table if (op.result is not None) == bool(statement[1]) or op is ops.CALL
        )
        yield from plain("" if statement[1] else "local", "keyword")
    else:
        yield from body.names(r"^[ \t]*([\w.]+):", "block")
        yield from _named(spot, body)
        yield from plain("true false null poison", "keyword") + types


def _llvm(spot: Spot) -> Iterator[Word]:
    body = _function_around(spot)
    yield from _named(spot, body)
    for label in body.names(r"^([\w.]+):", "block") if body else ():
        yield Word("%" + label.text, label.kind)
    yield from (Word(name, "opcode", opcode(ops.TABLE[name]).help) for name in _LLVM_SHARED.split())
    yield from plain(_LLVM_OWN, "keyword")


def _sea(spot: Spot) -> Iterator[Word]:
    from irnb.frontend.sea.vocabulary import SHAPES, TYPES

    if spot.before.rstrip().endswith("="):
        yield from (Word(name, "opcode", shape.role.value, f"({shape})") for name, shape in SHAPES.items())
        yield from plain("func sym", "keyword")
    elif spot.before.rstrip().endswith(("func", "sym(")):
        yield from spot.names(r"\b(?:func|var|const)[ \t]+(@?[\w.$]+)", "symbol")
    else:
        start, end = spot.text.rfind("{", 0, spot.start) + 1, spot.text.find("}", spot.start)
        body = spot.within(start, len(spot.text) if end < 0 else end)
        yield from body.names(r"(?<![\w.$])([\w.$]+)(?=[ \t]*(?:,[ \t]*[\w.$]+[ \t]*)?=)", "node")
        yield from plain(TYPES, "type") + plain("func extern static var const void null", "keyword")


def _rule(spot: Spot) -> Iterator[Word]:
    from irnb.rules.facts import FACTS, ONE_USE, ONE_USE_HELP
    from irnb.rules.terms import HELPERS

    line = spot.within(spot.start - len(spot.before), spot.end)
    if spot.before.rstrip().endswith(":") and "(" in spot.before:
        yield from plain(_TYPES, "type")
        return
    yield from opcodes(op for op in ops.TABLE.values() if op.takes_scalars)
    if "=>" in spot.before:
        yield from line.names(r"[(,]\s*(\w+)\s*(?=[,):=])", "name")
        yield from (Word(name, "function", helper.help) for name, helper in HELPERS.items())
        yield from (Word(name, "function", fact.help) for name, fact in FACTS.items())
        yield Word(ONE_USE, "function", ONE_USE_HELP)
        yield from plain("if and or not true false poison", "keyword")


def _names(spot: Spot) -> Iterator[Word]:
    """In a language with braces: after a dot the fields, and otherwise every name in the cell."""
    if spot.before.endswith((".", "->")) and not spot.before.endswith(".."):
        bodies = " ".join(re.findall(r"\b(?:struct|union)\b[^{};()]*\{([^}]*)", spot.text))
        yield from plain(re.findall(r"([^\W\d]\w*)\s*(?:[:;,\[])", bodies), "field")
        yield from spot.names(r"(?<!\.)(?:\.|->)([^\W\d]\w*)", "field")
    else:
        yield from spot.names(_NAME + r"(?=\()", "function")
        yield from spot.names(_NAME, "name")


def _with_names(vocabulary: Callable[[], list[Word]]) -> Callable[[Spot], Iterator[Word]]:
    def candidates(spot: Spot) -> Iterator[Word]:
        names = list(_names(spot))
        yield from [] if names and names[0].kind == "field" else vocabulary()
        yield from names

    return candidates


def _place_words() -> list[Word]:
    from irnb.frontend.place.lexer import KEYWORDS
    from irnb.frontend.place.types import SCALARS

    functions = [
        Word("print", "function", "Print a number or a bool on a line of its own.", "(value)"),
        Word("abs", "function", "The magnitude of a number.", "(x)"),
        Word("sqrt", "function", "The square root of a float.", "(x)"),
        Word("min", "function", "The lesser of two numbers.", "(x, y)"),
        Word("max", "function", "The greater of two numbers.", "(x, y)"),
    ]
    return [*plain(sorted(KEYWORDS), "keyword"), *plain(SCALARS, "type"), *functions]


def _kernel_words() -> list[Word]:
    from irnb.gpu.descriptor import DataType
    from irnb.gpu.text import words

    keywords = ["kernel", "workgroup", "barrier", *words.MODES, *sorted(words.RESERVED)]
    functions = [*words.FUNCTIONS, *words.ATOMICS, "fma", "len", "select"]
    return (
        plain(keywords, "keyword") + plain(functions, "function") + plain([t.value for t in DataType], "type")
    )


_LINEAR = Language(r"[%@$]?[\w.]*", r";(?![ \t]*\d+[ \t]*\])", _linear)
_IR_FORMATS = {"llvm": Language(r"[%@]?[\w.]*", ";", _llvm), "sea": Language(r"@?[\w.$]*", "//|#", _sea)}


def _ir(text: str) -> Language:
    from irnb.frontend.formats import detect

    has_sea_types = re.search(r"^[^;\n]*\bu?int(?:\d+|ptr)_t\b", text, re.MULTILINE)
    return _IR_FORMATS.get("sea" if has_sea_types else detect(Source("cell", text)), _LINEAR)


# By magic: which language a cell with this text is in.
LANGUAGES: Final[dict[str, Callable[[str], Language]]] = {
    "ir": _ir,
    "rule": lambda _: Language(r"[\w.]*", ";", _rule),
    "place": lambda _: Language(r"\w*", "//", _with_names(_place_words)),
    "c": lambda _: Language(r"\w*", "//", _with_names(lambda: plain(_C_KEYWORDS, "keyword"))),
    "kernel": lambda _: Language(r"\w*", "//|#", _with_names(_kernel_words)),
}
