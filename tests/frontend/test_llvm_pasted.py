"""LLVM text as people have it. The samples in pasted/ are what rustc, clang and Numba made of its sources."""

import shutil
import subprocess
from pathlib import Path

import pytest

import irnb
from irnb.driver.objects import compile_assembly, compile_object
from irnb.notebook.explorer.functions import function_choice
from irnb.notebook.graphs.networks import calls

PASTED = Path(__file__).with_name("pasted")
WAYS = [("O0", "interp"), ("O2", "interp"), ("O2", "x86_64")]
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


def value(module, *call, **options):
    return irnb.run(module, *call, **options).value


@pytest.mark.parametrize(("level", "target"), WAYS)
def test_only_the_function_that_irnb_cannot_compile_stops(level, target):
    text = (PASTED / "one-unsupported.ll").read_text()
    text += "define i32 @maybe(i1 %c) {\nbr i1 %c, label %a, label %b\na:\ncall void @pause()\nbr label %b\n"
    module = irnb.optimize(irnb.parse(text + "b:\nret i32 1\n}"), level)
    assert (value(module, "cube", 3, target=target), value(module, "maybe", 0, target=target)) == (27, 1)
    with pytest.raises(irnb.Trap, match="irnb does not support inline assembly") as caught:
        irnb.run(module, "maybe", 1, target=target)
    assert caught.value.diagnostics[0].line == 3


def test_nothing_rests_on_such_a_function():
    module = irnb.load(PASTED / "one-unsupported.ll")
    for each in (module, irnb.optimize(module), irnb.parse(str(module))):
        for write in (compile_object, compile_assembly):
            with pytest.raises(irnb.Error, match="inline assembly"):
                write(each, "x86_64")
        with pytest.raises(irnb.Error, match="inline assembly"):
            irnb.dump(each, "llvm")
        assert irnb.equivalent(each["pause"], each["pause"]).status == "unknown"
        assert irnb.equivalent(each["cube"], each["cube"]).status == "proved"
    nothing = irnb.parse("define void @pause() {\nret void\n}")
    assert irnb.equivalent(nothing["pause"], module["pause"]).status == "unknown"
    assert irnb.equivalent(module["pause"], nothing["pause"]).status == "unknown"
    with pytest.raises(irnb.Error, match="inline assembly"):
        irnb.compile(module).function("pause")()


def test_an_object_that_does_not_need_it_is_written():
    text = (PASTED / "one-unsupported.ll").read_text().replace("define void", "define internal void")
    assert compile_object(irnb.parse(text), "x86_64").startswith(b"\x7fELF")


def test_a_refused_global_or_header_stops_those_that_name_it():
    module = irnb.parse("""
        @table = internal global ptr @third
        @third = internal global x86_fp80 0xK3FFDAAAAAAAAAAAAAAAB
        @llvm.used = appending global [1 x ptr] [ptr @third]
        @fine = global i32 7
        declare extern_weak void @hook()
        define ptr @first() { %p = load ptr, ptr @table ret ptr %p }
        define i1 @hooked() { %c = icmp ne ptr @hook, null ret i1 %c }
        define i32 @bare(i32 %x) naked { unreachable }
        define i32 @calls() { %r = call i32 @bare(i32 1) ret i32 %r }
        define i32 @seven() { %x = load i32, ptr @fine ret i32 %x }
    """)
    assert value(module, "seven") == 7
    for name, reason in [("first", "long double.*@table needs"), ("hooked", "weak"), ("calls", "naked")]:
        with pytest.raises(irnb.Trap, match=reason):
            irnb.run(module, name)


@pytest.mark.parametrize(("level", "target"), WAYS)
@pytest.mark.parametrize("sample", ["shapes-O0.ll", "shapes-O2.ll"])
def test_rust(sample, level, target):
    module = irnb.optimize(irnb.load(PASTED / sample), level)
    assert (value(module, "pick", 1, target=target), value(module, "bump", 2, target=target)) == (20, 12)
    with pytest.raises(irnb.Trap, match="the program panicked"):
        irnb.run(module, "pick", 3, target=target)


