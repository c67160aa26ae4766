"""What a view leaves in a sanitized export. test_looks.py puts every kind of view through the same check."""

import nbformat

from tests.notebook.exports import check_sanitized_export
from tests.notebook.harness import program
from tests.notebook.programs import HOSTILE, WITH_HOSTILE_NAMES


def notebook_of(shell, *sources):
    book = nbformat.v4.new_notebook()
    for source in sources:
        shell.run(source).raise_error()
        outputs = [nbformat.v4.new_output("display_data", data) for data in shell.outputs]
        book.cells.append(nbformat.v4.new_code_cell(source, outputs=outputs))
    return book


def test_it_shows_the_text_and_every_picture(shell):
    choices = ("--view cfg,sea", "--view ir", "--static")
    cells = [f"%%ir -O1 --target interp {options}\n" + program("gcd.ir") for options in choices]
    book = notebook_of(shell, *cells)
    two_graphs, no_graph, static = check_sanitized_export(book)
    assert "srem" in two_graphs and "LOOP_BEGIN" in two_graphs
    assert no_graph == ""
    assert "srem" in static
    assert all("gcd(48, 18) == 6" in cell.outputs[0].data["text/plain"] for cell in book.cells)


def test_the_timeline_leaves_out_steps_that_were_not_traced(shell):
    text = shell.text("%%ir -O1 --target x86_64\n" + program("gcd.ir"))
    assert "> result (" in text and "allocate" not in text


def test_users_text_stays_text(shell):
    book = notebook_of(shell, "%%ir --view all\n" + WITH_HOSTILE_NAMES)
    [picture] = check_sanitized_export(book)
    assert 'br %done, "<!--", "$$"' in picture
    text, _, script, _ = (output.data for output in book.cells[0].outputs)
    assert HOSTILE in text["text/plain"]
    assert text["text/html"].count("<") == 4  # a <pre> in a <div>
    assert "<" not in script["application/javascript"]  # nbconvert puts it into a <script> as it is
