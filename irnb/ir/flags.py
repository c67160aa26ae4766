"""The flags of an instruction, written `add.nsw`. Those of computations mean what they do in LLVM.

Most are promises: the result is poison if the promise is broken. So a pass may always drop such
a flag, and may keep it only on an instruction that computes the same thing from the same operands.
"""

from __future__ import annotations

from typing import Final

NSW: Final = 1 << 0
NUW: Final = 1 << 1
VOLATILE: Final = 1 << 2
INDIRECT: Final = 1 << 3
TAIL: Final = 1 << 4
EXACT: Final = 1 << 5
DISJOINT: Final = 1 << 6
NNEG: Final = 1 << 7
SAMESIGN: Final = 1 << 8
NONZERO: Final = 1 << 9
INBOUNDS: Final = 1 << 10
NUSW: Final = 1 << 11
NNAN: Final = 1 << 12
NINF: Final = 1 << 13
NSZ: Final = 1 << 14
ARCP: Final = 1 << 15
CONTRACT: Final = 1 << 16
AFN: Final = 1 << 17
REASSOC: Final = 1 << 18

# These license rewrites of whole expressions, so they allow results that no table can list.
REWRITING: Final = ARCP | CONTRACT | AFN | REASSOC
FAST: Final = NNAN | NINF | NSZ | REWRITING

# fmt: off
_TABLE: Final = (
    ("inbounds", INBOUNDS, "Poison if a pointer is moved from or to outside its object; its end is inside."),
    ("nusw", NUSW, "Poison if the unsigned address plus the signed offset wraps."),
    ("nsw", NSW, "Poison if the result, read as signed, is not the exact one."),
    ("nuw", NUW, "Poison if the result, read as unsigned, is not the exact one."),
    ("exact", EXACT, "Poison if there is a remainder, or if a one bit is shifted out."),
    ("disjoint", DISJOINT, "Poison if both operands have a one in the same bit."),
    ("nneg", NNEG, "Poison if the operand is negative."),
    ("samesign", SAMESIGN, "Poison if one operand is negative and the other is not."),
    ("nonzero", NONZERO, "Poison if the operand is 0."),
    ("fast", FAST, "All seven of the flags that follow. On select and copy they concern the result alone."),
    ("nnan", NNAN, "Poison if an operand or the result is NaN."),
    ("ninf", NINF, "Poison if an operand or the result is infinite."),
    ("nsz", NSZ, "An operand or result that is zero may be taken with either sign."),
    ("arcp", ARCP, "A division may become a product with the reciprocal."),
    ("contract", CONTRACT, "A product and a sum may be fused, and rounded once."),
    ("afn", AFN, "A function may be approximated."),
    ("reassoc", REASSOC, "The expression may be rewritten as if it were on real numbers."),
    ("volatile", VOLATILE, "The access is never removed, nor moved past another volatile one."),
    ("indirect", INDIRECT, "The call need not match its callee's declaration."),
    ("tail", TAIL, "The callee reads none of the caller's locals."),
)
# fmt: on
FLAG_NAMES: Final = {name: bits for name, bits, _ in _TABLE}
FLAG_HELP: Final = {name: help_ for name, _, help_ in _TABLE}


def flag_names(flags: int) -> list[str]:
    """The fewest names that spell `flags`."""
    names = []
    for name, bits in FLAG_NAMES.items():
        if flags & bits == bits:
            names.append(name)
            flags &= ~bits
    return names


def spell_flags(flags: int) -> str:
    return "".join(f".{name}" for name in flag_names(flags)) if flags else ""
