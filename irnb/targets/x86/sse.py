"""The opcode table of the vector instructions, up to SSE4.2. A dict has a row for each type of lane.

A memory operand of 16 bytes must be aligned to 16, except in `movups`. Spill slots and constants
are, and a program's own vectors need not be, so those are loaded by an instruction of their own.
"""

from irnb.codegen.mir.opcodes import COMMUTES, TIED, Effect, Opcode
from irnb.ir.types import F32, F64, I8, I16, I32, I64, Type

_LOADS, _STORES = Effect.READS_MEMORY, Effect.WRITES_MEMORY
_LANES = {"b": I8, "w": I16, "d": I32, "q": I64, "ps": F32, "pd": F64}
_BINARY, _UNARY = "=v v vm", "=v vm"


def _rows(stem: str, suffixes: str, shapes: str, tie: int = 0, latency: int = 1) -> dict[Type, Opcode]:
    """The suffix goes in place of the `*` in the stem."""
    effects = _LOADS if "m" in shapes else Effect.NONE
    return {
        _LANES[suffix]: Opcode(stem.replace("*", suffix), shapes, effects, latency, tie)
        for suffix in suffixes.split()
    }


# Moves. The loads and stores go by the size of the vector in bytes.

LOAD = {
    16: Opcode("movups", "=v m", _LOADS),
    8: Opcode("movq:load", "=v m", _LOADS),
    4: Opcode("movd:load", "=v m", _LOADS),
}
STORE = {
    16: Opcode("movups:store", "m v", _STORES),
    8: Opcode("movq:store", "m v", _STORES),
    4: Opcode("movd:store", "m v", _STORES),
}
PEXTRW_STORE = Opcode("pextrw:store", "m v i", _STORES)
PEXTR = _rows("pextr*", "b w d q", "=r v i", latency=3)
PINSR = _rows("pinsr*", "b w d q", "=v v r i", TIED, latency=2)
INSERTPS = Opcode("insertps", "=v v v i", tie=TIED)

# Integers

PADD = _rows("padd*", "b w d q", _BINARY, COMMUTES)
PSUB = _rows("psub*", "b w d q", _BINARY, TIED)
PMULL = _rows("pmull*", "w d", _BINARY, COMMUTES, latency=5)
PMULH = _rows("pmulh*", "w", _BINARY, COMMUTES, latency=5)
PMULHU = _rows("pmulhu*", "w", _BINARY, COMMUTES, latency=5)
PMULDQ = Opcode("pmuldq", _BINARY, _LOADS, latency=5, tie=COMMUTES)  # of the low 32 bits of each 64
PMULUDQ = Opcode("pmuludq", _BINARY, _LOADS, latency=5, tie=COMMUTES)
PMADDWD = Opcode("pmaddwd", _BINARY, _LOADS, latency=5, tie=COMMUTES)
PMADDUBSW = Opcode("pmaddubsw", _BINARY, _LOADS, latency=5, tie=TIED)  # of unsigned bytes and signed ones
PSADBW = Opcode("psadbw", _BINARY, _LOADS, latency=3, tie=COMMUTES)
PADDS, PADDUS = (_rows(stem, "b w", _BINARY, COMMUTES) for stem in ("padds*", "paddus*"))
PSUBS, PSUBUS = (_rows(stem, "b w", _BINARY, TIED) for stem in ("psubs*", "psubus*"))
PAVG = _rows("pavg*", "b w", _BINARY, COMMUTES)
PMINS = _rows("pmins*", "b w d", _BINARY, COMMUTES)
PMAXS = _rows("pmaxs*", "b w d", _BINARY, COMMUTES)
PMINU = _rows("pminu*", "b w d", _BINARY, COMMUTES)
PMAXU = _rows("pmaxu*", "b w d", _BINARY, COMMUTES)
PABS = _rows("pabs*", "b w d", _UNARY)
PCMPEQ = _rows("pcmpeq*", "b w d q", _BINARY, COMMUTES)
PCMPGT = _rows("pcmpgt*", "b w d q", _BINARY, TIED)
# By the narrow lane, and then by the wide one. From memory they read only the bytes that they extend.
PMOVZX = {
    _LANES[narrow]: _rows(f"pmovzx{narrow}*", wide, "=v v | =v m")
    for narrow, wide in (("b", "w d q"), ("w", "d q"), ("d", "q"))
}
PMOVSX = {
    _LANES[narrow]: _rows(f"pmovsx{narrow}*", wide, "=v v | =v m")
    for narrow, wide in (("b", "w d q"), ("w", "d q"), ("d", "q"))
}

