"""Hoist invariant reads, divisions and calls out of loops, and keep memory in registers there.

    loop: %n = load @count;  %old = load %sum;  ...;  store %sum, %new;  br %more, loop, done
    =>
    %n = load @count;  %first = load %sum    loop: %old = phi ...    done: store %sum, %new

Such an instruction may be undefined, so it moves only if it is certain to run once the loop is
entered, or cannot fail. A store moves to the exits only if it has run before each of them, so no
path gains a write. Cooper and Lu, "Register Promotion in C Programs".
"""

from __future__ import annotations

from collections import defaultdict
from typing import Final

from irnb.analysis.accesses import READS, Access
from irnb.analysis.addresses import Span, has_deref
from irnb.analysis.alias import Aliases
from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree, operands_first
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import merge_edges, split_edge
from irnb.ir.function import Block
from irnb.ir.instructions import Call, Instr, PlaceInstr
from irnb.ir.types import FloatType
from irnb.ir.values import Const, Value
from irnb.passes.base import Log
from irnb.passes.ssa.promote import promote

_MAX_WORK: Final = 4000  # alias queries for one loop
_MAX_EXITS: Final = 6  # that a store is copied to
_MAX_MOVED: Final = 12  # out of one loop, since each takes a register
_MAX_NESTED: Final = 8  # loops around a block that are looked at, from the inside


def hoist_invariants(aliases: Aliases, log: Log) -> None:
    func = aliases.func
    loops = loop_forest(func).loops
    if not loops:
        return
    height: dict[Loop | None, int] = defaultdict(int)
    for loop in reversed(loops):
        height[loop.parent] = max(height[loop.parent], height[loop] + 1)
    # Outer loops go first. The blocks that they gain are in no loop that is still to come, so
    # the analyses of the graph stay true where they are asked.
    hoister, slots = _Hoister(aliases, log), len(func.locals)
    for loop in loops:
        if not loop.irreducible and height[loop] < _MAX_NESTED:
            hoister.run(loop)
    if log.enabled:
        hoister.explain()
    if len(func.locals) > slots:
        promote(func, Log())


