"""New functions and globals for a module. A name that is taken gets a number, as a register's does."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.ir.edit.arguments import require, require_body
from irnb.ir.edit.checked import require_repaired
from irnb.ir.function import Function
from irnb.ir.linkage import LINKAGE
from irnb.ir.module import Global, Initializer, Module
from irnb.ir.signature import Param, Signature
from irnb.ir.types import I8, PTR, VOID, AggregateType, ArrayType, Type
from irnb.ir.values import Const, Symbol, const, symbol
from irnb.support.diagnostics import Error
from irnb.support.names import spell


def new_function(module: Module, name: str, params: Sequence[Type] = (), result: Type = VOID) -> Function:
    """An internal function in SSA, with an empty entry block to fill."""
    signature = _signature(module, name, params, result, False, "new_function")
    func = module.add_function(module.unused_name(name), signature, attributes={"internal"})
    func.new_block("entry")
    return func


def declare_function(
    module: Module, name: str, params: Sequence[Type] = (), result: Type = VOID, *, variadic: bool = False
) -> Function:
    """The module's function of this name, such as `puts`. It is declared as external if there is none."""
    signature = _signature(module, name, params, result, variadic, "declare_function")
    if name not in module.functions:
        return module.add_function(name, signature)
    known = module.functions[name].signature
    if ([each.type for each in known.params], known.result, known.variadic) != ([*params], result, variadic):
        raise Error(f"the module has @{spell(name)} with another type", module.functions[name].location)
    return module.functions[name]


def clone_function(func: Function, name: str = "") -> Function:
    """An internal copy in the same module. Where the function calls itself, the copy calls the original."""
    require_repaired(require_body(func, "clone_function"), "clone_function")
    module, clone = func.module, func.copy(func.module)
    clone.name = module.unused_name(require(name, str, "clone_function", "a name") or func.name)
    clone.attributes, clone.imported = func.attributes.difference(LINKAGE) | {"internal"}, None
    module.functions[clone.name] = clone
    return clone


def new_global(
    module: Module, name: str, type_: Type, value: object = None, *, constant: bool = False
) -> Symbol:
    """The address of a new internal global.

    `value` is a number, a symbol, bytes for an array of i8, or a list of members. What it leaves out is zero.
    """
    _check(module, name, [type_], "new_global")
    variable = Global(module.unused_name(name), type_, _initializer(value, type_), constant, internal=True)
    return symbol(module.add_global(variable).name)


def _signature(
    module: Module, name: str, params: Sequence[Type], result: Type, variadic: bool, user: str
) -> Signature:
    _check(module, name, require(params, Sequence, user, "a list of the parameters' types"), user)
    return Signature(tuple(map(Param, params)), require(result, Type, user, "a type as its result"), variadic)


def _check(module: Module, name: str, types: Sequence[Type], user: str) -> None:
    require(module, Module, user, "a module")
    if not require(name, str, user, "a name"):
        raise Error(f"{user} needs a name that is not empty")
    for type_ in types:
        if require(type_, Type, user, "types such as irnb.ir.I32") is VOID:
            raise Error(f"{user} cannot make a value of type void")


def _initializer(value: object, type_: Type) -> Initializer:
    match value:
        case None:
            return None
        case int() | float() if not isinstance(type_, AggregateType):
            return const(type_, value)
        case Const() if value.type is type_:
            return value
        case Symbol() if type_ is PTR:
            return value
        case bytes() if isinstance(type_, ArrayType) and type_.element is I8 and len(value) <= len(type_):
            return value
        case list() | tuple() if isinstance(type_, AggregateType) and len(value) <= len(type_):
            return tuple(_initializer(member, type_.member(n)) for n, member in enumerate(value))
    raise Error(f"{value!r} is not a value of type {type_}")
