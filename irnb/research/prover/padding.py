"""C leaves the padding of a struct unspecified, though clang's code for it may fill or copy those bytes.

    struct { char c; int i; } r = {1, x};      clang zeroes bytes 1 to 3
    r.c = 1; r.i = x;                          and here it does not

So between two C functions, a difference in padding is no counterexample.
"""

from __future__ import annotations

import re

from irnb.ir.function import Function
from irnb.ir.origin.prototype import bind
from irnb.ir.origin.source_types import Array, Pointer, Record, SourceType, plain
from irnb.research import counterexample
from irnb.research.counterexample import Counterexample
from irnb.research.prover.declared import declared_result

# How the interpreter and the prover say which byte differs.
_BYTE = re.compile(r"byte (?P<at>\d+) of (?P<in>\S+) is |the byte at (?P<name>[^\s+]+)\+?(?P<offset>\d*) is ")


def is_in_padding(found: Counterexample, func: Function) -> bool:
    """`found` has an input for each IR parameter."""
    binding = bind(func)
    if binding is None:
        return False
    if not (byte := _BYTE.match(str(found.before))):
        before, after = (declared_result(each, func) for each in (found.before, found.after))
        return isinstance(binding.result.type, Record) and before is not None and repr(before) == repr(after)
    name, offset = byte["in"] or byte["name"], int(byte["at"] or byte["offset"] or 0)
    if (variable := func.module.globals.get(name[1:])) is not None and name.startswith("@"):
        if _is_padding(plain(variable.type, func.module.layout), offset):
            return True
    for slot in (*binding.params, binding.result):
        if slot.address is not None:
            reg, pointee = func.params[slot.address], slot.type
        elif isinstance(slot.type, Pointer) and slot is not binding.result:
            reg, pointee = func.params[slot.pieces[0].number], slot.type.pointee
        else:
            continue
        given = found.inputs[reg.name]
        given = counterexample.Pointer(reg.name, 0) if isinstance(given, bytearray) else given
        if isinstance(given, counterexample.Pointer) and given.object == name and pointee.size:
            if _is_padding(pointee, (offset - given.offset) % pointee.size):
                return True
    return False


def _is_padding(type_: SourceType, offset: int) -> bool:
    if isinstance(type_, Array) and type_.element.size:
        return _is_padding(type_.element, offset % type_.element.size)
    if not isinstance(type_, Record):
        return False
    inside = (each for each in type_.fields if 0 <= offset - each.offset < each.type.size)
    return all(_is_padding(each.type, offset - each.offset) for each in inside)
