"""The cache must be invisible: whatever is edited, every result is the one that comes without it."""

import gc
import random
import re
import threading
import weakref
from collections import Counter
from contextlib import suppress

import pytest

import irnb
from irnb.backend import incremental
from irnb.frontend.linear import module as reader
from irnb.ir import I64, Cursor, cache, const, deferred, instructions, values
from irnb.ir.cache import STORE, turned_off
from irnb.ir.history import History
from irnb.passes import fold, pipelines
from irnb.passes.base import ModulePass
from irnb.research.generator import generate

# Each <a|b> is a choice. Most are of things outside a function that decide what becomes of it.
PROGRAM = """\
<|; a remark¶¶|layout pointer 8, align 4>
struct Pair { a: <i64|i32|i8>, b: i64 }
<internal |>global @count: i64 = <0|7>
internal <global|const> @scale: i64 = <3|4>
<const|global> @table: [ptr; 2] = [@<leaf|other>, @<factor|scale>]
<const|global> @factor: i64 = <5|6>
<|pure |readonly |returns_twice >extern func @outside(i64) -> i64
<extern func @abs(i64) -> i64|func @abs(%x: i64) -> i64 { ret %x }>

<internal |internal noinline ||weak >func @leaf(%x: i64<| signext>) -> i64 {
<|  ; a remark¶|¶¶>  %y = <mul|add> %x, <3|9>
<|  store @count, %y¶>  ret %y
}
<|¶>
<|pure |noinline >func @other(%x: i64) -> i64 {
  %y = <copy %x|call @leaf(%x)|call @large(%x, @count)|call @large(%x, null)>
  ret %y
}

<internal |internal keep ||inline >func @large(%n: i64, %p: ptr) -> i64 {
entry:
  %i = copy i64 0
  %s = copy <%n|i64 1>
  jmp test
test:
  %more = slt %i, <%n|4>
  br %more, body, done
body:
  %k: i64 = load @scale
  %d = <sdiv|urem> %s, <7|10>
  %e = call @<leaf|abs|outside>(%d)
  %f = mul %e, %k
  %g = xor %f, %i
  %h = rotl %g, 5
  %j = add %h, %n
  %l = mul %j, %j
  %m = ashr %l, 3
  %o = sub %m, %k
  %s = add %s, %o
<|  store %p, %s¶|      store @count, %s¶>  %i = add %i, 1
  jmp test
done:
  ret %s
<|unused:¶  %z = call @other(%n)¶  ret %z¶>}

<noinline |>func @even(%n: i64) -> i64 {
  %old: i64 = load @count
  %zero = eq %n, 0
  br %zero, yes, no
yes:
  ret %old
no:
  %m = sub %n, 1
  %r = call @<odd|even>(%m)
  %new: i64 = load @count
  %t = add %r, %new
  ret %t
}

<internal |noinline >func @odd(%n: i64) -> i64 {
  %r = call @<even|leaf>(%n)
  %t = xor %r, <1|2>
  ret %t
}

extern func @note(<i64|i32|i8 signext>)
noinline func @visit(%p: ptr) {
<|  store %p, i64 1¶>  ret
}

func @twice(%p: ptr) -> i64 {
  %first: i64 = load %p
  call @visit(%p)
  %second: i64 = load %p
  call @note(5)
  %both = sub %first, %second
  ret %both
}

func @top(%x: i64, %p: ptr) -> i64 {
  local $pair: Pair<| frozen| align 32>
  place_write $pair.b, %x
  %before: i64 = load @count
  store %p, i64 1
  %a = call @<large(%x, $pair)|large(%x, %p)|leaf(%x)|odd(%x)|outside(%x)>
  %after: i64 = load @count
  %b = place_read $pair.b
  %callee: ptr = load @table
  %c: i64 = call %callee(%b)
  %where: ptr = load @table+8
  %d: i64 = load %where
  %unused = call @<outside|abs|other>(%d)
  %s = add %before, %after
  %s = add %s, %a
  %s = add %s, %c
  %s = sdiv %s, %d
  switch %s, out, [<1|2>: stop]
stop:
  trap "<this|that>"
out:
  ret %s
}
<|func @extra(%p: ptr) {¶  store %p, @count¶  ret¶}|func @extra() -> i64 {¶  %r = call @odd(3)¶  ret %r¶}>
"""
PIECES = [
    piece.replace("¶", "\n").split("|") if n % 2 else [piece]
    for n, piece in enumerate(re.split(r"<((?:->|[^<>])*)>", PROGRAM))
]


