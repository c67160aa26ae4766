"""clang -O2 as the consumer of the LLVM text that we write. gcc links its code, which then runs."""

import subprocess
import tempfile
from pathlib import Path

import irnb
from irnb.ir.types import F32, F64, I1, VOID
from irnb.ir.values import const, const_bits
from tests.codegen.linking import execute, gcc
from tests.support import tool

TRIPLES = {"x86_64": "x86_64", "aarch64": "aarch64", "x86": "i686"}
DRIVER = """#include <stdio.h>
#include <stdlib.h>
typedef union { unsigned long long bits; double f64; float f32; long long whole; int word; } Value;
%s
int __wrap_main(int argc, char **argv) {
  Value result = {0};
  switch (atoi(argv[1])) { %s }
  printf("\\n%%llu", result.bits);
  return 0;
}
"""


def build(module, target, folder, *sources):
    """The path of the program, linked with any further `sources` in `folder`."""
    text = irnb.dump(module, "llvm").replace("icmp samesign ", "icmp ")  # a flag from after clang 19
    (folder / "ours.ll").write_text(text, encoding="utf-8")
    command = [tool("clang-19", "clang"), f"--target={TRIPLES[target]}-unknown-linux-gnu", "-O2", "-fPIE"]
    done = subprocess.run(
        [*command, "-c", "ours.ll"], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    gcc(target, "ours.o", *sources, "-lm", "-o", "program", cwd=folder)
    return folder / "program"


def printed(module, target, *argv):
    with tempfile.TemporaryDirectory() as folder:
        return execute(target, build(module, target, Path(folder)), *argv)


def called(module, target, calls):
    """The value and output of each call, a name and numbers, made in a process of its own."""
    declarations, cases = [], []
    for number, (name, args) in enumerate(calls):
        signature = module[name].signature
        types = [param.type for param in signature.params]
        result = "void" if signature.result is VOID else _c_type(signature.result)
        symbol = "__real_main" if name == "main" else name
        declarations.append(f'{result} f{number}({", ".join(map(_c_type, types))}) __asm__("{symbol}");')
        values = (f"(Value){{{const(t, a).bits}ULL}}.{_member(t)}" for t, a in zip(types, args, strict=True))
        keep = "" if signature.result is VOID else f"result.{_member(signature.result)} = "
        cases.append(f"case {number}: {keep}f{number}({', '.join(values)}); break;")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "driver.c").write_text(DRIVER % ("\n".join(declarations), "\n".join(cases)))
        program = build(module, target, Path(folder), "driver.c", "-Wl,--wrap=main")
        outcomes = []
        for number, (name, _) in enumerate(calls):
            output, _, bits = execute(target, program, str(number)).rpartition("\n")
            type_ = module[name].signature.result
            value = None if type_ is VOID else const_bits(type_, int(bits)).value
            outcomes.append((bool(value) if type_ is I1 else value, output))
        return outcomes


def _member(type_):
    return {F32: "f32", F64: "f64"}.get(type_, "word" if 0 < type_.bits <= 32 else "whole")


def _c_type(type_):
    return {"f32": "float", "f64": "double", "word": "int", "whole": "long long"}[_member(type_)]
