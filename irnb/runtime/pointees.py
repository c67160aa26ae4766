"""Arrays and text as what a typed pointer points to: checked, converted, and copied back."""

from __future__ import annotations

import mmap
from dataclasses import dataclass
from typing import TYPE_CHECKING

from irnb.ir.origin.source_types import Array, Integer, Opaque, SourceType
from irnb.ir.origin.source_values import Elements
from irnb.runtime.buffers import Buffers
from irnb.support.diagnostics import Error
from irnb.support.names import encode

if TYPE_CHECKING:
    from irnb.runtime.arrays import AnyArray, Dtype


class Misfit(Exception):  # noqa: N818
    """Its text goes on from "argument 1 of @f is int *, "."""

    def __init__(self, text: str, hint: str = "") -> None:
        super().__init__(text)
        self.hint = hint


def is_memory(arg: object) -> bool:
    """Whether it is an array of any kind, as against a single number."""
    if hasattr(arg, "__array_interface__"):
        return hasattr(arg, "__setitem__")  # which NumPy's numbers lack
    try:
        memoryview(arg)  # type: ignore[arg-type]
    except TypeError:
        return False
    return True


@dataclass(frozen=True, slots=True)
class _Copy:
    """An `array` of Python's, and the bytes of another `dtype` that stand for it at `address`."""

    array: AnyArray
    dtype: Dtype
    data: bytes
    address: int
    subject: str


class Pointees:
    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers
        self._shared: list[object] = []  # the arguments that were passed as they are
        self._converted: dict[int, _Copy] = {}  # the others, by id
        self._read_only: list[_Copy] = []

    def place(self, arg: object, pointee: SourceType, subject: str, whole: bool = False) -> int:
        """If `whole`, the memory must be large enough for one `pointee`."""
        if isinstance(arg, str | bytes):  # a literal, whose copy the program may do with as it likes
            data = self._literal(arg, pointee)
            address, size = self._buffers.place(data + b"\0"), len(data)
        elif _is_raw(arg) and (view := memoryview(arg)).c_contiguous:  # type: ignore[arg-type]
            self._check_apart(arg, is_converted=False)
            address, size = self._buffers.share(arg, view), view.nbytes
        else:
            address, size = self._array(arg, pointee, subject)
        if whole and size < pointee.size:
            raise Misfit(f"of {pointee.size} bytes, but has only {size}")
        return address

    def contents(self, arg: object, type_: SourceType) -> bytes:
        """The bytes of a struct or array that is passed by value."""
        if isinstance(arg, bytes):
            data = self._literal(arg, type_)
        elif _is_raw(arg):
            data = memoryview(arg).tobytes()  # type: ignore[arg-type]
        else:
            array = _as_array(arg)
            data = _converted(array, _wanted(array, type_)).tobytes()
        if len(data) != type_.size:
            raise Misfit(
                f"of {type_.size} bytes, but has {'only ' if len(data) < type_.size else ''}{len(data)}"
            )
        return data

    def write_back(self) -> None:
        """Either every array takes what the program wrote, or none changes."""
        changes = []
        for copy in (*self._converted.values(), *self._read_only):
            data = self._buffers.process.snapshot(copy.address, len(copy.data))
            if data != copy.data:
                changes.append((copy.array, _written(copy, data)))
        for array, values in changes:
            array[...] = values

    def _literal(self, arg: str | bytes, pointee: SourceType) -> bytes:
        if isinstance(arg, Elements):
            for written, held in zip(arg.numbers, elements := arg.writable(), strict=True):
                if isinstance(held, int) and written not in (held, None):
                    raise Misfit(f"and an array of {arg.element} cannot hold {written}")
            array = _as_array(elements)
            return _converted(array, _wanted(array, pointee)).tobytes()
        if isinstance(arg, bytes):
            return arg
        while isinstance(pointee, Array):
            pointee = pointee.element
        if not (isinstance(pointee, Opaque) or (isinstance(pointee, Integer) and pointee.size == 1)):
            raise Misfit(f"and cannot be the text {arg[:40]!r}", "text is for a pointer to char")
        return encode(arg)

    def _array(self, arg: object, pointee: SourceType, subject: str) -> tuple[int, int]:
        array = _as_array(arg)
        dtype = _wanted(array, pointee)
        if dtype == array.dtype and array.flags.c_contiguous and dtype.kind not in "mM":
            self._check_apart(arg, is_converted=False)
            address = self._buffers.share(arg, array.reshape(-1).view("u1").data)
            if not array.flags.writeable and not self._buffers.is_shared(arg):
                self._read_only.append(_Copy(array, dtype, array.tobytes(), address, subject))
            return address, array.nbytes
        if id(arg) not in self._converted or self._converted[id(arg)].dtype != dtype:
            self._check_apart(arg, is_converted=True)
            data = _converted(array, dtype).tobytes()
            self._converted[id(arg)] = _Copy(array, dtype, data, self._buffers.place(data), subject)
        return self._converted[id(arg)].address, len(self._converted[id(arg)].data)

    def _check_apart(self, arg: object, is_converted: bool) -> None:
        """A converted array is a copy, which would not see the writes to one that overlaps it."""
        others = [*(copy.array for copy in self._converted.values()), *(self._shared if is_converted else ())]
        if others:
            from numpy import shares_memory

            if any(shares_memory(_as_array(arg), _as_array(other)) for other in others):
                raise Misfit(
                    f"and this array of {_as_array(arg).dtype} overlaps another argument,"
                    " so neither can be converted",
                    "make the array contiguous and of the right dtype first",
                )
        if not is_converted:
            self._shared.append(arg)


