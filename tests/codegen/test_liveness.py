"""Machine liveness, on more registers than one word of a sparse bit vector holds."""

import pytest

import irnb
from benchmarks import shapes
from irnb.codegen.mir.instructions import DEF, FIRST_VIRTUAL
from irnb.codegen.regalloc.liveness import RegisterSet, liveness
from irnb.codegen.target import target_named
from irnb.driver.back_end import run_rows
from irnb.driver.rows import Unit
from irnb.driver.table import BACK_END


def by_paths(machine):
    """Walk back from each read, until the register's definition."""
    live_in, live_out = ({block: set() for block in machine.blocks} for _ in range(2))
    home, pending = {}, []
    for block in machine.blocks:
        for phi in block.phis:
            home[phi.result] = block
            sent = [(value, pred) for pred, value in phi.inputs.items() if isinstance(value, int)]
            for value, pred in sent:
                live_out[pred].add(value)
            pending += sent
        operands = [each for instr in block.instrs for each in instr.regs if each.id >= FIRST_VIRTUAL]
        home |= {each.id: block for each in operands if each.role >= DEF}
        pending += [(each.id, block) for each in operands if each.role < DEF]
    while pending:
        register, block = pending.pop()
        if home[register] is not block and register not in live_in[block]:
            live_in[block].add(register)
            for pred in block.preds:
                live_out[pred].add(register)
                pending.append((register, pred))
    return live_in, live_out


@pytest.mark.parametrize("shape", [shapes.branchy, shapes.nests])
def test_it_finds_what_a_walk_along_the_paths_finds(shape):
    unit = Unit(irnb.parse(shape(1500))["f"], target_named("x86_64"))
    run_rows(unit, BACK_END[: [row.name for row in BACK_END].index("allocate")])
    for found, expected in zip(liveness(unit.machine), by_paths(unit.machine), strict=True):
        assert {block: set(live) for block, live in found.items()} == expected
    assert len(unit.machine.is_float) > 1024


def test_a_register_set_behaves_as_a_set():
    a, b = {0, 64, 1023, 1024, 5000, 70_000}, {64, 1024, 1025, 70_001}
    ours, other = RegisterSet(a), RegisterSet(b)
    assert len(ours) == len(a) and [n for n in sorted(a | b) if n in ours] == sorted(a)
    assert sorted(ours.without(other)) == sorted(a - b)
    assert sorted(ours.shared_with(other)) == sorted(a & b)
