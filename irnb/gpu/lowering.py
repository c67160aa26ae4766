"""A kernel as a module of the main IR, split at its barriers.

`@kernel.thread` runs one thread as far as its next barrier. There it saves the registers that are
live, and where to go on, in that thread's row of `@kernel.state`. `@kernel` calls it for every
thread of a workgroup, over and over until all have finished, and then for the next workgroup. So a
barrier may stand anywhere, in loops too. Threads run one at a time, which makes atomics plain.
"""

from __future__ import annotations

from collections.abc import Callable

from irnb.analysis.liveness import liveness
from irnb.gpu import arithmetic
from irnb.gpu.arithmetic import IR_TYPES, PRIMITIVES, constant
from irnb.gpu.descriptor import AtomicOp, BinOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.guards import guard
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.shapes import IFS, STORES
from irnb.gpu.text.words import AXES
from irnb.gpu.tree import WORD, Body, Buffer, Node, Tree
from irnb.gpu.verifier import resolve
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr
from irnb.ir.module import Global, Module
from irnb.ir.signature import Param, Signature
from irnb.ir.types import F32, I1, I32, I64, PTR, VOID, Type, array_of
from irnb.ir.values import FALSE, NULL, TRUE, Reg, Value, const, symbol

_ATOMICS: dict[object, BinOp] = {
    AtomicOp.ADD: BinOp.ADD,
    AtomicOp.AND: BinOp.BIT_AND,
    AtomicOp.OR: BinOp.BIT_OR,
    AtomicOp.XOR: BinOp.BIT_XOR,
    AtomicOp.MIN: BinOp.MIN,
    AtomicOp.MAX: BinOp.MAX,
}
_FINISHED = -1


def lower(descriptor: KernelDescriptor) -> Module:
    """A module whose function `@kernel` runs a whole dispatch.

    It takes each bound buffer in order, as a pointer followed, unless the size is fixed, by an i32
    count of its scalars; and then the counts of workgroups in x, y and z.
    """
    return lower_tree(resolve(descriptor))


def lower_tree(tree: Tree) -> Module:
    module = Module()
    for buffer in tree.shared:
        module.add_global(
            Global(_shared_name(buffer), array_of(IR_TYPES[buffer.scalar], buffer.words), internal=True)
        )
    thread = _Thread(module, guard(tree, clear_shared=False))
    _Dispatch(module, tree, thread)
    return module


def _shared_name(buffer: Buffer) -> str:
    return f"shared.{buffer.name}"


class _Function:
    """Writes a function in the linear form, where a register may be assigned again."""

    def __init__(self, module: Module, name: str, tree: Tree, more: dict[str, Type], result: Type) -> None:
        params: list[tuple[str, Type]] = []
        for buffer in tree.bound:
            params.append((buffer.name, PTR))
            if buffer.count is None:
                params.append((f"{buffer.name}.length", I32))
        names, types = zip(*params, *more.items(), strict=True)
        self.tree, self.module = tree, module
        self.func: Function = module.add_function(name, Signature(tuple(map(Param, types)), result), names)
        self.func.form = Form.LINEAR
        self.buffers, self.more = self.func.params[: len(params)], self.func.params[len(params) :]
        self.at = Cursor(self.func.new_block("entry"))

    def assign(self, reg: Reg, value: Value) -> Reg:
        self.at.insert(Instr(self.func, ops.COPY, [value], reg, 0, self.at.location))
        return reg

    def variable(self, name: str, value: Value) -> Reg:
        return self.assign(self.func.new_reg(value.type, name), value)

    def enter(self, block: Block) -> None:
        self.at = Cursor(block, self.at.location)

    def open_loop(
        self, name: str, low: Value, high: Value, less: ops.Op = ops.ULT
    ) -> tuple[Reg, Callable[[bool], None]]:
        """The index, and what closes the loop when told whether the end of its body is reached."""
        index = self.variable(name, low)
        head, body, done = (self.func.new_block(f"{name}.{part}") for part in ("test", "body", "done"))
        self.at.jump(head)
        self.enter(head)
        self.at.branch(self.at.value(less, index, high), body, done)
        self.enter(body)

        def close(reached: bool) -> None:
            if reached:
                self.assign(index, self.at.value(ops.ADD, index, 1))
                self.at.jump(head)
            self.enter(done)

        return index, close

    def element(self, base: Value, index: Value, size: int) -> Value:
        return self.at.value(ops.PTRADD, base, self.at.value(ops.MUL, self.at.resize(index, I64), size))


