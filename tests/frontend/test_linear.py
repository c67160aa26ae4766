import random
from pathlib import Path

import pytest

import irnb

PROGRAMS = Path(__file__).parents[1] / "programs"
GCD = (PROGRAMS / "gcd.ir").read_text(encoding="utf-8")


def mistakes(text):
    with pytest.raises(irnb.Error) as caught:
        irnb.parse(text, "ir")
    return caught.value.diagnostics


def in_function(body):
    return f"func @f(%x: i32, %w: i64, %r: f64, %p: ptr) -> i32 {{\nentry:\n{body}\n  ret 0\n}}\n"


@pytest.mark.parametrize(
    ("line", "column", "words"),
    [
        ("  %y = ad %x, 1", 8, "did you mean add?"),
        ("  %y = div %x, 1", 8, "sdiv or udiv"),
        ("  %y = add %xx, 1", 12, "did you mean %x?"),
        ("  %y = add x, 1", 12, "did you mean %x?"),
        ("  %y = add %x 1", 15, "',' between operands"),
        ("  %y = add %x, %w", 3, "%x is i32 and %w is i64"),
        ("  %y = add %r, %r", 3, "use fadd"),
        ("  %y = add %p, %p", 3, "ptradd"),
        ("  %y = add %x", 3, "takes 2 operands, not 1"),
        ("  %y = add %x, 4294967296", 16, "does not fit in i32"),
        ("  %y = add %x, 1.5", 16, "not a constant of type i32"),
        ("  %y = add %x, \u22121", 16, "typographic"),
        ("  %y = xor.nsw %x, 1", 8, "xor has no flag nsw"),
        ("  %y = sext %x", 3, "write %y: i32 = sext"),
        ("  %y: i16 = sext %x", 3, "must widen"),
        ("  %y: u8 = trunc %x", 7, "did you mean i8?"),
        ("  %y: i65 = zext %x", 7, "1 to 64 bits"),
        ("  store %p, 5", 13, "write it as i32 5"),
        ("  %y = store %p, %x", 3, "gives no value"),
        ("  add %x, 1", 3, "needs a register"),
        ("  %y = call @g(%x)", 13, "@g is not declared"),
        ("  %y = call @f(%x)", 3, "takes 4 arguments, not 1"),
        ("  %y = place_read $nothing", 19, "$nothing is not declared"),
        ("  %y = place_read (*%p: i32)[1]", 29, "only an array can be indexed"),
    ],
)
def test_one_mistake_gets_one_located_message(line, column, words):
    (mistake,) = mistakes(in_function(line))
    assert (mistake.line, mistake.column) == (3, column)
    assert words in str(mistake)
    assert str(mistake).splitlines()[2].index("^") == str(mistake).splitlines()[1].index(line) + column - 1


def test_every_mistake_is_reported_at_once():
    text = """func @f(%x: i32) -> i32 {
        entry:
          %a = mull %x, 2
          %b = add %x, %nowhere
          %c = fadd %x, %x
          jmp finsh
        finish:
          ret %b
        }
        global @g: [i8; 2] = "long"
        func @h() -> i32 {
          ret
        }"""
    assert [mistake.line for mistake in mistakes(text)] == [3, 4, 5, 6, 10, 12]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("func @f() {\n ret\n", "closing } is missing"),
        ("func @f()\n", "extern func"),
        ("%x = add 1, 2", "inside a function"),
        ("fun @f() {}", "did you mean func?"),
        ("func @f() {\nret\n}\nfunc @f() {\nret\n}", "defined twice"),
        ("func @f() {\nret\n}\n}", "expected func"),
        ("struct A { b: B }\nstruct B { a: [A; 2] }", "contains itself"),
        ("struct A { x: i8, x: i8 }", "two fields"),
        ("global @g: ptr = @missing", "@missing is not declared"),
        ('const @s = "open', "not closed"),
        ('const @s = "\\q"', "unknown escape"),
        ("global @g: " + "[" * 300 + "i8" + "; 1]" * 300, "nested more than 200 deep"),
        ("global @g: [i64; 1000000000000]", "larger than 1 GiB"),
        ("abi mips", "unknown ABI"),
        ("abi x86\nabi aarch64", "already has the x86 ABI"),
        ("layout pointer 4, align 4\nlayout pointer 8, align 8", "already has another layout"),
        ("struct A { x: i8 }\nfucn @f() {\nret\n}", "did you mean func?"),
        ("struct A { x: i8 }\nstrcut B { y: i8 }", "did you mean struct?"),
    ],
)
def test_mistakes_outside_instructions(text, words):
    assert words in str(mistakes(text)[0])


