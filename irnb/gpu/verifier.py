"""Check a descriptor and resolve its numbers, in one walk that goes on after every violation."""

from __future__ import annotations

from collections import ChainMap
from dataclasses import dataclass
from enum import Enum
from numbers import Integral
from typing import Final

from irnb.gpu.arithmetic import IR_TYPES
from irnb.gpu.descriptor import (
    BindingLayout,
    BindingSlot,
    BindingVisibility,
    DataType,
    Dispatch,
    Kernel,
    KernelBody,
    KernelOp,
    LiteralValue,
    MemoryClass,
)
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.shapes import ACCESSES, IDS, LOADS, SHAPES, STORES, operand_roles
from irnb.gpu.tree import Body, Buffer, Node, Tree
from irnb.gpu.typecheck import Misfit, check_access, type_of
from irnb.support.diagnostics import Diagnostic, Error, Location, plural
from irnb.support.source import MAX_NESTING

MAX_THREADS: Final = 1 << 16
MAX_WORDS: Final = 1 << 30
_MAX_OPS = 1 << 20  # counting a child body once for each op that runs it


@dataclass(frozen=True, slots=True)
class VerifyError(Diagnostic):
    """A violation. `body_path` lists the child indices that lead from the top body to the op's."""

    kind: str = ""
    body_path: tuple[int, ...] = ()
    op_index: int | None = None

    def __str__(self) -> str:
        text = Diagnostic.__str__(self)
        if self.location is not None or self.op_index is None:
            return text
        return f"{spell_site(self.body_path, self.op_index)}: {text}"


def spell_site(path: tuple[int, ...], index: int) -> str:
    return "body" + "".join(f".child_bodies[{child}]" for child in path) + f".ops[{index}]"


def verify(descriptor: Kernel) -> list[VerifyError]:
    """Every violation in the descriptor; an empty list when it is sound."""
    return _Resolver(descriptor).errors


def malformations(descriptor: Kernel) -> list[VerifyError]:
    """The violations that keep a descriptor from even being walked as data."""
    return [error for error in verify(descriptor) if error.kind in ("malformed", "too_large")]


def resolve(descriptor: Kernel) -> Tree:
    """A tree of the caller's own, or an `Error` that holds every violation."""
    resolver = _Resolver(descriptor)
    if resolver.errors:
        raise Error(resolver.errors)
    return resolver.tree


def _is_natural(number: object, limit: int = 1 << 32) -> bool:
    return (type(number) is int or isinstance(number, Integral)) and 0 <= int(number) < limit


@dataclass(slots=True)
class _Scope:
    """What an op can name: values by id, and loops and carriers by ("loop" or "carrier", name)."""

    names: ChainMap[object, Node]
    source: KernelBody
    path: tuple[int, ...]
    index: int | None = None
    location: Location | None = None
    results: set[object] | None = None


