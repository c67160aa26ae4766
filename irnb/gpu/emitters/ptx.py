"""PTX, NVIDIA's virtual assembly, for sm_75 and later. It is assembled in tests, and has never run on a GPU.

The entry takes each bound buffer in order, as a pointer followed, unless the size is fixed, by a u32
count of its scalars.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from irnb.gpu import arithmetic
from irnb.gpu.advice import Recommendation, advise
from irnb.gpu.analyses.facts import Facts
from irnb.gpu.analyses.uniformity import Level
from irnb.gpu.arithmetic import BOOL, F32, I32, U32
from irnb.gpu.descriptor import AtomicOp, DataType, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.emitters import auditing, ptxas
from irnb.gpu.emitters.auditing import EmitterAuditReport, Limit, identifier
from irnb.gpu.guards import guard
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.records import site_of
from irnb.gpu.rewrites.pipeline import run_all
from irnb.gpu.shapes import IFS, LOADS, STORES, WARP
from irnb.gpu.text.words import AXES
from irnb.gpu.tree import WORD, Body, Buffer, Node, Tree
from irnb.gpu.verifier import resolve
from irnb.ir import ops
from irnb.support.diagnostics import Error

__all__ = ["audit", "audit_optimized", "emit", "emit_optimized"]

# An explicit .rn also keeps ptxas from fusing a multiplication into an addition.
_INSTRUCTIONS = {
    ops.TABLE[pair.split(":")[0]]: pair.split(":")[1]
    for pair in """
        add:add.u32 sub:sub.u32 mul:mul.lo.u32 udiv:div.u32 sdiv:div.s32 urem:rem.u32
        and:and.b32 or:or.b32 xor:xor.b32 shl:shl.b32 lshr:shr.u32 ashr:shr.s32
        umin:min.u32 umax:max.u32 smin:min.s32 smax:max.s32 abs:abs.s32 ctpop:popc.b32 ctlz:clz.b32
        eq:setp.eq.u32 ne:setp.ne.u32 ult:setp.lt.u32 ule:setp.le.u32 ugt:setp.gt.u32 uge:setp.ge.u32
        slt:setp.lt.s32 sle:setp.le.s32 sgt:setp.gt.s32 sge:setp.ge.s32
        fadd:add.rn.f32 fsub:sub.rn.f32 fmul:mul.rn.f32 fdiv:div.rn.f32 fneg:neg.f32 fabs:abs.f32
        fsqrt:sqrt.rn.f32 foeq:setp.eq.f32 fune:setp.neu.f32
        folt:setp.lt.f32 fole:setp.le.f32 fogt:setp.gt.f32 foge:setp.ge.f32
        fptoui:cvt.rzi.u32.f32 fptosi:cvt.rzi.s32.f32 uitofp:cvt.rn.f32.u32 sitofp:cvt.rn.f32.s32
        bitcast:mov.b32
    """.split()
} | {
    arithmetic.FLOOR: "cvt.rmi.f32.f32",
    arithmetic.CEIL: "cvt.rpi.f32.f32",
    arithmetic.ROUND: "cvt.rni.f32.f32",
    arithmetic.TRUNCATE: "cvt.rzi.f32.f32",
    arithmetic.SIN: "sin.approx.f32",
    arithmetic.COS: "cos.approx.f32",
    arithmetic.FMA: "fma.rn.f32",
    arithmetic.REVERSE: "brev.b32",
}
_ATOMICS: dict[object, str] = {
    AtomicOp.ADD: "add.{}",
    AtomicOp.MIN: "min.{}",
    AtomicOp.MAX: "max.{}",
    AtomicOp.AND: "and.b32",
    AtomicOp.OR: "or.b32",
    AtomicOp.XOR: "xor.b32",
    AtomicOp.EXCHANGE: "exch.b32",
    AtomicOp.COMPARE_EXCHANGE: "cas.b32",
}
_TYPES = {U32: "u32", I32: "s32", F32: "f32", BOOL: "pred"}
_CLASSES = {U32: "r", I32: "r", F32: "f", BOOL: "p", None: "rd"}
_DECLARED = {"r": "b32", "f": "f32", "p": "pred", "rd": "b64"}
_REGISTER_FILE, _MAX_REGISTERS = 65536, 255


def emit(descriptor: KernelDescriptor) -> str:
    """The kernel as it is, in PTX. Its entry is `kernel_` and the kernel's name."""
    return _Writer(guard(resolve(descriptor))).text()


