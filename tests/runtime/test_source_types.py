"""Values at the edge between Python and a program whose source types are known."""

import array
import functools
import warnings

import numpy as np
import pytest

import irnb
from irnb import cli
from irnb.frontend.c import OPTIMIZED, compile_c
from irnb.frontend.runs import find_runs
from irnb.runtime.debugger import Debugger
from irnb.runtime.engines import host_target, native_obstacle
from irnb.support.source import make_source

C = """
#include <stdint.h>
#include <string.h>
struct point { int x, y; };
struct mixed { double d; uint8_t c; };
struct floats { float a, b, c; };
struct big { long long a[3]; unsigned short s; };
struct three { unsigned char a, b, c; };
struct bits { unsigned a : 3; int b : 5; _Bool c : 1; unsigned long long d : 40; };
struct late { int : 32; int : 32; long long x; };
struct text { const char *s; int n; };
struct empty {};
union either { unsigned u; float f; };
enum sign { MINUS = -1, PLUS = 1 };
enum flag { TOP = 0x80000000u };
typedef struct node { int value; struct node *next; } node;
unsigned counter = 3;

int sum(const int *xs, int n) { int s = 0; while (n--) s += xs[n]; return s; }
void scale(int *xs, int n, int by) { while (n--) xs[n] *= by; }
void halve(float *xs, int n) { while (n--) xs[n] /= 2; }
void shift(int *to, const int *from, int n) { for (int i = 0; i < n; i++) to[i] = from[i]; }
int bytes(const uint8_t *p) { return p[0] + p[1]; }
int chars(const char *p) { return strlen(p); }
int raw(void *p) { return *(unsigned char *)p; }
int lengths(const char **words, int n) { int s = 0; while (n--) s += strlen(words[n]); return s; }
int corner(int m[][3]) { return m[1][0]; }
void flip(struct point *ps, int n) { while (n--) ps[n] = (struct point){ps[n].y, ps[n].x}; }
double weigh(struct mixed *ms) { ms[1].c++; return ms[1].d * ms[0].c; }
int first(node *list) { int local = list->value; { long local = 1; counter += local; } return local; }

unsigned all_ones(void) { return ~0u; }
uint64_t u64(uint64_t x) { return x; }
uint8_t u8(uint8_t x) { return x; }
int8_t i8(int8_t x) { return x; }
long long widen(int x) { return x; }
_Bool negate(_Bool b) { return !b; }
float f32(float x) { return x; }
enum sign opposite(enum sign s) { return -s; }
enum flag top(void) { return TOP; }
double old(c, f) unsigned char c; float f; { return c + f; }
unsigned _BitInt(7) seven(unsigned _BitInt(7) x) { return x + 1; }

struct point make(int x, int y) { return (struct point){x, y}; }
struct mixed mixed(int n, struct mixed m, struct empty e, int k) { m.d += n; m.c += k; return m; }
struct floats floats(struct floats f) { return (struct floats){f.c, f.a, f.b}; }
struct big big(struct big b, int n) { b.a[2] += n; b.s = -1; return b; }
struct three three(struct three t) { t.c += 200; return t; }
struct bits bits(struct bits b) { b.a++; b.b--; b.c = !b.c; b.d *= 2; return b; }
struct late late(struct late l, int n) { l.x += n; return l; }
int text(struct text t) { return t.s[t.n]; }
union either either(union either e) { return e; }
int crowded(int a, int b, int c, int d, int e, struct big f, struct point g, struct mixed h, struct three i) {
  return a + b + c + d + e + f.s + g.y + h.c + i.b;
}
float _Complex turn(float _Complex z) { return __builtin_complex(-__imag__ z, __real__ z); }
double _Complex add(double _Complex a, double _Complex b) { return a + b; }
#ifdef __SIZEOF_INT128__
__int128 wide(int a, __int128 x, int b) { return x * a + b; }
unsigned __int128 tight(long a, long b, long c, long d, long e, unsigned __int128 x, long f) { return x - f; }
#endif
"""
PLACE = """
struct Pixel { level: u8, gain: f32 }
struct Flags { a: u8 : 3, b: i8 : 4, on: bool }
fn pixel(level: u8) -> Pixel { Pixel { level, gain: 0.1 } }
fn flags(f: Flags) -> Flags { Flags { a: f.a + 1, b: f.b - 1, on: !f.on } }
fn large(xs: [u16; 20]) -> [u16; 20] { let mut ys = xs; ys[19] = 65535; ys }
fn bump(inout xs: [u32; 2]) { xs[1] += 1; }
fn through(p: *u64) -> u64 { *p }
fn half() -> Pixel { let mut p: Pixel; p.level = 200; p }
"""
HAS_NATIVE = native_obstacle(host_target()) is None
ENGINES = ["interp", "x86_64", "aarch64", "x86", "interp aarch64", "interp x86", "text", "function"]


