"""Whatever a program does, on any engine, it ends in a clear error and the next run works."""

import os
import signal
import threading

import pytest

import irnb
from tests.runtime.engines import on_every_engine, on_hosted_engines

TEXT = """
const @line = "flood"
const @fixed: i32 = 1
extern global @nowhere: i32
extern func @puts(ptr) -> i32
extern func @malloc(i64) -> ptr
extern func @strlen(ptr) -> i64
extern func @abort()
extern func @prinft(ptr) -> i32
extern func @started()
extern returns_twice func @_setjmp(ptr) -> i32
extern func @longjmp(ptr, i32)

func @fine(%x: i32) -> i32 {
entry:
  %y = add %x, 1
  ret %y
}
func @spin() {
entry:
  jmp loop
loop:
  jmp loop ; spin
}
func @again() {
  local $buffer: [i64; 40]
entry:
  call @_setjmp($buffer)
  call @longjmp($buffer, 1)
  ret
}
func @announce() {
entry:
  call @started()
  call @spin()
  ret
}
func @wild(%address: i64) -> i32 {
entry:
  call @puts(@line)
  %p = inttoptr %address
  %x: i32 = load %p ; wild
  ret %x
}
func @leap(%address: i64) {
entry:
  %p = inttoptr %address
  call %p() ; leap
  ret
}
func @overwrite() {
entry:
  store @fixed, true ; overwrite
  ret
}
func @recurse(%n: i64) -> i64 {
  local $room: [i64; 500]
entry:
  store $room, %n
  %r = call @recurse(%n)
  %s = add %r, 1
  ret %s
}
func @flood() {
entry:
  jmp loop
loop:
  call @puts(@line)
  jmp loop
}
func @hoard() -> i32 {
entry:
  jmp loop
loop:
  %n: i32 = phi [entry: 0], [loop: %next]
  %block = call @malloc(1048576)
  %next = add %n, 1
  %got = ne %block, null
  br %got, loop, done
done:
  ret %n
}
func @stop() {
entry:
  trap "out of <luck>" ; stop
}
func @quit() {
entry:
  call @abort() ; quit
  ret
}
func @length() -> i64 {
entry:
  %n = call @strlen(null) ; length
  ret %n
}
func @misspelled() {
entry:
  call @prinft(@line) ; misspelled
  ret
}
func @undefined() -> i32 {
entry:
  %x: i32 = load @nowhere ; undefined
  ret %x
}
"""


@pytest.fixture(scope="module")
def module():
    return irnb.parse(TEXT)


def line_of(name):
    return next(n for n, line in enumerate(TEXT.split("\n"), start=1) if line.endswith("; " + name))


def trap(module, engine, name, *args, **options):
    with pytest.raises(irnb.Trap) as caught:
        irnb.run(module, name, *args, **engine, **options)
    assert irnb.run(module, "fine", 1, **engine).value == 2
    return caught.value


@on_every_engine
@pytest.mark.parametrize(
    ("name", "args", "complaint"),
    [
        ("wild", [0], "null pointer"),
        ("wild", [0x1234_9876_5000], "0x(1234)?98765000"),
        ("wild", [-0x1234_5678_9ABC_DEF0], "no (memory|object)"),
        ("leap", [0], "no code|not the address of a function"),
        ("overwrite", [], "constant"),
        ("stop", [], "out of <luck>"),
        ("quit", [], "called abort"),
        ("length", [], "null pointer"),
        ("misspelled", [], "(?s)@prinft is not defined.*did you mean @printf"),
        ("undefined", [], "@nowhere"),
    ],
)
def test_a_fault_is_a_located_trap(module, engine, name, args, complaint):
    with pytest.raises(irnb.Trap, match=complaint) as caught:
        irnb.run(module, name, *args, **engine)
    assert caught.value.diagnostics[0].line == line_of(name)
    assert caught.value.stdout == "flood\n" * (name == "wild")


@on_hosted_engines
def test_a_fault_before_any_library_call_has_its_own_address(engine):
    module = irnb.parse("func @f(%p: ptr) -> i8 {\n %x: i8 = load %p\n ret %x\n}")
    for address, complaint in ((0, "null pointer"), (0x9876_5000, "0x98765000")):
        with pytest.raises(irnb.Trap, match=complaint):
            irnb.run(module, "f", address, **engine)


def test_a_call_that_the_back_end_made_is_shown_by_its_plain_name():
    module = irnb.parse("func @f(%n: i64) {\n memset null, 1, %n\n ret\n}")
    with pytest.raises(irnb.Trap, match="call @memset"):
        irnb.run(module, "f", 5, target="x86_64")


def test_a_call_through_a_pointer_cannot_ignore_an_aggregate():
    module = irnb.parse("""
        func @big() -> [i64; 12] {
          ret poison
        }
        func @f() {
          call.indirect @big()
          ret
        }""")
    with pytest.raises(irnb.Trap, match="does not match"):
        irnb.run(module, "f")


def test_stack_arguments_beyond_any_offset_are_an_error():
    module = irnb.parse("func @f(%p: ptr byval(3000000000, 8), %x: i32) -> i32 {\n ret %x\n}")
    with pytest.raises(irnb.Error, match=r"1:6: .* do not fit in 2 GB"):
        irnb.compile(module, "x86")


