"""What counts as a difference, and what does not, as `blame`, `reduce`, `compare` and `fuzz` see it."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import irnb
from irnb.frontend.runs import find_runs
from irnb.ir import Const, const
from irnb.research.behaviour.invocation import Invocation
from irnb.research.behaviour.outcome import Outcome
from irnb.research.behaviour.run_lines import Engine, check_run
from irnb.support.source import make_source

HEADERS = "".join(f"#include <{name}.h>\n" for name in "stdio stdlib string stdint time setjmp".split())


@irnb.function_pass
def seven_to_eight(func):
    for instr in func.instructions():
        for position, arg in enumerate(instr.args):
            if isinstance(arg, Const) and arg.value == 7:
                instr.set_arg(position, const(arg.type, 8))


def c(text):
    return irnb.parse(HEADERS + text, "c")


# Each has something unspecified, and a 7 that shows somewhere else.
PROGRAMS = {
    "stderr": ('void f(int *p) { fprintf(stderr, "%p %d", p, 7); }', "of stderr"),
    "exit": ('void f(int *p) { printf("%p", &p); exit(7); }', "exit(7)"),
    "a pointer into an argument": ("char *f(char *p) { return p + 7; }", "byte 7 of argument 1"),
    "a pointer into a global": ("char t[20]; char *f(int *p) { char *q = t; return q + 7; }", "byte 7 of @t"),
    "a stored pointer": ("void f(void **p) { *p = (char *)p + 7; }", "byte 7 of argument 1"),
    "a list on the heap": (
        """struct n { char c; struct n *next; };
        struct n *f(int *p) { struct n *a = malloc(16), *b = malloc(16);
            a->c = 1; a->next = b; b->c = 7; b->next = a; return a; }""",
        "byte 0 of heap block 3 is 7",
    ),
    "realloc": (
        """void f(int *p) { int *a = malloc(64); memset(a, 9, 64); free(a);
            int *b = realloc(malloc(4), 64); p[0] = b[9]; p[1] = 7; }""",
        "byte 4 of argument 1 is 7",
    ),
    "addresses": (
        """int g; void f(int *p) { int x, y; void *a = malloc(8); uintptr_t was = (uintptr_t)a; free(a);
            char *b = malloc(8); int same = (uintptr_t)b == was; was = (uintptr_t)b; b = realloc(b, 12);
            printf("%p %d %d %d %d %d %d: %d\\n", &x, &x < &y, (uintptr_t)&x % 16 == 0,
                (uintptr_t)&g % 4096 == 0, &g < &x, same, was == (uintptr_t)b, 7); }""",
        ": 7",
    ),
    "clocks": (
        """void f(int *p) { clock_t t = clock(); time_t now = time(0);
            printf("%s%8ld ticks, sum %d, %g\\n", ctime(&now), clock() - t, 7, (double)clock()); }""",
        "sum 7",
    ),
    "junk characters": (
        'void f(int *p) { char s[2]; printf("%c%c\\n%d\\n%c\\n", s[0], s[1], 7, s[0]); }',
        "printed '7",
    ),
    "a full stack": ("int f(int *p) { char big[(8 << 20) - 160]; big[0] = 7; return big[0]; }", "before: 7"),
    "a struct with a pointer and padding": (
        "struct s { int *p; char c; int i; } f(int *p) { struct s x; x.p = p; x.c = 1; x.i = 7; return x; }",
        "before: (a pointer to byte 0 of argument 1, 1, 7)",
    ),
    "a file": (
        'void f(int *p) { FILE *o = fopen("out.txt", "w"); fprintf(o, "%p %d\\n", &p, 7); fclose(o); }',
        "of out.txt",
    ),
    "one bit of an address": ("void f(int *p) { int x; p[0] = (uintptr_t)&x >> 4 & 1; p[1] = 7; }", "byte 4"),
    "a jmp_buf": (
        "struct { jmp_buf b; int n; } s; void *f(int *p) { setjmp(s.b); s.n = 7; return &s; }",
        "byte 200 of @s is 7",
    ),
    "a NaN's payload": (
        "void f(int *p) { volatile float z = 0; *(float *)p = z / z; p[1] = 7; }",
        "byte 4 of argument 1",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_fault_does_not_hide_behind_what_is_unspecified(name):
    text, reason = PROGRAMS[name]
    module, array = c(text), bytearray(40)
    innocent = irnb.blame(module, "f", array, passes="O1")
    assert innocent.culprit is None and "nothing is to blame:" in innocent.reason
    found = irnb.blame(module, "f", array, passes=["promote", seven_to_eight])
    assert found.culprit == "seven_to_eight" and reason in found.reason


@irnb.function_pass
def forward_past_stores(func):
    stores = [instr for instr in func.instructions() if instr.opcode == "store"]
    for load in [instr for instr in func.instructions() if instr.opcode == "load"]:
        load.replace_with(stores[0].args[1])


ALIASED = """func @f(%p: ptr, %q: ptr) -> i32 {
entry:
  %r = ptradd %p, 4
  store %r, i32 1
  store %q, i32 2
  %x: i32 = load %r
  ret %x
}"""


def test_arrays_that_overlap_still_do_in_every_tool():
    module, array = irnb.parse(ALIASED), np.zeros(4, np.int32)
    found = irnb.blame(module, "f", array, array[1:], passes=forward_past_stores)
    assert "before: 2; after: 1" in found.reason and not array.any()
    assert irnb.blame(module, "f", array, array[2:], passes=forward_past_stores).culprit is None
    assert irnb.reduce(found).size() <= module.size()
    sent = pickle.loads(pickle.dumps(Invocation("f", (array, array[1:]))))
    assert sent.observe(module).outcome.value == 2


def test_compare_accepts_a_program_that_prints_its_time_and_still_checks_the_rest():
    module = c(PROGRAMS["clocks"][0])
    with ThreadPoolExecutor(1) as executor:
        pipelines = {"right": "O1", "wrong": [seven_to_eight]}
        right, wrong = irnb.compare(
            [(module, "f", None)], pipelines, "x86_64", executor=executor, progress=False
        ).rows
    assert right.error is None and "sum 8" in wrong.error


def test_no_target_is_blamed_for_its_abi():
    module, targets = c("int f(int x) { return (char)x < 0 ? 4 + 4 : 7; }"), ["x86_64", "aarch64"]
    assert irnb.blame(module, "f", 200, target=targets).culprit is None
    found = irnb.blame(module, "f", 200, passes=seven_to_eight, target=targets)
    assert (found.culprit, found.before.abi) == ("seven_to_eight", "aarch64")
    with ThreadPoolExecutor(1) as executor:
        assert not irnb.compare(
            [(module, "f", 200)], "O1", targets, executor=executor, progress=False
        ).failures


def test_fuzz_counts_only_what_the_users_passes_changed():
    idle = irnb.function_pass(lambda func: None)
    never = irnb.rule("never: rotl(x: i64, 12345) => x", force=True)
    with ThreadPoolExecutor(1) as executor:
        report = irnb.fuzz([never, "dce", idle], 2, size=20, executor=executor, progress=False)
    assert (report.changed, report.failures) == (0, [])


@pytest.mark.parametrize(
    ("samples", "after", "is_allowed"),
    [
        (["at 0x10: 7\n", "at 0x2f0: 7\n"], "at 0x999: 7\n", True),
        (["at 0x10: 7\n", "at 0x2f0: 7\n"], "at 0x999: 77\n", False),
        (["0x10\n", "0x20\n"], "0x30\nmore\n", False),
        (["[  1] a\n", "[100] a\n"], "[ -1.5e-07] a\n", True),
        (["a\n1\nb\n1\nz\n", "a\n2\n2\nb\n2\nz\n"], "a\nb\n3\n3\nz\n", True),
        (["a\n1\nb\n1\nz\n", "a\n2\n2\nb\n2\nz\n"], "a\nc\n3\n3\nz\n", False),
        (["nan\n"], "-nan\n", True),
        (["1\n"], "1", False),
    ],
)
def test_only_the_words_that_vary_are_unspecified(samples, after, is_allowed):
    first, *others = (Outcome(stdout=text) for text in samples)
    assert (first.contrast(Outcome(stdout=after), others) is None) == is_allowed


def test_a_nan_in_memory_may_become_another_but_no_number():
    first, *others = (Outcome(memory={"a": bytes.fromhex(each)}) for each in ("0000c07f", "ffffffff"))
    assert first.contrast(Outcome(memory={"a": bytes.fromhex("0100c0ff")}), others) is None
    assert first.contrast(Outcome(memory={"a": bytes(4)}), others) is not None


def test_files_are_compared_by_word_or_by_byte():
    first, *others = (Outcome(files={"log": b"at %d: 7\n" % n, "raw": bytes([n, 0, 7])}) for n in (1, 20))

    def contrast(**files):
        return first.contrast(Outcome(files=files), others)

    assert contrast(log=b"at 300: 7\n", raw=b"\3\0\7") is None
    assert "line 1 of log" in contrast(log=b"at 1: 8\n", raw=b"\1\0\7")[0]
    assert contrast(log=b"at 1: 7\n", raw=b"\1\0\10") == ("byte 2 of raw is 7", "byte 2 of raw is 8")
    assert contrast(log=b"at 1: 7\n") == ("left the file raw", "left no such file")


STRUCTS_WITH_POINTERS = """
void *calloc(__SIZE_TYPE__, __SIZE_TYPE__);
int g[4];
struct pair { int *p; int n; } pair(int n) { return (struct pair){g + n, n}; }
struct pair fresh(void) { return (struct pair){calloc(1, 4), 2}; }
struct span { char *from, *to; } span(char *s) { return (struct span){s, s + 1}; }
struct one { int *p; } one(void) { return (struct one){g}; }
struct large { int *p; int a[9]; } large(void) { return (struct large){g, {1}}; }
struct pair sized(void) { return (struct pair){g + sizeof(long) / 4, 0}; }
// run: pair(1)
// run: fresh()
// run: span("abc")
// run: one()
// run: large()
// run: sized()
"""


def test_a_returned_struct_with_pointers_differs_by_abi_only_if_its_fields_do():
    modules = {t: irnb.parse(STRUCTS_WITH_POINTERS, "c", target=t) for t in ("x86_64", "aarch64", "x86")}
    engines = {target: Engine(module, irnb.compile(module, target)) for target, module in modules.items()}
    differing = []
    for line in find_runs(make_source(STRUCTS_WITH_POINTERS)):
        for target, run in check_run(line, modules["x86_64"], engines, None).engines.items():
            assert not run.wrong and not run.is_unspecified, (line.text, target)
            differing += [(line.name, target)] if run.abi_difference else []
    assert differing == [("sized", "x86")]
