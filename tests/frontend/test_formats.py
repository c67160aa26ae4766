"""Telling the text formats apart."""

import pytest

import irnb
from irnb.frontend.formats import detect
from irnb.support.source import make_source

LINEAR = "func @f() -> i32 {\nentry:\n  ret 1\n}\n"
SEA = "{\n\tint32_t c_1 = 1;\n\tl_1 = START(l_2);\n\tl_2 = RETURN(l_1, c_1);\n}\n"
LLVM = "define i32 @f() {\n  ret i32 1\n}\n"


@pytest.mark.parametrize(
    ("name", "text", "format_"),
    [
        ("a.ir", LINEAR, "ir"),
        ("a.IR", SEA, "sea"),
        ("a.ir", "{ begin = START(end); end = RETURN(begin); }", "sea"),
        ("a.ir", LLVM, "llvm"),
        ("<text>", "@x = dso_local global i32 0\n", "llvm"),
        ("<text>", f"; define i32 @f(), or l_1 = START(l_2);\n{LINEAR}", "ir"),
        ("<text>", f'const @s = "l_1 = START(l_2);"\n{LINEAR}', "ir"),
        ("<text>", 'const @glob = "src/*"\n' + LINEAR, "ir"),
        ("<text>", f"; from src/*.c\n{LLVM}", "llvm"),
        ("<text>", f"/*\n{LINEAR}*/\n{SEA}", "sea"),
        ("<text>", "fn f() -> i32 { 1 }", "place"),
        ("<text>", "static unsigned long f(void) { return 1; }", "c"),
        ("<text>", "#include <stdio.h>\nvoid g(int x) {\n  x = START(x);\n}", "c"),
        ("<text>", "", "ir"),
        pytest.param("a.ir", "const @data[1] = {char 1};\n" * 2000 + SEA, "sea", id="sea after much data"),
        ("dir.c/A.LL", "", "llvm"),
        ("a.C", LINEAR, "c"),
        ("a.Place", "", "place"),
    ],
)
def test_detection(name, text, format_):
    assert detect(make_source(text, name)) == format_


def test_unknown_formats_and_binary_files_are_explained():
    with pytest.raises(irnb.Error, match="did you mean llvm"):
        irnb.parse(LLVM, "LLVM")
    with pytest.raises(irnb.Error, match="cannot write the format 'c'"):
        irnb.dump(irnb.parse(LINEAR), "c")
    with pytest.raises(irnb.Error, match="llvm-dis"):
        irnb.parse(b"BC\xc0\xde\x35\x14\x00\x00")
