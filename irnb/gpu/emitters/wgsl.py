"""WGSL, the shading language of WebGPU. The entry point is `main`, and slot n is binding n of group 0."""

from __future__ import annotations

import math
from collections import Counter

from irnb.gpu import arithmetic
from irnb.gpu.advice import advise
from irnb.gpu.analyses.facts import Facts
from irnb.gpu.analyses.uniformity import Level
from irnb.gpu.arithmetic import BOOL, I32, SIGN, U32
from irnb.gpu.descriptor import AtomicOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.emitters import auditing
from irnb.gpu.emitters.auditing import EmitterAuditReport, Limit, identifier
from irnb.gpu.emitters.predication import predicate, unproven_barriers
from irnb.gpu.guards import guard
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.records import site_of
from irnb.gpu.rewrites.pipeline import run_all
from irnb.gpu.shapes import IFS, LOADS, STORES
from irnb.gpu.text.words import AXES
from irnb.gpu.tree import WORD, Body, Buffer, Node, Tree
from irnb.gpu.verifier import resolve
from irnb.ir import ops
from irnb.ir.layout import align_up
from irnb.ir.semantics import floats

__all__ = ["audit", "audit_optimized", "emit", "emit_optimized"]

_MARKS = {
    ops.TABLE[name]: mark
    for mark, names in {
        "+": "add fadd",
        "-": "sub fsub",
        "*": "mul fmul",
        "/": "udiv sdiv fdiv",
        "%": "urem srem",
        "&": "and",
        "|": "or",
        "^": "xor",
        "<<": "shl",
        ">>": "lshr ashr",
        "==": "eq foeq",
        "!=": "ne fune",
        "<": "ult slt folt",
        "<=": "ule sle fole",
        ">": "ugt sgt fogt",
        ">=": "uge sge foge",
    }.items()
    for name in names.split()
}
_FUNCTIONS = {
    **dict.fromkeys((ops.UMIN, ops.SMIN), "min"),
    **dict.fromkeys((ops.UMAX, ops.SMAX), "max"),
    **dict.fromkeys((ops.ABS, ops.FABS), "abs"),
    **dict.fromkeys((ops.UITOFP, ops.SITOFP), "f32"),
    **{op: op.name.removesuffix("f") for op in arithmetic.C_FUNCTIONS},
    arithmetic.ROUND: "round",
    arithmetic.REVERSE: "reverseBits",
    ops.FPTOUI: "u32",
    ops.FPTOSI: "i32",
    ops.FSQRT: "sqrt",
    ops.CTPOP: "countOneBits",
    ops.CTLZ: "countLeadingZeros",
    ops.CTTZ: "countTrailingZeros",
}
_MAX_EXPRESSION_LENGTH = 60  # an expression that is longer gets a name
_GRANULE = 16  # WebGPU rounds the size of each workgroup variable up to a multiple of this
_MAX_F32 = float.fromhex("0x1.fffffep127")
_ANYONE = """
// Whether the flag is set in any thread. WGSL knows that all threads get the same answer.
fn anyone(flag: bool, local_id: vec3<u32>) -> bool {{
  let first = all(local_id == vec3(0u));
  if first {{ atomicStore(&{0}votes, 0u); }}
  workgroupBarrier();
  if flag {{ atomicStore(&{0}votes, 1u); }}
  workgroupBarrier();
  if first {{ {0}verdict = atomicLoad(&{0}votes); }}
  return workgroupUniformLoad(&{0}verdict) != 0u;
}}"""


def emit(descriptor: KernelDescriptor) -> str:
    """The kernel as it is, in WGSL."""
    return emit_tree(resolve(descriptor))


def emit_optimized(descriptor: KernelDescriptor) -> str:
    """The kernel after `run_all`, which is verified first."""
    return emit(run_all(descriptor))


def audit(descriptor: KernelDescriptor) -> EmitterAuditReport:
    """The kernel against WebGPU's default limits, and the barriers that its analysis cannot prove uniform."""
    facts = Facts(descriptor)
    tree, writer = facts.tree, _Writer(_prepared(facts.tree))
    limits = auditing.workgroup_limits(tree, 256, (256, 256, 64), 16 << 10, writer.workgroup_bytes)
    limits += auditing.binding_limits(tree, 8, 64 << 10)
    limits.append(Limit("highest binding", max((b.binding.slot for b in tree.bound), default=0), 999))
    limits.append(Limit("nested statements", _depth(writer.tree.body), 127))
    message = "WGSL cannot prove this barrier uniform, so every thread runs the code around it, under a mask"
    advice = list(auditing.barrier_advice(facts, Level.UNKNOWN, message))
    for node in facts.nodes:
        if node.is_literal and not math.isfinite(node.literal.value):
            message = "WGSL may assume that no infinity or NaN occurs"
            advice.append(advise("floats", message, site_of(node), priority=1))
    return auditing.audit_for(facts, "wgsl", "WebGPU by default allows", limits, advice)


