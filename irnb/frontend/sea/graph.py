"""Write one function: its blocks as control nodes, and its memory accesses and calls chained on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from irnb.frontend.sea.expansions import Expansions
from irnb.frontend.sea.script import Ref, Script, Statement, container, quote, sea_type
from irnb.frontend.sea.vocabulary import ADDRESS, ALLOCA_ALIGN, SIGNED, UNSIGNED, Prototype, SeaType
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Call, Instr, Terminator
from irnb.ir.signature import Passing, Signature
from irnb.ir.types import I1, VOID, Type
from irnb.ir.values import Const, Local, Poison, Symbol, Value
from irnb.support.diagnostics import Error
from irnb.support.names import encode

_ON_ADDRESSES = {ops.STACK_RESTORE: "BLOCK_END", ops.VA_START: "VA_START", ops.VA_COPY: "VA_COPY"}
_MAX_INPUTS = 253  # a node has at most 255 operands, of which a CALL needs two more


def prototype_of(signature: Signature) -> Prototype:
    params = tuple(_passed_as(param.type, param.passing) for param in signature.params)
    return Prototype(
        params, None if signature.result is VOID else sea_type(signature.result), signature.variadic
    )


def _passed_as(type_: Type, passing: Passing) -> SeaType:
    own = sea_type(type_)
    return UNSIGNED[own.ours.bits] if passing.extend == "zeroext" and own in SIGNED.values() else own


def _struct_code(instr: Instr) -> int:
    """VA_ARG takes a struct's size, above three bits for the logarithm of its alignment."""
    _, size, align = instr.args
    if not (
        isinstance(size, Const) and isinstance(align, Const) and size.bits < 1 << 28 and align.bits < 256
    ):
        message = "the sea text needs a constant size for va_byval, and a constant alignment of at most 128"
        raise Error(message, instr.location)
    return 8 * size.bits + max(align.bits, 2).bit_length() - 1  # 0 would mean a scalar


def write_graph(func: Function, names: dict[str, str], careful: bool) -> list[str]:
    return _Graph(func, names, careful).write()


class _Edge(NamedTuple):
    """A way into a block that has several: the END node, and the inputs of the block's phis."""

    end: Statement
    inputs: list[Ref]


