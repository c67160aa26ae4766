"""AArch64's opcode table. `codegen/mir/opcodes.py` explains the columns."""

from irnb.codegen.mir.opcodes import TIED, Condition, Effect, Opcode

_TESTS, _SETS = Effect.READS_FLAGS, Effect.WRITES_FLAGS
_LOADS, _STORES = Effect.READS_MEMORY, Effect.WRITES_MEMORY
_ALU, _COMPARE = "=r r ri | =r r ri h", "r ri | r ri h"


class Cond(Condition):
    """`Z` and `NZ` are for the branches that test a register, and not the flags."""

    EQ, NE, HS, LO, MI, PL, VS, VC, HI, LS, GE, LT, GT, LE, Z, NZ = range(16)


# Memory

LDR = Opcode("ldr", "=rv m", _LOADS, latency=4, spellings=("ldr", "ldur"))
LDRB = Opcode("ldrb", "=r m", _LOADS, latency=4, spellings=("ldrb", "ldurb"))
LDRH = Opcode("ldrh", "=r m", _LOADS, latency=4, spellings=("ldrh", "ldurh"))
LDRSB = Opcode("ldrsb", "=r m", _LOADS, latency=4, spellings=("ldrsb", "ldursb"))
LDRSH = Opcode("ldrsh", "=r m", _LOADS, latency=4, spellings=("ldrsh", "ldursh"))
LDRSW = Opcode("ldrsw", "=r m", _LOADS, latency=4, spellings=("ldrsw", "ldursw"))
LDP = Opcode("ldp", "=rv =rv m", _LOADS, latency=4)
STR = Opcode("str", "rvt m", _STORES, spellings=("str", "stur"))
STRB = Opcode("strb", "rt m", _STORES, spellings=("strb", "sturb"))
STRH = Opcode("strh", "rt m", _STORES, spellings=("strh", "sturh"))
STP = Opcode("stp", "rvt rvt m", _STORES)
ADDRESS = Opcode(
    "add:address", "=r m", spellings=()
)  # of a place in the frame, whose offset is not yet known

# Integer arithmetic

ADD = Opcode("add", _ALU)
SUB = Opcode("sub", _ALU)
ADDS = Opcode("adds", _ALU, _SETS)
SUBS = Opcode("subs", _ALU, _SETS)
NEG = Opcode("neg", "=r r")
MUL = Opcode("mul", "=r r r", latency=3)
MADD = Opcode("madd", "=r r r r", latency=3)
MSUB = Opcode("msub", "=r r r r", latency=3)
SMULL = Opcode("smull", "=r r r", latency=3)
UMULL = Opcode("umull", "=r r r", latency=3)
SMADDL = Opcode("smaddl", "=r r r r", latency=3)
UMADDL = Opcode("umaddl", "=r r r r", latency=3)
SMSUBL = Opcode("smsubl", "=r r r r", latency=3)
UMSUBL = Opcode("umsubl", "=r r r r", latency=3)
SMULH = Opcode("smulh", "=r r r", latency=4)
UMULH = Opcode("umulh", "=r r r", latency=4)
SDIV = Opcode("sdiv", "=r r r", latency=12)
UDIV = Opcode("udiv", "=r r r", latency=12)

# Bits

AND = Opcode("and", _ALU)
ORR = Opcode("orr", _ALU)
EOR = Opcode("eor", _ALU)
BIC = Opcode("bic", "=r r r")
ORN = Opcode("orn", "=r r r")
EON = Opcode("eon", "=r r r")
MVN = Opcode("mvn", "=r r")
LSL = Opcode("lsl", "=r r ri")
LSR = Opcode("lsr", "=r r ri")
ASR = Opcode("asr", "=r r ri")
ROR = Opcode("ror", "=r r ri")
CLZ = Opcode("clz", "=r r")
RBIT = Opcode("rbit", "=r r")
REV = Opcode("rev", "=r r")
POPCOUNT = Opcode("popcount", "=r =v r", latency=10, spellings=("cnt",))  # through a vector register
MOV = Opcode("mov", "=r r")
SXTB = Opcode("sxtb", "=r r")
SXTH = Opcode("sxth", "=r r")
SXTW = Opcode("sxtw", "=r r")
UXTB = Opcode("uxtb", "=r r")
UXTH = Opcode("uxth", "=r r")
SBFX = Opcode("sbfx", "=r r i i")
UBFX = Opcode("ubfx", "=r r i i")
SBFIZ = Opcode("sbfiz", "=r r i i")
UBFIZ = Opcode("ubfiz", "=r r i i")
BFI = Opcode("bfi", "=r r r i i", latency=2, tie=TIED)
BFXIL = Opcode("bfxil", "=r r r i i", latency=2, tie=TIED)

# Conditions

CMP = Opcode("cmp", _COMPARE, _SETS)
CMN = Opcode("cmn", _COMPARE, _SETS)
TST = Opcode("tst", "r ri", _SETS)
FCMP = Opcode("fcmp", "v vt", _SETS, latency=2)
FCCMP = Opcode("fccmp", "v v i c", _TESTS | _SETS, latency=2)
CSET = Opcode("cset", "=r c", _TESTS)
CSEL = Opcode("csel", "=r rt rt c", _TESTS)
CINC = Opcode("cinc", "=r r c", _TESTS)
CSINC = Opcode("csinc", "=r rt r c", _TESTS)
CSNEG = Opcode("csneg", "=r rt r c", _TESTS)
FCSEL = Opcode("fcsel", "=v v v c", _TESTS, latency=2)

# Floats

FADD = Opcode("fadd", "=v v v", latency=2)
FSUB = Opcode("fsub", "=v v v", latency=2)
FMUL = Opcode("fmul", "=v v v", latency=3)
FDIV = Opcode("fdiv", "=v v v", latency=12)
FSQRT = Opcode("fsqrt", "=v v", latency=14)
FNEG = Opcode("fneg", "=v v", latency=2)
FABS = Opcode("fabs", "=v v", latency=2)
FCVT = Opcode("fcvt", "=v v", latency=3)
SCVTF = Opcode("scvtf", "=v r", latency=5)
UCVTF = Opcode("ucvtf", "=v r", latency=5)
FCVTZS = Opcode("fcvtzs", "=r v", latency=4)
FCVTZU = Opcode("fcvtzu", "=r v", latency=4)
FMOV = Opcode("fmov", "=r v | =v r", latency=3)
