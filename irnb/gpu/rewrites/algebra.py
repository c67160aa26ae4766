"""Passes that look at one value at a time: rules, folding, and the merging of equal values.

let a = i * 8 + 0        let a = i << 3
let b = 8 * i      =>    out[a] = a
out[a] = b
"""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Hashable
from functools import cache
from pathlib import Path

from irnb.gpu.arithmetic import F32, IR_TYPES, PRIMITIVES, constant, fold, integer_range, primitive_of
from irnb.gpu.descriptor import BinOp, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.rewrites.edit import Edit
from irnb.gpu.shapes import ARITHMETIC, PURE
from irnb.gpu.tree import Body, Node, literal_node
from irnb.gpu.typecheck import INTEGERS
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.module import Module
from irnb.ir.signature import Signature
from irnb.ir.types import Type
from irnb.ir.values import Const, Reg, Value
from irnb.rules.matcher import RuleSet
from irnb.rules.syntax import read_rules
from irnb.support.source import read_source


def strength_reduce(edit: Edit) -> None:
    edit.simplify(edit.tree.body, _Rules(edit, rule_file("strength")).apply)


def identity_elim(edit: Edit) -> None:
    rules = _Rules(edit, rule_file("identities"))

    def visit(node: Node, body: Body) -> bool:
        if node.kind in (Kind.COPY, Kind.CAST) and node.type is node.args[0].type:
            edit.replace(node, node.args[0], "a copy")
            return True
        return rules.apply(node, body)

    edit.simplify(edit.tree.body, visit)


def const_fold(edit: Edit) -> None:
    def visit(node: Node, body: Body) -> bool:
        if node.kind not in ARITHMETIC or not all(arg.is_literal for arg in node.args):
            return False
        result = fold(node)
        if node.kind is Kind.FMA and not math.isfinite(result.value):
            return False
        if node.kind is Kind.CAST and node.args[0].type is F32 and node.type in INTEGERS:
            least, limit = integer_range(node.type)
            if not least - 1 < node.args[0].literal.value < limit:
                return False
        body.nodes.append(literal_node(result.type, result.bits, node.location))
        edit.replace(node, body.nodes[-1], "constant")
        return True

    edit.simplify(edit.tree.body, visit)


def canonicalize(edit: Edit) -> None:
    """Earlier values go first and literals last, so that a + b and b + a read alike."""
    order = {node: position for position, node in enumerate(edit.tree.body.walk())}

    def rank(node: Node) -> tuple[bool, int]:
        return node.is_literal, node.number if node.is_literal else order[node]

    for node in order:
        if commutes(node) and rank(node.args[0]) > rank(node.args[1]):
            edit.note(node, "operands in order")
            node.args.reverse()


def cse(edit: Edit) -> None:
    def merge(body: Body, known: ChainMap[Hashable, Node]) -> None:
        for node in edit.refill(body):
            if node.kind in PURE and (first := known.setdefault(value_key(node), node)) is not node:
                edit.replace(node, first, "computed before")
                continue
            body.nodes.append(node)
            for child in node.bodies:
                merge(child, known.new_child())

    merge(edit.tree.body, ChainMap())


def commutes(node: Node) -> bool:
    return node.kind is Kind.BIN_OP and (op := primitive_of(node)).swapped is op


def value_key(node: Node, args: list[Node] | None = None) -> Hashable:
    """Pure nodes with one key have one value."""
    operands = node.args if args is None else args
    operation = node.link or (primitive_of(node) if commutes(node) else node.detail)
    ordered = frozenset(operands) if commutes(node) else tuple(operands)
    return node.kind, operation, node.type, node.number, node.memory, ordered


@cache
def rule_file(name: str) -> RuleSet:
    return RuleSet(read_rules(read_source(Path(__file__).with_name(f"{name}.rules"))))


def _table_op(node: Node) -> ops.Op | None:
    """The opcode by which rules name this node, where one opcode is all that it does."""
    if node.kind is Kind.SELECT:
        return ops.SELECT
    if node.kind is Kind.UN_OP:
        return ops.FNEG if node.detail is UnOp.NEGATE and node.type is F32 else None
    if node.kind is not Kind.BIN_OP or (
        node.type is F32 and node.detail in (BinOp.MIN, BinOp.MAX, BinOp.MOD)
    ):
        return None
    return primitive_of(node)


class _Rules:
    """Applies rules whose replacements have the type of the value that they replace.

    The matcher reads the main IR, so each node that it meets is mirrored in a function of that IR.
    """

    def __init__(self, edit: Edit, rules: RuleSet) -> None:
        self.edit, self.rules = edit, rules
        self.mirror = Module().add_function("mirror", Signature(()))
        self.values: dict[Node, Value] = {}
        self.nodes: dict[Value, Node] = {}
        self.at: tuple[Node, Body]

    def apply(self, node: Node, body: Body) -> bool:
        op = _table_op(node)
        if op is None:
            return False
        args, result = [self._value(arg) for arg in node.args], self._value(node)
        assert isinstance(result, Reg)
        Instr(self.mirror, op, args, result)
        self.at = node, body
        rewrite = self.rules.for_op(op)
        if rewrite is None or (match := rewrite(self, args, result.type, 0)) is None:
            return False
        self.edit.replace(node, self._node(match[1]), match[0].name)
        return True

    def can_pin(self) -> bool:
        return True

    def shows(self, test: object) -> bool:
        """No bits are known of a kernel's values, and their uses are not counted."""
        return False

    def has_one_use(self, value: Value, root_args: list[Value]) -> bool:
        return False

    def make(self, op: ops.Op, args: list[Value], type_: Type, flags: int = 0) -> Value:
        old, body = self.at
        detail = next(each for each in BinOp if PRIMITIVES[each].get(old.type) is op)
        operands = [self._node(arg) for arg in args]
        body.nodes.append(Node(Kind.BIN_OP, operands, old.type, detail, location=old.location))
        return self._value(body.nodes[-1])

    def _value(self, node: Node) -> Value:
        if node.is_literal:
            return constant(node.literal)
        if node not in self.values:
            self.values[node] = self.mirror.new_reg(IR_TYPES[node.type])
            self.nodes[self.values[node]] = node
        return self.values[node]

    def _node(self, value: Value) -> Node:
        if not isinstance(value, Const):
            return self.nodes[value]
        old, body = self.at
        for arg in old.args:
            if arg.is_literal and arg.type is old.type and arg.number == value.bits:
                return arg
        body.nodes.append(literal_node(old.type, value.bits, old.location))
        return body.nodes[-1]
