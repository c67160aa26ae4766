"""The reader of LLVM text: its grammar, what it honours, and what it refuses."""

import random

import pytest

import irnb
from irnb.ir.unsupported import check_supported
from tests.support import check_runs, opcodes


def mistakes(text):
    with pytest.raises(irnb.Error) as caught:
        check_supported(irnb.parse(text, "llvm"))
    return [(d.line, d.column, d.message) for d in caught.value.diagnostics]


def test_unnamed_values_and_blocks_are_counted():
    check_runs("""
        define i32 @next(i32) { %2 = add i32 %0, 1 ret i32 %2 }
        define i32 @f(i32, i1 %more) {
          call i32 @next(i32 %0)
          br i1 %more, label %3, label %5
          %4 = mul i32 %2, 10
          br label %5
        5:
          %6 = phi i32 [ %2, %1 ], [ %4, %3 ]
          ret i32 %6
        }
        ; run: f(4, true) == 50
        ; run: f(4, false) == 5
    """)


def test_a_use_may_be_written_before_its_definition():
    check_runs("""
        define i64 @f(i64 %x) {
          %room = alloca i128
          br label %first
        third:
          %got = load i64, ptr %same
          %high = lshr i128 %square, 64
          %top = trunc i128 %high to i64
          %sum = add i64 %got, %top
          ret i64 %sum
        second:
          %same = getelementptr i8, ptr %early, i64 0
          br label %third
        dead:
          %itself = getelementptr i8, ptr %itself, i64 0
          store i8 0, ptr %itself
          br label %dead
        first:
          %wide = zext i64 %x to i128
          %square = mul i128 %wide, %wide
          %early = getelementptr i8, ptr %room, i64 8
          store i128 %square, ptr %room
          br label %second
        }
        ; run: f(0x300000000) == 18
    """)


def test_typed_pointers_and_old_constant_expressions():
    check_runs("""
        %node = type { %node*, i32 (i32)*, [2 x i32] }
        @n = global %node { %node* @n, i32 (i32)* @twice, [2 x i32] [i32 4, i32 21] }
        @"odd \\22name\\22" = constant i32* getelementptr inbounds (%node, %node* @n, i64 0, i32 2, i64 1)
        define internal i32 @twice(i32 %x) {
          %y = shl nsw i32 %x, 1
          ret i32 %y
        }
        define i32 @f() {
          %p = load i32*, i32** @"odd \\22name\\22", align 8
          %x = load i32, i32* %p, !range !{i32 0, i32 99}
          %y = call i32 bitcast (i32 (i32)* @twice to i32 (i32)*)(i32 %x)
          %z = add i32 %y, select (i1 icmp ne (%node* @n, %node* null), i32 100, i32 0)
          ret i32 %z
        }
        ; run: f() == 142
    """)


def test_aggregates_as_values_and_shared_edges():
    check_runs("""
        define { i8, [2 x i65] } @make(i8 %x) {
          %a = insertvalue { i8, [2 x i65] } { i8 undef, [2 x i65] [i65 -1, i65 3] }, i8 %x, 0
          %b = insertvalue { i8, [2 x i65] } %a, i65 18446744073709551623, 1, 1
          ret { i8, [2 x i65] } %b
        }
        define i8 @f(i8 %x) {
        entry:
          %made = call { i8, [2 x i65] } @make(i8 %x)
          switch i8 %x, label %other [ i8 1, label %join  i8 -1, label %join ]
        other:
          br label %join
        join:
          %v = phi { i8, [2 x i65] } [ %made, %entry ], [ %made, %entry ], [ zeroinitializer, %other ]
          %wide = extractvalue { i8, [2 x i65] } %v, 1, 1
          %low = trunc i65 %wide to i8
          %own = extractvalue { i8, [2 x i65] } %v, 0
          %sum = add i8 %low, %own
          ret i8 %sum
        }
        ; run: f(-1) == 6
        ; run: f(5) == 0
    """)


