"""An attribute, a linkage or a module flag is a hint, or is honoured, or is refused."""

import pytest

import irnb
from irnb.ir.unsupported import check_supported

LINUX = 'target triple = "i686-unknown-linux-gnu"\n'
BODY = " {\nret void\n}\n"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("define void @f() tomorrows_word" + BODY, "the tomorrows_word attribute"),
        ("define void @f(ptr tomorrows_word %p)" + BODY, "the tomorrows_word attribute"),
        ("@g = tomorrows_word global i8 0", "the tomorrows_word attribute"),
        (
            'declare void @f() #0\n@g = global ptr @f\nattributes #0 = { "interrupt"="IRQ" }',
            'the "interrupt" attribute',
        ),
        ("define void @f() {\ncall void @f() #0\nret void\n}\nattributes #0 = { naked }", "naked functions"),
        ("define void @f(ptr %p) {\ncall void %p() returns_twice\nret void\n}", "returns_twice on a call"),
        ('define void @f() "use-soft-float"="true"' + BODY, "soft float"),
        ("define void @f() alignstack(64)" + BODY, "aligning a function's stack"),
        ('define void @f() section ".init"' + BODY, 'the section ".init"'),
        ('@g = global i8 0, partition "p"', "partitions"),
        ("@g = appending global [1 x i8] [i8 1]", "appending linkage"),
        ("$c = comdat largest\n@c = global i8 0, comdat", "the comdat kind largest"),
        (LINUX + "define fastcc void @f(i32 %x)" + BODY, "fastcc between modules"),
        (
            '@g = global i8 0\n!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"NumRegisterParameters", i32 3}',
            "the module flag NumRegisterParameters",
        ),
    ],
)
def test_what_could_change_meaning_is_refused_with_its_place(text, named):
    with pytest.raises(irnb.Error, match=f"irnb does not support .*{named}") as caught:
        check_supported(irnb.parse(text, "llvm"))
    assert caught.value.diagnostics[0].location is not None


def test_a_nobuiltin_function_is_not_taken_for_the_c_librarys():
    text = """
        declare double @sqrt(double)
        declare i64 @strlen(ptr)
        define double @f(ptr %p) {
          call i64 @strlen(ptr %p) #0
          %root = call double @sqrt(double 9.0) #0
          ret double %root
        }
        attributes #0 = { nobuiltin }"""
    seen = []
    externs = {"sqrt": lambda x: -x, "strlen": lambda p: seen.append(p.string()) or 0}
    assert irnb.run(irnb.optimize(irnb.parse(text)), "f", "a", externs=externs).value == -9.0
    assert len(seen) == 1


def test_what_another_module_or_a_loader_may_change_is_not_folded():
    module = irnb.parse("""
        @elsewhere = available_externally global i32 1
        @patched = internal externally_initialized global i32 2
        @same = linkonce_odr constant i32 4
        define i32 @f() {
          %a = load i32, ptr @elsewhere
          %b = load i32, ptr @patched
          %c = load i32, ptr @same
          %ab = add i32 %a, %b
          %abc = add i32 %ab, %c
          ret i32 %abc
        }""")
    loads = [str(i.args[0]) for i in irnb.optimize(module)["f"].instructions() if i.op.name == "load"]
    assert loads == ["@elsewhere", "@patched"]
    assert module.globals["elsewhere"].external
