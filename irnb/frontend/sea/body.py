"""Fill the blocks of one function, down its dominator tree.

The text lets an integer division float, though it may trap. So a division, with whatever is
computed from it, is translated where it is used: each block gets a copy of its own, unless one
that dominates it has used the division too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from irnb.frontend.sea import calls
from irnb.frontend.sea.computations import Computations
from irnb.frontend.sea.skeleton import Region, Skeleton
from irnb.frontend.sea.symbols import Symbols
from irnb.frontend.sea.syntax import FunctionText, Node, by_value
from irnb.frontend.sea.vocabulary import ALLOCA_ALIGN, BOOL, Role
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Phi
from irnb.ir.types import I8, PTR, array_of
from irnb.ir.values import Const, Value, const_bits, poison
from irnb.support.diagnostics import Diagnostic, Error

_VARIABLE_ACCESSES = ("VLOAD", "VLOAD_v", "VSTORE", "VSTORE_v", "VADDR")


def read_body(text: FunctionText, func: Function, symbols: Symbols) -> None:
    nodes, syntax = text.nodes or [], symbols.syntax
    starts = [node for node in nodes if node.op == "START"]
    if len(starts) != 1:
        at = starts[1].location if starts else syntax.location(text.token)
        syntax.mistakes.append(Diagnostic(f"a function needs one START, not {len(starts)}", at))
        return
    known_mistakes = len(syntax.mistakes)
    func.form = Form.SEA
    skeleton = Skeleton(nodes, starts[0], func, syntax)
    if len(syntax.mistakes) == known_mistakes:
        _Body(nodes, skeleton, symbols).fill()


class _Body:
    def __init__(self, nodes: list[Node], skeleton: Skeleton, symbols: Symbols) -> None:
        self.nodes, self.skeleton, self.symbols = nodes, skeleton, symbols
        self.func, self.syntax = skeleton.func, symbols.syntax
        self.result = symbols.prototypes[self.func.name].result
        self.made = Computations(Cursor(self.func.entry))
        self.values = self.made.values
        self._edges: dict[Block, list[tuple[Phi, Node, Node]]] = defaultdict(list)  # by predecessor
        self._divided: dict[Node, None] = {}  # a stack of the nodes whose values rest on a division
        self._frees = any(node.op == "AFREE" for node in nodes)
        self._marks: dict[Node, Value] = {}  # the stack before each ALLOCA, if there is an AFREE
        self._unfreed: tuple[Node, ...] = ()

    def fill(self) -> None:
        self._parameters()
        for node in self.nodes:
            if node.op == "PHI" and node.inputs[0] in self.skeleton.block_of:
                self._attempt(node, self._phi)
            self._attempt(node, self._check_variables)
        tree = dominator_tree(self.func)
        above: list[tuple[int, tuple[Node, ...]]] = [(0, ())]  # the state after each dominator
        for block in tree.preorder:
            del above[tree.depth[block.id] + 1 :]
            divided, self._unfreed = above[-1]
            self._forget_divisions(divided)
            self.made.at = Cursor(block.terminator)
            self._fill_block(block, self.skeleton.regions[block])
            above.append((len(self._divided), self._unfreed))
        self._forget_divisions(0)
        for node in self.nodes:  # those that nothing uses are kept for the passes to remove
            if node.shape.role is Role.FLOATING and node not in self.values and not _divides(node):
                if all(source in self.values or source.literal is not None for source in node.inputs):
                    self._attempt(node, lambda unused: self._demand(unused, [unused]))

    def _forget_divisions(self, keep: int) -> None:
        while len(self._divided) > keep:
            del self.values[self._divided.popitem()[0]]

    def _attempt(self, node: Node, step: Callable[[Node], Value | None]) -> None:
        """Report a mistake and go on, with poison for the node's value."""
        self.made.at.location = node.location
        try:
            value = step(node)
        except Error as error:
            self.syntax.mistakes += error.diagnostics
            value = poison(node.type.ours) if node.type else None
        if value is not None:
            self.values[node] = value

    # Nodes that are attached to a control node

    def _parameters(self) -> None:
        declared = self.symbols.prototypes[self.func.name].params
        nodes = [node for node in self.nodes if node.op == "PARAM"]
        for node, reg, type_ in zip(nodes, self.func.params, declared, strict=False):
            if self.made.integer_type(node.value_type) is not self.made.integer_type(type_):
                node.type = type_
            self.values[node] = self.made.convert(reg, node.value_type.ours)

    def _phi(self, node: Node) -> Value:
        merge, *sources = node.inputs
        if merge.op not in ("MERGE", "LOOP_BEGIN", "BEGIN"):
            raise node.error(f"a PHI belongs to a MERGE or LOOP_BEGIN, not to {merge.op}")
        if len(sources) != len(merge.inputs):
            message = f"{merge.label} joins {len(merge.inputs)} paths, but this PHI has {len(sources)} values"
            raise node.error(message)
        block = self.skeleton.block_of[merge]
        phi = Phi(self.func, self.func.new_reg(node.value_type.ours, node.name), self.made.at.location)
        block.insert_before(block.terminator, phi)
        for end, source in zip(merge.inputs, sources, strict=True):
            if end in self.skeleton.block_of:
                self._edges[self.skeleton.block_of[end]].append((phi, node, source))
        return phi.reg

    def _check_variables(self, node: Node) -> None:
        for position, source in enumerate(node.inputs):
            is_place = node.op in _VARIABLE_ACCESSES and position == (0 if node.op == "VADDR" else 1)
            if source.op == "VAR" and not is_place:
                raise node.error(f"{source.name} is a VAR, not a value", "read it with VLOAD")
            if is_place and source.op not in ("VAR", "ALLOCA"):
                raise node.error(f"{node.op} takes a VAR, but {source.name} is not one")

    # Floating nodes

    def _demand(self, user: Node, roots: Iterable[Node]) -> None:
        """Translate what the roots need, each after its inputs."""
        location, values = self.made.at.location, self.values
        path: dict[Node, None] = {}
        stack = [(user, iter(roots))]
        while stack:
            for source in stack[-1][1]:
                if source in values:
                    continue
                if source in path:
                    raise source.error(f"{source.name} depends on itself, with no PHI between")
                if source.shape.role is Role.FLOATING:
                    path[source] = None
                    stack.append((source, iter(source.inputs)))
                    break
                values[source] = self._leaf(stack[-1][0], source)
            else:
                node = stack.pop()[0]
                if stack:
                    del path[node]
                    self._attempt(node, self.made.translate)
                    if _divides(node) or any(source in self._divided for source in node.inputs):
                        self._divided[node] = None
        self.made.at.location = location

    def _leaf(self, user: Node, node: Node) -> Value:
        if node.literal is not None:
            return self.symbols.constant(node.literal)
        if node.op == "VAR":
            type_ = I8 if node.type is BOOL else node.value_type.ours
            return self.func.new_local(type_, node.source_name, frozen=True)
        raise user.error(f"some path reaches this {user.op} before {node.name} has a value")

    # Blocks

    def _fill_block(self, block: Block, region: Region) -> None:
        for node in region.chain:
            self._attempt(node, self._chained)
        if region.tail is not None:
            self._attempt(region.tail, self._leave if region.is_exit else self._tail)
        for phi, node, source in self._edges[block]:
            try:
                self._demand(node, [source])
                phi.add_input(block, self.made.operand(node, source, phi.type))
            except Error as error:
                self.syntax.mistakes += error.diagnostics

    def _chained(self, node: Node) -> Value | None:
        made, at, operands = self.made, self.made.at, node.inputs[1:]
        if node.op == "CALL":
            return self._call(node, operands[0], operands[1:])
        self._demand(node, operands)
        op = node.op.removesuffix("_v")
        flags = 0 if op == node.op else ops.VOLATILE
        match op:
            case "VA_ARG" if any(node.numbers):
                return self._struct_argument(node)
            case "LOAD" | "VLOAD" | "VA_ARG":
                type_ = I8 if node.type is BOOL else node.value_type.ours
                how = ops.VA_ARG if op == "VA_ARG" else ops.LOAD
                value = at.make(how, [self._address(node, operands[0])], type_, flags, node.name)
                return made.make(ops.NE, value, 0) if node.type is BOOL else value
            case "STORE" | "VSTORE":
                place, source = operands
                type_ = (place if place.op == "VAR" else source).value_type.ours
                value = made.operand(node, source, I8 if type_.bits == 1 else type_)
                at.effect(ops.STORE, self._address(node, place), value, flags=flags)
            case "ALLOCA":
                return self._allocate(node)
            case "AFREE":
                self._free(node)
            case "BLOCK_BEGIN":
                return made.convert(at.value(ops.STACK_SAVE, name=node.name), node.value_type.ours)
            case "BLOCK_END" | "VA_START" | "VA_COPY":
                how = {"BLOCK_END": ops.STACK_RESTORE, "VA_START": ops.VA_START, "VA_COPY": ops.VA_COPY}[op]
                at.effect(how, *(self._address(node, operand) for operand in operands))
        return None

    def _address(self, user: Node, node: Node) -> Value:
        return self.values[node] if node.op == "VAR" else self.made.operand(user, node, PTR)

    def _struct_argument(self, node: Node) -> Value:
        """The number has the struct's size, above three bits for the logarithm of its alignment."""
        if node.value_type.ours is not PTR:
            raise node.error(f"VA_ARG of a struct gives a uintptr_t, not a {node.type}")
        size, logarithm = divmod(node.numbers[0], 8)
        align = by_value(node.location, size, 1 << logarithm).align
        return self.made.at.value(
            ops.VA_BYVAL, self._address(node, node.inputs[1]), size, align, name=node.name
        )

    def _allocate(self, node: Node) -> Value:
        at, size = self.made.at, self.made.operand(node, node.inputs[1], self.made.intptr)
        if node.value_type.ours is not PTR:
            raise node.error(f"ALLOCA gives a uintptr_t, not a {node.type}")
        if self._frees:
            self._unfreed += (node,)
        if at.block is self.func.entry and isinstance(size, Const):
            return self.func.new_local(array_of(I8, size.bits), node.name, ALLOCA_ALIGN, frozen=True)
        if self._frees:
            self._marks[node] = at.value(ops.STACK_SAVE)
        return at.value(ops.ALLOCA, size, name=node.name)

    def _free(self, node: Node) -> None:
        """It names its ALLOCA, or gives only a size and means the latest."""
        named = node.inputs[1:2] if node.inputs[1].op == "ALLOCA" else self._unfreed[-1:]
        if not named or named[0] not in self._unfreed:
            raise node.error("no ALLOCA comes before this AFREE on every path")
        self._unfreed = self._unfreed[: self._unfreed.index(named[0])]
        if named[0] in self._marks:
            self.made.at.effect(ops.STACK_RESTORE, self._marks[named[0]])

    def _call(self, node: Node, target: Node, args: list[Node]) -> Value | None:
        self._demand(node, args if calls.is_builtin(target) else [target, *args])
        return calls.call(
            self.made, self.symbols, node, target, args, node.type if node.op == "CALL" else self.result
        )

    def _tail(self, node: Node) -> None:
        made, last, operands = self.made, self.made.at.block.terminator, node.inputs[1:]
        match node.op:
            case "IF" | "GUARD" | "GUARD_NOT":
                self._demand(node, operands[:1])
                last.set_arg(0, made.truth(operands[0]))
            case "SWITCH":
                self._demand(node, operands)
                last.set_arg(0, made.number(node, operands[0]))
            case "CASE_RANGE":
                tested = made.number(node, node.inputs[0].inputs[1])
                low, high = (self.skeleton.case_value(node, bound) for bound in operands)
                last.set_arg(0, made.make(ops.ULE, made.make(ops.SUB, tested, low), high - low))
            case "TAILCALL":
                self._return(self._call(node, operands[0], operands[1:]))
            case "RETURN" if self.result is not None:
                self._demand(node, operands)
                type_ = self.result.ours
                self._return(made.operand(node, operands[0], type_) if operands else const_bits(type_, 0))

    def _leave(self, guard: Node) -> None:
        """A GUARD that fails jumps to a function, which returns in this one's place."""
        self._return(self._call(guard, guard.inputs[2], []))

    def _return(self, value: Value | None) -> None:
        at = self.made.at
        placeholder = at.block.terminator
        at.ret(value)
        placeholder.erase()
        at.anchor = at.block.terminator


def _divides(node: Node) -> bool:
    return node.op in ("DIV", "MOD") and not node.value_type.is_float
