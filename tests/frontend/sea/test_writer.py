"""The sea text, written: it keeps to the format's rules, and reads back as a program that does the same."""

import math
import random
import re
from pathlib import Path

import numpy as np
import pytest

import irnb
from irnb.frontend.runs import find_runs
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import AggregateType, IntType
from irnb.ir.values import Const, const_bits
from irnb.research.generator import ENTRY, generate
from irnb.support.source import read_source
from tests.codegen.test_opcodes import NUMERIC, samples, typings
from tests.frontend.sea.type_rules import violations
from tests.support import run_everywhere

TESTS = Path(__file__).parents[2]
PROGRAMS = sorted([*(TESTS / "programs").rglob("*.ir"), *Path(__file__).parent.glob("programs/*.sea")])


def through_sea(module):
    text = irnb.dump(module, "sea")
    assert violations(text) == []
    return irnb.parse(text)


def values(text, *args):
    return {result.value for result in run_everywhere(through_sea(irnb.parse(text)), "f", *args).values()}


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_run_lines_hold_after_writing_and_reading(path):
    module = irnb.load(path)
    before = str(module)
    copies = [through_sea(module), through_sea(irnb.optimize(module))]
    assert str(module) == before
    for run in find_runs(read_source(path)):
        signature, expected = module[run.name].signature, irnb.run(module, run.name, *run.args)
        types = [signature.result, *(param.type for param in signature.params)]
        if irnb.POISON not in (expected.value, *run.args) and not any(
            isinstance(t, AggregateType) for t in types
        ):
            for copy in copies:
                result = irnb.run(copy, run.name, *run.args)
                assert run.accepts(result.value, module[run.name]), run.text
                assert result.stdout == expected.stdout


@pytest.mark.parametrize("op", NUMERIC, ids=str)
def test_every_opcode_at_every_width(op):
    """Operands come from memory with junk above them; results are stored in a row."""
    rng, lines, inputs, expected = random.Random(op.name), [], [], []
    if len(op.name) % 2:
        lines.append("%careful: i8 = freeze poison")
    for operands, result in typings(op):
        pools = [samples(type_, rng) for type_ in operands]
        for _ in range(3 if op.result.variable == "R" else 10):
            args = [rng.choice(pool) for pool in pools]
            if not isinstance(answer := evaluate(op, result, args), Const):
                continue
            n, first = len(expected), len(inputs)
            for k, arg in enumerate(args, start=first):
                inputs.append((rng.getrandbits(64) << arg.type.bits | arg.bits) % 2**64)
                narrow = isinstance(arg.type, IntType) and arg.type.bits < 64
                lines += [
                    f"%p{k} = ptradd %in, {8 * k}",
                    f"%w{k}: {'i64' if narrow else arg.type} = load %p{k}",
                ]
                source = f"{'trunc' if narrow else 'copy'} %w{k}" if rng.random() < 0.8 else f"copy {arg}"
                lines.append(f"%a{k}: {arg.type} = {source}")
            names = ", ".join(f"%a{k}" for k in range(first, len(inputs)))
            lines += [
                f"%r{n}: {result} = {op} {names}",
                f"%q{n} = ptradd %out, {8 * n}",
                f"store %q{n}, %r{n}",
            ]
            expected.append((answer, args))
    module = irnb.parse("func @f(%in: ptr, %out: ptr) {\n" + "\n".join(lines) + "\nret\n}")
    out = np.zeros(len(expected), np.uint64)
    irnb.run(through_sea(module), "f", np.array(inputs, np.uint64), out)
    for bits, (answer, args) in zip(out.tolist(), expected, strict=True):
        both_nan = math.isnan(answer.value) and math.isnan(const_bits(answer.type, bits).value)
        assert bits == answer.bits or both_nan, f"{op} {args[0].type} {args}"


