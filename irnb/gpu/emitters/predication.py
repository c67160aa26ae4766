"""Move every barrier to where WGSL can see that the whole workgroup reaches it.

    if c {                        if c { a[t] = 1 }
      a[t] = 1           =>       barrier()
      barrier()                   if c { b[t] = 2 }
      b[t] = 2
    }

WGSL refuses a barrier under a condition that it cannot prove uniform, such as one read from shared
memory, even if all threads do agree. So the control flow around barriers becomes predicates: every
thread goes everywhere, and one that should not be there changes nothing. A loop goes on while any
thread has trips left, and a return only clears a flag. This is if-conversion: Allen, Kennedy,
Porterfield and Warren, "Conversion of control dependence to data dependence", 1983.

It works on a guarded tree, and leaves two things in it that only the WGSL writer knows. A barrier
with an operand is a vote, which gives whether that is true in any thread. A return with a `link`
leaves only that loop.
"""

from __future__ import annotations

from dataclasses import replace

from irnb.gpu.analyses.uniformity import Level, Uniformity
from irnb.gpu.arithmetic import ALL_ONES, BOOL, I32, U32
from irnb.gpu.descriptor import DataType
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.shapes import ACCESSES, IFS, LOADS
from irnb.gpu.tree import Body, Node, Tree, literal_node
from irnb.ir import ops


def unproven_barriers(tree: Tree) -> list[Node]:
    """Those that WGSL's uniformity analysis may refuse."""
    levels = Uniformity(tree, _level_in_wgsl).barriers()
    return [barrier for barrier, level in levels.items() if level is not Level.UNIFORM]


def _level_in_wgsl(node: Node) -> Level:
    """It does not look at the size of the workgroup, nor at whether shared memory is ever written."""
    if node.kind in (Kind.LOCAL_INVOCATION_ID, Kind.ATOMIC):
        return Level.DIVERGENT
    may_change = node.kind in LOADS and (node.buffer.writable or node.buffer.shared)
    return Level.UNKNOWN if may_change else Level.UNIFORM


def predicate(tree: Tree) -> None:
    top = Body()
    _Predication(tree, top).fill(top, tree.body, None)
    tree.body = top


def _holds(node: Node, kind: Kind) -> bool:
    return any(each.kind is kind for each in (node, *node.inside()))


def _add(out: Body, node: Node) -> Node:
    out.nodes.append(node)
    return node


def _compute(out: Body, op: ops.Op, type_: DataType, *args: Node) -> Node:
    return _add(out, Node(Kind.BIN_OP, list(args), type_, primitive=op))


def _not(out: Body, condition: Node) -> Node:
    return _compute(out, ops.XOR, BOOL, condition, literal_node(BOOL, 1))


def _both(out: Body, mask: Node | None, condition: Node) -> Node:
    return condition if mask is None else _compute(out, ops.AND, BOOL, mask, condition)


def _when(out: Body, condition: Node | None) -> Body:
    """The body for what only some threads may do. Neighbours share one."""
    if condition is None:
        return out
    last = out.nodes[-1] if out.nodes else None
    if last is None or last.kind is not Kind.IF_THEN or last.args[0] is not condition:
        last = _add(out, Node(Kind.IF_THEN, [condition], bodies=[Body()]))
    return last.bodies[0]


def _become_read(node: Node, carrier: Node) -> None:
    node.kind, node.args, node.memory, node.link = Kind.LOOP_CARRIER, [], None, carrier


class _Predication:
    """A `mask` says which threads are meant to be in a body, and is None for all that are there."""

    def __init__(self, tree: Tree, top: Body) -> None:
        nodes = list(tree.body.walk())
        self.used = {arg for node in nodes for arg in node.args}
        self.alive: Node | None = None
        if any(node.kind is Kind.RETURN for node in nodes):
            self.alive = _add(top, Node(Kind.LOOP_CARRIER_INIT, [literal_node(BOOL, 1)], BOOL, "alive"))

    def fill(self, out: Body, body: Body, mask: Node | None) -> None:
        for node in body.nodes:
            returns = _holds(node, Kind.RETURN)
            if node.bodies and _holds(node, Kind.BARRIER):
                (self._flatten if node.kind in IFS else self._vote_on)(out, node, mask)
            elif node.kind is Kind.RETURN:
                _add(_when(out, mask), Node(Kind.LOOP_CARRIER_END, [literal_node(BOOL, 0)], link=self.alive))
                return
            elif returns:
                self._keep(_when(out, mask), node)
            elif node.kind in ACCESSES and node in self.used and mask is not None:
                self._fetch(out, node, mask)
            elif node.bodies or node.kind in ACCESSES or node.kind is Kind.LOOP_CARRIER_END:
                _add(_when(out, mask), node)
            else:
                _add(out, node)  # it is guarded, so it does no harm in any thread
            if returns:
                mask = self._living(out, mask)

    def _living(self, out: Body, mask: Node | None) -> Node | None:
        if self.alive is None:
            return mask
        return _both(out, mask, _add(out, Node(Kind.LOOP_CARRIER, type=BOOL, link=self.alive)))

    def _flatten(self, out: Body, branch: Node, mask: Node | None) -> None:
        condition = branch.args[0]
        self.fill(out, branch.bodies[0], _both(out, mask, condition))
        for otherwise in branch.bodies[1:]:
            self.fill(out, otherwise, _both(out, mask, _not(out, condition)))

    def _vote_on(self, out: Body, loop: Node, mask: Node | None) -> None:
        """Each thread keeps its own index, in a loop that all leave together."""
        (low, high), type_, trip = loop.args, loop.type, Body()
        index = _add(out, Node(Kind.LOOP_CARRIER_INIT, [low], type_, loop.detail))
        for node in loop.inside():
            if node.link is loop:
                _become_read(node, index)
        bounds = [literal_node(U32, 0), literal_node(U32, ALL_ONES)]
        common = _add(out, Node(Kind.FOR_LOOP, bounds, U32, "trip", bodies=[trip]))
        current = _add(trip, Node(Kind.LOOP_CARRIER, type=type_, link=index))
        below = _compute(trip, ops.SLT if type_ is I32 else ops.ULT, BOOL, current, high)
        going = _both(trip, self._living(trip, mask), below)
        anyone = _add(trip, Node(Kind.BARRIER, [going], BOOL))
        _add(_when(trip, _not(trip, anyone)), Node(Kind.RETURN, link=common))
        self.fill(trip, loop.bodies[0], going)
        following = _compute(trip, ops.ADD, type_, current, literal_node(type_, 1))
        _add(_when(trip, going), Node(Kind.LOOP_CARRIER_END, [following], link=index))

    def _keep(self, out: Body, node: Node) -> None:
        """An `if` or a loop that holds a return, but no barrier, stays one."""
        _add(out, node)
        for position, body in enumerate(node.bodies):
            made = node.bodies[position] = Body()
            self.fill(made, body, None)
            if node.kind is Kind.FOR_LOOP and (alive := self._living(made, None)) is not None:
                _add(_when(made, _not(made, alive)), Node(Kind.RETURN, link=node))

    def _fetch(self, out: Body, access: Node, mask: Node) -> None:
        """What it gives must outlive the `if` that it goes in."""
        cell = _add(out, Node(Kind.LOOP_CARRIER_INIT, [literal_node(access.type, 0)], access.type, "loaded"))
        inside = _when(out, mask)
        _add(inside, Node(Kind.LOOP_CARRIER_END, [_add(inside, replace(access, name=""))], link=cell))
        _become_read(_add(out, access), cell)
