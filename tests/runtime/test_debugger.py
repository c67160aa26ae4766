"""The debugger's engine, on the interpreter and each target."""

from pathlib import Path

import pytest

import irnb
from irnb.runtime.debugger import Debugger, Point
from tests.support import ENGINES, TARGETS

SQUARES = Path(__file__).parents[1] / "programs" / "squares.ir"
TEXT = """
extern func @clock_gettime(i32, ptr) -> i32
func @now() -> i64 {
  local $time: [i64; 2]
entry:
  call @clock_gettime(1, $time)
  jmp loop
loop:
  %i: i32 = phi [entry: 0], [loop: %j]
  %j = add %i, 1
  %more = slt %j, 1500
  br %more, loop, done
done:
  %nanoseconds: i64 = place_read $time[1]
  ret %nanoseconds
}
func @fail(%p: ptr) -> i32 {
entry:
  %x: i32 = load %p
  ret %x
}
func @less(%a: i32, %b: i32) -> i1 {
entry:
  %less = slt %a, %b
  ret %less
}
func @spin() {
entry:
  jmp loop
loop:
  jmp loop
}
"""


def program(module, engine):
    return module if engine == "interp" else irnb.compile(module, engine)


def steps(debugger):
    moments = [debugger.at(0)]
    while not moments[-1].ending:
        moments.append(debugger.step(moments[-1].executed))
    return moments


@pytest.mark.parametrize("engine", ENGINES)
def test_stepping_to_the_end_and_back(engine):
    module = irnb.load(SQUARES)
    result, moments = irnb.run(module, target=engine), steps(Debugger(program(module, engine), "main"))
    last = moments[-1]
    assert (last.executed, last.output.decode(), last.ending) == (
        result.instructions,
        result.stdout,
        "returned 0",
    )
    fresh, moment = Debugger(program(module, engine), "main"), last
    assert fresh.proceed(0, set()) == last == fresh.step(last.executed)
    for expected in reversed(moments[:-1]):
        moment = fresh.back(moment.executed)
        assert moment == expected
    assert fresh.back(0) == moments[0] and not moments[0].output


@pytest.mark.parametrize("engine", ENGINES)
def test_breakpoints_stop_each_time_round(engine):
    debugger = Debugger(program(irnb.load(SQUARES), engine), "main")
    moments = steps(debugger)
    points = [moment.point for moment in moments]
    point = next(point for point in points if points.count(point) == 10)
    executed = 0
    for expected in (moment for moment in moments if moment.point == point):
        assert debugger.proceed(executed, {point}) == expected
        executed = expected.executed
    assert debugger.proceed(executed, {point}).ending


def test_the_interpreter_shows_values_and_frames():
    module = irnb.load(SQUARES)
    stop = {Point("squares", module["squares"]["done"].terminator.id)}
    moment = Debugger(module, "main").proceed(0, stop)
    assert {slot.name: slot.value for slot in moment.registers}.items() >= {
        "%i": "10",
        "%sum": "285",
        "%more": "false",
    }.items()
    assert [slot.value for slot in moment.stack] == ["@squares", "@main"]
    assert Debugger(irnb.parse(TEXT), "now").at(0).stack[1].value == "(poison, poison)"


def test_a_float_result_shows_in_st0():
    module = irnb.parse("func @f(%x: f32) -> f32 {\nret %x\n}")
    first, *_, at_return, _ = steps(Debugger(irnb.compile(module, "x86"), "f", [-0.375]))
    assert [[slot.note for slot in m.registers if slot.name == "st0"] for m in (first, at_return)] == [
        [],
        ["-0.375"],
    ]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("a", "b"), [(1, 2), (2, 2), (-(1 << 31), 1)])
def test_flags_between_two_instructions(target, a, b):
    executable = irnb.compile(irnb.parse(TEXT), target)
    moments = steps(Debugger(executable, "less", [a, b]))
    lines = next(code for code in executable._codes if code.name == "less").lines
    after = moments[1 + next(n for n, line in enumerate(lines) if line.text.startswith("cmp"))]
    flags = {slot.name[0].replace("S", "N").replace("O", "V"): slot.value == "1" for slot in after.flags}
    assert (flags["Z"], flags["N"], flags["V"]) == (a == b, (a, b) == (1, 2), a < -1)
    assert moments[-1].ending == f"returned {a < b}".lower()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_clock_reads_the_same_after_going_back(engine):
    debugger = Debugger(program(irnb.parse(TEXT), engine), "now")
    first = debugger.proceed(0, set())
    assert first.ending.startswith("returned") and debugger.proceed(0, set()) == first


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fault_ends_the_run_where_it_happened(engine):
    debugger = Debugger(program(irnb.parse(TEXT), engine), "fail", [None])
    end = debugger.proceed(0, set())
    before = debugger.back(end.executed)
    assert end.trapped and "null pointer" in end.ending
    assert before.point == end.point and not before.ending


@pytest.mark.parametrize("engine", ENGINES)
def test_an_endless_run_pauses(engine):
    debugger = Debugger(program(irnb.parse(TEXT), engine), "spin")
    paused = debugger.proceed(0, set(), seconds=0)
    assert paused.executed > 1000 and not paused.ending
    assert debugger.step(paused.executed).executed == paused.executed + 1
