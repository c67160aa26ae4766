import json

import numpy as np
import pytest

from irnb import gpu
from irnb.gpu import analyses
from tests.gpu.examples import NAMES, example, kernel_of
from tests.gpu.generator import Generator

PARAMS = "n: u32, x: in u32[], o: inout u32[]"
BUFFERS = {"n": 64, "x": np.zeros(1 << 15), "o": np.zeros(1 << 15)}


def both(kernel):
    return kernel, gpu.run_all(kernel)


@pytest.mark.parametrize(
    ("name", "store_pattern", "sectors", "ways"),
    [("naive", "strided", 32, None), ("tiled", "unit_stride", 4, 32), ("padded", "unit_stride", 4, 1)],
)
def test_transposes_are_predicted_as_they_are_measured(name, store_pattern, sectors, ways):
    case = example(f"transpose_{name}")
    for kernel in both(case.kernel):
        report, measured = gpu.audit(kernel), gpu.simulate(kernel, case.buffers, case.workgroups).accesses
        at = {(tuple(each.body_path), each.op_index): each for each in measured}
        for site in report.coalesce.sites:
            seen = at[tuple(site.body_path), site.op_index]
            assert (site.pattern, site.sectors_per_warp) == (seen.pattern, seen.sectors_per_warp)
        for site in report.bank_conflict.sites:
            assert site.way_count == at[tuple(site.body_path), site.op_index].way_count
        assert {(s.pattern, s.sectors_per_warp) for s in report.coalesce.sites if s.buffer == "b"} == {
            (store_pattern, sectors)
        }
        assert max((site.way_count for site in report.bank_conflict.sites), default=None) == ways
        pressing = [(each.category, each.line) for each in report.recommendations if each.priority < 3]
        assert (
            set(pressing)
            == {"naive": {("coalesce", 6)}, "tiled": {("bank_conflict", 12)}, "padded": set()}[name]
        )


@pytest.mark.parametrize(
    ("index", "size", "pattern", "sectors"),
    [
        ("i", "64", "unit_stride", 4),
        ("i + 1", "64", "unit_stride", 5),
        ("1023 - i", "64", "unit_stride", 4),
        ("i * 2", "64", "strided", 8),
        ("i << 5", "64", "strided", 32),
        ("i * n", "64", "strided", 32),
        ("(i + k * n) * 3 - i * 2", "64", "unit_stride", 4),
        ("workgroup_id.x", "64", "broadcast", 1),
        ("i % 64 * 64 + i / 64", "32", "strided", 32),
        ("i % n * n + i / n", "64", "strided", 32),
        ("i / n * n + i % n", "64", "unit_stride", 4),
        ("i / 4", "64", "unit_stride", 1),
        ("i ^ 5", "64", "unit_stride", 4),
        ("min(i, len(x) - 1)", "64", "unit_stride", 4),
        ("global_id.y * n + i", "16, 16", "unit_stride", 4),
        ("i * n + global_id.y", "16, 16", "strided", 16),
        ("local_id.x * local_id.x * 8", "32", "scattered", 32),
        ("at", "64", "unit_stride", 4),
    ],
)
def test_coalescing_is_predicted_through_shifts_and_parent_bodies(index, size, pattern, sectors):
    body = f"let i = global_id.x; var at = i\nfor k in 0..5 {{ if n > 0 {{ o[{index}] = 1 }}; at += n }}"
    for kernel in both(kernel_of(body, PARAMS, size)):
        for sites in (analyses.coalesce(kernel).sites, gpu.simulate(kernel, BUFFERS, 2).accesses):
            assert [(s.pattern, s.sectors_per_warp) for s in sites if s.kind == "store"] == [
                (pattern, sectors)
            ]


@pytest.mark.parametrize(
    ("index", "ways", "severity"),
    [
        ("t", 1, None),
        ("3", 1, None),
        ("t / 2", 1, None),
        ("t * 2", 2, "mild"),
        ("t * 24", 8, "severe"),
        ("t << 4", 16, "critical"),
        ("t * 33", 1, None),
        ("t % 32 * 32 + (t ^ k) % 32", 1, None),
    ],
)
def test_bank_conflicts(index, ways, severity):
    body = (
        f"shared s: u32[4096]; let t = local_id.x\nfor k in 0..5 {{ o[t] += s[{index}]; "
        f"barrier(); s[t] = k }}"
    )
    for kernel in both(kernel_of(body, PARAMS, "64")):
        site, seen = analyses.bank_conflict(kernel).sites[0], gpu.simulate(kernel, BUFFERS).accesses
        assert (site.way_count, site.severity) == (ways, severity)
        assert next(each.way_count for each in seen if each.shared) == ways


def test_what_ids_cannot_tell_is_unknown_and_idle_lanes_do_not_count():
    body = (
        "shared s: u32[2048]; let t = local_id.x; s[x[t]] = 1; s[t * n] = 1; "
        "if t < 4 && n > 0 { s[t * 32] = 1 }; o[x[t]] = 1"
    )
    kernel = kernel_of(body, PARAMS, "64")
    assert [site.way_count for site in analyses.bank_conflict(kernel).sites] == [None, None, 4]
    assert analyses.bank_conflict(kernel, bank_count=64).sites[-1].way_count == 2
    assert analyses.coalesce(kernel).sites[-1].pattern == "scattered"


def test_uniformity_follows_carriers_loops_and_returns():
    kernel = kernel_of(
        """var a = 0; var b = 0
        for i in 0..n { if i > a { barrier() }; if b > 0 { }; if local_id.x > 0 { b = 1 }; a += 1 }
        for j in local_id.x..9 { if j > 0 { } }
        if o[0] > 0 { barrier() }
        if local_id.y > 0 { }
        if global_id.x > n { return }
        barrier()""",
        PARAMS,
    )
    report = analyses.workgroup_uniform(kernel)
    levels = [
        " ".join(site.uniformity[:3] for site in sites)
        for sites in (report.branches, report.loops, report.barriers)
    ]
    assert levels == ["uni div div div unk uni div", "uni div", "uni unk div"]


