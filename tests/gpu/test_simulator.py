import itertools
import random

import numpy as np
import pytest

import irnb
from irnb import gpu
from tests.gpu.examples import KERNELS, NAMES, example, kernel_of


def simulate(body, groups=1, size="8", **options):
    return gpu.simulate(kernel_of(body, size=size), {"x": np.arange(4096)}, groups, **options)


@pytest.mark.parametrize("name", NAMES)
def test_the_examples_have_no_faults(name):
    case = example(name)
    seen = gpu.simulate(case.kernel, case.buffers, case.workgroups)
    assert (seen.races, seen.divergent_barriers) == ([], [])


def test_a_missing_barrier_is_a_race_that_names_both_lines():
    text = (KERNELS / "transpose_padded.kernel").read_text().replace("barrier()", "")
    case = example("transpose_padded")
    (race,) = gpu.simulate(gpu.parse(text), case.buffers, case.workgroups).races
    assert (race.buffer, race.kinds, [site.line for site in race.sites]) == (
        "tile",
        ["store", "load"],
        [7, 12],
    )
    assert race.same_workgroup and race.threads[0] != race.threads[1]


def test_a_barrier_orders_only_its_own_workgroup_even_in_a_large_dispatch():
    body = "if global_id.x == 0 { o[0] = 1 }; barrier(); if global_id.x == %d { o[1] = o[0] }"
    assert simulate(body % 7, 5000).races == []
    for reader in (8, 39_999):
        (race,) = simulate(body % reader, 5000).races
        assert (race.threads, race.index, race.same_workgroup) == ([0, reader], 0, False)


def test_races_are_found_exactly_when_a_comparison_of_all_pairs_finds_one():
    spellings = {"load": "let v = %s", "store": "%s = 1", "atomic": "atomic_add(%s, 1)"}
    verdicts = set()
    for seed in range(300):
        rng, lines, accesses, barriers = random.Random(seed), ["shared t: u32[4]"], [], 0
        for _ in range(rng.randint(2, 5)):
            kind, buffer, index = rng.choice([*spellings, "load"]), rng.choice("ot"), rng.randrange(2)
            threads = rng.sample(range(6), rng.choice([1, 1, 2]))
            condition = " || ".join(f"global_id.x == {t}" for t in threads)
            lines.append(f"if {condition} {{ {spellings[kind] % f'{buffer}[{index}]'} }}")
            accesses += [((buffer, index, t // 3 * (buffer == "t")), t, barriers, kind) for t in threads]
            if rng.random() < 0.4:
                lines.append("barrier()")
                barriers += 1
        expected = {
            a[0][0]
            for a, b in itertools.combinations(accesses, 2)
            if a[0] == b[0]
            and a[1] != b[1]
            and (a[1] // 3 != b[1] // 3 or a[2] == b[2])
            and (a[3] != b[3] or a[3] == "store")
        }
        assert {race.buffer for race in simulate("\n".join(lines), 2, "3").races} == expected, seed
        verdicts.add(len(expected))
    assert verdicts == {0, 1, 2}


@pytest.mark.parametrize(
    ("body", "arrived"),
    [
        ("if local_id.x < 3 { barrier() }", [3]),
        ("if local_id.x == 0 { return }; barrier()", [7]),
        ("for i in 0..local_id.x / 4 + 1 { barrier() }", [4]),
        ("if workgroup_id.x == 1 { barrier() }", []),
        ("if local_id.x < 100 { barrier() }", []),
    ],
)
def test_barriers_under_divergence(body, arrived):
    assert [each.arrived for each in simulate(body, 2).divergent_barriers] == arrived


def test_atomics_take_turns():
    seen = simulate("shared t: u32[2]; o[local_id.x] = atomic_add(t[local_id.x % 2], local_id.x + 1)")
    assert seen.buffers["o"].tolist() == [0, 0, 1, 2, 4, 6, 9, 12]
    seen = simulate(
        "shared t: u32[1]; o[local_id.x] = atomic_compare_exchange(t[0], local_id.x / 2, local_id.x + 1)"
    )
    assert seen.buffers["o"].tolist() == [0, 1, 1, 3, 3, 3, 3, 7]


def test_accesses_out_of_range_are_harmless_and_counted():
    seen = simulate("o[local_id.x + 6] = x[i32(local_id.x) - 1] + 9")
    assert seen.buffers["o"].tolist() == [0] * 6 + [9, 9]
    assert [access.out_of_range for access in seen.accesses] == [1, 6]


def test_limits():
    with pytest.raises(irnb.Trap, match="budget"):
        simulate("for i in 0..4000000000 { o[0] = i }", max_instructions=10**6)
    with pytest.raises(irnb.Error, match="max_memory"):
        simulate("shared t: u32[1000000000]; t[0] = 1")


def test_inputs_are_checked_and_never_written():
    kernel, given = kernel_of("o[local_id.x] = 1"), np.zeros((2, 4), np.uint32)
    assert gpu.run(kernel, {"o": given, "x": [1]}).buffers["o"].tolist() == [[1] * 4] * 2 and not given.any()
    for buffers, groups, message in [
        ({}, 1, "nothing is given for x"),
        ({"x": [-1]}, 1, "cannot hold -1"),
        ({"x": [0.5]}, 1, "cannot hold 0.5"),
        ({"x": "abc"}, 1, "must be given numbers"),
        ({"x": [[1], [1, 2]]}, 1, "must be given numbers"),
        ({"x": [1], "o": [1]}, 1, "holds 8 numbers"),
        ({"x": [1], "oo": [1]}, 1, "did you mean o"),
        ([[1]], 1, "is a dict"),
        ({"x": [1]}, -1, "whole number"),
        ({"x": [1]}, (1, 1, 1, 1), "up to three"),
        ({"x": [1]}, (2**20, 2**20), "at most"),
    ]:
        with pytest.raises(irnb.Error, match=message):
            gpu.run(kernel, buffers, groups)


def test_a_dispatch_that_cannot_fit_the_budget_is_not_started(monkeypatch):
    monkeypatch.delattr("irnb.gpu.simulator.lockstep.Machine._start")
    with pytest.raises(irnb.Trap, match="budget of 2,000,000,000"):
        gpu.simulate(gpu.parse("kernel k(x: u32[1]) workgroup(1) { x[0] = 1 }"), {}, (65535, 16384))
