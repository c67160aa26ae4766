"""What we write as LLVM text, LLVM accepts, and runs to the interpreter's results."""

import itertools
from pathlib import Path

import pytest

import irnb
from irnb.frontend.runs import find_runs
from irnb.research.generator import ENTRY, generate
from irnb.runtime.engines import host_target
from irnb.support.source import read_source
from tests.frontend.llvm_jit import Jit, verified

TESTS = Path(__file__).parents[1]
PROGRAMS = sorted((TESTS / "programs").rglob("*.ir"))
C_PROGRAMS = [path for path in sorted((TESTS / "frontend" / "c").glob("*.c")) if path.stem != "initializers"]


def agree(module, name, calls, capfd):
    """Also through our own reader, whose interpreter would show any poison that the export added."""
    text = irnb.dump(module, "llvm")
    again, with_bytes = irnb.parse(text), irnb.parse(irnb.dump(module, "llvm-bytes"))
    for number, args in enumerate(calls):
        expected = irnb.run(module, name, *args)
        if expected.value is irnb.POISON:
            continue
        assert repr(irnb.run(with_bytes, name, *args).value) == repr(expected.value)
        assert repr(irnb.run(again, name, *args).value) == repr(expected.value)
        jit = Jit(text, optimize=number % 2 == 1)  # a new one, since globals keep what is written
        assert repr(jit.call(module[name], *args)) == repr(expected.value), args
        assert capfd.readouterr().out == expected.stdout


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_sample_programs(path, capfd):
    module = irnb.load(path)
    for each in (module, irnb.optimize(module), irnb.optimize(module, "float")):
        verified(irnb.dump(each, "llvm"))
        for name, runs in itertools.groupby(find_runs(read_source(path)), lambda run: run.name):
            signature = module[name].signature
            types = [signature.result, *(param.type for param in signature.params)]
            if (
                all(type_.bits and type_.text != "ptr" for type_ in types)
                and "internal" not in module[name].attributes
            ):
                agree(each, name, [run.args for run in runs], capfd)


@pytest.mark.parametrize("seed", range(16))
def test_generated_programs(seed, capfd):
    program = generate(seed, 100)
    module = program.module()
    agree(irnb.optimize(module) if seed % 2 else module, ENTRY, program.inputs, capfd)


@pytest.mark.parametrize("path", C_PROGRAMS, ids=lambda path: path.stem)
def test_c_programs(path, capfd):
    module = irnb.optimize(irnb.load(path, target=host_target()), "O1")
    Jit(irnb.dump(module, "llvm")).call(module["main"])
    assert capfd.readouterr().out == path.with_suffix(".out").read_text(encoding="utf-8")


def test_globals_with_addresses_survive_the_round_trip():
    path = TESTS / "frontend" / "c" / "initializers.c"
    text = irnb.dump(irnb.load(path, target="aarch64"), "llvm")
    assert verified(text).triple.startswith("aarch64")
    printed = irnb.run(irnb.parse(text), "main", argv=[], target="aarch64").stdout
    assert printed == path.with_suffix(".out").read_text(encoding="utf-8")


HALF_POISON = """
struct Held { tag: i8, raw: b16 }

func @loaded(%x: i8) -> i8 {
  local $pair: [i8; 2]
entry:
  store $pair, %x
  %second = ptradd $pair, 1
  store %second, i8 poison
  %raw: b16 = load $pair
  %low: i8 = bitextract %raw, 0
  ret %low
}

func @in_struct(%x: i8) -> i8 {
  local $held: Held
entry:
  %low = ptradd $held, 2
  %high = ptradd $held, 3
  store %low, %x
  store %high, i8 poison
  %whole: Held = load $held
  %raw = field_get %whole, 1
  %first: i8 = bitextract %raw, 0
  ret %first
}

func @inserted(%x: i8) -> i8 {
entry:
  %base: b32 = copy poison
  %one = bitinsert %base, %x, 5
  %two = bitinsert %one, i8 poison, 20
  %field: i8 = bitextract %two, 5
  ret %field
}
"""


@pytest.mark.parametrize("name", ["loaded", "in_struct", "inserted"])
def test_integer_code_for_bytes_adds_no_poison(name, capfd):
    module = irnb.parse(HALF_POISON)
    assert irnb.run(module, name, 77).value == 77
    agree(module, name, [(77,), (-2,)], capfd)


def test_bytes_in_the_spelling_of_the_proposal():
    text = irnb.dump(irnb.parse(HALF_POISON), "llvm-bytes")
    assert "%raw = load b16, ptr %pair" in text
    assert "%one = bitinsert b32 poison, i8 %x, i32 5" in text
    assert "%field = bitextract i8, b32 %two, i32 5" in text


def test_odd_names_layouts_and_large_arrays(capfd):
    module = irnb.parse(r"""
        struct "a b" { small: i32, large: i64 }
        global @"x\"; y": "a b" = {1, 2}
        global @many: [i64; 10000000] = [5, 6]
        func @"llvm.trap"(%1: i64) -> i64 {
        0:
          ret %1
        }
        func @abs(%x: i32) -> i32 {
        x:
          ret 7
        }
        func @f(%"é": i64) -> i64 {
          local $x: "a b"
        x:
          %x: "a b" = load @"x\"; y"
          store $x, %x
          %at = ptradd $x, 8
          %2: i64 = load %at
          %six: i64 = load @many+8
          %seven = call @abs(-1)
          %wide: i64 = sext %seven
          %1 = call @"llvm.trap"(%"é")
          %a = add %1, %2
          %b = mul %a, %six
          %c = mul %b, %wide
          ret %c
        }
    """)
    text = irnb.dump(module, "llvm")
    assert len(text) < 2000
    assert Jit(text, optimize=True).call(module["f"], 1) == 3 * 6 * 7
