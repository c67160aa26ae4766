"""The opcode table of both x86 targets. `codegen/mir/opcodes.py` explains the columns.

A two-address instruction is written with three operands and a tie. The emitter adds a move if the
allocator could not put the result where the first operand was. A condition comes last among the
operands, and ends the mnemonic in assembly: `cmov a, b, l` is written `cmovl a, b`.
"""

from irnb.codegen.mir.opcodes import COMMUTES, TIED, Condition, Effect, Opcode
from irnb.targets.x86.registers import RAX, RDX

_TESTS, _SETS = Effect.READS_FLAGS, Effect.WRITES_FLAGS
_LOADS, _STORES = Effect.READS_MEMORY, Effect.WRITES_MEMORY
_ALU = _LOADS | _SETS
_UPDATES = _LOADS | _STORES | _SETS


class Cond(Condition):
    """The last two test a pair of flags, as float equality must, and so take two jumps."""

    O, NO, B, AE, E, NE, BE, A, S, NS, P, NP, L, GE, LE, G, E_NP, NE_P = range(18)  # noqa: E741


# Moves

MOV = Opcode("mov", "=r rm", _LOADS)
MOVZX = Opcode("movzx", "=r rm", _LOADS)
MOVSX = Opcode("movsx", "=r rm", _LOADS)
MOVSXD = Opcode("movsxd", "=r rm", _LOADS)
MOVSS = Opcode("movss", "=v m", _LOADS)
MOVSD = Opcode("movsd", "=v m", _LOADS)
MOVAPS = Opcode("movaps", "=v vm", _LOADS)
MOVD = Opcode("movd", "=r v | =v r", latency=2)
MOVQ = Opcode("movq", "=r v | =v r", latency=2)
MOV_STORE = Opcode("mov:store", "m ri", _STORES)
MOVSS_STORE = Opcode("movss:store", "m v", _STORES)
MOVSD_STORE = Opcode("movsd:store", "m v", _STORES)
LEA = Opcode("lea", "=r m")

# Integer arithmetic

ADD = Opcode("add", "=r r rmi", _ALU, tie=COMMUTES, spellings=("add", "lea"))
ADD_FLAGS = Opcode("add:flags", "=r r rmi", _ALU, tie=COMMUTES)  # its flags are read, so it stays an `add`
SUB = Opcode("sub", "=r r rmi", _ALU, tie=TIED)
ADC = Opcode("adc", "=r r rmi", _ALU | _TESTS, tie=COMMUTES)
SBB = Opcode("sbb", "=r r rmi", _ALU | _TESTS, tie=TIED)
NEG = Opcode("neg", "=r r", _SETS, tie=TIED)
IMUL = Opcode("imul", "=r r rmi", _ALU, latency=3, tie=COMMUTES)
IMUL_IMMEDIATE = Opcode("imul:immediate", "=r rm i", _ALU, latency=3)
IMUL_WIDE = Opcode("imul:wide", "rm", _ALU, latency=4, reads=(RAX,), writes=(RAX, RDX))
MUL = Opcode("mul", "rm", _ALU, latency=4, reads=(RAX,), writes=(RAX, RDX))
IDIV = Opcode("idiv", "rm", _ALU, latency=18, reads=(RAX, RDX), writes=(RAX, RDX))
DIV = Opcode("div", "rm", _ALU, latency=15, reads=(RAX, RDX), writes=(RAX, RDX))
CDQ = Opcode("cdq", "", reads=(RAX,), writes=(RDX,))
CQO = Opcode("cqo", "", reads=(RAX,), writes=(RDX,))
ADD_MEMORY = Opcode("add:memory", "m ri", _UPDATES)
SUB_MEMORY = Opcode("sub:memory", "m ri", _UPDATES)

# Bits. The count of a shift is an immediate or cl.

AND = Opcode("and", "=r r rmi", _ALU, tie=COMMUTES)
OR = Opcode("or", "=r r rmi", _ALU, tie=COMMUTES)
XOR = Opcode("xor", "=r r rmi", _ALU, tie=COMMUTES)
NOT = Opcode("not", "=r r", tie=TIED)
AND_MEMORY = Opcode("and:memory", "m ri", _UPDATES)
OR_MEMORY = Opcode("or:memory", "m ri", _UPDATES)
XOR_MEMORY = Opcode("xor:memory", "m ri", _UPDATES)
SHL = Opcode("shl", "=r r ri", _SETS, tie=TIED, spellings=("shl", "lea"))
SHR = Opcode("shr", "=r r ri", _SETS, tie=TIED)
SAR = Opcode("sar", "=r r ri", _SETS, tie=TIED)
ROL = Opcode("rol", "=r r ri", _SETS, tie=TIED)
ROR = Opcode("ror", "=r r ri", _SETS, tie=TIED)
SHLD = Opcode("shld", "=r r r ri", _SETS, latency=3, tie=TIED)
SHRD = Opcode("shrd", "=r r r ri", _SETS, latency=3, tie=TIED)
LZCNT = Opcode("lzcnt", "=r rm", _ALU, latency=3)
TZCNT = Opcode("tzcnt", "=r rm", _ALU, latency=3)
POPCNT = Opcode("popcnt", "=r rm", _ALU, latency=3)
BSWAP = Opcode("bswap", "=r r", tie=TIED)

