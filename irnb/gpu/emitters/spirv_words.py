"""The encoding of SPIR-V: opcodes, ids and sections. It knows nothing of kernels."""

from __future__ import annotations

import struct
from enum import IntEnum
from typing import Final, TypeAlias

# Each row numbers its names upwards from its key.
_ROWS = {
    5: "Name",
    11: "ExtInstImport ExtInst",
    14: "MemoryModel EntryPoint ExecutionMode Capability",
    19: "TypeVoid TypeBool TypeInt TypeFloat TypeVector",
    28: "TypeArray TypeRuntimeArray TypeStruct",
    32: "TypePointer TypeFunction",
    41: "ConstantTrue ConstantFalse Constant",
    54: "Function",
    56: "FunctionEnd",
    59: "Variable",
    61: "Load Store",
    65: "AccessChain",
    68: "ArrayLength",
    71: "Decorate MemberDecorate",
    81: "CompositeExtract",
    109: "ConvertFToU ConvertFToS ConvertSToF ConvertUToF",
    124: "Bitcast",
    127: "FNegate IAdd FAdd ISub FSub IMul FMul UDiv SDiv FDiv UMod",
    164: "LogicalEqual LogicalNotEqual LogicalOr LogicalAnd LogicalNot Select IEqual INotEqual",
    172: "UGreaterThan SGreaterThan UGreaterThanEqual SGreaterThanEqual",
    176: "ULessThan SLessThan ULessThanEqual SLessThanEqual FOrdEqual",
    183: "FUnordNotEqual FOrdLessThan FUnordLessThan FOrdGreaterThan",
    188: "FOrdLessThanEqual FUnordLessThanEqual FOrdGreaterThanEqual",
    194: "ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical BitwiseOr BitwiseXor BitwiseAnd",
    204: "BitReverse BitCount",
    224: "ControlBarrier",
    227: "AtomicLoad AtomicStore AtomicExchange AtomicCompareExchange",
    234: "AtomicIAdd AtomicISub AtomicSMin AtomicUMin AtomicSMax AtomicUMax AtomicAnd AtomicOr AtomicXor",
    246: "LoopMerge SelectionMerge Label Branch BranchConditional",
    253: "Return",
}
OPCODES: Final = {name: first + n for first, row in _ROWS.items() for n, name in enumerate(row.split())}
_MAGIC, _VERSION_1_3 = 0x07230203, 0x00010300


class Storage(IntEnum):
    Input = 1
    Uniform = 2
    Workgroup = 4
    Function = 7
    StorageBuffer = 12


class Decoration(IntEnum):
    Block = 2
    ArrayStride = 6
    BuiltIn = 11
    NonWritable = 24
    Binding = 33
    DescriptorSet = 34
    Offset = 35


class Word(IntEnum):
    """The other enumerants, each of which is from a list of its own."""

    GLCompute = 5
    LocalSize = 17
    WorkgroupId = 26
    LocalInvocationId = 27


class Glsl(IntEnum):
    """Of the extended set GLSL.std.450."""

    RoundEven = 2
    Trunc = 3
    FAbs = 4
    SAbs = 5
    Floor = 8
    Ceil = 9
    Sin = 13
    Cos = 14
    Sqrt = 31
    UMin = 38
    SMin = 39
    UMax = 41
    SMax = 42
    Fma = 50
    FindILsb = 73
    FindUMsb = 75


class Id(int):
    __slots__ = ()


Operand: TypeAlias = int | str


class Section:
    """Instructions in order. An operand that is a string is encoded as one."""

    def __init__(self) -> None:
        self.instructions: list[tuple[str, tuple[Operand, ...], Id | None]] = []

    def add(self, name: str, *operands: Operand, result: Id | None = None) -> None:
        """`result` says which of the operands it defines, for the listing."""
        self.instructions.append((name, operands, result))


def encode(sections: list[Section], bound: int) -> bytes:
    words = [_MAGIC, _VERSION_1_3, 0, bound, 0]
    for section in sections:
        for name, operands, _ in section.instructions:
            tail = [word for operand in operands for word in _words(operand)]
            words += [len(tail) + 1 << 16 | OPCODES[name], *tail]
    return struct.pack(f"<{len(words)}I", *words)


def _words(operand: Operand) -> tuple[int, ...]:
    if isinstance(operand, int):
        return (operand,)
    data = operand.encode()
    data += bytes(4 - len(data) % 4)
    return struct.unpack(f"<{len(data) // 4}I", data)


def listing(sections: list[Section]) -> str:
    """For reading, in the manner of spirv-dis."""
    lines = []
    for section in sections:
        for name, operands, result in section.instructions:
            shown = [_spell(operand) for operand in operands if operand is not result]
            lines.append(f"{f'%{result} =' if result else '':>8} {' '.join(['Op' + name, *shown])}\n")
    return "".join(lines)


def _spell(operand: Operand) -> str:
    if isinstance(operand, IntEnum):
        return operand.name
    if isinstance(operand, str):
        return f'"{operand}"'
    return f"%{operand}" if isinstance(operand, Id) else str(operand)
