"""The opcode tables against capstone's account of each instruction, and the check of operand shapes."""

import itertools

import capstone
import pytest

import irnb
from irnb.codegen.emit.encoder import encoder_for
from irnb.codegen.mir.instructions import DEF, FIRST_FLOAT, USE, Mem, MFunction, MInstr, R, Shift
from irnb.codegen.mir.opcodes import Opcode
from irnb.codegen.mir.shapes import mismatch
from irnb.codegen.target import target_named
from irnb.targets.aarch64 import opcodes as arm
from irnb.targets.x86 import opcodes as x86
from irnb.targets.x86.registers import NAMES

SPELLINGS = {
    "aarch64": {"r": ["x{n}", "w{n}"], "v": ["d{n}", "s{n}"], "m": ["[x9]"], "i": ["#2"], "c": ["lt"]},
    "x86_64": {
        "r": ["ebx", "bl", "rbx"],
        "v": ["xmm1"],
        "m": ["qword ptr [rsi]", "dword ptr [rsi]"],
        "i": ["2"],
    },
}
PSEUDO = (arm.ADDRESS, arm.POPCOUNT, x86.MOVAPS_IF)
ROWS = [
    pytest.param(target, row, id=f"{target}-{row}")
    for target, table in (("aarch64", arm), ("x86_64", x86))
    for row in vars(table).values()
    if isinstance(row, Opcode) and row not in PSEUDO
]


def instance(target, row):
    """Capstone's reading of the first instruction of the row's first form that the assembler takes."""
    name, kinds = row.mnemonic, ["i" if "i" in shape.kinds else shape.kinds[0] for shape in row.forms[0]]
    if row.tie:
        del kinds[1]
    if target == "x86_64" and "c" in kinds:
        name, kinds = name + "l", kinds[:-1]
    reader = capstone.Cs(*(getattr(capstone, each) for each in target_named(target).encoding.capstone))
    reader.detail = True
    for operands in itertools.product(*(SPELLINGS[target][kind] for kind in kinds)):
        text = f"{name} {', '.join(operand.format(n=n) for n, operand in enumerate(operands))}"
        try:
            (code,) = encoder_for(target).encode([text])
        except irnb.Error:
            continue
        return next(reader.disasm(code, 0))
    raise AssertionError(f"{row} is no instruction")


@pytest.mark.parametrize(("target", "row"), ROWS)
def test_a_row_has_the_flags_and_implicit_registers_that_capstone_knows(target, row):
    found = instance(target, row)
    read, written = ({found.reg_name(r) for r in each} for each in (found.regs_read, found.regs_write))
    flags = {"nzcv", "rflags"}
    assert (row.reads_flags, row.writes_flags) == (bool(read & flags), bool(written & flags))
    numbers = {name: number for names in NAMES.values() for number, name in names.items()}
    assert set(row.reads) == {numbers[name] for name in read if name in numbers}
    if row in (x86.CDQ, x86.CQO):  # capstone counts the operand, which stays as it is
        written -= {"eax", "rax"}
    assert set(row.writes) == {numbers[name] for name in written if name in numbers}


@pytest.mark.parametrize(
    ("row", "operands", "fits"),
    [
        (arm.ADD, [R(0, 8, DEF), R(1), 2], True),
        (arm.ADD, [R(0, 8, DEF), R(1), R(2), Shift("lsl", 3)], True),
        (arm.ADD, [R(0, 8, DEF), R(1)], False),
        (arm.ADD, [R(0), R(1), R(2)], False),
        (arm.ADD, [R(0, 8, DEF), R(FIRST_FLOAT), R(2)], False),
        (arm.ADD, [R(0, 8, DEF), R(1), R(2, flexible=True)], False),
        (arm.CSET, [R(0, 8, DEF), arm.Cond.EQ], True),
        (arm.CSET, [R(0, 8, DEF), "eq"], False),
        (x86.CMP, [R(0), Mem(R(1))], True),
        (x86.CMP, [Mem(R(0)), Mem(R(1))], False),
    ],
)
def test_operands_are_checked_against_their_row(row, operands, fits):
    assert (mismatch(MInstr(row, operands), MFunction("f")) is None) == fits


def test_a_tied_pattern_that_forgets_a_late_operand_is_stopped(monkeypatch):
    monkeypatch.setattr("irnb.targets.x86.select.LATE", USE)
    monkeypatch.setenv("IRNB_CACHE", "0")
    module = irnb.parse("""
        func @f(%a: i32, %b: i32) -> i32 {
          %n = xor %b, 1
          %difference = sub %a, %n
          %product = mul %difference, %a
          ret %product
        }""")
    with pytest.raises(AssertionError, match="role=LATE"):
        irnb.compile(module, "x86")
