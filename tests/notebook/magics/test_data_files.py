"""--dir in a cell, whose every run line runs on several engines."""

CELL = """%%c {options} --static --view profile
#include <stdio.h>
int append(void) {{
  FILE *log = fopen("log.txt", "a");
  fputc('x', log);
  return ftell(log);
}}
// run: append() == 1
// run: append() == {second}
"""


def test_each_engine_starts_from_the_same_files_and_the_folder_is_written_once(shell, tmp_path):
    text = shell.text(CELL.format(options=f"--dir {tmp_path}", second=2))
    assert (tmp_path / "log.txt").read_text() == "xx"
    assert f"log.txt: 2 bytes, in {tmp_path}" in text


def test_without_a_folder_the_cell_says_where_the_files_were(shell):
    assert "log.txt: 1 byte, kept only in memory" in shell.text(
        CELL.format(options="--target interp", second=1)
    )