def test_text_over_the_limit_is_refused_at_once():
    assert "32 MB" in str(mistakes(" " * (33 << 20))[0])


@pytest.mark.parametrize(
    "data",
    [
        GCD.replace("\n", "\r\n").encode(),
        GCD.replace("\n", "\r").encode(),
        GCD.encode("utf-8-sig"),
        GCD.encode("utf-16"),
        GCD.encode("utf-16-le"),
        GCD.replace("  ", "\t").rstrip().encode(),
        GCD.replace(" ", "\u00a0").encode(),
        GCD.replace("Euclid", "Euclid\u00e9").encode("cp1252"),
    ],
    ids=["crlf", "cr", "bom", "utf-16", "unmarked", "tabs", "no-break", "cp1252"],
)
def test_text_as_people_save_it(data, tmp_path):
    path = tmp_path / "gr\u00f6\u00dfe.IR"
    path.write_bytes(data)
    assert str(irnb.load(path)) == str(irnb.parse(GCD))


def test_types_are_inferred_from_later_uses():
    module = irnb.parse(
        "func @f(%n: i64, %p: ptr) -> i64 {\n%one = copy 1\n%v = load %p\n"
        "%a = add %one, %v\n%b = add %a, %n\nret %b\n}"
    )
    assert {str(instr.type) for instr in module["f"].entry.instrs[:-1]} == {"i64"}


def test_everything_that_can_be_declared_survives_printing():
    text = r"""abi aarch64
layout pointer 8, align 8

packed struct "odd name" { a: i8, "b c": i24 }
struct Outer { inner: ["odd name"; 2], next: ptr }

internal global @state: Outer align 64 = {[{1, -2}], @state+4}
const @"<script>\"$" = "tab\t\x00\xff"
const @raw: [i8; 4] = "ab"
global @reals: [f32; 4] = [0.1, -0.0, inf, nan(0x7fa00001)]
extern global @stdout: ptr

extern noreturn func @exit(i8 signext, ptr byval(24, 8), ...)

internal noinline func @f(inout $o: Outer, %i: i8) -> i8 zeroext {
  local $t: {i32, f64} align 32 frozen
entry:
  %a = place_read (*$o.next: Outer).inner[0..1][%i]."b c"
  place_write.volatile $t.1, 1e+100
  %b = address_of ($t as [i8; 16])[3]
  %c = insertvalue {i32, f64} poison, 1, 0
  trap "größe\n"
}
"""
    printed = str(irnb.parse(text))
    assert printed == text.replace(
        "%c = insertvalue {i32, f64} poison", "%c: {i32, f64} = insertvalue poison"
    )
    assert str(irnb.parse(printed)) == printed


@pytest.mark.parametrize("name", ["gcd", "calls", "places", "switches", "squares"])
def test_damaged_text_gives_only_our_errors(name):
    rng, text = random.Random(name), (PROGRAMS / f"{name}.ir").read_text(encoding="utf-8")
    pieces, refused = [*text.split(), *'{}[]()"%$@.,:;\n-', "9" * 30], 0
    for _ in range(150):
        start = rng.randrange(len(text))
        damaged = (
            text[:start] + rng.choice(["", rng.choice(pieces)]) + text[start + rng.choice([0, 1, 3, 20]) :]
        )
        try:
            module = irnb.parse(damaged, "ir")
        except irnb.Error as error:
            assert all(mistake.line for mistake in error.diagnostics)
            refused += 1
        else:
            assert irnb.verify(module) == []
    assert refused > 30


def test_a_length_is_written_as_any_other_number():
    module = irnb.parse("global @a: [[i8; 0x10]; 1_000]")
    assert str(module.globals["a"].type) == "[[i8; 16]; 1000]"


def test_setjmp_returns_twice_without_being_declared_so():
    module = irnb.parse("""
        extern func @setjmp(ptr) -> i32
        extern func @longjmp(ptr, i32)
        global @buffer: [i64; 64]
        func @f() -> i32 {
          local $n: i32
          store $n, i32 0
          %came = call @setjmp(@buffer)
          %is_first = eq %came, 0
          br %is_first, first, second
        first:
          store $n, i32 5
          call @longjmp(@buffer, 1)
          unreachable
        second:
          %seen = load $n
          ret %seen
        }""")
    assert irnb.run(module, "f").value == irnb.run(irnb.optimize(module), "f").value == 5
