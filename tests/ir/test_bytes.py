"""Fields of bytes: a model on strings against the interpreter, the folder, the rules and each target."""

import random
import re
from dataclasses import dataclass

import numpy as np
import pytest

import irnb
from irnb.ir.semantics.meaning import HIGH
from irnb.ir.types import byte_type
from irnb.ir.values import Const, Poison
from irnb.runtime.interpreter import Interpreter
from irnb.runtime.process import Limits
from tests.support import TARGETS, opcodes

# In the model a value is a string of 0, 1 and P, with bit 0 first.


def as_type(bits, type_):
    return "P" * len(bits) if "P" in bits and type_[0] != "b" else bits


def extract(whole, type_, offset):
    width = int(type_[1:])
    return as_type(whole[offset : offset + width] if offset + width <= len(whole) else "P" * width, type_)


def insert(whole, field, offset):
    fits = offset + len(field) <= len(whole)
    return whole[:offset] + field + whole[offset + len(field) :] if fits else "P" * len(whole)


def refines(bits, model):
    return all(wanted in (bit, "P") for bit, wanted in zip(bits, model, strict=True))


def number(bits, of="1"):
    return sum(1 << n for n, bit in enumerate(bits) if bit == of)


def spell(raw, width):
    return "".join("P" if raw >> HIGH + n & 1 else str(raw >> n & 1) for n in range(width))


def random_bits(rng, type_, poison):
    bits = [rng.choice("01") for _ in range(int(type_[1:]))]
    if type_[0] == "f":
        bits[-2] = "0"  # not a NaN, whose payload may change
    for _ in range(rng.randrange(3) * poison):
        bits[rng.randrange(len(bits))] = "P"
    return as_type("".join(bits), type_)


@dataclass
class Case:
    whole: str
    type: str
    offset: int
    field: str | None  # what is inserted, if anything is

    @property
    def result(self):
        return (
            extract(self.whole, self.type, self.offset)
            if self.field is None
            else insert(self.whole, self.field, self.offset)
        )

    def text(self, whole, field, offset):
        if self.field is None:
            return f"{self.type} = bitextract {whole}, {offset}"
        return f"b{len(self.whole)} = bitinsert {whole}, {field}, {offset}"


def cases(width, poison):
    """Up to 16 bits, every field at every offset and one more. Beyond, a sample."""
    rng = random.Random(width)
    shapes = [
        (f"{kind}{n}", at)
        for kind in "ib"
        for n in range(1, min(width + 1, 64) + 1)
        for at in range(width - n + 2)
    ]
    if width > 16:
        shapes = (
            rng.sample(shapes, 60)
            + [("f32", at) for at in (0, 1, width - 32)]
            + [("f64", 0), (f"i{width}", 0)]
        )
    return [
        Case(random_bits(rng, f"b{width}", poison), type_, offset, field)
        for type_, offset in [*shapes, ("i1", 2**32 - 1), ("i8", 256)]
        if offset >= 0
        for field in (None, random_bits(rng, type_, poison))
    ]


def batch(chosen, run_time):
    """`f(in, out)` takes three words for each case, and writes one."""
    lines = []
    for n, case in enumerate(chosen):
        loads = [
            ("w", f"b{len(case.whole)}"),
            ("f", case.type * (case.field is not None)),
            ("o", "i32" * run_time),
        ]
        for k, (name, type_) in enumerate(loads):
            lines += [
                f"%p{name}{n} = ptradd %in, {24 * n + 8 * k}",
                f"%{name}{n}: {type_} = load %p{name}{n}",
            ] * bool(type_)
        lines.append(f"%r{n}: " + case.text(f"%w{n}", f"%f{n}", f"%o{n}" if run_time else case.offset))
        lines += [f"%q{n} = ptradd %out, {8 * n}", f"store %q{n}, %r{n}"]
    words = [word for case in chosen for word in (case.whole, case.field or "0", spell(case.offset, 32))]
    return irnb.parse("func @f(%in: ptr, %out: ptr) {\n" + "\n".join(lines) + "\nret\n}"), words


def interpret(module, words, widths):
    machine = Interpreter(module, Limits())
    inputs, outputs = machine.allocate(8 * len(words)), machine.allocate(8 * len(widths))
    for n, bits in enumerate(words):
        machine.store(inputs + 8 * n, byte_type(64), number(bits) | number(bits, "P") << HIGH)
    machine.call("f", [inputs, outputs])
    return [spell(machine.load(outputs + 8 * n, byte_type(width)), width) for n, width in enumerate(widths)]