def test_placement():
    kernel = kernel_of(
        "let i = global_id.x; o[i] = w[0] * x[i] + w[2] * x[i + 1] + p[i].x + p[i].z",
        "x: in f32[], w: in f32[3], p: inout vec4f[], o: out f32[]",
        "64",
    )
    tiles = {each.buffer: each for each in analyses.shared_mem_promote(kernel).candidates}
    assert (tiles["x"].tile_bytes, tiles["x"].estimated_speedup, tiles["p"].estimated_speedup) == (
        260,
        128 / 65,
        1,
    )
    assert [each.buffer for each in analyses.texture_promote(kernel).candidates] == ["x", "w"]
    assert [(each.buffer, each.bytes) for each in analyses.const_buffer_promote(kernel).candidates] == [
        ("w", 12)
    ]
    assert [
        (each.buffer, each.component_count) for each in analyses.layout_aos_to_soa(kernel).candidates
    ] == [("p", 4)]


def test_a_naive_matrix_product_is_told_to_tile():
    body = (
        "var sum = 0; for k in 0..n { sum += x[global_id.y * n + k] }; o[global_id.y * n + global_id.x] = sum"
    )
    first = gpu.audit_optimized(kernel_of(body, PARAMS, "32, 4")).recommendations[0]
    assert (first.category, first.estimated_speedup_upper_bound, first.line) == ("shared_mem_promote", 32, 2)


def test_vec_pack():
    kernel = kernel_of(
        """let i = x[global_id.x] << 2
        let a = x[i + 1] + x[i] + x[i + 2] + x[i + 3] + x[i + 4] + x[i + 9]
        let b = o[0]; o[i] = a; o[5] = b + o[1]""",
        PARAMS,
    )
    report = analyses.vec_pack(kernel)
    assert [[site.text for site in chain.sites] for chain in report.chains] == [
        ["x[i]", "x[i + 1]", "x[i + 2]", "x[i + 3]"]
    ]
    assert report.total_ops_eliminated == 3


def test_values_are_followed_into_children_and_not_across_siblings():
    kernel = kernel_of(
        "let a = x[0]\nlet unused = a * 3\nlet b = a + 1\nif b > 0 { o[a] = 1 + a; "
        "o[1] = a - 2 } else { o[2] = a - 2 }"
    )
    assert [site.line for site in analyses.dead_op(kernel).dead_ops] == [3]
    groups = [group for group in analyses.common_subexpr(kernel).groups if not group.trivial]
    assert [[site.text for site in group.sites] for group in groups] == [["a + 1", "1 + a"]]
    report = analyses.def_use(kernel)
    uses = [(use.body_path, use.operand_pos) for use in report.chains[1].uses]
    assert uses == [([], 0), ([], 0), ([0], 1), ([0], 1), ([0], 0), ([1], 0)]
    assert [chain.text for chain in report.dead_by_no_use] == ["a * 3"]


def test_the_audit_ranks_advice_from_all_eleven():
    kernel = kernel_of(
        """shared s: f32[1024]; let t = local_id.x
        let unused = (t + 9) * 2
        s[t * 32] = w[0] + w[1] + p[t].x + p[t].z
        if t > 0 { o[t * 32] = 1.0 }""",
        "w: in f32[2], p: in vec4f[], o: out f32[]",
        "32",
    )
    advice = gpu.audit(kernel).recommendations
    assert {each.category for each in advice} == set(analyses.__all__) and len(analyses.__all__) == 11
    assert [each.priority for each in advice] == sorted(each.priority for each in advice)
    assert (advice[0].category, advice[0].line) == ("bank_conflict", 4) and all(each.line for each in advice)
    left = {each.category for each in gpu.audit_optimized(kernel).recommendations}
    assert set(analyses.__all__) - left == {"dead_op", "def_use", "common_subexpr"}


def test_every_report_is_json():
    for kernel in (
        *(example(name).kernel for name in NAMES),
        *(Generator(seed).kernel for seed in range(10)),
    ):
        whole = json.loads(gpu.audit(kernel).to_json())
        for name in analyses.__all__ if kernel.id in NAMES else ():
            assert getattr(analyses, name)(kernel).to_dict() == whole[name]


@pytest.mark.parametrize(
    ("before", "ways"),
    [
        ("if local_id.x >= 2 { return }", 2),
        ("if local_id.x < 4 { } else { { return } }", 4),
        ("if n == 0 { if local_id.x >= 2 { return } }", 32),
        ("for k in 64..n { if local_id.x >= 2 { return } }", 32),
    ],
)
def test_threads_that_have_returned_are_idle(before, ways):
    kernel = kernel_of(f"shared s: u32[1024]; {before}; s[local_id.x * 32] = 1", PARAMS, "32")
    assert analyses.bank_conflict(kernel).sites[0].way_count == ways
    assert gpu.simulate(kernel, BUFFERS).accesses[-1].way_count == ways


def test_a_variable_may_bear_the_name_of_an_operator():
    kernel = kernel_of("var and = true; var sub = local_id.x; var y = 0; y = sub; if and { o[sub] = y }")
    assert [site.pattern for site in gpu.audit(kernel).coalesce.sites] == ["unit_stride"]


def test_a_slot_may_be_an_integer_of_numpy():
    kernel = kernel_of("o[0] = 1")
    kernel.bindings.slots[0].slot = np.int64(0)
    assert json.loads(analyses.coalesce(kernel).to_json())["sites"][0]["binding_slot"] == 0
