"""Decimal text of an f32, against the C library's strtof."""

import pytest

import irnb
from irnb.ir.semantics import floats

# What strtof gives. The nearest f64 of each is halfway between two f32s, so rounding twice goes wrong.
NEAREST = {"7.038531e-26": 0x15AE43FD, "1.00000005960464477539062501": 0x3F800001}


def from_linear(digits):
    return irnb.run(irnb.parse(f"func @f() -> f32 {{\nentry:\n  ret {digits}\n}}"), "f").value


def from_place(digits):
    return irnb.run(irnb.parse(f"fn f() -> f32 {{ {digits} }}", "place"), "f").value


def from_kernel(digits):
    kernel = irnb.gpu.parse(f"kernel k(x: out f32[1]) workgroup(1) {{ x[0] = {digits} }}")
    return float(irnb.gpu.simulate(kernel, {}).buffers["x"][0])


@pytest.mark.parametrize("read", [from_linear, from_place, from_kernel])
@pytest.mark.parametrize("digits", NEAREST)
def test_a_literal_is_rounded_once(read, digits):
    assert floats.to_bits(read(digits), 32) == NEAREST[digits]


@pytest.mark.parametrize("bits", [0x15AE43FD, 0x15AE43FE])
def test_what_is_printed_reads_back_either_way(bits):
    value = floats.from_bits(bits, 32)
    digits = floats.shortest(value, 32)
    assert floats.round32(float(digits)) == from_linear(digits) == value