@functools.cache
def module_for(source, target):
    return irnb.parse(source, "c" if source is C else "place", target=target)


@functools.cache
def caller(source, engine):
    target = engine.split()[-1] if engine[-1].isdigit() else host_target() if HAS_NATIVE else "x86_64"
    module = module_for(source, target)
    if engine == "text":
        module = irnb.parse(irnb.dump(irnb.optimize(module, "O1")))
    if engine.startswith(("interp", "text")):
        return lambda name, *args: irnb.run(module, name, *args).value
    code = irnb.compile(module, target)
    if engine != "function":
        return lambda name, *args: code.run(name, *args, native=engine == "native").value
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        functions = {func.name: code.function(func.name) for func in module}
    return lambda name, *args: functions[name](*args)


@pytest.fixture(params=ENGINES)
def call(request):
    return caller(C, request.param)


VALUES = [
    ("all_ones", (), 4294967295),
    ("u64", (2**64 - 1,), 2**64 - 1),
    ("u8", (np.uint8(200),), 200),
    ("i8", (-128,), -128),
    ("negate", (False,), True),
    ("opposite", (1,), -1),
    ("top", (), 2**31),
    ("old", (200, 0.5), 200.5),
    ("seven", (126,), 127),
    ("make", (1, -2), (1, -2)),
    ("mixed", (1, (0.5, 100), (), 100), (1.5, 200)),
    ("mixed", (1, {"c": 1, "d": 2}, (), 1), (3.0, 2)),
    ("floats", ((1.5, 2.5, 3.5),), (3.5, 1.5, 2.5)),
    ("big", (([1, -2, 2**40], 0), 1), ((1, -2, 2**40 + 1), 65535)),
    ("three", ((1, 2, 3),), (1, 2, 203)),
    ("bits", ((6, -15, False, 2**38),), (7, -16, True, 2**39)),
    ("late", ((5,), 2), (7,)),
    ("text", (("abc", 2),), 99),
    ("either", ({"f": -2.0},), (0xC0000000, -2.0)),
    ("crowded", (1, 2, 3, 4, 5, ((0, 0, 0), 10), (0, 20), (0.0, 30), (0, 40, 0)), 115),
    ("turn", (1 + 2j,), -2 + 1j),
    ("add", (1 + 2j, 0.5), 1.5 + 2j),
    ("lengths", (["a", "bcd"], 2), 4),
]


def test_values(call):
    for name, args, expected in VALUES:
        assert repr(call(name, *args)) == repr(expected), name


@pytest.mark.skipif(not HAS_NATIVE, reason="this host runs no native code")
def test_a_native_run():
    call, xs = caller(C, "native"), np.array([1, 2])
    for name, args, expected in [VALUES[0], *VALUES[12:14]]:
        assert call(name, *args) == expected
    call("scale", xs, 2, -3)
    assert xs.tolist() == [-3, -6]


@pytest.mark.parametrize("engine", ["x86_64", "aarch64", "interp", "interp aarch64", "text", "function"])
def test_128_bits(engine):
    call = caller(C, engine)
    assert call("wide", -3, 2**100, 7) == -3 * 2**100 + 7
    assert call("tight", 0, 0, 0, 0, 0, 2**128 - 1, 2) == 2**128 - 3


