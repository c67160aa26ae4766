"""`executable.function`: native code inside this process, and the emulator where it cannot run."""

import ctypes
import gc
import random
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import irnb
from irnb.codegen.target import TARGET_NAMES
from irnb.runtime.engines import host_target, native_obstacle
from tests.runtime.engines import needs_native
from tests.support import tool

PROGRAM = """
extern func @printf(ptr, ...) -> i32
extern func @strlen(ptr) -> i32
extern func @pow(f64, f64) -> f64
extern func @absent() -> i32
const @format = "%d é\\n"
global @count: i32 = 10

func @scale(%to: ptr, %from: ptr, %n: i32, %by: f64) -> f64 {
entry:
  %i: i32 = copy 0
  %sum: f64 = copy 0.0
  jmp test
test:
  %more = slt %i, %n
  br %more, body, done
body:
  %x = place_read (*%from: [f64; 1000])[%i]
  %y = fmul %x, %by
  place_write (*%to: [f64; 1000])[%i], %y
  %sum = fadd %sum, %y
  %i = add %i, 1
  jmp test
done:
  ret %sum
}
func @step(%by: i32) {
  %old: i32 = load @count
  %new = add %old, %by
  store @count, %new
  ret
}
func @get() -> i32 {
  %now: i32 = load @count
  ret %now
}
func @say(%text: ptr) -> f64 {
  %n = call @strlen(%text)
  call @printf(@format, %n)
  %x: f64 = sitofp %n
  %power = call @pow(%x, 1.5)
  ret %power
}
func @bump(inout $p: {i32, f64}) -> i32 {
  %old = place_read $p.0
  %new = add %old, 1
  place_write $p.0, %new
  ret %new
}
func @lost() -> i32 {
  %n = call @absent()
  ret %n
}
"""
SCALARS = ["i1", "i7", "i8", "i16", "i24", "i32", "i33", "i64", "b16", "f32", "f64"]
FOREIGN = next(target for target in TARGET_NAMES if target != host_target())
each_target = pytest.mark.parametrize("target", TARGET_NAMES)


def functions(text, target, *names):
    executable = irnb.compile(irnb.optimize(irnb.parse(text)), target)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        made = [executable.function(name) for name in names]
    assert len(caught) == len(names) * (native_obstacle(target) is not None)
    assert all("runs in the emulator" in str(each.message) and each.filename == __file__ for each in caught)
    return made


@each_target
def test_arrays_globals_and_the_c_library(target, capfd):
    scale, step, get, say, bump = functions(PROGRAM, target, "scale", "step", "get", "say", "bump")
    xs, ys = np.arange(5.0), np.zeros(5)
    assert scale(ys, xs, 5, 2) == 20 and ys.tolist() == [0, 2, 4, 6, 8]
    xs.flags.writeable = False
    assert scale(ys, xs, np.int32(3), -1.0) == -3 and ys.tolist() == [0, -1, -2, 6, 8]
    assert scale(np.zeros(0), None, 0, 1.0) == 0
    assert (step(5), step(2**32 - 1), get()) == (None, None, 14)
    assert say("four") == say(b"four") == say(bytearray(b"four\0")) == 8
    assert capfd.readouterr().out == "4 é\n" * 3
    pair = np.array([7, 0, 0, 0], np.int32)
    assert (bump((1, 0.5)), bump(pair), pair[0]) == (2, 8, 8)
    assert get.__name__ == "get"


@pytest.mark.parametrize("target", [host_target(), FOREIGN])
def test_any_signature_gives_what_the_interpreter_does(target):
    rng = random.Random(target)

    def value(type_):
        if type_[0] == "{":
            return tuple(map(value, type_[1:-1].split(", ")))
        return rng.random() if type_[0] == "f" else rng.getrandbits(int(type_[1:])) - rng.randrange(2)

    for trial in range(6):
        pool = (
            ["i8", "i16", "i32", "i64", "f32", "f64"]
            if trial < 3
            else [*SCALARS, "{i8, f64}", "{i64, i64, i64}"]
        )
        types = rng.choices(pool, k=13)
        params = ", ".join(f"%a{n}: {type_}" for n, type_ in enumerate(types))
        text = "".join(
            f"func @f{n}({params}) -> {type_} {{\nret %a{n}\n}}\n" for n, type_ in enumerate(types)
        )
        module, args = irnb.parse(text), [value(type_) for type_ in types]
        expected = [irnb.run(module, f"f{n}", *args).value for n in range(len(types))]
        for function, wanted in zip(
            functions(text, target, *(f"f{n}" for n in range(13))), expected, strict=True
        ):
            for given in (args, expected):  # unsigned, and signed
                assert repr(function(*given)) == repr(wanted), (types, given)


