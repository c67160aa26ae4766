"""A trace through a back end, and faults planted in each part of it, which `blame` must name."""

import re
from dataclasses import replace

import pytest

import irnb
from irnb.cli import main
from irnb.codegen import regalloc
from irnb.codegen.mir import instructions as mir
from irnb.codegen.target import TARGET_NAMES, target_named
from irnb.driver import table
from irnb.ir import ops
from irnb.ir.module import Module
from irnb.notebook.explorer.pages import Pages
from irnb.notebook.explorer.session import Session
from irnb.targets.aarch64 import opcodes as arm
from irnb.targets.aarch64 import target as aarch64

C = """\
#include <stdarg.h>
struct big { long long a[20]; };
__attribute__((noinline)) struct big twice(struct big b) { b.a[3] *= 2; return b; }
int sum(int n, ...) {
  va_list list; va_start(list, n);
  int s = 0;
  while (n--) s += va_arg(list, int);
  return s;
}
int top(int n) {
  struct big b = {{0}};
  b.a[3] = n;
  switch (n) { case 1: n = sum(1, 5); break; case 2: n = 9; case 3: n *= 7; case 4: n--; case 6: n ^= 3; }
  return twice(b).a[3] / n + sum(2, n, 1) * 0.5;
}
"""
LOOP = """\
func @f(%n: i64) -> i64 {
entry:
  %s: i64 = copy 100
  jmp loop
loop:
  %s = sub %s, %n
  %n = lshr %n, 1
  %more = ne %n, 0
  br %more, loop, done
done:
  ret %s
}
"""


@pytest.mark.parametrize("target", TARGET_NAMES)
def test_each_step_prints_and_explains_itself(target):
    module = irnb.parse(C, "c")
    trace = irnb.trace(module, "O1", target=target)
    names = [step.name for step in trace.back_end]
    assert names[-7:] == ["select", "shrink-wrap", "allocate", "layout", "peephole", "emit", "assemble"]
    assert ("split-pairs" in names) == (target == "x86") and trace.steps[-1].name == "assemble"
    before = trace.module
    for step in trace.back_end:
        assert not re.search(r" at 0x|Slot\(|Mem\(|\\x00|None", str(step.module)), step.name
        assert step.seconds > 0 and step.help and "top" in step.module
        assert bool(step.changes) == (step.module is not before), step.name
        if isinstance(step.module, Module):
            assert irnb.verify(step.module) == []
        before = step.module
    executable = irnb.compile(irnb.optimize(module, "O1"), target)
    for code in executable._codes:
        rows = trace.steps[-1].module[code.name].rows
        assert [row.subject.code for row in rows if row.is_instruction] == [line.code for line in code.lines]


def test_machine_ir_as_text():
    steps = {step.name: step for step in irnb.trace(irnb.parse(LOOP), "O1", target="aarch64").steps}
    assert re.search(r"%s\S* = sub %s\S*, %n", str(steps["select"].module))
    assert "= phi [" in str(steps["select"].module) and "phi" not in str(steps["allocate"].module)
    assert re.search(r"x\d\(%s\S*\) = sub x\d\(%s\S*\), x\d\(%n", str(steps["allocate"].module))
    assert re.search(r"branch nz, x\d\S* -> loop, done", str(steps["layout"].module))


def test_the_allocator_says_what_it_spills():
    values = [f"%v{n} = mul %x, {n + 3}" for n in range(8)] + [f"%x = xor %x, %v{n}" for n in range(8)]
    module = irnb.parse("\n".join(["func @f(%x: i64) -> i64 {", "entry:", *values, "ret %x", "}"]))
    steps = {step.name: step for step in irnb.trace(module, [], target="x86_64", registers=5).steps}
    assert "spill" in {change.reason for change in steps["allocate"].changes}
    with pytest.raises(irnb.Error, match="at least 5 registers"):
        irnb.trace(module, target="x86_64", registers=2)


def instrs_of(machine):
    return [instr for block in machine.blocks for instr in block.instrs]


def after(monkeypatch, field, spoil):
    """Have AArch64's selector, peephole optimizer or emitter followed by `spoil`."""
    right = getattr(target_named("aarch64"), field)

    def wrongly(*args):
        result = right(*args)
        spoil(args[0] if result is None else result)
        return result

    monkeypatch.setattr(aarch64, "TARGET", replace(aarch64.TARGET, **{field: wrongly}))


def add_for_sub(instrs):
    for instr in instrs:
        instr.op = arm.ADD if instr.op is arm.SUB else instr.op


def in_a_lowering(monkeypatch):
    def wrongly(func):
        for instr in func.instructions():
            instr.op = ops.ADD if instr.op is ops.SUB else instr.op

    monkeypatch.setattr(table, "lower_switches", wrongly)


