"""Symbolic execution of a function in any form: all paths at once, merged wherever they meet.

Calls are followed. A loop is followed for as long as constants decide it, and otherwise `unroll`
times; the paths that go on from there are cut.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Final

from irnb.analysis.loops import Loop, loop_forest
from irnb.frontend.llvm import vocabulary
from irnb.frontend.llvm.annotations import READ, Attribute, Prototype, find
from irnb.ir import ops
from irnb.ir.checks.dominance import floating_behind, reverse_postorder
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Call, Instr, Terminator
from irnb.ir.types import PTR, VOID
from irnb.ir.values import Value
from irnb.research.prover.calls import discard
from irnb.research.prover.differences import differs
from irnb.research.prover.execution import Execution, Step
from irnb.research.prover.instructions import execute
from irnb.research.prover.library import call_library, is_library_name
from irnb.research.prover.objects import is_among, same_object
from irnb.research.prover.promises import promised
from irnb.research.prover.scopes import Scope
from irnb.research.prover.values import (
    FALSE,
    TRUE,
    Expr,
    Scalar,
    Symbolic,
    Unsupported,
    all_of,
    any_of,
    choose,
    leaves,
    negate,
    nonzero,
    number,
    scalar,
)
from irnb.runtime.process import stop_message

_MAX_ITERATIONS: Final = 256  # of a loop that constants decide
_MAX_DEPTH: Final = 24
_MAX_RECURSION: Final = 4
_MAX_LEAVES: Final = 1024
_LAST: Final = 1 << 30  # in the order of blocks: after all of a loop's


def run_function(
    execution: Execution, func: Function, args: Sequence[Symbolic], guard: Expr, prototype: Prototype
) -> tuple[Expr, Symbolic]:
    """The condition that it returns, and its result, which for void is the empty tuple."""
    stack = execution.stack
    if func in stack:
        execution.repeats = True
        if find(prototype.function, "norecurse"):
            execution.require(guard, TRUE, Attribute("norecurse"))
    if stack.count(func) > min(execution.setting.unroll, _MAX_RECURSION) or len(stack) > _MAX_DEPTH:
        execution.give_up(guard)
        return FALSE, ()
    frame = _Frame(execution, func, prototype)
    stack.append(func)
    execution.scopes.append(frame.scope)
    execution.frames.append([])
    cut, instr = execution.cut, execution.instr
    returns = frame.run(args, guard)
    execution.storage.dead.update(execution.frames.pop())
    returned = any_of(*(condition for condition, _ in returns))
    result: Symbolic = returns[0][1] if returns else ()
    for condition, value in returns[1:]:
        result = choose(condition, value, result)
    if returns:
        result = frame.leave(returned, result)
    execution.scopes.pop()
    stack.pop()
    execution.instr = instr
    has_traps = any(block.terminator.op is ops.TRAP for block in func.blocks) or frame.has_lost_paths
    return (returned if not returns or has_traps or cut is not execution.cut else guard), result


@dataclass(slots=True, eq=False)
class _Path:
    """`guard` is the condition of getting here."""

    guard: Expr
    values: dict[Value, Symbolic]


@dataclass(slots=True)
class _Iterations:
    """`open` counts the iterations of a loop that might have been the last."""

    total: int = 0
    open: int = 0
    may_leave: bool = False
    waiting: list[_Path] = field(default_factory=list)


class _Frame:
    """One call. Blocks run in reverse postorder, except that a loop is finished before what follows it."""

    def __init__(self, execution: Execution, func: Function, prototype: Prototype) -> None:
        self.execution, self.func, self.prototype = execution, func, prototype
        self.scope = Scope(execution, prototype)
        self.forest = loop_forest(func)
        self.has_lost_paths = False  # whether a callee may have trapped
        self._args: list[Symbolic] = []
        self._fixed: dict[Value, Symbolic] = {}
        self._returns: list[tuple[Expr, Symbolic]] = []
        self._rank = {block: n for n, block in enumerate(reverse_postorder(func))}
        self._iterations = {loop: _Iterations() for loop in self.forest.loops}
        self._arrived: dict[Block, list[_Path]] = {}
        self._queue: list[tuple[int, ...]] = []
        self._queued: dict[tuple[int, ...], Block | Loop] = {}
        execution.repeats |= bool(self.forest.loops)

    def run(self, args: Sequence[Symbolic], guard: Expr) -> list[tuple[Expr, Symbolic]]:
        execution, func = self.execution, self.func
        self._args = [
            self._receive(guard, position, arg) for position, arg in enumerate(args[: len(func.params)])
        ]
        self._check_unique(guard)
        for local in func.locals:
            execution.side.site = (func.name, local.name)
            size = func.module.layout.size(local.content)
            is_scoped = local in execution.subject.exact.scoped
            contents = execution.unwritten(size, local.frozen and not is_scoped)
            pointer = self._fixed[local] = execution.allocate(
                size, execution.subject.alignment(local), contents
            )
            if is_scoped:
                execution.storage.ended.update(dict.fromkeys(pointer.candidates, TRUE))
        is_tail = find(self.prototype.function, "tail") is not None and len(execution.frames) > 1
        barred = set(execution.frames[-2] if is_tail else ()) - execution.storage.dead
        execution.storage.dead |= barred
        self._arrive(func.entry, _Path(guard, dict(zip(func.params, self._args, strict=True))))
        while self._queue:
            item = self._queued.pop(heapq.heappop(self._queue))
            if isinstance(item, Loop):
                self._next_round(item)
            else:
                self._run_block(item, self._merge(self._arrived.pop(item)))
        execution.storage.dead -= barred
        return self._returns

    def _receive(self, guard: Expr, position: int, arg: Symbolic) -> Symbolic:
        execution, attributes = self.execution, self.prototype.param(position)
        passing = self.func.signature.params[position].passing
        if passing.byval is not None:
            execution.side.site = (self.func.name, f"parameter {position}")
            size = execution.objects.offset(passing.byval)
            scope = execution.scopes.pop()  # it is the caller that makes the copy
            source = execution.access(guard, scalar(arg), size, READ)
            execution.scopes.append(scope)
            arg = execution.allocate(passing.byval, passing.align, execution.unwritten(None, is_frozen=False))
            execution.memory.copy(guard, arg, source, size)
        arg = promised(execution, guard, arg, attributes)
        if isinstance(arg, Scalar) and arg.type is PTR:
            if writable := find(attributes, "writable"):
                execution.require(guard, execution.is_read_only(arg), writable)
            if sret := find(attributes, "sret"):
                execution.doubt_before(
                    all_of(guard, execution.is_null(arg)), f"{sret} promises room for the result"
                )
            arg = self.scope.follow(arg, attributes)
        return arg

    def _check_unique(self, guard: Expr) -> None:
        """To Alive2, no other pointer is into the object of a `noalias` one. To LLVM, only accesses count."""
        execution, objects = self.execution, self.execution.objects
        pointers = {n: arg for n, arg in enumerate(self._args) if isinstance(arg, Scalar) and arg.type is PTR}
        for position, pointer in pointers.items():
            if execution.subject.is_llvm and (promise := find(self.prototype.param(position), "noalias")):
                others = [same_object(pointer, each) for n, each in pointers.items() if n != position]
                is_shared = any_of(*others, is_among(pointer, list(objects.names)))
                execution.perhaps(guard, all_of(pointer.object != 0, is_shared), promise)

    def leave(self, guard: Expr, result: Symbolic) -> Symbolic:
        """What the function promises of its return."""
        execution, prototype = self.execution, self.prototype
        if promise := find(prototype.function, "noreturn"):
            execution.require(guard, TRUE, promise)
        if find(prototype.result, "noalias"):
            execution.doubt_before(guard, "it has no model of noalias on a result")
        result = promised(execution, guard, result, prototype.result)
        for leaf in leaves(result):
            if leaf.type is PTR:
                self.scope.capture(guard, scalar(execution.undefs.zeroed(leaf)), "returned")
        for position, arg in enumerate(self._args):
            if promise := find(prototype.param(position), "returned"):
                if self.func.params[position].type is not self.func.signature.result:
                    raise Unsupported(f"it has no model of {promise} with another type")
                given, returned = execution.undefs.zeroed(arg), execution.undefs.zeroed(result)
                execution.perhaps(guard, differs(execution, given, execution, returned), promise)
            if promise := find(prototype.param(position), "dead_on_return"):
                discard(execution, guard, scalar(arg), promise)
        return result

    # Control

    def _enqueue(self, item: Block | Loop) -> None:
        block = item if isinstance(item, Block) else item.header
        headers = [self._rank[loop.header] for loop in self.forest.around(block)]
        key = (*headers, self._rank[block] if block is item else _LAST)
        if key not in self._queued:
            self._queued[key] = item
            heapq.heappush(self._queue, key)

    def _arrive(self, block: Block, path: _Path) -> None:
        self._arrived.setdefault(block, []).append(path)
        self._enqueue(block)

    def _next_round(self, loop: Loop) -> None:
        iterations = self._iterations[loop]
        paths, iterations.waiting = iterations.waiting, []
        if iterations.may_leave:
            iterations.open += 1
        iterations.total, iterations.may_leave = iterations.total + 1, False
        unroll = self.execution.setting.unroll
        if iterations.open > unroll or iterations.total > max(_MAX_ITERATIONS, unroll):
            self.execution.give_up(any_of(*(path.guard for path in paths)))
            return
        for inner in loop.children:
            self._iterations[inner].total = self._iterations[inner].open = 0
        for path in paths:
            self._arrive(loop.header, path)

    def _merge(self, paths: list[_Path]) -> _Path:
        merged = paths[0]
        for path in paths[1:]:
            kept = merged.values | path.values if self.func.form is Form.LINEAR else merged.values
            values = {
                reg: choose(path.guard, self._get(path, reg), self._get(merged, reg))
                for reg in kept
                if reg in path.values or self.func.form is Form.LINEAR
            }
            merged = _Path(any_of(merged.guard, path.guard), values)
        return merged

    def _run_block(self, block: Block, path: _Path) -> None:
        execution = self.execution
        computed: set[Instr] = set()
        for instr in block.instrs[len(block.phis) :]:
            for node in floating_behind(instr.args, computed):
                self._step(node, path)
            if not isinstance(instr, Terminator):
                self._step(instr, path)
            if path.guard is FALSE:
                return
        last = execution.instr = block.terminator
        args = [self._get(path, arg) for arg in last.args]
        execution.steps.append(Step(all_of(path.guard, execution.is_alive), last, args, ()))
        if last.op is ops.RET:
            self._returns.append((path.guard, self._get(path, last.args[0]) if last.args else ()))
        elif last.op is ops.TRAP:
            for scope in execution.scopes:
                if promise := find(scope.prototype.function, "willreturn"):
                    execution.perhaps(path.guard, TRUE, promise)
            execution.stop(path.guard, stop_message(last))
        elif last.op is ops.UNREACHABLE:
            execution.require(path.guard, TRUE)
        else:
            for succ, condition in self._conditions(last, path).items():
                if condition is not FALSE:
                    self._follow(block, succ, condition, path, computed)

    def _conditions(self, last: Terminator, path: _Path) -> dict[Block, Expr]:
        if last.op is ops.JMP:
            return {last.targets[0]: TRUE}
        chooser = scalar(self.execution.demand(path.guard, self._get(path, last.args[0])))
        if (known := number(chooser.term)) is not None:
            return {last.target_for(known): TRUE}
        if last.op is ops.BR:
            tests = [nonzero(chooser.term), negate(nonzero(chooser.term))]
        else:
            tests = [chooser.term == key for key in last.cases]
            tests.insert(0, negate(any_of(*tests)))
        conditions: dict[Block, Expr] = {}
        for target, test in zip(last.targets, tests, strict=True):
            conditions[target] = any_of(conditions.get(target, FALSE), test)
        return conditions

    def _follow(self, pred: Block, succ: Block, condition: Expr, path: _Path, computed: set[Instr]) -> None:
        onward = _Path(all_of(path.guard, condition), dict(path.values))
        inputs = {phi.reg: phi.input(pred) for phi in succ.phis}
        for node in floating_behind(inputs.values(), set(computed)):
            self._step(node, onward)
        onward.values.update({reg: self._get(onward, value) for reg, value in inputs.items()})
        is_reached = all_of(onward.guard, self.execution.is_alive) if succ.phis else FALSE
        self.execution.steps += [Step(is_reached, phi, (), onward.values[phi.reg]) for phi in succ.phis]
        loops = self.forest.around(pred)
        for loop in loops:
            self._iterations[loop].may_leave |= succ not in loop and not _is_dead_end(succ)
        again = next((loop for loop in loops if loop.header is succ), None)
        if again is None:
            self._arrive(succ, onward)
        else:
            self._iterations[again].waiting.append(onward)
            self._enqueue(again)

    # Instructions

    def _get(self, path: _Path, value: Value) -> Symbolic:
        if value in path.values:
            return path.values[value]
        if value not in self._fixed:
            self._fixed[value] = self.execution.constant(value)
        return self._fixed[value]

    def _step(self, instr: Instr, path: _Path) -> None:
        execution, guard = self.execution, path.guard
        execution.check_time()
        if max([instr.type.leaves, *(arg.type.leaves for arg in instr.args)]) > _MAX_LEAVES:
            raise Unsupported("it holds a very large aggregate in a register")
        execution.side.site, execution.instr = (self.func.name, instr.id), instr
        args, is_reached = [self._get(path, arg) for arg in instr.args], all_of(guard, execution.is_alive)
        if isinstance(instr, Call):
            result = self._call(instr, args, path)
        else:
            result = execute(execution, instr, args, guard)
        if instr.result is not None:
            path.values[instr.result] = result
        execution.steps.append(Step(is_reached, instr, args, () if instr.result is None else result))

    def _call(self, call: Call, args: list[Symbolic], path: _Path) -> Symbolic:
        execution, guard = self.execution, path.guard
        target = args[0] = scalar(execution.demand(guard, args[0]))
        callee, prototype = self._callee(call, target), execution.subject.exact.calls.get(call, Prototype())
        if call.flags & ops.TAIL:
            prototype = replace(
                prototype, function=(*prototype.function, Attribute("tail", location=call.location))
            )
        self._check_target(guard, target, prototype, is_known=callee is not None)
        if callee is None:
            return execution.calls.call(guard, call, "", args, prototype)
        declared = execution.subject.prototype(callee)
        conventions = [find(each.function, *vocabulary.CONVENTIONS) for each in (prototype, declared)]
        if not _matches(call, callee) or len({each and each.name for each in conventions}) > 1:
            raise Unsupported(f"a call of @{callee.name} does not match its declaration")
        if "returns_twice" in callee.attributes or find(prototype.function, "returns_twice"):
            raise Unsupported(f"@{callee.name} returns twice")
        params = tuple(prototype.param(n) + declared.param(n) for n in range(len(args) - 1))
        prototype = Prototype(
            params, prototype.result + declared.result, prototype.function + declared.function
        )
        if not callee.is_external and "weak" not in callee.attributes:
            path.guard, result = run_function(execution, callee, args[1:], guard, prototype)
            self.has_lost_paths |= path.guard is not guard
            return result
        for position, passing in enumerate(call.passing):
            if passing.byval is None:
                args[position + 1] = promised(execution, guard, args[position + 1], params[position])
        result = self._call_external(guard, call, callee.name, args, prototype)
        return result if call.type is VOID else promised(execution, guard, result, prototype.result)

    def _call_external(
        self, guard: Expr, call: Call, name: str, args: list[Symbolic], prototype: Prototype
    ) -> Symbolic:
        execution = self.execution
        is_builtin = not find(prototype.function, "nobuiltin") and not find(
            self.prototype.function, '"no-builtins"'
        )
        if is_builtin and (result := call_library(execution, guard, call, name, args, prototype)) is not None:
            return result
        if is_library_name(name):
            execution.doubt(guard, f"it has no model of what the library's @{name} does")
        return execution.calls.call(guard, call, name, args, prototype)

    def _callee(self, call: Call, target: Scalar) -> Function | None:
        if number(target.term) != 0:
            return None
        id_ = number(target.object)
        name = next((name for name, each in self.execution.symbols.items() if each == id_), "")
        return self.func.module.functions.get(name)

    def _check_target(self, guard: Expr, target: Scalar, prototype: Prototype, is_known: bool) -> None:
        """A call through a pointer counts as one of an unknown function, though it may be a named one."""
        execution, objects = self.execution, self.execution.objects
        listed = find(prototype.function, "callees")
        if is_known and not listed:
            return
        address = execution.universe.address(target)

        def is_at(id_: int) -> Expr:
            return address == execution.universe.address(objects.pointer(id_))

        execution.require(guard, execution.is_null(target))
        if listed:
            execution.require(
                guard, negate(any_of(*(is_at(execution.symbols[n]) for n in listed.symbols))), listed
            )
        if not is_known:
            is_special = any_of(*map(is_at, objects.described))
            execution.doubt(
                all_of(guard, is_special), "a call through a pointer may be of a function that is described"
            )


def _matches(call: Call, callee: Function) -> bool:
    """How an argument of an external function is extended is compared between the two sides."""
    if call.matches(callee.signature) or not callee.is_external:
        return call.matches(callee.signature)
    signature, passing = callee.signature, call.passing
    pairs = zip(signature.params, passing, strict=False)
    params = tuple(replace(param, passing=param.passing._replace(extend=own.extend)) for param, own in pairs)
    return len(params) == len(signature.params) and call.matches(replace(signature, params=params))


def _is_dead_end(block: Block) -> bool:
    """A failed check does not make a loop's number of iterations any less known."""
    return block.terminator.op in (ops.TRAP, ops.UNREACHABLE)
