"""Data files: `files=`, a folder of the user's, and what happens with neither."""

import os
import random
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import irnb
from irnb import cli
from tests.runtime.engines import needs_native, on_every_engine

COUNT_LINES = Path(__file__).parent / "c" / "count-lines.c"
# Each pair or triple of words is a command. It prints errno, or what it has read.
SHELL = r"""
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
int main(int count, char **word) {
  for (word++; *word; word += 2) {
    char text[99] = "", *name = word[1];
    FILE *file;
    errno = 0;
    switch (**word) {
      case 'r': if ((file = fopen(name, "r"))) fgets(text, 99, file); break;
      case 'w': case 'a': if ((file = fopen(name, *word))) fputs("new", file); break;
      case 'x': if (!remove(name)) errno = 0; break;
      case 'd': mkdir(name, 0777); break;
      case 'm': rename(name, word[2]), word++; break;
      case 's': file = fopen(name, "w"), fseek(file, 1L << 40, SEEK_SET), fputs("far", file); break;
      case '!': abort();
    }
    printf("%s%.0d;", text, errno);
  }
}
"""


@cache
def shell():
    return irnb.parse(SHELL, "c")


@cache
def count_lines(target):
    return irnb.load(COUNT_LINES, target=target)


def do(commands, **options):
    return irnb.run(shell(), argv=commands.split(), **options)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def inside(tmp_path, monkeypatch):
    """A folder to hand over, in a working folder that has a secret."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret").write_text("secret")
    (tmp_path / "inside" / "sub").mkdir(parents=True)
    (tmp_path / "inside" / "sub" / "old").write_text("old")
    return tmp_path / "inside"


@on_every_engine
def test_files_go_in_and_come_back(engine, inside):
    module = count_lines(engine.get("target", os.uname().machine))
    result = irnb.run(module, argv=["data/in.txt"], files={"data/in.txt": "a\nb\n"}, **engine)
    assert (result.stdout, result.files) == ("2 lines\n", {"count.txt": b"2\n", "data/in.txt": b"a\nb\n"})
    result = irnb.run(module, argv=["sub/old"], dir=inside, **engine)
    assert result.files == {"count.txt": b"0\n"}
    assert contents(inside.parent) == {"secret": "secret", "inside/sub/old": "old", "inside/count.txt": "0\n"}


def test_a_folder_gets_every_kind_of_change(inside):
    (inside / "kept").write_text("kept")
    (inside / "kept").chmod(0o666)
    result = do(f"m sub/old moved x sub w sub d made w made/new a {inside}/kept w /tmp/aside", dir=inside)
    assert result.stdout == ";" * 7
    assert contents(inside) == {"moved": "old", "sub": "new", "made/new": "new", "kept": "keptnew"}
    assert (inside / "kept").stat().st_mode & 0o777 == 0o666
    assert result.files["/tmp/aside"] == b"new"


def test_nothing_outside_the_folder_is_reached(inside):
    for name, target in {
        "up": "..",
        "out": inside.parent / "secret",
        "fresh": "../fresh",
        "loop": "loop",
    }.items():
        (inside / name).symlink_to(target)
    (inside / "near").symlink_to("sub/old")
    os.link(inside.parent / "secret", inside / "hard")
    os.mkfifo(inside / "pipe")
    for name in ("../secret", "sub/../../secret", "up/secret", "out", inside.parent / "secret"):
        assert do(f"r {name} w {name} m sub/old {name}/x x {name}/x", dir=inside).stdout == "2;13;2;2;"
    assert (
        do("w fresh r loop r pipe r near r up/inside/near w hard", dir=inside).stdout == "13;40;13;old;old;;"
    )
    assert do("x up d up r up/secret w up/secret x out", dir=inside).stdout == ";;2;;;"
    assert contents(inside.parent) == {
        "secret": "secret", "inside/sub/old": "old", "inside/hard": "new", "inside/up/secret": "new",
    }  # fmt: skip


def test_a_file_of_the_folder_cannot_vanish_in_a_rename(inside):
    assert do("m sub/old /tmp/old m sub/old sub/OLD", dir=inside).stdout == "18;;"
    assert contents(inside) == {"sub/OLD": "old"}


def test_a_file_that_was_not_handed_over_stops_the_program(inside):
    for commands in ("r secret", "r ./inside/sub/old", "a+ secret"):
        with pytest.raises(irnb.Trap, match=r"(?s)not given.*--dir \..*files="):
            do(commands)
    assert do("r absent w secret x secret r secret r inside/../secret").stdout == "2;;;2;2;"
    with pytest.raises(irnb.Trap, match="call the file 'sub/old'"):
        do("r inside/sub/old", dir="inside")


def test_a_trap_keeps_what_was_written(inside):
    with pytest.raises(irnb.Trap, match="abort") as caught:
        do("w log ! !", dir=inside)
    assert (caught.value.stdout, caught.value.files) == (";", {"log": b"new"})
    assert (inside / "log").read_text() == "new"


def test_files_have_a_memory_cap(inside):
    (inside / "large").write_bytes(bytes(2 << 20))
    for commands in ("s sparse", "r large"):
        with pytest.raises(irnb.Trap, match="files do not fit in 1 MB"):
            do(commands, dir=inside, max_memory=1 << 20)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"files": ["a"]}, "must be a dict"),
        ({"files": {"a": 1}}, "cannot map"),
        ({"files": {"../a": b""}}, "cannot be the name"),
        ({"files": {"a": b"", "./a": b""}}, "twice"),
        ({"files": {"a": b"", "a/b": b""}}, "as a file and as a folder"),
        ({"files": {"/tmp": b""}}, "in the way"),
        ({"dir": "no such folder"}, "there is no folder"),
        pytest.param({"files": {"/a": b""}, "native": True}, "relative name", marks=needs_native),
    ],
)
def test_bad_options(options, complaint):
    with pytest.raises(irnb.Error, match=complaint):
        do("r a", **options)


def test_the_command_seeks_in_input_that_is_a_file(tmp_path):
    source = "#include <stdio.h>\nint main() { getchar(), rewind(stdin); return getchar(); }"
    (tmp_path / "again.c").write_text(source)
    for file in ("again.c", "-"):  # the second has read all of its input already, as its source
        with (tmp_path / "again.c").open() as stdin:
            command = [sys.executable, "-m", "irnb", "run", file, "--target", "interp"]
            assert subprocess.run(command, stdin=stdin, cwd=tmp_path, check=False).returncode == ord("#")


def test_the_command_line(inside, capfd, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(inside / "sub"))
    command = ["run", str(COUNT_LINES), "--target", "interp"]
    assert cli.main([*command, "--", str(inside / "sub" / "old")]) == 134
    assert "--dir" in capfd.readouterr().err
    assert cli.main([*command, "--", "absent"]) == 0
    assert Path(re.search("is in '(.*)'", capfd.readouterr().err)[1]).read_text() == "0\n"
    assert cli.main([*command, "--dir", "inside", "--", "sub/old"]) == 0
    assert (capfd.readouterr(), (inside / "count.txt").read_text()) == (("0 lines\n", ""), "0\n")


@needs_native
def test_random_changes_to_a_folder_agree_with_the_kernel(tmp_path):
    chance, names = (
        random.Random(3),
        ["a", "b", "sub", "sub/old", "sub/a", "a/b", "link", "link/old", "sub/../b", "b/"],
    )
    compared = 0
    for trial in range(12):
        words = [
            f"{verb} {' '.join(chance.choices(names, k=2 if verb == 'm' else 1))}"
            for verb in chance.choices("rwxxxdm", k=14)
        ]
        seen = []
        for native in (False, True):
            folder = tmp_path / f"{trial}-{native}"
            (folder / "sub").mkdir(parents=True)
            (folder / "sub" / "old").write_text("old")
            (folder / "link").symlink_to("sub")
            try:
                printed = do(" ".join(words), dir=folder, native=native).stdout
            except irnb.Trap as trap:
                assert "not a directory or link" in str(trap)
                break
            tree = sorted((path.relative_to(folder), path.is_symlink()) for path in folder.rglob("*"))
            seen.append((printed.split(";"), tree, contents(folder)))
        else:
            assert seen[0] == seen[1], words
            compared += 1
    assert compared >= 6