def test_aggregates_travel_by_address():
    text = """
    struct Pair { a: i24, b: [f32; 2] }
    func @shift(%p: Pair, %by: i24) -> Pair {
      %a = field_get %p, 0
      %sum = add %a, %by
      %q = insertvalue %p, %sum, 0
      ret %q
    }
    func @f(%x: i24) -> i24 {
      local $p: Pair
      place_write $p.a, %x
      %p = place_read $p
      %once = call @shift(%p, 1)
      %twice = call @shift(%once, 2)
      %a = field_get %twice, 0
      ret %a
    }"""
    assert values(text, 0x7FFFFE) == {-0x7FFFFF}


@pytest.mark.parametrize(
    ("callee", "call"),
    [
        ("extern func @g({i64, i64})", "call @g(%p)"),
        ("func @g(%n: i32, ...) {\nret\n}", "call @g(1, %p)"),
        ("func @g(%n: i32, ...) {\nret\n}", "%g = copy @g\ncall %g(i32 1, %p)"),
    ],
)
def test_an_aggregate_that_must_follow_the_abi_is_refused(callee, call):
    module = irnb.parse(f"{callee}\nfunc @f(%p: {{i64, i64}}) {{\n{call}\nret\n}}")
    with pytest.raises(irnb.Error, match="as @g expects it"):
        irnb.dump(module, "sea")


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_do_the_same(seed):
    program = generate(seed * 11)
    module = program.module()
    copy = through_sea(irnb.optimize(module) if seed % 2 else module)
    for args in program.inputs:
        expected, result = (irnb.run(each, ENTRY, *args) for each in (module, copy))
        assert (result.value, result.stdout) == (expected.value, expected.stdout)


@pytest.mark.parametrize("name", ["initializers", "varargs", "vla-loop"])
def test_c_programs_print_the_same(name):
    path = TESTS / "frontend" / "c" / f"{name}.c"
    printed = irnb.run(through_sea(irnb.load(path)), "main", target="x86_64").stdout
    assert printed == path.with_suffix(".out").read_text(encoding="utf-8")


def test_poison_that_freeze_or_bytes_would_stop_is_not_made():
    text = """
    func @f(%x: i8, %far: i8, %huge: f64) -> i8 {
      %shifted = shl %x, %far
      %converted: i8 = fptosi %huge
      %either = or %shifted, %converted
      %low: b16 = bitinsert b16 poison, %x, 0
      %both = bitinsert %low, %either, 8
      %back: i8 = bitextract %both, 0
      ret %back
    }"""
    assert values(text, 5, 9, 1e9) == {5}


def test_alignment_and_library_calls_survive_whatever_the_module_defines():
    text = """
    global @pad: i8 = 1
    global @".line": [i8; 3] align 256 = "abc"
    func @sqrt(%x: f64) -> f64 {
      ret 0.0
    }
    func @f(%x: f64) -> i64 {
      local $room: [i8; 3] align 128
      memcpy $room, @".line", 3
      %last = place_read $room[2]
      %a: i64 = ptrtoint @".line"
      %b: i64 = ptrtoint $room
      %both = or %a, %b
      %misaligned = and %both, 127
      %root = fsqrt %x
      %whole: i64 = fptosi %root
      %letter: i64 = zext %last
      %sum = add %whole, %letter
      %all = add %sum, %misaligned
      ret %all
    }"""
    assert values(text, 16.0) == {4 + ord("c")}


@pytest.mark.parametrize("header", ["abi x86", "abi aarch64", "layout pointer 4, align 4"])
def test_the_abi_is_kept(header):
    module = irnb.parse(header + "\nfunc @f(%p: ptr) -> ptr {\n%q = ptradd %p, i32 -4\nret %q\n}")
    copy = through_sea(module)
    assert (copy.abi, copy.layout) == (module.abi, module.layout)
    assert irnb.run(copy, "f", 12).value == 8


