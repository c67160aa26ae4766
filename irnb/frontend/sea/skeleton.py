"""Find the blocks: each is a chain of control nodes, from a head such as MERGE to a tail such as IF."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from irnb.frontend.sea.syntax import Node, Syntax
from irnb.frontend.sea.vocabulary import ADDRESS, Role
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Function
from irnb.ir.types import I1
from irnb.ir.values import Const, const_bits, poison
from irnb.support.diagnostics import Error

_JOINS = ("MERGE", "LOOP_BEGIN", "BEGIN")
_ARMS = {"IF": ("IF_TRUE", "IF_FALSE"), "SWITCH": ("CASE_VAL", "CASE_RANGE", "CASE_DEFAULT")}


@dataclass(slots=True)
class Region:
    """The nodes of one block. `tail` gives the operand of its terminator, which is poison so far.

    A failed GUARD leaves through a region of its own, the `is_exit`. So that a CASE_RANGE need
    not list its values, it is the tail of a region that tests for it after the other cases.
    """

    chain: list[Node] = field(default_factory=list)
    tail: Node | None = None
    is_exit: bool = False


class Skeleton:
    """`block_of` has the control nodes that START leads to, and no others."""

    def __init__(self, nodes: list[Node], start: Node, func: Function, syntax: Syntax) -> None:
        self.func, self.syntax = func, syntax
        self.regions: dict[Block, Region] = {}
        self.block_of: dict[Node, Block] = {}
        self._after: dict[Node, list[Node]] = defaultdict(list)
        for node in nodes:
            if node.shape.role in (Role.HEAD, Role.CHAINED, Role.TAIL):
                for before in node.inputs if node.op in _JOINS else node.inputs[:1]:
                    self._after[before].append(node)
        self._pending: list[Node] = []
        self._head(start)
        while self._pending:
            try:
                self._follow(self._pending.pop())
            except Error as error:
                syntax.mistakes += error.diagnostics
        entry, *rest = func.blocks
        func.set_blocks(
            [entry, *sorted(rest, key=lambda block: block.location.line if block.location else 0)]
        )

    def _block(self, node: Node, suffix: str = "") -> Block:
        block = self.func.new_block(node.label + suffix, node.location)
        self.regions[block] = Region()
        return block

    def _head(self, node: Node) -> Block:
        if node not in self.block_of:
            self.block_of[node] = self._block(node)
            self._pending.append(node)
        return self.block_of[node]

    def _next(self, node: Node) -> Node:
        after = self._after[node]
        if not after:
            is_tail = node.shape.role is Role.TAIL
            hint = "" if is_tail else "end the block with END, IF, SWITCH, RETURN or UNREACHABLE"
            raise self.syntax.error(node.names[-1], f"nothing comes after {node.label}", hint)
        if len(after) > 1:
            message = f"both {after[0].label} and {after[1].label} come after {node.label}"
            raise after[1].error(message, "control splits only at IF and SWITCH")
        (following,) = after
        if following.shape.role is Role.HEAD and following.op not in _JOINS:
            branch = "IF" if following.op in _ARMS["IF"] else "SWITCH"
            raise following.error(f"{following.op} must come after {branch}, not {node.op}")
        return following

    def _follow(self, node: Node) -> None:
        block = self.block_of[node]
        while True:
            ended, node = node.op in ("END", "LOOP_END"), self._next(before := node)
            if node.op in _JOINS:
                Cursor(block, before.location).jump(self._head(node))
                return
            if ended:
                raise node.error(f"{node.op} cannot come after {before.op}", "start with BEGIN")
            self.block_of[node] = block
            if node.shape.role is Role.CHAINED:
                self.regions[block].chain.append(node)
            elif node.op in ("GUARD", "GUARD_NOT"):
                block = self.block_of[node] = self._guard(block, node)
            elif node.op not in ("END", "LOOP_END"):
                self._end(block, node)
                return

    def _guard(self, block: Block, node: Node) -> Block:
        passed, failed = self._block(node), self._block(node, ".exit")
        self.regions[block].tail, self.regions[failed] = node, Region([], node, is_exit=True)
        targets = (passed, failed) if node.op == "GUARD" else (failed, passed)
        Cursor(block, node.location).branch(poison(I1), *targets)
        Cursor(failed, node.location).ret()
        return passed

    def _end(self, block: Block, node: Node) -> None:
        at = Cursor(block, node.location)
        self.regions[block].tail = node
        match node.op:
            case "IF":
                arms = self._arms(node)
                at.branch(poison(I1), *(self._head(self._only(node, arms, op)) for op in _ARMS["IF"]))
            case "SWITCH":
                self._switch(at, node)
            case "RETURN" | "TAILCALL":
                at.ret()
            case "TRAP":
                at.trap()
            case _:
                at.unreachable()

    def _arms(self, branch: Node) -> list[Node]:
        for arm in self._after[branch]:
            if arm.op not in _ARMS[branch.op]:
                hint = "use " + " or ".join(_ARMS[branch.op])
                raise arm.error(f"{arm.op} cannot come after {branch.op}", hint)
        return self._after[branch]

    def _only(self, branch: Node, arms: list[Node], op: str) -> Node:
        found = [arm for arm in arms if arm.op == op]
        if len(found) != 1:
            raise branch.error(f"this {branch.op} needs one {op}, but has {len(found)}")
        return found[0]

    def _switch(self, at: Cursor, node: Node) -> None:
        arms, tested = self._arms(node), node.inputs[1].value_type
        if tested.is_float:
            raise node.error(f"SWITCH takes an integer, not a {tested}")
        if any(arm.op == "CASE_DEFAULT" for arm in arms):
            default = self._head(self._only(node, arms, "CASE_DEFAULT"))
        else:
            default = self._block(node, ".none")
            Cursor(default, at.location).unreachable()
        cases = []
        for arm in arms:
            bounds = [self.case_value(arm, bound) for bound in arm.inputs[1:]]
            if arm.op == "CASE_VAL":
                cases.append((bounds[0], self._head(arm)))
            elif arm.op == "CASE_RANGE":
                test = self._block(arm, ".test")
                self.regions[test].tail = arm
                Cursor(test, test.location).branch(poison(I1), self._head(arm), default)
                default = test
        width = self.func.module.layout.intptr if tested is ADDRESS else tested.ours
        at.switch(const_bits(width, 0), default, cases)

    def case_value(self, arm: Node, bound: Node) -> int:
        if not isinstance(bound.literal, Const) or bound.value_type.is_float:
            raise arm.error(f"{arm.op} takes an integer constant, but {bound.name} is not one")
        return bound.literal.signed if bound.value_type.signed else bound.literal.bits
