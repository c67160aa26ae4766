"""math.h. The host's own libm does the arithmetic, so results agree with a native run to the bit.

Those of Windows and macOS lack some of glibc's functions, and do not always set errno.
"""

from __future__ import annotations

import ctypes
import math
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

from irnb.ir.semantics.floats import round32
from irnb.ir.types import F32, F64, I32
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.errors import EDOM, ERANGE, set_errno
from irnb.runtime.libc.table import FUNCTIONS, export, missing
from irnb.runtime.process import Process

# T is double, or float for the name with an f. A type with * is a result through a pointer.
_SIGNATURES = {
    "T -> T": "acos asin atan cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 exp10 expm1"
    " log log10 log1p log2 logb cbrt sqrt fabs erf erfc lgamma tgamma ceil floor"
    " nearbyint rint round roundeven trunc j0 j1 y0 y1",
    "T T -> T": "atan2 pow hypot fmod remainder copysign nextafter fdim fmax fmin",
    "T T T -> T": "fma",
    "T i32 -> T": "ldexp scalbn",
    "i32 T -> T": "jn yn",
    "T -> i32": "ilogb",
    "T -> i64": "llrint llround lrint lround",
    "T i32* -> T": "frexp",
    "T T* -> T": "modf",
    "T T i32* -> T": "remquo",
    "T T* T* -> void": "sincos",
}
_C_TYPES: dict[str, type[ctypes._SimpleCData[Any]]] = {
    "f32": ctypes.c_float, "f64": ctypes.c_double, "i32": ctypes.c_int, "i64": ctypes.c_longlong,
}  # fmt: skip
_STORED = {"f32*": F32, "f64*": F64, "i32*": I32}
_LIBRARY = {"linux": "libm.so.6", "win32": "ucrtbase"}.get(sys.platform)
_SETS_ERRNO = sys.platform == "linux"
_SAME_AS = {"lrint": "llrint", "lround": "llround"}  # a long of Windows has 32 bits
_SAME_AS |= {name + "f": other + "f" for name, other in _SAME_AS.items()}


@cache
def libm() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(_LIBRARY, use_errno=True)
    except OSError:
        return ctypes.CDLL(None, use_errno=True)


@cache
def _host_function(
    name: str, params: tuple[str, ...], result: str
) -> Callable[..., int | float | None] | None:
    name = _SAME_AS.get(name, name)
    found = (getattr(libm(), prefix + name, None) for prefix in ("", "_", "__"))
    if (function := next((each for each in found if each is not None), None)) is None:
        return _stand_in(name, params, result)
    function.argtypes = [ctypes.c_void_p if word in _STORED else _C_TYPES[word] for word in params]
    function.restype = _C_TYPES.get(result)
    return cast("Callable[..., int | float | None]", function)


def _stand_in(name: str, params: tuple[str, ...], result: str) -> Callable[..., int | float | None] | None:
    """One that is made of others. A float function falls back on the double one, rounded."""
    word = params[0]
    stem, suffix = (name[:-1], "f") if word == "f32" else (name, "")

    def other(its_name: str, arity: int = 1) -> Callable[..., Any]:
        return cast("Callable[..., Any]", _host_function(its_name + suffix, (word,) * arity, word))

    def sincos(x: float, sine: Any, cosine: Any) -> None:  # noqa: ANN401 - references of ctypes
        sine._obj.value, cosine._obj.value = other("sin")(x), other("cos")(x)

    if stem == "sincos":
        return sincos
    if stem == "exp10":
        return partial(other("pow", 2), 10.0)
    if stem == "roundeven":
        return other("nearbyint")
    if not suffix or "f32*" in params or result != "f32":
        return None
    wide = _host_function(stem, tuple(each.replace("f32", "f64") for each in params), "f64")
    return wide and (lambda *args: round32(cast("float", wide(*args))))


def _guess_errno(value: object, args: tuple[int | float, ...]) -> int:
    if isinstance(value, float) and math.isnan(value):
        return 0 if any(map(math.isnan, args)) else EDOM
    return ERANGE if isinstance(value, float) and math.isinf(value) and all(map(math.isfinite, args)) else 0


def _enter(name: str, signature: str) -> None:
    *words, _, result = signature.split()
    params = tuple(words)
    outputs = [word for word in params if word in _STORED]
    inputs = len(params) - len(outputs)

    def compute(process: Process, *args: int | float) -> int | float | None:
        function = _host_function(name, params, result)
        if function is None:
            raise missing(process, name, "this machine's libm")
        ctypes.set_errno(0)
        if not outputs:
            value = function(*args)
        else:
            cells = [_C_TYPES[word[:-1]]() for word in outputs]
            value = function(*args[:inputs], *map(ctypes.byref, cells))
            for pointer, word, cell in zip(args[inputs:], outputs, cells, strict=True):
                found = cell.value
                process.store(
                    int(pointer), _STORED[word], found & I32.mask if isinstance(found, int) else found
                )
        errno = ctypes.get_errno() or (0 if _SETS_ERRNO else _guess_errno(value, args[:inputs]))
        if errno in (EDOM, ERANGE):
            set_errno(process, errno)
        if name.startswith("ilogb") and (args[0] == 0 or args[0] != args[0]):
            of_zero, of_nan = headers_for(process.abi).ilogb_of_zero_and_nan
            return of_zero if args[0] == 0 else of_nan
        return value

    export(name, " ".join("ptr" if word in _STORED else word for word in params))(compute)


def _classifiers(suffix: str, word: str, least_normal: float) -> None:
    def classify(_: Process, x: float) -> int:
        return 0 if x != x else 1 if math.isinf(x) else 2 if x == 0 else 3 if abs(x) < least_normal else 4

    export(f"__fpclassify{suffix}", word)(classify)
    export(f"isnan{suffix} __isnan{suffix}", word)(lambda _, x: int(x != x))
    export(f"isinf{suffix} __isinf{suffix}", word)(lambda _, x: {math.inf: 1, -math.inf: -1}.get(x, 0))
    export(f"finite{suffix} __finite{suffix}", word)(lambda _, x: int(math.isfinite(x)))
    export(f"__signbit{suffix}", word)(lambda _, x: int(math.copysign(1, x) < 0))
    export(f"nan{suffix}", "")(lambda _: math.nan)
    export(f"scalbln{suffix}", f"{word} long")(
        lambda process, x, n: FUNCTIONS[f"scalbn{suffix}"].body(process, x, max(-9999, min(n, 9999)))
    )


for _suffix, _word, _least_normal in (("", "f64", 2.0**-1022), ("f", "f32", 2.0**-126)):
    _classifiers(_suffix, _word, _least_normal)
    for _signature, _names in _SIGNATURES.items():
        for _name in _names.split():
            _enter(_name + _suffix, _signature.replace("T", _word))