class _Thread(_Function):
    """Gives true if the thread stopped at a barrier. `state_size` is 0 if there is none."""

    def __init__(self, module: Module, tree: Tree) -> None:
        ids = {f"{what}.{axis}": I32 for what in ("local", "group") for axis in AXES}
        super().__init__(module, "kernel.thread", tree, {**ids, "state": PTR}, I1)
        self.func.attributes = frozenset({"internal"})
        self.values: dict[Node, Value] = {}
        self.variables: dict[Node, Reg] = {}
        self.addresses: dict[Buffer, Value] = {b: symbol(_shared_name(b)) for b in tree.shared}
        self.lengths: dict[Buffer, Value] = {}
        params = iter(self.buffers)
        for buffer in tree.bound:
            self.addresses[buffer] = next(params)
            if buffer.count is None:
                self.lengths[buffer] = next(params)
        self.barriers: list[tuple[Block, Block]] = []
        self.has_barriers = any(node.kind is Kind.BARRIER for node in tree.body.walk())
        self.state, self.state_size = self.more[-1], 0
        self.at.jump(start := self.func.new_block("start"))
        self.enter(start)
        if self._body(tree.body):
            self._finish()
        if self.has_barriers:
            self._split(start)

    def _finish(self) -> None:
        if self.has_barriers:
            self.at.effect(ops.STORE, self.state, const(I32, _FINISHED))
        self.at.ret(FALSE)

    def _split(self, start: Block) -> None:
        """Turn each barrier's jump into a return, and a way back in from the entry."""
        live, params = liveness(self.func), set(self.func.params)
        kept = [[reg for reg in live.live_in(after) if reg not in params] for _, after in self.barriers]
        ways_in = [(0, start)]
        for number, ((before, after), regs) in enumerate(zip(self.barriers, kept, strict=True), 1):
            save, restore = Cursor(before, before.terminator.location), Cursor(self.func.new_block("resume"))
            before.terminator.erase()
            for position, reg in enumerate(regs, 1):
                save.effect(ops.STORE, save.offset(self.state, position * WORD), reg)
                restore.insert(Instr(self.func, ops.LOAD, [restore.offset(self.state, position * WORD)], reg))
            save.effect(ops.STORE, self.state, const(I32, number))
            save.ret(TRUE)
            restore.jump(after)
            ways_in.append((number, restore.block))
        self.state_size = WORD * (1 + max(map(len, kept), default=0))
        Cursor(finished := self.func.new_block("finished")).ret(FALSE)
        self.func.entry.terminator.erase()
        entry = Cursor(self.func.entry)
        entry.switch(entry.value(ops.LOAD, self.state, type=I32), finished, ways_in)

    def _body(self, body: Body) -> bool:
        """Whether control reaches its end."""
        for node in body.nodes:
            self.at.location = node.location
            args = [constant(arg.literal) if arg.is_literal else self.values[arg] for arg in node.args]
            if node.kind in IFS:
                if not self._if(node, args[0]):
                    return False
            elif node.kind is Kind.FOR_LOOP:
                less = PRIMITIVES[BinOp.LT][node.type]
                self.variables[node], close = self.open_loop(str(node.detail or "i"), args[0], args[1], less)
                close(self._body(node.bodies[0]))
            elif node.kind is Kind.RETURN:
                self._finish()
                return False
            elif (value := self._simple(node, args)) is not None:
                self.values[node] = value
        return True

    def _if(self, node: Node, condition: Value) -> bool:
        arms = [self.func.new_block("then"), self.func.new_block("else" if node.bodies[1:] else "join")]
        self.at.branch(condition, *arms)
        join = None if node.bodies[1:] else arms[1]
        for block, body in zip(arms, node.bodies, strict=False):
            self.enter(block)
            if self._body(body):
                self.at.jump(join := join or self.func.new_block("join"))
        if join is not None:
            self.enter(join)
        return join is not None

    def _simple(self, node: Node, args: list[Value]) -> Value | None:
        at = self.at
        match node.kind:
            case _ if node.primitive is not None:
                return self._compute(node.primitive, args, IR_TYPES[node.type], node.name)
            case Kind.LOCAL_INVOCATION_ID:
                return self.more[node.number]
            case Kind.WORKGROUP_ID:
                return self.more[3 + node.number]
            case Kind.BUFFER_LENGTH:
                return self.lengths[node.buffer]
            case Kind.LOOP_INDEX | Kind.LOOP_CARRIER:
                return at.value(ops.COPY, self.variables[node.owner], name=node.name)
            case Kind.LOOP_CARRIER_INIT:
                self.variables[node] = self.variable(str(node.detail), args[0])
            case Kind.LOOP_CARRIER_END:
                self.assign(self.variables[node.owner], args[0])
            case Kind.BARRIER:
                self.barriers.append((at.block, after := self.func.new_block("after_barrier")))
                at.jump(after)
                self.enter(after)
            case _:
                return self._access(node, self.element(self.addresses[node.buffer], args[0], WORD), args[1:])
        return None

    def _access(self, node: Node, address: Value, operands: list[Value]) -> Value | None:
        at = self.at
        if node.kind in STORES:
            at.effect(ops.STORE, address, operands[0])
            return None
        old = at.value(ops.LOAD, address, type=IR_TYPES[node.type], name=node.name)
        if node.kind is Kind.ATOMIC:
            new = operands[-1]
            if node.detail is AtomicOp.COMPARE_EXCHANGE:
                new = at.value(ops.SELECT, at.value(ops.EQ, old, operands[0]), new, old)
            elif node.detail in _ATOMICS:
                new = at.value(PRIMITIVES[_ATOMICS[node.detail]][node.type], old, new)
            at.effect(ops.STORE, address, new)
        return old

    def _compute(self, op: ops.Op, args: list[Value], type_: Type, name: str) -> Value:
        at, value = self.at, args[0]
        if op in arithmetic.C_FUNCTIONS:
            if op.name not in self.module:
                self.module.add_function(op.name, Signature((Param(F32),) * len(args), F32), (), {"pure"})
            return at.call(symbol(op.name), args, F32, name=name).reg
        if op is arithmetic.REVERSE:
            for shift, mask in ((1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F)):
                up = at.value(ops.SHL, at.value(ops.AND, value, mask), shift)
                value = at.value(ops.OR, up, at.value(ops.AND, at.value(ops.LSHR, value, shift), mask))
            return at.value(ops.BSWAP, value, name=name)
        return value if op is ops.BITCAST and value.type is type_ else at.make(op, args, type_, 0, name)


