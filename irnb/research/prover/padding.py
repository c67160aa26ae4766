"""C leaves the padding of a struct unspecified, though clang's code for it may fill or copy those bits.

    struct { char c; int i; } r = {1, x};      clang zeroes bytes 1 to 3
    r.c = 1; r.i = x;                          and here it does not

So between two C functions, a difference in padding is no counterexample. The IR does not say which
struct some bytes are, so every struct that the functions use and that fits there is suspected. That
is too rough for a proof: padding is left out only in the search for a counterexample.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Final

import z3

from irnb.ir import ops
from irnb.ir.origin.prototype import bind
from irnb.ir.origin.source_types import Array, Pointer, Record, SourceType, plain
from irnb.ir.types import AggregateType, ByteType, IntType
from irnb.research.behaviour.outcome import Outcome
from irnb.research.prover.objects import CLEAN, same_object
from irnb.research.prover.subject import Subject, have_one_origin
from irnb.research.prover.values import (
    FALSE,
    Expr,
    Scalar,
    Symbolic,
    all_of,
    each_leaf,
    either,
    leaves,
    number,
)

IN_PADDING: Final = "the two differ in what may be the padding of a struct, which C leaves open"
_MAX_IN_REGISTERS: Final = 16  # bytes of a struct
_MAX_SIZE: Final = 1 << 16  # of a struct whose own padding is looked for; its members' is in any case


class Padding:
    """`masks` has the size of each padded struct or union, and its padding as the bits of one number.

    A pass must keep even padding, so there are none between a function and what passes made of it.
    """

    def __init__(self, old: Subject, new: Subject) -> None:
        are_sources = old.exact.is_c and new.exact.is_c and not have_one_origin(old.func, new.func)
        matters = are_sources and (_handles_structs(old) or _handles_structs(new))
        binding = bind(old.func) if matters else None
        self.is_in_result = binding is not None and isinstance(binding.result.type, Record)
        found = (
            {(each.size, _padding_bits(each)) for each in (*_records(old), *_records(new))} if matters else ()
        )
        self._word_size = old.module.layout.pointer_size
        self.masks = sorted((size, mask) for size, mask in found if mask)

    def in_block(self, start: Scalar, length: Expr, at: Scalar) -> Expr:
        """The bits of the byte `at` that may be padding, if it is in a block of one or more structs."""
        found, offset = CLEAN, at.term - start.term
        if (is_same := same_object(at, start)) is FALSE:
            return found
        for size, mask in self.masks:
            if (number(length) or 0) % size == 0:
                within = offset if number(length) == size else z3.URem(offset, size)
                for position, bits in enumerate(mask.to_bytes(size, "little")):
                    if bits:
                        found = z3.If(within == position, found | bits, found)
        return either(all_of(is_same, z3.ULT(offset, length)), found, CLEAN)

    def hidden(self, is_lenient: Expr, struct: Symbolic) -> Symbolic:
        """A struct that travels in registers, or as bytes, with ones for all that may be padding."""

        def covered(value: Scalar, mask: int) -> Scalar:
            if not isinstance(value.type, IntType | ByteType) or not mask & value.type.mask:
                return value
            return replace(value, term=z3.If(is_lenient, value.term | mask & value.type.mask, value.term))

        if isinstance(struct, tuple) and all(isinstance(each.type, ByteType) for each in leaves(struct)):
            mask = reduce(or_, (mask for size, mask in self.masks if size == len(struct)), 0)
            return tuple(covered(byte, mask >> 8 * n) for n, byte in enumerate(leaves(struct)))
        small = [(size, mask) for size, mask in self.masks if size <= _MAX_IN_REGISTERS]
        words = (mask >> 8 * start for size, mask in small for start in range(0, size, self._word_size))
        mask = reduce(or_, words, 0)
        return each_leaf(struct, lambda leaf: covered(leaf, mask))

    def blurred(self, outcome: Outcome) -> Outcome:
        """The interpreter does not know where padding is, so it compares only what can hold none."""
        if not self.masks:
            return outcome
        return replace(outcome, value=None if self.is_in_result else outcome.value, memory={}, calls=())


def _handles_structs(subject: Subject) -> bool:
    """Clang's code touches padding only in a local, or with an operation on a block."""
    instrs = (instr for func in subject.functions for instr in func.instructions())
    contents = (local.content for func in subject.functions for local in func.locals)
    return any(isinstance(each, AggregateType) for each in contents) or any(
        instr.op in (ops.MEMCPY, ops.MEMMOVE, ops.MEMSET) for instr in instrs
    )


def _records(subject: Subject) -> Iterator[Record]:
    """The IR's own structs are among them, since the source types leave out that of a temporary."""
    module = subject.module
    pending = [plain(each, module.layout) for each in module.structs.values()]
    for name in subject.reached:
        if name in module.global_types:
            pending.append(module.global_types[name])
        elif prototype := module.prototypes.get(name):
            variables = (*prototype.params, *prototype.variables.values())
            pending += [prototype.result, *(each.type for each in variables)]
    seen: dict[int, SourceType] = {}
    while pending:
        if id(type_ := pending.pop()) in seen:
            continue
        seen[id(type_)] = type_
        if isinstance(type_, Pointer):
            pending.append(type_.pointee)
        elif isinstance(type_, Array):
            pending.append(type_.element)
        elif isinstance(type_, Record):
            pending += [each.type for each in type_.fields]
            if type_.size <= _MAX_SIZE:
                yield type_


def _padding_bits(type_: SourceType) -> int:
    """In a union, a bit is unspecified if any member leaves it out."""
    if isinstance(type_, Array) and (inner := _padding_bits(type_.element)):
        return reduce(or_, (inner << 8 * n * type_.element.size for n in range(type_.length)), 0)
    if not isinstance(type_, Record):
        return 0
    whole = (1 << 8 * type_.size) - 1
    used = [
        ((1 << (each.width or 8 * each.type.size)) - 1 & ~_padding_bits(each.type))
        << 8 * each.offset + each.shift
        for each in type_.fields
    ]
    return (
        whole & reduce(or_, (~bits for bits in used), 0) if type_.is_union else whole & ~reduce(or_, used, 0)
    )
