"""Try rules on a fragment with the real matcher: to see whether one covers another, or would loop."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from irnb.codegen.target import Target, target_named
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.signature import Param, Signature
from irnb.ir.types import PTR, Type, int_type
from irnb.ir.values import Value, const_bits
from irnb.passes.base import Log
from irnb.passes.scalar.dce import eliminate
from irnb.passes.scalar.fold import fold
from irnb.research.discovery.expressions import INSTRUCTION, SMALL, Expr, Fragment, price
from irnb.research.rules import Rules
from irnb.rules.matcher import MAX_FORMS, Admits, RuleSet
from irnb.rules.terms import Apply, Rule, Sort
from irnb.support.diagnostics import Error

_QUICK_FORMS = 8  # all those of a small rule
_ROUNDS = 4  # of a rule and then the built-in ones, after which they must have come to rest


def rule_set(rules: Iterable[Rules], is_quick: bool = True, admits: Admits | None = None) -> RuleSet:
    """Unless `admits` decides, they fire where they are proved, and give no warning elsewhere.

    A long sum has hundreds of commuted forms, which are slow to compile. A quick set has only the first few.
    """
    proofs = {rule: proof for each in rules for rule, proof in each._proofs.items()}

    def is_proved(rule: Rule, types: Mapping[Sort, Type]) -> bool:
        return tuple(types[sort] for sort in rule.sorts) in proofs[rule].proved

    return RuleSet(list(proofs), admits or is_proved, max_forms=_QUICK_FORMS if is_quick else MAX_FORMS)


def _rewrite(func: Function, rules: RuleSet) -> Log:
    """Do as the pipeline `[rules, "dce"]` does. The log says where rules fired."""
    fold(func, log := Log(enabled=True), rules)
    eliminate(func, Log())
    return log


def gain_by(rules: Iterable[Rules], fragment: Fragment, target: Target) -> int:
    """How much cheaper the rules make the fragment. It is negative if they never stop."""
    present = {ops.TABLE[node.op] for node in fragment.root.operations()}
    present |= {op.swapped for op in present if op.swapped}
    if not (relevant := [each for each in rules if present.issuperset(_opcodes(each))]):
        return 0
    func = _function(fragment)
    before = _cost(func, target)
    try:
        _rewrite(func, rule_set(relevant))
    except Error:
        return -1
    return before - _cost(func, target)


def is_small(rule: Rules) -> bool:
    """A small rule is likely to serve other programs too, so it never gives way to a larger one."""
    return len(_opcodes(rule)) <= SMALL


def is_composite(rule: Rules, fragment: Fragment, known: Sequence[Rules], target: str) -> bool:
    """Whether smaller rules together do as much for its fragment."""
    smaller, machine = (
        [each for each in known if len(_opcodes(each)) < len(_opcodes(rule))],
        target_named(target),
    )
    return gain_by(smaller, fragment, machine) >= gain_by([rule], fragment, machine)


def preempt(rules: Sequence[Rules], fragment: Fragment, target: Target) -> bool:
    """Whether they improve an operand. Operands are rewritten first, so no rule would find the fragment."""
    operands = [arg._replace(shared=False) for arg in fragment.root.args if arg.args]
    return any(gain_by(rules, fragment._replace(root=each), target) >= INSTRUCTION for each in operands)


def loops(rule: Rules, fragment: Fragment) -> bool:
    """Whether it matches its own result, or the built-in rules undo it."""
    func, rules = _function(fragment), rule_set([rule])
    try:
        for _ in range(_ROUNDS):
            if not _rewrite(func, rules).changes:
                return False
            fold(func, Log())
            eliminate(func, Log())
    except Error:
        pass
    return True


def _opcodes(rules: Rules) -> list[object]:
    return [term.op for rule in rules._proofs for term in rule.left.walk() if isinstance(term, Apply)]


def _cost(func: Function, target: Target) -> int:
    computations = [instr for instr in func.instructions() if instr.op.meaning is not None]
    return sum(price(target, instr.op, instr.type, instr.args) for instr in computations)


def _function(fragment: Fragment) -> Function:
    """It stores the root and what is shared. Known bits come from masks, which a phi hides from patterns."""
    root, variables = fragment.root, fragment.root.leaves("variable")
    params = (Param(PTR), *(Param(int_type(each.bits)) for each in variables))
    func = Module().add_function("fragment", Signature(params), ["out", *(each.name for each in variables)])
    entry, at = Cursor(func.new_block()), Cursor(func.new_block())
    values: dict[Expr, Value] = dict(zip(variables, func.params[1:], strict=True))
    for subject, bit, mask in (fact for fact in fragment.facts if fact.subject in values):
        op, bits = (ops.OR, mask.value) if bit else (ops.AND, mask.value ^ (1 << mask.bits) - 1)
        values[subject] = entry.value(op, values[subject], const_bits(int_type(mask.bits), bits))
    entry.jump(at.block)
    values = {each: at.phi(value.type, [(entry.block, value)]).reg for each, value in values.items()}
    for node in reversed(root.nodes()):
        type_ = int_type(node.bits)
        if node.op == "literal":
            values[node] = const_bits(type_, node.value)
        elif node.args:
            values[node] = at.make(ops.TABLE[node.op], [values[arg] for arg in node.args], type_, node.flags)
        if node.shared or node is root:
            at.effect(ops.STORE, func.params[0], values[node])
    at.ret()
    return func
