"""The memo saves work and never changes a result. The oracle is the same call with the memo off."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import irnb
from irnb.driver import actions, tracing
from irnb.driver.frozen import freeze, thaw
from irnb.driver.memo import Memo, without_memo
from irnb.driver.table import PASSES
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr
from irnb.ir.values import Value
from irnb.passes.base import FunctionPass, Log
from irnb.research.generator import generate

PLACE = """\
fn first(n: i64) -> i64 {
    n + 1 EDIT
}
fn pick(inout p: [i64; 4], n: i64) -> i64 {
    let mut s: i64 = 0;
    for i in 0..n { s += p[i] / (n - 9); }
    s
}
fn top(n: i64) -> i64 {
    let mut a: [i64; 4] = [7; 4];
    pick(inout a, n) + first(n)
}
"""
C = """\
struct big { long a[5]; };
static const int first[] = {1, 2}, second[] = {3, TABLE};
static const int *const tables[] = {first, second};
static int counter;
int callee(int *p) { BODY; return *p; }
RESULT outside(int);
struct big make(int n) { struct big b = {{n}}; return b; }
int top(int n) { int x = n; counter = 5; callee(&x); return tables[1][1] + x + counter + make(n).a[0]; }
int other(int n) { return outside(n) + 1; }
"""


def place(edit=""):
    return irnb.parse(PLACE.replace("EDIT", edit), "place")


def c(table="4", body="", result="int"):
    return irnb.parse(C.replace("TABLE", table).replace("BODY", body).replace("RESULT", result), "c")


def everything(module, target="x86_64"):
    """All that can be seen of a trace and of its machine code."""

    def where(instr):
        return instr and (instr.id, str(instr.location), instr.location and instr.location.source.text)

    trace = irnb.trace(module)
    steps = [
        (step.name, step.changes, str(step.module), [where(i) for f in step.module for i in f.instructions()])
        for step in trace.steps
    ]
    executable = irnb.compile(trace.module, target)
    codes = [*executable._codes, *executable._counting_image.codes]
    lines = [(code.data, [where(line.origin) for line in code.lines]) for code in codes]
    return steps, executable.code, executable.asm, lines


@pytest.mark.parametrize(
    "versions",
    [
        lambda: (place(), place("\n\n * 3")),
        lambda: (c(), c(table="\n9")),
        lambda: (c(), c(body="\n*p += 2; counter++")),
        lambda: (c(), c(result="_Noreturn int")),
    ],
    ids=["lines move", "a table behind a table", "a callee's effects", "a declaration"],
)
def test_an_edit_gives_what_a_first_run_gives(versions):
    before, after = versions()
    old = everything(before)
    with without_memo():
        expected = everything(after)
    assert everything(after) == expected != old


def test_a_trap_names_the_line_that_it_has_moved_to():
    for edit, line in (("", 6), ("\n\n", 8)):
        with pytest.raises(irnb.Trap, match=f"on line {line}") as caught:
            irnb.compile(irnb.trace(place(edit)).module).run("top", 5)
        assert caught.value.diagnostics[0].line == line


def test_only_what_an_edit_reaches_is_worked_on_again(monkeypatch):
    worked_on = set()
    run_on, allocate = tracing.PassManager.run_on, actions.regalloc.allocate

    def watched(manager, func, each, log):
        if isinstance(each, FunctionPass):  # what reads more of the module is never remembered
            worked_on.add(func.name)
        run_on(manager, func, each, log)

    monkeypatch.setattr(tracing.PassManager, "run_on", watched)
    monkeypatch.setattr(
        actions.regalloc, "allocate", lambda f, *rest: worked_on.add(f.name) or allocate(f, *rest)
    )

    def work(module):
        worked_on.clear()
        irnb.compile(irnb.trace(module).module)
        return worked_on

    assert work(place()) == {"first", "pick", "top"}
    assert work(place("\n * 3")) == {"first", "top"}
    assert work(place("\n\n")) == set()
    monkeypatch.setenv("IRNB_CACHE", "0")
    assert work(module := place()) == {"first", "pick", "top"}
    assert irnb.compile(module) is not irnb.compile(module)


@pytest.mark.parametrize("seed", range(3))
def test_a_thawed_function_is_optimized_just_as_the_original(seed):
    """The second trace thaws every function before each module pass, and `optimize` thaws none."""
    module = generate(seed, 40).module()
    plain = irnb.optimize(module)
    for _ in range(2):
        assert [freeze(func) for func in irnb.trace(module).module] == [freeze(func) for func in plain]


def test_freezing_keeps_every_field():
    """It fails when the IR gains a field or a kind of instruction that `frozen.py` does not know."""
    unimportant = {"version", "graph_version", "verified_version", "analyses", "_snapshot", "_seen_at"}
    unimportant |= {"imported", "_positions", "__weakref__"}

    def assert_alike(first, second, seen):
        assert type(first) is type(second)
        if first is second or (id(first), id(second)) in seen:
            return []
        seen.add((id(first), id(second)))
        if isinstance(first, dict):
            return [*zip(first, second, strict=True), *zip(first.values(), second.values(), strict=True)]
        if isinstance(first, list):
            return list(zip(first, second, strict=True))
        if isinstance(first, Function | Block | Instr | Value | type(module["top"].reg_names)):
            names = {name for kind in type(first).__mro__ for name in getattr(kind, "__slots__", ())}
            names = (names | set(getattr(first, "__dict__", ()))) - unimportant
            return [(getattr(first, name), getattr(second, name)) for name in names]
        assert first == second
        return []

    kinds = set()
    for module in (irnb.optimize(place(), "O1,float"), c(), irnb.optimize(place(), "O1,out-of-ssa")):
        for func in module:
            thaw(freeze(func), twin := Function(module, func.name, func.signature))
            pending, seen = [(func, twin)], set()
            while pending:
                pending += assert_alike(*pending.pop(), seen)
            kinds |= {type(instr) for instr in func.instructions()}
    assert kinds == {Instr, *Instr.__subclasses__()}


def test_a_function_pass_reads_no_more_than_its_key_holds():
    module = irnb.optimize(c(), "ssa,promote")
    for each in PASSES.values():
        for name in ("top", "other") if isinstance(each, FunctionPass) else ():
            whole, bare = module.copy(), module.copy()
            bare.globals = {key: replace(variable, init=None) for key, variable in bare.globals.items()}
            for func in (func for func in bare if func.name != name):
                func.blocks = [None]  # which has a body that nobody can read
            del bare.abi
            for version in (whole, bare):
                each.run(version[name], Log())
            assert str(whole[name]) == str(bare[name]), each.name


def test_the_memo_forgets_the_least_recently_used():
    memo = Memo(max_weight=10)
    for key in "abc":
        memo.put(key, key.upper(), 4)
        assert memo.get("a") == "A"
    assert [memo.get(key) for key in "abc"] == ["A", None, "C"]
    memo.put("huge", "H", 11)
    assert memo.get("huge") is None


def test_no_module_is_kept_alive():
    module = irnb.load(Path(__file__).parents[1] / "programs" / "gcd.ir")
    executable = irnb.compile(module)
    irnb.trace(module)
    references = [weakref.ref(each) for each in (module, executable, executable._module)]
    del module, executable
    gc.collect()
    gc.collect()  # the first frees the module, and with it the table of its executables
    assert [reference() for reference in references] == [None] * 3


def test_threads_may_share_it():
    modules = [place(f"{lines} + {n % 2}") for n, lines in enumerate(["", "", "\n", "\n\n"])]
    with without_memo():
        expected = [everything(module) for module in modules]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(everything, modules)) == expected
