"""Every stated limit, each in a process with capped memory and time: python -m benchmarks.limits [WORD ...]

A case must end as it says: with a result, or with an `irnb.Error` that holds the given words.
WORDs choose the cases that have one of them in their name.
"""

import os
import resource
import sys
from collections.abc import Callable

import irnb
from irnb import gpu

MAX_SECONDS = 150  # of CPU
MAX_MEMORY = 4 << 30  # of address space, of which unicorn reserves over 1 GiB
MB = 1 << 20
MANY = 20_000
FINE = ""

READERS: dict[str, Callable[[str], object]] = {
    **{name: lambda text, name=name: irnb.parse(text, name) for name in ("ir", "sea", "llvm", "place", "c")},
    "rule": irnb.rule,
    "kernel": gpu.parse,
}
CASES: dict[str, tuple[str, Callable[[], object]]] = {}


def through(name: str, text: str) -> None:
    """Read it, and take it all the way to machine code."""
    found = READERS[name](text)
    if name == "kernel":
        gpu.parse(found.to_json())
        gpu.parse(str(found))
        gpu.audit(found)
        for emitter in (gpu.wgsl, gpu.spirv, gpu.ptx):
            emitter.emit_optimized(found)
        gpu.simulate(found, {"x": [1]})
        found = gpu.lower(found)
    if name != "rule":
        irnb.parse(str(found))
        irnb.dump(found, "llvm")
        irnb.compile(irnb.optimize(found))


def text_case(title: str, name: str, outcome: str, make: Callable[[], str]) -> None:
    CASES[f"{name}: {title}"] = outcome, lambda: through(name, make())


def lines(pattern: str, count: int = MANY) -> str:
    return "".join(pattern.format(n=n, next=n + 1) + "\n" for n in range(count))


def in_place(body: str) -> str:
    return f"fn f(x: i32) -> i32 {{ {body} }}"


def in_kernel(body: str) -> str:
    return f"kernel k(x: u32[]) workgroup(1) {{\n{body}\n}}"


