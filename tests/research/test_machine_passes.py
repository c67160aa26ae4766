"""`@irnb.machine_pass`: what a pass can do on every target, and how its mistakes are reported."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import irnb
from irnb.research.generator import ENTRY, generate

TARGETS = ("x86_64", "aarch64", "x86")
SUM = """
func @f(%n: i32, %k: i32) -> i32 {
entry:
  jmp loop
loop:
  %i: i32 = phi [entry: 0], [loop: %next]
  %s: i32 = phi [entry: 0], [loop: %t]
  %x = xor %i, %k
  %t = add %s, %x
  %next = add %i, 1
  %more = slt %next, %n
  br %more, loop, done
done:
  ret %t
}
"""


def compiled(step, target="x86_64"):
    return irnb.compile(irnb.optimize(irnb.parse(SUM), [step]), target)


def first(func, opcode):
    return next(instr for instr in func.instructions() if instr.opcode == opcode)


def rebuild(func):
    """Every instruction is made again from what a pass sees of it, and each result goes through a copy."""
    for instr in func.instructions():
        if instr.opcode in func.opcodes and all(r in instr.operands or r.is_virtual for r in instr.writes):
            if (
                instr.opcode != "copy"
                and not func.is_allocated
                and instr.writes[:1] == list(instr.operands[:1]) != []
            ):
                result, *rest = instr.operands
                if result.is_virtual and len(instr.writes) == 1:
                    following = instr.block.instrs[instr.block.instrs.index(instr) + 1]
                    instr.replace(instr.opcode, spare := func.new_register(result), *rest)
                    following.insert_before("copy", result, spare)
            instr.replace(instr.opcode, *instr.operands)


@pytest.mark.parametrize("target", TARGETS)
def test_rebuilding_every_instruction_changes_no_result(target):
    program = generate(TARGETS.index(target), 80)
    steps = ["O2", irnb.machine_pass(rebuild), irnb.machine_pass(allocated=True)(rebuild)]
    code = irnb.compile(irnb.optimize(program.module(), steps), target, registers=6)
    for args in program.inputs:
        assert code.run(ENTRY, *args).value == irnb.run(program.module(), ENTRY, *args).value


@irnb.machine_pass(target="x86_64")
def wrong(func):
    instr = first(func, "xor")
    instr.replace("or", *instr.operands)


def test_a_pass_shows_in_a_trace_and_is_blamed():
    module = irnb.parse(SUM)
    [step] = [step for step in irnb.trace(module, [wrong], target="x86_64").back_end if step.name == "wrong"]
    assert any("= or" in change.subject for change in step.changes)
    assert irnb.blame(module, "f", 5, 3, passes=["O1", wrong]).culprit == "x86_64, step wrong"
    assert compiled(wrong, "aarch64").run("f", 4, 3).value == 6
    assert irnb.compile(module).run("f", 4, 3).value == 6


def test_an_instruction_that_does_nothing_may_be_erased_after_allocation():
    @irnb.machine_pass
    def pad(func):
        instr = first(func, "add")
        result, x, y = instr.operands
        instr.insert_before("or", same := func.new_register(x), x, 0)
        instr.replace("add", result, same, y)

    @irnb.machine_pass(allocated=True)
    def unpad(func):
        first(func, "or").erase()

    padded, plain = compiled(pad).run("f", 4, 3), compiled([pad, unpad]).run("f", 4, 3)
    assert (padded.value, plain.value, padded.instructions - plain.instructions) == (6, 6, 4)


def spoil_flags(func):
    x = first(func, "xor").operands[0]
    first(func, "branch").insert_before("add", func.new_register(x), x, 1)


def overwrite(func):
    instr = first(func, "xor")
    instr.insert_before("copy", func.register(instr.operands[2].name), irnb.ir.const(irnb.ir.I64, 0))


def redefine(func):
    instr = first(func, "xor")
    instr.insert_before("xor", *instr.operands)


def mix_sizes(func):
    result, x, y = first(func, "xor").operands
    first(func, "xor").replace("xor", result, x, y.resized(2))


def with_last(operand):
    return lambda func: (i := first(func, "xor")).replace("xor", *i.operands[:2], operand)


@pytest.mark.parametrize(
    ("edit", "allocated", "message"),
    [
        (lambda func: first(func, "xor").erase(), False, "%x may be used before it is defined"),
        (
            lambda f: (i := first(f, "xor")).replace("set", i.operands[0], "e"),
            False,
            "nothing sets the flags",
        ),
        (lambda func: first(func, "return").erase(), False, "cannot remove or move"),
        (lambda func: first(func, "xor").replace("xorr"), False, "did you mean xor"),
        (lambda func: first(func, "xor").replace("not", 1, 2), False, "not cannot take 1, 2"),
        (lambda func: 1 / 0, True, "raised ZeroDivisionError"),
        (with_last(1 << 32), False, "does not fit in the 32 bits"),
        (mix_sizes, False, "cannot take what the machine pass mix_sizes left"),
        (spoil_flags, False, "now reads those of"),
        (redefine, False, "%x is written twice"),
        (overwrite, True, "does not find %k in r.., which holds"),
    ],
)
def test_a_mistake_is_an_error(edit, allocated, message, monkeypatch):
    monkeypatch.delenv("IRNB_CHECK", raising=False)
    with pytest.raises(irnb.Error, match=message):
        compiled(irnb.machine_pass(edit, allocated=allocated))


def test_fuzz_compiles_for_a_machine_pass_and_knows_whether_it_did_anything():
    def fuzz(step):
        with ThreadPoolExecutor(1) as executor:
            return irnb.fuzz(
                [step], programs=[(irnb.parse(SUM), "f", 5, 3)], executor=executor, progress=False
            )

    assert [each.culprit for each in fuzz(wrong).failures] == ["x86_64, step wrong"]
    assert [fuzz(irnb.machine_pass(edit)).changed for edit in (rebuild, lambda func: None)] == [1, 0]