@pytest.mark.parametrize("engine", ["interp", "function"])
@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("widen", (3_000_000_000,), "is int, and cannot be 3000000000"),
        ("u8", (-1,), "is uint8_t, and cannot be -1"),
        ("u8", (256,), "cannot be 256"),
        ("i8", (128,), "cannot be 128"),
        ("u64", (-1,), "cannot be -1"),
        ("negate", (2,), "cannot be 2"),
        ("widen", (1.5,), "cannot be 1.5"),
        ("f32", (1e39,), "is float, and cannot be 1e"),
        ("seven", (128,), "cannot be 128"),
        ("wide", (1, 2**127, 1), "is __int128, and cannot be"),
        ("three", ((1, 2, 256),), "struct three, whose member c is unsigned char, and cannot be 256"),
        ("three", ((1, 2),), r"cannot be \(1, 2\)"),
        ("bits", ((8, 0, 0, 0),), "member a"),
        ("sum", (np.array([2**31]), 1), r"int \*, and cannot be this array of int64: int32 does not hold"),
        ("sum", (np.array([2**31], np.uint32), 1), "array of uint32"),
        ("sum", (np.array([0.5]), 1), r"int \*.*array of float64"),
        ("sum", (np.zeros(8, np.uint8), 1), r"int \*, and cannot be an array of uint8"),
        ("sum", (np.array([1], object), 1), "array of object"),
        ("sum", ([1, 2**31], 2), "element 1"),
        ("sum", ("abcd", 1), "cannot be the text"),
        ("halve", (np.array([0.1]), 1), r"float \*.*float64"),
        ("halve", (np.array([1, 3]), 2), r"float \*, and the program wrote 0.5 to it.*int64"),
        ("scale", (np.array([30000], np.int16), 1, 2), "wrote 60000"),
        ("scale", (np.frombuffer(b"\1\0\0\0", np.int32), 1, 2), "read-only"),
        ("bytes", (np.array([1, 2]),), r"uint8_t \*, and cannot be an array of int64"),
        ("bytes", (np.array([-1, 2], np.int8),), "array of int8"),
        ("chars", (np.array([97, 0]),), r"char \*, and cannot be an array of int64"),
        ("raw", (np.array([1], ">i4"),), r"void \*, and cannot be an array of >i4"),
        ("weigh", (np.zeros(4),), r"struct mixed \*, and cannot be an array of float64"),
        ("flip", (np.zeros(1, [("y", "i4"), ("x", "i4")]), 1), "struct point"),
    ],
)
def test_what_does_not_fit_is_refused(engine, name, args, message):
    with pytest.raises(irnb.Error, match=message):
        caller(C, engine)(name, *args)


def test_arrays_are_converted_and_show_the_writes(call):
    whole = np.arange(8, dtype=np.int32)
    for xs in (np.array([1, 2, 3]), np.array([1, 2, 3], ">i4"), np.array([1.0, 2, 3]), whole[1:6:2]):
        before = xs.tolist()
        assert call("sum", xs, 3) == sum(before)
        call("scale", xs, 3, -2)
        assert xs.tolist() == [-2 * x for x in before]
    assert whole.tolist() == [0, -2, 2, -6, 4, -10, 6, 7]
    for xs in ([1, 2], array.array("q", [1, 2])):
        call("scale", xs, 2, 5)
        assert list(xs) == [5, 10]
    assert call("corner", np.arange(6, dtype=np.int32).reshape(3, 2).T) == 1
    assert call("sum", np.broadcast_to(7, 3), 3) == 21


def test_memory_without_a_type_passes_as_it_is(call):
    assert call("sum", b"\1\0\0\0\2\0\0\0", 2) == call("sum", bytearray(b"\3\0\0\0"), 1) == 3
    assert call("raw", np.array([1.0 + 2**-52])) == 1
    assert call("chars", np.array([200, 1, 0], np.uint8)) == call("chars", "ab") == 2


def test_arrays_of_structs(call):
    for flat in (np.array([1, 2, 3, 4], np.int32), np.array([1, 2, 3, 4])):
        call("flip", flat, 2)
        assert flat.tolist() == [2, 1, 4, 3]
    pairs, named = [(1, 2), [3, 4]], {"x": 5, "y": 6}
    call("flip", pairs, 2)
    call("flip", named, 1)
    assert (pairs, named) == ([(2, 1), [4, 3]], {"x": 6, "y": 5})
    for is_aligned in (False, True):
        records = np.array([(0, 3), (1.5, 254)], np.dtype([("d", "f8"), ("c", "u1")], align=is_aligned))
        assert call("weigh", records) == 4.5
        assert records.tolist() == [(0, 3), (1.5, 255)]


