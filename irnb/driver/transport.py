"""Results that hold IR, as bytes, on their way back from a forked process.

IR is too deeply linked for pickle's recursion, so a function travels frozen, and an instruction as its
number there. Locations are compared by identity. Both sides have the same ones, and so send only numbers.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter, getitem
from typing import Final, TypeAlias

from irnb.codegen.emit.lines import Line
from irnb.codegen.lower.calls import StackArgument
from irnb.driver.frozen import Content, Frozen, Key, freeze, thaw
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.layout import Layout
from irnb.ir.module import Module
from irnb.ir.values import Local
from irnb.support.diagnostics import Location

LINE_FIELDS: Final = attrgetter(*(field.name for field in fields(Line)))
# For pickle: a function, and what to call it with.
_Recipe: TypeAlias = tuple[Callable[..., object], tuple[object, ...]]


def locations_in(functions: Sequence[Function]) -> list[Location | None]:
    """Take these before the fork. No pass makes another."""
    found = [instr.location for func in functions for instr in func.instructions()]
    found += [block.location for func in functions for block in func.blocks]
    return [None, *found, *(func.location for func in functions)]


def pack(result: object, numbers: Mapping[Location | None, int]) -> bytes:
    """`numbers` gives each location's place in the list that `unpack` will be given."""
    positions: dict[Instr, int] = {}

    def function(func: Function) -> _Recipe:
        """It arrives as the list of its instructions, in a module of its own."""
        return _instructions, (freeze(func), func.module.abi, func.module.layout)

    def frozen(made: Frozen) -> _Recipe:
        return _frozen, (made.content, _SharedLocations, [numbers[each] for each in made.locations])

    def instruction(instr: Instr) -> _Recipe:
        if instr not in positions:
            positions.update({each: n for n, each in enumerate(instr.func.instructions())})
        return getitem, (instr.func, positions[instr])

    pickler = pickle.Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {
        Location: lambda location: (getitem, (_SharedLocations, numbers[location])),
        Frozen: frozen,
        Line: lambda line: (Line, LINE_FIELDS(line)),
        # It is not among its function's locals, and only its name is ever shown.
        StackArgument: lambda address: (Local, (address.name, address.content)),
        Function: function,
        **dict.fromkeys([Instr, *Instr.__subclasses__()], instruction),
    }
    pickler.dump(result)
    return file.getvalue()


def unpack(data: bytes, locations: Sequence[Location | None]) -> object:
    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> object:
            return locations if name == _SharedLocations.__name__ else super().find_class(module, name)

    return Unpickler(io.BytesIO(data)).load()


class _SharedLocations:
    """In the bytes, this name stands for the list of locations."""


def _frozen(content: Content, shared: Sequence[Location | None], numbers: list[int]) -> Frozen:
    return Frozen(Key(content), tuple(map(shared.__getitem__, numbers)), None)


def _instructions(frozen: Frozen, abi: str | None, layout: Layout) -> list[Instr]:
    func = Function(Module(abi, layout), frozen.content.name, frozen.content.signature)
    thaw(frozen, func)
    return list(func.instructions())
