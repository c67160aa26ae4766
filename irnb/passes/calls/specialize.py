"""Interprocedural constant propagation, and cloning: a function gets a version for its constant arguments.

    call @scale(%p, 8)    func @scale(%p, %by) { ... udiv %x, %by ... }
    =>
    call @scale.const(%p)    internal func @scale.const(%p) { ... lshr %x, 3 ... }

Where all calls of an internal function agree on an argument, the version replaces it and costs nothing.
Otherwise it is a clone, made if its constants save a good part of its time. Either way it has a new name,
so that no name changes its meaning. Callers go first, so a constant travels down a chain of calls.
Cooper, Hall and Kennedy, "A Methodology for Procedure Cloning".
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from math import fsum
from typing import TypeAlias

from irnb.analysis.calls import callees_first, mentions, symbols_in
from irnb.analysis.frequency import Heat, cold_blocks, frequencies, heat
from irnb.analysis.loops import loop_forest
from irnb.ir import ops
from irnb.ir.edit.clone import copy_blocks
from irnb.ir.edit.inlining import inline_call
from irnb.ir.function import Function, analysis, calls_in
from irnb.ir.instructions import Call, Instr, Terminator
from irnb.ir.linkage import LINKAGE
from irnb.ir.module import Module
from irnb.ir.semantics.evaluate import result_given
from irnb.ir.values import Const, Symbol, Value, symbol
from irnb.passes.base import Log
from irnb.passes.calls.inline import can_be_copied
from irnb.passes.cfg.simplify_cfg import simplify
from irnb.passes.options import with_options
from irnb.passes.scalar import dce, fold, sccp

_MIN_GAIN = 0.2
_WORTH_NOTICE = 0.02  # a gain for which a function is replaced, though that adds no code
_MAX_SIZE = 300
_MAX_CLONES = 4  # of one function
_FREE_GROWTH, _GROWTH = 600, 0.01  # Clones may add so many instructions, and this part of the module.
_MAX_CALLBACK_SIZE = 50
_FEW_TRIPS = 8
# What a constant operand saves, in instructions.
_DECIDED_BRANCH, _DIVISION, _DIRECT_CALL, _UNROLLED = 4, 12, 12, 5

_Constants: TypeAlias = tuple[tuple[int, Value], ...]  # with the position of each among the arguments


@with_options(
    min_gain="The part of a function's time that its constant arguments must save, for it to be cloned.",
    max_size="The most instructions that a function may have, to be cloned.",
)
def specialize_functions(
    module: Module, log: Log, min_gain: float = _MIN_GAIN, max_size: int = _MAX_SIZE
) -> None:
    specializer = _Specializer(module, log)
    for func in reversed(callees_first(module)):
        if any(map(_constants, specializer.calls_of(func))) and _can_specialize(func):
            func = specializer.propagate(func)
            if func.size() <= max_size:
                specializer.clone(func, min_gain)


def _can_specialize(func: Function) -> bool:
    """What may be inlined may be cloned. A parameter with a mode is a place, and no value."""
    return can_be_copied(func) and not any(param.mode for param in func.signature.params)


class _Specializer:
    def __init__(self, module: Module, log: Log) -> None:
        self.module, self.log = module, log
        self.room = _FREE_GROWTH + _GROWTH * module.size()
        self.calls: dict[Function, list[Call]] = defaultdict(list)  # by callee; some may be gone
        self.escaped = {
            *module.roots(),
            *(name for each in module.globals for name in mentions(module, each)),
        }
        for func in module:
            self._enter(func)

    def _enter(self, func: Function) -> None:
        called = Counter[str]()
        for call in calls_in(func):
            if (callee := call.callee) is not None:
                self.calls[callee].append(call)
                called[callee.name] += 1
        self.escaped.update(symbols_in(func) - called)

    def calls_of(self, func: Function) -> list[Call]:
        present = self.module.functions
        return [call for call in self.calls[func] if call.block and present.get(call.func.name) is call.func]

    def _is_only_called(self, func: Function) -> bool:
        return (
            "internal" in func.attributes and "keep" not in func.attributes and func.name not in self.escaped
        )

    def propagate(self, func: Function) -> Function:
        """The function without the arguments that are the same in all its calls."""
        if not self._is_only_called(func):
            return func
        calls = self.calls_of(func)
        outer = next((call for call in calls if call.func is not func), None)
        common = tuple(
            (n, value)
            for n, value in (_constants(outer) if outer else ())
            if all(call.args[n + 1] in (value, func.params[n]) for call in calls)
        )
        if not common or _gain(func, common) + len(common) / _time(func) < _WORTH_NOTICE:
            return func
        self.log.note(func, f"every call gives it {_spell(func, common)}")
        version = self._version(func, common, calls)
        del self.module.functions[func.name]
        return version

    def clone(self, func: Function, min_gain: float) -> None:
        groups: dict[_Constants, list[Call]] = defaultdict(list)
        calls = [call for call in self.calls_of(func) if call.func is not func]
        for call in calls:
            if (constants := _constants(call)) and _may_run_often(call, func):
                groups[tuple(each for each in constants if _gain(func, (each,)))].append(call)
        gains = {constants: _gain(func, constants) for constants in groups if constants}
        for constants in sorted(gains, key=lambda each: -gains[each] * len(groups[each]))[:_MAX_CLONES]:
            if gains[constants] >= min_gain and func.size() <= self.room:
                why = f"{_spell(func, constants)} should save {min(gains[constants], 0.99):.0%} of its time"
                for call in groups[constants]:
                    self.log.note(call, f"calls a clone: {why}")
                self.room -= self._version(func, constants, groups[constants]).size()
        if gains and self._is_only_called(func) and all(call.func is func for call in self.calls_of(func)):
            self.log.note(func, "its clones have taken all its calls")
            self.room += func.size()
            del self.module.functions[func.name]

    def _version(self, func: Function, constants: _Constants, calls: list[Call]) -> Function:
        version = _copy_with(func, constants)
        callbacks = {value.name for _, value in constants if isinstance(value, Symbol)}
        _clean_up(version)
        recursive = [c for c in calls_in(version) if c.callee is func and set(constants) <= {*_constants(c)}]
        self.calls[version] = [_redirect(call, version, constants) for call in calls]
        for call in recursive:
            _redirect(call, version, constants)
        inlined = [call for call in calls_in(version) if _is_small_callback(call, callbacks, func)]
        for call in reversed(inlined):
            assert call.callee is not None
            self.log.note(call, "the callee is now known, and is small")
            inline_call(call, call.callee)
        if inlined:
            _clean_up(version)
        self._enter(version)
        return version


def _constants(call: Call) -> _Constants:
    return tuple(
        (n, arg)
        for n, arg in enumerate(call.args[1:])
        if isinstance(arg, Const | Symbol) and call.passing[n].byval is None and not call.passing[n].sret
    )


def _spell(func: Function, constants: _Constants) -> str:
    return " and ".join(f"{func.params[n]} = {value}" for n, value in constants)


def _may_run_often(call: Call, callee: Function) -> bool:
    block, caller = call.parent, call.func
    if loop_forest(caller).depth[block.id] or loop_forest(callee).loops:
        return block not in cold_blocks(caller) and heat(block) is not Heat.COLD
    return caller.counts is not None and block not in cold_blocks(caller) and heat(block) is Heat.HOT


@analysis
def _time(func: Function) -> float:
    frequency = frequencies(func)
    return fsum(frequency[block.id] * (len(block.instrs) - len(block.phis)) for block in func.blocks)


def _gain(func: Function, constants: _Constants) -> float:
    """The part of the function's time that these constants are expected to save."""
    known: dict[Value, Value] = {func.params[n]: value for n, value in constants}
    pending, saved = [func.params[n] for n, _ in constants], dict[Instr, int]()
    while pending:
        for user in pending.pop().uses:
            args = [known.get(arg, arg) for arg in user.args]
            if (
                user.op.meaning
                and user.reg not in known
                and isinstance(value := result_given(user, args), Const)
            ):
                known[user.reg], saved[user] = value, 1
                pending.append(user.reg)
            elif user.result not in known:
                saved[user] = _saving(user, args)
    frequency = frequencies(func)
    return fsum(frequency[user.parent.id] * amount for user, amount in saved.items()) / _time(func)


