"""Write our computations with the opcodes and the five integer widths that the sea text has.

A value of another width lives in the next wider type. The bits above it are junk, and are filled
with zeros or the sign just before an operation that they would disturb.
"""

from __future__ import annotations

from collections.abc import Callable

from irnb.frontend.sea.script import Ref, Script, container, sea_type
from irnb.frontend.sea.vocabulary import ADDRESS, BOOL, SIGNED, UNSIGNED, Prototype, SeaType
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.layout import Layout
from irnb.ir.types import F32, I1, FloatType, Type
from irnb.ir.values import Const, Value, const

# fmt: off
_WRAPPING = {ops.ADD: "ADD", ops.SUB: "SUB", ops.MUL: "MUL", ops.AND: "AND", ops.OR: "OR", ops.XOR: "XOR"}
_SIGNED = {ops.SDIV: "DIV", ops.SREM: "MOD", ops.SMIN: "MIN", ops.SMAX: "MAX", ops.ABS: "ABS"}
_UNSIGNED = {ops.UDIV: "DIV", ops.UREM: "MOD", ops.UMIN: "MIN", ops.UMAX: "MAX"}
_SHIFTS = {ops.SHL: "SHL", ops.LSHR: "SHR", ops.ASHR: "SAR"}
_REAL = {ops.FADD: "ADD", ops.FSUB: "SUB", ops.FMUL: "MUL", ops.FDIV: "DIV",
         ops.FNEG: "NEG", ops.FABS: "ABS", ops.FPEXT: "FP2FP", ops.FPTRUNC: "FP2FP"}
_COMPARISONS = {
    ops.EQ: "EQ", ops.NE: "NE", ops.SLT: "LT", ops.SLE: "LE", ops.SGT: "GT", ops.SGE: "GE",
    ops.ULT: "ULT", ops.ULE: "ULE", ops.UGT: "UGT", ops.UGE: "UGE",
    ops.FOEQ: "EQ", ops.FUNE: "NE", ops.FOLT: "LT", ops.FOLE: "LE", ops.FOGT: "GT", ops.FOGE: "GE",
    ops.FULT: "ULT", ops.FULE: "ULE", ops.FUGT: "UGT", ops.FUGE: "UGE",
    ops.FORD: "ORDERED", ops.FUNO: "UNORDERED",
}
_OVERFLOWS = {ops.SADDO: "ADD_OV", ops.UADDO: "ADD_OV", ops.SSUBO: "SUB_OV", ops.USUBO: "SUB_OV",
              ops.SMULO: "MUL_OV", ops.UMULO: "MUL_OV"}
# fmt: on
_HALF = 0xFFFFFFFF


def library_name(instr: Instr) -> str:
    """The function of the C library that stands for one of `BUILTINS`."""
    name = {ops.FSQRT: "sqrt", ops.FREM: "fmod"}.get(instr.op, instr.op.name)
    return name + "f" if instr.type is F32 else name


