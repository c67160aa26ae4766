"""The op table: every opcode's name, types, effects, help and meaning.

A signature reads `operands -> result`. `T:int` introduces a type variable and the kinds that it
may take, and a bare `T` repeats it. `N:int=i64` gives the type that a literal takes there. A
result variable that no operand fixes is written on the instruction: `%y: i64 = sext %x`.

An opcode on integers or floats is `lanewise`: it also takes vectors of one length, and means for
each lane what it means for scalars.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache, partial
from typing import Final

from irnb.ir import flags as _flags
from irnb.ir.semantics import floats, lanes, words
from irnb.ir.semantics import meaning as m
from irnb.ir.types import (
    SCALARS,
    ArrayType,
    ByteType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
)
from irnb.ir.values import to_signed

# The flags are written beside their opcodes, as in `ops.ADD` with `ops.NSW`.
NSW, NUW, EXACT, DISJOINT = _flags.NSW, _flags.NUW, _flags.EXACT, _flags.DISJOINT
NNEG, SAMESIGN, NONZERO = _flags.NNEG, _flags.SAMESIGN, _flags.NONZERO
INBOUNDS, NUSW = _flags.INBOUNDS, _flags.NUSW
NNAN, NINF, NSZ, CONTRACT = _flags.NNAN, _flags.NINF, _flags.NSZ, _flags.CONTRACT
REWRITING, FAST = _flags.REWRITING, _flags.FAST
VOLATILE, INDIRECT, TAIL = _flags.VOLATILE, _flags.INDIRECT, _flags.TAIL
FLAG_NAMES, spell_flags = _flags.FLAG_NAMES, _flags.spell_flags

_SCALAR_KINDS = (IntType, ByteType, FloatType, PointerType)
KINDS: Final[dict[str, tuple[type[Type], ...]]] = {
    "int": (IntType,),
    "byte": (ByteType,),
    "float": (FloatType,),
    "int|ptr": (IntType, PointerType),
    "scalar": _SCALAR_KINDS,
    "struct": (StructType,),
    "array": (ArrayType,),
    "aggregate": (StructType, ArrayType),
    "vector": (VectorType,),
    "scalar|vector": (*_SCALAR_KINDS, VectorType),
    "any": (*_SCALAR_KINDS, StructType, ArrayType, VectorType),
}
_NOT_SCALAR = ("struct", "array", "aggregate", "vector")


class Effect(Enum):
    """What an instruction does besides giving a result, from least to most."""

    PURE = "pure: it floats in the sea form"
    PINNED = "stays in its block, and goes when its result is unused"
    TRAPS = "may be undefined, so it never moves to where it might not have run"
    READS = "reads memory"
    WRITES = "changes memory or the stack"
    CONTROL = "ends a block"


@dataclass(frozen=True, slots=True)
class Slot:
    """The type of one operand or of the result: `fixed`, or a `variable` of some `kind`."""

    variable: str = ""
    kind: str = "any"
    fixed: Type | None = None
    default: Type | None = None

    def admits(self, type_: Type) -> bool:
        return type_ is self.fixed if self.fixed else isinstance(type_, KINDS[self.kind])

    @property
    def is_number(self) -> bool:
        return isinstance(self.fixed, IntType | FloatType) or self.kind in ("int", "float", "int|ptr")


# The table has two parts: the opcodes that a program may use, and those that only lowering makes.
TABLE: Final[dict[str, Op]] = {}
BACK_END: Final[dict[str, Op]] = {}


class Op:
    """One opcode. `operands` is None where the instruction's own class says what it takes."""

    def __init__(
        self,
        name: str,
        signature: str,
        help_: str,
        meaning: m.Meaning | None = None,
        effect: Effect = Effect.PURE,
        *,
        flags: int = 0,
        commutes: bool = False,
        lenient: bool = False,
        lanewise: bool = False,
        table: dict[str, Op] | None = TABLE,
    ) -> None:
        self.name, self.signature, self.help = name, signature, help_
        self.meaning, self.effect, self.flags, self.lenient = meaning, effect, flags, lenient
        self.pure = effect is Effect.PURE
        self.swapped: Op | None = self if commutes else None  # the same, operands exchanged
        self.inverse: Op | None = None  # the comparison that holds exactly when this does not
        self.operands, self.result = _read_signature(signature)
        on_numbers = self.result is not None and all(
            slot.is_number for slot in (*(self.operands or ()), self.result)
        )
        self.lanewise = lanewise or (on_numbers and table is TABLE)
        self.removable = self.result is not None and effect not in (Effect.WRITES, Effect.CONTROL)
        if table is not None:
            table[name] = self

    @property
    def takes_scalars(self) -> bool:
        """Whether it is a computation that needs no aggregate or vector, so that a rule can hold it."""
        slots = (*(self.operands or ()), self.result)
        return self.meaning is not None and not any(s and s.kind in _NOT_SCALAR for s in slots)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, ...]:
        return _named, (self.name,)


