"""The code that place programs become: addresses, checks, and the layout of bitfields."""

import random
import re
import subprocess

import pytest

import irnb
from tests.frontend.llvm_jit import Jit
from tests.frontend.place.agreement import ARGUMENTS, lowerings
from tests.frontend.place.generator import Outcome, Program
from tests.support import ENGINES, opcodes, run_everywhere, tool

STRUCTS = """
struct P { tag: u8, x: i32 }
struct S { n: i64, ps: [P; 8], xs: [i32; 8] }
"""


def computation(text, level, target):
    """The instructions of a function `f`, less its checks and its return."""
    asm = irnb.compile(irnb.optimize(irnb.parse(text, "place"), level), target).asm
    lines = [" ".join(line.split()) for line in asm.split("\n") if line.startswith((" ", "\t"))]
    return "; ".join(line for line in lines if not re.match(r"\.|cmp|j|b\.|ret|ud2|brk", line))


@pytest.mark.parametrize("level", ["O0", "O2"])
@pytest.mark.parametrize(
    ("function", "x86_64", "aarch64"),
    [
        ("(borrow s: S) -> i32 { s.ps[3].x }", r"mov eax, dword ptr \[rdi \+ 36\]", r"ldr w0, \[x0, #36\]"),
        (
            "(borrow a: [i32; 8], i: u64) -> i32 { a[i] }",
            r"mov eax, dword ptr \[rdi \+ rsi\*4\]",
            r"ldr w0, \[x0, x1, lsl #2\]",
        ),
        (
            "(borrow s: S, i: u64) -> i32 { s.ps[1..8][i].x }",
            r"mov eax, dword ptr \[rdi \+ rsi\*8 \+ 20\]",
            r"add (x\d+), x0, x1, lsl #3; ldr w0, \[\1, #20\]",
        ),
        (
            "(s: *S, i: u64, v: i32) { (*s).xs[i] = v; }",
            r"mov dword ptr \[rdi \+ rsi\*4 \+ 72\], edx",
            r"add (x\d+), x0, x1, lsl #2; str w2, \[\1, #72\]",
        ),
    ],
    ids=["constant", "indexed", "chain", "pointer"],
)
def test_a_chain_of_projections_is_one_address(function, x86_64, aarch64, level):
    for target, pattern in (("x86_64", x86_64), ("aarch64", aarch64)):
        assert re.fullmatch(pattern, computation(f"{STRUCTS} fn f{function}", level, target))


def test_a_computed_base_is_spilled_to_a_temporary():
    module = irnb.parse("fn make() -> [i32; 2] { [1, 2] } fn f(i: i32) -> i32 { make()[i] }", "place")
    assert "place_read $tmp[%i]" in str(module["f"])


SUM = """fn sum(a: [i32; 8], n: {n}) -> i32 {{
    let mut s = 0;
    {before} {{ for i in 0..{end} {{ s += a[i]; }} }}
    s
}}"""


@pytest.mark.parametrize(
    ("n", "before", "end", "total"),
    [
        ("i32", "", "8", 36),
        ("i32", "if n <= 8", "n", 15),
        ("u8", "if n <= 8", "n", 15),
        ("u64", "if n < 9", "n", 15),
    ],
)
def test_checks_that_cannot_fail_are_gone_at_o2(n, before, end, total):
    module = irnb.parse(SUM.format(n=n, before=before, end=end), "place")
    optimized = irnb.optimize(module, "O2")
    assert "trap" in opcodes(module["sum"])
    assert "trap" not in opcodes(optimized["sum"])
    assert {result.value for result in run_everywhere(optimized, "sum", [*range(1, 9)], 5).values()} == {
        total
    }


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("before", "end"), [("", "9"), ("if n <= 9", "n")])
def test_a_check_that_can_fail_stays(before, end, engine):
    optimized = irnb.optimize(irnb.parse(SUM.format(n="i32", before=before, end=end), "place"), "O2")
    with pytest.raises(irnb.Trap, match=r"index out of range for \[i32; 8\] on line 3"):
        irnb.run(optimized, "sum", [*range(8)], 9, target=engine)


FRESH = """
struct S { before: u8 : 2, flag: u8 : 3, after: u8 : 3 }
fn fields(x: u8) -> [u8; 3] { let mut s: S; s.flag = x; [s.before, s.flag, s.after] }
"""


def test_writing_one_bitfield_leaves_its_neighbours_poison():
    module = irnb.parse(FRESH, "place")
    assert {"bitinsert", "bitextract"} <= set(opcodes(module["fields"]))
    assert irnb.run(module, "fields", 5).value == (irnb.POISON, 5, irnb.POISON)
    for level in ("O0", "O1", "O2"):
        results = run_everywhere(irnb.optimize(module, level), "fields", 5)
        assert {result.value[1] for result in results.values()} == {5}


def test_bitfields_lie_where_gcc_puts_them_under_ms_struct(tmp_path):
    """Both set each field to -2 in a struct of zeros, and the bytes must be the same."""
    rng, place, c = random.Random(1), "", ""
    for n in range(12):
        kinds = rng.choices([8, 16, 32, 64], k=2)
        fields = [
            (f"f{k}", bits := rng.choice(kinds), rng.choice([None, *rng.sample(range(2, bits + 1), 4)]))
            for k in range(7)
        ]
        widths = [f" : {width}" if width else "" for _, _, width in fields]
        listed = ", ".join(f"{f}: i{bits}{w}" for (f, bits, _), w in zip(fields, widths, strict=True))
        place += f"struct S{n} {{ {listed} }}\n"
        place += f"fn set{n}(inout s: S{n}) {{ {' '.join(f's.{f} = -2;' for f, _, _ in fields)} }}\n"
        members = " ".join(f"int{bits}_t {f}{w};" for (f, bits, _), w in zip(fields, widths, strict=True))
        c += f"{{ static struct __attribute__((ms_struct)) {{ {members} }} s;"
        c += "".join(f"s.{f} = -2;" for f, _, _ in fields) + "show(&s, sizeof s); }\n"
    show = 'void show(void *p, int n) { for (uint8_t *b = p; n--;) printf("%02x", *b++); puts(""); }'
    (tmp_path / "a.c").write_text(f"#include <stdint.h>\n#include <stdio.h>\n{show}\nint main() {{ {c} }}")
    subprocess.run([tool("gcc"), "a.c"], cwd=tmp_path, check=True)
    wanted = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True, check=True).stdout.split()
    module = irnb.parse(place, "place")
    found = [bytearray(module.layout.size(module.structs[f"S{n}"])) for n in range(12)]
    for n, memory in enumerate(found):
        irnb.run(module, f"set{n}", memory)
    assert [memory.hex() for memory in found] == wanted


@pytest.mark.parametrize("seed", range(4))
def test_llvm_runs_the_export_of_each_lowering_as_the_model_does(seed, capfd):
    program = Program(seed)
    args = next(args for args in ARGUMENTS if not program.run(*args).trap)
    for module in lowerings(program.text).values():
        value = Jit(irnb.dump(module, "llvm"), optimize=True).call(module["main"], *args)
        assert Outcome(capfd.readouterr().out, value) == program.run(*args)
