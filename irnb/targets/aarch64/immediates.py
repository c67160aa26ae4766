"""Which constants each kind of AArch64 instruction can hold."""

from __future__ import annotations

import math
from functools import lru_cache


def is_arithmetic(value: int) -> bool:
    """Twelve bits, perhaps shifted left by twelve."""
    return 0 <= value < 1 << 12 or (0 <= value < 1 << 24 and not value & 0xFFF)


@lru_cache(maxsize=4096)
def is_logical(value: int, width: int) -> bool:
    """A rotated run of ones, repeated in elements of 2 to 64 bits; never all zeros or all ones."""
    while width > 2 and value >> width // 2 == value & ((1 << width // 2) - 1):
        width //= 2
        value >>= width
    rotated = value >> 1 | (value & 1) << (width - 1)
    return (value ^ rotated).bit_count() == 2


def is_float(value: float) -> bool:
    """±n/16 × 2^e, for n from 16 to 31 and e from -3 to 4."""
    fraction, exponent = math.frexp(abs(value))
    return bool(value) and math.isfinite(value) and (fraction * 32).is_integer() and -2 <= exponent <= 5


def is_offset(offset: int, size: int) -> bool:
    """Nine signed bits, or twelve unsigned ones times the size of the access."""
    return -256 <= offset < 256 or (offset % size == 0 and 0 <= offset < 4096 * size)


def vector(register: int, data: bytes) -> str | None:
    """The one instruction that puts these 16 bytes in a vector register, if there is one."""
    if data == data[:1] * 16:
        return f"movi v{register}.16b, #{data[0]}"
    for size, arrangement in ((2, "8h"), (4, "4s")):
        for name, background in (("movi", 0), ("mvni", 0xFF)):
            others = [(n, byte ^ background) for n, byte in enumerate(data[:size]) if byte != background]
            if len(others) == 1 and data == data[:size] * (16 // size):
                ((position, byte),) = others
                return f"{name} v{register}.{arrangement}, #{byte}" + (
                    f", lsl #{8 * position}" if position else ""
                )
    if data[:8] == data[8:] and set(data) == {0, 0xFF}:
        return f"movi v{register}.2d, #{int.from_bytes(data[:8], 'little'):#018x}"
    return None


def building(register: int, value: int) -> list[tuple[str, str]]:
    """The fewest instructions, by the usual means, that put 64 bits in an x register.

    Each is given as the encoder takes it, and as people write it if that differs.
    """
    width = 32 if value < 1 << 32 else 64
    name = f"w{register}" if width == 32 else f"x{register}"
    halves = [value >> shift & 0xFFFF for shift in range(0, width, 16)]
    background = 0xFFFF if halves.count(0xFFFF) > halves.count(0) else 0
    parts = [(16 * n, half) for n, half in enumerate(halves) if half != background] or [(0, background)]
    if len(parts) > 1 and is_logical(value, width):
        return [(f"orr {name}, {name[0]}zr, #{value:#x}", "")]
    lines: list[tuple[str, str]] = []
    for shift, half in parts:
        op, half = ("movk", half) if lines else ("movn", half ^ 0xFFFF) if background else ("movz", half)
        number = f"#{half}" if half < 4096 else f"#{half:#x}"
        operands = f"{name}, {number}" + (f", lsl #{shift}" if shift else "")
        lines.append((f"{op} {operands}", f"mov {operands}" if op == "movz" and not shift else ""))
    return lines
