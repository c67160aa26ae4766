"""`irnb.Builder`, against the same programs in plain Python."""

import random

import numpy as np
import pytest

import irnb
from irnb import Builder
from irnb.ir.function import Form
from tests.support import opcodes, run_everywhere


def values(builder, name, *args):
    modules = (builder.module, irnb.optimize(builder.module))
    return {result.value for module in modules for result in run_everywhere(module, name, *args).values()}


def escape_time(x, y):
    c, z = complex(y - 0.5, x), 0j
    for i in range(1, 1002):
        if z.real * z.real + z.imag * z.imag > 16:
            return i
        z = z * z + c
    return 0


def test_mandelbrot():
    b = Builder()
    with b.function("mandelbrot", x="f64", y="f64", returns="i32") as (x, y):
        zr, zi, i = b.variable(0.0), b.variable(0.0), b.variable(0, "i32")
        with b.loop():
            i += 1
            product, zr2, zi2 = zr * zi, zr * zr, zi * zi
            zr.set(zr2 - zi2 + (y - 0.5))
            zi.set(product + product + x)
            with b.if_(zr2 + zi2 > 16):
                b.ret(i)
            with b.if_(i > 1000):
                b.ret(0)
    for point in [(0.0, 0.5), (0.75, 0.5), (0.9, 0.9), (-0.3, -0.3)]:
        assert values(b, "mandelbrot", *point) == {escape_time(*point)}


def test_it_folds_and_shares_as_it_builds():
    b = Builder()
    with b.function("f", x="i32", y="i32", returns="i32") as (x, y):
        assert repr((x + 2 + 3) - (5 + x)) == "<i32 0>"
        with b.if_(x < y):
            b.ret(x * y)
        b.ret(y * x + 0)
    func = b.module["f"]
    assert func.form is Form.SEA
    assert sorted(opcodes(func)) == ["br", "mul", "ret", "ret", "slt"]


def test_only_variables_that_change_get_a_phi():
    b = Builder()
    with b.function("f", n="i64", returns="i64") as n:
        fixed, total = b.variable(3, "i64"), b.variable(0, "i64", name="total")
        with b.range(n), b.range(n):
            total += fixed * 2
        b.ret(total)
    assert opcodes(b.module["f"]).count("phi") == 4
    assert "mul" not in opcodes(b.module["f"])
    assert values(b, "f", 5) == {150}


def test_a_guarded_division_stays_guarded():
    b = Builder()
    with b.function("f", x="i32", y="i32", returns="i32") as (x, y):
        result = b.variable(0, "i32")
        for _ in range(2):
            with b.if_(y != 0):
                result += x / y + x % y
        b.ret(result)
    assert values(b, "f", 7, 0) == {0}
    assert values(b, "f", -7, 2) == {-8}


@pytest.mark.parametrize("bounds", [(0, 5, 1), (5, 0, 1), (120, 127, 5), (-120, -128, -5), (9, 2, -1)])
def test_range_counts_as_python_does(bounds):
    b = Builder()
    with b.function("f", start="i8", stop="i8", returns="i64") as (start, stop):
        total = b.variable(0, "i64")
        with b.range(start, stop, bounds[2]) as i:
            total += i.to("i64")
        b.ret(total)
    assert values(b, "f", *bounds[:2]) == {sum(range(*bounds))}


def test_calls_and_memory():
    b = Builder()
    b.declare("printf", "ptr", returns="i32", variadic=True)
    b.declare("weight", "i32", returns="f32")
    b.data("weights", "f32", np.array([0.5, 1.5, 2.5], np.float32))
    with b.function("f", out="ptr", returns="f32") as out:
        last = b.local("f32", 2)
        with b.range(b.const(3, "i32")) as i:
            weight = b.call(b.address("weight"), i, returns="f32")
            b.call("printf", "%d:%g %d\n", i.to("i8"), weight, 7)
            b.store(out, weight.to("i16"), i)
            b.store(last + 8 - 4, np.float32(2) * weight)
        b.ret(b.load(last, "f32", 1))
    with b.function("weight", i="i32", returns="f32") as i:
        b.ret(b.load(b.address("weights"), "f32", i))
    out = np.zeros(3, np.int16)
    for result in run_everywhere(b.module, "f", out).values():
        assert (result.value, result.stdout) == (5.0, "0:0.5 7\n1:1.5 7\n2:2.5 7\n")
    assert out.tolist() == [0, 1, 2]


def test_a_narrow_distance_moves_a_pointer_as_in_c():
    b = Builder()
    b.data("table", "i8", range(200))
    with b.function("f", x="i8", returns="i32") as x:
        b.ret(b.load(b.address("table") - x + (x < 0), "i8").to("i32", signed=False))
    assert values(b, "f", -128) == {129}


def test_op_reaches_the_rest_of_the_table():
    b = Builder()
    with b.function("f", x="i8", returns="i32") as x:
        with b.if_(x == 1):
            b.trap("one")
        half = b.op("udiv", b.op("add.nsw", x, 1), 2)
        b.ret(b.op("select", x < 0, half.to("i32", signed=False), 9))
    assert values(b, "f", -3) == {127}
    assert "add.nsw" in str(b.module)
    with pytest.raises(irnb.Trap, match="one"):
        irnb.run(b.module, "f", 1)


