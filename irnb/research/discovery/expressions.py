"""Integer expressions as plain values, which can be compared, hashed and sent to another process."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Final, NamedTuple

from irnb.codegen.costs import instruction_cost
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.types import Type, int_type
from irnb.ir.values import Const, Value, const_bits

CASTS: Final = ("trunc", "zext", "sext")
MEASURES: Final = ("width", "int_min", "int_max", "uint_max")  # they read only their operand's width
SMALL: Final = 3  # the most operations in a small expression
INSTRUCTION: Final = 16  # the cost of one machine instruction. What is less only breaks ties


class Expr(NamedTuple):
    """`op` names an opcode or a helper of the rule language, or is "variable", "symbol" or "literal".

    A symbol stands for any constant. An operation is `shared` if it stays, whatever becomes of its user.
    """

    op: str
    bits: int
    args: tuple[Expr, ...] = ()
    flags: int = 0
    name: str = ""
    value: int = 0
    shared: bool = False

    def nodes(self) -> list[Expr]:
        """Each distinct subexpression, users before their operands."""
        found: dict[Expr, None] = {}

        def visit(node: Expr) -> None:
            if node not in found:
                for arg in reversed(node.args):
                    visit(arg)
                found[node] = None

        visit(self)
        return list(reversed(found))

    def operations(self) -> list[Expr]:
        return [node for node in self.nodes() if node.args]

    def leaves(self, kind: str) -> list[Expr]:
        return [node for node in self.nodes() if node.op == kind]

    def has(self, *opcodes: str) -> bool:
        """Whether its value depends on a term of one of these kinds."""
        return self.op in opcodes or (self.op not in MEASURES and any(arg.has(*opcodes) for arg in self.args))

    def size(self) -> int:
        """The number of its terms, when it is written out in full."""
        return 1 if self.op in MEASURES else 1 + sum(arg.size() for arg in self.args)

    def is_constant(self) -> bool:
        return not self.has("variable")

    def replaced(self, changes: Mapping[Expr, Expr]) -> Expr:
        if self in changes:
            return changes[self]
        return self._replace(args=tuple(arg.replaced(changes) for arg in self.args)) if self.args else self


def variable(name: str, bits: int) -> Expr:
    return Expr("variable", bits, name=name)


def literal(value: int, bits: int) -> Expr:
    return Expr("literal", bits, value=value % (1 << bits))


def apply(op: str, *args: Expr) -> Expr:
    """For any operation but a cast."""
    is_test = op == "is_pow2" or ops.TABLE.get(op) in ops.INT_COMPARISONS
    return Expr(op, 1 if is_test else args[-1].bits, args)


class Fact(NamedTuple):
    """The bits of `subject` that `mask` has are all known to be `bit`, which is 0 or 1."""

    subject: Expr
    bit: int
    mask: Expr


class Fragment(NamedTuple):
    """An expression from a program, with what is known of its variables."""

    root: Expr
    facts: tuple[Fact, ...] = ()


class Rewrite(NamedTuple):
    """A rule that is not yet written as text. `tests` are its conditions on symbols."""

    left: Expr
    right: Expr
    facts: tuple[Fact, ...] = ()
    tests: tuple[Expr, ...] = ()

    def replaced(self, changes: Mapping[Expr, Expr]) -> Rewrite:
        left, right, *tests = (each.replaced(changes) for each in (self.left, self.right, *self.tests))
        facts = tuple(Fact(f.subject.replaced(changes), f.bit, f.mask.replaced(changes)) for f in self.facts)
        return Rewrite(left, right, facts, tuple(tests))

    def new_constants(self) -> list[Expr]:
        """The largest constant parts of the right side, outside what it reuses of the left."""
        old, found, pending = self.left.operations(), [], [self.right]
        for node in pending:
            if node.is_constant():
                found.append(node)
            elif node not in old:
                pending += node.args
        return found


def price(target: Target, op: ops.Op, result: Type, operands: Sequence[Type | Value]) -> int:
    """At the same cost on the target, fewer operations are better.

    A product counts twice there, and so does a constant first operand, which needs a register.
    """
    first = operands[0]
    is_worse = op is ops.MUL or (isinstance(first, Const) and first.bits != 0)
    return INSTRUCTION * max(instruction_cost(target, op, result, operands), 1) + (2 if is_worse else 1)


def cost(operations: Iterable[Expr], target: Target) -> int:
    total = 0
    for node in operations:
        if not node.is_constant():
            operands = [
                const_bits(int_type(arg.bits), arg.value) if arg.op == "literal" else int_type(arg.bits)
                for arg in node.args
            ]
            total += price(target, ops.TABLE[node.op], int_type(node.bits), operands)
    return total


def gain(left: Expr, right: Expr, target: Target) -> int:
    """The cost of what dies if `right` takes the place of `left`, less the cost of what is new."""
    old = set(left.operations())
    alive = {node for root in (right, *(each for each in old if each.shared)) for node in root.operations()}
    return cost(old - alive, target) - cost(alive - old, target)
