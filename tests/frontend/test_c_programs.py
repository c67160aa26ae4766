"""Whole C programs print what gcc's build of them prints, however they come in and wherever they run."""

import csv
import subprocess
from pathlib import Path

import pytest

import irnb
from irnb.frontend import c
from irnb.runtime.engines import host_target
from irnb.support.source import read_source
from tests.support import TARGETS, tool

CONFORMANCE = sorted((Path(__file__).parent / "c").glob("*.c"))
BENCHMARKS = Path(__file__).parents[2] / "benchmarks" / "programs"
with (BENCHMARKS / "sizes.tsv").open() as table:
    SMALL = {row["name"]: row["small"] for row in csv.DictReader(table, delimiter="\t")}

each_program = pytest.mark.parametrize("path", CONFORMANCE, ids=lambda path: path.stem)
each_way_in = pytest.mark.parametrize("by_clang", [False, True], ids=["plain", "clang-O2"])

# Each target gets both pipelines, though not with both ways in. benchmarks/corpus.py can run the others.
PIPELINES = {
    "x86_64": {False: ["O0", "O2"], True: ["O2"]},
    "aarch64": {False: ["O2"], True: ["O0"]},
    "x86": {False: ["O0"], True: ["O2"]},
}


def read(path, target, by_clang):
    if by_clang:
        return irnb.parse(c.compile_c(read_source(path), target, ("-O2", "-g")))
    return irnb.load(path, target=target)


def check(module, target, pipelines, expected, argv=(), interpret=True):
    for pipeline in pipelines:
        optimized = irnb.optimize(module, pipeline)
        executable = irnb.compile(optimized, target)
        assert executable.run("main", argv=argv).stdout == expected, pipeline
        if target == host_target():
            assert executable.run("main", argv=argv, native=True).stdout == expected, pipeline
        if interpret:
            assert irnb.run(optimized, "main", argv=argv).stdout == expected, pipeline


@each_program
@each_way_in
@pytest.mark.parametrize("target", TARGETS)
def test_conformance(path, by_clang, target):
    if (path.stem, target) == ("wide-integers", "x86"):
        with pytest.raises(irnb.Error, match="__int128 is not supported on this target"):
            read(path, target, by_clang)
        return
    module = read(path, target, by_clang)
    check(module, target, PIPELINES[target][by_clang], path.with_suffix(".out").read_text(encoding="utf-8"))
    assert str(irnb.parse(str(module))) == str(module)


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(
    ("target", "by_clang"), [("x86_64", False), ("x86_64", True), ("aarch64", False), ("x86", True)]
)
def test_benchmarks(name, target, by_clang):
    expected = (BENCHMARKS / f"{name}.small.out").read_text()
    module = read(BENCHMARKS / f"{name}.c", target, by_clang)
    check(module, target, ["O2"], expected, [SMALL[name]], interpret=False)


@each_program
def test_the_text_of_an_installed_clang(path):
    """An older release than ziglang's, with its defaults: numbered values, optnone, lifetime markers."""
    clang = tool(*(f"clang-{version}" for version in range(15, 23)), "clang")
    for options in (("-O0", "-g"), ("-O2",)):
        command = [clang, "-S", "-emit-llvm", "-w", "-ffp-contract=off", *options, path, "-o", "-"]
        module = irnb.parse(subprocess.run(command, capture_output=True, check=True).stdout)
        printed = irnb.run(module, "main", argv=[], target=host_target()).stdout
        assert printed == path.with_suffix(".out").read_text(encoding="utf-8"), options


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("registers", [5, 8])
def test_setjmp_with_few_registers(target, registers):
    path = Path(__file__).parent / "c" / "setjmp-pressure.c"
    module = irnb.optimize(read(path, target, by_clang=True))  # ours would keep its variables in memory
    assert not any(".tail" in str(instr) for instr in module["pressed"].instructions())
    printed = irnb.compile(module, target, registers=registers).run("main", argv=[]).stdout
    assert printed == path.with_suffix(".out").read_text()


def test_complex_numbers_come_out_as_with_gcc(tmp_path):
    path, built = Path(__file__).with_name("complex-numbers.c"), tmp_path / "complex"
    subprocess.run([tool("gcc"), "-ffp-contract=off", path, "-lm", "-o", built], check=True)
    expected = subprocess.run([built], capture_output=True, text=True, check=True).stdout
    for target in TARGETS:
        assert irnb.run(irnb.load(path, target=target), target=target).stdout == expected, target
    assert irnb.run(irnb.optimize(irnb.load(path))).stdout == expected
