"""SPIR-V 1.3 for Vulkan 1.1. The entry point is `main`, and slot n is binding n of set 0."""

from __future__ import annotations

import math

from irnb.gpu import arithmetic
from irnb.gpu.analyses.facts import Facts
from irnb.gpu.analyses.uniformity import Level
from irnb.gpu.arithmetic import BOOL, F32, I32, PRIMITIVES, U32
from irnb.gpu.descriptor import AtomicOp, BinOp, DataType
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.emitters import auditing
from irnb.gpu.emitters.auditing import EmitterAuditReport, identifier
from irnb.gpu.emitters.spirv_words import (
    Decoration,
    Glsl,
    Id,
    Operand,
    Section,
    Storage,
    Word,
    encode,
    listing,
)
from irnb.gpu.guards import guard
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.rewrites.pipeline import run_all
from irnb.gpu.shapes import IFS, LOADS, STORES
from irnb.gpu.tree import WORD, Body, Buffer, Node, Tree
from irnb.gpu.verifier import resolve
from irnb.ir import ops

__all__ = ["audit", "audit_optimized", "emit", "emit_optimized"]

_CORE = {
    ops.TABLE[pair.split(":")[0]]: pair.split(":")[1]
    for pair in """
        add:IAdd sub:ISub mul:IMul udiv:UDiv sdiv:SDiv urem:UMod and:BitwiseAnd or:BitwiseOr xor:BitwiseXor
        shl:ShiftLeftLogical lshr:ShiftRightLogical ashr:ShiftRightArithmetic ctpop:BitCount select:Select
        eq:IEqual ne:INotEqual ult:ULessThan ule:ULessThanEqual ugt:UGreaterThan uge:UGreaterThanEqual
        slt:SLessThan sle:SLessThanEqual sgt:SGreaterThan sge:SGreaterThanEqual
        fadd:FAdd fsub:FSub fmul:FMul fdiv:FDiv fneg:FNegate foeq:FOrdEqual fune:FUnordNotEqual
        folt:FOrdLessThan fole:FOrdLessThanEqual fogt:FOrdGreaterThan foge:FOrdGreaterThanEqual
        fptoui:ConvertFToU fptosi:ConvertFToS uitofp:ConvertUToF sitofp:ConvertSToF bitcast:Bitcast
    """.split()
} | {arithmetic.REVERSE: "BitReverse"}
_LOGICAL = {ops.AND: "And", ops.OR: "Or", ops.XOR: "NotEqual", ops.NE: "NotEqual", ops.EQ: "Equal"}
_EXTENDED = {
    ops.UMIN: Glsl.UMin,
    ops.SMIN: Glsl.SMin,
    ops.UMAX: Glsl.UMax,
    ops.SMAX: Glsl.SMax,
    ops.ABS: Glsl.SAbs,
    ops.FABS: Glsl.FAbs,
    ops.FSQRT: Glsl.Sqrt,
    arithmetic.FLOOR: Glsl.Floor,
    arithmetic.CEIL: Glsl.Ceil,
    arithmetic.ROUND: Glsl.RoundEven,
    arithmetic.TRUNCATE: Glsl.Trunc,
    arithmetic.SIN: Glsl.Sin,
    arithmetic.COS: Glsl.Cos,
    arithmetic.FMA: Glsl.Fma,
}
_SCALARS: dict[DataType, tuple[Operand, ...]] = {
    U32: ("TypeInt", 32, 0),
    I32: ("TypeInt", 32, 1),
    F32: ("TypeFloat", 32),
    BOOL: ("TypeBool",),
}
_DEVICE, _WORKGROUP = 1, 2  # scopes
_RELAXED, _ACQUIRE_RELEASE_ALL = 0, 0x8 | 0x40 | 0x100  # the last two are buffer and workgroup memory


def emit(descriptor: KernelDescriptor) -> bytes:
    """The kernel as it is, as a SPIR-V binary."""
    return emit_tree(resolve(descriptor))


def emit_optimized(descriptor: KernelDescriptor) -> bytes:
    """The kernel after `run_all`, which is verified first."""
    return emit(run_all(descriptor))