class _Graph:
    def __init__(self, func: Function, names: dict[str, str], careful: bool) -> None:
        self.func, self.names, self.layout = func, names, func.module.layout
        self.script = Script()
        self.expand = Expansions(self.script, self.layout, self.ref, careful)
        self.refs: dict[Value, Ref] = {}
        self._variables: dict[Value, Ref] = {}  # the locals that are a VAR
        self._heads: dict[Block, tuple[object, ...]] = {}  # of the blocks with one way in
        self._edges: dict[Block, list[_Edge]] = defaultdict(list)
        self._loops: dict[Block, list[Statement]] = {}  # a LOOP_BEGIN, and its PHIs
        self._keeps_memory = func.calls_returns_twice()  # which the format cannot say of a callee
        self._exits: list[str] = []  # each names the one before, and START names the last

    def write(self) -> list[str]:
        script = self.script
        self._start()
        for block in reverse_postorder(self.func):
            if block is not self.func.entry:
                self._head(block)
            for instr in block.instrs[len(block.phis) :]:
                if isinstance(instr, Terminator):
                    self._terminator(instr)
                elif isinstance(instr, Call) and instr.is_tail and instr.type is self.func.signature.result:
                    self._call(instr, "TAILCALL")
                    self._exit("UNREACHABLE", None)
                    break
                elif (ref := self._instruction(instr)) is not None and instr.result is not None:
                    self.refs[instr.result] = ref
        for block, join in self._loops.items():
            self._connect(join, self._at_most(_MAX_INPUTS - 1, block, "LOOP_END"))
        script.statements[0].operands += self._exits[-1:]
        return script.lines()

    def ref(self, value: Value) -> Ref:
        script = self.script
        if isinstance(value, Const | Poison):
            type_ = sea_type(value.type)
            return script.constant(
                type_, 0 if isinstance(value, Poison) else value.signed if type_.signed else value.bits
            )
        if value not in self.refs:
            if isinstance(value, Symbol):
                name, callee = self.names[value.name], self.func.module.functions.get(value.name)
                ref = script.literal(
                    ADDRESS, f"func {name}{prototype_of(callee.signature)}" if callee else f"sym({name})"
                )
                self.refs[value] = self._offset(ref, value.offset)
            else:
                self.refs[value] = script.apply("VADDR", self._variables[value], to=ADDRESS)
        return self.refs[value]

    def _offset(self, address: Ref, distance: int) -> Ref:
        return self.script.apply("ADD", address, distance & self.layout.intptr.mask) if distance else address

    # Blocks

    def _start(self) -> None:
        script, func = self.script, self.func
        start = script.label("START")
        for number, (reg, param) in enumerate(zip(func.params, func.signature.params, strict=True), start=1):
            type_ = _passed_as(param.type, param.passing)
            self.refs[reg] = script.node("PARAM", type_, start, quote(encode(reg.name)), number)
            if param.passing.byval is not None:
                script.statements[-1].suffix = f" ByVal({param.passing.byval}, {param.passing.align})"
        for reg in func.params:
            self.refs[reg] = self.expand.retype(self.refs[reg], sea_type(reg.type))
        for local in func.locals:
            self._local(local, start)

    def _local(self, local: Local, start: str) -> None:
        script, size = self.script, self.layout.size(local.content)
        if local.content.bits and local.align <= size:
            type_ = container(8) if local.content is I1 else sea_type(local.content)
            self._variables[local] = script.node("VAR", type_, start, quote(encode(local.name)))
        elif local.align <= ALLOCA_ALIGN:
            self.refs[local] = script.chained("ALLOCA", ADDRESS, script.constant(ADDRESS, size))
        else:
            room = script.chained("ALLOCA", ADDRESS, script.constant(ADDRESS, size + local.align))
            self.refs[local] = script.apply(
                "AND", self._offset(room, local.align - 1), -local.align & self.layout.intptr.mask
            )

    def _head(self, block: Block) -> None:
        script = self.script
        if block in self._heads:
            op, *operands = self._heads[block]
            script.label(str(op), *operands)
            for phi in block.phis:
                self.refs[phi.reg] = self.ref(phi.args[0])
            return
        is_loop = len(self._edges[block]) < sum(block.preds.values())  # some ways in are yet to come
        edges = self._at_most(1 if is_loop else _MAX_INPUTS, block, "END")
        join, refs = self._join("LOOP_BEGIN" if is_loop else "MERGE", block, edges)
        self.refs |= {phi.reg: ref for phi, ref in zip(block.phis, refs, strict=True)}
        if is_loop:
            self._loops[block] = join

    def _join(self, op: str, block: Block, edges: list[_Edge]) -> tuple[list[Statement], list[Ref]]:
        """The statements of a node that joins the edges and of its PHIs, and the values of those."""
        script, first = self.script, len(self.script.statements)
        merge = script.label(op)
        refs = [script.node("PHI", sea_type(phi.type), merge) for phi in block.phis]
        self._connect(script.statements[first:], edges)
        return script.statements[first:], refs

    def _connect(self, join: list[Statement], edges: list[_Edge]) -> None:
        for edge in edges:
            for statement, operand in zip(join, [edge.end.names, *edge.inputs], strict=True):
                statement.operands.append(operand)

    def _at_most(self, count: int, block: Block, end: str) -> list[_Edge]:
        """Take the edges that are waiting to enter a block, merging some first if there are too many."""
        edges = self._edges.pop(block)
        while len(edges) > count:
            _, refs = self._join("MERGE", block, edges[:_MAX_INPUTS])
            edges = [*edges[_MAX_INPUTS:], self._end(refs)]
        for edge in edges:
            edge.end.op = end
        return edges

    def _end(self, inputs: list[Ref]) -> _Edge:
        self.script.effect("END")
        return _Edge(self.script.statements[-1], inputs)

    def _edge(self, pred: Block, succ: Block, arm: tuple[object, ...] = ()) -> None:
        """`arm` is the opcode and operands of the node that leaves a branch."""
        script = self.script
        if len(succ.preds) == 1 == succ.preds[pred]:
            self._heads[succ] = arm or ("BEGIN", script.effect("END"))
            return
        if arm:
            script.label(str(arm[0]), *arm[1:])
        self._edges[succ].append(self._end([self.ref(phi.input(pred)) for phi in succ.phis]))

    def _terminator(self, last: Terminator) -> None:
        script, block = self.script, last.parent
        match last.op:
            case ops.JMP:
                self._edge(block, last.targets[0])
            case ops.BR:
                branch = script.effect("IF", self.ref(last.args[0]))
                for op, target in zip(("IF_TRUE", "IF_FALSE"), last.targets, strict=True):
                    self._edge(block, target, (op, branch))
            case ops.SWITCH:
                tested = self.expand.filled(last.args[0], False)
                branch = script.effect("SWITCH", tested)
                for key, target in zip(last.cases, last.targets[1:], strict=True):
                    self._edge(block, target, ("CASE_VAL", branch, script.constant(tested.type, key)))
                self._edge(block, last.targets[0], ("CASE_DEFAULT", branch))
            case ops.RET:
                self._exit(
                    "RETURN", self._passed(last.args[0], sea_type(last.args[0].type)) if last.args else None
                )
            case _:
                if last.op is ops.TRAP:
                    script.effect("TRAP")
                self._exit("UNREACHABLE", None)

    def _exit(self, op: str, value: Ref | None) -> None:
        operands = [value or "null", self._exits[-1]] if self._exits else [value] if value is not None else []
        self._exits.append(self.script.effect(op, *operands))

    # Instructions

    def _instruction(self, instr: Instr) -> Ref | None:
        script, expand, op, args = self.script, self.expand, instr.op, instr.args
        if op.meaning is not None:
            return expand.compute(instr)
        if isinstance(instr, Call):
            return self._call(instr, "CALL")
        size_type = UNSIGNED[self.layout.intptr.bits]
        volatile = "_v" if instr.flags & ops.VOLATILE or self._keeps_memory else ""
        match op:
            case ops.LOAD:
                return self._load(args[0], instr.type, volatile)
            case ops.STORE:
                self._store(args[0], args[1], volatile)
            case ops.MEMCPY | ops.MEMMOVE | ops.MEMSET:
                source = expand.filled(args[1], False, SIGNED[32]) if op is ops.MEMSET else self.ref(args[1])
                expand.builtin(
                    op.name, ADDRESS, self.ref(args[0]), source, expand.filled(args[2], False, size_type)
                )
            case ops.ALLOCA:
                return script.chained("ALLOCA", ADDRESS, expand.filled(args[0], False, size_type))
            case ops.STACK_SAVE:
                return script.chained("BLOCK_BEGIN", ADDRESS)
            case ops.ASSUME:
                pass
            case ops.VA_BYVAL:
                return script.chained("VA_ARG", ADDRESS, self.ref(args[0]), _struct_code(instr))
            case ops.VA_ARG:
                return script.chained("VA_ARG", sea_type(instr.type), self.ref(args[0]))
            case _:
                script.effect(_ON_ADDRESSES[op], *map(self.ref, args))
        return None

    def _pieces(self, address: Value, type_: Type) -> Iterator[tuple[str, Ref, int, SeaType]]:
        """The accesses that move a value: each opcode's prefix, its place, its bit offset and its type."""
        size, own = self.layout.stored_size(type_), container(8) if type_ is I1 else sea_type(type_)
        if size.bit_count() > 1:
            for width in (4, 2, 1):
                if size & width:
                    offset = size & -2 * width
                    yield "", self._offset(self.ref(address), offset), offset * 8, SIGNED[width * 8]
        elif (variable := self._variables.get(address)) is not None and variable.type is own:
            yield "V", variable, 0, own
        else:
            yield "", self.ref(address), 0, own

    def _load(self, address: Value, type_: Type, volatile: str) -> Ref:
        script, value = self.script, None
        for prefix, place, shift, piece in self._pieces(address, type_):
            part = script.chained(f"{prefix}LOAD{volatile}", piece, place)
            if piece.ours is type_:
                return part
            part = self.expand.resize(part, container(type_.bits))
            value = part if value is None else script.apply("OR", value, script.apply("SHL", part, shift))
        assert value is not None
        return self.expand.from_bits(value, type_)

    def _store(self, address: Value, value: Value, volatile: str) -> None:
        for prefix, place, shift, piece in self._pieces(address, value.type):
            if piece.ours is value.type:
                part = self.ref(value)
            else:
                part = self.expand.filled(value, False)
                part = self.expand.resize(self.script.apply("SHR", part, shift) if shift else part, piece)
            self.script.effect(f"{prefix}STORE{volatile}", place, part)

    def _passed(self, value: Value, type_: SeaType) -> Ref:
        """An argument or result, which has no junk above its width."""
        if sea_type(value.type) is type_ and type_.ours is value.type:
            return self.ref(value)
        return self.expand.filled(value, type_.signed, type_)

    def _call(self, call: Call, op: str) -> Ref | None:
        script, args = self.script, []
        if len(call.passing) > _MAX_INPUTS:
            raise Error(f"the sea text cannot pass more than {_MAX_INPUTS} arguments", call.location)
        for arg, passing in zip(call.args[1:], call.passing, strict=True):
            args.append(self._passed(arg, _passed_as(arg.type, passing)))
            if passing.byval is not None:
                args[-1] = script.node("ARGVAL", ADDRESS, args[-1], passing.byval, passing.align)
        target, result = self.ref(call.args[0]), None if call.result is None else sea_type(call.type)
        if call.callee is None:
            # It may be variadic, and on x86_64 must then be told how many floats are in registers.
            has_floats = any(arg.type.is_float for arg in args)
            prototype = Prototype(tuple(arg.type for arg in args), result, variadic=has_floats)
            target = script.node("PROTO", ADDRESS, target, f"func {prototype}")
        if result is None:
            script.effect(op, target, *args)
            return None
        return script.chained(op, result, target, *args)