def _saving(instr: Instr, args: list[Value]) -> int:
    """What it saves an instruction to have these operands, of which some have just become constant."""
    first, last = args[0], args[-1]
    if isinstance(instr, Terminator):
        return _DECIDED_BRANCH if instr.targets else 0
    if isinstance(instr, Call):
        return _DIRECT_CALL if isinstance(first, Symbol) and first is not instr.args[0] else 0
    if instr.op in ops.DIVISIONS:
        return _DIVISION if isinstance(last, Const) else 0
    if instr.op in ops.INT_COMPARISONS and isinstance(last, Const) and last.bits <= _FEW_TRIPS:
        loop = loop_forest(instr.func).innermost[instr.parent.id]
        branches = [user for user in instr.reg.uses if isinstance(user, Terminator)]
        is_bound = loop is not None and any(to not in loop for each in branches for to in each.targets)
        return _UNROLLED if is_bound else 0
    if isinstance(first, Symbol) and instr.op in (ops.PTRADD, ops.LOAD):
        table = instr.func.module.globals.get(first.name)
        return 1 if table is not None and table.constant else 0
    return 1 if instr.op in (ops.MUL, ops.SELECT) else 0


def _copy_with(func: Function, constants: _Constants) -> Function:
    module, fixed = func.module, dict(constants)
    kept = [n for n in range(len(func.params)) if n not in fixed]
    version = module.add_function(
        module.unused_name(func.name.partition(".const")[0] + ".const"),
        replace(func.signature, params=tuple(func.signature.params[n] for n in kept)),
        [func.params[n].name for n in kept],
        func.attributes.difference(LINKAGE) | {"internal"},
        func.location,
    )
    version.section, version.counts = func.section, func.counts
    values: dict[Value, Value] = {func.params[n]: value for n, value in constants}
    values.update(zip((func.params[n] for n in kept), version.params, strict=True))
    for local in func.locals:
        values[local] = version.new_local(local.content, local.name, local.align, local.frozen)
    copy_blocks(func.blocks, version, values)
    return version


def _clean_up(func: Function) -> None:
    for run in (sccp.propagate, simplify, fold.fold, dce.eliminate):
        run(func, Log())


def _redirect(call: Call, version: Function, constants: _Constants) -> Call:
    fixed = dict(constants)
    args = [symbol(version.name), *(arg for n, arg in enumerate(call.args[1:]) if n not in fixed)]
    passing = version.signature.passing(len(version.params))
    call.replace_with(made := Call(call.func, args, call.result, passing, call.flags))
    return made


def _is_small_callback(call: Call, callbacks: set[str], original: Function) -> bool:
    callee = call.callee
    if callee is None or callee.name not in callbacks or callee.is_external or callee is original:
        return False
    return callee.size() <= _MAX_CALLBACK_SIZE and not callee.locals and can_be_copied(callee)
