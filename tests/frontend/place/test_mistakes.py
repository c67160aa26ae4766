"""The checker's messages. In each case, « and » mark what the caret must underline."""

import random
import re
from pathlib import Path

import pytest

import irnb
from irnb.frontend.place import check_program
from irnb.support.source import make_source
from tests.frontend.place.agreement import lowerings

PRELUDE = """
struct P { x: i32, y: i32 }
struct Q { p: P, a: [i32; 3], bits: u8 : 3 }
fn swap(inout a: i32, inout b: i32) {}
fn look(borrow a: i32, inout b: i32) {}
fn move_by(inout p: P, inout by: i32) {}
fn halves(inout a: [i32; 2], inout b: [i32; 2]) {}
fn mixed(inout a: i32, inout b: f64) {}
fn leak(inout a: i32) -> *i32 { &a }
fn make() -> [i32; 3] { [1, 2, 3] }
"""
HEADING = """
fn test(n: i32, byte: u8, fixed: Q, borrow lent: Q, inout q: Q, r: *P, t: *P, real: *f64) {
    let a = [1, 2, 3]; let mut m = [1, 2, 3, 4]; let mut ps = [q.p; 2]; let mut x = 0; let mut i = 0;
"""


def inside(statements):
    return f"{PRELUDE}{HEADING}    {statements}\n}}"


def mistakes(text):
    with pytest.raises(irnb.Error) as caught:
        irnb.parse(text, "place")
    return caught.value.diagnostics