def _read_signature(signature: str) -> tuple[tuple[Slot, ...] | None, Slot | None]:
    kinds: dict[str, str] = {}

    def slot(text: str) -> Slot:
        text, _, default = text.strip().partition("=")
        variable, _, kind = text.partition(":")
        if variable in SCALARS:
            return Slot(fixed=SCALARS[variable])
        return Slot(variable, kinds.setdefault(variable, kind or "any"), None, SCALARS.get(default))

    left, _, right = signature.partition("->")
    irregular = "<" in left
    operands = None if irregular else tuple(slot(part) for part in left.split(",") if part.strip())
    return operands, slot(right) if right else None


def _named(name: str) -> Op:
    return TABLE.get(name) or BACK_END[name]


_INT1, _INT2, _INT_TEST = "T:int -> T", "T:int, T -> T", "T:int, T -> i1"
_FLOAT1, _FLOAT2, _FLOAT_TEST = "T:float -> T", "T:float, T -> T", "T:float, T -> i1"
_COMPARE = "T:int|ptr, T -> i1"
_WRAP = NSW | NUW
_add, _sub, _mul = operator.add, operator.sub, operator.mul
_TRAPS, _READS, _WRITES, _CONTROL = Effect.TRAPS, Effect.READS, Effect.WRITES, Effect.CONTROL