class _Hoister:
    def __init__(self, aliases: Aliases, log: Log) -> None:
        self.aliases, self.log, self.func = aliases, log, aliases.func
        self.tree = dominator_tree(self.func)
        self.obstacles: dict[Instr, str] = {}  # for a trace: why each invariant read stays in its loop

    def run(self, loop: Loop) -> None:
        self.loop, self.work, self.room = loop, _MAX_WORK, _MAX_MOVED
        self.preheader: Block | None = None
        self.accesses = [
            access
            for block in loop.blocks
            for access in self.aliases.in_block[block]
            if access.instr.block is block
        ]
        self.writers = [access for access in self.accesses if access.writes]
        self.writers.sort(key=lambda access: access.span is not None)  # a call is the likeliest to clash
        self.certain = self._certain_to_run()
        # A value that is made early, perhaps for nothing, is kept in a register all the while.
        self.has_calls = any(access.span is None for access in self.writers)
        self.may_speculate = not loop.children and not self.has_calls
        self.invariant: set[Instr] = set()
        plain = {access.instr: access for access in self.accesses if access.type is not None}
        for block in loop.blocks:
            for instr in block.instrs:
                op = instr.op
                if op.effect is ops.Effect.PINNED or not self._are_invariant(instr.args):
                    continue
                if op.pure:
                    self.invariant.add(instr)
                elif self.room and (reason := self._why_movable(instr, plain.get(instr))):
                    self.log.note(instr, reason)
                    self._move_out([instr.reg])
                    self._make_address_safe(instr)
                    if op is not ops.ADDRESS_OF:
                        self.room -= 1
        self._keep_in_registers()
        if self.log.enabled:
            self._find_obstacles()

    def _are_invariant(self, values: list[Value]) -> bool:
        for value in values:
            source = value.instr
            if source is not None and source.block in self.loop.blocks and source not in self.invariant:
                return False
        return True

    def _certain_to_run(self) -> set[Instr]:
        """What the first iteration is sure to reach, before it can leave, stop, repeat or be seen."""
        stops = {access.instr for access in self.accesses if not self.aliases.always_continues(access)}
        certain, passed, ahead = set(), set(), {self.loop.header}
        for block in self.loop.blocks:
            ahead.discard(block)
            passed.add(block)
            for instr in block.instrs:
                if not ahead:
                    certain.add(instr)
                if instr in stops:
                    return certain
            for succ in block.succs:
                if succ in passed or succ not in self.loop:
                    return certain
                ahead.add(succ)
        return certain

    def _why_movable(self, instr: Instr, access: Access | None) -> str:
        """The reason to hoist an instruction whose operands are invariant, or "" to leave it."""
        op, aliases = instr.op, self.aliases
        if instr.result is None:
            return ""
        if access is not None and access.span is not None:
            if self._can_read_early(access, access.span) and not self._is_written(access.span):
                return "the loop never writes what it reads"
        elif op in ops.DIVISIONS:
            divisor = instr.args[1]
            if instr in self.certain or (isinstance(divisor, Const) and divisor.signed not in (0, -1)):
                return "gives the same in each iteration"
        elif op is ops.ADDRESS_OF and not has_deref(instr):
            if instr in self.certain or not aliases.span_of(instr).terms:
                return "gives the same in each iteration"
        elif isinstance(instr, Call) and instr in self.certain:
            effects = aliases.effects.of(instr)
            reads = effects.reads
            if not effects.returns or effects.writes or any(p.byval is not None for p in instr.passing):
                return ""
            if (reads.reach or reads.names) and any(each.instr is not instr for each in self.writers):
                return ""
            if not any(self._may_change(instr.args[position + 1]) for position in reads.positions):
                return "the loop changes nothing that it depends on"
        return ""

    def _may_change(self, pointer: Value) -> bool:
        """Whether the loop may write anywhere in a pointer's object."""
        return any(
            self._is_written(Span(origin.root, None), vaguely=True)
            for origin in self.aliases.origins(pointer)
        )

    def _can_read_early(self, access: Access, span: Span) -> bool:
        if self.has_calls and isinstance(access.type, FloatType):
            return False  # few registers for floats survive a call, so it would only be reloaded
        if access.instr in self.certain:
            return True
        if not self.aliases.is_always_valid(span):
            return False
        block = access.instr.parent
        return self.may_speculate or all(self.tree.dominates(block, latch) for latch in self.loop.latches)

    def _is_written(self, span: Span, but: tuple[Access, ...] = (), vaguely: bool = False) -> bool:
        if self.aliases.is_constant(span):
            return False
        for writer in self.writers:
            self.work -= 1
            if writer.instr.block is None or writer in but:
                continue
            if self.work < 0 or self.aliases.may_write(writer, span):
                return True
            if vaguely and writer.span is not None and writer.span.base is span.base:
                return True
        return False

    def _before_loop(self) -> Cursor:
        if self.preheader is None:
            header = self.loop.header
            preds = [pred for pred in header.preds if pred not in self.loop]
            if len(preds) > 1:
                self.preheader = merge_edges(preds, header, f"{header.name}.entry")
            else:
                self.preheader = preds[0] if len(preds[0].succs) == 1 else split_edge(preds[0], header)
        return Cursor(self.preheader.terminator)

    def _move_out(self, values: list[Value]) -> None:
        at = self._before_loop()
        for instr in operands_first(values, lambda each: each.block in self.loop, set()):
            instr.detach()
            at.insert(instr)

    def _make_address_safe(self, access: Instr) -> None:
        """An access that might not have run needs its address, even where a flag would make that poison."""
        if access in self.certain or access.op in ops.DIVISIONS:
            return
        step = access.args[0].instr
        while step is not None and step.op in (ops.PTRADD, ops.ADDRESS_OF, ops.COPY):
            if step.flags:
                step.set_flags(0)
            step = step.args[0].instr

    # Why a read stays, which only a trace asks

    def _find_obstacles(self) -> None:
        """An inner loop comes later, so what it finds of its own reads replaces what the outer one found."""
        for access in self.accesses:
            instr = access.instr
            if instr.op in READS and instr.block in self.loop.blocks:
                self.obstacles[instr] = self._obstacle(access)
            elif instr.op in READS and instr.block is not None:
                self.obstacles.pop(instr, None)

    def _obstacle(self, access: Access) -> str:
        instr, span = access.instr, access.span
        if not self._are_invariant(instr.args):
            return "its address is computed anew in each iteration"
        if instr.flags:
            return "it is volatile"
        if access.type is None or span is None:
            return "it is not a plain read of one scalar"
        if self.work < 0:
            return "the loop has too many accesses to compare them all"
        for writer in () if self.aliases.is_constant(span) else self.writers:
            if writer.instr.block is not None and self.aliases.may_write(writer, span):
                where = f" on line {at.line}" if (at := writer.instr.location) else ""
                return f"`{writer.instr}`{where} may change what it reads"
        if self.has_calls and isinstance(access.type, FloatType):
            return "the loop makes calls, and few registers for floats survive one"
        if not self._can_read_early(access, span):
            if self.aliases.is_always_valid(span):
                return "not every iteration runs it, so it might hold a register for nothing"
            return "the loop may not reach it, and reading its address early might fail"
        if not self.room:
            return f"{_MAX_MOVED} values have left this loop already, and each takes a register"
        return "a store to what it reads was still in the loop when it was looked at"

    def explain(self) -> None:
        for instr, obstacle in self.obstacles.items():
            if not instr.erased:
                self.log.miss(instr, f"not hoisted: {obstacle}")

    # Memory that the loop writes

    def _keep_in_registers(self) -> None:
        groups: dict[object, list[Access]] = defaultdict(list)
        for access in self.accesses:
            instr, span = access.instr, access.span
            if access.type is not None and span is not None and instr.block in self.loop:
                if self._are_invariant(_address_operands(access)):
                    groups[span.base, span.terms, span.offset, access.type].append(access)
        for group in groups.values():
            span, stores = group[0].span, tuple(access for access in group if access.writes)
            assert span is not None
            first = next((access for access in group if self._can_read_early(access, span)), None)
            if self.room and stores and first is not None and not self._is_written(span, but=stores):
                sinks = self._can_sink(span, group, stores)
                if sinks or len(stores) < len(group):
                    self._promote(first, group, sinks)
                    self.room -= 1

    def _can_sink(self, span: Span, group: list[Access], stores: tuple[Access, ...]) -> bool:
        exits = self.loop.exits
        if len(exits) > _MAX_EXITS or len(stores) > _MAX_EXITS:
            return False
        for source, _ in exits:
            if not any(self.tree.dominates(store.instr.parent, source) for store in stores):
                return False
        self.work -= len(self.accesses)
        members = set(group)
        others = (each for each in self.accesses if each not in members and each.instr.block in self.loop)
        return self.work > 0 and not any(self.aliases.may_read(other, span) for other in others)

    def _promote(self, first: Access, group: list[Access], sinks: bool) -> None:
        """Send the accesses to a new local, which `promote` then turns into phis."""
        func, model, type_ = self.func, first.instr, first.type
        assert type_ is not None
        operands = _address_operands(first)
        self._move_out(operands)
        self._make_address_safe(model)
        at, slot = self._before_loop(), func.new_local(type_, "kept")
        at.location, address = model.location, operands[0]
        if isinstance(model, PlaceInstr):
            address = at.place(ops.ADDRESS_OF, model.place, operands).reg
        at.effect(ops.STORE, slot, at.make(ops.LOAD, [address], type_))
        for access in group:
            instr = access.instr
            if not access.writes:
                self.log.note(instr, "the value is kept in a register during the loop")
                instr.replace_with(Instr(func, ops.LOAD, [slot], instr.result))
                continue
            Cursor(instr).effect(ops.STORE, slot, access.value)
            if sinks:
                self.log.note(instr, "only the last value needs storing, after the loop")
                instr.erase()
        for source, target in self.loop.exits if sinks else ():
            after = Cursor(split_edge(source, target).terminator, model.location)
            after.effect(ops.STORE, address, after.make(ops.LOAD, [slot], type_))


def _address_operands(access: Access) -> list[Value]:
    return access.instr.args[:-1] if access.writes else access.instr.args[:]