def audit_optimized(descriptor: KernelDescriptor) -> EmitterAuditReport:
    """As `audit`, after `run_all`."""
    return audit(run_all(descriptor))


def emit_tree(tree: Tree) -> str:
    return _Writer(_prepared(tree)).text()


def _prepared(tree: Tree) -> Tree:
    guarded = guard(tree)
    if unproven_barriers(guarded):
        predicate(guarded)
    return guarded


def _depth(body: Body) -> int:
    """As Chromium counts it: a statement and each of its blocks are a level apiece."""
    return 1 + max((1 + max(map(_depth, node.bodies), default=0) for node in body.nodes), default=0)


def _real(value: float) -> str:
    """The shortest digits may be above the largest f32, or give a neighbour if first read as an f64."""
    short = floats.shortest(value, 32)
    is_safe = abs(float(short)) <= _MAX_F32 and floats.round32(float(short)) == value
    return (short if is_safe else repr(value)) + "f"


class _Writer:
    """Every name ends in a number of its own, so none is a keyword or is taken twice."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        nodes = list(tree.body.walk())
        self.uses = Counter(arg for node in nodes for arg in node.args)
        self.atomic = {node.buffer for node in nodes if node.kind is Kind.ATOMIC}
        self.writes_storage = any(not buffer.shared for buffer in tree.written())
        self.texts: dict[Node | Buffer, str] = {}
        self.lines: list[str] = []
        self.names = 0
        self.needs_zero = False
        self.votes = any(node.kind is Kind.BARRIER and node.args for node in nodes)
        sizes = [WORD * buffer.words for buffer in tree.shared] + ([WORD, WORD] if self.votes else [])
        self.workgroup_bytes = align_up(sum(sizes), _GRANULE)
        # Where rounding each variable up would waste memory, they are the members of one.
        self.holder = (
            "memory." if sum(align_up(size, _GRANULE) for size in sizes) > self.workgroup_bytes else ""
        )

    def text(self) -> str:
        tree = self.tree
        head = [f"// {identifier(tree.name, 'kernel')}", *map(self._binding, tree.bound), *self._workgroup()]
        self._body(tree.body, "  ")
        if self.needs_zero:
            self.lines.insert(0, "  var zero = 0u;  // WGSL refuses a constant that is not finite")
        if self.votes:
            head.append(_ANYONE.format(self.holder))
        head += [
            f"\n@compute @workgroup_size({', '.join(map(str, tree.size))})",
            "fn main(@builtin(local_invocation_id) local_id: vec3<u32>,",
            "        @builtin(workgroup_id) group_id: vec3<u32>) {",
        ]
        return "\n".join([*head, *self.lines, "}", ""])

    def _name(self, thing: Node | Buffer, hint: object) -> str:
        self.texts[thing] = f"{identifier(str(hint or ''), 'v')}_{self.names}"
        self.names += 1
        return self.texts[thing]

    def _element(self, buffer: Buffer) -> str:
        return f"atomic<{buffer.scalar}>" if buffer in self.atomic else buffer.scalar

    def _workgroup(self) -> list[str]:
        variables = []
        for buffer in self.tree.shared:
            name = self._name(buffer, buffer.name)
            self.texts[buffer] = self.holder + name
            variables.append(f"{name}: array<{self._element(buffer)}, {buffer.words}>")
        if self.votes:
            variables += ["votes: atomic<u32>", "verdict: u32"]
        if self.holder:
            members = [f"  {variable}," for variable in variables]
            return ["struct Memory {", *members, "}", "var<workgroup> memory: Memory;"]
        return [f"var<workgroup> {variable};" for variable in variables]

    def _binding(self, buffer: Buffer) -> str:
        name, element = self._name(buffer, buffer.name), self._element(buffer)
        type_ = f"array<{element}, {buffer.words}>" if buffer.count else f"array<{element}>"
        space = "storage, read_write" if buffer.writable else "storage, read"
        if buffer.uniform:  # the elements of a uniform array are 16 bytes apart
            space, type_ = "uniform", f"array<vec4<{element}>, {-(-buffer.words // 4)}>"
        return f"@group(0) @binding({buffer.binding.slot}) var<{space}> {name}: {type_};"

    def _operand(self, node: Node) -> str:
        if not node.is_literal:
            return self.texts[node]
        value = node.literal.value
        if node.type is BOOL:
            return str(value).lower()
        if not math.isfinite(value):
            self.needs_zero = True
            return f"bitcast<f32>(zero | {node.number:#x}u)"
        if node.type is I32 and node.number == SIGN:
            return f"i32({value})"
        text = f"{value}u" if node.type is U32 else f"{value}i" if node.type is I32 else _real(value)
        return f"({text})" if text[0] == "-" else text

    def _bare(self, node: Node) -> str:
        """An operand without its outermost brackets. Only an infix operation starts with one."""
        text = self._operand(node)
        return text[1:-1] if text[0] == "(" else text

    def _body(self, body: Body, indent: str) -> None:
        for node in body.nodes:
            if not node.bodies:
                self.lines += [indent + line for line in self._statement(node)]
                continue
            if node.kind in IFS:
                opener = f"if {self._operand(node.args[0])} {{"
            else:
                index, (low, high) = self._name(node, node.detail), map(self._operand, node.args)
                opener = f"for (var {index} = {low}; {index} < {high}; {index}++) {{"
            for child in node.bodies:
                self.lines.append(indent + opener)
                self._body(child, indent + "  ")
                opener = "} else {"
            self.lines.append(indent + "}")

    def _statement(self, node: Node) -> list[str]:
        match node.kind:
            case _ if node.primitive is not None:
                text = self.texts[node] = self._expression(node, node.primitive)
                if self.uses[node] == 1 and not node.name and len(text) < _MAX_EXPRESSION_LENGTH:
                    return []
                return self._let(node, self._bare(node))
            case Kind.LOCAL_INVOCATION_ID | Kind.WORKGROUP_ID:
                self.texts[node] = (
                    f"{'group' if node.kind is Kind.WORKGROUP_ID else 'local'}_id.{AXES[node.number]}"
                )
            case Kind.BUFFER_LENGTH:
                self.texts[node] = f"arrayLength(&{self.texts[node.buffer]})"
            case Kind.LOOP_INDEX:
                self.texts[node] = self.texts[node.owner]
            case Kind.LOOP_CARRIER:
                return self._let(node, self.texts[node.owner])
            case Kind.LOOP_CARRIER_INIT:
                return [f"var {self._name(node, node.detail)} = {self._bare(node.args[0])};"]
            case Kind.LOOP_CARRIER_END:
                return [f"{self.texts[node.owner]} = {self._bare(node.args[0])};"]
            case Kind.BARRIER if node.args:
                return self._let(node, f"anyone({self._operand(node.args[0])}, local_id)")
            case Kind.BARRIER:
                return (["storageBarrier();"] if self.writes_storage else []) + ["workgroupBarrier();"]
            case Kind.RETURN:
                return ["break;" if node.link else "return;"]
            case _:
                return self._access(node)
        return []

    def _let(self, node: Node, text: str) -> list[str]:
        return [f"let {self._name(node, node.name)} = {text};"]

    def _expression(self, node: Node, op: ops.Op) -> str:
        if op in _MARKS:
            mark = "!=" if op is ops.XOR and node.type is BOOL else _MARKS[op]
            return f"({self._operand(node.args[0])} {mark} {self._operand(node.args[1])})"
        # Brackets stay, or `f(a < b, c > d)` would be read as a template.
        args = [self._operand(arg) for arg in (node.args[::-1] if op is ops.SELECT else node.args)]
        if op is ops.FNEG:
            return f"(-{args[0]})"
        function = (
            "select" if op is ops.SELECT else f"bitcast<{node.type}>" if op is ops.BITCAST else _FUNCTIONS[op]
        )
        return f"{function}({', '.join(args)})"

    def _access(self, node: Node) -> list[str]:
        buffer, index, values = node.buffer, node.args[0], [self._operand(arg) for arg in node.args[1:]]
        place = f"{self.texts[buffer]}[{self._bare(index)}]"
        if buffer.uniform:
            word = self._operand(index)
            parts = divmod(index.number, 4) if index.is_literal else (f"{word} >> 2u", f"{word} & 3u")
            place = f"{self.texts[buffer]}[{parts[0]}][{parts[1]}]"
        if node.kind in LOADS:
            return self._let(node, f"atomicLoad(&{place})" if buffer in self.atomic else place)
        if node.kind in STORES and buffer in self.atomic:
            return [f"atomicStore(&{place}, {values[0]});"]
        if node.kind in STORES:
            return [f"{place} = {self._bare(node.args[1])};"]
        if node.detail is not AtomicOp.COMPARE_EXCHANGE:
            function = "atomic" + str(node.detail).removeprefix("atomic_").title()
            return self._let(node, f"{function}(&{place}, {values[0]})")
        old = self._name(node, "old")
        return [
            f"var {old}: {node.type};",
            "loop {  // the weak form may fail though the values are equal",
            f"  let attempt = atomicCompareExchangeWeak(&{place}, {values[0]}, {values[1]});",
            f"  {old} = attempt.old_value;",
            f"  if attempt.exchanged || {old} != {values[0]} {{ break; }}",
            "}",
        ]
