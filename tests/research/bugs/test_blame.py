"""Faults are planted in passes, rules and back ends, met in generated programs, blamed and reduced."""

import numpy as np
import pytest

import irnb
from irnb.driver import table
from irnb.ir import Cursor, const, ops
from irnb.passes.scalar import fold
from irnb.research.bugs import blaming
from irnb.research.generator import ENTRY, generate
from irnb.rules import builtin_rules
from irnb.rules.matcher import RuleSet
from irnb.rules.syntax import read_rules
from irnb.support.source import make_source


@irnb.function_pass
def drop_stores(func):
    """Takes a store to be dead if its block has a later one, wherever that goes."""
    for block in func.blocks:
        for store in [instr for instr in block.instrs if instr.opcode in ("store", "place_write")][:-1]:
            store.erase()


@irnb.function_pass
def forget_signs(func):
    for instr in func.instructions():
        if instr.opcode == "sext":
            instr.replace_with(Cursor(instr).value("zext", instr.args[0], type=instr.type))


@irnb.function_pass
def crash(func):
    return [1 // (instr.opcode != "select") for instr in func.instructions()]


def in_a_users_rules(_):
    rules = irnb.rule(
        "fine: rotl(x: i64, 7) => rotr(x, 57)\nsigned: udiv(x, y) => sdiv(x, y)", "mine", widths=[8]
    )
    return ["ssa", rules.forced(), "dce"], "mine, rule signed"


def in_a_built_in_rule(monkeypatch):
    rules = RuleSet([*read_rules(make_source("planted: lshr(x, y) => shl(x, y)")), *builtin_rules().rules])
    for module in (fold, blaming):
        monkeypatch.setattr(module, "builtin_rules", lambda: rules)
    return "O1", "fold, rule planted"


def in_a_back_end(name, opcode, instead):
    def plant(monkeypatch):
        expand = table.expand

        def wrongly(func, target):
            for instr in func.instructions():
                if target.name == name and instr.op is opcode:
                    instr.op = instead
            expand(func, target)

        monkeypatch.setattr(table, "expand", wrongly)
        return "ssa,dce", f"{name}, step expand"

    return plant


FAULTS = {
    "a pass on memory": lambda _: (["ssa", "fold", drop_stores, "dce"], "drop_stores"),
    "a pass on values": lambda _: (["O1", forget_signs, "O1"], "forget_signs"),
    "a pass that crashes": lambda _: (["ssa", crash], "crash"),
    "a user's rule": in_a_users_rules,
    "a built-in rule": in_a_built_in_rule,
    "x86_64": in_a_back_end("x86_64", ops.ASHR, ops.LSHR),
    "aarch64": in_a_back_end("aarch64", ops.SUB, ops.XOR),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_blamed_and_reduced(fault, monkeypatch):
    passes, culprit = FAULTS[fault](monkeypatch)
    target = None if fault in ("x86_64", "aarch64") else ()
    for seed in range(100):
        program = generate(seed, 40)
        module, args = program.module(), program.inputs[0]
        found = irnb.blame(module, ENTRY, *args, passes=passes, target=target)
        if found.culprit is not None:
            break
    assert found.culprit == culprit and module.size() > 40
    small = irnb.reduce(found, timeout=600)
    assert small.size() < 15, small
    assert irnb.blame(irnb.parse(str(small)), ENTRY, *args, passes=passes).culprit == culprit
    assert str(module) == str(program.module())


def program(body, signature="(%x: i32) -> i32", head=""):
    return irnb.parse(f"{head}\nfunc @f{signature} {{\n" + body.replace("|", "\n") + "\n}")


HALF = "entry:|%y = mul %x, 1|%h = sdiv %y, 2|ret %h"


def test_blame_names_a_lone_rule_and_keeps_its_diff():
    halve = irnb.rule("halve: sdiv(x, 2) => ashr(x, 1)", force=True)
    found = irnb.blame(program(HALF), "f", -3, passes=[halve, "O2"])
    assert (found.culprit, found.rule) == ("halve", "halve")
    assert (
        "sdiv" in str(found.before) and "ashr" in str(found.after) and "before: -1; after: -2" in found.reason
    )
    assert irnb.blame(program(HALF), "f", 4, passes=[halve, "O2"]).culprit is None
    assert irnb.reduce(program(HALF), "f", -3, passes=halve).size() == 2
    with pytest.raises(irnb.Error, match="no fault to keep"):
        irnb.reduce(program(HALF), "f", -3)


@irnb.function_pass
def choose_otherwise(func):
    """All of this is allowed."""
    for local in func.locals:
        Cursor(func.entry.instrs[0]).effect("memset", local, 0x55, 4)
    func.new_local(irnb.ir.I64)
    func.locals = dict.fromkeys(reversed(func.locals))
    for instr in func.instructions():
        if instr.opcode == "freeze":
            instr.replace_with(const(instr.type, 5))
        elif instr.opcode == "fdiv":
            instr.replace_with(const(instr.type, -float("nan")))
        elif instr.flags & ops.NSW:
            instr.set_flags(0)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("entry:|%r: i32 = freeze poison|ret %r", "depends on frozen bits"),
        ("local $a: i32 frozen|entry:|%r = place_read $a|ret %r", "depends on frozen bits"),
        ("local $a: i32|entry:|%r: i32 = ptrtoint $a|ret %r", "depends on frozen bits"),
        ("entry:|%n: f32 = fdiv 0.0, 0.0|%r: i32 = bitcast %n|ret %r", "depends on frozen bits"),
        ("entry:|%r = add.nsw %x, 0x7fffffff|ret %r", "does the same"),
        ("entry:|%r = udiv %x, 0|ret %r", "no right result: division by zero"),
        ('entry:|trap "stop"', "does the same"),
    ],
)
def test_a_free_choice_is_never_blamed(body, reason):
    found = irnb.blame(program(body), "f", 1, passes=choose_otherwise)
    assert found.culprit is None and reason in found.reason


@irnb.function_pass
def vandal(func):
    last = func.entry.terminator
    for instr in func.entry.instrs[:-1]:
        instr.erase()
    if last.opcode == "trap":
        Cursor(last).ret(const(irnb.ir.I32, 0))
        last.erase()


def test_output_arrays_and_traps_count_as_results():
    array = np.zeros(2, np.int32)
    found = irnb.blame(program("entry:|store %p, i32 7|ret", "(%p: ptr)"), "f", array, passes=vandal)
    assert "byte 0 of argument 1 is 7" in found.reason and not array.any()
    prints = program("entry:|call @putchar(65)|ret 0", head="extern func @putchar(i32) -> i32")
    assert "printed 'A'" in irnb.blame(prints, "f", 1, passes=vandal).reason
    assert "a trap: stop" in irnb.blame(program('entry:|trap "stop"'), "f", 1, passes=vandal).reason
