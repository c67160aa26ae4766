"""What a caller hands to a dispatch, checked and copied, and what comes back."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Final, TypeAlias

import numpy as np

from irnb.gpu.lanes import DTYPES, Array
from irnb.gpu.tree import WORD, Buffer, Tree
from irnb.gpu.verifier import MAX_WORDS
from irnb.support.diagnostics import Diagnostic, Error, did_you_mean

Buffers: TypeAlias = "Mapping[str, object] | Mapping[int, object] | None"
Workgroups: TypeAlias = "int | Sequence[int]"

MAX_MEMORY: Final = 1 << 30


class Launch:
    """`data` holds a flat copy of each bound buffer. The caller's arrays are never written."""

    def __init__(self, tree: Tree, buffers: Buffers, workgroups: Workgroups, max_memory: int) -> None:
        if not isinstance(buffers, Mapping | None):
            raise Error("buffers is a dict from each binding's name to its array")
        self.groups = _groups(workgroups, tree)
        self.data: dict[Buffer, Array] = {}
        self._shapes: dict[Buffer, tuple[int, ...]] = {}
        self.room = whole_number("max_memory", max_memory)
        given: dict[object, object] = dict((buffers or {}).items())
        mistakes: list[Diagnostic] = []
        for buffer in tree.bound:
            try:
                self._bind(
                    buffer, given.pop(buffer.name if buffer.name in given else buffer.binding.slot, None)
                )
            except Error as error:
                mistakes += error.diagnostics
        names = [buffer.name for buffer in tree.bound]
        for key in given:
            hint = did_you_mean(key, names) or "it takes " + (", ".join(names) or "none")
            mistakes.append(Diagnostic(f"{tree.name} takes no buffer {key}", hint=hint))
        if mistakes:
            raise Error(mistakes)

    def reserve(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            raise Error("the dispatch needs more memory than it may use", hint="raise max_memory")

    def results(self) -> dict[str, Array]:
        """Every buffer by name, in the shape in which it was given."""
        return {buffer.name: data.reshape(self._shapes[buffer]) for buffer, data in self.data.items()}

    def _bind(self, buffer: Buffer, given: object) -> None:
        if given is not None:
            array = convert(buffer, given)
            self.reserve(array.nbytes)
        elif buffer.count and buffer.writable:
            self.reserve(buffer.words * WORD)
            shape = (buffer.count, buffer.width) if buffer.width > 1 else (buffer.count,)
            array = np.zeros(shape, DTYPES[buffer.scalar])
        else:
            raise Error(f"nothing is given for {buffer.name}", buffer.binding.location)
        self.data[buffer], self._shapes[buffer] = array.reshape(-1), array.shape


def whole_number(name: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise Error(f"{name} must be a whole number that is not negative, not {value!r}")
    return int(value)


def _groups(workgroups: Workgroups, tree: Tree) -> tuple[int, ...]:
    given = list(workgroups) if isinstance(workgroups, Sequence | np.ndarray) else [workgroups]
    if not 1 <= len(given) <= 3:
        raise Error("workgroups is a count, or up to three of them")
    groups = tuple(whole_number("a count of workgroups", count) for count in [*given, 1, 1][:3])
    if math.prod(groups) * tree.threads > 1 << 32 or max(groups) >> 32:
        raise Error("a dispatch has at most 2**32 threads")
    return groups


def convert(buffer: Buffer, given: object) -> Array:
    """Floats round to f32. Nothing else may change its value."""
    name, dtype, where = buffer.name, DTYPES[buffer.scalar], buffer.binding.location
    try:
        source = np.asarray(given)
    except (ValueError, TypeError):
        source = np.asarray(None)
    if source.dtype.kind not in "biuf":
        raise Error(f"{name} must be given numbers, as an array, a list or a single one", where)
    if (
        source.size > MAX_WORDS
        or source.size % buffer.width
        or (buffer.count and source.size != buffer.words)
    ):
        wanted = buffer.words or (f"a multiple of {buffer.width}" if buffer.width > 1 else "at most 2**30")
        raise Error(f"{name} holds {wanted} numbers, and {source.size} are given", where)
    with np.errstate(all="ignore"):
        array = source.astype(dtype, order="C")
        if dtype.kind != "f" and source.dtype != dtype and (wrong := source[array != source]).size:
            hint = f"to keep the low bits, convert the array with .astype(numpy.{dtype})"
            raise Error(f"{name} holds {buffer.scalar}, and cannot hold {wrong[0]}", where, hint)
    return array