class _Dispatch(_Function):
    def __init__(self, module: Module, tree: Tree, thread: _Thread) -> None:
        super().__init__(module, "kernel", tree, {f"groups.{axis}": I32 for axis in AXES}, VOID)
        self.thread = thread
        self._nest("group", list(self.more), self._workgroup)
        self.at.ret()

    def _nest(self, name: str, counts: list[Value], inside: Callable[[list[Value]], None]) -> None:
        loops = [self.open_loop(f"{name}.{AXES[axis]}", const(I32, 0), counts[axis]) for axis in (2, 1, 0)]
        inside([index for index, _ in reversed(loops)])
        for _, close in reversed(loops):
            close(True)

    def _workgroup(self, group: list[Value]) -> None:
        tree, size = self.tree, self.thread.state_size
        cleared = {_shared_name(buffer): buffer.words * WORD for buffer in tree.shared}
        if size:
            cleared["kernel.state"] = size * tree.threads
            self.module.add_global(
                Global("kernel.state", array_of(I32, size // WORD * tree.threads), internal=True)
            )
        for name, length in cleared.items():
            self.at.effect(ops.MEMSET, symbol(name), 0, length)
        self.at.jump(phase := self.func.new_block("phase"))
        self.enter(phase)
        waiting = self.variable("waiting", FALSE)
        state = self.variable("state", symbol("kernel.state") if size else NULL)

        def run_thread(local: list[Value]) -> None:
            call = self.at.call(symbol("kernel.thread"), [*self.buffers, *local, *group, state], I1)
            self.assign(waiting, self.at.value(ops.OR, waiting, call.reg))
            self.assign(state, self.at.offset(state, size))

        self._nest("local", [const(I32, count) for count in tree.size], run_thread)
        self.at.branch(waiting, phase, done := self.func.new_block("workgroup.done"))
        self.enter(done)