def test_overlapping_arrays(call):
    xs = np.array([1, 2, 3], np.int32)
    call("shift", xs[1:], xs, 2)
    assert xs.tolist() == [1, 1, 1]
    wide = np.array([1, 2, 3, 4])
    with pytest.raises(irnb.Error, match="overlaps"):
        call("shift", wide[1:], wide, 2)
    call("shift", wide, wide, 2)
    call("shift", wide[::2], wide[1::2], 2)
    assert wide.tolist() == [2, 2, 4, 4]


@pytest.mark.parametrize("engine", ["interp", "x86_64", "aarch64", "x86", "text", "function"])
def test_the_place_language(engine):
    call, xs = caller(PLACE, engine), np.array([1, 2**31])
    assert call("pixel", 200) == (200, np.float32(0.1))
    assert repr(call("flags", (6, -7, False))) == "(7, -8, True)"
    assert call("large", np.arange(20)) == (*range(19), 65535)
    assert call("through", [2**63]) == 2**63
    assert call("half")[0] == 200
    call("bump", xs)
    assert xs.tolist() == [1, 2**31 + 1]
    with pytest.raises(irnb.Error, match="is u8, and cannot be -56"):
        call("pixel", -56)
    with pytest.raises(irnb.Error, match="has only 4"):
        call("bump", np.zeros(1, np.int64))


def test_a_member_that_was_never_written_is_poison():
    assert caller(PLACE, "interp")("half") == (200, irnb.POISON)


def test_variables_keep_their_names_and_types():
    module = irnb.optimize(module_for(C, "x86_64"), "O1").copy()
    variables = module.prototypes["first"].variables
    assert {key: (v.name, str(v.type)) for key, v in variables.items()} == {
        "$list": ("list", "node *"),
        "$local": ("local", "int"),
        "$local1": ("local", "long"),
    }
    node = variables["$list"].type.pointee
    assert node.fields[1].type.pointee.fields == node.fields
    assert str(module.global_types["counter"]) == "unsigned int"
    variables = module_for(PLACE, "x86_64").prototypes["large"].variables
    assert {key: str(v.type) for key, v in variables.items()} == {"$xs": "[u16; 20]", "$ys": "[u16; 20]"}


def test_llvm_text_with_debug_information():
    module = irnb.parse(compile_c(make_source(C), "x86_64", (*OPTIMIZED, "-g")))
    for name, args, expected in VALUES:
        assert irnb.run(module, name, *args).value == expected, name


@pytest.mark.parametrize("source", [C, PLACE], ids=["c", "place"])
def test_the_text_reads_back_as_itself(source):
    text = irnb.dump(module_for(source, "x86_64"))
    assert irnb.dump(irnb.parse(text)) == text


def test_the_text_says_only_what_plain_ir_does_not():
    module = irnb.parse("int main(int n, char **v) { return 0; }\nunsigned f(short *p) { return *p; }", "c")
    assert [line for line in str(module).splitlines() if "source" in line] == ["source @f(p: *i16) -> u32"]
    edited = irnb.parse("func @f(%x: f64) -> f64 {\n  ret %x\n}\nsource @f(p: *i16) -> u32\nsource @gone()")
    assert irnb.run(edited, "f", 0.5).value == 0.5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("source @f(x: int)", "expected a source type"),
        ("source @f(x: *struct s)", "no source line declares struct s"),
        ("source struct s size 4 { x: struct s at 0 }", "no source line above"),
        ("source struct s size 4 { x: i32 at 1 }", "within 4 bytes"),
    ],
)
def test_mistakes_in_source_lines(line, message):
    with pytest.raises(irnb.Error, match=message):
        irnb.parse(line, "ir")


