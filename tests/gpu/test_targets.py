"""Lowering and the emitters, against NumPy and the simulator."""

import itertools
import subprocess

import numpy as np
import pytest

import irnb
from irnb import gpu
from irnb.gpu import BinOp
from irnb.gpu.arithmetic import BOOL, F32, PRIMITIVES, U32
from irnb.gpu.emitters import ptxas
from irnb.gpu.text.words import MARKS
from tests.gpu.examples import NAMES, example, kernel_of
from tests.gpu.generator import EDGES, GROUPS, Generator, check_targets, differences
from tests.gpu.ptx_machine import run_ptx
from tests.support import TARGETS, missing, tool

SHADERS = ("wgsl", "spirv")
EVERYWHERE = (*TARGETS, *SHADERS, "ptx")


@pytest.fixture
def run(request, target):
    """Runs a kernel on `target`, and gives its buffers."""

    def on_target(kernel, buffers=None, groups=1):
        if target != "ptx":
            return gpu.run(kernel, buffers, groups, target=target).buffers
        arrays = gpu.run(kernel, buffers, 0).buffers
        run_ptx(
            gpu.ptx.emit(kernel), arrays.values(), (groups, 1, 1) if isinstance(groups, int) else (*groups, 1)
        )
        return arrays

    if target in SHADERS:
        request.getfixturevalue("wgpu")
    return on_target


@pytest.mark.parametrize("target", ["simulator", *TARGETS, *SHADERS])
@pytest.mark.parametrize("name", NAMES)
def test_the_examples_match_numpy(name, run):
    case = example(name)
    for kernel in (case.kernel, gpu.run_all(case.kernel)):
        got = run(kernel, case.buffers, case.workgroups)[case.output]
        np.testing.assert_allclose(got, case.expected, rtol=1e-5 if name in ("saxpy", "matmul") else 0)


@pytest.mark.parametrize("target", EVERYWHERE)
@pytest.mark.parametrize("type_", EDGES)
def test_every_op_on_edge_values_that_are_known_only_at_run_time(type_, target, run):
    shader_floats = target in SHADERS and type_ is F32
    edges = [0.5, -1.5, 2.5, 3.5, -0.25, 7.0] if shader_floats else EDGES[type_]
    texts = [f"{cast}(a)" for cast in EDGES] + ["fma(a, b, 1.0)"] * (type_ is F32)
    for op in (op for op, row in PRIMITIVES.items() if type_ in row):
        operands = ["a", "b"] if isinstance(op, BinOp) else ["", "a"]
        texts.append(
            MARKS[op].join(operands) if op in MARKS else f"{op}({', '.join(filter(None, operands))})"
        )
    pairs, stored = list(itertools.product(edges, edges)), F32 if type_ is F32 else U32
    lines = [f"o[i * {len(texts)} + {n}] = {stored}({text})" for n, text in enumerate(texts)]
    element = "vec2" + (U32 if type_ is BOOL else type_)[0]
    head = f"let i = global_id.x; let a = {type_}(x[i].x); let b = {type_}(x[i].y)\n"
    kernel = kernel_of(
        head + "\n".join(lines), f"x: in {element}[], o: out {stored}[{len(pairs) * len(texts)}]", len(edges)
    )
    expected = gpu.run(kernel, {"x": pairs}, len(edges)).buffers
    assert not differences(run(kernel, {"x": pairs}, len(edges)), expected, 1e-4 * shader_floats)


@pytest.mark.parametrize("target", EVERYWHERE)
def test_guards(run):
    kernel = kernel_of(
        """shared s: u32[4]
        let t = local_id.x
        fresh[global_id.x] = s[t % 4]
        barrier()
        s[t + 2] = t + 1
        barrier()
        o[t] = s[t] + atomic_add(s[t + 4], 1) + k[t + 1] + (t << 40) / 0
        whole[t] = i32(x[t])
        natural[t] = u32(x[t])""",
        "x: in f32[], k: uniform u32[5], o: out u32[8], fresh: out u32[8], "
        "whole: out i32[8], natural: out u32[8]",
    )
    got = run(kernel, {"x": [1e20, -1e20, np.nan, np.inf, -1.5, 2.0**31], "k": [10, 20, 30, 40, 50]})
    assert got["o"].tolist() == [n + (t << 8) for t, n in enumerate([20, 30, 41, 52, 0, 0, 0, 0])]
    assert got["whole"].tolist() == [2**31 - 1, -(2**31), 0, 2**31 - 1, -1, 2**31 - 1, 0, 0]
    assert got["natural"].tolist() == [2**32 - 1, 0, 0, 2**32 - 1, 0, 2**31, 0, 0]
    assert not got["fresh"].any()


@pytest.mark.parametrize("target", EVERYWHERE)
def test_returns_and_barriers_in_loops_and_branches(run):
    kernel = kernel_of(
        """shared s: u32[8]
        let t = local_id.x
        var odd = t % 2 == 1
        if workgroup_id.x == 2 { return }
        for i in 0..workgroup_id.x + 3 {
          s[t] += t + i
          if i != 1 { barrier(); let next = s[(t + 1) % 8]; barrier(); s[t] = next } else { odd = !odd }
        }
        for i in 0..4 { if i == t { return }; o[global_id.x] += s[t] }
        if odd { o[global_id.x] += 1000; return } else { return }
        o[0] = 99""",
        "o: inout u32[32]",
    )
    reference = gpu.simulate(kernel, {}, 4)
    assert not reference.races and not differences(run(kernel, {}, 4), reference.buffers)


