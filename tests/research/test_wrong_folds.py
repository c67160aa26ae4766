"""Folds that a researcher would bring: each wrong one must be refuted, and its correction proved."""

import re
from pathlib import Path

import pytest

import irnb

CASE = re.compile(
    r"^== (.*?)\n(.*?)^src: (.*?) (\(.*?\))\n(.*?)^wrong:\n(.*?)^right:\n(.*?)(?:\n\n|\Z)", re.M | re.S
)
FOLDS = {
    name: parts for name, *parts in CASE.findall(Path(__file__).with_name("wrong_folds.txt").read_text())
}
# These may be left undecided: the prover does not work out what other functions do to a static.
UNDECIDED = {
    ("a static that another function changes", "wrong"),
    ("a static that a callback may change", "wrong"),
}


def check(name, module):
    for side, truth in (("wrong", "refuted"), ("right", "proved")):
        verdict = irnb.equivalent(module["src"], module[side], timeout=30)
        assert verdict.status == truth or (verdict.status == "unknown" and (name, side) in UNDECIDED), verdict
        assert verdict.explain().startswith(verdict.status)


@pytest.mark.parametrize("name", FOLDS)
def test_a_fold_in_llvm_text(name):
    shared, result, params, *bodies = FOLDS[name]
    named = zip(("src", "wrong", "right"), bodies, strict=True)
    module = irnb.parse(
        shared + "".join(f"define {result} @{n}{params} {{\n{body}\n}}\n" for n, body in named)
    )
    check(name, module)


# What all three share, the header, and the bodies of the original, a wrong and a right replacement.
IN_C = {
    "a store forwarded past another pointer's": (
        "",
        "int F(int *p, int *q)",
        "*p = 1; *q = 2; return *p;",
        "*p = 1; *q = 2; return 1;",
        "*p = 0; *p = 1; *q = 2; return *p;",
    ),
    "restrict separates only its own pointer": (
        "",
        "int F(int *restrict p, int *q, int *r)",
        "*p = 1; *q = 2; *r = 3; return *p + *q;",
        "*p = 1; *q = 2; *r = 3; return 3;",
        "*p = 1; *q = 2; *r = 3; return 1 + *q;",
    ),
    "a static whose address is never taken": (
        "static int hidden; int shown; int bump(void) { return hidden++; }",
        "int F(int *p)",
        "hidden = 1; shown = 2; *p = 5; return hidden + shown;",
        "hidden = 1; shown = 2; *p = 5; return 3;",
        "hidden = 1; shown = 2; *p = 5; return 1 + shown;",
    ),
    "a static whose address is handed out": (
        "static int count; int *where(void) { return &count; }",
        "int F(int *p)",
        "count = 1; *p = 5; return count;",
        "count = 1; *p = 5; return 1;",
        "count = 0; count++; *p = 5; return count;",
    ),
    "a static that another function changes": (
        "static int mode; void set(int m) { mode = m; }",
        "int F(int x)",
        "return mode ? x : 0;",
        "return 0;",
        "return x & -(mode != 0);",
    ),
    "a static that a callback may change": (
        "static int n; void visit(void); void count(void) { n++; }",
        "int F(void)",
        "n = 0; visit(); return n;",
        "n = 0; visit(); return 0;",
        "n = 1; n = 0; visit(); return n;",
    ),
    "signed overflow introduced": (
        "",
        "int F(int a, int b)",
        "return ((long)a + b) >> 1;",
        "return (a + b) >> 1;",
        "return (a & b) + ((a ^ b) >> 1);",
    ),
    "signed overflow assumed away": (
        "",
        "int F(int a, unsigned b)",
        "return (a + 1 > a) + (b + 1 > b);",
        "return 2;",
        "return 1 + (b != -1u);",
    ),
    "a test for overflow": (
        "",
        "int F(int a, int b)",
        "int s; return __builtin_add_overflow(a, b, &s);",
        "return (int)((unsigned)a + b) < a;",
        "return ((int)((unsigned)a + b) < a) != (b < 0);",
    ),
    "a builtin that is undefined for zero": (
        "",
        "int F(unsigned x)",
        "return x ? __builtin_ctz(x) : 32;",
        "return __builtin_ctz(x);",
        "return __builtin_ctzll(x | 1ull << 32);",
    ),
    "an assumption": (
        "",
        "int F(int x)",
        "if (x < -1) __builtin_unreachable(); return x / 2;",
        "return x >> 1;",
        "return x < 0 ? 0 : x >> 1;",
    ),
    "a string's contents": (
        "int puts(const char *);",
        "int F(void)",
        'return puts("one");',
        'return puts("owe");',
        'static const char text[] = "one"; return puts(text);',
    ),
    "a string's final zero": (
        "",
        "int F(unsigned i)",
        'return "ab"[i];',
        "return 'a' + i;",
        "return i == 2 ? 0 : 'a' + i;",
    ),
    "the length of a string that is written": (
        "unsigned long strlen(const char *);",
        "unsigned long F(char c)",
        'char s[] = "abc"; s[1] = c; return strlen(s);',
        "return 3;",
        "return c ? 3 : 1;",
    ),
    "a struct copied onto itself in parts": (
        "struct pair { int a, b; };",
        "void F(struct pair *to, struct pair *from)",
        "int a = from->a, b = from->b; to->a = b; to->b = a;",
        "to->a = from->b; to->b = from->a;",
        "struct pair t = *from; to->b = t.a; to->a = t.b;",
    ),
}