def random_block(rng, depth, in_loop):
    """Statements as tuples: ("set", variable, a, b), ("if", a, b, then, else), ("for", body), a jump."""
    block = []
    for _ in range(rng.randint(1, 3)):
        kind, picks = rng.choice(["set", "if", "for"] if depth else ["set"]), rng.choices(range(3), k=3)
        if kind == "if":
            arms = [random_block(rng, depth - 1, in_loop) for _ in range(2)]
            arms[0] += rng.choice([[], [("ret",)], *[[("break",)], [("continue",)]] * in_loop])
            block.append((kind, *picks[:2], arms[0], rng.choice([arms[1], []])))
        else:
            block.append((kind, *picks) if kind == "set" else (kind, random_block(rng, depth - 1, True)))
    return block


def evaluate(block, v):
    for kind, *rest in block:
        jump = None
        if kind == "set":
            v[rest[0]] = (v[rest[1]] * 3 + v[rest[2]] + 1) % 101
        elif kind == "if":
            jump = evaluate(rest[2] if v[rest[0]] < v[rest[1]] else rest[3], v)
        elif kind == "for":
            for _ in range(3):
                if (jump := evaluate(rest[0], v)) in ("break", "ret"):
                    break
            jump = jump if jump == "ret" else None
        else:
            jump = kind
        if jump:
            return jump
    return None


def build(b, block, v):
    for kind, *rest in block:
        if kind == "set":
            v[rest[0]].set((v[rest[1]] * 3 + v[rest[2]] + 1) % 101)
        elif kind == "if":
            with b.if_(v[rest[0]] < v[rest[1]]):
                build(b, rest[2], v)
            if rest[3]:
                with b.else_():
                    build(b, rest[3], v)
        elif kind == "for":
            with b.range(3):
                build(b, rest[0], v)
        elif kind == "ret":
            b.ret((v[0] * 101 + v[1]) * 101 + v[2])
        else:
            getattr(b, kind + "_")()


@pytest.mark.parametrize("seed", range(40))
def test_random_structured_programs_do_what_python_does(seed):
    program, b = [*random_block(random.Random(seed), 3, False), ("ret",)], Builder()
    with b.function("f", x="i32", y="i32", z="i32", returns="i32") as params:
        build(b, program, [b.variable(param) for param in params])
    for args in [(1, 2, 3), (90, 50, 7), (5, 99, 5)]:
        v = list(args)
        evaluate(program, v)
        assert irnb.run(b.module, "f", *args).value == (v[0] * 101 + v[1]) * 101 + v[2]


def escapes(b, x):
    with b.if_(x < 0):
        x = -x
    b.ret(x)


def changes_a_plain_value(b, x):
    with b.range(3):
        x += 1


def late_else(b, x):
    with b.if_(x < 0):
        pass
    b.variable(x)
    with b.else_():
        pass


def constant_condition(b, x):
    with b.loop(x < 3):
        pass


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (escapes, "made in the block of b.if_, which has ended"),
        (changes_a_plain_value, "cannot change"),
        (late_else, "straight after"),
        (constant_condition, "computed only once"),
        (lambda b, x: None, "can reach its end without a ret"),
        (lambda b, x: b.ret(1 if x < 0 else 2), "Python cannot test"),
        (lambda b, x: range(x), "Python cannot count"),
        (lambda b, x: x // 2, "rounds down"),
        (lambda b, x: x + 0.5, "0.5 is not a constant of type i32"),
        (lambda b, x: x + 2**32, "not a constant of type i32"),
        (lambda b, x: x < 2**31, "does not fit in a signed i32"),
        (lambda b, x: 200 / x.to("i8"), "does not fit in a signed i8"),
        (lambda b, x: b.range(x.to("i8"), 128).__enter__(), "does not fit in a signed i8"),
        (lambda b, x: x + "1", "not str"),
        (lambda b, x: x + x.to("i64"), "add needs one type"),
        (lambda b, x: x.to("int"), "is not the type of a value"),
        (lambda b, x: b.variable(0), "the type of this integer is not known"),
        (lambda b, x: b.variable(x).set(x < 1), "the variable is i32, but this value is i1"),
        (lambda b, x: (b.ret(x), x + 1), "can never run"),
        (lambda b, x: b.ret(), "gives none"),
        (lambda b, x: b.break_(), "inside a loop"),
        (lambda b, x: b.call("g"), "g is not declared"),
        (lambda b, x: b.call("f"), "takes 1 argument, not 0"),
        (lambda b, x: b.op("udvi", x, x), "did you mean udiv"),
        (lambda b, x: b.op("udiv.nsw", x, x), "does not take .nsw"),
        (lambda b, x: b.op("sext", x), "type of its result"),
        (lambda b, x: b.op("br", x), "cannot make br"),
        (lambda b, x: b.load(x, "i32"), "an address is ptr"),
        (lambda b, x: b.module, "not finished"),
    ],
)
def test_misuse_is_located_and_loses_nothing(misuse, message):
    b = Builder()
    with b.function("f", x="i32", returns="i32") as x:
        b.ret(x + 1)
    with pytest.raises(irnb.Error, match=message) as caught, b.function("f", x="i32", returns="i32") as x:
        misuse(b, x)
    assert caught.value.diagnostics[0].location.source.name == __file__
    assert irnb.run(b.module, "f", 1).value == 2


def test_a_value_stays_in_its_function():
    b = Builder()
    with b.function("f", x="i32") as x:
        pass
    with pytest.raises(irnb.Error, match="belongs to the function f"):
        x + 1
    with pytest.raises(irnb.Error, match="belongs to the function f"), b.function("g", returns="i32"):
        b.ret(x)