def audit(descriptor: KernelDescriptor) -> EmitterAuditReport:
    """The kernel against the limits that every Vulkan device must meet."""
    facts = Facts(descriptor)
    limits = auditing.workgroup_limits(facts.tree, 128, (128, 128, 64), 16 << 10)
    limits += auditing.binding_limits(facts.tree, 4, 16 << 10)
    advice = auditing.barrier_advice(
        facts, Level.DIVERGENT, "OpControlBarrier is undefined unless all threads reach it"
    )
    return auditing.audit_for(facts, "spirv", "Vulkan guarantees only", limits, advice)


def audit_optimized(descriptor: KernelDescriptor) -> EmitterAuditReport:
    """As `audit`, after `run_all`."""
    return audit(run_all(descriptor))


def emit_tree(tree: Tree) -> bytes:
    writer = _Writer(guard(tree))
    return encode(writer.sections, writer.bound)


def emit_listing(descriptor: KernelDescriptor) -> str:
    return listing(_Writer(guard(resolve(descriptor))).sections)


class _Writer:
    """Carriers and loop indices are function variables, so there are no phis."""

    def __init__(self, tree: Tree) -> None:
        self.sections = [Section() for _ in range(6)]
        head, self.names, self.notes, self.globals, self.locals, self.code = self.sections
        self.bound = 1
        self.declared: dict[object, Id] = {}
        self.ids: dict[Node | Buffer | Kind, Id] = {}
        self.atomic = {node.buffer for node in tree.body.walk() if node.kind is Kind.ATOMIC}
        self.glsl, main, entry = self._fresh(), self._fresh(), self._fresh()
        inputs = [
            self._input(Kind.LOCAL_INVOCATION_ID, Word.LocalInvocationId),
            self._input(Kind.WORKGROUP_ID, Word.WorkgroupId),
        ]
        head.add("Capability", 1)  # Shader
        head.add("ExtInstImport", self.glsl, "GLSL.std.450", result=self.glsl)
        head.add("MemoryModel", 0, 1)  # Logical, GLSL450
        head.add("EntryPoint", Word.GLCompute, main, "main", *inputs)
        head.add("ExecutionMode", main, Word.LocalSize, *tree.size)
        for buffer in tree.buffers:
            self._buffer(buffer)
        void = self._declare("TypeVoid")
        self.locals.add("Function", void, main, 0, self._declare("TypeFunction", void), result=main)
        self.locals.add("Label", entry, result=entry)
        if self._body(tree.body):
            self.code.add("Return")
        self.code.add("FunctionEnd")

    def _fresh(self) -> Id:
        self.bound += 1
        return Id(self.bound - 1)

    def _declare(self, name: Operand, *operands: Operand, stride: int = 0) -> Id:
        """A type, made once."""
        key = (name, operands, stride)
        if key not in self.declared:
            made = self.declared[key] = self._fresh()
            self.globals.add(str(name), made, *operands, result=made)
            if stride:
                self.notes.add("Decorate", made, Decoration.ArrayStride, stride)
            if name == "TypeStruct":
                self.notes.add("Decorate", made, Decoration.Block)
                self.notes.add("MemberDecorate", made, 0, Decoration.Offset, 0)
        return self.declared[key]

    def _type(self, type_: DataType) -> Id:
        return self._declare(*_SCALARS[type_])

    def _constant(self, type_: DataType, bits: int) -> Id:
        if (type_, bits) not in self.declared:
            truth = "ConstantTrue" if bits else "ConstantFalse"
            name, operands = (truth, []) if type_ is BOOL else ("Constant", [bits])
            self.declared[type_, bits] = self._value(name, self._type(type_), *operands, into=self.globals)
        return self.declared[type_, bits]

    def _value(self, name: str, type_: Id, *operands: Operand, into: Section | None = None) -> Id:
        made = self._fresh()
        (into or self.code).add(name, type_, made, *operands, result=made)
        return made

    def _variable(self, storage: Storage, content: Id) -> Id:
        section = self.locals if storage is Storage.Function else self.globals
        return self._value("Variable", self._declare("TypePointer", storage, content), storage, into=section)

    def _input(self, kind: Kind, built_in: Word) -> Id:
        made = self.ids[kind] = self._variable(Storage.Input, self._declare("TypeVector", self._type(U32), 3))
        self.notes.add("Decorate", made, Decoration.BuiltIn, built_in)
        return made

    def _buffer(self, buffer: Buffer) -> None:
        element, count, stride = self._type(buffer.scalar), buffer.words, 0 if buffer.shared else WORD
        if buffer.uniform:  # the elements of a uniform array are 16 bytes apart
            element, count, stride = self._declare("TypeVector", element, 4), -(-count // 4), 4 * WORD
        if count:
            content = self._declare("TypeArray", element, self._constant(U32, count), stride=stride)
        else:
            content = self._declare("TypeRuntimeArray", element, stride=stride)
        content = content if buffer.shared else self._declare("TypeStruct", content)
        made = self.ids[buffer] = self._variable(_storage(buffer), content)
        self.names.add("Name", made, identifier(buffer.name, "buffer"))
        if not buffer.shared:
            self.notes.add("Decorate", made, Decoration.DescriptorSet, 0)
            self.notes.add("Decorate", made, Decoration.Binding, buffer.binding.slot)
            if not buffer.writable and not buffer.uniform:
                self.notes.add("Decorate", made, Decoration.NonWritable)

    def _operand(self, node: Node) -> Id:
        if not node.is_literal:
            return self.ids[node]
        if math.isfinite(node.literal.value):
            return self._constant(node.type, node.number)
        # wgpu refuses a constant that is not finite.
        return self._value("Bitcast", self._type(F32), self._constant(U32, node.number))

    def _label(self, label: Id) -> None:
        self.code.add("Label", label, result=label)

    def _body(self, body: Body) -> bool:
        """Whether the last block still needs its branch."""
        for node in body.nodes:
            args = [self._operand(arg) for arg in node.args]
            if node.kind in IFS:
                self._if(node, args[0])
            elif node.kind is Kind.FOR_LOOP:
                self._loop(node, args[0], args[1])
            elif node.kind is Kind.RETURN:
                self.code.add("Return")
                return False
            elif (made := self._simple(node, args)) is not None:
                self.ids[node] = made
        return True

    def _if(self, node: Node, condition: Id) -> None:
        arms, merge = [self._fresh() for _ in node.bodies], self._fresh()
        self.code.add("SelectionMerge", merge, 0)
        self.code.add("BranchConditional", condition, *[*arms, merge][:2])
        for label, body in zip(arms, node.bodies, strict=True):
            self._label(label)
            if self._body(body):
                self.code.add("Branch", merge)
        self._label(merge)

    def _loop(self, node: Node, low: Id, high: Id) -> None:
        code, type_ = self.code, self._type(node.type)
        header, test, body, step, merge = (self._fresh() for _ in range(5))
        index = self.ids[node] = self._variable(Storage.Function, type_)
        code.add("Store", index, low)
        code.add("Branch", header)
        self._label(header)
        code.add("LoopMerge", merge, step, 0)
        code.add("Branch", test)
        self._label(test)
        less = _CORE[PRIMITIVES[BinOp.LT][node.type]]
        goes_on = self._value(less, self._type(BOOL), self._value("Load", type_, index), high)
        code.add("BranchConditional", goes_on, body, merge)
        self._label(body)
        if self._body(node.bodies[0]):
            code.add("Branch", step)
        self._label(step)
        following = self._value(
            "IAdd", type_, self._value("Load", type_, index), self._constant(node.type, 1)
        )
        code.add("Store", index, following)
        code.add("Branch", header)
        self._label(merge)

    def _simple(self, node: Node, args: list[Id]) -> Id | None:
        type_ = self._type(node.type)
        match node.kind:
            case _ if node.primitive is not None:
                return self._compute(node, node.primitive, args)
            case Kind.LOCAL_INVOCATION_ID | Kind.WORKGROUP_ID:
                vector = self._value("Load", self._declare("TypeVector", type_, 3), self.ids[node.kind])
                return self._value("CompositeExtract", type_, vector, node.number)
            case Kind.BUFFER_LENGTH:
                return self._value("ArrayLength", type_, self.ids[node.buffer], 0)
            case Kind.LOOP_INDEX | Kind.LOOP_CARRIER:
                return self._value("Load", type_, self.ids[node.owner])
            case Kind.LOOP_CARRIER_INIT:
                self.ids[node] = self._variable(Storage.Function, type_)
                self.code.add("Store", self.ids[node], args[0])
            case Kind.LOOP_CARRIER_END:
                self.code.add("Store", self.ids[node.owner], args[0])
            case Kind.BARRIER:
                words = (_WORKGROUP, _WORKGROUP, _ACQUIRE_RELEASE_ALL)
                self.code.add("ControlBarrier", *(self._constant(U32, word) for word in words))
            case _:
                return self._access(node, self._pointer(node.buffer, args[0]), args[1:])
        return None

    def _compute(self, node: Node, op: ops.Op, args: list[Id]) -> Id:
        type_, u32 = self._type(node.type), self._type(U32)
        if op in _LOGICAL and node.args[0].type is BOOL:
            return self._value("Logical" + _LOGICAL[op], type_, *args)
        if op in _CORE:
            return self._value(_CORE[op], type_, *args)
        if op in _EXTENDED:
            return self._value("ExtInst", type_, self.glsl, _EXTENDED[op], *args)
        if op is ops.SREM:  # Vulkan leaves OpSRem undefined for negative operands
            whole = self._value("IMul", type_, self._value("SDiv", type_, *args), args[1])
            return self._value("ISub", type_, args[0], whole)
        bits = args[0] if node.type is U32 else self._value("Bitcast", u32, args[0])
        found = self._value(
            "ExtInst", u32, self.glsl, Glsl.FindUMsb if op is ops.CTLZ else Glsl.FindILsb, bits
        )
        if op is ops.CTLZ:  # both find -1 in a zero
            count = self._value("ISub", u32, self._constant(U32, 31), found)
        else:
            count = self._value("ExtInst", u32, self.glsl, Glsl.UMin, found, self._constant(U32, 32))
        return count if node.type is U32 else self._value("Bitcast", type_, count)

    def _pointer(self, buffer: Buffer, word: Id) -> Id:
        path = [word] if buffer.shared else [self._constant(U32, 0), word]
        if buffer.uniform:
            u32 = self._type(U32)
            path[1:] = [
                self._value("ShiftRightLogical", u32, word, self._constant(U32, 2)),
                self._value("BitwiseAnd", u32, word, self._constant(U32, 3)),
            ]
        pointer = self._declare("TypePointer", _storage(buffer), self._type(buffer.scalar))
        return self._value("AccessChain", pointer, self.ids[buffer], *path)

    def _access(self, node: Node, pointer: Id, values: list[Id]) -> Id | None:
        """A buffer that has atomics is reached only by atomics, as wgpu requires."""
        type_, prefix, how = self._type(node.type), "", []
        if node.buffer in self.atomic:
            scope = _WORKGROUP if node.buffer.shared else _DEVICE
            prefix, how = "Atomic", [self._constant(U32, scope), self._constant(U32, _RELAXED)]
        if node.kind in LOADS:
            return self._value(prefix + "Load", type_, pointer, *how)
        if node.kind in STORES:
            self.code.add(prefix + "Store", pointer, *how, *values)
            return None
        if node.detail is AtomicOp.COMPARE_EXCHANGE:
            return self._value("AtomicCompareExchange", type_, pointer, *how, how[1], *values[::-1])
        name = str(node.detail).removeprefix("atomic_").title()
        sign = "I" if name == "Add" else ("S" if node.type is I32 else "U") if name in ("Min", "Max") else ""
        return self._value(f"Atomic{sign}{name}", type_, pointer, *how, *values)


def _storage(buffer: Buffer) -> Storage:
    return (
        Storage.Workgroup if buffer.shared else Storage.Uniform if buffer.uniform else Storage.StorageBuffer
    )
