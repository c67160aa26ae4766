"""Descriptors built by hand: verifying them, and storing them."""

import json

import numpy as np
import pytest

import irnb
from irnb import gpu
from irnb.gpu import (
    BindingLayout,
    BindingSlot,
    BindingVisibility,
    BinOp,
    DataType,
    Dispatch,
    KernelBody,
    KernelDescriptor,
    KernelOp,
    KernelOpKind,
    LiteralValue,
    MemoryClass,
    run_all_with_stats,
    verify,
)
from tests.gpu.examples import KERNELS
from tests.gpu.generator import Generator

Kind = KernelOpKind
POOL = [LiteralValue.u32(0), LiteralValue.u32(7), LiteralValue.bool(True), LiteralValue.f32(0.5)]


def slot(**changes):
    fields = {"slot": 0, "element_type": DataType.U32, "element_count": None, "name": "out"}
    fields |= {"memory_class": MemoryClass.GLOBAL, "visibility": BindingVisibility.READ_WRITE}
    return BindingSlot(**fields | changes)


def body(*ops, children=()):
    return KernelBody([KernelOp(*op) for op in ops], list(children), POOL[:])


def kernel(top, slots=None, size=(1, 1, 1)):
    return KernelDescriptor("k", BindingLayout(slots or [slot()]), Dispatch(size), top)


def lit(pool, result):
    return Kind.LITERAL, [pool], result


def test_quick_start():
    desc = KernelDescriptor(
        id="store_seven",
        bindings=BindingLayout(slots=[slot()]),
        dispatch=Dispatch.new(64, 1, 1),
        body=KernelBody(
            ops=[
                KernelOp(kind=KernelOpKind.LITERAL, operands=[0], result=0),
                KernelOp(kind=KernelOpKind.LITERAL, operands=[1], result=1),
                KernelOp(kind=KernelOpKind.STORE_GLOBAL, operands=[0, 0, 1], result=None),
            ],
            child_bodies=[],
            literals=[LiteralValue.u32(0), LiteralValue.u32(7)],
        ),
    )
    optimized, stats = run_all_with_stats(desc)
    assert (stats.ops_before, stats.ops_after, stats.iterations, stats.converged) == (3, 3, 1, True)
    assert verify(optimized) == []
    assert gpu.run(optimized, {0: [1, 1]}).buffers["out"].tolist() == [7, 1]
    assert desc.dispatch == Dispatch(64) == Dispatch(workgroup_size=[64, 1, 1])