# fmt: off
ADD = Op("add", _INT2, "Sum, wrapping.", partial(m.wrapping, _add), flags=_WRAP, commutes=True)
SUB = Op("sub", _INT2, "Difference, wrapping.", partial(m.wrapping, _sub), flags=_WRAP)
MUL = Op("mul", _INT2, "Product, wrapping.", partial(m.wrapping, _mul), flags=_WRAP, commutes=True)
SDIV = Op("sdiv", _INT2, "Signed quotient, rounded towards zero. Undefined for x / 0 and MIN / -1.", partial(m.division, True, False), _TRAPS, lenient=True, flags=EXACT)
UDIV = Op("udiv", _INT2, "Unsigned quotient. Undefined for x / 0.", partial(m.division, False, False), _TRAPS, lenient=True, flags=EXACT)
SREM = Op("srem", _INT2, "Signed remainder, with the sign of the dividend. Undefined where sdiv is.", partial(m.division, True, True), _TRAPS, lenient=True)
UREM = Op("urem", _INT2, "Unsigned remainder. Undefined for a divisor of 0.", partial(m.division, False, True), _TRAPS, lenient=True)
SMULH = Op("smulh", _INT2, "Upper half of the signed double-width product.", partial(m.high_product, True), commutes=True)
UMULH = Op("umulh", _INT2, "Upper half of the unsigned double-width product.", partial(m.high_product, False), commutes=True)
AND = Op("and", _INT2, "Bitwise and.", partial(m.exactly, operator.and_), commutes=True)
OR = Op("or", _INT2, "Bitwise or.", m.bitwise_or, commutes=True, flags=DISJOINT)
XOR = Op("xor", _INT2, "Bitwise exclusive or.", partial(m.exactly, operator.xor), commutes=True)
SHL = Op("shl", _INT2, "Shift left. A count of the width or more gives poison.", m.shift_left, flags=_WRAP)
LSHR = Op("lshr", _INT2, "Shift right, filling with zeros. A count of the width or more gives poison.", partial(m.shift_right, False), flags=EXACT)
ASHR = Op("ashr", _INT2, "Shift right, filling with the sign. A count of the width or more gives poison.", partial(m.shift_right, True), flags=EXACT)
ROTL = Op("rotl", _INT2, "Rotate left, by the count modulo the width.", partial(m.rotate, 1))
ROTR = Op("rotr", _INT2, "Rotate right, by the count modulo the width.", partial(m.rotate, -1))
SMIN = Op("smin", _INT2, "The lesser, read as signed.", partial(m.signed, min), commutes=True)
SMAX = Op("smax", _INT2, "The greater, read as signed.", partial(m.signed, max), commutes=True)
UMIN = Op("umin", _INT2, "The lesser, read as unsigned.", partial(m.exactly, min), commutes=True)
UMAX = Op("umax", _INT2, "The greater, read as unsigned.", partial(m.exactly, max), commutes=True)
ABS = Op("abs", _INT1, "Magnitude. The least integer stays as it is.", m.magnitude, flags=NSW)
CTLZ = Op("ctlz", _INT1, "Number of leading zero bits; the width for 0.", partial(m.zero_count, lambda a, width: width - a.bit_length()), flags=NONZERO)
CTTZ = Op("cttz", _INT1, "Number of trailing zero bits; the width for 0.", partial(m.zero_count, m.trailing_zeros), flags=NONZERO)
CTPOP = Op("ctpop", _INT1, "Number of one bits.", partial(m.unary, lambda a, _: a.bit_count()))
BSWAP = Op("bswap", _INT1, "The bytes in reverse order. The width is a multiple of 8.", partial(m.unary, m.swap_bytes))

SADDO = Op("saddo", _INT_TEST, "Whether the signed sum overflows.", partial(m.overflows, _add, True), commutes=True)
UADDO = Op("uaddo", _INT_TEST, "Whether the unsigned sum overflows.", partial(m.overflows, _add, False), commutes=True)
SSUBO = Op("ssubo", _INT_TEST, "Whether the signed difference overflows.", partial(m.overflows, _sub, True))
USUBO = Op("usubo", _INT_TEST, "Whether the unsigned difference overflows.", partial(m.overflows, _sub, False))
SMULO = Op("smulo", _INT_TEST, "Whether the signed product overflows.", partial(m.overflows, _mul, True), commutes=True)
UMULO = Op("umulo", _INT_TEST, "Whether the unsigned product overflows.", partial(m.overflows, _mul, False), commutes=True)

EQ = Op("eq", _COMPARE, "Equal.", partial(m.comparison, operator.eq), commutes=True, flags=SAMESIGN)
NE = Op("ne", _COMPARE, "Not equal.", partial(m.comparison, operator.ne), commutes=True, flags=SAMESIGN)
SLT = Op("slt", _COMPARE, "Signed less than.", partial(m.comparison, operator.lt, is_signed=True), flags=SAMESIGN)
SLE = Op("sle", _COMPARE, "Signed less than or equal.", partial(m.comparison, operator.le, is_signed=True), flags=SAMESIGN)
SGT = Op("sgt", _COMPARE, "Signed greater than.", partial(m.comparison, operator.gt, is_signed=True), flags=SAMESIGN)
SGE = Op("sge", _COMPARE, "Signed greater than or equal.", partial(m.comparison, operator.ge, is_signed=True), flags=SAMESIGN)
ULT = Op("ult", _COMPARE, "Unsigned less than.", partial(m.comparison, operator.lt), flags=SAMESIGN)
ULE = Op("ule", _COMPARE, "Unsigned less than or equal.", partial(m.comparison, operator.le), flags=SAMESIGN)
UGT = Op("ugt", _COMPARE, "Unsigned greater than.", partial(m.comparison, operator.gt), flags=SAMESIGN)
UGE = Op("uge", _COMPARE, "Unsigned greater than or equal.", partial(m.comparison, operator.ge), flags=SAMESIGN)

