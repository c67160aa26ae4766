"""complex.h, computed by the host's libm. Each ABI passes complex numbers in its own way."""

from __future__ import annotations

import ctypes
import struct
from functools import cache

from irnb.ir.semantics import floats
from irnb.ir.types import F32, F64, FloatType
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.errors import EDOM, ERANGE, set_errno
from irnb.runtime.libc.maths import libm
from irnb.runtime.libc.table import Returned, export, missing
from irnb.runtime.process import Arguments, Process
from irnb.runtime.support_libraries import libraries_for

_TO_COMPLEX = (
    "cacos casin catan ccos csin ctan cacosh casinh catanh ccosh csinh ctanh"
    " cexp clog clog10 csqrt cproj conj"
)
_TO_REAL = "cabs carg creal cimag"


@cache
def _pair(type_: FloatType) -> type[ctypes.Structure]:
    """The ABIs of 64-bit hosts treat a complex number as this struct."""
    part = ctypes.c_float if type_ is F32 else ctypes.c_double
    return type("Complex", (ctypes.Structure,), {"_fields_": [("real", part), ("imag", part)]})


def _argument(process: Process, rest: Arguments, type_: FloatType) -> tuple[float, ...]:
    passing, code = headers_for(process.abi).complex_passing, "<2f" if type_ is F32 else "<2d"
    if passing == "memory":
        return struct.unpack(code, rest.by_value(process, struct.calcsize(code)))
    if passing == "packed" and type_ is F32:
        return struct.unpack(code, floats.to_bits(rest.real(F64), 64).to_bytes(8, "little"))
    return rest.real(type_), rest.real(type_)


def _result(process: Process, parts: tuple[float, float], type_: FloatType) -> Returned:
    passing = headers_for(process.abi).complex_passing
    if type_ is F64 or passing == "parts":
        return parts
    bits = int.from_bytes(struct.pack("<2f", *parts), "little")
    return bits if passing == "memory" else (floats.from_bits(bits, 64),)


def _enter(name: str, type_: FloatType, arity: int, is_real: bool) -> None:
    def compute(process: Process, rest: Arguments) -> Returned:
        pair = _pair(type_)
        if not hasattr(libm(), name):
            raise missing(process, name, "this machine's libm")
        function = libm()[name]  # a fresh object, since its types are set here
        function.argtypes, function.restype = [pair] * arity, pair._fields_[0][1] if is_real else pair
        args = [pair(*_argument(process, rest, type_)) for _ in range(arity)]
        ctypes.set_errno(0)
        value = function(*args)
        if ctypes.get_errno() in (EDOM, ERANGE):
            set_errno(process, ctypes.get_errno())
        return float(value) if is_real else _result(process, (value.real, value.imag), type_)

    export(name, "...")(compute)


def _enter_operator(name: str, type_: FloatType) -> None:
    """Products and quotients, which LLVM's code leaves to the compiler's own library."""

    def compute(process: Process, *parts: float) -> Returned:
        try:
            function = ctypes.CDLL(libraries_for([name])[0])[name]
        except OSError:
            raise missing(process, name, "this machine's libgcc") from None
        function.argtypes, function.restype = [_pair(type_)._fields_[0][1]] * 4, _pair(type_)
        value = function(*parts)
        return _result(process, (value.real, value.imag), type_)

    export(name, f"{type_} " * 4)(compute)


for _name, _type in (("__muldc3", F64), ("__divdc3", F64), ("__mulsc3", F32), ("__divsc3", F32)):
    _enter_operator(_name, _type)
for _suffix, _type in (("", F64), ("f", F32)):
    _enter("cpow" + _suffix, _type, 2, is_real=False)
    for _name in (*_TO_COMPLEX.split(), *_TO_REAL.split()):
        _enter(_name + _suffix, _type, 1, is_real=_name in _TO_REAL.split())
