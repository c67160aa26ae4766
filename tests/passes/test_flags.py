"""Passes that must drop a flag. Each runs alone, since folding first would hide the hazard."""

from pathlib import Path

import irnb
from tests.support import opcodes

MODULE = irnb.load(Path(__file__).parents[1] / "programs" / "flags.ir")


def test_a_rewritten_loop_test_loses_samesign():
    widened = irnb.optimize(MODULE, "induction")
    assert "sext" not in opcodes(irnb.optimize(widened, "fold,dce")["same_sign"])[2:]
    assert irnb.run(widened, "same_sign", 3).value == -2


def test_a_read_that_is_made_early_loses_inbounds():
    hoisted = irnb.optimize(MODULE, "hoist")
    assert "load" in [instr.opcode for instr in hoisted["detour"].entry.instrs]
    assert irnb.run(hoisted, "detour", 3).value == 3


def test_the_builder_takes_flags_and_assumptions():
    b = irnb.Builder()
    with b.function("half", x="i32", returns="i32") as x:
        b.op("assume", x >= 0)
        b.ret(b.op("ashr.exact", x, 1))
    assert "assume" in opcodes(b.module["half"])
    assert irnb.run(b.module, "half", 6).value == 3
    assert irnb.run(b.module, "half", 7).value is irnb.POISON