def execute(module, words, widths, target):
    out = np.zeros(len(widths), np.uint64)
    irnb.run(module, "f", np.array([number(bits) for bits in words], np.uint64), out, target=target)
    return [spell(raw, width) for raw, width in zip(out.tolist(), widths, strict=True)]


@pytest.mark.parametrize("run_time", [False, True], ids=["constant", "run-time"])
@pytest.mark.parametrize("width", [8, 16, 32, 64, 21, 45])
def test_the_interpreter_and_both_targets_agree_with_the_model(width, run_time):
    chosen = cases(width, poison=True)
    (module, words), expected = batch(chosen, run_time), [case.result for case in chosen]
    assert interpret(module, words, list(map(len, expected))) == expected
    defined = cases(width, poison=False)  # the same shapes, in which every bit counts
    module, words = batch(defined, run_time)
    for target in TARGETS:
        results = execute(module, words, [len(case.result) for case in defined], target)
        assert [
            case for case, bits in zip(defined, results, strict=True) if not refines(bits, case.result)
        ] == []


@pytest.mark.parametrize("width", [8, 16, 32, 64])
def test_the_folder_agrees_with_the_model(width):
    chosen, lines = (
        [case for case in cases(width, poison=False) if case.type[0] != "f" or case.field is None],
        [],
    )
    for n, case in enumerate(chosen):
        text = case.text(
            f"b{width} {number(case.whole)}", f"{case.type} {number(case.field or '')}", case.offset
        )
        lines += [f"%r{n}: {text}", f"store %out, %r{n}"]
    folded = irnb.optimize(irnb.parse("func @f(%out: ptr) {\n" + "\n".join(lines) + "\nret\n}"), "fold")
    stored = [instr.args[1] for instr in folded["f"].instructions() if instr.opcode == "store"]
    for case, value in zip(chosen, stored, strict=True):
        assert isinstance(value, Poison if "P" in case.result else Const), case
        assert isinstance(value, Poison) or value.bits == number(case.result), case


def random_chain(rng, width, lines, words):
    """Inserts and extracts that feed each other, so that rules fire. Gives each value and its bits."""

    def given(type_):
        n = len(words)
        words.append(random_bits(rng, type_, poison=rng.random() < 0.3))
        lines.extend([f"%p{n} = ptradd %in, {8 * n}", f"%in{n}: {type_} = load %p{n}"])
        return f"%in{n}", type_, words[-1]

    values, offset_type = [given(f"b{width}")], rng.choice(["i32", "i32", "i4", "i64"])
    offsets = [rng.randrange(min(width, 16)) for _ in range(2)] + [0]
    for _ in range(6):
        name, type_, whole = rng.choice([value for value in values if value[1][0] == "b"][-2:])
        field = f"{rng.choice('ib')}{rng.choice([1, 2, 3, 4, 8, width // 2, width])}"
        offset, result = rng.choice(offsets), f"%v{len(lines)}"
        if rng.random() < 0.45:
            lines.append(f"{result}: {field} = bitextract {name}, {offset_type} {offset}")
            values.append((result, field, extract(whole, field, offset)))
        else:
            source, _, bits = rng.choice(values) if rng.random() < 0.3 else given(field)
            lines.append(f"{result} = bitinsert {name}, {source}, {offset_type} {offset}")
            values.append((result, type_, insert(whole, bits, offset)))
    return values[1:]


def test_the_rules_refine_the_model():
    rng, lines, words, expected = random.Random(0), [], [], []
    for width in [8, 16, 64] * 150:
        for name, _, bits in random_chain(rng, width, lines, words):
            lines += [
                f"%q{len(expected)} = ptradd %out, {8 * len(expected)}",
                f"store %q{len(expected)}, {name}",
            ]
            expected.append(bits)
    module = irnb.parse("func @f(%in: ptr, %out: ptr) {\n" + "\n".join(lines) + "\nret\n}")
    trace, widths = irnb.trace(module, "fold"), list(map(len, expected))
    assert interpret(module, words, widths) == expected
    assert all(map(refines, interpret(trace.module, words, widths), expected))
    fired = {change.reason for step in trace.steps for change in step.changes}
    assert fired >= {
        f"extract_{name}" for name in "same recast above below inside shift_short shift_wide extract".split()
    }
    assert fired >= {f"insert_{name}" for name in "extract again over whole beyond".split()}


