"""What only 32-bit x86 has: pairs, short pointers, byte registers, and arguments on the stack."""

import random

import numpy as np
import pytest

import irnb
from irnb.ir.values import to_signed
from tests.codegen.linking import gcc, link_and_run
from tests.support import check_runs


def operands(count):
    """Of every length, so that both ways to divide are taken, and near multiples of each other."""
    rng, pairs = random.Random(1), []
    while len(pairs) < count:
        a, b = (rng.getrandbits(rng.choice((64, 64, rng.randint(1, 64)))) for _ in range(2))
        b >>= rng.choice((0, 0, 16, 31, 32))
        a = rng.choice((a, a - a % (b or 1), a - a % (b or 1) - 1, -a)) % 2**64
        pairs.append((a, rng.choice((b, b, -b)) % 2**64 or 1))
    return pairs


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize(
    ("op", "exact"),
    [
        ("udiv", lambda a, b: a // b),
        ("urem", lambda a, b: a % b),
        ("sdiv", quotient),
        ("srem", lambda a, b: a - quotient(a, b) * b),
        ("umulh", lambda a, b: a * b >> 64),
        ("smulh", lambda a, b: a * b >> 64),
    ],
)
def test_long_arithmetic_is_pythons(op, exact):
    module = irnb.parse(f"""func @f(%p: ptr, %n: i64) {{
    entry:
      jmp loop
    loop:
      %n = sub %n, 1
      %a = place_read (*%p: [[i64; 2]; 20000])[%n][0]
      %b = place_read (*%p: [[i64; 2]; 20000])[%n][1]
      %r = {op} %a, %b
      place_write (*%p: [[i64; 2]; 20000])[%n][0], %r
      %more = sgt %n, 0
      br %more, loop, done
    done:
      ret
    }}""")
    pairs = operands(20_000)
    table = np.array(pairs, np.uint64)
    irnb.run(module, "f", table, len(pairs), target="x86")
    given = [(to_signed(a, 64), to_signed(b, 64)) for a, b in pairs] if op[0] == "s" else pairs
    assert table[:, 0].tolist() == [exact(a, b) % 2**64 for a, b in given]


def test_a_long_division_by_zero_is_located():
    module = irnb.parse("func @f(%a: i64, %b: i64) -> i64 {\n%q = sdiv %a, %b\nret %q\n}")
    with pytest.raises(irnb.Trap, match="division by zero") as caught:
        irnb.run(module, "f", 1 << 40, 0, target="x86")
    assert caught.value.diagnostics[0].line == 2


def test_an_index_of_64_bits_costs_one_register():
    module = irnb.parse("func @f(%p: ptr, %i: i64) -> i32 {\n%v = place_read (*%p: [i32; 9])[%i]\nret %v\n}")
    *loads, access, _ = irnb.compile(module, "x86").asm.splitlines()[1:]
    assert len(loads) == 2 and access.endswith("*4]")


def test_a_pointer_fills_its_slot_of_eight_bytes():
    check_runs("""
    global @g: i32 = 7
    global @kept: [ptr; 2] = [@g, @g]
    func @f(%junk: i64) -> i1 {
      local $slot: ptr
      store.volatile $slot, %junk
      %p = place_read (*@kept: [ptr; 2])[1]
      store.volatile $slot, %p
      %stored: i64 = load.volatile $slot
      %address: i64 = ptrtoint @g
      %same = eq %stored, %address
      %above = sgt $slot, null
      %both = and %same, %above
      ret %both
    }
    ; run: f(-1) == true
    """)


@pytest.mark.parametrize("pipeline", ["O0", "O2"])
@pytest.mark.parametrize("engine", ["interp", "x86"])
def test_pointers_of_four_bytes_wrap_and_fit_in_bytes(pipeline, engine):
    module = irnb.parse("""abi x86
    func @last(%x: i32) -> i1 {
      %p = inttoptr %x
      %is = eq %p, -1
      ret %is
    }
    func @wraps() -> i64 {
      %p = ptradd null, -2
      %address: i64 = ptrtoint %p
      ret %address
    }
    func @beside(%b: b64, %p: ptr) -> b64 {
      %r = bitinsert %b, %p, 8
      ret %r
    }""")
    module = irnb.optimize(module, pipeline)
    assert irnb.run(module, "last", -1, target=engine).value is True
    assert irnb.run(module, "wraps", target=engine).value == 0xFFFF_FFFE
    assert irnb.run(module, "beside", 0x1122_3344_5566_7788, 1, target=engine).value == 0x1122_3300_0000_0188


@pytest.mark.parametrize(("abi", "target"), [("x86_64", "x86"), ("aarch64", "x86"), ("x86", "x86_64")])
def test_a_module_for_other_pointers_is_refused_by_name(abi, target):
    with pytest.raises(irnb.Error, match=f"made for {abi}, .*cannot run on {target}"):
        irnb.compile(irnb.parse(f"abi {abi}\nfunc @f() {{\nret\n}}"), target)


def test_the_library_takes_arguments_as_wide_as_the_call_made_them():
    check_runs("""
    const @format = "%d %s %ld %g\\n"
    const @word = "word"
    extern func @printf(ptr, ...) -> i32
    extern func @vprintf(ptr, ptr) -> i32
    extern func @ldiv(i64, i64) -> {i64, i64}
    noinline func @relay(%format: ptr, ...) {
      local $list: [i64; 4]
      va_start $list
      call @vprintf(%format, $list)
      ret
    }
    func @f(%n: i64) -> i64 {
      call @printf(@format, %n, @word, %n, f64 0.5)
      call @relay(@format, i32 3, @word, %n, f64 0.5)
      %both = call @ldiv(%n, 1000)
      %rest = field_get %both, 1
      ret %rest
    }
    ; run: f(5000000123) == 123
    """)


def test_a_tail_call_puts_its_arguments_where_its_own_were():
    module = irnb.parse("""
    func @even(%n: i64, %a: f64, %b: f64) -> f64 {
      %done = eq %n, 0
      br %done, out, on
    out:
      ret %a
    on:
      %m = sub %n, 1
      %r = call.tail @odd(%b, %m, %a)
      ret %r
    }
    func @odd(%a: f64, %n: i64, %b: f64) -> f64 {
      %sum = fadd %a, 1.0
      %r = call.tail @even(%n, %sum, %b)
      ret %r
    }""")
    assert irnb.run(module, "even", 600_000, 0.0, 0.25, target="x86").value == 300_000.0


def test_results_that_are_ignored_leave_the_x87(tmp_path):
    """It has room for eight, and the emulator would not notice a ninth."""
    (tmp_path / "theirs.c").write_text(
        "#include <stdio.h>\ndouble ours(int); float theirs(int n) { return n + 0.5f; }\n"
        'int main(void) { printf("%g", ours(20)); }'
    )
    gcc("x86", "-c", "theirs.c", cwd=tmp_path)
    module = irnb.parse("""
    extern func @theirs(i32) -> f32
    noinline func @drop(%n: i32) {
      call.tail @theirs(%n)
      ret
    }
    func @ours(%n: i32) -> f64 {
    entry:
      jmp loop
    loop:
      call @drop(%n)
      %unused = call @theirs(%n)
      %n = sub %n, 1
      %more = sgt %n, 2
      br %more, loop, done
    done:
      %r = call @theirs(%n)
      %wide = fpext %r
      ret %wide
    }""")
    assert link_and_run(module, "x86", tmp_path, "theirs.o") == "2.5"


@pytest.mark.parametrize("registers", [None, 5])
def test_more_bytes_than_registers_that_have_one(registers):
    names = range(9)
    lines = [f"%p{k} = ptradd %p, {k}\n%v{k}: i8 = load.volatile %p{k}" for k in names]
    lines += [f"%c{k} = slt %v{k}, %v{k - 1}\n%s{k} = select %c{k}, %v{k}, %v0" for k in names[1:]]
    lines += [f"store.volatile %p{k}, %s{9 - k}" for k in names[1:]]
    module = irnb.parse("func @f(%p: ptr) {\n" + "\n".join(lines) + "\nret\n}")
    ours, expected = (bytearray([5, 200, 3, 9, 130, 7, 7, 1, 99]) for _ in range(2))
    irnb.run(module, "f", expected)
    irnb.compile(module, "x86", registers=registers).run("f", ours)
    assert ours == expected


def test_what_cannot_be_passed_is_refused():
    in_registers = irnb.parse("__attribute__((regparm(2))) int f(int a) { return a; }", "c", target="x86")
    with pytest.raises(irnb.Error, match="regparm"):
        irnb.run(in_registers, "f", 1, target="x86")
    with pytest.raises(irnb.Error, match="32 bits, and cannot be 0x100000000"):
        irnb.run(irnb.parse("func @f(%p: ptr) {\nret\n}"), "f", 1 << 32, target="x86")


def test_a_result_may_take_the_register_of_an_operand_that_lives_on():
    """Before the frame is set up there are three registers, and the sum's operands fill them."""
    module = irnb.parse("""
    noinline func @g(%a: i32, %p: ptr, %i: i32) -> i32 {
      %r = mul %a, %i
      ret %r
    }
    func @f(%a: i32, %p: ptr, %i: i32) -> i32 {
    entry:
      %q = ptradd %p, %i
      %v: i32 = load %q
      %sum = sub %a, %v
      %small = slt %sum, 5
      br %small, out, on
    out:
      ret %sum
    on:
      %r = call @g(%a, %p, %i)
      %s = add %r, %sum
      ret %s
    }""")
    data = np.array([0, 7], np.int32)
    assert [irnb.run(module, "f", a, data, 4, target="x86").value for a in (10, 20)] == [3, 93]