@pytest.mark.parametrize("name", IN_C)
def test_a_fold_in_c(name):
    shared, header, *bodies = IN_C[name]
    named = zip(("src", "wrong", "right"), bodies, strict=True)
    module = irnb.parse(
        "\n".join([shared, *(f"{header.replace('F', n)} {{ {body} }}" for n, body in named)]), "c"
    )
    check(name, module)


@pytest.mark.parametrize(
    ("source", "promised"),
    [
        ("%x = load i8, ptr @g", "%x = load i8, ptr @g, !noundef !{}"),
        ("%x = call i8 @get()", "%x = call noundef i8 @get()"),
        ("%x = call i8 @peek()", "%x = call noundef i8 @peek()"),
        ("%l = alloca i8\ncall void @fill(ptr %l)\n%x = load i8, ptr %l", None),
    ],
)
def test_what_comes_from_memory_or_a_call_may_be_undef(source, promised):
    def verdict(start, *bodies):
        named = zip(("src", "tgt"), bodies, strict=True)
        module = irnb.parse(
            "@g = global i8 0\ndeclare i8 @get()\ndeclare i8 @peek() memory(read)\ndeclare void @fill(ptr)\n"
            + "".join(f"define i8 @{name}() {{\n{start}\n{body}\nret i8 %r\n}}\n" for name, body in named)
        )
        return irnb.equivalent(module["src"], module["tgt"])

    once, twice = "%r = mul i8 %x, 2", "%r = add i8 %x, %x"
    doubled = verdict(source, once, twice)
    assert doubled.status == "unknown" and "undef from memory or a call" in doubled.reason
    assert verdict(source, twice, once).status == "proved"
    assert verdict(source, once, "%r = shl i8 %x, 1").status == "proved"
    assert promised is None or verdict(promised, once, twice).status == "proved"


def test_the_interpreter_does_not_take_undef_for_poison():
    loop = """(i8 noundef %n) {
      e:
        br label %l
      l:
        %i = phi i8 [0, %e], [%j, %l]
        %j = add i8 %i, 1
        %c = icmp ult i8 %j, %n
        br i1 %c, label %l, label %x
      x:
    """
    module = irnb.parse(
        f"define i8 @src{loop}ret i8 0\n}}\ndefine i8 @tgt{loop}%r = and i8 undef, 0\nret i8 %r\n}}"
    )
    assert irnb.equivalent(module["src"], module["tgt"], unroll=1).status == "bounded"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("call fastcc void %p()", "call void %p()"),
        ("call void %p(i32 inreg 1)", "call void %p(i32 1)"),
        ("call void (i32, ...) %p(i32 1, double 1.0)", "call void %p(i32 1, double 1.0)"),
        ("%r = call i32 %p()", "call void %p()"),
        ("%i = ptrtoint ptr @aligned to i2\nstore i2 %i, ptr %p", "store i2 0, ptr %p"),
        ("", "call void @llvm.donothing() noreturn"),
        ("", "call void @llvm.prefetch.p0(ptr nonnull noundef %p, i32 0, i32 0, i32 0)"),
        ("%c = icmp eq ptr @f, @h\nstore i1 %c, ptr %p", "store i1 false, ptr %p"),
        ("%c = icmp eq ptr @a, @b\nstore i1 %c, ptr %p", "store i1 false, ptr %p"),
    ],
)
def test_conventions_hints_and_merged_symbols_prevent_a_proof(before, after):
    module = irnb.parse(
        "@a = unnamed_addr constant i8 1\n@b = constant i8 1\n"
        "declare void @f() unnamed_addr\ndeclare void @h()\ndeclare void @aligned() align 16\n"
        + "".join(
            f"define void @{name}(ptr noundef %p) {{\n{body}\nret void\n}}\n"
            for name, body in (("src", before), ("tgt", after))
        )
    )
    assert irnb.equivalent(module["src"], module["tgt"]).status == "unknown"
    assert irnb.equivalent(module["src"], module["src"]).status != "refuted"