BROKEN = {
    "duplicate_result_id": kernel(body(lit(0, 0), lit(1, 0))),
    "dangling_reference": kernel(body((Kind.COPY, [9], 0))),
    "literal_out_of_range": kernel(body(lit(4, 0))),
    "child_out_of_range": kernel(body((Kind.BLOCK, [0]))),
    "literal_without_operand": kernel(body((Kind.LITERAL, [], 0))),
    "too_few_operands": kernel(body(lit(0, 0), (Kind.STORE_GLOBAL, [0, 0]))),
    "too_many_operands": kernel(body((Kind.BARRIER, [1]))),
    "use_before_definition": kernel(body((Kind.COPY, [1], 0), lit(0, 1))),
    "type_mismatch": kernel(body(lit(0, 0), lit(3, 1), (Kind.BIN_OP, [0, 1], 2, BinOp.ADD))),
    "unknown_slot": kernel(body(lit(0, 0), (Kind.LOAD_GLOBAL, [5, 0], 1))),
    "memory_class": kernel(body(lit(0, 0), (Kind.LOAD_SHARED, [0, 0], 1))),
    "visibility": kernel(
        body(lit(0, 0), (Kind.STORE_GLOBAL, [0, 0, 0])), [slot(visibility=BindingVisibility.READ_ONLY)]
    ),
    "duplicate_slot": kernel(body(), [slot(), slot(name="other")]),
    "binding": kernel(body(), [slot(memory_class=MemoryClass.SHARED)]),
    "workgroup_size": kernel(body(), size=(4, 0, 1)),
    "axis_out_of_range": kernel(body((Kind.WORKGROUP_ID, [3], 0))),
    "unknown_loop": kernel(body((Kind.LOOP_INDEX, [], 0, "i"))),
    "unknown_carrier": kernel(body((Kind.LOOP_CARRIER, [], 0, "sum"))),
    "unexpected_result": kernel(body((Kind.BARRIER, [], 0))),
    "malformed": kernel(body(lit(0, 0), (Kind.BIN_OP, [0, 0], 1))),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_each_violation_is_reported_once_and_nothing_runs(kind):
    broken = BROKEN[kind]
    assert [error.kind for error in verify(broken)] == [kind]
    assert gpu.run_all(broken) is broken and gpu.rewrites.dce(broken) is broken
    for use in (gpu.wgsl.emit_optimized, gpu.spirv.emit, gpu.ptx.emit, gpu.audit, gpu.simulate, gpu.lower):
        with pytest.raises(irnb.Error):
            use(broken)


def test_all_violations_come_at_once_with_their_places():
    child = body(lit(9, 0), (Kind.COPY, [7], 1), (Kind.COPY, [1], 2))
    errors = verify(kernel(body(lit(0, 0), lit(0, 0), (Kind.BLOCK, [0]), children=[child])))
    assert [(e.body_path, e.op_index) for e in errors] == [((), 1), ((0,), 0), ((0,), 1)]
    assert str(errors[2]).startswith("body.child_bodies[0].ops[1]: no value 7")


def test_ids_are_per_body():
    def arm(pool):
        return body(lit(pool, 5), (Kind.STORE_GLOBAL, [0, 0, 5]))

    ops = [lit(0, 0), lit(2, 1), (Kind.IF_THEN_ELSE, [1, 0, 1])]
    siblings = kernel(body(*ops, children=[arm(1), arm(0)]))
    assert gpu.run(gpu.run_all(siblings), {"out": [1]}).buffers["out"].tolist() == [7]
    reads_child = kernel(body(*ops, (Kind.COPY, [5], 6), children=[arm(1), arm(0)]))
    reads_later = kernel(body(*ops[1:], ops[0], children=[arm(1), body()]))
    assert [e.kind for each in (reads_child, reads_later) for e in verify(each)] == ["dangling_reference"] * 2


def test_a_body_that_holds_itself_is_refused():
    top = body((Kind.BLOCK, [0]), (Kind.BLOCK, [0]))
    top.child_bodies.append(top)
    assert [error.kind for error in verify(kernel(top))] == ["too_large"]


@pytest.mark.parametrize("junk", [None, "x", -1, 2.5, [None], [[1]], {}, (1, "a"), 10**30])
def test_junk_in_any_field_is_a_violation_or_harmless(junk):
    def parts(k):
        return k, k.bindings, k.bindings.slots[0], k.dispatch, k.body, *k.body.ops

    def sound():
        return kernel(body(lit(0, 0), (Kind.LOAD_GLOBAL, [0, 0], 1), (Kind.STORE_GLOBAL, [0, 0, 1])))

    refused = 0
    for position, part in enumerate(parts(sound())):
        for field in part.__match_args__:
            setattr(parts(broken := sound())[position], field, junk)
            refused += bool(verify(broken))
            assert verify(broken) or gpu.wgsl.emit_optimized(broken)
            assert str(broken)
    assert refused > 15


def test_literals_are_checked():
    assert LiteralValue.i32(-1).value == -1 and LiteralValue.u32(np.uint8(3)).value == 3
    assert LiteralValue.f32(0.0) != LiteralValue.f32(-0.0)
    for make, value in (
        (LiteralValue.u32, -1),
        (LiteralValue.i32, 2**31),
        (LiteralValue.u32, 1.5),
        (LiteralValue.f32, "1"),
    ):
        with pytest.raises(irnb.Error):
            make(value)


def test_json_gives_back_an_equal_descriptor():
    for each in (*(Generator(seed).kernel for seed in range(8)), BROKEN["dangling_reference"]):
        text = each.to_json()
        json.loads(text, parse_constant=pytest.fail)
        assert KernelDescriptor.from_json(text) == each


def test_version_1_of_the_json_still_opens():
    assert gpu.load(KERNELS / "reduce.v1.json") == gpu.load(KERNELS / "reduce.kernel")


def test_bad_json_is_named():
    text = gpu.load(KERNELS / "saxpy.kernel").to_json()
    for old, new, message in [
        ('"version": 1', '"version": 2', "has version 2"),
        ('"irnb.kernel"', '"other"', "is not a kernel"),
        ('"bin_op"', '"binop"', r"ops\[\d+\].kind must name a KernelOpKind"),
        ('"operands"', '"operand"', "unknown field 'operand'"),
        ('{"u32": 0}', '{"u32": -1}', "is not a literal"),
        ('"body"', "body", "<text>:1:.*not JSON"),
        ('"body": {', '"body": ' + "[" * 100_000, "nested too deep"),
    ]:
        with pytest.raises(irnb.Error, match=message):
            gpu.parse(text.replace(old, new))


@pytest.mark.parametrize(
    "key",
    """format version id bindings slots slot element_type memory_class visibility name dispatch workgroup_size
    body ops child_bodies literals kind operands detail""".split(),
)
def test_a_key_that_json_lacks_is_named(key):
    text = gpu.load(KERNELS / "saxpy.kernel").to_json()
    lacking = json.loads(text, object_hook=lambda record: {k: v for k, v in record.items() if k != key})
    with pytest.raises(irnb.Error) as caught:
        gpu.parse(json.dumps(lacking))
    assert all(each.message.endswith(f"{key} is missing") for each in caught.value.diagnostics)


@pytest.mark.parametrize(
    ("literal", "problem"), [('{"f32": 1e39}', "does not fit in f32"), ('{"u32": true}', "is not a literal")]
)
def test_a_literal_in_json_is_never_changed_to_fit(literal, problem):
    text = gpu.parse("kernel k() { let a = 7 }").to_json().replace('{"u32": 7}', literal)
    with pytest.raises(irnb.Error, match=problem):
        gpu.parse(text)
