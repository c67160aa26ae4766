import copy
import itertools
import math

import numpy as np
import pytest

import irnb
from irnb import gpu
from irnb.gpu import BinOp, UnOp, lanes, rewrites
from irnb.gpu import KernelOpKind as Kind
from irnb.gpu.arithmetic import BOOL, F32, I32, PRIMITIVES, U32, fold
from irnb.gpu.rewrites.algebra import rule_file
from irnb.gpu.rewrites.pipeline import PASSES, PIPELINE
from irnb.gpu.text.words import MARKS
from irnb.gpu.tree import Node, literal_node
from irnb.gpu.typecheck import type_of
from tests.gpu.examples import body_of, kernel_of
from tests.gpu.generator import EDGES, Generator, check_passes, differences, literal

PARAMS = "o: inout u32[8], x: in u32[], y: inout u32[], f: inout f32[8], s: inout i32[8]"


def test_the_steps_are_in_order():
    assert " ".join(run.__name__ for run, _ in PIPELINE) == (
        "strength_reduce const_fold identity_elim branch_collapse loop_unroll licm load_forwarding dce "
        "dead_store dce canonicalize cse drop_unused_bindings drop_unused_literals drop_unused_child_bodies"
    )


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("strength_reduce", "o[x[0] * 8] = x[1] / 4 + x[2] % 16", "o[x[0] << 3] = (x[1] >> 2) + (x[2] & 15)"),
        ("strength_reduce", "s[0] = s[1] / 2 + s[2] % 2", None),
        ("const_fold", "o[7 / 0] = 1 << 33; f[0] = fma(2, 3, 1)", "o[7] = 2; f[0] = 7.0"),
        ("const_fold", "o[0] = u32(1e+20); f[0] = fma(inf, 0.0, 1.0)", None),
        ("identity_elim", "o[x[0] * 1 + 0] = select(true, x[1] * 0, 5)", "o[x[0]] = 0"),
        ("identity_elim", "f[0] = f[1] * 0.0 + 0.0", None),
        ("branch_collapse", "if false { o[0] = 1 } else { o[1] = 2 }", "o[1] = 2"),
        ("loop_unroll", "for i in 2..4 { o[i] = 1 }; for i in 4..2 { o[i] = 1 }", "o[2] = 1; o[3] = 1"),
        ("loop_unroll", "for i in 0..5 {; o[i] = 1; }", None),
        (
            "licm",
            "for i in 0..9 { for j in 0..9 { let a = x[0] / 3; let b = a + i; o[j] = b } }",
            "let a = x[0] / 3; for i in 0..9 {; let b = a + i; for j in 0..9 {; o[j] = b; }; }",
        ),
        ("licm", "var a = 0; for i in 0..9 {; a = a + o[0]; o[i] = a; }", None),
        ("load_forwarding", "o[1] = 5; o[2] = 6; o[3] = o[1]", "o[1] = 5; o[2] = 6; o[3] = 5"),
        ("load_forwarding", "y[9] = 5; o[0] = y[9]", "y[9] = 5; o[0] = select(9 < len(y), 5, 0)"),
        (
            "load_forwarding",
            "let a = x[0]; barrier(); if a > 0 { o[0] = x[0] }",
            "let a = x[0]; barrier(); if a > 0 {; o[0] = a; }",
        ),
        ("load_forwarding", "o[1] = 5; barrier(); y[0] = o[1]", None),
        ("load_forwarding", "o[1] = 5; o[local_id.x] = 6; y[0] = o[1]", None),
        ("load_forwarding", "shared t: u32[1]; t[0] = 5; atomic_add(t[0], 1); o[0] = t[0]", None),
        ("load_forwarding", "o[1] = 5; for i in 0..9 {; y[i] = o[1]; o[1] = i; }", None),
        ("dce", "var a = 0; for i in 0..9 { a += x[i] }; atomic_add(o[0], 1)", "atomic_add(o[0], 1)"),
        ("dead_store", "o[0] = 1; y[0] = o[1]; o[0] = 2", "y[0] = o[1]; o[0] = 2"),
        ("dead_store", "o[0] = 1; if x[0] > 0 {; return; }; o[0] = 2", None),
        ("dead_store", "o[0] = 1; y[0] = o[local_id.x]; o[0] = 2", None),
        (
            "canonicalize",
            "let a = x[0]; o[0] = 3 * a; o[1] = 3 - a",
            "let a = x[0]; o[0] = a * 3; o[1] = 3 - a",
        ),
        (
            "cse",
            "let a = x[0]; let b = a + 1; if a > 0 { o[0] = 1 + a }",
            "let a = x[0]; let b = a + 1; if a > 0 {; o[0] = b; }",
        ),
        ("drop_unused_bindings", "shared t: u32[4]; o[0] = 1", "o[0] = 1"),
    ],
)
def test_each_pass(name, before, after):
    result = getattr(rewrites, name)(kernel_of(before, PARAMS))
    assert body_of(rewrites.dce(result)) == (after or before)
    assert len(result.bindings.slots) >= 5