def spelled(choices=None):
    return "".join(piece[(choices or {}).get(n, 0)] for n, piece in enumerate(PIECES))


def edits(seed, count):
    """Each text differs from the one before in one choice, or in the order of two functions."""
    rng = random.Random(seed)
    choices, swaps = {n: rng.randrange(len(piece)) for n, piece in enumerate(PIECES)}, []
    for _ in range(count):
        items = spelled(choices).split("}\n\n")
        for n in swaps:
            items[n], items[n + 1] = items[n + 1], items[n]
        yield "}\n\n".join(items)
        n = rng.randrange(1, len(PIECES), 2)
        if rng.random() < 0.1:
            swaps.append(rng.randrange(1, 3))
        else:
            choices[n] = (choices[n] + rng.randrange(1, len(PIECES[n]))) % len(PIECES[n])


def place(location):
    return location and (str(location), location.length, location.source.text)


def seen_in(module):
    """Down to what only a pass of the user's could see."""
    found = [module.size(), str(module)]
    for func in module:
        found += [
            place(func.location),
            func.form,
            func.next_id,
            func.reg_names.content(),
            func.module is module,
        ]
        found += [(place(block.location), str(block.preds), block.func is func) for block in func.blocks]
        for instr in func.instructions():
            users = [user.id for user in instr.result.users] if instr.result else None
            found.append((instr.id, place(instr.location), users, instr.func is func))
    return found


def seen_of(executable):
    found = [executable.code, executable.asm, executable._spills]
    for code in (*executable._codes, *executable._counting_image.codes):
        found.append(code.data)
        for line in code.lines:
            origin = line.origin
            found.append((str(line), line.rule, origin and (str(origin), origin.id, place(origin.location))))
    return found


def outcome(text, passes="O2", language=None, target="x86_64", traced=False):
    try:
        module = irnb.parse(text, language, target=target)
        if traced:
            trace = irnb.trace(module, passes)
            modules = dict.fromkeys([trace.original, *(step.module for step in trace.steps)])
            result, steps = trace.module, [(step.name, step.changes) for step in trace.steps]
        else:
            result = irnb.optimize(module, passes)
            modules, steps = [result], []
        executable = irnb.compile(result, target)
        return [steps, seen_of(executable), *map(seen_in, [module, *modules])]
    except irnb.Error as error:
        return str(error)


def check(text, **options):
    cached = outcome(text, **options)
    with turned_off():
        assert cached == outcome(text, **options)
    return cached


@pytest.fixture
def work(monkeypatch):
    """Which functions were read, optimized and compiled."""
    done = {"read": Counter(), "optimized": Counter(), "compiled": Counter()}

    def counting(owner, name, what, position):
        real = getattr(owner, name)

        def counted(*args, **options):
            done[what][args[position].name] += 1
            return real(*args, **options)

        monkeypatch.setattr(owner, name, counted)

    counting(reader, "read_body", "read", 1)
    counting(History, "_timed", "optimized", 0)
    counting(incremental, "draft_function", "compiled", 0)
    monkeypatch.setattr(History, "name", property(lambda history: history._func.name), raising=False)

    def since():
        found = {what: set(names) for what, names in done.items()}
        for names in done.values():
            names.clear()
        return found

    return since


@pytest.mark.parametrize("seed", range(4))
def test_random_edits(seed):
    options = {"target": ("x86_64", "aarch64")[seed % 2], "traced": seed < 2}
    for text in edits(seed, 5 if seed < 2 else 18):
        assert isinstance(check(text, **options), list)


def test_each_choice_on_its_own():
    check(spelled())
    for n, piece in enumerate(PIECES):
        for choice in range(1, len(piece)):
            assert isinstance(check(spelled({n: choice})), list)


def test_a_store_that_is_always_full(monkeypatch):
    monkeypatch.setattr(STORE, "capacity", 1500)
    for text in edits(10, 10):
        check(text)
        assert 0 < STORE.weight <= 1500


def test_edits_that_break_the_text():
    rng, kinds = random.Random(0), Counter()
    lines = spelled().split("\n")
    check(spelled())
    for _ in range(45):
        edited, n = lines[:], rng.randrange(len(lines))
        edited[n : n + 1] = rng.choice(
            [[], [lines[n]] * 2, [" " + lines[n]], [lines[n], "}"], [lines[n] + "}"]]
        )
        kinds[type(check("\n".join(edited), passes="O0"))] += 1
    assert kinds[str] > 10 and kinds[list] > 10