NESTED: dict[tuple[str, str], Callable[[int], str]] = {
    ("ir", "arrays"): lambda n: f"global @g: {'[' * n}i8{'; 1]' * n} = {'[' * n}1{']' * n}",
    ("ir", "structs"): lambda n: (
        lines("struct S{n} {{ a: S{next} }}", n - 1)
        + f"struct S{n - 1} {{ a: i8 }}\nfunc @f(%p: ptr) -> S0 {{\n%v: S0 = load %p\nret %v\n}}"
    ),
    ("llvm", "arrays"): lambda n: f"@g = global {'[1 x ' * n}i8{']' * n} zeroinitializer",
    ("llvm", "structs"): lambda n: (
        lines("%S{n} = type {{ %S{next} }}", n - 1)
        + f"%S{n - 1} = type {{ i8 }}\n@g = global %S0 zeroinitializer"
    ),
    ("llvm", "constants"): lambda n: f"@g = global ptr {'getelementptr (i8, ptr ' * n}@g{', i64 1)' * n}",
    ("place", "brackets"): lambda n: in_place("(" * n + "x" + ")" * n),
    ("place", "ifs"): lambda n: in_place("if x > 0 {" * n + "x" + "} else { 1 }" * n),
    ("place", "loops"): lambda n: in_place("for i in 0..x {" * n + "print(i);" + "}" * n + "x"),
    ("place", "arrays"): lambda n: in_place(f"let a = {'[' * n}x{']' * n}; a{'[0]' * n}"),
    ("kernel", "brackets"): lambda n: in_kernel("x[0] = " + "(" * n + "1" + ")" * n),
    ("kernel", "ifs"): lambda n: in_kernel("if x[0] > 0 {" * n + "x[0] += 1" + "}" * n),
}
LONG: dict[tuple[str, str], Callable[[], str]] = {
    ("ir", "blocks"): lambda: (
        "func @f(%v0: i32) -> i32 {\n"
        + lines("b{n}:\n%v{next} = mul %v{n}, %v0\njmp b{next}")
        + f"b{MANY}:\nret %v{MANY}\n}}"
    ),
    ("ir", "calls"): lambda: (
        lines("func @f{n}() {{\ncall @f{next}()\nret\n}}", 5000) + "extern func @f5000()"
    ),
    ("sea", "nodes"): lambda: (
        '{ l_1 = START(l_2); int32_t v0 = PARAM(l_1, "x", 1);\n'
        + lines("int32_t v{next} = MUL(v{n}, v0);")
        + f"l_2 = RETURN(l_1, v{MANY}); }}"
    ),
    ("place", "sum"): lambda: in_place("x" + " * x + 1" * (MANY // 2)),
    ("place", "else ifs"): lambda: in_place(lines("if x == {n} {{ {next} }} else", 2000) + "{ 0 }"),
    ("kernel", "sum"): lambda: in_kernel("let v = x[0]; x[0] = v" + " * v + v" * 2000),
    ("c", "switch"): lambda: "int f(int x) { switch (x) {" + lines("case {n}: return x * {n};", 2000) + "} }",
}
MISTAKES: dict[str, Callable[[], str]] = {
    "ir": lambda: "func @f() {\n" + lines("%value{n} = add %valeu{n}, 1") + "ret\n}",
    "sea": lambda: (
        "{ l_1 = START(l_2);\n" + lines("int32_t value{n} = NEG(valeu{n});") + "l_2 = RETURN(l_1); }"
    ),
    "llvm": lambda: "define void @f() {\n" + lines("%value{n} = add i32 %valeu{n}, 1") + "ret void\n}",
    "place": lambda: in_place(lines("let value{n} = valeu{n};") + "x"),
    "kernel": lambda: in_kernel(lines("let value{n} = valeu{n}")),
    "rule": lambda: lines("plus{n}(x, 0) => x"),
}

for reader in READERS:
    text_case("33 MB", reader, "longer than 32 MB", lambda: " " * (33 * MB))
    text_case("31 MB of a spreadsheet", reader, ":1:", lambda: "12.5,7,Paris,(none)\n" * (31 * MB // 20))
    text_case("31 MB of one bracket", reader, ":1:", lambda: "(" * (31 * MB))
for (reader, kind), nest in NESTED.items():
    text_case(f"{kind} 195 deep", reader, FINE, lambda nest=nest: nest(195))
    text_case(f"{kind} 20,000 deep", reader, "200", lambda nest=nest: nest(MANY))
for (reader, kind), maker in LONG.items():
    text_case(f"thousands of {kind}", reader, FINE, maker)
for reader, maker in MISTAKES.items():
    text_case("20,000 mistakes", reader, "more", maker)
text_case("JSON 1,000,000 deep", "kernel", "deep", lambda: '{"a":' * 1_000_000)
text_case("a global of 1 GiB", "ir", FINE, lambda: "global @g: [i8; 1073741824] = zero")
text_case("a global of 1 GiB with data", "ir", FINE, lambda: "global @g: [i8; 1073741824] = [1]")
text_case("a global of 2 GiB", "ir", "GiB", lambda: "global @g: [i16; 1073741824] = zero")
text_case("locals of 2 GiB", "place", "GiB", lambda: in_place("let a = [0i16; 1073741824]; x"))
text_case("an array of 512 MB", "place", FINE, lambda: in_place("let a = [x; 134217728]; a[x]"))
COPY = "func @f(%p: ptr, %q: ptr) {{\n%v: [i8; {}] = load %p\nstore %q, %v\nret\n}}"
text_case("a register of 65,536 scalars", "ir", FINE, lambda: COPY.format(65536))
text_case("a register of 65,537 scalars", "ir", "65536", lambda: COPY.format(65537))
text_case("an initialized array of 400 MB", "c", FINE, lambda: "int a[100000000] = {1};")
text_case("an array of 100 million ones", "c", "clang", lambda: "int a[] = {[0 ... 99999999] = 1};")
text_case(
    "macros that double 40 times",
    "c",
    "clang",
    lambda: lines("#define M{n} M{next} M{next}", 40) + "#define M40 1,\nint a[] = {M0};",
)

PROGRAMS = {
    "an endless loop": ("budget|time limit", "int main() { for (volatile int i = 0;; i = 1); }"),
    "endless recursion": ("stack overflow", "int main() { volatile int i = main(); return i; }"),
    "endless output": ("bytes", 'int main() { for (;;) printf("%9999d", 1); }'),
    "one huge printf": ("bytes|memory", 'int main() { printf("%2000000000d", 1); }'),
    "filling the heap": (
        FINE,
        "int main() { char *p; while ((p = malloc(1 << 20))) memset(p, 1, 1 << 20); }",
    ),
    "small blocks without end": (
        "budget|time limit|",
        "int main() { void *volatile p; while ((p = malloc(1))); }",
    ),
    "a huge array on the stack": (
        "stack overflow",
        "int main() { volatile int n = 1 << 30; char a[n]; puts(a); }",
    ),
}
ENGINES = {"interp": {}, "x86_64": {"target": "x86_64"}, "native": {"native": True}}
for title, (outcome, program) in PROGRAMS.items():
    for engine, options in ENGINES.items():
        text = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n" + program
        CASES[f"run on {engine}: {title}"] = (
            outcome,
            lambda text=text, options=options: irnb.run(irnb.parse(text, "c"), **options),
        )
CASES["simulate: an endless loop"] = (
    "budget",
    lambda: gpu.simulate(gpu.parse(in_kernel("for i in 0..4000000000 { x[0] += i }")), {"x": [1]}),
)
CASES["simulate: a billion workgroups"] = (
    "budget|at most",
    lambda: gpu.simulate(gpu.parse(in_kernel("x[0] = 1")), {"x": [1]}, (65535, 16384)),
)
CASES["simulate: a buffer of 2 GB"] = (
    "max_memory",
    lambda: gpu.simulate(gpu.parse("kernel k(x: u32[500000000]) { x[0] = 1 }"), {}),
)
CASES["prove: a wide division"] = FINE, lambda: irnb.rule("sub(x, mul(sdiv(x, y), y)) => srem(x, y)")


def attempt(outcome: str, action: Callable[[], object]) -> bool:
    try:
        action()
    except irnb.Error as error:
        print(str(error).split("\n")[0][:90], end="")
        return bool(outcome) and any(words in str(error) for words in outcome.split("|"))
    except (Exception, MemoryError) as error:  # noqa: BLE001
        print(repr(error)[:90], end="")
        return False
    return FINE in outcome.split("|")


def main() -> int:
    failed = 0
    for name, (outcome, action) in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        print(f"{name}: ", end="", flush=True)
        if (child := os.fork()) == 0:
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
            resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))
            sys.setrecursionlimit(900)  # as deep in a notebook
            held = attempt(outcome, action)
            sys.stdout.flush()
            os._exit(not held)
        _, status, usage = os.wait4(child, 0)
        failed += status != 0
        cost = f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss >> 10} MB"
        print(f" [{cost}]{' FAILED' * (status != 0)}", flush=True)
    return bool(failed)


if __name__ == "__main__":
    raise SystemExit(main())
