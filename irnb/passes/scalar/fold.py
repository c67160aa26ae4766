"""The folding engine: constants, copies, rewrite rules and common subexpressions, in one sweep.

    %a = add %x, 2;  %b = add %a, 3;  %c = add %x, 5;  %d = sub %b, %c
    =>
    (%d is 0)

Operands are folded before their users, and whatever a rule builds is folded as it is built, as
in LuaJIT's FOLD engine (Pall, 2009). `irnb.Builder` folds with the same `Folder`.

A pipeline folds many times. The rules are not tried again on an instruction that none of them
matched, unless it or something that it is computed from has changed since.
"""

from __future__ import annotations

from collections.abc import Hashable

from irnb.analysis.known_bits import KnownBitsAnalysis
from irnb.ir import ops
from irnb.ir.checks.dominance import DominatorTree, dominator_tree, floating_behind
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.function import Block, Form, Function, lasting
from irnb.ir.instructions import Call, Instr, Phi, Terminator
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import Type, VectorType
from irnb.ir.values import TRUE, Const, Local, Poison, Symbol, Value, VectorConst, symbol
from irnb.passes.base import Log
from irnb.passes.options import with_options
from irnb.passes.vector.simplify import simplify_vector
from irnb.rules import builtin_rules, builtin_rules_without
from irnb.rules.facts import Computation, known_bits_of
from irnb.rules.lanewise import rewrite_lanes
from irnb.rules.matcher import EndlessError, RuleSet
from irnb.support.diagnostics import Location

_MAX_DEPTH = 60
_MAX_SWEEPS = 12
_GETS = {ops.FIELD_GET, ops.INDEX_GET}
_NUMBERS = (Const, VectorConst)
_ALSO_FOLDED = {ops.PHI, ops.CALL, ops.BR}


@with_options(without="The built-in rules to leave out, as in add_zero+mul_one.")
def fold(
    func: Function, log: Log, rules: RuleSet | None = None, alone: bool = True, without: str = "none"
) -> None:
    """Fold with the built-in rules or with `rules`, and with no other simplification if `alone`."""
    if without != "none":
        rules, alone = builtin_rules_without(without), False
    remove_unreachable(func)
    tree, is_sea = dominator_tree(func), func.form is Form.SEA
    # Only a phi can see an operand change after it was visited; then its users are swept again.
    for _ in range(_MAX_SWEEPS):
        folder = Folder(func, log, rules, tree, alone, _settled(func) if rules is None else None)
        seen: set[Instr] = set()
        for block in tree.preorder:
            for instr in block.instrs:
                op = instr.op
                if is_sea and instr.args and op is not ops.PHI:
                    folder.visit_floating(instr.args, seen)
                if (op.meaning is not None or op in _ALSO_FOLDED) and instr.block is not None:
                    folder.visit(instr)
        folder.visit_floating([node.reg for node in func.floating], seen)
        if folder.only_rules or not _simplify_phis(func, log):
            break


@lasting
def _settled(func: Function) -> dict[Instr, Hashable]:
    """The instructions that no built-in rule matched, each with its `value_key` at that time."""
    return {}


def value_key(op: ops.Op, args: list[Value], type_: Type, flags: int) -> Hashable:
    """Equal for computations that give the same value. Flags count: they make poison."""
    if op.swapped is not None and id(args[0]) > id(args[1]):
        return op.swapped, flags, type_, args[1], args[0]
    return op, flags, type_, *args