@pytest.mark.parametrize("seed", range(3))
def test_generated_programs(seed):
    text = generate(seed, 60).text
    for edited in (text, "\n\n" + text, text.replace(" = add ", " = xor ", 1)):
        check(edited, passes=("O2", "O1,float", "O2,out-of-ssa")[seed])


@pytest.mark.parametrize(
    ("language", "text"),
    [
        (
            "c",
            "static int n;\nstatic int up(int x) { return n += x + 1; }\nint f(int x) { return up(x) / n; }",
        ),
        ("place", "fn up(x: i32) -> i32 {\n  x + 1\n}\nfn g() {}\nfn f(x: i32, y: i32) -> i32 { up(x) * y }"),
    ],
)
def test_other_languages(language, text, work):
    build(text, language)
    assert "f" in work()["optimized"]
    build("\n\n" + text, language)
    assert not any(work().values())
    for edited in (text, "\n" + text, text.replace("x + 1", "\n  x + 2")):
        assert isinstance(check(edited, language=language, traced=True), list)


def build(text, language=None):
    return irnb.compile(irnb.optimize(irnb.parse(text, language)))


def test_only_what_an_edit_reaches_is_done_again(work):
    text = spelled().replace("internal func @large", "noinline func @large")
    build(text)
    assert work()["optimized"] >= {"leaf", "large", "top", "even"}
    build("; moves every line\n" + text)
    assert work() == {"read": set(), "optimized": set(), "compiled": set()}
    build(text.replace("rotl %g, 5", "rotl %g, 6"))  # its effects stay, so its caller does
    assert work() == {"read": {"large"}, "optimized": {"large"}, "compiled": {"large"}}
    build(text.replace("mul %x, 3", "mul %x, 11"))  # which @large inlines
    assert work() == {"read": {"leaf"}, "optimized": {"leaf", "large"}, "compiled": {"leaf", "large"}}


def test_a_hit_copies_no_instruction(monkeypatch):
    def again():
        module = irnb.parse("\n" + spelled())
        for result in (irnb.optimize(module), irnb.trace(module).module):
            assert irnb.compile(result).run("other", 7).value == 7

    again()
    monkeypatch.setattr(deferred.Deferred, "wake", lambda func: pytest.fail(f"{func.name} woke"))
    monkeypatch.setattr(incremental._Recalled, "items", property(lambda code: pytest.fail(code.name)))
    again()


def test_a_deferred_function_passes_for_a_plain_one():
    with pytest.raises(irnb.Error, match="expected a module, not Function"):
        irnb.optimize(irnb.parse(spelled())["top"])
    assert "blocks" in dir(irnb.parse(spelled())["top"])


def test_the_variable_turns_it_off_at_each_call(work, monkeypatch):
    build(spelled())
    first = work()
    monkeypatch.setenv("IRNB_CACHE", "0")
    STORE.clear()
    build(spelled())
    assert work() == first | {"optimized": set()} and not STORE.weight


def test_a_large_module_is_left_out(monkeypatch):
    monkeypatch.setattr(cache, "LARGEST_MODULE", 20)
    build(spelled())
    assert not STORE.weight


def test_editing_a_result_changes_no_other():
    expected = outcome(spelled(), traced=True), outcome(spelled())
    module = irnb.parse(spelled())
    optimized, trace = irnb.optimize(module), irnb.trace(module)
    executable, before = irnb.compile(optimized), irnb.compile(optimized.copy()).asm
    for edited in (module, optimized, trace.original, trace.steps[3].module):
        for func in edited:
            func.attributes |= {"noinline"}
            for instr in func.instructions():
                instr.location = None
                if instr.opcode in ("add", "xor"):
                    instr.set_arg(1, const(I64, 12345))
    assert "12345" not in str(trace.module) and executable.asm == before
    assert irnb.compile(optimized).asm != before and "12345" in str(irnb.optimize(module))
    assert (outcome(spelled(), traced=True), outcome(spelled())) == expected


def test_a_result_whose_callee_was_removed_is_refused():
    build(spelled())
    optimized = irnb.optimize(irnb.parse(spelled()))
    del optimized.functions["outside"]
    with pytest.raises(irnb.Error, match="@outside is not declared"):
        irnb.compile(optimized)


