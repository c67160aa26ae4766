"""The part of the verifier that checks one instruction's operands against the op table."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Final, TypeAlias

from irnb.ir import ops
from irnb.ir.edit.cursor import member_type, shuffle_picks, vector_result
from irnb.ir.instructions import Call, Instr, Phi, PlaceInstr, Terminator
from irnb.ir.places import Index
from irnb.ir.types import I1, I32, PTR, VOID, ByteType, FloatType, IntType, Type, VectorType
from irnb.ir.values import Symbol, Value, constant_lanes
from irnb.support.diagnostics import Error, plural
from irnb.support.names import spell

MAX_LEAVES: Final = 1 << 16

Complaint: TypeAlias = tuple[str, str]  # a message, and a hint or ""

_KIND_WORDS = {
    "int": "an integer",
    "byte": "a byte type",
    "float": "a float",
    "int|ptr": "an integer or ptr",
    "scalar": "a scalar",
    "struct": "a struct",
    "array": "an array",
    "aggregate": "a struct or array",
    "vector": "a vector",
    "scalar|vector": "a scalar or a vector",
    "any": "a value",
}
_FOR_FLOATS = {
    "add": "fadd",
    "sub": "fsub",
    "mul": "fmul",
    "sdiv": "fdiv",
    "udiv": "fdiv",
    "abs": "fabs",
    "srem": "frem",
    "eq": "foeq",
    "ne": "fune",
    "slt": "folt",
    "sle": "fole",
    "sgt": "fogt",
    "sge": "foge",
    "ult": "fult",
    "ule": "fule",
    "ugt": "fugt",
    "uge": "fuge",
}


_LOOK_FURTHER: Final = {ops.VA_START, ops.FIELD_GET, ops.INDEX_GET, ops.INSERTVALUE, ops.SHUFFLE}


def shape_of(instr: Instr) -> Hashable | None:
    """Among the same declarations, instructions of one shape are all well typed or all not."""
    op, result = instr.op, instr.result
    shape: list[Hashable] = [op, instr.flags, result and result.type]
    for arg in instr.args:
        shape.append(arg.type)
    if op.operands is not None:
        return None if op in _LOOK_FURTHER else tuple(shape)
    if type(instr) is Terminator and not instr.cases:
        return *shape, len(instr.targets), instr.weights, instr.func.signature.result
    if type(instr) is Call:
        return *shape, instr.passing, instr.args[0] if instr.args[0].uses is None else None
    return None


def complaints(instr: Instr) -> Iterator[Complaint]:
    op = instr.op
    if instr.flags & ~op.flags:
        yield f"{op} does not take {ops.spell_flags(instr.flags & ~op.flags)}", ""
    if op.result is None and instr.result is not None:
        yield f"{op} gives no value for {instr.result}", ""
    if op.result is not None and instr.result is None and op is not ops.CALL:
        yield f"the result of {op} needs a register", f"write %name = {op} ..."
        return
    if instr.result is not None and instr.type is VOID:
        yield f"{instr.result} cannot be void", ""
    for value in (instr.result, *instr.args):
        if value is not None and value.type.leaves > MAX_LEAVES:
            hint = "keep it in memory, and copy it with memcpy"
            yield f"a register holds at most {MAX_LEAVES} scalars, not a {value.type}", hint
            return
    if op.operands is not None:
        yield from list(_regular(instr, op.operands)) or list(_lanes(instr)) or _widths(instr)
    elif isinstance(instr, Phi):
        for pred, value in instr.inputs:
            yield from _expect(value, instr.type, f"the input of {instr.result} from {pred}")
    elif isinstance(instr, Call):
        yield from _call(instr)
    elif isinstance(instr, PlaceInstr):
        yield from _place(instr)
    elif isinstance(instr, Terminator):
        yield from _terminator(instr)
    elif op is not ops.PACK:
        yield f"{op} cannot be a plain Instr", "make it with a Cursor"


def _expect(value: Value, wanted: Type, role: str) -> Iterator[Complaint]:
    if value.type is not wanted:
        yield f"{role} must be {wanted}, but {value} is {value.type}", _cast_hint(value.type, wanted)


def _cast_hint(given: Type, wanted: Type) -> str:
    if isinstance(wanted, VectorType) and given is wanted.lane:
        return "make a vector of it with splat"
    match given, wanted:
        case IntType(), _ if wanted is I1:
            return "compare it with 0, using ne"
        case IntType(), IntType():
            return "convert it with " + ("trunc" if given.bits > wanted.bits else "sext or zext")
        case FloatType(), FloatType():
            return "convert it with " + ("fptrunc" if given.bits > wanted.bits else "fpext")
        case IntType(), FloatType():
            return "convert it with sitofp or uitofp"
        case FloatType(), IntType():
            return "convert it with fptosi or fptoui"
        case (ByteType(), _) | (_, ByteType()):
            return "convert it with bitcast, or take a field with bitextract"
    return ""


def _kind_hint(op: ops.Op, given: Type) -> str:
    if isinstance(given, ByteType):
        return "bytes have no arithmetic: bitcast them, or take a field with bitextract"
    if isinstance(given.lane, FloatType) and op.name in _FOR_FLOATS:
        return f"for floats, use {_FOR_FLOATS[op.name]}"
    if given is PTR:
        return "move a pointer with ptradd, or convert it with ptrtoint"
    return ""


def _regular(instr: Instr, slots: tuple[ops.Slot, ...]) -> Iterator[Complaint]:
    op = instr.op
    if len(instr.args) != len(slots):
        count = plural(len(slots), "operand")
        yield f"{op} takes {count}, not {len(instr.args)}", f"{op} {op.signature}"
        return
    bound: dict[str, Value] = {}
    pairs: list[tuple[ops.Slot, Value]] = list(zip(slots, instr.args, strict=True))
    if op.result is not None and instr.result is not None:
        pairs.append((op.result, instr.result))
    for position, (slot, value) in enumerate(pairs):
        is_first = slot.variable not in bound
        first = bound.setdefault(slot.variable, value)
        type_ = value.type.lane if op.lanewise else value.type
        if slot.fixed is type_ or not (is_first or slot.fixed or first.type is not value.type):
            continue
        role = f"operand {position + 1} of {op}" if position < len(slots) else f"the result of {op}"
        if slot.fixed:
            yield from _expect(value, slot.fixed, role)
        elif not is_first:
            message = f"{op} needs one type, but {first} is {first.type} and {value} is {value.type}"
            yield message, _cast_hint(value.type, first.type)
        elif not slot.admits(type_):
            message = f"{role} must be {_KIND_WORDS[slot.kind]}, but {value} is {value.type}"
            yield message, _kind_hint(op, value.type)


def _lanes(instr: Instr) -> Iterator[Complaint]:
    """What a signature cannot say of vectors."""
    op, args, result = instr.op, instr.args, instr.type
    if op.lanewise:
        for arg in args:
            is_one_choice = op is ops.SELECT and arg is args[0] and arg.type is I1
            if _length(arg.type) != _length(result) and not is_one_choice:
                message = f"{op} goes lane by lane, but {arg} is {arg.type} and {instr.result} is {result}"
                yield message, ""
                return
    elif op is ops.SPLAT:
        yield from _expect(args[0], result.lane, f"a lane of {result}")
    elif op is ops.INSERT:
        yield from _expect(args[1], result.lane, f"a lane of {result}")
    elif op is ops.SHUFFLE and (args[2].type.lane is not I32 or constant_lanes(args[2]) is None):
        yield "the last operand of shuffle must be a constant vector of i32", "write it as <0, 4, 1, 5>"
    elif op is ops.SHUFFLE and max(n or 0 for n in shuffle_picks(args[2])) >= 2 * _length(args[0].type):
        yield f"the lanes of two {args[0].type} are numbered from 0 to {2 * _length(args[0].type) - 1}", ""
    elif op in ops.REDUCTIONS and isinstance(args[0].type.lane, FloatType) != bool(op.flags):
        yield f"{op} needs {'floats' if op.flags else 'integers'}, but {args[0]} is {args[0].type}", ""
    elif (wanted := vector_result(op, [arg.type for arg in args])) is not None:
        yield from _expect(instr.reg, wanted, f"the result of {op}")


def _length(type_: Type) -> int:
    return type_.length if isinstance(type_, VectorType) else 0


def _widths(instr: Instr) -> Iterator[Complaint]:
    """What a signature cannot say. The operands are already known to be of the right kinds."""
    op, result, layout = instr.op, instr.type, instr.func.module.layout
    source = instr.args[0].type if instr.args else VOID
    if op in (ops.SELECT, ops.COPY) and instr.flags & ops.FAST and not isinstance(result.lane, FloatType):
        yield f"{op}{ops.spell_flags(instr.flags)} needs floats, not {result}", ""
    elif op is ops.TRUNC and result.lane.bits >= source.lane.bits:
        yield f"trunc must narrow, but goes from {source} to {result}", _cast_hint(source, result)
    elif op in (ops.ZEXT, ops.SEXT) and result.lane.bits <= source.lane.bits:
        yield f"{op} must widen, but goes from {source} to {result}", ""
    elif op is ops.BSWAP and result.lane.bits % 8:
        yield f"bswap needs whole bytes, not {result}", ""
    elif op is ops.BITCAST:
        if layout.total_bits(source) != layout.total_bits(result):
            yield f"bitcast keeps the width, but goes from {source} to {result}", ""
        elif (source is PTR) != (result is PTR) and ByteType not in (type(source), type(result)):
            yield f"bitcast cannot go from {source} to {result}", "use ptrtoint or inttoptr"
    elif op is ops.VA_START and not instr.func.signature.variadic:
        yield "va_start needs a function whose parameters end in ...", ""
    elif op in (ops.FIELD_GET, ops.INDEX_GET, ops.INSERTVALUE):
        member = member_type(op, instr.args)
        if member is None:
            yield f"{source} has no member {instr.args[-1]}", f"{op}: {op.help}"
        else:
            part = instr.args[1] if op is ops.INSERTVALUE else instr.reg
            yield from _expect(part, member, f"this member of {source}")


def _call(call: Call) -> Iterator[Complaint]:
    target, given = call.args[0], call.args[1:]
    yield from _expect(target, PTR, "a callee")
    if len(call.passing) != len(given):
        yield "a call must say how each of its arguments is passed", ""
        return
    for arg, passing in zip(given, call.passing, strict=True):
        if passing.byval is not None or passing.sret:
            yield from _expect(arg, PTR, f"a {passing} argument")
    if not isinstance(target, Symbol) or call.flags & ops.INDIRECT:
        return
    if target.name in call.func.module.globals:
        yield f"{target} is a global, not a function", ""
    callee = call.callee
    if callee is None or call.matches(callee.signature):
        return
    signature, name = callee.signature, "@" + spell(callee.name)
    params = signature.params
    if len(given) < len(params) or (len(given) > len(params) and not signature.variadic):
        count = ("at least " if signature.variadic else "") + plural(len(params), "argument")
        yield f"{name} takes {count}, not {len(given)}", ""
    for position, (arg, param) in enumerate(zip(given, params, strict=False)):
        yield from _expect(arg, param.type, f"argument {position + 1} of {name}")
        if call.passing[position] != param.passing:
            yield f"argument {position + 1} of {name} is not passed as it is declared", ""
    if call.result is not None and call.type is not signature.result:
        yield f"{name} returns {signature.result}, but {call.result} is {call.type}", ""


def _place(instr: PlaceInstr) -> Iterator[Complaint]:
    place = instr.place
    try:
        content = place.type
    except Error as error:
        yield error.diagnostics[0].message, ""
        return
    if len(instr.args) != place.operand_count + (1 if instr.op is ops.PLACE_WRITE else 0):
        yield f"{instr.op} has the wrong number of operands for its place", ""
        return
    yield from _expect(instr.args[0], PTR, "the base of a place")
    for step, whole, position in place.walk():
        if isinstance(step, Index) and not isinstance(instr.args[position].type, IntType):
            index = instr.args[position]
            yield f"an index of {whole} must be an integer, but {index} is {index.type}", ""
    if instr.op is ops.PLACE_WRITE:
        yield from _expect(instr.args[-1], content, "what is written to this place")
    else:
        wanted = PTR if instr.op is ops.ADDRESS_OF else content
        yield from _expect(instr.reg, wanted, f"the result of {instr.op}")


def _terminator(instr: Terminator) -> Iterator[Complaint]:
    op, args, returns = instr.op, instr.args, instr.func.signature.result
    targets = {ops.JMP: 1, ops.BR: 2, ops.SWITCH: len(instr.cases) + 1}.get(op, 0)
    if op is ops.RET and len(args) != (returns is not VOID):
        given = "a value" if args else "none"
        yield f"@{spell(instr.func.name)} returns {returns}, but this ret gives {given}", ""
    elif len(instr.targets) != targets or (op is not ops.RET and len(args) != (op in (ops.BR, ops.SWITCH))):
        yield f"{op} takes {op.signature}", ""
    elif instr.weights and len(instr.weights) != targets:
        yield f"this {op} has {targets} targets, but {len(instr.weights)} weights", ""
    elif not all(isinstance(weight, int) and weight >= 0 for weight in instr.weights):
        yield "a weight is a whole number, and never negative", ""
    elif op is ops.RET and args:
        yield from _expect(args[0], returns, f"the result of @{spell(instr.func.name)}")
    elif op is ops.BR:
        yield from _expect(args[0], I1, "the condition of br")
    elif op is ops.SWITCH:
        if not isinstance(args[0].type, IntType):
            yield f"switch takes an integer, but {args[0]} is {args[0].type}", ""
        if len(set(instr.cases)) != len(instr.cases):
            yield "this switch has the same case twice", ""