def function(params, result, body):
    return irnb.parse(f"func @f({params}) -> {result} {{\n" + body.replace("; ", "\n") + "\nret %r\n}")


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("%t = bitinsert %b, %v, %n; %r: i8 = bitextract %t, %n", []),
        ("%t = bitinsert %b, %v, 8; %r: i8 = bitextract %t, 16", ["bitextract"]),
        ("%t = bitinsert %b, %v, 8; %r: i8 = bitextract %t, 0", ["bitextract"]),
        ("%t = bitinsert %b, %v, 8; %r: i8 = bitextract %t, 1", ["bitinsert", "bitextract"]),
        ("%t = bitinsert %b, %n, 8; %r: i8 = bitextract %t, 12", ["lshr", "trunc"]),
        ("%t = bitinsert b64 poison, i16 0x1234, 8; %r: i8 = bitextract %t, 12", []),
        ("%x: i8 = bitextract %b, %n; %t = bitinsert %b, %x, %n; %r: i8 = bitextract %t, 3", ["bitextract"]),
        (
            "%t = bitinsert %b, i3 1, %n; %u = bitinsert %t, %v, %n; %r: i8 = bitextract %u, 3",
            ["bitinsert", "bitextract"],
        ),
    ],
)
def test_what_the_rules_leave(body, left):
    assert opcodes(irnb.optimize(function("%b: b64, %v: i8, %n: i32", "i8", body), "fold,dce")["f"]) == [
        *left,
        "ret",
    ]


def test_an_extract_looks_through_any_number_of_inserts():
    inserts = "; ".join(f"%b{n + 1} = bitinsert %b{n}, %v, {1 + n % 63}" for n in range(200))
    module = irnb.optimize(function("%b0: b64, %v: i1", "i1", f"{inserts}; %r: i1 = bitextract %b200, 0"))
    assert irnb.run(module, "f", 1, False).value is True


def test_a_pointer_is_as_wide_as_the_layout_says():
    body = "%t = bitinsert %b, %v, 0; %u = bitinsert %t, null, 0; %r: i32 = bitextract %u, 32"
    module = irnb.parse("abi x86\n" + str(function("%b: b64, %v: i64", "i32", body)))
    assert irnb.run(irnb.optimize(module), "f", 0, 7 << 32).value == 7


@pytest.mark.parametrize("op", ["add", "and", "shl", "eq"])
def test_bytes_have_no_arithmetic(op):
    with pytest.raises(irnb.Error, match=r"bitcast.*bitextract"):
        function("%b: b8", "i1", f"%x = {op} %b, %b; %r = copy true")


@pytest.mark.parametrize(
    ("body", "aarch64", "x86_64"),
    [
        ("%x: i5 = bitextract %a, 3; %r: i32 = zext %x", ["ubfx"], ["shr", "and"]),
        ("%x: i5 = bitextract %a, 3; %r: i32 = sext %x", ["sbfx"], ["shl", "sar"]),
        ("%x: i8 = bitextract %a, 0; %r: i32 = zext %x", ["uxtb"], ["movzx"]),
        ("%x: i16 = bitextract %a, 8; %r: i32 = zext %x", ["ubfx"], ["shr", "movzx"]),
        (
            "%x: i5 = trunc %v; %t = bitinsert %a, %x, 3; %r: i32 = bitcast %t",
            ["bfi"],
            ["and", "and", "shl", "or"],
        ),
        (
            "%x: i5 = bitextract %b, 7; %t = bitinsert %a, %x, 0; %r: i32 = bitcast %t",
            ["bfxil"],
            ["and", "shr", "and", "or"],
        ),
    ],
)
def test_selection(body, aarch64, x86_64):
    module = irnb.optimize(function("%a: b32, %b: b32, %v: i32", "i32", body))
    for target, expected in (("aarch64", aarch64), ("x86_64", x86_64)):
        mnemonics = re.findall(r"^\s+([a-z]\w*)", irnb.compile(module, target).asm, re.MULTILINE)
        assert sorted(name for name in mnemonics if name not in ("mov", "ret")) == sorted(expected), target
