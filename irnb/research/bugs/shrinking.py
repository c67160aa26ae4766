"""Edits that make a program smaller. They need not keep its meaning, nor even keep it valid."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Final, TypeAlias

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import jump_instead, remove_unreachable, split_block
from irnb.ir.function import Form
from irnb.ir.instructions import Instr, Phi, Terminator
from irnb.ir.module import Global, Module
from irnb.ir.semantics.meaning import constant_of
from irnb.ir.types import PTR, IntType, Type, array_of, byte_type, int_type
from irnb.ir.values import Const, Reg, Value, const_bits, symbol
from irnb.research.behaviour.invocation import Invocation
from irnb.research.behaviour.outcome import symbols_reached
from irnb.runtime.calling import PythonCall
from irnb.runtime.interpreter import Interpreter
from irnb.runtime.process import Exit, Limits
from irnb.support.diagnostics import Trap

_SLOT = 8


@dataclass(frozen=True, slots=True)
class Edit:
    """Instructions are found by id, so an edit can be made in any copy of the module."""

    function: str
    instr: int
    change: Callable[[Instr], None]


Finder: TypeAlias = Callable[[Module, Invocation, int | None], list[Edit]]


def apply(module: Module, edits: Sequence[Edit]) -> Module:
    edited = module.copy()
    instrs = {(func.name, instr.id): instr for func in edited for instr in func.instructions()}
    for edit in edits:
        if not (instr := instrs[edit.function, edit.instr]).erased:
            edit.change(instr)
    for func in edited:
        remove_unreachable(func)
    return edited


def weight(module: Module) -> tuple[int, int, int]:
    instrs = [instr for func in module for instr in func.instructions()]
    calls = sum(instr.op is ops.CALL for instr in instrs)
    extras = len(module.globals) + len(module.functions) + sum(len(func.locals) for func in module)
    return (
        len(instrs) + 8 * calls,
        sum(isinstance(arg, Reg) for instr in instrs for arg in instr.args),
        extras,
    )


def tidy(module: Module, entry: str) -> None:
    """Remove what nothing uses, without the help of any pass."""
    for func in module:
        pending = list(func.instructions())
        while pending:
            instr = pending.pop()
            if not instr.erased and instr.removable and instr.result and set(instr.result.uses) <= {instr}:
                pending += [arg.instr for arg in instr.args if arg.instr is not None]
                instr.erase()
        for local in [local for local in func.locals if not local.uses]:
            func.remove_local(local)
    used: set[str] = set()
    for name in (entry, *module.roots()):
        used.update(symbols_reached(module.functions[name]) if name in module.functions else module.globals)
    module.functions = {name: func for name, func in module.functions.items() if name in used}
    module.globals = {name: variable for name, variable in module.globals.items() if name in used}
    module.structs = {}


def _each(module: Module) -> Iterator[Instr]:
    return (instr for func in module for instr in reversed(list(func.instructions())))


def _edit(instr: Instr, change: Callable[[Instr], None]) -> Edit:
    return Edit(instr.func.name, instr.id, change)


def _is_number(type_: Type) -> bool:
    return bool(type_.bits) and type_ is not PTR


def _become(instr: Instr, value: Value) -> None:
    if instr.func.form is Form.LINEAR and not isinstance(instr, Phi):
        instr.replace_with(Instr(instr.func, ops.COPY, [value], instr.result))
    else:
        instr.replace_with(value)


# What there is to try


def _effects(module: Module, *_: object) -> list[Edit]:
    idle = (i for i in _each(module) if not isinstance(i, Terminator) and not (i.result and i.result.uses))
    return [_edit(instr, Instr.erase) for instr in idle]


def _branches(module: Module, *_: object) -> list[Edit]:
    def take(instr: Instr, position: int) -> None:
        jump_instead(instr.parent, instr.parent.succs[position])

    forks = [
        instr for instr in _each(module) if isinstance(instr, Terminator) and len(instr.parent.succs) > 1
    ]
    return [_edit(fork, partial(take, position=n)) for fork in forks for n in range(len(fork.parent.succs))]


def _early_returns(module: Module, call: Invocation, _: object) -> list[Edit]:
    """The first wrong value is all that needs to be seen."""
    func = module[call.name]
    if not _is_number(func.signature.result):
        return []
    values = [instr for block in func.blocks for instr in block.instrs if _is_number(instr.type)]
    return [_edit(instr, _return_here) for instr in values]


def _return_here(instr: Instr) -> None:
    func, block = instr.func, instr.parent
    split_block(block.after_phis if isinstance(instr, Phi) or not instr.next else instr.next)
    at, result = Cursor(block), func.signature.result
    value: Value = instr.reg
    if value.type is not result:
        if not isinstance(value.type, IntType):
            value = at.value("bitcast", value, type=int_type(value.type.bits))
        value = at.resize(value, int_type(result.bits))
        if not isinstance(result, IntType):
            value = at.value("bitcast", value, type=result)
    at.ret(value)


def _operands(module: Module, *_: object) -> list[Edit]:
    """An instruction gives way to one of its operands, or to a parameter."""

    def operand(instr: Instr, position: int) -> None:
        _become(instr, [*instr.args, *instr.func.params][position])

    return [
        _edit(instr, partial(operand, position=n))
        for instr in _each(module)
        for n, value in enumerate([*instr.args, *instr.func.params])
        if value.type is instr.type and value is not instr.result
    ]


def _constants(module: Module, call: Invocation, budget: int | None) -> list[Edit]:
    seen = _last_values(module, call, budget)
    return [
        _edit(instr, partial(_become, value=value))
        for instr, value in seen.items()
        if instr.op is not ops.COPY or instr.args[0] is not value
    ]


def _opaque_constants(module: Module, call: Invocation, budget: int | None) -> list[Edit]:
    """Where a constant would be folded before the culprit sees it, a volatile load hides it."""

    def hide(instr: Instr, value: Const) -> None:
        owner = instr.func.module
        name = owner.add_global(Global(owner.unused_name("value"), value.type, value)).name
        at = Cursor(instr.parent.after_phis if isinstance(instr, Phi) else instr)
        _become(instr, at.value("load", symbol(name), type=value.type, flags=ops.VOLATILE))

    seen = _last_values(module, call, budget)
    computed = {instr: value for instr, value in seen.items() if any(isinstance(a, Reg) for a in instr.args)}
    return [_edit(instr, partial(hide, value=value)) for instr, value in computed.items()]


def _last_values(module: Module, call: Invocation, budget: int | None) -> dict[Instr, Const]:
    """What each instruction gave when it last ran; zero if it never did, or gave poison."""
    probed = module.copy()
    pairs = [
        (a, b) for a, b in zip(_each(module), _each(probed), strict=True) if a.block and _is_number(a.type)
    ]
    table = probed.add_global(
        Global(probed.unused_name("seen"), array_of(byte_type(64), len(pairs) + 1))
    ).name
    for n, (_, twin) in enumerate(pairs):
        after = twin.parent.after_phis if isinstance(twin, Phi) or not twin.next else twin.next
        Cursor(after).effect("store", symbol(table, _SLOT * n), twin.reg)
    machine = Interpreter(probed, Limits(budget and 2 * budget))
    with suppress(Trap, Exit):
        machine.call(call.name, PythonCall(machine, call.name, call.args, call.argv).data)
    found = {}
    for n, (instr, _) in enumerate(pairs):
        value = constant_of(
            machine.load(machine.address_of(symbol(table, _SLOT * n)), instr.type), instr.type
        )
        found[instr] = value if isinstance(value, Const) else const_bits(instr.type, 0)
    return found


EDITS: Final[tuple[Finder, ...]] = (
    _effects,
    _constants,
    _opaque_constants,
    _early_returns,
    _branches,
    _operands,
)
ONE_BY_ONE: Final = (_early_returns, _branches, _operands)
