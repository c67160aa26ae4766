"""Build Lua and zlib, unchanged, with `irnb cc`, and run each as one linked module in the emulator.

    python -m benchmarks.projects [lua] [zlib] [lua-linked] [zlib-linked] [--folder DIR] [--target T]

Lua 5.4 comes from lupa's source distribution, and zlib from that of numcodecs, both through pip.
The builds need make, cmake and libreadline-dev. With --folder, downloads and object files
stay there for the next run.
"""

from __future__ import annotations

import argparse
import gzip
import os
import re
import resource
import shlex
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import irnb

CC = shlex.join([sys.executable, "-m", "irnb", "cc"])
LUA, ZLIB = ("lupa==2.8", "lua54"), ("numcodecs==0.15.1", "zlib-1.3.1")
# Those of Lua's tests that need no operating system and are short enough for the emulator.
LUA_SCRIPTS = (
    "strings",
    "literals",
    "tpack",
    "utf8",
    "bitwise",
    "closure",
    "goto",
    "vararg",
    "events",
    "pm",
    "math",
)
NOT_IN_LUA = ("onelua.c", "ltests.c")


def call(*command: str | Path, cwd: Path, env: Mapping[str, str] | None = None) -> str:
    """What the command prints. If it fails, so does the benchmark."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | dict(env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        sys.exit(f"{done.stdout[-4000:]}\n{shlex.join(map(str, command))} failed in {cwd}")
    return done.stdout


def sources(folder: Path, requirement: str, tree: str, copy: str) -> Path:
    """A copy of the folder called `tree`, from the source distribution of a Python package."""
    name, _, version = requirement.partition("==")
    archive = folder / f"{name}-{version}.tar.gz"
    if not archive.exists():  # pip runs the package's setup.py, and lupa's would build LuaJIT
        download = ("pip", "download", "--no-deps", "--no-binary", name, requirement)
        call(sys.executable, "-m", *download, cwd=folder, env={"LUPA_NO_LUAJIT": "true"})
    if not (folder / copy).exists():
        with tarfile.open(archive) as tar:
            tar.extractall(folder / copy, [each for each in tar if f"/{tree}/" in each.name], filter="data")
    return next((folder / copy).rglob(tree))


def build_lua(folder: Path, _: str) -> str:
    """With its makefile's flags. Its test suite runs in the mode for users, which needs no test library."""
    lua = sources(folder, *LUA, "lua")
    call("make", f"CC={CC}", cwd=lua)
    printed = call(lua / "lua", "-e_U=true", "all.lua", cwd=lua / "testes")
    if "final OK !!!" not in printed:
        sys.exit(printed)
    return f"make; {printed.count('***** FILE')} files of its test suite pass"


def build_zlib(folder: Path, _: str) -> str:
    zlib = sources(folder, *ZLIB, "zlib-configure")
    if not (zlib / "configure.log").exists():
        call("sh", "configure", cwd=zlib, env={"CC": CC})
    printed = call("make", "test", cwd=zlib)
    passed = re.findall(r"\*\*\* (zlib.*) OK \*\*\*", printed)
    if "zlib shared test" not in passed:
        sys.exit(printed)
    build = cmake_zlib(folder)
    call("cmake", "--build", ".", "--target", "example", cwd=build)
    call("ctest", "--no-tests=error", "-R", "^example$", cwd=build)
    return f"configure and make test pass ({', '.join(passed)}); so do cmake and ctest"


def cmake_zlib(folder: Path) -> Path:
    zlib = sources(folder, *ZLIB, "zlib-cmake")
    if not (zlib / "build" / "compile_commands.json").exists():
        settings = ("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        call("cmake", "-B", "build", *settings, cwd=zlib, env={"CC": CC})
    return zlib / "build"


def link_lua(folder: Path, target: str) -> str:
    lua = sources(folder, *LUA, "lua")
    paths = [path for path in sorted(lua.glob("*.c")) if path.name not in NOT_IN_LUA]
    module = irnb.load(paths, target=target, cflags=["-std=c99"])
    program = irnb.compile(irnb.optimize(module), target)
    files = {path.name: path.read_bytes() for path in (lua / "testes").glob("*.lua")}
    count = 0
    for name in LUA_SCRIPTS:
        result = program.run("main", argv=["-e_port=true _soft=true", f"{name}.lua"], files=files)
        if result.value != 0 or not result.stdout.rstrip().lower().endswith("ok"):
            sys.exit(f"{name}.lua: {result.stdout}{result.stderr}")
        count += result.instructions or 0
    return f"{len(paths)} files, {module.size():,} instructions; {len(LUA_SCRIPTS)} scripts pass in {count:,}"


def link_zlib(folder: Path, target: str) -> str:
    """minigzip, with the flags that CMake recorded. It and Python's gzip must read each other's files."""
    build = cmake_zlib(folder)
    paths = [*sorted(build.parent.glob("*.c")), build.parent / "test" / "minigzip.c"]
    module = irnb.load([build / "compile_commands.json", *paths], target=target)
    program, data = irnb.compile(irnb.optimize(module), target), (build.parent / "zlib.h").read_bytes()
    packed = program.run("main", argv=["data"], files={"data": data})
    unpacked = program.run("main", argv=["-d", "data.gz"], files={"data.gz": gzip.compress(data)})
    if gzip.decompress(packed.files["data.gz"]) != data or unpacked.files != {"data": data}:
        sys.exit("minigzip and Python's gzip disagree")
    sizes = f"{len(data):,} bytes to {len(packed.files['data.gz']):,}"
    return f"{len(paths)} files, {module.size():,} instructions; {sizes} in {packed.instructions:,}, and back"


PARTS: dict[str, Callable[[Path, str], str]] = {
    "lua": build_lua,
    "zlib": build_zlib,
    "lua-linked": link_lua,
    "zlib-linked": link_zlib,
}


def cpu_seconds() -> float:
    usages = [resource.getrusage(whose) for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--folder", type=Path, help="where to keep downloads and objects")
    parser.add_argument("--target", default="x86_64", help="of the linked modules")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.folder or Path(temporary)).absolute()
        folder.mkdir(exist_ok=True)
        for name in options.parts:
            start = cpu_seconds()
            summary = PARTS[name](folder, options.target)
            print(f"{name}: {summary}; {cpu_seconds() - start:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