@pytest.mark.parametrize("target", EVERYWHERE)
def test_compare_exchange(target, run):
    kernel = kernel_of(
        "let t = local_id.x; old[t] = atomic_compare_exchange(o[t], 3, 4)",
        "o: inout i32[2], old: out i32[2]",
        "2",
    )
    if target == "spirv":
        with pytest.raises(irnb.Error, match="result of a compare-exchange"):
            run(kernel, {"o": [3, -5]})
    else:
        assert [each.tolist() for each in run(kernel, {"o": [3, -5]}).values()] == [[4, -5], [3, -5]]


@pytest.mark.parametrize("seed", range(8))
def test_random_kernels_agree_on_both_cpus(seed):
    check_targets(seed, TARGETS)


@pytest.mark.parametrize("seed", range(12))
def test_random_kernels_agree_on_wgpu(seed, wgpu):
    check_targets(seed, SHADERS, tolerance=1e-4)


@pytest.mark.parametrize("target", ["ptx"])
def test_random_kernels_agree_on_a_model_of_ptx(run):
    for seed in range(10):
        case = Generator(seed, race_free=True)
        assert not differences(
            run(case.kernel, case.buffers, GROUPS), gpu.run(case.kernel, case.buffers, GROUPS).buffers
        ), seed


def samples(count):
    return [
        *(example(name).kernel for name in NAMES),
        *(Generator(seed).kernel for seed in range(count)),
        kernel_of("", ""),
    ]


def test_spirv_is_valid():
    command = [tool("spirv-val"), "--target-env", "vulkan1.1", "-"]
    for n, kernel in enumerate(samples(20)):
        code = (gpu.spirv.emit_optimized if n % 2 else gpu.spirv.emit)(kernel)
        done = subprocess.run(command, input=code, capture_output=True)
        assert done.returncode == 0, (kernel.id, done.stderr)


def test_ptx_assembles():
    if ptxas.find() is None:
        missing("ptxas")
    for n, kernel in enumerate(samples(4)):
        assert ptxas.assemble((gpu.ptx.emit_optimized if n % 2 else gpu.ptx.emit)(kernel)).registers > 0
    assert gpu.ptx.audit_optimized(example("matmul").kernel).registers > 8
    with pytest.raises(irnb.Error, match="ptxas refused"):
        ptxas.assemble(gpu.ptx.emit(example("saxpy").kernel).replace("add.rn.f32", "add.rn.u32"))


def test_lowering_gives_an_ordinary_module():
    module = irnb.parse(str(gpu.lower(example("reduce").kernel)))
    x, sums = np.arange(128, dtype=np.int32), np.zeros(2, np.int32)
    irnb.run(module, "kernel", x, 128, sums, 2, 2, 1, 1)
    assert sums.tolist() == [2016, 6112]


def test_each_emitter_audits_its_own_limits():
    kernel = kernel_of("shared s: u32[8000]; s[local_id.x] = 1; if o[0] > 0 { barrier() }", size="200")

    def exceeded(report):
        return [limit.name for limit in report.limits if limit.used > limit.allowed]

    assert exceeded(gpu.wgsl.audit(kernel)) == ["bytes of workgroup memory"]
    assert len(exceeded(gpu.spirv.audit(kernel))) == 3
    assert [each.category for each in gpu.wgsl.audit(kernel).recommendations] == ["barrier", "limit"]
    assert [each.category for each in gpu.ptx.audit(kernel).recommendations] == ["occupancy"]


def test_register_use():
    loads = "".join(f"let a{n} = x[{n}]\n" for n in range(80))
    kernel = kernel_of(loads + "o[0] = (" + " + ".join(f"a{n}" for n in range(80)) + ") * 0")
    report = gpu.spirv.audit(kernel)
    assert 80 <= report.live_values <= 83 and "registers" in report.to_json()
    assert gpu.spirv.audit_optimized(kernel).live_values == 0


def test_wgpu_failures_are_errors_and_the_next_run_works(wgpu):
    counting = kernel_of("for i in 0..x[0] { o[local_id.x] += 1 }")
    with pytest.raises(irnb.Error, match="wgpu refused"):
        gpu.run(kernel_of("", size="4096"), {"x": [1]}, target="wgsl")
    with pytest.raises(irnb.Error, match="x is empty"):
        gpu.run(counting, {"x": []}, target="wgsl")
    with pytest.raises(irnb.Trap, match="seconds"):
        gpu.run(
            kernel_of("for i in 0..60000 { atomic_add(o[0], 1) }"),
            {"x": [1]},
            60000,
            target="wgsl",
            max_seconds=0.2,
        )
    assert gpu.run(counting, {"x": [500]}, target="wgsl").buffers["o"][0] == 500
    if "llvmpipe" in wgpu:
        with pytest.raises(irnb.Error, match="silently stops"):
            gpu.run(kernel_of("for i in 0..x[0] { }"), {"x": [70_000]}, target="wgsl")