FADD = Op("fadd", _FLOAT2, "Sum.", partial(m.real, _add), commutes=True, flags=FAST)
FSUB = Op("fsub", _FLOAT2, "Difference.", partial(m.real, _sub), flags=FAST)
FMUL = Op("fmul", _FLOAT2, "Product.", partial(m.real, _mul), commutes=True, flags=FAST)
FDIV = Op("fdiv", _FLOAT2, "Quotient. Dividing by zero gives an infinity or NaN.", partial(m.real, floats.divide), flags=FAST)
FREM = Op("frem", _FLOAT2, "Remainder, as C's fmod.", partial(m.real, floats.remainder), flags=FAST)
FNEG = Op("fneg", _FLOAT1, "The sign flipped, also of zero.", partial(m.exactly, operator.neg), flags=FAST)
FABS = Op("fabs", _FLOAT1, "The sign cleared.", partial(m.exactly, abs), flags=FAST)
FSQRT = Op("fsqrt", _FLOAT1, "Square root; NaN below zero.", partial(m.real, floats.square_root), flags=FAST)

FOEQ = Op("foeq", _FLOAT_TEST, "Equal; false for NaN (C's ==).", partial(m.exactly, operator.eq), commutes=True, flags=FAST)
FONE = Op("fone", _FLOAT_TEST, "Less or greater; false for NaN.", partial(m.exactly, lambda a, b: a < b or a > b), commutes=True, flags=FAST)
FOLT = Op("folt", _FLOAT_TEST, "Less than; false for NaN (C's <).", partial(m.exactly, operator.lt), flags=FAST)
FOLE = Op("fole", _FLOAT_TEST, "Less than or equal; false for NaN (C's <=).", partial(m.exactly, operator.le), flags=FAST)
FOGT = Op("fogt", _FLOAT_TEST, "Greater than; false for NaN (C's >).", partial(m.exactly, operator.gt), flags=FAST)
FOGE = Op("foge", _FLOAT_TEST, "Greater than or equal; false for NaN (C's >=).", partial(m.exactly, operator.ge), flags=FAST)
FORD = Op("ford", _FLOAT_TEST, "Neither operand is NaN.", partial(m.exactly, lambda a, b: a <= b or a > b), commutes=True, flags=FAST)
FUEQ = Op("fueq", _FLOAT_TEST, "Equal; true for NaN.", partial(m.exactly, lambda a, b: not (a < b or a > b)), commutes=True, flags=FAST)
FUNE = Op("fune", _FLOAT_TEST, "Not equal; true for NaN (C's !=).", partial(m.exactly, operator.ne), commutes=True, flags=FAST)
FULT = Op("fult", _FLOAT_TEST, "Less than; true for NaN.", partial(m.exactly, lambda a, b: not a >= b), flags=FAST)
FULE = Op("fule", _FLOAT_TEST, "Less than or equal; true for NaN.", partial(m.exactly, lambda a, b: not a > b), flags=FAST)
FUGT = Op("fugt", _FLOAT_TEST, "Greater than; true for NaN.", partial(m.exactly, lambda a, b: not a <= b), flags=FAST)
FUGE = Op("fuge", _FLOAT_TEST, "Greater than or equal; true for NaN.", partial(m.exactly, lambda a, b: not a < b), flags=FAST)
FUNO = Op("funo", _FLOAT_TEST, "Either operand is NaN.", partial(m.exactly, lambda a, b: not (a <= b or a > b)), commutes=True, flags=FAST)

