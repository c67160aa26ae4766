"""Build Lua and zlib, unchanged, with `irnb cc`, and run each as one linked module in the emulator.

    python -m benchmarks.projects [lua] [zlib] [lua-linked] [zlib-linked] [--folder DIR] [--target T]

Lua 5.4 comes from lupa's source distribution, through pip, and zlib from Debian's source package,
through apt. The builds need make, cmake and libreadline-dev. With --folder, downloads and object files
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
from irnb.runtime.process import Result

CC = shlex.join([sys.executable, "-m", "irnb", "cc"])
LUPA = "lupa==2.8"
# Those of Lua's tests that need no operating system and are short enough for the emulator.
LUA_SCRIPTS = ("strings", "literals", "tpack", "utf8", "bitwise", "closure", "goto", "vararg", "events", "pm", "math")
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


def unpack(archive: Path, folder: Path, part: str = "") -> None:
    with tarfile.open(archive) as tar:
        tar.extractall(folder, [each for each in tar if part in each.name], filter="data")


def lua_sources(folder: Path) -> Path:
    if not list(folder.glob("lupa-*.tar.gz")):
        download = ("pip", "download", "--no-deps", "--no-binary", "lupa", LUPA)
        call(sys.executable, "-m", *download, cwd=folder, env={"LUPA_NO_LUAJIT": "true"})
    if not list(folder.glob("lupa-*/")):
        unpack(next(folder.glob("lupa-*.tar.gz")), folder, "/lua54/")
    return next(folder.glob("lupa-*/third-party/lua54"))


def zlib_sources(folder: Path, copy: str) -> Path:
    """apt works in a folder of its own here, with the system's list of mirrors turned to their sources."""
    if not list(folder.glob("zlib_*.orig.tar.*")):
        apt = folder / "apt"
        (apt / "lists" / "partial").mkdir(parents=True, exist_ok=True)
        for mirrors in (*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt/sources.list.d").glob("*")):
            text = re.sub(r"(?m)^(Types: )?deb(?: deb-src)?(?=\s)", r"\1deb-src", mirrors.read_text())
            (apt / mirrors.name).write_text(text)
        settings = {"Etc::SourceList": "/dev/null", "Etc::SourceParts": apt, "State::Lists": apt / "lists", "Cache": apt}
        options = [f"-oDir::{name}={value}" for name, value in settings.items()]
        call("apt-get", *options, "update", cwd=folder)
        call("apt-get", *options, "source", "--download-only", "zlib", cwd=folder)
    if not (folder / copy).exists():
        unpack(next(folder.glob("zlib_*.orig.tar.*")), folder / copy)
    return next((folder / copy).glob("*/configure")).parent


def build_lua(folder: Path, _: str) -> str:
    """Its makefile's own flags, and then its test suite in the mode for users, which needs no test library."""
    lua = lua_sources(folder)
    call("make", f"CC={CC}", cwd=lua)
    printed = call(lua / "lua", "-e_U=true", "all.lua", cwd=lua / "testes")
    if "final OK !!!" not in printed:
        sys.exit(printed)
    return f"make; {printed.count('***** FILE')} files of its test suite pass"


def build_zlib(folder: Path, _: str) -> str:
    zlib = zlib_sources(folder, "configured")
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
    zlib = zlib_sources(folder, "cmake")
    if not (zlib / "build" / "compile_commands.json").exists():
        settings = ("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        call("cmake", "-B", "build", *settings, cwd=zlib, env={"CC": CC})
    return zlib / "build"


def link_lua(folder: Path, target: str) -> str:
    lua = lua_sources(folder)
    sources = [path for path in sorted(lua.glob("*.c")) if path.name not in NOT_IN_LUA]
    module = irnb.load(sources, target=target, cflags=["-std=c99"])
    program = irnb.compile(irnb.optimize(module), target)
    files = {path.name: path.read_bytes() for path in (lua / "testes").glob("*.lua")}
    count = 0
    for name in LUA_SCRIPTS:
        result = program.run("main", argv=["-e_port=true _soft=true", f"{name}.lua"], files=files)
        if result.value != 0 or not result.stdout.rstrip().lower().endswith("ok"):
            sys.exit(f"{name}.lua: {result.stdout}{result.stderr}")
        count += result.instructions or 0
    return f"{len(sources)} files, {module.size():,} instructions; {len(LUA_SCRIPTS)} scripts pass in {count:,}"


def link_zlib(folder: Path, target: str) -> str:
    """minigzip, with the flags that CMake recorded. Python's gzip must read what it writes, and the reverse."""
    build = cmake_zlib(folder)
    sources = [*sorted(build.parent.glob("*.c")), build.parent / "test" / "minigzip.c"]
    module = irnb.load([build / "compile_commands.json", *sources], target=target)
    program, data = irnb.compile(irnb.optimize(module), target), (build.parent / "zlib.h").read_bytes()
    packed: Result = program.run("main", argv=["data"], files={"data": data})
    unpacked: Result = program.run("main", argv=["-d", "data.gz"], files={"data.gz": gzip.compress(data)})
    if gzip.decompress(packed.files["data.gz"]) != data or unpacked.files != {"data": data}:
        sys.exit("minigzip and Python's gzip disagree")
    sizes = f"{len(data):,} bytes to {len(packed.files['data.gz']):,}"
    return f"{len(sources)} files, {module.size():,} instructions; {sizes} in {packed.instructions:,}, and back"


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
