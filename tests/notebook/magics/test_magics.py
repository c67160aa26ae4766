"""The magics, in an IPython of this process."""

import base64
import re
from xml.etree import ElementTree

import pytest
from ipywidgets.widgets.widget import _instances as open_widgets

import irnb
from irnb.ir.function import Form
from irnb.passes.base import FunctionPass
from tests.notebook.harness import program
from tests.notebook.programs import FOLDS, many_values

WIDGET = "application/vnd.jupyter.widget-view+json"
GCD = program("gcd.ir")


def test_a_cell_binds_the_module_as_written(shell):
    shell.text("%%ir m -O2\n" + GCD)
    assert str(shell.variables["m"]) == str(irnb.parse(GCD))


def test_a_row_has_each_engines_own_count(shell):
    text = shell.text("%%ir\n" + GCD)
    module = irnb.parse(GCD)
    counts = [irnb.run(module, "gcd", 48, 18).instructions]
    counts += [
        irnb.run(irnb.optimize(module), "gcd", 48, 18, target=t).instructions for t in ("x86_64", "aarch64")
    ]
    assert re.search(r"✓ +gcd\(48, 18\) == 6" + "".join(rf" +6 \({n} instrs\)" for n in counts), text)


def test_the_widget_follows_a_copy_that_needs_no_kernel(shell):
    shell.text("%%ir\n" + GCD)
    text, pictures, script, live = shell.outputs
    assert set(text) == {"text/plain", "text/html"}
    assert "image/svg+xml" in pictures and "application/javascript" in script
    assert live[WIDGET]["model_id"] in open_widgets


@pytest.mark.parametrize(
    ("options", "shown", "absent"),
    [
        ("-O0", "%a = copy %b", "result"),
        ("-O1", "phi", "rotate"),
        ("--passes ssa", "input (8) > ssa (10) > result (10)", "fold"),
        ("-O1 --passes out-of-ssa", "out-of-ssa", "phi"),
        ("--target arm64", "msub", "x86_64"),
        ("--target x86 --view all", "%a.hi", "x86_64"),
        ("--target interp", "interpreter", "Assembly"),
        ("--view dom,registers", "Dominators", "Assembly"),
        ("--view all  # a comment", "LOOP_BEGIN", "unknown"),
    ],
)
def test_options(shell, options, shown, absent):
    text = shell.text(f"%%ir {options}\n{GCD}")
    assert shown in text
    assert absent not in text


def test_fewer_registers_make_spills(shell):
    assert "; spill" not in shell.text("%%ir -O0\n" + many_values(7))
    assert "; spill" in shell.text("%%ir -O0 --registers 5\n" + many_values(7))


def test_passes_may_be_variables(shell):
    seen = []
    shell.variables["mine"] = FunctionPass("mine", (Form.SSA,), lambda func, _: seen.append(func.name))
    shell.variables["both"] = ["fold", shell.variables["mine"]]
    shell.variables["dce"] = 3  # no pass, so the built-in is meant
    shell.text("%%ir --passes mine,both,dce\n" + GCD)
    assert seen == ["gcd", "gcd"]


def test_quiet_shows_nothing_but_still_checks(shell):
    shell.text("%%ir m --quiet\n" + GCD)
    assert shell.outputs == []
    assert "expected 7" in shell.error("%%ir --quiet\n" + GCD.replace("== 6", "== 7"))


def test_static_gives_text_and_pictures_only(shell):
    before = len(open_widgets)
    assert "srem" in shell.text("%%ir --static\n" + GCD)
    words, picture = shell.outputs
    assert set(words) == {"text/plain"}
    assert base64.b64decode(picture["image/png"]).startswith(b"\x89PNG")
    assert "srem" in "".join(ElementTree.fromstring(picture["image/svg+xml"]).itertext())
    assert len(open_widgets) == before


def test_a_terminal_gets_text(shell):
    del shell.ipython.kernel
    assert "idiv" in shell.text("%%ir\n" + GCD)
    assert [set(output) for output in shell.outputs] == [{"text/plain"}]


def test_a_wrong_result_fails_the_cell_and_binds_nothing(shell):
    shell.variables["m"] = "earlier"
    message = shell.error("%%ir m\n" + GCD.replace("== 6", "== 7"))
    assert message.startswith("cell:17:8: expected 7, but gcd(48, 18) gave 6 (interpreter, x86_64, aarch64)")
    assert shell.variables["m"] == "earlier"
    assert "✗" in shell.outputs[0]["text/plain"]


def test_a_pass_that_miscompiles_shows(shell):
    def spoil(func, _):
        for block in func.blocks:
            if block.terminator.opcode == "ret":
                block.terminator.set_arg(0, irnb.ir.const(func.signature.result, 99))

    shell.variables["spoil"] = FunctionPass("spoil", (Form.SSA,), spoil)
    assert "gave 99 (x86_64, aarch64)" in shell.error("%%ir --passes spoil\n" + GCD)
    assert re.search(r"gcd\(17, 5\) +1 .* ≠ 99", shell.outputs[0]["text/plain"])