def check(marked, words):
    [problem] = mistakes(re.sub("[«»]", "", marked))
    before = marked[: marked.index("«")]
    assert words in f"{problem.message} / {problem.hint}"
    assert (problem.line, problem.column) == (before.count("\n") + 1, len(before) - before.rfind("\n"))
    assert problem.location.length == marked.index("»") - marked.index("«") - 1


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("a[«1 + 5»];", "the index 6 is out of range"),
        ("a[«2 * 3»];", "from 0 to 2"),
        ("a[«10 / 2»];", "the index 5"),
        ("a[«-1»];", "the index -1"),
        ("m[1..3][«2»];", "the index 2"),
        ("a[«true»];", "an index must be an integer, not bool"),
        ("«n»[0];", "only an array can be indexed"),
        ("«a[1..4]»;", "the slice 1..4 is out of range"),
        ("«a[2..1]»;", "ends before it starts"),
        ("a[0..«n»];", "must be constant"),
        ("q.«bit»;", "Q has no field bit / did you mean bits?"),
        ("n.«x»;", "i32 has no fields"),
        ("«*q»;", "used without *"),
        ("«a[0]» = 1;", "a is not mutable / declare it with let mut a"),
        ("«fixed.p.x» = 1;", "fixed is a read-only parameter"),
        ("«lent.a[0]» += 1;", "lent is only borrowed"),
        ("for k in 0..3 { «k» = 1; }", "a loop's counter"),
        ("«make()[0]» = 1;", "a value, not a place"),
        ("let p = &a[0]; «*p» = 1;", "p points into a, and a is not mutable"),
        ("&«make()»;", "a value, not a place"),
        ("&«q.bits»;", "a bitfield has no address"),
        ("swap(inout «1», inout x);", "cannot pass 1 as inout"),
        ("look(borrow «n + 1», inout x);", "cannot pass n + 1 as borrow"),
        ("swap(inout «n», inout x);", "read-only parameter"),
        ("swap(«x», inout i);", "the call must say so / write inout x"),
        ("swap(«&x», inout i);", "write inout x"),
        ("look(inout «x», inout i);", "write borrow x"),
        ("swap(inout x, inout «x»);", "inout x may overlap inout x"),
        ("look(borrow x, inout «x»);", "inout x may overlap borrow x"),
        ("move_by(inout q.p, inout «q.p.y»);", "they share memory"),
        ("swap(inout m[n], inout «m[i]»);", "the same element"),
        ("swap(inout m[0], inout «m[n]»);", "the same element"),
        ("swap(inout m[1..][0], inout «m[1]»);", "they share memory"),
        ("swap(inout m[1..][i], inout «m[i + 1]»);", "the same element"),
        ("swap(inout m[i + 1], inout «m[{ i += 1; i }]»);", "the same element"),
        ("halves(inout m[0..2], inout «m[1..3]»);", "they share memory"),
        ("swap(inout r.x, inout «t.x»);", "a pointer may lead"),
        ("swap(inout r.x, inout «q.p.x»);", "a pointer may lead"),
        ("let p = &x; swap(inout x, inout «*p»);", "a pointer may lead"),
        ("let p = leak(inout x); swap(inout x, inout «*p»);", "a pointer may lead"),
        ("n «+» byte;", "not i32 and u8 / convert it with `as i32`"),
        ("*real «*» 2;", "write 2.0"),
        ("true «+» true;", "+ cannot be applied to bool"),
        ("q.p «==» q.p;", "compare the parts"),
        ("r «+» 1;", "no arithmetic"),
        ("n << «1.0»;", "a shift's count must be an integer"),
        ("«-byte»;", "u8 is unsigned"),
        ("let k = 1; «-k»; byte + k;", "u8 is unsigned"),
        ("byte + «256»;", "256 does not fit in u8"),
        ("let k: u32 = «-1»;", "from 0 to 4294967295"),
        ("let k = «3000000000»;", "write 3000000000i64"),
        ("let k: f32 = «1e39»;", "too large for f32"),
        ("«n as bool»;", "compare it with 0"),
        ("«r as i64»;", "*P cannot be cast to i64"),
        ("if «n» {}", "a condition must be bool, but this is i32"),
        ("if «x = 1» {}", "write =="),
        ("let k = «if» true { 1 };", "needs an else"),
        ("let k = if true { 1 } else { «false» };", "like the first branch"),
        ("let k: [i32; 2] = «a»;", "must be [i32; 2]"),
        ("let k = [1, «true»];", "each element must be an integer"),
        ("let k = «[]»;", "is not known"),
        ("let k = «swap(inout x, inout i)»;", "swap(...) gives none"),
        ("let «k»: i32;", "needs mut and a type"),
        ("let k: «usize» = 1;", "write u64"),
        ("«P» { x: 1 };", "lacks the field y"),
        ("P { x: 1, y: 2, «x»: 3 };", "given twice"),
        ("P { x: 1, «z»: 2 };", "P has no field z"),
        ("«bytes»;", "unknown variable bytes / did you mean byte?"),
        ("{ let k = 1; } «k»;", "has ended"),
        ("«mak»();", "did you mean make?"),
        ("«make(1)»;", "make takes 0 arguments, not 1"),
        ("print(«a»);", "a number or a bool"),
        ("«break»;", "not inside a loop"),
        ("for k in 0..«1.5» {}", "must be an integer"),
        ("for k in n..«byte» {}", "like its start"),
        ("while true { «n» }", "a loop's body gives no value"),
        ("return «1»;", "test has no result"),
        ("0 < n «<» 5;", "cannot be chained"),
        ("for k in 0«..=»3 { x += k; }", "leaves out its end"),
        ("for k in a «{» x += 1; }", "for i in 0..n"),
        ("x«++»;", "+= 1"),
        ("a.«len»();", "no methods"),
        ("x.«max»(1);", "write max(x, y)"),
        ("x.«pow»(2);", "define a function pow"),
        ("«sqrt»(x);", "as f64"),
        ("«min(x)»;", "min takes 2 values"),
        ("«max»(x, 1.5);", "two operands of one type"),
        ("«println»!(1);", "print(x)"),
        ('print(«"hi"»);', "no strings"),
        ("«match» n { 1 => 2 }", "use if and else"),
        ("swap(&«mut» x, inout i);", "inout place"),
        ("let k = «12ab»; k + 1;", "is not a number"),
        ("let k = n «\u2212» 1; k + 1;", "typographic"),
        ("let «loop» = 1;", "is a keyword"),
        ("let k = [0; «n»]; k[0];", "written as a number"),
        ("let k = «[0; 1000000000]»;", "more than 1 GiB"),
        ("«/*» never closed", "never closed"),
    ],
)
def test_a_mistake_in_a_body(statements, words):
    check(inside(statements), words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("struct A { b: B } struct B { a: «[A; 2]» }", "A contains itself"),
        ("struct A {} struct «A» {}", "declared twice"),
        ("struct A { x: i32, «x»: i32 }", "declared twice"),
        ("struct A { «x»: u8 : 9 }", "from 1 to 8 bits"),
        ("struct A { «x»: u8 : 0 }", "from 1 to 8 bits"),
        ("struct A { x: «f32» : 3 }", "an integer or a bool"),
        ("struct Point {} fn f(p: «Piont») { p.x; }", "did you mean Point?"),
        ("fn f() {} fn «f»() {}", "the first is on line 1"),
        ("fn f(a: i32, «a»: i32) {}", "two parameters named a"),
        ("fn f(«mut» a: i32) { a = 1; }", "cannot be mut"),
        ("fn f(a: «&»i32) {} fn g() { f(1); }", "borrow x: T"),
        ("fn «print»() {}", "built in"),
        ("fn f(x: i32) -> i32 { «x + 1»; }", "remove the semicolon"),
        ("fn f(x: i32) -> i32 { «if» x > 0 { return 1; } }", "only if it has an else"),
        ("fn f() -> i32 { «while» true { return 1; } }", "the loop may end"),
        ("fn f() -> i32 { «loop» { break; } }", "the loop may end"),
        ("fn f() -> i32 { «return»; }", "must return i32"),
        ("fn f() { «1» }", "-> i32"),
        ("fn f() -> *i32 { let x = 1; «&x» }", "is gone when f returns"),
        ("fn f() «{» if true { }\nfn g() {}", "never closed"),
        ("fn f() {} «}»", "too many"),
        ("«let» x = 1;", "inside a function"),
        ("fn f() -> i32 {\n let x = 1« »\n x }", "expected ';'"),
        ("fn f() { " + "(" * 199 + "«(»", "nested more than 200 deep"),
    ],
    ids=lambda case: case[:40],
)
def test_a_mistake_in_an_item(text, words):
    check(text, words)


