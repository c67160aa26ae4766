"""The numbers and names of x86's registers."""

from typing import Final

from irnb.codegen.mir.instructions import FIRST_FLOAT

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)
XMM: Final = tuple(range(FIRST_FLOAT, FIRST_FLOAT + 16))

_STEMS = ("ax", "cx", "dx", "bx", "sp", "bp", "si", "di")
_LOW = {
    8: ["r" + stem for stem in _STEMS],
    4: ["e" + stem for stem in _STEMS],
    2: list(_STEMS),
    1: [stem.removesuffix("x") + "l" for stem in _STEMS],
}
# By size in bytes, and then by number.
NAMES: Final = {
    size: dict(enumerate([*_LOW[size], *(f"r{n}{suffix}" for n in range(8, 16))]))
    | {register: f"xmm{n}" for n, register in enumerate(XMM)}
    for size, suffix in ((8, ""), (4, "d"), (2, "w"), (1, "b"))
} | {16: {register: f"xmm{n}" for n, register in enumerate(XMM)}}