@on_every_engine
def test_unbounded_recursion(module, engine):
    assert "stack overflow" in (message := str(trap(module, engine, "recurse", 1))) and "@recurse" in message


@on_hosted_engines
def test_the_budget_is_exact(module, engine):
    assert "budget of 100,000" in str(trap(module, engine, "spin", max_instructions=100_000))
    assert "budget of 5,000" in str(trap(module, engine, "again", max_instructions=5000))
    needed = irnb.run(module, "fine", 1, **engine).instructions
    assert irnb.run(module, "fine", 1, max_instructions=needed, **engine).value == 2
    assert "budget" in str(trap(module, engine, "fine", 1, max_instructions=needed - 1))


@on_every_engine
def test_time_limit(module, engine):
    stopped = trap(module, engine, "spin", max_seconds=0.1)
    assert "time limit of 0.1 s" in str(stopped)
    assert stopped.diagnostics[0].line == line_of("spin") or "native" in engine


@on_every_engine
def test_output_flood(module, engine):
    stopped = trap(module, engine, "flood", max_output=10_000)
    assert "more than 10,000 bytes" in str(stopped)
    assert stopped.stdout == ("flood\n" * 2000)[:10_000]


@on_every_engine
def test_malloc_fails_at_the_memory_cap(module, engine):
    slack = 12 if "native" in engine else 0  # there the unused part of the stack may serve too
    assert 30 <= irnb.run(module, "hoard", max_memory=32 << 20, **engine).value <= 32 + slack


@on_every_engine
def test_globals_count_against_the_cap(engine):
    module = irnb.parse(
        "global @big: [i8; 9000000]\nfunc @f() -> i8 {\nentry:\n %x: i8 = load @big\n ret %x\n}"
    )
    with pytest.raises(irnb.Trap, match="max_memory"):
        irnb.run(module, "f", max_memory=1 << 20, **engine)


@on_every_engine
def test_interrupt(module, engine):
    """The limits are so far off that only the interrupt can end this."""
    timer = threading.Timer(0.1, signal.raise_signal, (signal.SIGINT,))
    limits = {"max_seconds": 1e6} if "native" in engine else {"max_instructions": 10**18}
    with pytest.raises(KeyboardInterrupt):
        irnb.run(module, "announce", externs={"started": timer.start}, **limits, **engine)
    assert irnb.run(module, "fine", 1, **engine).value == 2


@pytest.mark.parametrize(
    "options",
    [
        {"max_instructions": -1},
        {"max_memory": "1G"},
        {"max_output": None},
        {"max_seconds": 0},
        {"stdin": 5},
        {"externs": [print]},
        {"externs": {"puts": 1}},
        {"externs": {"fine": print}},
        {"libraries": ["libm.so.6"]},
        {"libraries": "libm.so.6", "native": True},
        {"native": True, "target": "interp"},
        {"target": "mips"},
        {"native": True, "max_instructions": 5},
        {"target": "x86_64", "max_memory": 1 << 62},
        {"argv": ["1"]},
        {"native": True, "max_memory": 1 << 70},
    ],
    ids=str,
)
def test_bad_options_are_errors(module, options):
    with pytest.raises(irnb.Error):
        irnb.run(module, "fine", 1, **options)


@pytest.fixture
def run_away():
    """A call into the middle of `mov eax, 0x1234feeb`, where the bytes eb fe are a jump to themselves."""
    module = irnb.parse("""
        extern func @started()
        func @constant() -> i32 {
          ret 0x1234feeb
        }
        func @byte(%offset: i64) -> i32 {
          %p = ptradd @constant, %offset
          %found: i32 = load %p
          ret %found
        }
        func @leap(%offset: i64) {
          call @started()
          %p = ptradd @constant, %offset
          call %p()
          ret
        }""")
    run = irnb.compile(module, "x86_64").run
    offset = next(n for n in range(64) if run("byte", n).value == 0x1234FEEB)
    return lambda started=lambda: None, **limits: run("leap", offset, externs={"started": started}, **limits)


def test_a_loop_that_pays_no_fuel_is_stopped(run_away, monkeypatch):
    with pytest.raises(irnb.Trap, match=r"time limit of 0\.1 s"):
        run_away(max_seconds=0.1)
    with pytest.raises(KeyboardInterrupt):
        run_away(threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start, max_seconds=1e6)
    monkeypatch.setattr("irnb.runtime.emulator.execution._MAX_SILENCE", 0.1)
    with pytest.raises(irnb.Trap, match="wild jump"):
        run_away(max_instructions=1000)


@on_every_engine
def test_alignment_beyond_a_page(engine):
    module = irnb.parse("""
        @pad = global i8 1
        @table = constant i8 1, align 65536
        @huge = global i8 0, align 2097152
        define i64 @f() {
          %room = alloca i8, align 65536
          store i8 0, ptr @huge, align 4294967296
          %a = ptrtoint ptr %room to i64
          %b = or i64 %a, ptrtoint (ptr @table to i64)
          %c = lshr i64 ptrtoint (ptr @huge to i64), 5
          %d = or i64 %b, %c
          %low = and i64 %d, 65535
          ret i64 %low
        }""")
    assert irnb.run(irnb.parse(str(module)), "f", **engine).value == 0