@pytest.mark.parametrize(
    "statements",
    [
        "swap(inout q.p.x, inout q.p.y);",
        "swap(inout m[0], inout m[1]);",
        "swap(inout m[i], inout m[i + 1]); swap(inout m[n - 1], inout m[n]);",
        "swap(inout ps[i].x, inout ps[n].y);",
        "swap(inout m[..2][i], inout m[2..][n]);",
        "halves(inout m[0..2], inout m[2..4]);",
        "look(borrow lent.p.x, inout q.p.x);",
        "swap(inout r.x, inout r.y); swap(inout r.x, inout t.y);",
        "swap(inout r.x, inout x);",
        "mixed(inout r.x, inout *real);",
        "let p = &x; let o = &i; swap(inout *p, inout *o);",
    ],
)
def test_arguments_that_cannot_overlap_are_accepted(statements):
    assert "test" in irnb.parse(inside(statements), "place")


def test_mistakes_of_every_stage_come_at_once_and_cause_no_others():
    text = """struct S { a: Nope }
        fn broken(x i32) {}
        fn f(s: S) -> i32 {
            let a = (1 + ;
            let b: bool = 3;
            s.a.deeper[a] + broken(a);
            if a { missing } else { 1 +* }
        }
        fn g() -> u8 { 256 }"""
    assert [problem.line for problem in mistakes(text)] == [1, 2, 4, 5, 7, 7, 9]


def test_types_that_nest_too_deep_are_refused():
    structs = "struct S0 {}" + "".join(f"struct S{n + 1} {{ s: S{n} }}" for n in range(1000))
    lets = "fn f() { let a = 0;" + "let a = [a];" * 1000 + "}"
    for text in (structs, lets, "fn f(p: " + "*" * 1000 + "i32) {}"):
        assert "nested more than 200 deep" in mistakes(text)[0].message


def test_a_damaged_program_is_lowered_or_gets_located_mistakes():
    """Whatever the checker lets through must come out as sound IR, either way."""
    rng, accepted = random.Random(0), 0
    for path in sorted((Path(__file__).parent / "programs").glob("*.place")):
        text = re.sub("//.*", "", path.read_text(encoding="utf-8"))
        tokens = re.findall(r"\n|[\w]+|[-+*/<>=!&|.]+|\S", text)
        for _ in range(15):
            damaged, position = tokens[:], rng.randrange(len(tokens))
            damaged[position : position + rng.randrange(2)] = rng.sample(tokens, rng.randrange(2))
            try:
                check_program(make_source(" ".join(damaged)))
            except irnb.Error as error:
                assert all(problem.location for problem in error.diagnostics)
            else:
                accepted += bool(lowerings(" ".join(damaged)))
    assert 0 < accepted < 100
