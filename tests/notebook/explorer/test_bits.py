"""The Bits pane: as text, and in real JupyterLab."""

from playwright.sync_api import expect

CELL = """%%ir -O0 --target interp --view bits
func @f(%x: i8, %offset: i32) -> i4 {
  %half = bitinsert b16 poison, %x, 2
  %field: i4 = bitextract %half, %offset
  ret %field
}
; run: f(0x5a, 6) == 5
; run: f(0x5a, 99) == poison
"""


def rows(text):
    return [line.split() for line in text.splitlines()]


def test_the_bits_are_the_interpreters(shell):
    shown = rows(shell.text(CELL))
    assert ["%half:", "b16", "PPPPPP01011010PP", "8", "of", "16", "poison"] in shown
    assert ["%field:", "i4", "0101", "5"] in shown


def test_a_loop_shows_its_last_turn_in_any_form(shell):
    cell = """func @f() -> b4 {
    entry:
      %raw: b4 = copy poison
      %i: i32 = copy 0
      jmp loop
    loop:
      %raw = bitinsert %raw, true, %i
      %i = add %i, 1
      %again = ult %i, 3
      br %again, loop, done
    done:
      ret %raw
    }
    ; run: f() == poison"""
    for options in ("-O0", "--passes float"):
        bits = [
            row[2] for row in rows(shell.text(f"%%ir {options} --view bits\n{cell}")) if row[1:2] == ["b4"]
        ]
        assert bits[-2:] == ["PP11", "P111"]


def test_without_a_run_it_asks_for_one(shell):
    assert "Add a run: line" in shell.text(CELL.split("; run")[0])


def test_the_slider_moves_the_field(notebook):
    view = notebook.view(CELL)
    card = view.locator(".irnb-bit-card").last
    field, value = card.locator(".irnb-bit-strip").last, card.locator(".irnb-bit-value").last
    expect(field).to_have_text("0101")
    card.get_by_role("slider").press("ArrowLeft")
    expect(field).to_have_text("PPPP")
    expect(value).to_have_text("poison")
    expect(card.locator(".irnb-bit-strip").nth(1).locator(".irnb-bit-field")).to_have_text(list("P010"))
    card.get_by_role("slider").fill("2")
    expect(value).to_have_text("-6")
    card.get_by_role("button").click()
    expect(value).to_have_text("5")
    view.get_by_label("run", exact=True).select_option(index=1)
    expect(card.locator("output")).to_have_text("99, past the end")
