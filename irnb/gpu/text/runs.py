"""A kernel's `run:` comments, such as `// run: saxpy[2](2.0, range(100), ones(100)) == expected`.

The brackets hold the counts of workgroups, and the arguments go to the bound buffers in order.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from irnb.frontend.runs import read_runs, split_call
from irnb.gpu.lanes import Array
from irnb.gpu.launch import MAX_MEMORY, Launch, convert
from irnb.gpu.tree import Buffer, Tree
from irnb.support.diagnostics import Error, Location, Source, did_you_mean

_NAME = re.compile(r'("[^"]+"|\w+)\s*(?=[(\[])')
_FORM = "write it as name(2.0, [1, 2], zeros(2)), or name[workgroups](...) == [2, 4]"
_MAKERS = ("zeros", "ones", "range", "random")
_MAX_LENGTH = 1 << 24  # numbers that one maker gives


@dataclass(frozen=True, slots=True)
class KernelRun:
    """`expected` has the buffers that `==` speaks of. `call` is the text before it."""

    buffers: dict[str, Array]
    workgroups: tuple[int, ...]
    expected: dict[str, Array]
    call: str
    location: Location


def find_runs(source: Source, tree: Tree, variables: Mapping[str, object]) -> list[KernelRun]:
    return read_runs(source, lambda text, at: _Reader(tree, variables).read(text, at), _FORM)


def mismatch(got: Array, expected: Array, tolerance: float) -> int | None:
    """The first flat index at which they differ. Integers must be equal, and NaN equals NaN."""
    a, b = got.reshape(-1), expected.reshape(-1)
    same = a == b
    if a.dtype.kind == "f":
        with np.errstate(all="ignore"):
            scale = float(np.abs(b[np.isfinite(b)]).max(initial=0))  # a sum may cancel
            same = np.isclose(a, b, rtol=tolerance, atol=tolerance * min(scale, 1), equal_nan=True)
    return None if same.all() else int(same.argmin())


class _Reader:
    def __init__(self, tree: Tree, variables: Mapping[str, object]) -> None:
        self.tree, self.variables = tree, variables
        self.random = np.random.default_rng(0)

    def read(self, text: str, location: Location) -> KernelRun:
        if (named := _NAME.match(text)) is None:
            raise ValueError
        if named[1].strip('"') != self.tree.name:
            raise Error(f"the kernel is named {self.tree.name}, not {named[1]}")
        call, wanted = split_call(text[named.end() :])
        bound = self.tree.bound
        if len(call.args) != len(bound):
            names = ", ".join(buffer.name for buffer in bound)
            raise Error(f"{self.tree.name}({names}) takes {len(bound)} arguments, not {len(call.args)}")
        groups: object = 1
        match call.func:
            case ast.Subscript(value=ast.Name(), slice=counts):
                groups = self._value(counts, None)
            case ast.Name():
                pass
            case _:
                raise ValueError
        given = {buffer.name: self._value(arg, buffer) for buffer, arg in zip(bound, call.args, strict=True)}
        launch = Launch(self.tree, given, groups, MAX_MEMORY)  # type: ignore[arg-type]
        expected = {} if wanted is None else self._expected(wanted, launch)
        return KernelRun(launch.results(), launch.groups, expected, text.partition("==")[0].strip(), location)

    def _expected(self, node: ast.expr, launch: Launch) -> dict[str, Array]:
        """Of the one buffer that the kernel writes, or in round brackets of each."""
        written = self.tree.written()
        outputs = [buffer for buffer in self.tree.bound if buffer in written]
        parts = node.elts if isinstance(node, ast.Tuple) and len(outputs) != 1 else [node]
        if len(parts) != len(outputs):
            names = ", ".join(buffer.name for buffer in outputs)
            raise Error(f"== compares the buffers that the kernel writes, which are ({names})")
        expected = {}
        for buffer, part in zip(outputs, parts, strict=True):
            array = expected[buffer.name] = convert(buffer, self._value(part, buffer))
            if array.size != len(launch.data[buffer]):
                raise Error(
                    f"{buffer.name} is given {len(launch.data[buffer])} numbers, and == has {array.size}"
                )
        return expected

    def _value(self, node: ast.expr, buffer: Buffer | None) -> object:
        match node:
            case ast.Constant(value=int() | float() as number):
                return number
            case ast.Name(id="inf" | "nan" as word):
                return float(word)
            case ast.Name(id=name):
                if name not in self.variables:
                    own = [each for each in self.variables if not each.startswith("_")]
                    raise Error(f"there is no variable {name}", hint=did_you_mean(name, own))
                return self.variables[name]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                if isinstance(value := self._value(operand, buffer), int | float):
                    return -value
            case ast.BinOp(left=ast.Constant(value=int(a)), op=ast.Mult(), right=ast.Constant(value=int(b))):
                return a * b
            case ast.List(elts=members) | ast.Tuple(elts=members):
                return [self._value(member, buffer) for member in members]
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if buffer is not None and args:
                return self._make(name, [self._value(arg, None) for arg in args], buffer)
        raise ValueError

    def _make(self, name: str, sizes: list[object], buffer: Buffer) -> Array:
        if name not in _MAKERS:
            raise Error(
                f"unknown array {name}", hint=did_you_mean(name, _MAKERS) or f"there are {', '.join(_MAKERS)}"
            )
        shape = [size for size in sizes if isinstance(size, int) and size >= 0]
        if len(shape) != len(sizes) or math.prod(shape) > _MAX_LENGTH or (name == "range" and len(shape) > 1):
            raise Error(
                f"{name} takes a size of at most {_MAX_LENGTH:,}", hint="for any other array, name a variable"
            )
        if name == "random":
            return (
                self.random.random(shape) if buffer.scalar == "f32" else self.random.integers(0, 256, shape)
            )
        return np.arange(shape[0]) if name == "range" else np.full(shape, name == "ones")