def test_the_byte_type_in_the_spelling_of_the_proposal():
    check_runs("""
        define i8 @f(i32 %word, i8 %byte, i32 %at) {
          %raw = bitcast i32 %word to b32
          %new = bitinsert b32 %raw, i8 %byte, i32 %at
          %r = bitextract i8, b32 %new, i32 24
          ret i8 %r
        }
        ; run: f(0x12345678, 0x7f, 20) == 0x17
        ; run: f(0x12345678, 0x7f, 25) == poison
    """)
    with pytest.raises(irnb.Error, match="bitextract"):
        irnb.parse("define b8 @f(b8 %x) {\n%y = add b8 %x, 1\nret b8 %y\n}")


def test_what_changes_meaning_is_kept_and_hints_are_not():
    module = irnb.parse("""
        declare i32 @_setjmp(ptr)
        declare signext i8 @narrow(i16 noundef zeroext, ptr byval([5 x i64]) align 16,
            ptr sret(i64) captures(none))
        declare double @square(double) #2
        define internal fastcc i32 @f(ptr nonnull dereferenceable(4) %p, i32 range(i32 0, 9) %x) #0 !dbg !1 {
          %slot = alloca i32, align 64
          call void @llvm.lifetime.start.p0(i64 4, ptr %slot)
            #dbg_declare(ptr %slot, !2, !DIExpression(DW_OP_deref), !3)
          call void @llvm.dbg.value(metadata !DIArgList(i32 %x), metadata !2, metadata !DIExpression())
          call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 4) ]
          %v = load volatile i32, ptr %p, align 4, !tbaa !4, !noundef !{}
          %w = add nuw nsw i32 %v, undef
          %r = or disjoint i32 %w, %x
          ret i32 %r
        }
        define void @g() #1 { ret void }
        attributes #0 = { noinline optnone uwtable(sync) "frame-pointer"="all" }
        attributes #1 = { noinline }
        attributes #2 = { nounwind willreturn memory(none) }
        !1 = distinct !DISubprogram(name: "f; }", line: 1)
    """)
    text = str(module)
    assert opcodes(module["f"]) == ["assume", "load", "freeze", "add", "or", "ret"]
    assert "load.volatile" in text
    assert "add.nsw.nuw" in text
    assert [(local.align, local.frozen) for local in module["f"].locals] == [(64, True)]
    narrow = module.functions["narrow"].signature
    assert [str(p.passing) for p in narrow.params] == ["zeroext", "byval(40, 16)", "sret"]
    assert narrow.result_passing.extend == "signext"
    attributes = {name: sorted(func.attributes) for name, func in module.functions.items()}
    assert attributes == {
        "_setjmp": ["returns_twice"],
        "narrow": [],
        "square": ["pure"],
        "f": ["internal"],
        "g": ["noinline"],
    }