def test_the_last_passes_drop_what_the_others_left():
    kernel = rewrites.dce(rewrites.branch_collapse(kernel_of("if true { o[0] = 0 }")))
    assert (len(kernel.body.literals), len(kernel.body.child_bodies)) == (2, 1)
    kernel = rewrites.drop_unused_child_bodies(rewrites.drop_unused_literals(kernel))
    assert (kernel.body.literals, kernel.body.child_bodies) == ([gpu.LiteralValue.u32(0)], [])


def test_rounds_stop_at_a_fixed_point_or_at_four():
    def chain(links):
        return kernel_of(
            "o[0] = 1\n" + "".join(f"if o[{n}] == 1 {{ o[{n + 1}] = 1 }}\n" for n in range(links))
        )

    optimized, stats = gpu.run_all_with_stats(chain(1))
    assert (body_of(optimized), stats.iterations, stats.converged) == ("o[0] = 1; o[1] = 1", 3, True)
    assert (stats.ops_before, stats.ops_after, stats.literals_after) == (chain(1).size(), 4, 2)
    optimized, stats = gpu.run_all_with_stats(chain(7))
    assert (stats.iterations, stats.converged) == (4, False)
    assert str(gpu.trace(chain(7)).module) == str(optimized)


def test_nested_loops_do_not_unroll_without_end():
    kernel = kernel_of("for i in 0..4 {" * 20 + "atomic_add(o[i], 1)" + "}" * 20)
    assert rewrites.loop_unroll(kernel).size() < 5000


def test_a_trace_gives_reasons():
    (step,) = gpu.trace(kernel_of("o[0] = x[0] * 4"), "strength_reduce").steps
    assert [(change.subject, change.reason) for change in step.changes] == [("x[0] * 4", "mul_pow2")]
    with pytest.raises(irnb.Error, match="did you mean licm"):
        gpu.trace(step.module, ["lcim"])


@pytest.mark.parametrize("first", [0, 250])
def test_random_kernels_verify_and_keep_their_buffers_after_each_pass(first):
    changed = set().union(*(check_passes(first + n, small=n >= 10) for n in range(250)))
    assert changed == set(PASSES)


def test_passes_are_idempotent_and_leave_their_input_alone():
    for seed in range(8):
        kernel = Generator(seed).kernel
        for run, _ in PIPELINE:
            before, apply = copy.deepcopy(kernel), getattr(rewrites, run.__name__)
            after = apply(kernel)
            assert kernel == before and apply(after) is after, (seed, run.__name__)
            kernel = after


def matrix():
    for op, row in PRIMITIVES.items():
        yield from (
            (Kind.BIN_OP, op, [t, t]) if isinstance(op, BinOp) else (Kind.UN_OP, op, [t]) for t in row
        )
    yield from ((Kind.CAST, target, [source]) for source in EDGES for target in EDGES)
    yield Kind.FMA, None, [F32] * 3


def test_the_folder_and_the_simulator_agree_on_the_whole_matrix():
    assert (len(BinOp), len(UnOp), len(PRIMITIVES)) == (22, 15, 37)
    for kind, detail, types in matrix():
        cases = [
            [literal_node(t, literal(t, value).bits) for t, value in zip(types, values, strict=True)]
            for values in itertools.product(*(EDGES[t] for t in types))
        ]
        node = Node(kind, cases[0], detail=detail)
        node.type = type_of(node)
        with np.errstate(all="ignore"):
            got = lanes.compute(
                node,
                [np.concatenate(list(map(lanes.literal, column))) for column in zip(*cases, strict=True)],
            )
        folded = [fold(Node(kind, args, node.type, detail)).value for args in cases]
        wide = np.uint32 if node.type is BOOL else got.dtype
        assert not differences({"": got.astype(wide)}, {"": np.array(folded, wide)}), (detail, types)