class Expansions:
    """The text has no `freeze` and no bytes, which are what stop poison. Where the module counts
    on them, the writer is `careful`: shifts and conversions get operands that make no poison.
    """

    def __init__(self, script: Script, layout: Layout, ref: Callable[[Value], Ref], careful: bool) -> None:
        self.script, self.layout, self.ref, self.careful = script, layout, ref, careful
        self.apply = script.apply

    # Bit patterns

    def retype(self, ref: Ref, type_: SeaType) -> Ref:
        return ref if ref.type is type_ else self.apply("BITCAST", ref, to=type_)

    def resize(self, ref: Ref, type_: SeaType, signed: bool = False) -> Ref:
        given, wanted = max(ref.type.ours.bits, 8), type_.ours.bits  # a bool takes a byte
        if given == wanted:
            return self.retype(ref, type_)
        return self.apply("TRUNC" if wanted < given else "SEXT" if signed else "ZEXT", ref, to=type_)

    def bits(self, value: Value) -> Ref:
        """Any scalar as an integer, with junk above its width."""
        type_ = container(self.layout.bits(value.type))
        if isinstance(value, Const):
            return self.script.constant(type_, value.signed)
        return (
            self.resize(self.ref(value), type_) if value.type is I1 else self.retype(self.ref(value), type_)
        )

    def filled(self, value: Value, signed: bool, type_: SeaType | None = None) -> Ref:
        """Any scalar as an integer of its own container or of `type_`, with no junk."""
        width = self.layout.bits(value.type)
        type_ = type_ or container(width)
        if isinstance(value, Const):
            return self.script.constant(type_, value.signed if signed else value.bits)
        ref = self.bits(value)
        slack = ref.type.ours.bits - width
        if slack and signed:
            ref = self.apply("SAR", self.apply("SHL", ref, slack), slack)
        elif slack and value.type is not I1:
            ref = self.apply("AND", ref, value.type.mask)
        return self.resize(ref, type_, signed)

    def from_bits(self, ref: Ref, type_: Type) -> Ref:
        """The low bits of an integer, as a scalar of ours."""
        if type_ is I1:
            return self.apply("NE", self.apply("AND", ref, 1), 0, to=BOOL)
        return self.retype(self.resize(ref, container(self.layout.bits(type_))), sea_type(type_))

    def builtin(self, name: str, result: SeaType, *args: Ref) -> Ref:
        prototype = Prototype(tuple(arg.type for arg in args), result, builtin=True)
        return self.script.chained(
            "CALL", result, self.script.literal(ADDRESS, f"func @{name}{prototype}"), *args
        )

    # Instructions

    def compute(self, instr: Instr) -> Ref:
        op, args, apply, result = instr.op, instr.args, self.apply, sea_type(instr.type)
        a, b = args[0], args[-1]
        if op in _REAL:
            return apply(_REAL[op], *map(self.ref, args), to=result)
        if op in _COMPARISONS:
            exact = sea_type(a.type).ours is a.type and not (
                op in ops.SIGNED_COMPARISONS and not sea_type(a.type).signed
            )
            refs = [
                self.ref(arg) if exact else self.filled(arg, op in ops.SIGNED_COMPARISONS) for arg in args
            ]
            return apply(_COMPARISONS[op], *refs, to=BOOL)
        if op in _OVERFLOWS:
            return self._overflows(op, a, b)
        match op:
            case ops.COPY | ops.FREEZE:
                return apply("COPY", self.ref(a))
            case ops.SELECT:
                return apply("COND", *map(self.ref, args), to=result)
            case ops.AND | ops.OR | ops.XOR if a.type is I1:
                return apply(_WRAPPING[op], self.ref(a), self.ref(b))
            case ops.FONE | ops.FUEQ:
                join, *tests = ("OR", "LT", "GT") if op is ops.FONE else ("AND", "ULE", "UGE")
                return apply(join, *(apply(test, self.ref(a), self.ref(b), to=BOOL) for test in tests))
            case ops.FSQRT | ops.FREM:
                return self.builtin(library_name(instr), result, *map(self.ref, args))
            case ops.SITOFP:
                return apply("INT2FP", self.filled(a, True), to=result)
            case ops.UITOFP:
                return apply("INT2FP", self._unsigned(a), to=result)
            case ops.PTRADD if isinstance(b, Const):
                return apply("ADD", self.ref(a), b.signed & self.layout.intptr.mask)
            case ops.PTRADD:
                distance = self.filled(b, True, SIGNED[self.layout.intptr.bits])
                return apply("ADD", self.ref(a), self.retype(distance, ADDRESS))
        return self.from_bits(self._integer(instr), instr.type)

    def _unsigned(self, value: Value) -> Ref:
        return self.filled(value, False, UNSIGNED[container(value.type.bits).ours.bits])

    def _integer(self, instr: Instr) -> Ref:
        """An integer whose low bits are the result's."""
        op, args, apply = instr.op, instr.args, self.apply
        a, b = args[0], args[-1]
        own = container(self.layout.bits(instr.type))
        slack = own.ours.bits - a.type.bits
        if op in _WRAPPING:
            return apply(_WRAPPING[op], self.bits(a), self.bits(b))
        if op in _SIGNED or op in _UNSIGNED:
            refs = [self.filled(arg, True) if op in _SIGNED else self._unsigned(arg) for arg in args]
            guard = [self.script.guard()] if op in ops.DIVISIONS else []
            return self.script.node(_SIGNED.get(op) or _UNSIGNED[op], refs[0].type, *refs, *guard)
        if op in _SHIFTS:
            shifted = self.bits(a) if op is ops.SHL else self.filled(a, op is ops.ASHR)
            return apply(_SHIFTS[op], shifted, self._count(b, own))
        match op:
            case ops.TRUNC | ops.BITCAST:
                return self.bits(a)
            case ops.ZEXT | ops.SEXT | ops.PTRTOINT | ops.INTTOPTR:
                return self.filled(a, op is ops.SEXT, own)
            case ops.FPTOSI | ops.FPTOUI:
                return self._to_integer(self.ref(a), own if op is ops.FPTOSI else UNSIGNED[own.ours.bits])
            case ops.CTPOP | ops.CTLZ | ops.CTTZ | ops.BSWAP:
                return self._on_a_word(op, a)
            case ops.ROTL | ops.ROTR if not slack:
                return apply("ROL" if op is ops.ROTL else "ROR", self.bits(a), self.bits(b))
            case ops.ROTL | ops.ROTR:
                value, count = self.filled(a, False), apply("MOD", self.filled(b, False), a.type.bits)
                rest = apply("SUB", self.script.constant(own, a.type.bits), count)
                left, right = (count, rest) if op is ops.ROTL else (rest, count)
                return apply("OR", apply("SHL", value, left), apply("SHR", value, right))
            case ops.SMULH | ops.UMULH:
                return self._high_product(a, b, op is ops.SMULH)
            case ops.BITEXTRACT:
                whole = self.bits(a)
                return apply("SHR", whole, self._count(b, whole.type))
        assert op is ops.BITINSERT, f"the sea writer does not know {op}"
        offset, ones = self._count(b, own), (1 << self.layout.bits(args[1].type)) - 1
        kept = apply("AND", self.bits(a), apply("NOT", apply("SHL", self.script.constant(own, ones), offset)))
        return apply("OR", kept, apply("SHL", self.filled(args[1], False, own), offset))

    def _on_a_word(self, op: ops.Op, value: Value) -> Ref:
        """Some versions of the format count and swap only in 32 or 64 bits."""
        apply, width = self.apply, value.type.bits
        word = self.filled(value, False, container(max(width, 32)))
        slack = word.type.ours.bits - width
        if op is ops.BSWAP:
            swapped = apply("BSWAP", word)
            return apply("SHR", swapped, slack) if slack else swapped
        if op is ops.CTTZ and slack:
            word = apply("OR", word, 1 << width)
        count = self._count_bits(op.name.upper(), word)
        return apply("SUB", count, slack) if op is ops.CTLZ and slack else count

    def _count_bits(self, op: str, word: Ref) -> Ref:
        """What is wider than an address must be counted in halves."""
        apply = self.apply
        if word.type.ours.bits <= self.layout.intptr.bits:
            return apply(op, word)
        low, high = (self.resize(half, SIGNED[32]) for half in (word, apply("SHR", word, 32)))
        first, second = (apply(op, half) for half in ((high, low) if op == "CTLZ" else (low, high)))
        both = apply("ADD", first, second)
        if op == "CTPOP":
            return both
        return apply("COND", apply("EQ", first, 32, to=BOOL), both, first, to=SIGNED[32])

    def _count(self, count: Value, type_: SeaType) -> Ref:
        most = type_.ours.bits - 1
        if isinstance(count, Const):
            return self.script.constant(
                type_, count.bits & most if self.careful or count.bits > 127 else count.bits
            )
        ref = self.filled(count, False, type_)
        return self.apply("AND", ref, most) if self.careful else ref

    def _to_integer(self, real: Ref, type_: SeaType) -> Ref:
        if self.careful:
            assert isinstance(real.type.ours, FloatType)
            beyond = 1 << (type_.ours.bits - 1 if type_.signed else type_.ours.bits)
            least, limit = (
                self.script.constant(real.type, const(real.type.ours, n).bits)
                for n in (-beyond if type_.signed else 0, beyond)
            )
            for test, bound in (("GE", least), ("LT", limit)):
                real = self.apply("COND", self.apply(test, real, bound, to=BOOL), real, least, to=real.type)
        return self.apply("FP2INT", real, to=type_)

    def _overflows(self, op: ops.Op, a: Value, b: Value) -> Ref:
        """Moved to the top of its container, a number overflows where the container does."""
        signed = op in (ops.SADDO, ops.SSUBO, ops.SMULO)
        left, right = (self.filled(arg, True) if signed else self._unsigned(arg) for arg in (a, b))
        if slack := left.type.ours.bits - a.type.bits:
            left = self.apply("SHL", left, slack)
            right = right if _OVERFLOWS[op] == "MUL_OV" else self.apply("SHL", right, slack)
        return self.apply("OVERFLOW", self.apply(_OVERFLOWS[op], left, right), to=BOOL)

    def _high_product(self, a: Value, b: Value, signed: bool) -> Ref:
        """Long multiplication on halves of 32 bits. Warren, "Hacker's Delight", section 8-2."""
        apply, width = self.apply, a.type.bits
        x, y = (self.filled(factor, signed, SIGNED[64]) for factor in (a, b))
        if width <= 32:
            return apply("SHR", apply("MUL", x, y), width)
        x = apply("SHL", x, 64 - width) if width < 64 else x
        down = "SAR" if signed else "SHR"
        (x0, x1), (y0, y1) = ((apply("AND", ref, _HALF), apply(down, ref, 32)) for ref in (x, y))
        middle = apply("ADD", apply("MUL", x1, y0), apply("SHR", apply("MUL", x0, y0), 32))
        other = apply("ADD", apply("MUL", x0, y1), apply("AND", middle, _HALF))
        return apply(
            "ADD", apply("ADD", apply("MUL", x1, y1), apply(down, middle, 32)), apply(down, other, 32)
        )