@pytest.mark.parametrize(("level", "target"), WAYS)
@pytest.mark.parametrize("sample", ["counter-O0.ll", "counter-O2.ll"])
def test_cpp(sample, level, target):
    module = irnb.optimize(irnb.load(PASTED / sample), level)
    assert (value(module, "area", 3, target=target), value(module, "guarded", 1, target=target)) == (21, 2)
    with pytest.raises(irnb.Trap, match=r"threw a C\+\+ exception"):
        irnb.run(module, "guarded", -1, target=target)


@pytest.mark.parametrize(("level", "target"), WAYS)
def test_numba(level, target):
    module = irnb.optimize(irnb.load(PASTED / "numba.ll"), level)
    [wrapper] = [func.name for func in module if func.name.startswith("cfunc.")]
    assert value(module, wrapper, 10, target=target) == sum(i * i // 7 for i in range(10))


def test_mangled_names_are_shown_demangled():
    cpp, rust = irnb.load(PASTED / "counter-O0.ll"), irnb.load(PASTED / "shapes-O0.ll")
    assert "{  ; int twice<int>(int)\n" in str(cpp)
    assert "{  ; shapes::gcd\n" in str(rust)
    assert str(irnb.parse(str(rust))) == str(rust)
    assert "Square::area() const" in dict(calls(cpp).nodes(data="label")).values()
    assert "first(int)" in str(function_choice([func.name for func in cpp]))


def test_pieces_of_bug_reports():
    assert value(irnb.load(PASTED / "personality.ll"), "total", 4) == 10
    assert value(irnb.parse((PASTED / "dump-banner.ll").read_text()), "half", 9) == 4
    pair = (PASTED / "arrow.ll").read_text()
    for text in (pair, "-" * 40 + "\n" + pair.replace("@src", "@f").replace("@tgt", "@f")):
        module = irnb.parse(text)
        assert irnb.equivalent(module["src"], module["tgt"]).status == "proved"


def test_a_cut_out_function_may_name_what_is_not_declared():
    text = """define i32 @f(i32 %x) #0 {
          %a = tail call range(i32 0, 9) i32 @abs(i32 noundef %x) #1
          %b = call i32 (ptr, i64, ptr, ...) @snprintf(ptr null, i64 0, ptr @empty, i32 %a)
          ret i32 %a
        }
        @empty = constant [1 x i8] zeroinitializer"""
    module = irnb.parse(text)
    assert value(module, "f", -5) == 5
    assert irnb.equivalent(module["f"], module["f"]).status == "unknown"
    with pytest.raises(irnb.Error, match="@abs is not declared"):
        irnb.parse(text.replace("#0", ""))


def test_demangled_names_as_compiler_explorer_prints_them():
    module = irnb.parse("""
@"S::S(int)" = dso_local unnamed_addr alias void (ptr, i32), ptr @"S::S(int)"
define void @"S::S(int)"(ptr %this, i32 %x) { store i32 %x, ptr %this ret void }
define void @"S::~S()"(ptr %this) { ret void }
define void @"S::~S()"(ptr %this) { store i32 0, ptr %this ret void }
define dso_local noundef i32 @"int get<int, char>(int)"(i32 noundef %x) #0 !dbg !10 {
  %s = alloca i32
  call void @"S::S(int)"(ptr %s, i32 %x), !dbg !11
  %r = load i32, ptr %s
  ret i32 %r
}
define void @"drop(S*)"(ptr %s) { call void @"S::~S()"(ptr %s) ret void }
""")
    assert value(module, "int get<int, char>(int)", 6) == 6
    with pytest.raises(irnb.Trap, match="one demangled name"):
        irnb.run(module, "drop(S*)", 0)


ATOMICS = r"""
#include <stdio.h>
#define SHOW(x) printf("%ld ", (long)(x))
#define ALL(T) { T v = 77, e = 1; \
    SHOW(__atomic_fetch_add(&v, 100, 0)); SHOW(__atomic_fetch_sub(&v, 3, 2)); \
    SHOW(__atomic_fetch_nand(&v, 29, 3)); SHOW(__atomic_or_fetch(&v, 6, 4)); \
    SHOW(__atomic_xor_fetch(&v, 9, 5)); SHOW(__atomic_and_fetch(&v, 60, 5)); \
    SHOW(__atomic_exchange_n(&v, -4, 5)); SHOW(__atomic_compare_exchange_n(&v, &e, 8, 0, 5, 5)); SHOW(e); \
    SHOW(__atomic_compare_exchange_n(&v, &e, 8, 0, 5, 5)); __atomic_thread_fence(5); \
    __atomic_store_n(&e, __atomic_load_n(&v, 2) + 1, 3); SHOW(e); }
int main(void) {
    ALL(signed char) ALL(unsigned short) ALL(int) ALL(long)
    int a = 1, b = 2, *_Atomic p = &a;
    p = &b;
    __asm__ volatile("" : "+r"(a), "+m"(b) : "g"(&b) : "memory");
    __asm__("" : "=r"(a), "=r"(b) : "0"(b), "1"(a));
    SHOW(*p); SHOW(a);
}
"""


def built_by_gcc(folder, text, *more):
    (folder / "main.c").write_text(text)
    subprocess.run(["gcc", "main.c", *more, "-pthread", "-latomic"], cwd=folder, check=True)
    return subprocess.run(["./a.out"], cwd=folder, check=True, capture_output=True, text=True).stdout


@needs_gcc
def test_atomics_and_empty_assembly_do_what_they_do_under_gcc(tmp_path):
    module, wanted = irnb.parse(ATOMICS, "c"), built_by_gcc(tmp_path, ATOMICS)
    for level, target in WAYS:
        assert irnb.run(irnb.optimize(module, level), target=target).stdout == wanted
    assert irnb.run(irnb.optimize(module), target="x86_64", native=True).stdout == wanted


@needs_gcc
def test_atomics_in_an_object_are_atomic_beside_other_code(tmp_path):
    ours = "_Atomic long count; void *ours(void *p) { for (int i = 0; i < 500000; i++) count++; return p; }"
    (tmp_path / "ours.o").write_bytes(compile_object(irnb.optimize(irnb.parse(ours, "c")), "x86_64"))
    main = """#include <pthread.h>
        #include <stdio.h>
        extern _Atomic long count; void *ours(void *);
        int main(void) {
            pthread_t t[3];
            for (int i = 0; i < 3; i++) pthread_create(t + i, 0, ours, 0);
            for (int i = 0; i < 500000; i++) count += 2;
            for (int i = 0; i < 3; i++) pthread_join(t[i], 0);
            printf("%ld", count);
        }"""
    assert built_by_gcc(tmp_path, main, "ours.o") == "2500000"


def test_the_intrinsic_with_which_numba_drops_a_count():
    module = irnb.parse("""define i8 @drop(i64 %n) {
        %p = alloca i64
        store i64 %n, ptr %p
        %r = call i8 @llvm.x86.atomic.sub.cc.i64(ptr %p, i64 1, i32 4)
        ret i8 %r }""")
    assert [value(module, "drop", n) for n in (1, 2)] == [1, 0]


@pytest.mark.parametrize("options", [{}, {"target": "x86_64"}, {"target": "x86_64", "native": True}])
def test_complex_helpers(options):
    module = irnb.parse("""target triple = "x86_64-unknown-linux-gnu"
        declare { double, double } @__divdc3(double, double, double, double)
        declare <2 x float> @__mulsc3(float, float, float, float)
        define double @quotient(double %a) {
          %z = call { double, double } @__divdc3(double %a, double 2.0, double 3.0, double 4.0)
          %im = extractvalue { double, double } %z, 1
          ret double %im }
        define float @product(float %a) {
          %z = call <2 x float> @__mulsc3(float %a, float 2.0, float 3.0, float 4.0)
          %im = extractelement <2 x float> %z, i32 1
          ret float %im }""")
    assert value(module, "quotient", 14.0, **options) == ((14 + 2j) / (3 + 4j)).imag
    assert value(module, "product", 1.0, **options) == 10.0
