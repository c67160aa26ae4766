"""The opcode table of the vector instructions. A dict has a row for each type of lane.

All but the loads and stores work on whole registers, however short the vector in them is.
"""

from __future__ import annotations

from irnb.codegen.mir.opcodes import FREE, TIED, Effect, Opcode
from irnb.ir.types import F32, F64, I8, I16, I32, I64, Type, int_type

LETTERS = {8: "b", 16: "h", 32: "s", 64: "d"}
_INTEGERS, _NARROW, _FLOATS = (I8, I16, I32, I64), (I8, I16, I32), (F32, F64)


class VectorOpcode(Opcode):
    """`template` spells the operands, with `{n}` for the number of a register or for an immediate."""

    __slots__ = ("template",)

    def __init__(
        self,
        name: str,
        shapes: str,
        template: str,
        tie: int = FREE,
        latency: int = 2,
        effects: Effect = Effect.NONE,
    ) -> None:
        super().__init__(name, shapes, effects, latency, tie)
        self.template = template


def _rows(
    mnemonic: str,
    lanes: tuple[Type, ...],
    shapes: str,
    template: str,
    tie: int = FREE,
    latency: int = 2,
    effects: Effect = Effect.NONE,
) -> dict[Type, Opcode]:
    """For lanes of 16 bits, these letters in a template stand for what follows them:

    T  8h, a whole register     H  4h, its low half     W  4s, lanes twice as wide
    E  h, one lane              G  w, an integer register that holds one
    """
    rows: dict[Type, Opcode] = {}
    for lane in lanes:
        bits, letter = lane.bits, LETTERS[lane.bits]
        whole, wide = f"{128 // bits}{letter}", f"{64 // bits}{LETTERS.get(2 * bits)}"
        spelled = {
            "T": whole,
            "H": f"{64 // bits}{letter}",
            "W": wide,
            "E": letter,
            "G": "x" if bits == 64 else "w",
        }
        text = "".join(spelled.get(character, character) for character in template)
        rows[lane] = VectorOpcode(f"{mnemonic}:{whole}", shapes, text, tie, latency, effects)
    return rows


def _unary(mnemonic: str, lanes: tuple[Type, ...], latency: int = 2) -> dict[Type, Opcode]:
    return _rows(mnemonic, lanes, "=v v", "v{0}.T, v{1}.T", latency=latency)


def _binary(mnemonic: str, lanes: tuple[Type, ...], latency: int = 2) -> dict[Type, Opcode]:
    return _rows(mnemonic, lanes, "=v v v", "v{0}.T, v{1}.T, v{2}.T", latency=latency)


def _bitwise(mnemonic: str) -> dict[Type, Opcode]:
    return dict.fromkeys(_INTEGERS, _binary(mnemonic, (I8,))[I8])


def _widening(
    stem: str, shapes: str, template: str, tie: int = FREE
) -> dict[tuple[bool, bool], dict[Type, Opcode]]:
    """By whether it is signed and whether `H` is the high half, and then by the narrow lane."""
    return {
        (sign == "s", half == "2"): _rows(
            sign + stem + half, _NARROW, shapes, template.replace("H", "T" if half else "H"), tie
        )
        for sign in "su"
        for half in ("", "2")
    }


def _fields(count: int) -> str:
    return "{{" + ", ".join(f"v{{{n}}}.T" for n in range(count)) + f"}}}}, [x{{{count}}}]"


# Records, by their number of fields. The last operand is the address.

LOAD_FIELDS = {
    n: _rows(f"ld{n}", _INTEGERS, "=v " * n + "r", _fields(n), latency=8, effects=Effect.READS_MEMORY)
    for n in (2, 3, 4)
}
STORE_FIELDS = {
    n: _rows(f"st{n}", _INTEGERS, "v " * n + "r", _fields(n), effects=Effect.WRITES_MEMORY) for n in (2, 3, 4)
}

# Integers

ADD, SUB = _binary("add", _INTEGERS), _binary("sub", _INTEGERS)
NEG, ABS = _unary("neg", _INTEGERS), _unary("abs", _INTEGERS)
MUL = _binary("mul", _NARROW, latency=4)
MLA = _rows("mla", _NARROW, "=v v v v", "v{0}.T, v{2}.T, v{3}.T", TIED, latency=4)
MLS = _rows("mls", _NARROW, "=v v v v", "v{0}.T, v{2}.T, v{3}.T", TIED, latency=4)
SMIN, SMAX = _binary("smin", _NARROW), _binary("smax", _NARROW)
UMIN, UMAX = _binary("umin", _NARROW), _binary("umax", _NARROW)
SABD, UABD = _binary("sabd", _NARROW), _binary("uabd", _NARROW)
SQADD, UQADD, SQSUB, UQSUB, URHADD = (
    _binary(name, _NARROW) for name in ("sqadd", "uqadd", "sqsub", "uqsub", "urhadd")
)
SADDLP, UADDLP = (_rows(name, _NARROW, "=v v", "v{0}.W, v{1}.T") for name in ("saddlp", "uaddlp"))
SADALP, UADALP = (
    _rows(name, _NARROW, "=v v v", "v{0}.W, v{2}.T", TIED, latency=4) for name in ("sadalp", "uadalp")
)
# By the narrow lane. The first of each pair fills the low half of its result, and the second the high half.
SQXTN, SQXTUN = (
    (
        _rows(name, _NARROW, "=v v", "v{0}.H, v{1}.W"),
        _rows(f"{name}2", _NARROW, "=v v v", "v{0}.T, v{2}.W", TIED),
    )
    for name in ("sqxtn", "sqxtun")
)
SHRN, SQSHRN, SQSHRUN = (
    (
        _rows(name, _NARROW, "=v v i", "v{0}.H, v{1}.W, #{2}"),
        _rows(f"{name}2", _NARROW, "=v v v i", "v{0}.T, v{2}.W, #{3}", TIED),
    )
    for name in ("shrn", "sqshrn", "sqshrun")
)
CMEQ = _binary("cmeq", _INTEGERS)
CMGT, CMGE = _binary("cmgt", _INTEGERS), _binary("cmge", _INTEGERS)
CMHI, CMHS = _binary("cmhi", _INTEGERS), _binary("cmhs", _INTEGERS)

