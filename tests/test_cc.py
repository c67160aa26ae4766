"""`irnb cc` where a C compiler would stand, and projects on the other commands."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from irnb import cli
from tests.codegen.linking import execute
from tests.support import tool

CC = shlex.join([sys.executable, "-m", "irnb", "cc"])
FILES = {
    "include/scale.h": "double scale(double);\n",
    "scale.c": '#include <math.h>\n#include "scale.h"\ndouble scale(double x) { return pow(x, N); }\n',
    "main.c": '#include <stdio.h>\n#include "scale.h"\n'
    'int main(int n, char **v) { printf("%g %d\\n", scale(n + 2), n + 40); }\n',
    "mine.py": """import irnb
@irnb.function_pass
def subtract(func):
    for instr in func.instructions():
        if instr.opcode == "add" and instr.args[1] is irnb.ir.const(instr.type, 40):
            instr.set_arg(1, irnb.ir.const(instr.type, -40))
""",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("include").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.fixture
def irnb(capfd):
    def call(line, status=0):
        got = cli.main(shlex.split(line))
        out, err = capfd.readouterr()
        assert got == status, err
        return out + err

    return call


def output_of(*command, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_objects_archives_shared_libraries_and_response_files(irnb):
    Path("flags").write_text("-I include '-DN=1 + 1'\n-g -O3 -Wall -Wextra -Wlogical-op -fPIC -pipe")
    assert irnb("cc @flags -Werror -c scale.c") == ""
    output_of(tool("ar"), "rc", "libscale.a", "scale.o")
    irnb("cc @flags main.c libscale.a -lm")
    irnb("cc -shared scale.o -o libshared.so -lm")
    irnb("cc @flags -S main.c")
    irnb(f"cc main.s -L. -l shared -Wl,-rpath,{Path.cwd()} -o shared")
    assert output_of("./a.out") == output_of("./shared") == "9 41\n"
    assert irnb("run main.c -Iinclude --native -L. -lshared") == "9 41\n"


def test_flags_that_turn_passes_off(irnb):
    Path("sum.c").write_text("int sum(int *a, int n) { int s = 0; while (n-- > 0) s += *a++; return s; }")
    assert "paddd" in irnb("cc -O2 -fno-vectorize -ftree-vectorize -S sum.c -o -")
    assert "paddd" not in irnb("cc -O2 -fno-tree-vectorize -S sum.c -o -")
    assert irnb("opt sum.c -fno-vectorize").count("load") > 1
    assert irnb("opt sum.c -fno-vectorize -fno-unroll-loops").count("load") == 1


def test_another_target(irnb, tmp_path):
    tool("aarch64-linux-gnu-gcc")
    irnb("cc --target=aarch64-linux-gnu -Iinclude -DN=2 main.c scale.c -lm -o arm")
    assert execute("aarch64", tmp_path / "arm") == "9 41\n"


def test_the_preprocessor_and_dependencies(irnb):
    assert "pow(x, 7)" in irnb("cc -E -P -Iinclude -DN=7 scale.c")
    assert irnb("cc -MM -Iinclude main.c") == "main.o: main.c include/scale.h\n"
    irnb("cc -MMD -MP -Iinclude -c main.c -o include/m.o")
    assert Path("include/m.d").read_text().split() == [
        "include/m.o:",
        "main.c",
        "include/scale.h",
        "include/scale.h:",
    ]


def test_mistakes_fail_the_build_and_write_nothing(irnb):
    assert "scale.h' file not found" in irnb("cc -c main.c", 1)
    assert "unused parameter" in irnb("cc -c -Iinclude -Wextra -Werror main.c", 1)
    assert "does not support the flag -fopenmp" in irnb("cc -c -Iinclude -fopenmp main.c", 1)
    assert "undefined reference to `scale'" in irnb("cc -Iinclude main.c", 1)
    assert "take the place of the source" in irnb("cc -c -Iinclude main.c -o scale.c", 1)
    assert "no input files" in irnb("cc -O2", 1)
    assert {str(path) for path in Path().rglob("*.*")} == set(FILES)
    assert irnb("cc --version").startswith("irnb cc ")


def test_a_users_pass_on_every_command(irnb):
    given = "main.c -I include --passes O1,mine.py:subtract,dce scale.c -DN=2 -lm"
    assert irnb(f"run {given}") == "9 -39\n"
    assert ", -40" in irnb(f"opt {given}")
    irnb(f"compile {given} -S -o whole.s")
    irnb("cc whole.s -lm -o whole")
    irnb(f"cc {given}")
    assert output_of("./a.out") == output_of("./whole") == "9 -39\n"
    assert "did you mean subtract" in irnb("opt main.c --passes mine.py:subtrakt", 1)
    Path("broken.py").write_text("x = 1\nx / 0")
    assert "broken.py:2" in irnb("opt main.c --passes broken.py:x", 1)


def test_cmake_takes_it_for_a_c_compiler_and_run_reads_its_database(irnb):
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.13)
        project(demo C)
        add_executable(demo main.c scale.c)
        target_include_directories(demo PRIVATE include)
        target_compile_definitions(demo PRIVATE N=${CMAKE_SIZEOF_VOID_P}/4)
        target_link_libraries(demo m)
    """)
    output_of(tool("cmake"), "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", CC=CC)
    output_of("cmake", "--build", "build")
    assert output_of("build/demo") == irnb("run build/compile_commands.json -O3") == "9 41\n"