def test_poison_is_no_disagreement(shell):
    text = shell.text(
        "%%ir\nfunc @f(%x: i8) -> i8 {\nentry:\n  %y = shl %x, 9\n  ret %y\n}\n; run: f(1) == poison"
    )
    assert "✓" in text
    assert "≠" not in text


def test_output_is_shown_once(shell):
    assert shell.text("%%ir\n" + program("squares.ir") + "; run: main()").count("sum = 285") == 1


def test_a_run_too_long_for_the_interpreter_still_reaches_the_targets(shell):
    text = shell.text("%%ir --max-instructions 75\n" + program("squares.ir"))
    assert re.search(r"✓ +squares\(10\) == 285 +over budget +285 ", text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--pases ssa", "cell:1:6: unknown option --pases.*did you mean --passes"),
        ("--passes ssa,flod", "cell:1:19: unknown pass flod.*did you mean fold"),
        ("--passes irnb", "the variable irnb holds no pass"),
        ("--target arch64", "cell:1:15: unknown target arch64.*did you mean aarch64"),
        ("--view cgf", "unknown view cgf.*did you mean cfg"),
        ("--quiet --view cgf", "unknown view cgf"),
        ("-O0 --target interp --view changes", "the view changes has nothing to show"),
        ("-O4", "unknown option -O4"),
        ("-O1 -O2", "not allowed with"),
        ("--passes", "expected one argument"),
        ("--registers 2", "at least 5 registers"),
        ("--max-instructions -1", "not a number such as"),
        ("class", "cell:1:6: class cannot be the name"),
        ("'open", "cannot read the options"),
    ],
)
def test_bad_options(shell, line, message):
    assert re.search(message, shell.error(f"%%ir {line}\n{GCD}"), re.DOTALL)


def test_bad_run_lines_are_all_reported(shell):
    message = shell.error("%%ir\n" + GCD + "; run: gdc(1, 2)\n; run: gcd(1)")
    assert re.search(
        "cell:19:8: .*no function @gdc.*did you mean @gcd.*cell:20:8: .*takes 2", message, re.DOTALL
    )
    message = shell.error("%%ir\n" + GCD.replace("srem", "srme") + "; run: gcd(1,")
    assert re.search("cell:10:8: unknown opcode.*cell:19:8: this run line", message, re.DOTALL)


@pytest.mark.parametrize(("above", "indent"), [("", ""), ("\n  \n\n", ""), ("\n", "    ")])
def test_positions_are_the_editors(shell, above, indent):
    lines = ["%%ir", "", "func @f() {", "entry:", "  retx", "}"]
    message = shell.error(above + "\n".join(indent + line for line in lines))
    assert message.startswith(f"cell:{above.count(chr(10)) + 5}:{len(indent) + 3}: unknown opcode retx")


def test_it_can_be_called_from_python(shell):
    shell.text(f"get_ipython().run_cell_magic('ir', 'm --quiet', {GCD!r})")
    assert shell.variables["m"]["gcd"].location.line == 3


def test_a_module_with_no_function_is_shown_as_text(shell):
    assert 'const @s = "x"' in shell.text('%%ir\nconst @s = "x"')
    assert "empty" in shell.text("%%ir\n; nothing yet")


def test_c_is_compiled_once_for_each_target(shell):
    """A plain char is signed on x86_64, and unsigned on AArch64."""
    text = shell.text("%%c m\nint f(int x) { return (char)x < 0; }\n// run: f(200)")
    assert re.search(r"f\(200\) +1 \(.*\) +1 \(.*\) +≠ 0 ", text)
    assert "2  int f(int x)" in text
    assert shell.variables["m"].abi == "x86_64"


def test_place_cells_and_other_texts(shell):
    assert "✓" in shell.text("%%place\nfn twice(x: i32) -> i32 { x + x }\n// run: twice(4) == 8")
    assert "✓  f()  227 " in shell.text("%%place\nfn f() -> u8 { 227 }\n// run: f() == 227").replace(
        " == 227", ""
    )
    for format_, comment in {"sea": "//", "llvm": ";"}.items():
        assert "✓" in shell.text(
            f"%%ir\n{irnb.dump(irnb.parse(FOLDS), format_)}\n{comment} run: f(12, 4) == 3"
        )


@pytest.mark.parametrize("cell_id", [None, "a cell"])
def test_running_a_cell_again_closes_its_widgets(shell, cell_id):
    source = "%%ir -O0 --target interp\n" + GCD
    shell.run(source, cell_id).raise_error()
    count = len(open_widgets)
    for _ in range(20):
        shell.run(source, cell_id).raise_error()
    assert len(open_widgets) == count


def test_a_view_that_a_variable_names_stays_open(shell):
    shell.variables["m"] = irnb.parse(GCD)
    shell.run("view = irnb.show(m)", "one")
    first = shell.variables["kept"] = shell.variables["view"]
    shell.run("view = irnb.show(m)", "one")
    second = shell.variables["view"]
    shell.run("view = irnb.show(m)", "one")
    assert first.comm is not None
    assert second.comm is None
