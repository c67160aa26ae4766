"""What must hold on any host: no POSIX, no UTF-8 locale, and no reliance on the host's C library."""

import ctypes
import math
import os
import platform
import random
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import irnb
from irnb import cli
from irnb.frontend import clang
from irnb.runtime.libc import errors, maths
from irnb.runtime.libc.dates import BrokenDown, format_time

ROOT = Path(__file__).parents[1]
needs_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="glibc is the oracle")


@needs_glibc
def test_with_an_ascii_locale_and_no_posix(tmp_path):
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    done = subprocess.run(
        [sys.executable, "-Xutf8=0", "-Xwarn_default_encoding", ROOT / "tests" / "bare_host.py"],
        cwd=tmp_path,
        env=os.environ | locale | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert done.stdout == "naïve ✓\n42\n" * 4 + "na?ve ?\ndone\n", done.stderr
    assert "bad.ir:2:7" in done.stderr


@pytest.mark.parametrize(
    ("system", "machine", "assembler"),
    [
        ("linux", "x86_64", "keystone-engine"),
        ("linux", "aarch64", "ziglang"),
        ("darwin", "x86_64", "keystone-engine"),
        ("darwin", "arm64", "ziglang"),
        ("win32", "AMD64", "keystone-engine"),
    ],
)
def test_each_host_installs_one_assembler(system, machine, assembler):
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    host = {"sys_platform": system, "platform_machine": machine}
    names = {each.name for each in map(Requirement, wanted) if not each.marker or each.marker.evaluate(host)}
    assert names & {"keystone-engine", "ziglang"} == {assembler}


@needs_glibc
def test_error_messages_are_glibcs():
    assert [errors.describe(n).decode() for n in range(-2, 140)] == [os.strerror(n) for n in range(-2, 140)]


@needs_glibc
def test_dates_are_formatted_as_by_glibc():
    rng = random.Random(0)
    for _ in range(300):
        around_new_year = rng.randrange(-60, 200) * 31_556_952 + rng.randrange(-500_000, 500_000)
        t = time.gmtime(rng.choice([around_new_year, rng.randrange(-(10**10), 10**10)]))
        ours = BrokenDown(*t[5:1:-1], t.tm_mon - 1, t.tm_year - 1900, (t.tm_wday + 1) % 7, t.tm_yday - 1)
        style = rng.choice(["", "", "-", "_", "0", "^", "#"]) + rng.choice(["", "", "1", "12"])
        template = "|".join(f"%{style}{letter}" for letter in "aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyYZ%")
        template += "|%z|%Ey|%Od|%Q"
        assert format_time(template.encode(), ours).decode().split("|") == time.strftime(template, t).split(
            "|"
        )
        assert time.gmtime(int(format_time(b"%s", ours))) == t


MATHS = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <math.h>
#include <stdio.h>
void try(double x) {
    double s, c; float fs, fc; int e;
    sincos(x, &s, &c); sincosf(x, &fs, &fc);
    printf("%.12g %.12g %.5g %.5g %.12g %.5g ", s, c, fs, fc, exp10(x), exp10f(x));
    printf("%g %g %.5g %g ", roundeven(x), roundevenf(x), hypotf(x, 3), ldexpf(x, 3));
    float fraction = frexpf(x, &e);
    printf("%g %d %ld %g ", fraction, e, lround(x * 1e12), scalbln(x, -(1L << 40)));
    errno = 0; volatile double r = log(x); printf("%d\n", errno);
}
"""


@needs_glibc
def test_a_libm_like_that_of_windows_or_macos(monkeypatch):
    """It lacks GNU's functions and some for floats, and sets no errno."""
    glibc = ctypes.CDLL("libm.so.6")  # whose errno is not passed on

    class Lesser:
        def __getattr__(self, name):
            if name.lstrip("_").startswith(
                ("sincos", "exp10", "roundeven", "hypotf", "ldexpf", "frexpf", "lround")
            ):
                raise AttributeError(name)
            return glibc[name]

    module, inputs = irnb.parse(MATHS, "c"), (2.5, -1.25, 0.0, math.pi)
    expected = [irnb.run(module, "try", x).stdout for x in inputs]
    assert [line.split()[-1] for line in expected] == ["0", "33", "34", "0"]
    monkeypatch.setattr(maths, "libm", Lesser)
    monkeypatch.setattr(maths, "_SETS_ERRNO", False)
    monkeypatch.setattr(maths, "_host_function", maths._host_function.__wrapped__)
    assert [irnb.run(module, "try", x).stdout for x in inputs] == expected


def test_the_doctor_tries_things_and_says_how_to_get_the_rest(monkeypatch, capfd, tmp_path):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    monkeypatch.setattr(cli.doctor, "_gpu", lambda: "")  # a driver takes seconds to start
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli.main(["doctor"]) == 0
    said = " ".join(capfd.readouterr().out.split())
    assert "yes emulated aarch64" in said and "no GDB" in said
    assert f"no C reading C needs clang, and none is installed run {clang.INSTALL}" in said
    monkeypatch.setitem(sys.modules, "z3", None)
    assert cli.main(["doctor"]) == 1 and "NO   prover" in capfd.readouterr().out