def _is_raw(arg: object) -> bool:
    """Bytes that claim no type suit any pointer."""
    if isinstance(arg, memoryview):
        return arg.format == "B" and isinstance(arg.obj, bytes | bytearray | mmap.mmap)
    return isinstance(arg, bytearray | mmap.mmap)


def _as_array(arg: object) -> AnyArray:
    import numpy as np

    return np.asarray(arg if hasattr(arg, "__array_interface__") else memoryview(arg))  # type: ignore[arg-type]


def _wanted(array: AnyArray, pointee: SourceType) -> Dtype:
    from irnb.runtime.arrays import wanted_dtype

    dtype = wanted_dtype(array.dtype, pointee)
    if dtype is None:
        raise Misfit(f"and cannot be an array of {array.dtype}", _advice(pointee))
    return dtype


def _converted(array: AnyArray, dtype: Dtype) -> AnyArray:
    from irnb.runtime.arrays import convert

    converted, lost = convert(array, dtype)
    if lost is not None:
        raise Misfit(
            f"and cannot be this array of {array.dtype}: {dtype} does not hold its {lost!r} exactly",
            f"to round or wrap its values, use .astype({str(dtype)!r})" if dtype.names is None else "",
        )
    return converted


def _advice(pointee: SourceType) -> str:
    from irnb.runtime.arrays import dtype_of

    dtype = dtype_of(pointee)
    raw = "pass a bytearray for raw memory"
    return raw if dtype is None else f"make it with the dtype {dtype.base}, or {raw}"


def _written(copy: _Copy, data: bytes) -> AnyArray:
    """What the program left, in the dtype of Python's array."""
    import numpy as np

    from irnb.runtime.arrays import convert

    if not copy.array.flags.writeable:
        raise Error(
            f"{copy.subject}, and the program wrote to it, but the array is read-only", hint="pass a copy"
        )
    values, lost = convert(np.frombuffer(data, copy.dtype).reshape(copy.array.shape), copy.array.dtype)
    if lost is not None:
        raise Error(
            f"{copy.subject}, and the program wrote {lost!r} to it,"
            f" which an array of {copy.array.dtype} cannot hold",
            hint=f"make the array with the dtype {copy.dtype}",
        )
    return values
