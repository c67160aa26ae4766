import random

import pytest

import irnb
from irnb import gpu
from tests.gpu.examples import KERNELS, NAMES, body_of, kernel_of
from tests.gpu.generator import GROUPS, Generator, differences


def value_of(expression, type_):
    kernel = kernel_of(f"o[0] = {expression}", f"o: out {type_}[1]", "1")
    values = [gpu.run(each).buffers["o"][0] for each in (kernel, gpu.parse(str(kernel)))]
    assert values[0] == values[1]
    return values[0]


@pytest.mark.parametrize(
    ("expression", "type_", "value"),
    [
        ("2 + 3 * 4 - 10 / 5 % 3", "u32", 12),
        ("20 - (4 - 3) - 2", "u32", 17),
        ("1 << 2 + 1 | 1", "u32", 9),
        ("select(6 & 1 == 0 && !false, 0x10, 0b11)", "u32", 16),
        ("-7 / 2", "i32", -3),
        ("-2147483648 >> 31", "i32", -1),
        ("i32(-(3u) > 5)", "i32", 1),
        ("u32(-1 < 0)", "u32", 1),
        ("1 / 2 + 1e1 + .25f", "f32", 10.75),
        ("max(sqrt(16), fma(2, 3, -1))", "f32", 5),
        ("f32(7 / 2)", "f32", 3),
        ("workgroup_size.x + len(o) + subgroup_size", "u32", 34),
    ],
)
def test_expressions(expression, type_, value):
    assert value_of(expression, type_) == value


def test_statements():
    kernel = kernel_of(
        """var total: u32 = 0  # a comment
        for i in 1..local_id.x { total += i; }
        if total == 0 { return } else if total < 5 { total <<= 4 }
        else { let total = total + 100; o[local_id.x] = total; return }
        o[local_id.x] = total"""
    )
    assert gpu.run(kernel, {"x": []}).buffers["o"].tolist() == [0, 0, 16, 48, 106, 110, 115, 121]


def test_printed_text_reads_back_with_the_same_behaviour():
    for seed in range(24):
        case = Generator(seed)
        kernel = gpu.run_all(case.kernel) if seed % 2 else case.kernel
        expected, got = (gpu.run(k, case.buffers, GROUPS).buffers for k in (kernel, gpu.parse(str(kernel))))
        assert not differences(got, expected), seed


def test_a_load_is_not_printed_after_a_store_that_follows_it():
    kernel = kernel_of("let a = o[0]\no[0] = 1\no[1] = a")
    for op in kernel.body.ops:
        op.name = ""
    assert body_of(kernel) == "let v1 = o[0]; o[0] = 1; o[1] = v1"


def test_all_mistakes_are_reported_at_their_places():
    with pytest.raises(irnb.Error) as caught:
        kernel_of(
            """let a = globl_id.x
o[a] = 1
x[0] = 1
if o[0] { o[1] = 0.5 }
let b = 1; b = 2
while b { }
o[0] = 4294967296
o[0] = sqr(2.0)
o[1 = 2
if true && atomic_add(o[0], 1) > 0 { }
o[0] = o"""
        )
    found = [(d.line, d.column, d.message, d.hint) for d in caught.value.diagnostics]
    assert found[0] == (2, 9, "unknown name globl_id", "did you mean global_id?")
    expected = [
        (4, "read-only"), (5, "must be bool"), (5, "must be u32"), (6, "cannot change"), (7, "no while"),
        (8, "does not fit"), (9, "unknown function"), (10, "expected ']'"),
        (11, "both sides"), (12, "is a buffer"),
    ]  # fmt: skip
    assert all(line == d[0] and text in d[2] for (line, text), d in zip(expected, found[1:], strict=True))


def test_damaged_text_gives_a_located_error_or_a_sound_kernel():
    rng, texts = random.Random(0), [(KERNELS / f"{name}.kernel").read_text() for name in NAMES]
    pieces = [
        *'{}()[]:.,=-+"\n',
        "",
        "..",
        " else ",
        "let ",
        "0",
        "1.5",
        "9" * 30,
        "in ",
        "\0",
        "é",
        "-1",
        "&&",
    ]
    for _ in range(400):
        text, at = rng.choice(texts), rng.random()
        cut = int(at * len(text))
        try:
            assert (
                gpu.verify(gpu.parse(text[:cut] + rng.choice(pieces) + text[cut + rng.randrange(6) :])) == []
            )
        except irnb.Error as error:
            assert error.diagnostics and all(each.location for each in error.diagnostics)


def test_deep_and_long_kernels():
    deep = kernel_of("if x[0] > 0 {\n" * 195 + "o[0] = 1" + "}" * 195)
    for use in (str, gpu.run_all, gpu.audit, gpu.wgsl.emit, gpu.spirv.emit, gpu.ptx.emit, gpu.lower):
        use(deep)
    assert gpu.parse(deep.to_json()) == deep
    assert gpu.simulate(deep, {"x": [1]}).buffers["o"][0] == 1
    assert value_of("abs(" * 195 + "1" + ")" * 195, "u32") == 1
    assert value_of(" + ".join(["1"] * 3000), "u32") == 3000
    for text in (
        "if true {" * 5000,
        "o[0] = " + "(" * 5000,
        "o[0] = " + "abs(" * 5000,
        "o[0] = " + "x[" * 5000,
    ):
        with pytest.raises(irnb.Error, match="nested more than 200"):
            kernel_of(text)


def test_odd_names_stay_names():
    kernel = gpu.parse(
        'kernel "a\\n*/ b"("fn main() {": out u32[1], größe: u32) '
        '{ let loop = größe\n"fn main() {"[0] = loop }'
    )
    assert gpu.parse(str(kernel)) == kernel
    assert gpu.run(kernel, {"größe": 3}, target="interp").buffers["fn main() {"][0] == 3
    for text in (gpu.wgsl.emit(kernel), gpu.ptx.emit(kernel)):
        assert text.isascii() and "*/" not in text and "main() {" not in text