@pytest.mark.parametrize("target", [host_target(), FOREIGN])
def test_a_bad_call_is_refused_and_harms_nothing(target):
    scale, step, get, bump = functions(PROGRAM, target, "scale", "step", "get", "bump")
    xs = np.zeros(4)
    step(1)
    for function, args, complaint in [
        (step, (), "takes 1 argument, not 0"),
        (step, (2**32,), "cannot be 4294967296"),
        (step, (1.5,), "cannot be 1.5"),
        (step, (xs,), "cannot be array"),
        (scale, (xs,), "takes 4 arguments"),
        (scale, (xs[::2], xs, 2, 1.0), "next to each other"),
        (scale, (np.array([None, None]), xs, 2, 1.0), "plain numbers"),
        (scale, ([1.0], xs, 1, 1.0), "pass a NumPy array"),
        (bump, (bytearray(3),), "has only 3"),
    ]:
        with pytest.raises(irnb.Error, match=complaint):
            function(*args)
    assert get() == 11
    with pytest.raises(irnb.Error, match="did you mean @scale"):
        functions(PROGRAM, target, "scael")


@needs_native
def test_compiling_again_gives_fresh_globals():
    module = irnb.parse(PROGRAM)
    step = irnb.compile(module, host_target()).function("step")
    step(1)
    assert irnb.compile(module, host_target()).function("get")() == 10


def test_after_a_trap_the_emulator_starts_afresh():
    step, get, lost = functions(PROGRAM, FOREIGN, "step", "get", "lost")
    step(1)
    with pytest.raises(irnb.Trap, match="absent"):
        lost()
    assert get() == 10


@needs_native
def test_overlapping_arrays_are_not_copied_and_threads_do_not_mix():
    (scale,) = functions(PROGRAM, host_target(), "scale")
    xs = np.ones(4)
    scale(xs[1:], xs, 3, 2.0)
    assert xs.tolist() == [1, 2, 4, 8]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: scale(np.zeros(999), np.ones(999), 999, n), range(200))) == [
            999 * n for n in range(200)
        ]


@needs_native
def test_a_name_that_nothing_defines_is_refused_until_a_library_has_it(tmp_path):
    text = PROGRAM.replace("absent", "irnb_test_answer")
    executable = irnb.compile(irnb.parse(text), host_target())
    with pytest.raises(irnb.Error, match="@lost needs @irnb_test_answer"):
        executable.function("lost")
    (tmp_path / "a.c").write_text("int irnb_test_answer(void) { return 42; }")
    subprocess.run([tool("gcc"), "-shared", "-fPIC", "a.c", "-o", "a.so"], cwd=tmp_path, check=True)
    ctypes.CDLL(tmp_path / "a.so", ctypes.RTLD_GLOBAL)
    assert executable.function("lost")() == 42


def permissions_at(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(word, 16) for word in line.split()[0].split("-"))
        if start <= address < end:
            return line.split()[1][:3]
    return None


@needs_native
def test_code_is_never_writable_and_goes_with_its_last_function():
    text = "const @c: i8 = 1\nglobal @g: i8 = 1\n"
    text += "".join(f"func @at.{name}() -> ptr {{\nret @{name}\n}}\n" for name in ("c", "g", "at.c"))
    executable = irnb.compile(irnb.parse(text), host_target())
    made = [executable.function(name) for name in ("at.c", "at.g", "at.at.c")]
    places = [function() for function in made]
    assert [permissions_at(place) for place in places] == ["r--", "rw-", "r-x"]
    gc.disable()  # it must not wait for the collector
    try:
        del made[:2]
        assert permissions_at(places[2]) == "r-x"
        del made
        assert permissions_at(places[2]) != "r-x"
    finally:
        gc.enable()