class Folder:
    """Makes and simplifies computations at one point of a function.

    Points must be visited so that whatever was made earlier in a block comes earlier in it.
    Without a `tree`, the function may still be growing: pinned instructions are shared only within a
    block, and nothing is known of a phi.
    """

    def __init__(
        self,
        func: Function,
        log: Log,
        rules: RuleSet | None = None,
        tree: DominatorTree | None = None,
        alone: bool = True,
        settled: dict[Instr, Hashable] | None = None,
    ) -> None:
        self.func, self.log, self.tree = func, log, tree
        self.rules, self.only_rules = rules or builtin_rules(), rules is not None and alone
        self.block: Block | None = None
        self.anchor: Instr | None = None
        self.location: Location | None = None
        self._pointer_bits = func.module.layout.pointer_size * 8
        self._known: dict[Hashable, Instr] = {}
        self._bits = KnownBitsAnalysis(through_phis=tree is not None)
        self._made: list[Instr] = []
        self._depth = 0
        self._fired: list[str] = []
        self._settled = {} if settled is None else settled
        self._changed: set[Value | None] = set()  # what rules may now see otherwise than last time
        self._has_looked_around = False  # whether a rule has asked about more than the operands

    def can_pin(self) -> bool:
        self._has_looked_around = True
        return self.block is not None

    def shows(self, test: Computation | Value) -> bool:
        return known_bits_of(test, self._bits).ones == 1

    def has_one_use(self, value: Value, root_args: list[Value]) -> bool:
        self._has_looked_around = True
        if value.uses is None or len(value.uses) > 2:
            return False
        # The anchor is the root of the match, or else is about to give way to what is being made.
        others = sum(count for user, count in value.uses.items() if user is not self.anchor)
        return others + root_args.count(value) <= 1

    def make(self, op: ops.Op, args: list[Value], type_: Type, flags: int = 0) -> Value:
        """The value of a computation: a simpler one, one that exists, or a new instruction."""
        if op.swapped is not None and isinstance(args[0], _NUMBERS) and not isinstance(args[1], _NUMBERS):
            op, args = op.swapped, args[::-1]
        value = self._simplify(op, args, type_, flags)
        if value is not None:
            return value
        key = value_key(op, args, type_, flags)
        if (leader := self._available(key)) is not None:
            return leader.reg
        instr = Instr(self.func, op, args, self.func.new_reg(type_), flags, self.location)
        if op.pure and self.func.form is Form.SEA:
            self.func.add_floating(instr)
        else:
            assert self.block is not None
            self.block.insert_before(self.anchor, instr)
        if op is not ops.FREEZE:
            self._known[key] = instr
        self._made.append(instr)
        self._changed.add(instr.result)
        return instr.reg

    def visit_floating(self, roots: list[Value], seen: set[Instr]) -> None:
        for node in floating_behind(roots, seen):
            self.visit(node)
            seen.update(self._made)

    def visit(self, instr: Instr) -> None:
        op, args = instr.op, instr.args
        if op.meaning is None:
            if op in _ALSO_FOLDED and not self.only_rules:
                self._visit_other(instr)
            return
        self.block = instr.block
        if (
            args[0].uses is None
            and op.swapped
            and isinstance(args[0], _NUMBERS)
            and not isinstance(args[1], _NUMBERS)
            and not self.only_rules
        ):
            self.log.note(instr, "the constant goes on the right")
            op = instr.op = op.swapped
            args.reverse()
            self.func.version += 1
        key = value_key(op, args, instr.reg.type, instr.flags)
        if self._settled.get(instr) != key or not self._changed.isdisjoint(args):
            if (value := self._try_rules(instr, key)) is not None:
                self._replace(instr, value)
                return
        if op is not ops.FREEZE and not self.only_rules and self._known.setdefault(key, instr) is not instr:
            if (leader := self._available(key)) is None:
                self._known[key] = instr
                return
            if self.log.enabled:
                self.log.note(instr, f"the same as {leader.reg}")
            self._bits.replace(instr, leader.reg)

    def _try_rules(self, instr: Instr, key: Hashable) -> Value | None:
        self._made, self._fired = [], []
        self.anchor, self.location, self._has_looked_around = instr, instr.location, False
        self._changed.add(instr.result)
        value = self._simplify(instr.op, instr.args, instr.reg.type, instr.flags)
        if value is None and not self._has_looked_around:
            self._settled[instr] = key
        else:
            self._settled.pop(instr, None)
        return value

    def _replace(self, instr: Instr, value: Value) -> None:
        if value is instr.result:
            return
        for reason in self._fired[::-1]:
            self.log.note(instr, reason)
        reg = instr.reg
        if value.instr is not None and value.instr in self._made:
            # The new instruction takes over the old one's name and id, so views can follow it.
            value.instr.reg.name, value.instr.id = reg.name, instr.id
        self._bits.replace(instr, value)

    def _available(self, key: Hashable) -> Instr | None:
        leader = self._known.get(key)
        if leader is None:
            return None
        if leader.block is None:
            return leader if leader in self.func.floating else None
        if leader.block is self.block:
            return leader
        if self.tree and self.block and self.tree.dominates(leader.block, self.block):
            return leader
        return None

    def _simplify(self, op: ops.Op, args: list[Value], type_: Type, flags: int) -> Value | None:
        if not self.only_rules and (value := self._evaluate(op, args, type_, flags)) is not None:
            return value
        rewrite = self.rules.for_op(op)
        if rewrite is None:
            return None
        if self._depth > _MAX_DEPTH:
            if self.rules.terminate:  # they may still look through a long chain
                return None
            raise EndlessError
        self._depth += 1
        try:
            if type(type_) is VectorType:
                found = rewrite_lanes(rewrite, self, op, args, type_, flags)
            else:
                found = rewrite(self, args, type_, flags)
        except EndlessError as endless:
            if self._depth > 1:
                raise
            raise endless.explain(self.location) from None
        finally:
            self._depth -= 1
        if found is None:
            return None
        self._fired.append(found[0].name)
        return found[1]

    def _evaluate(self, op: ops.Op, args: list[Value], type_: Type, flags: int) -> Value | None:
        """What needs no rule: copies, constants, and members of an aggregate being built."""
        first = args[0]
        if op is ops.COPY or (op is ops.FREEZE and type(first) in (Symbol, Local)):
            self._fired.append("copy")
            return first
        if (
            (first.uses is None and args[-1].uses is None)
            or type(first) is Poison
            or type(args[-1]) is Poison
        ):
            value = evaluate(op, type_, args, flags, self._pointer_bits)
            if op is ops.PTRADD and isinstance(first, Symbol) and isinstance(args[1], Const):
                offset = first.offset + args[1].signed
                value = symbol(first.name, offset) if abs(offset) < 1 << 30 else None
            if value is not None:
                self._fired.append("constant")
                return value
        if op not in _GETS and (type(type_) is VectorType or type(first.type) is VectorType):
            if (found := simplify_vector(self, op, args, type_)) is None:
                return None
            self._fired.append(found[0])
            return found[1]
        if op in _GETS and isinstance(wanted := args[1], Const):
            while (put := first.instr) and put.op is ops.INSERTVALUE and isinstance(put.args[2], Const):
                if put.args[2].bits == wanted.bits:
                    self._fired.append("the member that was inserted")
                    return put.args[1]
                first = put.args[0]
        return None

    def _visit_other(self, instr: Instr) -> None:
        if type(instr) is Phi:
            self._changed.add(instr.result)  # its inputs may not have been visited yet
            if (value := instr.sole_input()) is not None:
                self.log.note(instr, "every input is the same")
                self._bits.replace(instr, value)
        elif type(instr) is Call:
            target = instr.args[0]
            if instr.flags & ops.INDIRECT and isinstance(target, Symbol) and not target.offset:
                callee = self.func.module.functions.get(target.name)
                if callee is not None and instr.matches(callee.signature):
                    self.log.note(instr, "the callee is known")
                    instr.set_flags(instr.flags & ~ops.INDIRECT)
        elif isinstance(instr, Terminator) and instr.op is ops.BR:
            test = instr.args[0].instr
            if test is not None and test.op is ops.XOR and test.args[1] is TRUE:
                self.log.note(instr, "a branch on a negation swaps its targets")
                instr.set_arg(0, test.args[0])
                instr.swap_targets()


def _simplify_phis(func: Function, log: Log) -> bool:
    """Remove phis that choose nothing, or the same as another. True if there were any."""
    version = func.version
    joins = [block for block in func.blocks if type(block.first) is Phi]
    pending = [phi for block in joins for phi in block.phis]
    while pending:
        phi = pending.pop()
        if phi.block is not None and (value := phi.sole_input()) is not None:
            pending += [user for user in phi.reg.uses if isinstance(user, Phi)]
            log.note(phi, "every input is the same")
            phi.replace_with(value)
    for block in joins:
        if len(phis := block.phis) > 1:
            leaders: dict[tuple[Value, ...], Phi] = {}
            for phi in phis:
                inputs = phi.args if phi.blocks == phis[0].blocks else map(phi.input, phis[0].blocks)
                leader = leaders.setdefault(tuple(inputs), phi)
                if leader is not phi:
                    log.note(phi, f"the same as {leader.result}" if log.enabled else "")
                    phi.replace_with(leader.reg)
    return func.version != version
