"""A module's `target datalayout`, which gives the size of a pointer and the alignment of each type."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final

from irnb.frontend.toolchain import toolchain_for
from irnb.ir.abi import abi_named
from irnb.ir.layout import Layout
from irnb.support.diagnostics import Error, Location

# What LLVM takes for the types that a data layout leaves out, if the module has no ABI either.
_DEFAULTS: Final = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32-f32:32-f64:64-v64:64-v128:128"
# For text that names neither a layout nor an ABI.
_NATURAL: Final = "i64:64-i128:128"
_ALIGNMENT = re.compile(r"(?:([ifv])|(p)0?:)(\d{1,9}):(\d{1,9})(?::\d+)*")
_AGGREGATES = re.compile(r"a0?:(?!0?(?::|$)|8(?::|$))")  # a least alignment of more than a byte


@dataclass(frozen=True, slots=True)
class DataLayout:
    """`layout` is the nearest that the IR has. The reader pads structs where the two disagree."""

    layout: Layout
    alignments: dict[tuple[str, int], int]  # in bytes, by the letter (i, f, v or p) and the bits of a type

    def align(self, letter: str, bits: int) -> int:
        """An integer that is not listed is aligned as the next wider one, or else as the widest."""
        if letter == "i":
            widths = sorted(width for each, width in self.alignments if each == "i")
            bits = next((width for width in widths if width >= bits), widths[-1])
        return self.alignments.get((letter, bits), 1 << max(0, (bits + 7) // 8 - 1).bit_length())


def read_data_layout(text: str, abi: str | None, location: Location | None) -> DataLayout:
    """What `text` leaves out is as the ABI has it, or else as LLVM's language reference says."""
    base = toolchain_for(abi).data_layout if abi else "" if text else _NATURAL
    if text:  # an ABI's older layouts have no entry for i128, and mean that
        base = base.replace("-i128:128", "")
    pointer_bits, alignments = 64, {}
    for part in f"{_DEFAULTS}-{base}-{text}".split("-"):
        if _AGGREGATES.match(part):
            raise Error(f"irnb does not support a least alignment for structs ({part})", location)
        if found := _ALIGNMENT.fullmatch(part):
            letter, bits, align = found[1] or found[2], int(found[3]), int(found[4])
            if align < 8 or align.bit_count() != 1:
                raise Error(f"the alignment in {part} is not a power of two of bytes", location)
            alignments[letter, bits] = align // 8
            if letter == "p":
                pointer_bits = bits
    if pointer_bits not in (32, 64):
        raise Error("irnb supports only pointers of 32 and 64 bits", location)
    if abi is None:
        max_align = 8 if pointer_bits == 64 or alignments["i", 64] >= 8 else 4
        return DataLayout(Layout(pointer_bits // 8, max_align), alignments)
    if pointer_bits != 8 * abi_named(abi).pointer_size:
        raise Error(f"this data layout is not that of {toolchain_for(abi).triple}", location)
    return DataLayout(abi_named(abi).layout, alignments)