SHLL = _widening("shll", "=v v i", "v{0}.W, v{1}.H, #{2}")
ADDL = _widening("addl", "=v v v", "v{0}.W, v{1}.H, v{2}.H")
SUBL = _widening("subl", "=v v v", "v{0}.W, v{1}.H, v{2}.H")
MULL = _widening("mull", "=v v v", "v{0}.W, v{1}.H, v{2}.H")
ADDW = _widening("addw", "=v v v", "v{0}.W, v{1}.W, v{2}.H")
SUBW = _widening("subw", "=v v v", "v{0}.W, v{1}.W, v{2}.H")
MLAL = _widening("mlal", "=v v v v", "v{0}.W, v{2}.H, v{3}.H", TIED)
MLSL = _widening("mlsl", "=v v v v", "v{0}.W, v{2}.H, v{3}.H", TIED)

# Bits

AND, ORR, EOR, BIC, ORN = map(_bitwise, ("and", "orr", "eor", "bic", "orn"))
MVN = _unary("mvn", (I8,))[I8]
CNT, CLZ = _unary("cnt", (I8,)), _unary("clz", _NARROW)
SHL, USHR, SSHR = (
    _rows(name, _INTEGERS, "=v v i", "v{0}.T, v{1}.T, #{2}") for name in ("shl", "ushr", "sshr")
)
USRA, SSRA = (_rows(name, _INTEGERS, "=v v v i", "v{0}.T, v{2}.T, #{3}", TIED) for name in ("usra", "ssra"))
USHL, SSHL = _binary("ushl", _INTEGERS), _binary("sshl", _INTEGERS)  # to the right, if a count is negative
# Of the value for zeros, that for ones, and a mask. The three spellings each overwrite another of them.
BLEND = Opcode("blend", "=v v v v", latency=2, tie=TIED, spellings=("bit", "bif", "bsl"))

# Floats

FADD, FSUB = _binary("fadd", _FLOATS), _binary("fsub", _FLOATS)
FMUL, FDIV = _binary("fmul", _FLOATS, latency=3), _binary("fdiv", _FLOATS, latency=14)
FNEG, FABS, FSQRT = _unary("fneg", _FLOATS), _unary("fabs", _FLOATS), _unary("fsqrt", _FLOATS, latency=16)
FCMEQ, FCMGT, FCMGE = (_binary(name, _FLOATS) for name in ("fcmeq", "fcmgt", "fcmge"))
SCVTF, UCVTF = (_unary(name, (I32, I64), latency=4) for name in ("scvtf", "ucvtf"))
FCVTZS, FCVTZU = (_unary(name, _FLOATS, latency=4) for name in ("fcvtzs", "fcvtzu"))
FCVTL = VectorOpcode("fcvtl", "=v v", "v{0}.2d, v{1}.2s", latency=4)
FCVTL2 = VectorOpcode("fcvtl2", "=v v", "v{0}.2d, v{1}.4s", latency=4)
FCVTN = VectorOpcode("fcvtn", "=v v", "v{0}.2s, v{1}.2d", latency=4)

# Across lanes

ADDV, SMINV, SMAXV, UMINV, UMAXV = (
    _rows(name, _NARROW, "=v v", "E{0}, v{1}.T", latency=4)
    for name in ("addv", "sminv", "smaxv", "uminv", "umaxv")
)
ADDP = VectorOpcode("addp", "=v v", "d{0}, v{1}.2d")
DUP = _rows("dup", _INTEGERS, "=v r", "v{0}.T, G{1}", latency=3)
DUP_LANE = _rows("dup:lane", _INTEGERS, "=v v i", "v{0}.T, v{1}.E[{2}]")
UMOV = _rows("umov", _INTEGERS, "=r v i", "G{0}, v{1}.E[{2}]")
INS = _rows("ins", _INTEGERS, "=v v r i", "v{0}.E[{3}], G{2}", TIED, latency=5)
INS_LANE = _rows("ins:lane", _INTEGERS, "=v v v i i", "v{0}.E[{3}], v{2}.E[{4}]", TIED)
ZIP, UZP, TRN = ([_binary(f"{stem}{n}", _INTEGERS) for n in (1, 2)] for stem in ("zip", "uzp", "trn"))
# By the bytes within which it reverses the lanes.
REV = {
    size: _unary(f"rev{8 * size}", tuple(int_type(bits) for bits in LETTERS if bits < 8 * size))
    for size in (2, 4, 8)
}
EXT = VectorOpcode("ext", "=v v v i", "v{0}.16b, v{1}.16b, v{2}.16b, #{3}")
# An index that is out of range gives 0 in `tbl`, and leaves the byte as it is in `tbx`.
TBL = VectorOpcode("tbl", "=v v v", "v{0}.16b, {{v{1}.16b}}, v{2}.16b")
TBX = VectorOpcode("tbx", "=v v v v", "v{0}.16b, {{v{2}.16b}}, v{3}.16b", TIED)