def emit_optimized(descriptor: KernelDescriptor) -> str:
    """The kernel after `run_all`, which is verified first."""
    return emit(run_all(descriptor))


def audit(descriptor: KernelDescriptor) -> EmitterAuditReport:
    """The kernel against CUDA's limits. Where ptxas is installed, it checks the text and counts registers."""
    facts = Facts(descriptor)
    limits = auditing.workgroup_limits(facts.tree, 1024, (1024, 1024, 64), 48 << 10)
    advice, usage = list(_advice(facts)), None
    if ptxas.find() and all(limit.used <= limit.allowed for limit in limits):
        try:
            usage = ptxas.assemble(emit(descriptor))
        except Error as error:
            advice.append(advise("ptxas", str(error), None, priority=0))
    if usage is not None:
        allowed = min(_MAX_REGISTERS, _REGISTER_FILE // facts.tree.threads)
        limits.append(Limit("registers of a thread", usage.registers, allowed))
        if usage.spill_bytes:
            message = f"ptxas spills {usage.spill_bytes} bytes a thread"
            advice.append(advise("registers", message, None, priority=1))
    report = auditing.audit_for(facts, "ptx", "CUDA allows", limits, advice)
    return replace(report, registers=usage.registers, spill_bytes=usage.spill_bytes) if usage else report


def audit_optimized(descriptor: KernelDescriptor) -> EmitterAuditReport:
    """As `audit`, after `run_all`."""
    return audit(run_all(descriptor))


def _advice(facts: Facts) -> Iterator[Recommendation]:
    yield from auditing.barrier_advice(
        facts, Level.DIVERGENT, "bar.sync is undefined unless all threads reach it"
    )
    if idle := -facts.tree.threads % WARP:
        message = f"{idle} lanes of each workgroup's last warp are idle; make its size a multiple of {WARP}"
        yield advise("occupancy", message, None, 1 + idle / facts.tree.threads)
    for node in facts.nodes:
        if node.detail is UnOp.SIN or node.detail is UnOp.COS:
            message = f"{node.detail}.approx loses accuracy as its angle grows beyond a few turns"
            yield advise("floats", message, site_of(node))


class _Writer:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.counts: Counter[str] = Counter()
        self.registers: dict[Node | Buffer, str] = {}
        self.lengths: dict[Buffer, str] = {}
        self.lines: list[str] = []

    def text(self) -> str:
        tree, params, shared = self.tree, [], []
        for position, buffer in enumerate(tree.buffers):
            name = f"{identifier(buffer.name, 'buffer')}_{position}"
            if buffer.shared:
                shared.append(f"  .shared .align {WORD} .b32 {name}[{buffer.words}];")
                self.registers[buffer] = self._make("mov.u64", None, name)
                continue
            params.append(f"  .param .u64 {name}")
            generic = self._make("ld.param.u64", None, f"[{name}]")
            self.registers[buffer] = self._make("cvta.to.global.u64", None, generic)
            if buffer.count is None:
                params.append(f"  .param .u32 {name}_length")
                self.lengths[buffer] = self._make("ld.param.u32", U32, f"[{name}_length]")
        self._body(tree.body)
        declared = [
            f"  .reg .{type_} %{stem}<{self.counts[stem]}>;"
            for stem, type_ in _DECLARED.items()
            if self.counts[stem]
        ]
        return "\n".join(
            [
                ".version 6.4\n.target sm_75\n.address_size 64\n",
                f".visible .entry kernel_{identifier(tree.name, 'main')}(",
                ",\n".join(params),
                f")\n.reqntid {', '.join(map(str, tree.size))}\n{{",
                *declared,
                *shared,
                "",
                *self.lines,
                "  ret;\n}\n",
            ]
        )

    def _fresh(self, stem: str) -> str:
        self.counts[stem] += 1
        return f"{stem}{self.counts[stem] - 1}"

    def _do(self, instruction: str, *operands: str) -> None:
        self.lines.append(f"  {instruction} {', '.join(operands)}".rstrip() + ";")

    def _make(self, instruction: str, type_: DataType | None, *operands: str) -> str:
        """An instruction with a new register for its result. A type of None is an address."""
        result = "%" + self._fresh(_CLASSES[type_])
        self._do(instruction, result, *operands)
        return result

    def _operand(self, node: Node) -> str:
        if not node.is_literal:
            return self.registers[node]
        if node.type is BOOL:
            return self._make("mov.pred", BOOL, str(node.number))
        return f"0f{node.number:08X}" if node.type is F32 else str(node.literal.value)

    def _body(self, body: Body) -> None:
        for node in body.nodes:
            args = [self._operand(arg) for arg in node.args]
            if node.kind in IFS:
                skip = "$" + self._fresh("L")
                self._do(f"@!{args[0]} bra", skip)
                self._body(node.bodies[0])
                if node.kind is Kind.IF_THEN_ELSE:
                    other, skip = skip, "$" + self._fresh("L")
                    self._do("bra", skip)
                    self.lines.append(f"{other}:")
                    self._body(node.bodies[1])
                self.lines.append(f"{skip}:")
            elif node.kind is Kind.FOR_LOOP:
                self._loop(node, args[0], args[1])
            else:
                self.registers[node] = self._simple(node, args)

    def _loop(self, node: Node, low: str, high: str) -> None:
        type_, test, done = _TYPES[node.type], "$" + self._fresh("L"), "$" + self._fresh("L")
        index = self.registers[node] = self._make(f"mov.{type_}", node.type, low)
        self.lines.append(f"{test}:")
        self._do(f"@{self._make(f'setp.ge.{type_}', BOOL, index, high)} bra", done)
        self._body(node.bodies[0])
        self._do("add.u32", index, index, "1")
        self._do("bra", test)
        self.lines.append(f"{done}:")

    def _simple(self, node: Node, args: list[str]) -> str:
        """The register of its result, if it has one."""
        match node.kind:
            case _ if node.primitive is not None:
                return self._compute(node, node.primitive, args)
            case Kind.LOCAL_INVOCATION_ID | Kind.WORKGROUP_ID:
                special = "%ctaid" if node.kind is Kind.WORKGROUP_ID else "%tid"
                return self._make("mov.u32", U32, f"{special}.{AXES[node.number]}")
            case Kind.BUFFER_LENGTH:
                return self.lengths[node.buffer]
            case Kind.LOOP_INDEX:
                return self.registers[node.owner]
            case Kind.LOOP_CARRIER | Kind.LOOP_CARRIER_INIT:
                source = args[0] if args else self.registers[node.owner]
                return self._make(f"mov.{_TYPES[node.type]}", node.type, source)
            case Kind.LOOP_CARRIER_END:
                self._do(f"mov.{_TYPES[node.owner.type]}", self.registers[node.owner], args[0])
            case Kind.BARRIER:
                self._do("bar.sync", "0")
            case Kind.RETURN:
                self._do("ret")
            case _:
                return self._access(node, args[0], args[1:])
        return ""

    def _compute(self, node: Node, op: ops.Op, args: list[str]) -> str:
        type_ = node.type
        if op is ops.SELECT and type_ is BOOL:
            unless = self._make("and.pred", BOOL, self._make("not.pred", BOOL, args[0]), args[2])
            return self._make("or.pred", BOOL, self._make("and.pred", BOOL, args[0], args[1]), unless)
        if op is ops.SELECT:
            return self._make(f"selp.{_TYPES[type_]}", type_, args[1], args[2], args[0])
        if node.args[0].type is BOOL:
            result = self._make(f"{op.name if op in (ops.AND, ops.OR) else 'xor'}.pred", BOOL, *args)
            return self._make("not.pred", BOOL, result) if op is ops.EQ else result
        if op is ops.CTTZ:
            return self._make("clz.b32", type_, self._make("brev.b32", type_, *args))
        if op is ops.SREM:  # the sign of rem.s32 is the machine's to choose
            whole = self._make("mul.lo.u32", type_, self._make("div.s32", type_, *args), args[1])
            return self._make("sub.u32", type_, args[0], whole)
        return self._make(_INSTRUCTIONS[op], type_, *args)

    def _access(self, node: Node, word: str, values: list[str]) -> str:
        space, type_ = "shared" if node.buffer.shared else "global", _TYPES[node.type]
        address = f"[{self._make('mad.wide.u32', None, word, str(WORD), self.registers[node.buffer])}]"
        if node.kind in LOADS:
            cached = ".nc" if not node.buffer.writable and not node.buffer.shared else ""
            return self._make(f"ld.{space}{cached}.{type_}", node.type, address)
        if node.kind in STORES:
            self._do(f"st.{space}.{type_}", address, *values)
            return ""
        return self._make(f"atom.{space}.{_ATOMICS[node.detail].format(type_)}", node.type, address, *values)
