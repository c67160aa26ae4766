"""C that was read for one ABI, on another. The oracle is the same C, read for that other."""

import cloudpickle
import pytest

import irnb
from irnb.ir import I32, const

DEPENDS = """
#include <stdarg.h>
#include <sys/stat.h>
static int second(int n, ...) { va_list l; va_start(l, n); va_arg(l, int); return va_arg(l, int); }
struct facts { int sign, cpu, stat, words, second; };
struct facts facts(void) {
  char c = 200;
#ifdef __aarch64__
  int cpu = 1;
#else
  int cpu = 2;
#endif
  return (struct facts){c, cpu, sizeof(struct stat), sizeof(long) + sizeof(long double), second(2, 5, 6)};
}
"""
FACTS = {"x86_64": (-56, 2, 144, 24, 6), "aarch64": (200, 1, 128, 24, 6), "x86": (-56, 2, 88, 16, 6)}


@pytest.mark.parametrize("made_for", ["x86_64", "aarch64"])
def test_each_target_gives_its_own_answer(made_for):
    module = irnb.parse(DEPENDS, "c", target=made_for)
    optimized = irnb.optimize(irnb.optimize(module, "O1").copy(), "O2")
    for each in (module, optimized, irnb.trace(module, "O1").steps[2].module):
        assert {target: irnb.run(each, "facts", target=target).value for target in FACTS} == FACTS
    direct = irnb.optimize(irnb.optimize(irnb.parse(DEPENDS, "c", target="x86"), "O1"), "O2")
    assert irnb.compile(optimized, "x86").asm == irnb.compile(direct, "x86").asm


def test_types_and_source_travel_to_another_process():
    module = irnb.optimize(irnb.parse("void g(void *p) {}\nchar f(void) { return 200; }", "c"))
    text = str(module)
    copy = cloudpickle.loads(cloudpickle.dumps(module))
    assert str(copy) == text
    assert (irnb.run(copy, "f").value, irnb.run(copy, "f", target="aarch64").value) == (-56, 200)


def edited(text):
    module = irnb.parse(text, "c")
    module["f"].entry.terminator.set_arg(0, const(I32, 7))
    return irnb.optimize(module)


def test_an_edit_is_kept_where_the_abi_does_not_matter():
    assert irnb.run(edited("int f(short s) { int a[8]; return 1; }"), "f", 0, target="aarch64").value == 7


def test_an_edit_is_never_dropped():
    with pytest.raises(irnb.Error, match="edited, and @f is different on aarch64"):
        irnb.compile(edited("int f(char c) { return c; }"), "aarch64")


def test_a_users_pass_runs_again_only_on_other_code():
    seen = []
    count = irnb.function_pass(lambda func: seen.append(func.module.abi))
    irnb.compile(irnb.optimize(irnb.parse("int f(int x) { return x; }", "c"), [count]), "aarch64")
    assert seen == ["x86_64"]
    irnb.compile(irnb.optimize(irnb.parse("int f(char x) { return x; }", "c"), [count]), "aarch64")
    assert seen == ["x86_64", "x86_64", "aarch64"]


@pytest.mark.parametrize(
    ("text", "made_for", "reason"),
    [
        ("struct s { float x, y; }; int g(struct s); int f(struct s *p) { return g(*p); }", "x86_64", "@g"),
        (
            "struct s { double d; int i; }; int g(struct s); int f(struct s *p) { return g(*p); }",
            "x86_64",
            "@g",
        ),
        ("struct s { long a[3]; }; int g(struct s); int f(struct s *p) { return g(*p); }", "aarch64", "@g"),
        ('#include <sys/stat.h>\nint f(struct stat *s) { return stat(".", s); }', "x86_64", "@stat"),
        ('#include <fcntl.h>\nint f(void) { return open(".", O_DIRECTORY); }', "aarch64", "@open"),
        ('#include <fcntl.h>\nint f(void) { return open(".", O_RDONLY); }', "aarch64", None),
        ("double g(double, int); double f(void) { return g(1, 2); }", "x86_64", None),
    ],
)
def test_without_its_source_a_module_is_refused_only_where_the_abi_matters(text, made_for, reason):
    module, other = (
        irnb.parse(text, "c", target=made_for),
        {"x86_64": "aarch64", "aarch64": "x86_64"}[made_for],
    )
    assert irnb.compile(module, other).asm == irnb.compile(irnb.parse(text, "c", target=other), other).asm
    without_source = irnb.parse(irnb.dump(module))
    if reason is None:
        assert irnb.compile(without_source, other).target == other
    else:
        with pytest.raises(irnb.Error, match=reason):
            irnb.compile(without_source, other)


def test_a_constructor_that_was_taken_out_stays_out():
    text = "int x; __attribute__((constructor)) void init(void) { x = 1; } int f(void) { return x; }"
    module = irnb.parse(text, "c")
    module.constructors.clear()
    assert [irnb.run(module, "f", target=target).value for target in ("interp", "aarch64")] == [0, 0]