@pytest.mark.parametrize(
    ("statement", "column", "named"),
    [
        ("%x = fpext double 1.0 to x86_fp80", 26, "long double (x86_fp80)"),
        ("%x = load fp128, ptr %p", 11, "long double (fp128)"),
        ("%x = load { i8, x86_fp80 }, ptr %p", 11, "long double"),
        ("%x = load <5000 x i8>, ptr %p", 11, "vectors of more than 4096 lanes"),
        ("%x = load <2 x half>, ptr %p", 11, "half-precision floats"),
        ("%x = load <vscale x 2 x i8>, ptr %p", 12, "scalable vectors"),
        ("%x = load i4096, ptr %p", 11, "integers of more than 1024 bits"),
        ('call void asm sideeffect "nop", ""()', 11, "inline assembly"),
        ("%x = call ptr @llvm.frameaddress.p0(i32 0)", 15, "the intrinsic @llvm.frameaddress.p0"),
        ("call x86_stdcallcc void @f(ptr %p)", 6, "the calling convention x86_stdcallcc"),
        ("%x = load i8, ptr addrspace(1) null", 19, "address spaces"),
        ('call void @f(ptr %p) [ "deopt"() ]', 22, "operand bundles"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(statement, column, named):
    [(line, at, message)] = mistakes(f"define void @f(ptr %p) {{\n{statement}\nret void\n}}")
    assert (line, at) == (2, column)
    assert message.startswith(f"irnb does not support {named}")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('module asm "nop"', "inline assembly"),
        ('target datalayout = "E-m:e-i64:64"', "big-endian"),
        ("@x = global x86_fp80 0xK3FFF8000000000000000", "long double"),
        ("@y = global ptr @x\n@x = extern_weak global i32", "weak references"),
        ('@x = global ptr null, section ".init_array"', "the section"),
        ("@x = global i32 ptrtoint (ptr @x to i32)", "a part of an address"),
    ],
)
def test_unsupported_definitions(text, named):
    [(line, _, message)] = mistakes(text)
    assert line == len(text.splitlines())
    assert message.startswith(f"irnb does not support {named}")


def test_a_function_that_only_stops_exceptions_runs():
    """As rustc writes one that is `extern "C"` and may panic."""
    check_runs("""
        declare i32 @rust_eh_personality(...)
        define i32 @double(i32 %n) {
          %twice = shl i32 %n, 1
          ret i32 %twice
        }
        define i32 @f(i32 %n) personality ptr @rust_eh_personality {
        start:
          %r = invoke noundef i32 @double(i32 %n) #0
                  to label %done unwind label %terminate
        terminate:
          %caught = landingpad { ptr, i32 }
                  filter [0 x ptr] zeroinitializer
          unreachable
        done:
          ret i32 %r
        }
        ; run: f(4) == 8
    """)


def test_nans_by_name_and_a_phi_of_one_lane():
    check_runs("""
        @preferred = global double -qnan
        define i64 @wide() { %x = load i64, ptr @preferred ret i64 %x }
        define i32 @narrow(i32 %which) {
        entry:
          %first = icmp eq i32 %which, 0
          %quiet = select i1 %first, float +nan(0x1), float +nan(0x2)
          %third = icmp eq i32 %which, 2
          %x = select i1 %third, float -snan(0x1), float %quiet
          %lanes = bitcast float %x to <1 x i32>
          br label %done
        done:
          %same = phi <1 x i32> [ %lanes, %entry ]
          %bits = extractelement <1 x i32> %same, i32 0
          ret i32 %bits
        }
        ; run: wide() == 0xfff8000000000000
        ; run: narrow(0) == 0x7fc00001
        ; run: narrow(1) == 0x7fc00002
        ; run: narrow(2) == 0xff800001
    """)


def test_long_double_may_take_up_room():
    check_runs("""
        %most = type { i8, x86_fp80, i32 }
        declare x86_fp80 @strtold(ptr, ptr)
        define i64 @f() {
          ret i64 ptrtoint (ptr getelementptr (%most, ptr null, i64 1, i32 2) to i64)
        }
        ; run: f() == 80
    """)


def test_all_mistakes_are_reported_at_once():
    assert mistakes(
        "@g = global i8 300\n"
        "define i32 @f(i32 %x) {\n"
        "  %a = addd i32 %x, 1\n"
        "  %b = add i64 %x, 1\n"
        "  %c = call i32 @ff()\n"
        "  ret i32 %x\n"
        "}\n"
        "define i32 @h(i32 %value) {\n"
        "  %a = add i32 %valeu, 1\n"
        "  br label %nowhere\n"
        "}\n"
        "defne void @k()\n"
    ) == [
        (1, 16, "300 does not fit in i8"),
        (3, 8, "expected an instruction, not 'addd'"),
        (4, 16, "%x is i32, not i64"),
        (5, 17, "@ff is not declared"),
        (9, 16, "%valeu is not defined"),
        (10, 12, "there is no label %nowhere"),
        (12, 1, "expected a definition or declaration, not 'defne'"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "@x = global " + "[1 x " * 300 + "i8" + "]" * 300 + " zeroinitializer",
        "@x = global ptr " + "getelementptr (i8, ptr " * 300 + "null" + ", i64 1)" * 300,
        "define ptr @f() {\nret ptr " + "getelementptr (i8, ptr " * 300 + "null" + ", i64 1)" * 300 + "\n}",
        "%t0 = type { i8 }\n" + "".join(f"%t{n + 1} = type {{ %t{n} }}\n" for n in range(300)),
        "@a = alias i8, ptr @b\n@b = alias i8, ptr @a\n@x = global ptr @a",
    ],
    ids=["types", "initializers", "operands", "names", "aliases"],
)
def test_deep_nesting_is_refused(text):
    assert "nested" in mistakes(text)[0][2]


DAMAGED = """
target triple = "x86_64-pc-linux-gnu"
%pair = type { i32, [2 x ptr], i128 }
@s = private constant [3 x i8] c"a\\0A\\00", align 1
@t = global %pair { i32 1, [2 x ptr] [ptr @s, ptr getelementptr (i8, ptr @s, i64 1)], i128 -1 }
@u = alias i8, ptr @s
declare i32 @printf(ptr noundef, ...) #0
define <2 x float> @f(i32 signext %n, <2 x float> %v, ptr byval(%pair) align 16 %p) #0 {
entry:
  %room = alloca i64, i32 %n, align 32
  %wide = sext i32 %n to i128
  switch i32 %n, label %loop [ i32 1, label %done ]
loop:
  %i = phi i128 [ %wide, %entry ], [ %j, %loop ]
  %j = udiv i128 %i, 3
  %at = getelementptr inbounds %pair, ptr %p, i32 %n, i32 1, i64 1
  store i128 %j, ptr %at, align 8
  %both = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %n, i32 1)
  %more = extractvalue { i32, i1 } %both, 1
  %r = call i32 (ptr, ...) @printf(ptr @u, double 0x3FF0000000000000, i32 %n)
  %k = call i32 @llvm.fshl.i32(i32 %r, i32 %n, i32 3)
  call void @llvm.memset.p0.i64(ptr %room, i8 0, i64 8, i1 false)
  %to = select i1 %more, ptr blockaddress(@f, %loop), ptr blockaddress(@f, %done)
  indirectbr ptr %to, [label %loop, label %done]
done:
  %x = extractelement <2 x float> %v, i32 %n
  %y = insertelement <2 x float> %v, float %x, i64 1
  %w = shufflevector <2 x float> %y, <2 x float> undef, <2 x i32> <i32 1, i32 0>
  ret <2 x float> %w
}
attributes #0 = { nounwind "tune-cpu"="b" }
"""


def test_damaged_text_gives_an_error_and_never_a_traceback():
    irnb.parse(DAMAGED)
    rng, words = (
        random.Random(1),
        DAMAGED.replace(",", " ,").replace("(", " ( ").replace(")", " )").split(" "),
    )
    refused = 0
    for _ in range(700):
        damaged, at = list(words), rng.randrange(len(words))
        match rng.randrange(4):
            case 0:
                del damaged[at : at + rng.randrange(1, 4)]
            case 1:
                damaged[at] = rng.choice(words)
            case 2:
                del damaged[at:]
            case 3:
                old, new = rng.sample(["i32", "i128", "ptr", "float", "i1", "%pair", "i64", "void", "b8"], 2)
                damaged[at : at + 40] = [new if word == old else word for word in damaged[at : at + 40]]
        try:
            irnb.parse(" ".join(damaged), "llvm")
        except irnb.Error as error:
            refused += 1
            assert all(d.location is not None for d in error.diagnostics), error
    assert refused > 450