@pytest.mark.parametrize(
    ("expression", "type_", "value"),
    [
        ("7 / 0", U32, 7),
        ("7 % 0", U32, 0),
        ("-7 / 0", I32, -7),
        ("-2147483648 / -1", I32, -(2**31)),
        ("-2147483648 % -1", I32, 0),
        ("-7 % 2", I32, -1),
        ("1 << 32", U32, 1),
        ("-8 >> 33", I32, -4),
        ("round(2.5)", F32, 2),
        ("round(3.5)", F32, 4),
        ("min(nan, 1.0)", F32, 1),
        ("1.0 / -0.0", F32, -math.inf),
        ("u32(-1.5)", U32, 0),
        ("i32(nan)", I32, 0),
        ("i32(1e20)", I32, 2**31 - 1),
        ("reverse_bits(1)", U32, 2**31),
        ("ctz(0) + clz(1)", U32, 63),
        ("-7.5 % 2.0", F32, -1.5),
        ("fma(1.00000011920928955, 1.00000011920928955, -1.0000002384185791)", F32, 2.0**-46),
        (
            "fma(1.000244140625, 1.000244140625, 1e-30)",
            F32,
            1 + 2.0**-11 + 2.0**-23,
        ),  # twice rounded, it loses the last
    ],
)
def test_edge_semantics(expression, type_, value):
    kernel = kernel_of(f"o[0] = {expression}", f"o: out {type_}[1]", "1")
    for each, target in itertools.product((kernel, gpu.run_all(kernel)), ("simulator", "interp")):
        assert gpu.run(each, target=target).buffers["o"][0] == value


def test_every_rule_fires_and_holds_on_the_edge_values():
    fired = set()
    for type_, edges in EDGES.items():
        spelled = [str(value).lower() + "i" * (type_ is I32) for value in edges]
        pairs = [("a", "a"), *(("a", c) for c in spelled), (spelled[0], "a")]
        ops = [op for op in BinOp if type_ in PRIMITIVES[op]]
        texts = [f"{a} {MARKS[op]} {b}" if op in MARKS else f"{op}({a}, {b})" for op in ops for a, b in pairs]
        texts += ["select(true, a, b)", "select(false, a, b)", "select(a == b, a, a)"]
        texts += ["b + (a - b)", "a + b - b", "-(-a)"] * (type_ is not BOOL)
        stored = F32 if type_ is F32 else U32
        lines = [f"o[{n * len(edges)} + i] = {stored}({text})" for n, text in enumerate(texts)]
        head = f"let i = local_id.x; let a = {type_}(x[i]); let b = {type_}(x[i / 2])\n"
        kernel = kernel_of(
            head + "\n".join(lines),
            f"o: out {stored}[{len(texts) * len(edges)}], x: in {U32 if type_ is BOOL else type_}[]",
            len(edges),
        )
        trace = gpu.trace(kernel, "identity_elim, strength_reduce")
        fired |= {change.reason for step in trace.steps for change in step.changes}
        assert not differences(*(gpu.run(each, {"x": edges}).buffers for each in (trace.module, kernel)))
    assert fired >= {rule.name for name in ("identities", "strength") for rule in rule_file(name).rules}


def test_new_ids_stay_within_32_bits():
    kernel = kernel_of("o[local_id.x] = x[0] * 8")
    product, store = kernel.body.ops[-2:]
    product.result = store.operands[-1] = 2**32 - 1
    assert body_of(gpu.run_all(kernel)) == "o[local_id.x] = x[0] << 3"


def test_an_unsound_kernel_is_still_counted():
    kernel = kernel_of("o[0] = 1")
    kernel.body.ops[-1].operands[-1] = 99
    same, stats = gpu.run_all_with_stats(kernel)
    assert same is kernel
    assert (stats.ops_before, stats.ops_after, stats.bindings_after, stats.iterations) == (3, 3, 2, 0)
