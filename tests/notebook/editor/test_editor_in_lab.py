"""Tab, Shift-Tab and the colours, in real JupyterLab."""

from playwright.sync_api import expect

from irnb.ir import ops

# A cell, and the kinds that some of its tokens must get.
CELLS = {
    "linear": (
        '%%ir m\nfunc @f(%a: [i8; 4]) {\nnext:\n  %b = add.nsw %a, 1 ; note\n  trap "no; no"\n}\n; run: f()',
        {"keyword": "func", "symbol": "@f", "type": "i8", "label": "next", "value": "%b", "opcode": "add.nsw"}
        | {"number": "4", "comment": "; note", "string": '"no; no"', "run": "; run: f()", "magic": "%%ir m"},
    ),
    "llvm": (
        "%%ir\ndefine double @f() {\n  ret double 0.0\n}",
        {"keyword": "define", "opcode": "ret", "type": "double"},
    ),
    "sea": (
        "%%ir\n{\n  l_1 = START(l_2); int32_t c = 1; # one\n}",
        {"label": "l_2", "opcode": "START", "type": "int32_t", "value": "c", "comment": "# one"},
    ),
    "c": (
        "%%c\n#include <stdio.h>\n/* it's */ int main() { return 'a'; }",
        {"magic": "#include", "comment": "/* it's */", "type": "int", "symbol": "main", "keyword": "return"},
    ),
    "place": (
        "%%place\nfn f(p: Point) { for i in 0..9 {} } // x",
        {"keyword": "fn", "type": "Point", "number": "9"},
    ),
    "rule": (
        "%%rule\nhalf: udiv(x, C) => lshr(x, log2(C)) if is_pow2(C)",
        {"label": "half", "opcode": "udiv", "value": "x", "symbol": "C", "keyword": "if"},
    ),
    "kernel": (
        "%%kernel\nkernel twice(x: inout f32[]) workgroup(64) { x[global_id.x] *= 2.0 }",
        {"keyword": "inout", "type": "f32", "value": "global_id", "symbol": "twice", "number": "2.0"},
    ),
}


def typed_into(notebook, source, text):
    """Type at the end of a new cell."""
    cell = notebook.cell(notebook.add(source))
    cell.locator(".cm-content").click()
    notebook.page.keyboard.press("Control+End")
    notebook.page.keyboard.type(text)
    return cell


def test_every_kind_of_cell_is_coloured(notebook):
    for source, expected in CELLS.values():
        cell = notebook.cell(notebook.add(source))
        for kind, text in expected.items():
            expect(cell.locator(f".irnb-cm-{kind}").first).to_be_attached()
            pieces = cell.locator(f".irnb-cm-{kind}").all_text_contents()  # cut where Python's tokens end
            assert text in "".join(pieces), source
        # Python's colours are on elements around ours, and so do not show.
        assert not cell.locator('[class^="irnb-cm-"] span').count()


def test_colours_follow_typing_and_python_keeps_its_own(notebook):
    python = [typed_into(notebook, source, "2") for source in ("x = 1  # %%ir", "%%time\nx = 1")]
    cell = typed_into(notebook, "%%ir\n%x = ", "mul %x")
    expect(cell.locator(".irnb-cm-opcode")).to_have_text("mul")
    assert not any(each.locator('[class^="irnb-cm-"]').count() for each in python)


def test_tab_completes_and_shift_tab_explains(notebook):
    page = notebook.page
    offered = page.locator(".jp-Completer-item .jp-Completer-match")  # ours, then any of JupyterLab's own
    cell = typed_into(notebook, "%%ir\nfunc @f(%word: b32) {\n  %x: i8 = ", "bit")
    page.keyboard.press("Tab")
    for n, opcode in enumerate(["bitcast", "bitextract", "bitinsert"]):
        expect(offered.nth(n)).to_have_text(opcode)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.keyboard.type(" %w")
    page.keyboard.press("Tab")
    expect(offered.first).to_have_text("%word")
    page.keyboard.press("Enter")
    expect(cell.locator(".cm-line").last).to_have_text("%x: i8 = bitextract %word")
    page.keyboard.type(",")
    page.keyboard.press("Shift+Tab")
    expect(page.locator(".jp-Tooltip")).to_contain_text(ops.BITEXTRACT.help)
    page.keyboard.press("Escape")