def test_a_pure_call_may_be_hoisted_only_if_the_first_side_declares_it_so():
    guarded = "br %c, yes, no\nyes:\n%v = call @g(%x)\nret %v\nno:\nret 0"
    hoisted = "%v = call @g(%x)\n%r = select %c, %v, 0\nret %r"

    def function(attribute, body):
        text = f"extern {attribute} func @g(i8) -> i8\nfunc @f(%c: i1, %x: i8) -> i8 {{\n{body}\n}}"
        return irnb.parse(text)["f"]

    assert irnb.equivalent(function("pure", guarded), function("pure", hoisted)).status == "proved"
    assert irnb.equivalent(function("readonly", guarded), function("pure", hoisted)).status != "proved"


@pytest.mark.parametrize(
    ("header", "whole", "by_members"),
    [
        ("struct s F(int x)", "struct s r = {1, x}; return r;", "struct s r; r.i = x; r.c = N; return r;"),
        ("void F(struct s *p)", "p[1] = (struct s){1, 2};", "p[1].c = N; p[1].i = 2;"),
        ("void F(void)", "g = (struct s){1, 2};", "g.c = N; g.i = 2;"),
        ("void F(int x)", "take((struct s){1, x});", "struct s r; r.i = x; r.c = N; take(r);"),
        ("void F(void)", "struct s r = {1, 2}; look(&r);", "struct s r; r.i = 2; r.c = N; look(&r);"),
        ("void F(void)", "struct big r = {1}; carry(r);", "struct big r; r.c = N; r.a = r.b = 0; carry(r);"),
        ("void F(void)", "struct bits r = {1}; look(&r);", "struct bits r; r.low = N; look(&r);"),
        ("union u F(void)", "union u r = {1}; return r;", "union u r; r.c = N; return r;"),
    ],
)
def test_a_difference_in_padding_is_no_counterexample_in_c(header, whole, by_members):
    bodies = {"src": whole, "right": by_members.replace("N", "1"), "wrong": by_members.replace("N", "3")}
    functions = (f"{header.replace('F', name)} {{ {body} }}" for name, body in bodies.items())
    declarations = """
        struct s { char c; int i; } g;  struct big { char c; long long a, b; };
        struct bits { int low : 3; };  union u { char c; short h; };
        void take(struct s), look(void *), carry(struct big);"""
    module = irnb.parse("\n".join([declarations, *functions]), "c")
    assert irnb.equivalent(module["src"], module["right"]).status in ("proved", "unknown")
    assert irnb.equivalent(module["src"], module["wrong"]).status == "refuted"


def test_a_step_is_judged_on_the_helper_that_divides_wide_integers():
    module = irnb.parse("define i128 @f(i128 %x, i128 %y) {\n  %r = udiv i128 %x, %y\n  ret i128 %r\n}")
    [helper] = [func.name for func in module if func.name != "f"]
    optimized = irnb.optimize(module, ["ssa", "float"])
    assert not optimized[helper].is_as_imported
    verdict = irnb.equivalent(module[helper], optimized[helper], unroll=1, timeout=0.1)
    assert verdict.status != "refuted"
