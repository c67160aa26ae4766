"""Completion and help. In these cells, `|` is the cursor."""

import random

import pytest
from IPython.core.completer import provisionalcompleter

from irnb.driver.table import PASSES
from irnb.ir import ops
from irnb.notebook import editor
from irnb.notebook.magics.table import MAGICS
from tests.notebook.harness import PROGRAMS, program

LINEAR = """%%ir
struct Point { across: i32, down: i32 }
func @other(%stranger: i8) {
elsewhere:
  ret
}
func @sum(%start: i32) -> i32 {
  local $spot: Point
entry:
  %step = add %start, 1  ; %stale
  HERE
exit:
  ret %step
}
"""
SEA = "%%ir\n{\nint32_t seven = 7;\nstart = START(out);\nint32_t d, loaded = LOAD(start, seven);\nHERE\n}"
LLVM = "%%ir\ndefine i32 @f(i32 %count) {\nentry:\n  HERE\ndone:\n  ret i32 0\n}"
PLACE = "%%place\nstruct Point { across: i32 }\nfn mirror(point: Point) -> i32 {\n  HERE\n}"
C = "%%c\nstruct node { int weight; };\nint walk(struct node *where) {\n  HERE\n}"


def cell(template, line=""):
    text = template.replace("HERE", line)
    return text.replace("|", ""), text.index("|")


def completed(template, line="", **namespace):
    """What the word at the cursor becomes with each match."""
    return editor.complete(*cell(template, line), namespace)["matches"]


def help_on(template, line=""):
    return editor.inspect(*cell(template, line), {})["data"].get("text/plain", "")


@pytest.mark.parametrize(
    ("template", "line", "expected"),
    [
        (LINEAR, "%x = bit|", ["bitcast", "bitextract", "bitinsert"]),
        (LINEAR, "%x: i8 = st|", ["stack_save"]),
        (LINEAR, "sto|", ["store"]),
        (LINEAR, "%x = add.|", ["add.nsw", "add.nuw"]),
        (LINEAR, "%x = add %st|, 1", ["%start", "%step"]),
        (LINEAR, "jmp e|", ["entry", "exit"]),
        (LINEAR, "call @o|", ["@other"]),
        (LINEAR, "%x = place_read $|", ["$spot"]),
        (LINEAR, "%x = place_read $spot.a|", ["$spot.across"]),
        (LINEAR, "%x: P|", ["Point"]),
        (LINEAR, "%x: [f|", ["f32", "f64"]),
        (LINEAR, "; ad|", []),
        (LINEAR, 'trap "ad|', []),
        (LINEAR + "; run: s|", "", ["sum"]),
        (LINEAR + "noi|", "", ["noinline"]),
        (SEA, "out = RET|", ["RETURN"]),
        (SEA, "out = RETURN(lo|", ["loaded"]),
        (SEA, "uint1|", ["uint16_t"]),
        (LLVM, "%p = gete|", ["getelementptr"]),
        (LLVM, "br label %d|", ["%done"]),
        (LLVM, "%x = add i32 %c|", ["%count"]),
        (PLACE, "m|", ["mut", "min", "max", "mirror"]),
        (PLACE, "point.|", ["across"]),
        (C, "wh|", ["while", "where"]),
        (C, "where->|", ["weight"]),
        (C + "\n// run: w|", "", ["walk"]),
        ("%%ir m --pa|\n", "", ["--passes"]),
        ("%%place --com|\n", "", ["--compare"]),
        ("%%rule --wi|\n", "", ["--widths"]),
        ("%%rule\nhalf: udiv(x, Count) => lshr(x, lo|", "", ["log2"]),
        ("%%rule\nhalf: udiv(x, Count) => lshr(x, log2(C|", "", ["Count"]),
        ("%%rule\nhalf: ud|", "", ["udiv"]),
        ("%%kernel --passes const_f|\n", "", ["const_fold"]),
        ("%%kernel --view au|\n", "", ["audit"]),
        ("%%kernel\nkernel k(grid: inout f32[]) { grid[g|", "", ["global_id", "grid"]),
        ("%%ir -O|\n", "", ["-O0", "-O1", "-O2", "-O3"]),
        ("%%c --passes ssa,simplify-c|", "", ["simplify-cfg"]),
        ("%%ir --target x|", "", ["x86_64", "x86"]),
        ("\n%%place --target=interp,a|\n", "", ["aarch64"]),
        ("%%ir --view ir,do|\n", "", ["dom"]),
    ],
)
def test_completion(template, line, expected):
    assert completed(template, line) == expected