TRUNC = Op("trunc", "T:int -> R:int", "The low bits, as a narrower integer.", m.truncate, flags=_WRAP)
ZEXT = Op("zext", "T:int -> R:int", "A wider integer, filled with zeros.", m.zero_extend, flags=NNEG)
SEXT = Op("sext", "T:int -> R:int", "A wider integer, filled with the sign.", partial(m.unary, to_signed))
FPTRUNC = Op("fptrunc", "f64 -> f32", "The nearest f32.", partial(m.exactly, floats.round32), flags=FAST)
FPEXT = Op("fpext", "f32 -> f64", "The same number as an f64.", partial(m.exactly, float), flags=FAST)
FPTOSI = Op("fptosi", "T:float -> R:int", "Rounded towards zero; poison if that is no signed R.", partial(m.float_to_int, True))
FPTOUI = Op("fptoui", "T:float -> R:int", "Rounded towards zero; poison if that is no unsigned R.", partial(m.float_to_int, False))
SITOFP = Op("sitofp", "T:int -> R:float", "The float nearest to a signed integer.", partial(m.int_to_float, True))
UITOFP = Op("uitofp", "T:int -> R:float", "The float nearest to an unsigned integer.", partial(m.int_to_float, False), flags=NNEG)
PTRTOINT = Op("ptrtoint", "ptr -> R:int", "The address, cut or zero-extended. Exposes the pointer's object.", m.resize)
INTTOPTR = Op("inttoptr", "T:int=i64 -> ptr", "A pointer that may reach any exposed object.", m.resize)
BITCAST = Op("bitcast", "T:scalar|vector -> R:scalar|vector", "The same bits as another type of that width, with lane 0 lowest. A scalar or lane is poison if any of its bits is, unless R is a byte type.", lanes.bitcast, lenient=True)
BITEXTRACT = Op("bitextract", "T:byte, N:int=i32 -> R:scalar", "The field that starts at a bit offset; poison if it runs past the end.", m.bit_extract, lenient=True)
BITINSERT = Op("bitinsert", "T:byte, F:scalar, N:int=i32 -> T", "The bytes with a field replaced at a bit offset; poison if it runs past the end.", m.bit_insert, lenient=True)

COPY = Op("copy", "T -> T", "The operand itself.", partial(m.exactly, lambda a: a), lenient=True, lanewise=True, flags=FAST)
SELECT = Op("select", "i1, T, T -> T", "The second operand if the first is true, else the third. The other may be poison. A vector of i1 chooses lane by lane.", m.select, lenient=True, lanewise=True, flags=FAST)
FREEZE = Op("freeze", "T -> T", "The operand, with some fixed value chosen for whatever in it is poison.", m.freeze, Effect.PINNED, lenient=True, lanewise=True)
PHI = Op("phi", "<[block: T], ...> -> T", "The input that belongs to the block that ran before this one.", None, Effect.PINNED)
FIELD_GET = Op("field_get", "T:struct, i32 -> R", "The field with a constant number, of a struct value.", m.member_get, lenient=True)
INDEX_GET = Op("index_get", "T:array, N:int=i64 -> R", "An element of an array value. Undefined outside the array.", m.member_get, _TRAPS, lenient=True)
INSERTVALUE = Op("insertvalue", "T:aggregate, M, i32 -> T", "A struct or array value with the member of a constant number replaced.", partial(m.exactly, m.member_put), lenient=True)
ASSUME = Op("assume", "i1", "A promise that optimizations may rely on. Undefined if the operand is false or poison.", None, _TRAPS)

SPLAT = Op("splat", "T:scalar -> R:vector", "A vector with the operand in every lane.", lanes.splat, lenient=True)
EXTRACT = Op("extract", "T:vector, N:int=i32 -> R:scalar", "One lane of a vector; poison if there is no such lane.", lanes.extract, lenient=True)
INSERT = Op("insert", "T:vector, M:scalar, N:int=i32 -> T", "A vector with one lane replaced; all poison if there is no such lane.", lanes.insert, lenient=True)
SHUFFLE = Op("shuffle", "T:vector, T, M:vector -> R:vector", "The lanes that a constant vector of i32 names. Those of the second operand are numbered after those of the first.", lanes.shuffle, lenient=True)
# Each reduction, with the opcode that it repeats. A float one takes that opcode's flags.
REDUCTIONS: Final[dict[Op, Op]] = {
    Op(f"reduce_{_op}", "T:vector -> R:scalar", f"The lanes combined by {_op}, from the first to the last.", partial(lanes.reduction, _op.meaning), flags=_op.flags & FAST): _op
    for _op in (ADD, MUL, AND, OR, XOR, SMIN, SMAX, UMIN, UMAX, FADD, FMUL) if _op.meaning
}
REDUCTION_BY: Final = {_op: _reduction for _reduction, _op in REDUCTIONS.items()}

