"""One instruction of a symbolic run, apart from calls and terminators. `opcodes` has the arithmetic."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import z3

from irnb.frontend.llvm import exact
from irnb.frontend.llvm.annotations import READ, WRITE, Attributes, find
from irnb.ir import ops
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.places import Deref, Field, Subslice
from irnb.ir.types import PTR, AggregateType, FloatType, VectorType
from irnb.research.prover import nans
from irnb.research.prover.execution import Execution
from irnb.research.prover.lanes import encode_move, moves_lanes
from irnb.research.prover.objects import Cell, is_among, moved, same_object
from irnb.research.prover.opcodes import encode, outside, poison_bits
from irnb.research.prover.promises import promised
from irnb.research.prover.values import (
    FALSE,
    NULL,
    Expr,
    Scalar,
    Symbolic,
    Unsupported,
    all_of,
    any_of,
    build,
    each_leaf,
    is_known,
    leaves,
    negate,
    nonzero,
    number,
    rebuild,
    resize,
    scalar,
    settle,
    with_poison,
)


def execute(execution: Execution, instr: Instr, args: list[Symbolic], guard: Expr) -> Symbolic:
    op = instr.op
    if instr.flags & ops.VOLATILE:
        raise Unsupported("it has a volatile access")
    if (marks := execution.subject.exact.marks.get(instr)) is not None:
        return _marked(execution, instr, args[0], guard, marks)
    if op.meaning is not None:
        return _compute(execution, instr, args, guard)
    match op:
        case ops.ASSUME:
            execution.require(guard, negate(nonzero(scalar(execution.demand(guard, args[0])).term)))
        case ops.ALLOCA:
            size = _size(execution, guard, args[0])
            align, contents = execution.subject.alignment(instr), execution.unwritten(number(size))
            pointer, is_too_large = execution.allocate_bytes(guard, size, align, contents, is_heap=False)
            execution.require(guard, is_too_large)
            execution.doubt(all_of(guard, is_too_large), "the stack overflows")
            return pointer
        case ops.MEMSET | ops.MEMCPY | ops.MEMMOVE:
            _block(execution, op, args, guard)
        case ops.LOAD | ops.PLACE_READ:
            return execution.load(guard, _address(execution, instr, args, guard), instr.type)
        case ops.STORE | ops.PLACE_WRITE:
            execution.store(guard, _address(execution, instr, args, guard), args[-1], instr.args[-1].type)
        case ops.ADDRESS_OF:
            return _address(execution, instr, args, guard)
        case _:
            raise Unsupported(
                f"it has no model of {op}" + (f" at {instr.location}" if instr.location else "")
            )
    return ()


def _marked(execution: Execution, instr: Instr, value: Symbolic, guard: Expr, marks: Attributes) -> Symbolic:
    side = execution.side
    if exact.UNDEF in marks:
        value = build(instr.type, execution.undefs.value)
        return (
            with_poison(scalar(value), execution.is_unwritten_poison()) if exact.PADDING in marks else value
        )
    if exact.USE in marks:
        value = execution.undefs.use(value, next((user.opcode for user in instr.reg.uses), ""))
    if exact.LANES in marks and isinstance(value, tuple):
        value = tuple(map(execution.undefs.use, value))
    if exact.COMPUTED in marks and side.keeps_nans:
        value = each_leaf(value, lambda leaf: nans.computed(side, [leaf], leaf))
        is_nan = any_of(*(z3.fpIsNaN(leaf.term) for leaf in leaves(value)))
        execution.doubt_before(all_of(guard, is_nan), "it may give the payload of either NaN")
    if mark := find(marks, "lifetime.start", "lifetime.end"):
        size = number(execution.objects.size_of(scalar(value).object))
        contents = execution.unwritten(size) if mark.name == "lifetime.start" else None
        execution.storage.set_lifetime(guard, scalar(value), contents)
    return promised(execution, guard, value, marks)


def _compute(execution: Execution, instr: Instr, args: list[Symbolic], guard: Expr) -> Symbolic:
    """A vector is computed lane by lane, so every opcode has one encoding."""
    op, type_ = instr.op, instr.type
    if moves_lanes(op, type_, args[0]):
        return encode_move(execution.side, op, type_, args)
    if op in ops.REDUCTIONS:
        step = ops.REDUCTIONS[op]
        return reduce(lambda a, b: scalar(_apply(execution, instr, step, [a, b], guard)), leaves(args[0]))
    if op.lanewise and isinstance(type_, VectorType):
        rows = [[arg[n] if isinstance(arg, tuple) else arg for arg in args] for n in range(type_.length)]
        return tuple(_apply(execution, instr, op, row, guard) for row in rows)
    return _apply(execution, instr, op, args, guard)


def _apply(execution: Execution, instr: Instr, op: ops.Op, args: list[Symbolic], guard: Expr) -> Symbolic:
    """`op` is the instruction's own opcode, or that of one step of a reduction."""
    side, first, type_ = execution.side, args[0], instr.type.lane if op.lanewise else instr.type
    if op is ops.FREEZE:
        first = execution.undefs.fix(first)
        args = [first]
    result, undefined = encode(side, op, type_, args, instr.flags)
    execution.require(guard, undefined)
    if instr.flags & ops.REWRITING:
        execution.doubt(guard, "fast-math flags allow rewrites that it has no model of")
    if op is ops.FREM and not all(is_known(leaf.term) for leaf in leaves(tuple(args))):
        execution.doubt(guard, "it has no model of frem")
    if isinstance(first, Scalar) and first.type is PTR:
        result = _on_pointer(execution, instr, args, guard, result)
    if not side.keeps_nans:
        return result
    if op is ops.FREEZE:
        pairs = zip(leaves(first), leaves(result), strict=True)
        return rebuild(type_, [nans.frozen(side, old, new) for old, new in pairs])
    return nans.with_nan(side, op, args, scalar(result)) if isinstance(type_, FloatType) else result


