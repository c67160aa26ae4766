"""Our code calls, and is called by, code that gcc compiled."""

import random
import subprocess

import pytest

import irnb
from irnb.runtime.engines import host_target
from tests.codegen.linking import execute, gcc, link_and_run
from tests.support import tool

SCALARS = ["_Bool", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long"]
SCALARS += ["float", "double"]
STRUCTS = {
    "Tiny": ["signed char"] * 3,
    "Words": ["long", "int"],
    "Floats": ["float"] * 2,
    "Three": ["float"] * 3,
    "Mixed": ["double", "short"],
    "Shared": ["int", "float", "float"],
    "Doubles": ["double"] * 4,
    "Huge": ["double", "int", "signed char"] * 11,
    "Large": ["long", "unsigned char", "double", "int"],
    "Words16": ["long", "long"],
    "Doubles16": ["double"] * 2,
    "Floats16": ["float"] * 4,
    "Mixed16": ["int", "double"],
    "Doubles32": ["double"] * 4,
    "Words32": ["long"] * 3,
    "Line64": ["short", "double"],
}
ALIGNED = {name: int(name[-2:]) for name in STRUCTS if name[-2:].isdigit()}
PROMOTED = {"float": "double"} | dict.fromkeys(SCALARS[:5], "int")  # by `...`
FUNCTIONS, ARGUMENTS = 12, 12


def literal(type_, rng):
    if type_ in STRUCTS:
        return f"({type_}){{{', '.join(literal(field, rng) for field in STRUCTS[type_])}}}"
    if type_ == "__int128":
        return f"((__int128){rng.getrandbits(60)} << 64 | {rng.getrandbits(60)})"
    number = rng.randrange(-(10**5), 10**5) / 8 if type_ in ("float", "double") else -rng.getrandbits(62)
    return f"({type_}){number}"


def shown(type_, name):
    if type_ in STRUCTS:
        return "".join(shown(field, f"{name}.f{n}") for n, field in enumerate(STRUCTS[type_]))
    if type_ == "__int128":
        return shown("long", f"({name} >> 64)") + shown("long", name)
    return (
        f'printf("%g ", {name});' if type_ in ("float", "double") else f'printf("%lld ", (long long){name});'
    )


def two_sides(seed, widest="__int128"):
    """A library and a program. Each has the same functions, and calls the other's."""
    rng = random.Random(seed)
    header = "#include <stdarg.h>\n#include <stdio.h>\n" + "".join(
        f"typedef struct {{ _Alignas({ALIGNED.get(name, 0)}) "
        f"{' '.join(f'{field} f{n};' for n, field in enumerate(fields))} }} {name};\n"
        for name, fields in STRUCTS.items()
    )
    library, program, main = header, header, ""
    for k in range(FUNCTIONS):
        result, *types = rng.choices([*SCALARS, widest, *STRUCTS], k=1 + ARGUMENTS)
        params, body = ", ".join(f"{type_} a{n}" for n, type_ in enumerate(types)), ""
        if k % 3 == 2:  # only the first argument is named
            types = ["int", *(PROMOTED.get(type_, type_) for type_ in types[1:])]
            params, body = "int a0, ...", "va_list list; va_start(list, a0);"
            body += "".join(f"{type_} a{n} = va_arg(list, {type_});" for n, type_ in enumerate(types) if n)
        body += "".join(shown(type_, f"a{n}") for n, type_ in enumerate(types))
        body += f"return {literal(result, rng)};"
        args = ", ".join(literal(type_, rng) for type_ in types)
        caller = f'({result} (*f)({params})) {{ {result} r = f({args}); {shown(result, "r")} puts(""); }}\n'
        library += f"{result} theirs{k}({params}) {{ {body} }}\nvoid they_call{k}{caller}"
        program += f"{result} theirs{k}({params});\nvoid they_call{k}({result} (*)({params}));\n"
        program += f"static {result} ours{k}({params}) {{ {body} }}\nstatic void we_call{k}{caller}"
        main += f"we_call{k}(theirs{k}); they_call{k}(ours{k});\n"
    return library, f"{program}int main(void) {{ {main} return 0; }}\n"


@pytest.mark.parametrize("seed", range(3))
def test_twelve_mixed_arguments_both_ways(seed, tmp_path):
    library, program, shared = tmp_path / "library.c", tmp_path / "program.c", tmp_path / "library.so"
    for path, text in zip((library, program), two_sides(seed), strict=True):
        path.write_text(text)
    subprocess.run([tool("gcc"), "-O2", "-shared", "-fPIC", library, "-o", shared], check=True)
    subprocess.run([tool("gcc"), program, shared, "-o", tmp_path / "reference"], check=True)
    expected = subprocess.run([tmp_path / "reference"], capture_output=True, text=True, check=True).stdout
    assert expected.count("\n") == 2 * FUNCTIONS
    module = irnb.load(program, target=host_target())
    for pipeline in ("O0", "O2"):
        result = irnb.run(irnb.optimize(module, pipeline), "main", argv=[], native=True, libraries=[shared])
        assert result.stdout == expected, pipeline


@pytest.mark.parametrize(("target", "widest"), [("x86", "long long"), ("aarch64", "__int128")])
@pytest.mark.parametrize("seed", range(2))
def test_twelve_mixed_arguments_both_ways_in_an_object_file(target, widest, seed, tmp_path):
    for name, text in zip(("library.c", "program.c"), two_sides(seed, widest), strict=True):
        (tmp_path / name).write_text(text)
    gcc(target, "-O2", "-Wno-psabi", "-c", "library.c", cwd=tmp_path)
    gcc(target, "-Wno-psabi", "program.c", "library.o", "-o", "reference", cwd=tmp_path)
    expected = execute(target, tmp_path / "reference")
    assert expected.count("\n") == 2 * FUNCTIONS
    module = irnb.optimize(irnb.load(tmp_path / "program.c", target=target), ("O0", "O2")[seed])
    assert link_and_run(module, target, tmp_path, "library.o", "-pie") == expected