# Bits. All lanes are shifted by one count.

PAND = Opcode("pand", _BINARY, _LOADS, tie=COMMUTES)
PANDN = Opcode("pandn", _BINARY, _LOADS, tie=TIED)  # inverts its first operand
POR = Opcode("por", _BINARY, _LOADS, tie=COMMUTES)
PXOR = Opcode("pxor", _BINARY, _LOADS, tie=COMMUTES)
PBLENDVB = Opcode("pblendvb", "=v v vm v", _LOADS, tie=TIED)  # its mask must be in xmm0
PSLL = _rows("psll*", "w d q", "=v v vi", TIED)
PSRL = _rows("psrl*", "w d q", "=v v vi", TIED)
PSRA = _rows("psra*", "w d", "=v v vi", TIED)

# Floats

ADD = _rows("add*", "ps pd", _BINARY, COMMUTES, latency=4)
SUB = _rows("sub*", "ps pd", _BINARY, TIED, latency=4)
MUL = _rows("mul*", "ps pd", _BINARY, COMMUTES, latency=4)
DIV = _rows("div*", "ps pd", _BINARY, TIED, latency=12)
SQRT = _rows("sqrt*", "ps pd", _UNARY, latency=15)
MIN = _rows("min*", "ps pd", _BINARY, TIED, latency=4)
MAX = _rows("max*", "ps pd", _BINARY, TIED, latency=4)
CMPEQ = _rows("cmpeq*", "ps pd", _BINARY, COMMUTES, latency=4)
CMPLT = _rows("cmplt*", "ps pd", _BINARY, TIED, latency=4)
CMPLE = _rows("cmple*", "ps pd", _BINARY, TIED, latency=4)
CMPUNORD = _rows("cmpunord*", "ps pd", _BINARY, COMMUTES, latency=4)
CVTDQ2 = _rows("cvtdq2*", "ps pd", "=v v", latency=4)
CVTT2DQ = _rows("cvtt*2dq", "ps pd", _UNARY, latency=4)
CVTPS2PD = Opcode("cvtps2pd", "=v v", latency=5)
CVTPD2PS = Opcode("cvtpd2ps", _UNARY, _LOADS, latency=5)

# Shuffles. The packs go by the wide lane, which they narrow with saturation.

PUNPCKL = {
    size: Opcode(f"punpckl{name}", _BINARY, _LOADS, tie=TIED)
    for size, name in ((8, "qdq"), (4, "dq"), (2, "wd"), (1, "bw"))
}
PUNPCKH = {
    size: Opcode(f"punpckh{name}", _BINARY, _LOADS, tie=TIED)
    for size, name in ((8, "qdq"), (4, "dq"), (2, "wd"), (1, "bw"))
}
PACKSS: dict[Type, Opcode] = {
    I16: Opcode("packsswb", _BINARY, _LOADS, tie=TIED),
    I32: Opcode("packssdw", _BINARY, _LOADS, tie=TIED),
}
PACKUS: dict[Type, Opcode] = {
    I16: Opcode("packuswb", _BINARY, _LOADS, tie=TIED),
    I32: Opcode("packusdw", _BINARY, _LOADS, tie=TIED),
}
PSHUFB = Opcode("pshufb", _BINARY, _LOADS, tie=TIED)
PSHUFD = Opcode("pshufd", "=v vm i", _LOADS)
PSHUFLW = Opcode("pshuflw", "=v vm i", _LOADS)
SHUFPS = Opcode("shufps", "=v v vm i", _LOADS, tie=TIED)
PBLENDW = Opcode("pblendw", "=v v vm i", _LOADS, tie=TIED)
PALIGNR = Opcode("palignr", "=v v vm i", _LOADS, tie=TIED)  # its first operand is the high one