def test_run_lines():
    module = module_for(C, "x86_64")

    def holds(text):
        [run] = find_runs(make_source("// run: " + text))
        return run.accepts(irnb.run(module, run.name, *run.args).value, module[run.name])

    assert holds("all_ones() == 4294967295") and not holds("all_ones() == -1")
    assert holds("make(1, 2) == (1, 2)") and not holds("make(1, 2) == 8589934593")
    assert holds("sum(i64[1, 2, 3], 3) == 6") and holds("sum([1, 2, 3], 3) == 6")
    assert holds("turn(0.1-2j) == 2+0.1j") and not holds("turn(1+2j) == 2+1j")
    assert holds("negate(true) == false") and holds("f32(0.1) == 0.1")
    for text in ("sum(i32[3000000000], 1)", "sum(f64[0.5], 1)"):
        with pytest.raises(irnb.Error, match="argument 1 of @sum is int"):
            holds(text)


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        ("all_ones", "4294967295"),
        ("floats (0.1,2,3)", "(3.0, 0.1, 2.0)"),
        ("sum [1,2,3] 3", "6"),
        ("chars [1]", "3"),
        ("add 1+2j 3", "4.0+2.0j"),
        ("widen 3000000000", ""),
    ],
)
def test_the_command_line(words, printed, tmp_path, capfd):
    (path := tmp_path / "types.c").write_text(C)
    entry, *args = words.split()
    status = cli.main(["run", str(path), "-O0", "--target", "interp", "--entry", entry, "--", *args])
    assert (capfd.readouterr().out.strip(), status != 0) == (printed, not printed)


def test_counterexamples_can_be_run():
    text = "struct s { unsigned char c; float f; };\nunsigned f(struct s s, unsigned x) { return %s; }"
    before = irnb.parse(text % "s.c == 200 && s.f == 0.1f && x == 4000000000 ? -1 : 0", "c")
    found = irnb.equivalent(before, irnb.parse(text % "0", "c")).counterexample
    assert str(found) == (
        "with s = (200, 0.1) (signed (-56, 0.1)), x = 4000000000 (signed -294967296), "
        "before: 4294967295 (signed -1), after: 0"
    )
    assert irnb.run(before, "f", *found.inputs.values()).value == found.before


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%x = copy 3000000000\n%y: i64 = sext %x", 3_000_000_000),
        ("%x = copy 3000000000\n%y: i64 = zext %x", 3_000_000_000),
        ("%x = add 1, 3000000000\n%n = slt %x, 0\n%y: i64 = zext %n", 0),
        ("%f: f64 = sitofp 3000000000\n%y: i64 = fptosi %f", 3_000_000_000),
        ("%f: f32 = bitcast 0xC0000000\n%y: i64 = fptosi %f", -2),
        ("%x: i32 = copy 3000000000\n%y: i64 = sext %x", 3_000_000_000 - 2**32),
    ],
)
def test_an_untyped_number_does_not_turn_negative(body, expected):
    assert irnb.run(irnb.parse(f"func @f() -> i64 {{\n{body}\nret %y\n}}"), "f").value == expected


@pytest.mark.parametrize("target", ["interp", "aarch64"])
def test_python_externs(target):
    text = """struct point { int x, y; };
    unsigned char ask(unsigned); int area(struct point);
    int f(void) { return ask(-1); }
    int g(void) { return area((struct point){2, 3}); }"""
    run = functools.partial(irnb.run, irnb.parse(text, "c"), target=target)
    assert run("f", externs={"ask": lambda n: n >> 24}).value == 255
    with pytest.raises(irnb.Trap, match="returned 256, which is no unsigned char"):
        run("f", externs={"ask": lambda n: 256})
    with pytest.raises(irnb.Error, match="aggregate"):
        run("g", externs={"area": lambda p: 6})


def test_the_debugger_shows_variables_by_their_types():
    debugger = Debugger(module_for(PLACE, "x86_64"), "pixel", (200,))
    end = debugger.proceed(0, set())
    assert end.ending == "returned (200, 0.1)"
    assert ("%level", "200") in [(slot.name, slot.value) for slot in debugger.at(0).registers]
    end = Debugger(module_for(C, "x86_64"), "three", ((1, 2, 3),)).proceed(0, set())
    assert end.ending == "returned (1, 2, 203)"
    before = Debugger(module_for(C, "x86_64"), "three", ((1, 2, 3),)).at(end.executed - 1)
    assert ("(1, 2, 203)", "struct three") in [(slot.value, slot.note) for slot in before.stack]


def test_the_builder_widens_a_large_variadic_number():
    b = irnb.Builder()
    b.declare("printf", "ptr", returns="i32", variadic=True)
    with b.function("main"):
        b.call("printf", "%lld %d", 3_000_000_000, -1)
    assert irnb.run(b.module).stdout == "3000000000 -1"