PTRADD = Op("ptradd", "ptr, N:int=i64 -> ptr", "A pointer into the same object, a signed number of bytes further on.", m.pointer_add, flags=INBOUNDS | NUSW | NUW)
LOAD = Op("load", "ptr -> R", "The value at an address. Undefined outside the pointer's object.", None, _READS, flags=VOLATILE)
STORE = Op("store", "ptr, T", "Write a value to an address. Undefined outside the pointer's object.", None, _WRITES, flags=VOLATILE)
PLACE_READ = Op("place_read", "<place> -> R", "The value in a place. An index outside its array is undefined.", None, _READS, flags=VOLATILE)
PLACE_WRITE = Op("place_write", "<place>, T", "Write a value to a place. An index outside its array is undefined.", None, _WRITES, flags=VOLATILE)
ADDRESS_OF = Op("address_of", "<place> -> ptr", "The address of a place. An index outside its array is undefined.", None, _READS)
MEMCPY = Op("memcpy", "ptr, ptr, N:int=i64", "Copy N bytes to the first address from the second. The two are equal or do not overlap.", None, _WRITES, flags=VOLATILE)
MEMMOVE = Op("memmove", "ptr, ptr, N:int=i64", "Copy N bytes to the first address from the second. They may overlap.", None, _WRITES, flags=VOLATILE)
MEMSET = Op("memset", "ptr, i8, N:int=i64", "Fill N bytes with one value.", None, _WRITES, flags=VOLATILE)
ALLOCA = Op("alloca", "N:int=i64 -> ptr", "N bytes of stack, frozen and aligned to 16, until the function returns.", None, _WRITES)
STACK_SAVE = Op("stack_save", "-> ptr", "A mark for stack_restore.", None, _WRITES)
STACK_RESTORE = Op("stack_restore", "ptr", "Free every alloca made since a stack_save.", None, _WRITES)

CALL = Op("call", "<callee(arguments)> -> R", "Call a function, by name or through a pointer.", None, _WRITES, flags=INDIRECT | TAIL)
VA_START = Op("va_start", "ptr", "Set up a va_list (32 bytes do on any target) at the first unnamed argument.", None, _WRITES)
VA_ARG = Op("va_arg", "ptr -> R:scalar", "The next argument of a va_list.", None, _WRITES)
VA_BYVAL = Op("va_byval", "ptr, i32, i32 -> ptr", "The address of the next argument of a va_list, which was passed byval with this size and alignment.", None, _WRITES)
VA_COPY = Op("va_copy", "ptr, ptr", "Make the first va_list a copy of the second.", None, _WRITES)

JMP = Op("jmp", "<block>", "Go to a block.", None, _CONTROL)
BR = Op("br", "i1, <block, block>", "Go to the first block if true, else to the second. Undefined on poison.", None, _CONTROL)
SWITCH = Op("switch", "T:int, <default, [constant: block], ...>", "Go to the block of the matching case, else to the default. Undefined on poison.", None, _CONTROL)
RET = Op("ret", "<value, unless void>", "Return to the caller.", None, _CONTROL)
TRAP = Op("trap", '<"message", optional>', "Stop the program with an irnb.Trap, alike on every target.", None, _CONTROL)
UNREACHABLE = Op("unreachable", "<nothing>", "Undefined if it is reached.", None, _CONTROL)

