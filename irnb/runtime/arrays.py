"""Whether a NumPy array suits what a pointer points to, and converting one that does not.

A conversion keeps every value exactly, or is refused. So is one whose intent is unclear: an array of
bytes may be meant as small numbers or as raw memory, and we do not guess.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from irnb.ir.origin.source_types import (
    Array,
    Boolean,
    Complex,
    Integer,
    Opaque,
    Pointer,
    Real,
    Record,
    SourceType,
)

AnyArray: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Dtype: TypeAlias = "np.dtype[Any]"


def dtype_of(type_: SourceType) -> Dtype | None:
    """None where NumPy has no such type, as for a bitfield."""
    match type_:
        case Integer() if type_.size in (1, 2, 4, 8) and type_.bits == 8 * type_.size:
            return np.dtype(f"{'u' if type_.sign == 'unsigned' else 'i'}{type_.size}")
        case Pointer():
            return np.dtype(f"u{type_.size}")
        case Boolean():
            return np.dtype(bool)
        case Real() | Complex():
            return np.dtype(f"{'f' if isinstance(type_, Real) else 'c'}{type_.size}")
        case Array() if (element := dtype_of(type_.element)) is not None:
            return np.dtype((element, (type_.length,)))
        case Record() if not any(field.width for field in type_.fields):
            fields = [field for field in type_.fields if field.type.size]
            formats = [found for field in fields if (found := dtype_of(field.type)) is not None]
            if len(formats) == len(fields):
                names = [field.name or f"unnamed {n}" for n, field in enumerate(fields)]
                offsets = [field.offset for field in fields]
                return np.dtype(
                    {"names": names, "formats": formats, "offsets": offsets, "itemsize": type_.size}
                )
    return None


def wanted_dtype(given: Dtype, pointee: SourceType) -> Dtype | None:
    """The dtype that an array must have to be passed, which is `given` if it fits. None refuses it."""
    while isinstance(pointee, Array):
        pointee = pointee.element
    if given.hasobject:
        return None
    if isinstance(pointee, Opaque) or (given.kind == "V" and given.names is None):
        return given if given.isnative else None
    if isinstance(pointee, Integer) and pointee.size == 1:
        if given.kind == "S" or (pointee.is_text and given.itemsize == 1):
            return given
    if given.names is not None:
        return _wanted_record(given, pointee)
    if given.kind not in "biufc":
        return None
    scalars = set(_scalars(pointee))
    if len(scalars) == 1 and (only := next(iter(scalars))) is not None:
        return _wanted_scalar(given, only)
    is_member = isinstance(pointee, Record) and pointee.is_union and given in scalars
    return given if is_member or given == np.dtype(np.uint8) else None


def _wanted_scalar(given: Dtype, wanted: Dtype) -> Dtype | None:
    if given.kind == "c" and wanted.kind != "c":  # a complex number is laid out as two reals
        return np.dtype(f"c{2 * wanted.itemsize}") if wanted.kind == "f" else None
    if wanted.kind == "c" and given.kind != "c":
        return None
    is_given_bytes, is_wanted_bytes = (each.kind in "iu" and each.itemsize == 1 for each in (given, wanted))
    if is_given_bytes != is_wanted_bytes and "b" not in (given.kind, wanted.kind):
        return None
    return wanted


def _wanted_record(given: Dtype, pointee: SourceType) -> Dtype | None:
    """Fields go by position. Names that are the struct's own, in another order, are surely a mistake."""
    wanted = dtype_of(pointee)
    if wanted is None or _is_shuffled(given, wanted):
        return None
    count = 1 if wanted.names is not None else given.itemsize // wanted.itemsize
    layout = [(offset + n * wanted.itemsize, leaf) for n in range(count) for offset, leaf in _leaves(wanted)]
    if given.itemsize == count * wanted.itemsize and _has_layout(given, layout):
        return given
    is_union = isinstance(pointee, Record) and pointee.is_union
    return wanted if _is_alike(given, wanted) and not is_union else None


def _has_layout(given: Dtype, layout: list[tuple[int, Dtype]]) -> bool:
    """A field of text suits an array of either kind of byte."""
    ours = list(_leaves(given))
    return len(ours) == len(layout) and all(
        at == offset and (our == leaf or (our.kind == "S" and leaf.itemsize == 1))
        for (at, our), (offset, leaf) in zip(ours, layout, strict=True)
    )


def _scalars(type_: SourceType) -> Iterator[Dtype | None]:
    """None stands for bitfields and for padding between members."""
    if isinstance(type_, Array):
        yield from _scalars(type_.element)
    elif isinstance(type_, Record):
        for field in type_.fields:
            yield from (None,) if field.width else _scalars(field.type)
        if not type_.is_union and sum(field.type.size for field in type_.fields) != type_.size:
            yield None
    else:
        yield dtype_of(type_)


def _leaves(dtype: Dtype, start: int = 0) -> Iterator[tuple[int, Dtype]]:
    if dtype.fields is not None:
        for name in dtype.names or ():
            yield from _leaves(dtype.fields[name][0], start + dtype.fields[name][1])
    elif dtype.subdtype is not None:
        for offset in range(0, dtype.itemsize, dtype.base.itemsize or 1):
            yield from _leaves(dtype.base, start + offset)
    elif dtype.kind == "S":
        yield from ((start + offset, dtype) for offset in range(dtype.itemsize))
    else:
        yield start, dtype


def _parts(first: Dtype, second: Dtype) -> Iterator[tuple[Dtype, Dtype]]:
    for ours, theirs in zip(first.names or (), second.names or (), strict=False):
        yield first[ours], second[theirs]


def _is_shuffled(given: Dtype, wanted: Dtype) -> bool:
    ours, theirs = given.base.names or (), wanted.base.names or ()
    return any(name in theirs and theirs.index(name) != n for n, name in enumerate(ours)) or any(
        _is_shuffled(*pair) for pair in _parts(given.base, wanted.base)
    )


def _is_alike(given: Dtype, wanted: Dtype) -> bool:
    """Whether the two differ only in the types and offsets of their numbers."""
    if given.shape != wanted.shape or len(given.base.names or ()) != len(wanted.base.names or ()):
        return False
    if given.base.names is None:
        return given.base.kind in "biufc" and (given.base.kind == "c") == (wanted.base.kind == "c")
    return all(_is_alike(*pair) for pair in _parts(given.base, wanted.base))


def convert(array: AnyArray, dtype: Dtype) -> tuple[AnyArray, object]:
    """A contiguous copy of that dtype, and the first value that it does not hold exactly, if any."""
    converted = np.zeros(array.shape, dtype)
    with np.errstate(all="ignore"):
        converted[...] = array
        return converted, None if array.dtype == dtype else _first_lost(array, converted)


def _first_lost(array: AnyArray, converted: AnyArray) -> object:
    if array.dtype.names is not None:
        pairs = zip(array.dtype.names, converted.dtype.names or (), strict=True)
        found = (_first_lost(array[ours], converted[theirs]) for ours, theirs in pairs)
        return next((value for value in found if value is not None), None)
    back = converted.astype(array.dtype)
    lost = (back != array) & ((back == back) | (array == array))  # a NaN may stay a NaN
    lost |= (converted.real < 0) != (array.real < 0)
    return array[lost].flat[0].item() if lost.any() else None