def test_a_users_pass_always_runs_and_sees_real_locations():
    seen, number = [], 0

    @irnb.function_pass
    def mine(func):
        seen.extend(place(instr.location) for instr in func.instructions())
        last = func.blocks[-1].terminator
        if last.args and last.opcode == "ret":
            last.set_arg(0, Cursor(last).value("add", last.args[0], number))

    for number, text in enumerate(edits(20, 4)):
        check(text, passes=["O2", mine, "O1"], traced=number > 1)
        assert seen[: len(seen) // 2] == seen[len(seen) // 2 :] != []
        seen.clear()


def test_rules_of_one_name_are_told_apart(work):
    for right in ("rotr(x, 59)", "or(shl(x, 5), lshr(x, 59))"):
        rule = irnb.rule(f"mine: rotl(x: i64, 5) => {right}")
        assert right.partition("(")[0] in check(spelled(), passes=["ssa", rule])[-1][1]
        work()
        outcome(spelled(), passes=["ssa", rule])
        assert not work()["optimized"]


def test_an_error_inside_a_pass_points_at_the_source():
    endless = irnb.rule("there: rotl(x: i64, 5) => rotr(x, 59)\nback: rotr(x: i64, 59) => rotl(x, 5)")
    for traced in (False, True):
        assert "%h = rotl %g, 5" in check(spelled(), passes=["ssa", endless], traced=traced)


def test_a_module_pass_that_knows_nothing_of_the_cache(monkeypatch):
    def count_blocks(module, log):
        total = sum(len(func.blocks) for func in module)
        for instr in module["leaf"].instructions():
            if instr.opcode in ("mul", "add"):
                instr.set_arg(1, const(I64, total))

    monkeypatch.setitem(pipelines.PASSES, "count", ModulePass("count", pipelines.SSA, count_blocks))
    for text in (spelled(), spelled().replace("  ret %t", "  jmp last\nlast:\n  ret %t")):
        check(text, passes="ssa,count,O2")


def test_a_trace_reports_the_time_that_recalled_work_took(monkeypatch):
    """The clock moves only while `fold` runs."""
    now, folding = [0.0], fold.Folder.__init__

    def slowly(*args):
        now[0] += 1
        folding(*args)

    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    monkeypatch.setattr(fold.Folder, "__init__", slowly)
    for text in (spelled(), spelled(), spelled().replace("mul %x, 3", "mul %x, 11")):
        cached = [step.seconds for step in irnb.trace(irnb.parse(text)).steps]
        with turned_off():
            assert cached == [step.seconds for step in irnb.trace(irnb.parse(text)).steps]
        assert sum(cached) > 10


def test_a_trap_names_the_line_to_which_inlined_code_has_moved():
    text = "func @half(%x: i64) -> i64 {\n  %y = sdiv 8, %x\n  ret %y\n}\n"
    caller = "func @f(%x: i64) -> i64 {\n  %y = call @half(%x)\n  ret %y\n}\n"
    for above in range(3):
        with pytest.raises(irnb.Trap) as caught:
            build(caller + "\n" * above + text).run("f", 0)
        assert caught.value.diagnostics[0].line == 6 + above


def test_it_keeps_no_module_or_text_alive():
    module = irnb.parse(spelled())
    results = [module, irnb.optimize(module), irnb.trace(module).module]
    irnb.compile(results[1]).run("other", 1)
    alive = [weakref.ref(each) for each in (*results, module["top"].location.source)]
    del module, results
    for _ in range(2):
        gc.collect()
    assert STORE.weight and not any(each() for each in alive)
    assert not any(isinstance(each, History) for each in gc.get_objects())


def test_an_interrupt_leaves_a_function_as_it_was(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    module = irnb.parse(spelled())
    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(deferred, "_order_as", interrupt)
        pytest.fail(str(module))
    assert seen_in(module) == seen_in(irnb.parse(spelled()))


def test_threads_may_share_a_module():
    module, found = irnb.parse(spelled()), []
    threads = [
        threading.Thread(target=lambda: found.append(str(irnb.optimize(module)) + str(module)))
        for _ in range(4)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert len(found) == 4 and len(set(found)) == 1


def test_the_key_covers_every_field_of_the_ir():
    """A new field must go into `content_of`, and then here."""
    kinds = [
        instructions.Instr,
        *instructions.Instr.__subclasses__(),
        values.Variable,
        values.Reg,
        values.Local,
    ]
    assert {name for kind in kinds for name in kind.__slots__} == {
        *("args", "flags", "id", "op", "result", "blocks", "passing", "place", "cases", "message", "targets"),
        *("name", "align", "content", "frozen"),
        *("block", "func", "location", "next", "prev", "_positions", "_seen_at"),
    }