class _Resolver:
    def __init__(self, descriptor: Kernel) -> None:
        if not isinstance(descriptor, Kernel):
            hint = "read text with irnb.gpu.parse first" if isinstance(descriptor, str) else ""
            raise Error(f"expected a KernelDescriptor, not {type(descriptor).__name__}", hint=hint)
        self._found: dict[VerifyError, None] = {}
        self._slots: dict[int, Buffer | None] = {}
        self._untyped: set[Node] = set()  # already reported, so that their users are not
        self._budget = _MAX_OPS
        self.tree = Tree(descriptor.id, [], (), Body())
        top = _Scope(ChainMap(), descriptor.body, ())
        if self._holds(top, descriptor, id=str, bindings=BindingLayout, dispatch=Dispatch, body=KernelBody):
            self._dispatch(top, descriptor.dispatch.workgroup_size)
            self._bindings(top, descriptor.bindings)
            self.tree.body = self._body(top)
        self.errors = list(self._found)

    def _report(self, at: _Scope, kind: str, message: str, hint: str = "") -> bool:
        """Gives False, which is how a check says that what it looked at is unsound."""
        self._found[VerifyError(message, at.location, hint, kind, at.path, at.index)] = None
        return False

    def _holds(self, at: _Scope, record: object, **fields: type) -> bool:
        """Whether the fields are of these classes. A plural is a list of them."""
        sound = True
        for name, wanted in fields.items():
            value, plural = getattr(record, name), name in ("slots", "ops", "child_bodies", "literals")
            items = value if plural else [value]
            if not isinstance(items, list | tuple) or not all(isinstance(item, wanted) for item in items):
                what = f"a list of {wanted.__name__}" if plural else f"a {wanted.__name__}"
                sound = self._report(at, "malformed", f"{type(record).__name__}.{name} must be {what}")
        return sound

    def _dispatch(self, at: _Scope, size: tuple[int, ...]) -> None:
        if (
            not isinstance(size, tuple | list)
            or len(size) != 3
            or not all(_is_natural(n) and n for n in size)
        ):
            self._report(at, "workgroup_size", f"a workgroup has three sizes of 1 or more, not {size}")
            return
        self.tree.size = tuple(map(int, size))
        if self.tree.threads > MAX_THREADS:
            self._report(at, "workgroup_size", f"a workgroup has at most {MAX_THREADS} threads")

    def _bindings(self, top: _Scope, layout: BindingLayout) -> None:
        names = set()
        for binding in layout.slots if self._holds(top, layout, slots=BindingSlot) else ():
            at = _Scope(top.names, top.source, (), None, binding.location)
            if not _is_natural(binding.slot):
                self._report(at, "malformed", f"a slot is a number from 0 up, not {binding.slot!r}")
                continue
            if binding.slot in self._slots:
                self._report(at, "duplicate_slot", f"two bindings have slot {binding.slot}")
                continue
            self._slots[binding.slot] = None
            classes = {"element_type": DataType, "memory_class": MemoryClass, "visibility": BindingVisibility}
            if self._holds(at, binding, name=str, **classes):
                buffer = self._slots[binding.slot] = Buffer(binding)
                buffer.binding.slot = int(binding.slot)
                self.tree.buffers.append(buffer)
                if binding.name in names:
                    self._report(at, "duplicate_slot", f"two bindings are named {binding.name}")
                names.add(binding.name)
                self._binding(at, buffer)

    def _binding(self, at: _Scope, buffer: Buffer) -> None:
        name, memory = buffer.name, buffer.binding.memory_class
        if buffer.scalar is DataType.BOOL:
            self._report(at, "binding", f"{name} cannot hold bool, which has no size", "use u32")
        if buffer.count is None:
            if buffer.shared or buffer.uniform:
                self._report(at, "binding", f"{name} is {memory} memory, so it needs a fixed size")
        elif not _is_natural(buffer.count, MAX_WORDS // buffer.width + 1) or not buffer.count:
            self._report(at, "binding", f"{name} must hold at least one element, and at most 4 GiB")
        else:
            buffer.count = int(buffer.count)

    def _body(self, at: _Scope) -> Body:
        source = at.source
        if not self._holds(at, source, ops=KernelOp, child_bodies=KernelBody, literals=LiteralValue):
            return Body()
        self._budget -= len(source.ops) + 1
        if len(at.path) > MAX_NESTING or self._budget < 0:
            message = f"a kernel nests at most {MAX_NESTING} deep, and has at most {_MAX_OPS} ops"
            self._found[VerifyError(message, kind="too_large")] = None
            self._budget = -1
            return Body()
        body = Body([], list(source.literals), len(source.child_bodies))
        unused = dict.fromkeys(range(body.children))
        for index, op in enumerate(source.ops):
            at.index, at.location = index, op.location
            node, children = self._op(at, op)
            for child in children:
                unused.pop(child, None)
                names = at.names.new_child()
                if node.kind is Kind.FOR_LOOP:
                    names["loop", node.detail] = names["loop", None] = node
                node.bodies.append(self._body(_Scope(names, source.child_bodies[child], (*at.path, child))))
            self._define(at, op, node)
            body.nodes.append(node)
        for child in unused:  # nothing runs it, but it is held to the rules as if it came last
            self._body(_Scope(at.names.new_child(), source.child_bodies[child], (*at.path, child)))
        return body

    def _op(self, at: _Scope, op: KernelOp) -> tuple[Node, list[int]]:
        node = Node(Kind.BLOCK, location=op.location, name=str(op.name), path=at.path, index=at.index or 0)
        children: list[int] = []
        if not self._is_well_formed(at, op):
            self._untyped.add(node)
            return node, children
        node.kind, node.detail = op.kind, op.detail
        roles = operand_roles(op.kind, op.detail)
        sound = self._counts(at, op, roles)
        for role, operand in zip(roles, op.operands, strict=False):
            sound &= self._operand(at, node, role, int(operand), children)
        if op.kind in (Kind.LOOP_INDEX, Kind.LOOP_CARRIER, Kind.LOOP_CARRIER_END):
            sound &= self._link(at, node)
        if op.kind in LOADS or op.kind in STORES:
            node.number, node.detail = int(op.detail or 0), None
        try:
            if op.kind in ACCESSES and node.memory is not None:
                check_access(node)
        except Misfit as misfit:
            self._report(at, misfit.kind, misfit.message, misfit.hint)
        try:
            if sound:
                node.type = type_of(node)
                return node, children
        except Misfit as misfit:
            self._report(at, misfit.kind, misfit.message, misfit.hint)
        self._untyped.add(node)
        return node, children

    def _is_well_formed(self, at: _Scope, op: KernelOp) -> bool:
        if not isinstance(op.kind, Kind):
            return self._report(at, "malformed", f"the kind of an op is a KernelOpKind, not {op.kind!r}")
        operands, shape, name = op.operands, SHAPES[op.kind], op.kind.name
        if not isinstance(operands, list | tuple) or not all(isinstance(n, int | Integral) for n in operands):
            return self._report(at, "malformed", "the operands of an op are a list of integers")
        if op.detail is None and not shape.needs_detail:
            return True
        if shape.detail is None:
            return self._report(at, "malformed", f"{name} takes no detail")
        if not isinstance(op.detail, shape.detail) or (shape.detail is str and isinstance(op.detail, Enum)):
            return self._report(at, "malformed", f"the detail of {name} must be a {shape.detail.__name__}")
        return True

    def _counts(self, at: _Scope, op: KernelOp, roles: str) -> bool:
        given = len(op.operands)
        if given == len(roles) or (not given and op.kind in IDS):
            return True
        kind = "too_many_operands" if given > len(roles) else "too_few_operands"
        if op.kind is Kind.LITERAL and not given:
            kind = "literal_without_operand"
        return self._report(at, kind, f"{op.kind.name} takes {plural(len(roles), 'operand')}, not {given}")

    def _operand(self, at: _Scope, node: Node, role: str, operand: int, children: list[int]) -> bool:
        if role == "v":
            return self._value(at, node, operand)
        if role == "p":
            return self._literal(at, node, operand)
        if role == "s":
            if operand not in self._slots:
                return self._report(at, "unknown_slot", f"no binding has slot {operand}")
            node.memory = self._slots[operand]
            return node.memory is not None
        if role == "b":
            if not 0 <= operand < (count := len(at.source.child_bodies)):
                return self._report(at, "child_out_of_range", f"no child body {operand} among {count}")
            children.append(operand)
        elif 0 <= operand < 3:
            node.number = operand
        else:
            return self._report(at, "axis_out_of_range", f"an axis is 0, 1 or 2, not {operand}")
        return True

    def _literal(self, at: _Scope, node: Node, index: int) -> bool:
        pool = at.source.literals
        if not 0 <= index < len(pool):
            return self._report(at, "literal_out_of_range", f"no literal {index} in a pool of {len(pool)}")
        type_, bits = pool[index].type, pool[index].bits
        if isinstance(type_, DataType) and type_ in IR_TYPES and _is_natural(bits, IR_TYPES[type_].mask + 1):
            node.type, node.number = type_, int(bits)
            return True
        hint = "make it with LiteralValue.u32 or the like"
        return self._report(at, "malformed", "this literal is no scalar", hint)

    def _value(self, at: _Scope, node: Node, id_: int) -> bool:
        if (value := at.names.get(id_)) is not None:
            node.args.append(value)
            return value not in self._untyped
        if at.results is None:
            at.results = {op.result for op in at.source.ops if _is_natural(op.result)}
        if id_ in at.results:
            return self._report(at, "use_before_definition", f"value {id_} is used before it is defined")
        hint = "an op reads what its own body, or one around it, has defined earlier"
        return self._report(at, "dangling_reference", f"no value {id_} is in scope", hint)

    def _link(self, at: _Scope, node: Node) -> bool:
        what = "loop" if node.kind is Kind.LOOP_INDEX else "carrier"
        node.link = at.names.get((what, node.detail))
        if node.link is None:
            self._report(
                at, f"unknown_{what}", " ".join(f"no {what} {node.detail or ''} is in scope".split())
            )
        node.detail = None  # a name such as "add" would compare equal to an operator
        return node.link is not None and node.link not in self._untyped

    def _define(self, at: _Scope, op: KernelOp, node: Node) -> None:
        if node.kind is Kind.LOOP_CARRIER_INIT:
            at.names["carrier", node.detail] = node
        if op.result is None:
            return
        if not _is_natural(op.result):
            self._report(at, "malformed", f"a result id is a number from 0 up, not {op.result!r}")
            return
        if op.kind is node.kind and not SHAPES[node.kind].gives_value:
            self._report(at, "unexpected_result", f"{node.kind.name} gives no value")
            self._untyped.add(node)
        if op.result in at.names.maps[0]:
            self._report(at, "duplicate_result_id", f"value {op.result} is defined twice in one body")
        node.id = int(op.result)
        at.names[node.id] = node