# Conditions

CMP = Opcode("cmp", "rm ri | r rm", _ALU)
TEST = Opcode("test", "rm ri", _ALU)
UCOMISS = Opcode("ucomiss", "v vm", _ALU, latency=3)
UCOMISD = Opcode("ucomisd", "v vm", _ALU, latency=3)
SET = Opcode("set", "=r c", _TESTS)
SET_LOW = Opcode("set:low", "=r r c", _TESTS, tie=TIED)  # which keeps the upper bytes of its operand
CMOV = Opcode("cmov", "=r r rm c", _LOADS | _TESTS, tie=COMMUTES)  # to commute is to invert the condition
MOVAPS_IF = Opcode("movaps_if", "=v v v c", _TESTS, latency=2, tie=TIED, spellings=())  # a jump over a move

# Floats

ADDSS = Opcode("addss", "=v v vm", _LOADS, latency=4, tie=COMMUTES)
ADDSD = Opcode("addsd", "=v v vm", _LOADS, latency=4, tie=COMMUTES)
SUBSS = Opcode("subss", "=v v vm", _LOADS, latency=4, tie=TIED)
SUBSD = Opcode("subsd", "=v v vm", _LOADS, latency=4, tie=TIED)
MULSS = Opcode("mulss", "=v v vm", _LOADS, latency=4, tie=COMMUTES)
MULSD = Opcode("mulsd", "=v v vm", _LOADS, latency=4, tie=COMMUTES)
DIVSS = Opcode("divss", "=v v vm", _LOADS, latency=11, tie=TIED)
DIVSD = Opcode("divsd", "=v v vm", _LOADS, latency=14, tie=TIED)
MINSS = Opcode("minss", "=v v vm", _LOADS, latency=4, tie=TIED)
MINSD = Opcode("minsd", "=v v vm", _LOADS, latency=4, tie=TIED)
MAXSS = Opcode("maxss", "=v v vm", _LOADS, latency=4, tie=TIED)
MAXSD = Opcode("maxsd", "=v v vm", _LOADS, latency=4, tie=TIED)
CMPEQSS = Opcode("cmpeqss", "=v v vm", _LOADS, latency=4, tie=COMMUTES)
CMPEQSD = Opcode("cmpeqsd", "=v v vm", _LOADS, latency=4, tie=COMMUTES)
CMPNEQSS = Opcode("cmpneqss", "=v v vm", _LOADS, latency=4, tie=COMMUTES)
CMPNEQSD = Opcode("cmpneqsd", "=v v vm", _LOADS, latency=4, tie=COMMUTES)
ANDPS = Opcode("andps", "=v v vm", _LOADS, tie=COMMUTES)
XORPS = Opcode("xorps", "=v v vm", _LOADS, tie=COMMUTES)
SQRTSS = Opcode("sqrtss", "=v vm", _LOADS, latency=12)
SQRTSD = Opcode("sqrtsd", "=v vm", _LOADS, latency=18)
CVTSS2SD = Opcode("cvtss2sd", "=v vm", _LOADS, latency=5)
CVTSD2SS = Opcode("cvtsd2ss", "=v vm", _LOADS, latency=5)
CVTSI2SS = Opcode("cvtsi2ss", "=v rm", _LOADS, latency=5)
CVTSI2SD = Opcode("cvtsi2sd", "=v rm", _LOADS, latency=5)
CVTTSS2SI = Opcode("cvttss2si", "=r vm", _LOADS, latency=6)
CVTTSD2SI = Opcode("cvttsd2si", "=r vm", _LOADS, latency=6)

# The x87, for 32-bit x86's float results and its conversions of 64-bit integers

FLD = Opcode("fld", "m", _LOADS, latency=3)
FILD = Opcode("fild", "m", _LOADS, latency=6)
FSTP = Opcode("fstp", "mt", _STORES, latency=4)
FISTTP = Opcode("fisttp", "m", _STORES, latency=7)