def _on_pointer(
    execution: Execution, instr: Instr, args: list[Symbolic], guard: Expr, result: Symbolic
) -> Symbolic:
    """Where a local lies is the first side's own choice, so a difference that rests on it is none."""
    pointer, own = scalar(args[0]), list(execution.storage.keys)
    if instr.type is PTR:
        return replace(scalar(result), based=pointer.based)
    if instr.op not in ops.INT_COMPARISONS:
        _refuse_reused_address(execution, pointer)
        execution.capture(guard, pointer, "exposed")
        if (id_ := number(pointer.object)) in own and id_ is not None:
            execution.shown[id_] = None
        else:
            execution.doubt_before(
                all_of(guard, is_among(pointer, own)), "it depends on where a local happens to be"
            )
        return result
    other, objects = scalar(args[1]), execution.objects
    if (is_apart := all_of(guard, negate(same_object(pointer, other)))) is FALSE:
        return result
    for one, another in ((pointer, other), (other, pointer)):
        if another.candidates != {NULL}:
            _refuse_reused_address(execution, one)
        if one.candidates & objects.mergeable and another.candidates & objects.constants.keys():
            raise Unsupported("it compares the addresses of constants or functions that may be merged")
        execution.capture(is_apart, one, "compared with null" if another.candidates == {NULL} else "compared")
    is_lucky = all_of(is_apart, any_of(is_among(pointer, own), is_among(other, own)))
    if is_lucky is not FALSE and instr.op in (ops.EQ, ops.NE):
        is_lucky = all_of(is_lucky, execution.universe.address(pointer) == execution.universe.address(other))
    execution.doubt_before(is_lucky, "it depends on where a local happens to be")
    return result


def _refuse_reused_address(execution: Execution, pointer: Scalar) -> None:
    """In the model, no two objects ever have one address."""
    reused = {*execution.storage.ended, *(execution.objects.heap if execution.calls_free else ())}
    if not pointer.candidates.isdisjoint(reused):
        raise Unsupported("it looks at the address of an object whose room may be used again")


def _size(execution: Execution, guard: Expr, length: Symbolic) -> Expr:
    """A length beyond the pointer's width is too long for any object."""
    term = scalar(execution.demand(guard, length)).term
    size = resize(term, execution.universe.pointer_bits)
    return z3.simplify(z3.If(resize(size, term.size()) == term, size, -1))


def _block(execution: Execution, op: ops.Op, args: list[Symbolic], guard: Expr) -> None:
    size = _size(execution, guard, args[2])
    if (guard := all_of(guard, nonzero(size))) is FALSE:
        return
    here = execution.access(guard, scalar(args[0]), size, WRITE)
    if op is ops.MEMSET:
        cell = Cell(scalar(args[1]).term, poison_bits(scalar(args[1]), 8))
        execution.memory.fill(guard, here, size, lambda _: cell)
        if execution.undefs.are_in(args[1]):
            execution.doubt_before(guard, "each byte of a memset may have another value for undef")
        return
    there = execution.access(guard, scalar(args[1]), size, READ)
    if op is ops.MEMCPY:
        gap = here.term - there.term
        overlaps = settle(z3.And(gap != 0, z3.Or(z3.ULT(gap, size), z3.ULT(-gap, size))))
        execution.require(guard, all_of(same_object(here, there), overlaps))
    if (is_seen := all_of(guard, negate(execution.storage.is_private(here)))) is not FALSE:
        execution.capture_contents(is_seen, there)
    execution.memory.copy(guard, here, there, size)


def _address(execution: Execution, instr: Instr, args: list[Symbolic], guard: Expr) -> Scalar:
    pointer, layout = scalar(args[0]), execution.module.layout
    if not isinstance(instr, PlaceInstr):
        return pointer
    for step, whole, position in instr.place.walk():
        if isinstance(step, Deref):
            pointer = scalar(execution.load(guard, pointer, PTR))
            continue
        assert isinstance(whole, AggregateType)
        if isinstance(step, Field | Subslice):
            pointer = moved(
                pointer, layout.offset(whole, step.index if isinstance(step, Field) else step.start)
            )
        else:
            index = scalar(args[position])
            execution.require(guard, outside(index, len(whole)))
            pointer = moved(pointer, resize(index.term, layout.bits(PTR)) * layout.offset(whole, 1))
    return pointer
