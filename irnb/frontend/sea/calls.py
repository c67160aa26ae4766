"""Translate CALL, TAILCALL and the exit of a GUARD.

Files often give one function several prototypes. Its definition or first declaration counts, and
arguments and results are converted to suit.
"""

from __future__ import annotations

from irnb.frontend.sea.computations import Computations
from irnb.frontend.sea.symbols import Symbols, promoted
from irnb.frontend.sea.syntax import Node, Reference, by_value
from irnb.frontend.sea.vocabulary import BUILTINS, Prototype, SeaType
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.signature import PLAIN
from irnb.ir.types import F32, F64, I8, I32, PTR, VOID, Type
from irnb.ir.values import Value, const_bits
from irnb.support.diagnostics import plural


def is_builtin(node: Node) -> bool:
    """Whether it is a constant that names a library function which is an instruction of ours."""
    named = node.literal
    return (
        isinstance(named, Reference)
        and named.name in BUILTINS
        and bool(named.prototype and named.prototype.builtin)
    )


def call_builtin(made: Computations, node: Node, target: Node, given: list[Node]) -> Value:
    assert isinstance(target.literal, Reference)
    name = target.literal.name
    op = BUILTINS[name]
    if op.pure:
        types: list[Type] = [F32 if name.endswith("f") else F64] * len(op.operands or ())
    else:
        types = [PTR, I8 if op is ops.MEMSET else PTR, made.intptr]
    if len(given) != len(types):
        raise node.error(f"{name} takes {len(types)} arguments, not {len(given)}")
    args = [made.operand(node, arg, type_) for arg, type_ in zip(given, types, strict=True)]
    if op.pure:
        return made.make(op, *args, name=node.name)
    made.at.effect(op, *args)
    return args[0]


def call(
    made: Computations, symbols: Symbols, node: Node, target: Node, given: list[Node], wanted: SeaType | None
) -> Value | None:
    """The result, as the type that is `wanted`."""
    result: Value | None
    if is_builtin(target):
        result, returned = call_builtin(made, node, target, given), None
    else:
        result, returned = _call(made, symbols, node, target, given, wanted)
    if wanted is None:
        return None
    if result is None:
        return const_bits(wanted.ours, 0)  # whatever was in the register
    if result.type is not wanted.ours and (wanted.is_float or result.type in (F32, F64)):
        raise node.error(f"{target.name} returns {returned or result.type}, not {wanted}")
    return made.convert(result, wanted.ours, bool(returned and returned.signed))


def _call(
    made: Computations, symbols: Symbols, node: Node, target: Node, given: list[Node], wanted: SeaType | None
) -> tuple[Value | None, SeaType | None]:
    callee, prototype = _callee(symbols, target)
    if callee is not None and not callee.is_external:
        count = len(prototype.params)
        if len(given) < count:
            message = f"{callee.name} takes {plural(count, 'argument')}, not {len(given)}"
            raise node.error(message)
        given, returned = given if prototype.variadic else given[:count], prototype.result
    elif prototype.result and (wanted is None or not (wanted.is_float or prototype.result.is_float)):
        returned = prototype.result
    else:
        returned = wanted
    args, passing = [], []
    for position, arg in enumerate(given):
        how = by_value(arg.location, *arg.numbers) if arg.op == "ARGVAL" else PLAIN
        if position < len(prototype.params):
            declared = prototype.params[position]
            args.append(made.operand(node, arg, declared.ours))
            own = callee.signature.params[position].passing if callee else promoted(declared)
            passing.append(own if how is PLAIN else how)
        else:
            type_ = arg.value_type.ours
            args.append(made.operand(node, arg, I32 if prototype.variadic and type_.bits < 32 else type_))
            passing.append(how)
    flags = 0 if node.op == "CALL" else ops.TAIL
    result = returned.ours if returned and wanted else VOID
    instr = made.at.call(made.operand(node, target, PTR), args, result, tuple(passing), flags, node.name)
    if callee is None or not instr.matches(callee.signature):
        instr.set_flags(flags | ops.INDIRECT)
    return instr.result, returned


def _callee(symbols: Symbols, target: Node) -> tuple[Function | None, Prototype]:
    named = target.literal
    if not isinstance(named, Reference):
        return None, next((detail for detail in target.details if isinstance(detail, Prototype)), Prototype())
    if named.name not in symbols.prototypes:
        return None, named.prototype or Prototype()
    callee = symbols.module.functions[named.name]
    declared = symbols.prototypes[named.name]
    if callee.is_external and named.prototype and named.prototype.params != declared.params:
        return None, named.prototype  # nobody knows which is right, so it is called as written
    return callee, declared