def in_allocation(monkeypatch):
    resolve = regalloc.resolve

    def wrongly(machine, *rest):
        resolve(machine, *rest)
        next(instr for instr in instrs_of(machine) if instr.op is arm.SUB).regs[2].where = 9

    monkeypatch.setattr(regalloc, "resolve", wrongly)


def drop_a_definition(machine):
    for block in machine.blocks:
        block.instrs = [instr for instr in block.instrs if instr.op is not arm.LSR]


def rewrite(old, new):
    def spoil(emitted):
        for line in emitted[0]:
            if hasattr(line, "text"):
                line.text = re.sub(old, new, line.text)

    return spoil


def misdirect(monkeypatch):
    encoding = type(target_named("aarch64").encoding)
    aim = encoding.aim
    monkeypatch.setattr(encoding, "aim", lambda self, line, distance: aim(self, line, 4))


FAULTS = {
    "a lowering": (in_a_lowering, "lower-switches"),
    "a crash": (lambda m: m.setattr(table, "add_preheaders", lambda func: 1 // 0), "add-preheaders"),
    "a missing instruction": (lambda m: after(m, "select", drop_a_definition), "select"),
    "a wrong instruction": (
        lambda m: after(m, "select", lambda f: add_for_sub(instrs_of(f))),
        "select or emit",
    ),
    "a wrong register": (in_allocation, "allocate"),
    "a peephole": (lambda m: after(m, "peephole", add_for_sub), "peephole"),
    "a wrong mnemonic": (lambda m: after(m, "emit", rewrite("^sub", "add")), "emit"),
    "a wrong operand": (lambda m: after(m, "emit", rewrite(r"^(lsr .*)#1", r"\1#2")), "select or emit"),
    "a wrong distance": (misdirect, "assemble"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_blame_names_the_step(fault, monkeypatch):
    monkeypatch.delenv("IRNB_CHECK")
    module, (plant, step) = irnb.parse(LOOP), FAULTS[fault]
    assert irnb.blame(module, "f", 12, passes="O1", target="aarch64").culprit is None
    plant(monkeypatch)
    found = irnb.blame(module, "f", 12, passes="O1", target="aarch64")
    assert found.culprit == f"aarch64, step {step}", found
    assert (found.target, found.steps) == ("aarch64", tuple(step.split(" or ")))
    assert step.split()[0] in str(irnb.show(found))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.blocks[-1].instrs.pop(), "has no terminator"),
        (lambda f: f.blocks[0].instrs.insert(0, mir.MInstr(mir.TRAP, ())), "stands before the block's end"),
        (lambda f: f.blocks[0].succs.clear(), "jump cannot have 0 successors"),
        (lambda f: f.blocks[0].instrs.insert(0, mir.MInstr(arm.ADD, (1, 2))), "`add 1, 2` does not have"),
        (lambda f: f.blocks[1].phis[0].inputs.pop(f.blocks[0]), "has no input from it"),
        (drop_a_definition, "may be used before it is defined"),
    ],
)
def test_the_verifier_of_machine_ir(spoil, message, monkeypatch):
    after(monkeypatch, "select", spoil)
    with pytest.raises(irnb.Error, match=f"(?s)the step select left the module unsound.*{message}"):
        irnb.trace(irnb.parse(LOOP), "O1", target="aarch64")


@pytest.mark.parametrize("target", TARGET_NAMES)
def test_the_code_is_right_without_each_optional_step(target):
    """`blame` relies on it."""
    module = irnb.optimize(irnb.parse(C, "c", target=target))
    for row in (row for row in table.BACK_END if row.optional):
        rows = [other for other in table.BACK_END if other is not row]
        executable = type(irnb.compile(module, target))(module, target, rows=rows)
        assert executable.run("top", 2).value == irnb.run(module, "top", 2).value, row.name


def test_the_command_line_prints_steps(tmp_path, capfd):
    (path := tmp_path / "f.ir").write_text(LOOP)
    assert main(["opt", str(path), "--target", "aarch64", "--print-after", "ssa,select"]) == 0
    out, err = capfd.readouterr()
    assert re.findall(r"; after (\S+):", err) == ["ssa", "select"] and "machine func @f" in err
    assert out == str(irnb.optimize(irnb.parse(LOOP)))
    assert main(["compile", str(path), "-S", "--print-after", "selct"]) == 1
    assert "did you mean select" in capfd.readouterr().err


def test_the_explorer_traces_a_back_end_only_on_request():
    session = Session(irnb.trace(irnb.parse(LOOP), "O1"), back_ends=["x86", "aarch64"])
    pages, request = Pages(session), {"function": "f", "back end": "aarch64"}
    names = [stop["name"] for stop in pages.answer(request | {"pane": "timeline"})["steps"]]
    assert names[-1] == "assemble" and not session._back_end_steps
    for step in range(session.last + 1, len(names)):
        for pane in pages.panes:
            assert pages.answer(request | {"pane": pane, "step": step})["type"]
    assert "branch nz" in str(pages.answer(request | {"pane": "ir", "step": names.index("select")}))