@pytest.mark.parametrize("magic", MAGICS)
def test_every_magic_offers_its_options_and_has_a_language(magic):
    assert {"--static", "--quiet"} <= set(completed(f"%%{magic} -|"))
    assert completed(f"%%{magic}\n|")


def test_variables_that_hold_passes_are_offered():
    assert completed("%%ir --passes my|", my_pass=PASSES["dce"], my_list=["ssa"], my_number=3) == [
        "my_pass",
        "my_list",
    ]


@pytest.mark.parametrize("text", ["pri|", "%%time\npri|", "%%i|", "%%ir|", "x = '%%ir '\nad|"])
def test_other_cells_are_left_to_ipython(text):
    assert editor.complete(*cell(text), {}) is None
    assert editor.inspect(*cell(text), {}) is None


@pytest.mark.parametrize("op", ops.TABLE.values(), ids=str)
def test_help_is_the_op_table(op):
    line = f"{'%x = ' * (op.result is not None)}{op.name[:1]}|{op.name[1:]} %start"
    assert help_on(LINEAR, line).startswith(f"{op} {op.signature}\n\n{op.help}")


@pytest.mark.parametrize(
    ("template", "line", "expected"),
    [
        (LINEAR, "%x = sdiv %start, |", ops.SDIV.help),
        (LINEAR, "%x = add.ns|w %start, 1", "Flags: .nsw .nuw"),
        (LINEAR, "ret %st|ep", "%step = add %start, 1"),
        (LINEAR, "call @oth|er()", "func @other(%stranger: i8)"),
        (SEA, "l = STORE(start, |", "STORE (a control node, a value, a value)"),
        (LLVM, "%x = ash|r i32 %count, 1", ops.ASHR.help),
        (PLACE, "mirror(|", "fn mirror(point: Point) -> i32"),
        ("%%ir --passes ssa,d|ce\n", "", PASSES["dce"].help),
    ],
)
def test_help(template, line, expected):
    assert expected in help_on(template, line)


def test_any_place_in_any_text_gives_a_reply():
    rng = random.Random(0)
    for path in sorted(PROGRAMS.glob("*.ir")):
        for magic in ("ir", "c", "place"):
            code = f"%%{magic} m\n" + program(path.name)[: rng.randrange(900)]
            for cursor in rng.choices(range(len(magic) + 3, len(code) + 1), k=6):
                reply = editor.complete(code, cursor, {})
                assert all(
                    match.startswith(code[reply["cursor_start"] : cursor]) for match in reply["matches"]
                )
                assert editor.inspect(code, cursor, {})["status"] == "ok"


def test_any_ipython_completes_after_the_extension_is_loaded(shell):
    code, cursor = cell(LINEAR, "%x = add %st|, 1")
    with provisionalcompleter():
        found = list(shell.ipython.Completer.completions(code, cursor))
    assert {code[: each.start] + each.text for each in found} == {
        code[:cursor] + rest for rest in ("art", "ep")
    }


def test_comments_may_stand_above_the_magic():
    for template, line in ((LINEAR, "%x = ad|"), (PLACE, "sq|"), (C, "where->w|"), ("%%ir --pas|\n", "")):
        assert completed("# mine\n\n  # %%c\n" + template, line) == completed(template, line) != []