@pytest.mark.parametrize(
    "statement",
    [
        "int16_t d_9 = BSWAP(d_2);",
        "int8_t d_9 = ZEXT(c_1);",
        "int32_t d_9 = ADD(d_2, d_2);",
        "int16_t d_9 = DIV(d_2, d_2, l_3);",
        "l_9 = STORE(l_3, d_2, d_2);",
        "l_9 = RETURN(l_1, d_2);",
    ],
)
def test_the_rules_can_be_broken(statement):
    lines = ["bool c_1 = 1;", "l_1 = START(l_4);", 'int16_t d_2 = PARAM(l_1, "x", 1);', "l_3 = TRAP(l_1);"]
    text = "func @f(int16_t): void\n{\n\t" + "\n\t".join([*lines, "l_4 = RETURN(l_3);"]) + "\n"
    assert violations(text + "}") == []
    assert any(statement in each for each in violations(f"{text}\t{statement}\n}}"))


def test_a_division_stays_behind_the_call_that_guards_it():
    text = "extern func @check(i32)\nfunc @f(%x: i32) -> i32 {\ncall @check(%x)\n%q = udiv 9, %x\nret %q\n}"
    written = irnb.dump(irnb.parse(text), "sea")
    assert re.search(r"(?s)CALL.*(l_\d+) = BEGIN.*DIV\(\w+, \w+, \1\)", written)


def test_joins_of_more_ways_than_a_node_can_have():
    """The loop has 300 ways in from outside, and 300 from within."""

    def switch(prefix, tested):
        cases = ", ".join(f"[{n}: {prefix}{n}]" for n in range(300))
        arms = "".join(f"{prefix}{n}:\n%sum = add %sum, {n + 1}\njmp loop\n" for n in range(300))
        return f"switch {tested}, done, {cases}\n{arms}"

    text = f"""func @f(%x: i32) -> i32 {{
    entry:
      %sum = copy 0
      {switch("a", "%x")}
    loop:
      {switch("b", "%sum")}
    done:
      ret %sum
    }}"""
    copy = through_sea(irnb.parse(text))
    assert [irnb.run(copy, "f", x).value for x in (0, 280, 300)] == [511, 563, 0]


def test_a_tail_call_whose_result_is_dropped_and_a_long_name():
    text = f"func @{'g' * 300}() -> i32 {{\nret 1\n}}\nfunc @f() {{\n%r = call.tail @{'g' * 300}()\nret\n}}"
    assert values(text) == {None}


@pytest.mark.parametrize("op", ["ctpop", "ctlz", "cttz"])
def test_wide_counts_with_narrow_addresses(op):
    module = irnb.parse(f"abi x86\nfunc @f(%x: i64) -> i64 {{\n%n = {op} %x\nret %n\n}}")
    copy = through_sea(module)
    for x in (0, 6, 6 << 40, -1, 1 << 32 | 1 << 31):
        assert irnb.run(copy, "f", x).value == irnb.run(module, "f", x).value


def test_main_runs_the_constructors_and_destructors():
    text = """const @a = "a"\nconst @b = "b"\nconst @c = "c"\nextern func @puts(ptr) -> i32
    func @first() {\ncall @puts(@a)\nret\n}\nfunc @last() {\ncall @puts(@c)\nret\n}
    constructor @first\ndestructor @last
    func @main() -> i32 {\ncall @puts(@b)\nret 0\n}"""
    assert irnb.run(through_sea(irnb.parse(text)), "main").stdout == "a\nb\nc\n"
    with pytest.raises(irnb.Error, match="only with a main"):
        irnb.dump(irnb.parse(text.replace("@main", "@other")), "sea")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("thread_local global @n: i32", "each thread its own @n"),
        ("const @p: ptr = @f\nfunc @f() align 64 {\nret\n}", "cannot align the function @f"),
    ],
)
def test_what_only_a_linker_can_do_is_refused(text, message):
    module = irnb.parse(text)
    with pytest.raises(irnb.Error, match=message):
        irnb.dump(module, "sea")


def test_a_use_of_an_alias_reaches_its_target_and_not_the_c_library():
    text = """
    alias @toupper = @mine
    extern func @toupper(i32) -> i32
    global @handler: ptr = @toupper
    func @mine(%x: i32) -> i32 {
      %y = add %x, 1
      ret %y
    }
    func @f(%x: i32) -> i32 {
      %y = call @toupper(%x)
      %callee: ptr = load @handler
      %z: i32 = call %callee(%y)
      ret %z
    }"""
    assert values(text, 97) == {99}