_PAIRS, _PAIR_TEST, _TRIPLE = "T:int, T, T, T -> T", "T:int, T, T, T -> i1", "T:int, T, T -> T"
PACK = Op("pack", "<scalars> -> R", "An aggregate or wide integer, made of its scalars or words, for a call or return.", words.pack, lenient=True, table=BACK_END)
LEAF = Op("leaf", "T, i32, i32 -> R:scalar", "The scalar of this number in a parameter or a call's result. An integer of more bits than the last operand counts as two words.", words.leaf, lenient=True, table=BACK_END)
ADD_HIGH = Op("add_high", _PAIRS, "The high word of a + b, given a.low, b.low, a.high and b.high.", partial(words.on_pairs, _add), table=BACK_END)
SUB_HIGH = Op("sub_high", _PAIRS, "The high word of a - b, given likewise.", partial(words.on_pairs, _sub), table=BACK_END)
PAIR_ULT = Op("pair_ult", _PAIR_TEST, "Unsigned a < b, given likewise.", partial(words.on_pairs, operator.lt), table=BACK_END)
PAIR_UGE = Op("pair_uge", _PAIR_TEST, "Unsigned a >= b, given likewise.", partial(words.on_pairs, operator.ge), table=BACK_END)
PAIR_SLT = Op("pair_slt", _PAIR_TEST, "Signed a < b, given likewise.", partial(words.on_pairs, operator.lt, signed=True), table=BACK_END)
PAIR_SGE = Op("pair_sge", _PAIR_TEST, "Signed a >= b, given likewise.", partial(words.on_pairs, operator.ge, signed=True), table=BACK_END)
FUNNEL_LEFT = Op("funnel_left", _TRIPLE, "Of high, low and a count, the high word after a left shift modulo the width.", words.funnel_left, table=BACK_END)
FUNNEL_RIGHT = Op("funnel_right", _TRIPLE, "Of low, high and a count, the low word after a right shift modulo the width.", words.funnel_right, table=BACK_END)
PAIR_DIVIDE = Op("pair_divide", _TRIPLE, "Of low, high and a divisor, the unsigned quotient. Undefined unless it fits a word.", words.pair_divide, _TRAPS, table=BACK_END)
F64_TO_I64 = Op("f64_to_i64", "ptr", "Replace the f64 at an address by an i64, rounded towards zero.", None, _WRITES, table=BACK_END)
I64_TO_F64 = Op("i64_to_f64", "ptr", "Replace the i64 at an address by the nearest f64.", None, _WRITES, table=BACK_END)
I64_TO_F32 = Op("i64_to_f32", "ptr", "Replace the i64 at an address by the nearest f32.", None, _WRITES, table=BACK_END)
# The comparisons that vector units have, as they have them.
MASKS: Final[dict[Op, Op]] = {
    _op: Op(f"mask_{_op}", _signature, f"All ones in each lane where {_op} holds, and zeros in the others.", partial(lanes.mask, _op.meaning), commutes=_op.swapped is _op, lanewise=True, table=BACK_END)
    for _ops, _signature in (((EQ, SGT, SGE, UGT, UGE), _INT2), ((FOEQ, FOGT, FOGE, FUNO), "T:float, T -> R:int")) for _op in _ops if _op.meaning
}
BLEND = Op("blend", "M:int, T, T -> T", "The second operand in each lane where a mask is all ones, and the third where it is zero.", m.select, lenient=True, lanewise=True, table=BACK_END)
UADD_SATURATING = Op("uadd_saturating", _INT2, "The unsigned sum, or the nearest number that fits.", partial(lanes.saturating, _add, False), commutes=True, lanewise=True, table=BACK_END)
SADD_SATURATING = Op("sadd_saturating", _INT2, "The signed sum, likewise.", partial(lanes.saturating, _add, True), commutes=True, lanewise=True, table=BACK_END)
USUB_SATURATING = Op("usub_saturating", _INT2, "The unsigned difference, likewise.", partial(lanes.saturating, _sub, False), lanewise=True, table=BACK_END)
SSUB_SATURATING = Op("ssub_saturating", _INT2, "The signed difference, likewise.", partial(lanes.saturating, _sub, True), lanewise=True, table=BACK_END)
AVERAGE = Op("average", _INT2, "Half the unsigned sum, rounded up.", partial(m.exactly, lambda a, b: (a + b + 1) // 2), commutes=True, lanewise=True, table=BACK_END)
_VECTOR1, _VECTOR2 = "T:vector -> R:vector", "T:vector, T -> R:vector"
PACK_SIGNED = Op("pack_signed", _VECTOR2, "The signed lanes of both operands, each as the nearest signed number of half the width.", partial(lanes.pack, True), lenient=True, table=BACK_END)
PACK_UNSIGNED = Op("pack_unsigned", _VECTOR2, "The same lanes, each as the nearest unsigned number of half the width.", partial(lanes.pack, False), lenient=True, table=BACK_END)
UADD_PAIRS = Op("uadd_pairs", _VECTOR1, "The unsigned sum of each two neighbouring lanes, in twice the width.", partial(lanes.neighbour_sums, False), lenient=True, table=BACK_END)
SADD_PAIRS = Op("sadd_pairs", _VECTOR1, "The signed sum, likewise.", partial(lanes.neighbour_sums, True), lenient=True, table=BACK_END)
SUM_BYTES = Op("sum_bytes", _VECTOR1, "The unsigned sum of each eight neighbouring bytes, in 64 bits.", partial(lanes.neighbour_sums, False), lenient=True, table=BACK_END)
DOT_PAIRS = Op("dot_pairs", _VECTOR2, "The sum of each two neighbouring signed products, in twice the width.", partial(lanes.neighbour_sums, True), lenient=True, table=BACK_END)
# By the number of fields in a record.
DEINTERLEAVES: Final = {_n: Op(f"deinterleave{_n}", f"T:vector, {'T, ' * (_n - 1)}i32 -> T", f"Of records of {_n} lanes that run through the vectors, the field that the last operand numbers.", lanes.deinterleave, lenient=True, table=BACK_END) for _n in (2, 3, 4)}
INTERLEAVES: Final = {_n: Op(f"interleave{_n}", f"T:vector, {'T, ' * (_n - 1)}i32 -> T", "Of the records that have these vectors as fields, the part that the last operand numbers.", lanes.interleave, lenient=True, table=BACK_END) for _n in (2, 3, 4)}

for _a, _b in ((SLT, SGT), (SLE, SGE), (ULT, UGT), (ULE, UGE), (FOLT, FOGT), (FOLE, FOGE), (FULT, FUGT), (FULE, FUGE)):
    _a.swapped, _b.swapped = _b, _a
# The opposite of an ordered float comparison is an unordered one.
for _a, _b in (
    (EQ, NE), (SLT, SGE), (SLE, SGT), (ULT, UGE), (ULE, UGT), (PAIR_ULT, PAIR_UGE), (PAIR_SLT, PAIR_SGE),
    (FOEQ, FUNE), (FONE, FUEQ), (FOLT, FUGE), (FOLE, FUGT), (FOGT, FULE), (FOGE, FULT), (FORD, FUNO),
):
    _a.inverse, _b.inverse = _b, _a
# fmt: on

INT_COMPARISONS: Final = frozenset({EQ, NE, SLT, SLE, SGT, SGE, ULT, ULE, UGT, UGE})
SIGNED_COMPARISONS: Final = frozenset({SLT, SLE, SGT, SGE})
FLOAT_COMPARISONS: Final = frozenset(op for op in TABLE.values() if op.inverse) - INT_COMPARISONS
DIVISIONS: Final = frozenset({SDIV, UDIV, SREM, UREM})


@lru_cache(maxsize=4096)
def evaluator(op: Op, result: Type, operands: tuple[Type, ...], flags: int, pointer_bits: int) -> m.Evaluator:
    """The function that computes `op` at these types. It takes poison only if `op.lenient`."""
    assert op.meaning is not None, f"{op} is not a computation"
    if op.lanewise and isinstance(result, VectorType):
        scalar = evaluator(op, result.lane, tuple([each.lane for each in operands]), flags, pointer_bits)
        return lanes.lane_by_lane(scalar, result.length, op.lenient)
    compute = op.meaning(m.Typing(result, operands, flags, pointer_bits))
    return m.fast_math(compute, flags, checks_operands=not op.lenient) if flags & (NNAN | NINF) else compute
