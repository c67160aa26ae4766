"""`irnb doctor`: what works on this host, and how to get the rest. Each answer comes from trying."""

from __future__ import annotations

import argparse
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import metadata

import irnb
from irnb.cli.compiling import write
from irnb.ir.module import Module
from irnb.support.diagnostics import Error
from irnb.support.registry import DEFAULT_TARGET

_PROGRAM = "extern func @abs(i32) -> i32\nfunc @f(%x: i32) -> i32 {\n%y = call @abs(%x)\nret %y\n}"
_C_PROGRAM = "#include <stdlib.h>\nint f(int x) { return abs(x); }"


@dataclass(frozen=True, slots=True)
class _Check:
    """`attempt` says what it found, or raises. One that `is_basic` works in any sound installation."""

    name: str
    attempt: Callable[[], str]
    is_basic: bool = False


def doctor(_: argparse.Namespace) -> int:
    host = f"{platform.system()} {platform.machine()}"
    write(f"irnb {irnb.__version__} with Python {platform.python_version()} on {host}\n\n")
    is_sound = True
    for check in _checks():
        try:
            verdict, details = "yes", check.attempt()
        except Exception as problem:  # noqa: BLE001 - a broken library may raise anything
            verdict, details = "NO" if check.is_basic else "no", _explain(problem)
            is_sound &= not check.is_basic
        write(f"{verdict:4} {check.name:19} {details}".rstrip().replace("\n", "\n" + " " * 25) + "\n")
        sys.stdout.flush()
    return 0 if is_sound else 1


def _checks() -> Iterator[_Check]:
    from irnb.codegen.target import TARGET_NAMES

    yield _Check("interpreter", _interpreter, True)
    yield _Check("assembler", _assembler, True)
    for target in TARGET_NAMES:
        yield _Check(f"emulated {target}", partial(_emulator, target), True)
    yield _Check("disassembler", _disassembler, True)
    yield _Check("prover", _prover, True)
    yield _Check("graph layout", _layout, True)
    yield _Check("native code", _native)
    yield _Check("C", _c)
    yield _Check("JupyterLab", partial(_package, "jupyterlab"))
    yield _Check("irnb kernel", _kernel)
    yield _Check("GPU shaders", _gpu)
    yield _Check("PTX assembler", _ptxas)
    yield _Check("linking objects", partial(_linux_tool, "gcc", "gcc"))
    yield _Check("GDB", partial(_linux_tool, "gdb", "gdb"))
    yield _Check("perf", partial(_linux_tool, "perf", "linux-perf"))


def _explain(problem: Exception) -> str:
    if isinstance(problem, Error):
        first = problem.diagnostics[0]
        return first.message + (f"\n{first.hint}" if first.hint else "")
    return f"{type(problem).__name__}: {problem}\ninstall irnb again, in a fresh environment"


def _try(module: Module, target: str | None = None, native: bool = False) -> None:
    if (value := irnb.run(irnb.optimize(module), "f", -42, target=target, native=native).value) != 42:
        raise Error(f"a test program gave {value}, not 42")


def _package(name: str) -> str:
    try:
        return f"{name} {metadata.version(name)}"
    except metadata.PackageNotFoundError:
        raise Error(f"{name} is not installed", hint=f"run pip install {name}") from None


def _interpreter() -> str:
    _try(irnb.parse(_PROGRAM))
    return ""


def _assembler() -> str:
    from irnb.codegen.emit.encoder import Keystone, encoder_for

    encoder = encoder_for(DEFAULT_TARGET)
    encoder.encode(["ret"])
    return _package("keystone-engine") if isinstance(encoder, Keystone) else _clang()


def _clang() -> str:
    from irnb.frontend.clang import bundled_folder, clang_on_path

    return f"the clang of {_package('ziglang')}" if bundled_folder() else str(clang_on_path())


def _emulator(target: str) -> str:
    _try(irnb.parse(_PROGRAM), target)
    return _package("unicorn")


def _disassembler() -> str:
    irnb.compile(irnb.parse(_PROGRAM))._disassembly()
    return _package("capstone")


def _prover() -> str:
    import z3

    x = z3.BitVec("x", 8)
    if z3.Solver().check(x + x != x << 1) != z3.unsat:
        raise Error("Z3 did not prove a simple identity")
    return _package("z3-solver")


def _layout() -> str:
    try:
        import pygraphviz
    except ImportError as error:
        if ".so" not in str(error):
            raise
        hint = "on Debian, run apt install libglib2.0-0 libxrender1 libxext6 libexpat1"
        raise Error(f"Graphviz needs a library of the system: {error}", hint=hint) from None
    pygraphviz.AGraph("digraph { a -> b }").layout("dot")
    return _package("pygraphviz")


def _native() -> str:
    _try(irnb.parse(_PROGRAM), native=True)
    return "for --native, native=True and executable.function"


def _c() -> str:
    from irnb.codegen.target import TARGET_NAMES

    for target in TARGET_NAMES:
        _try(irnb.parse(_C_PROGRAM, "c", target=target), "interp")
    return _clang()


def _kernel() -> str:
    from jupyter_client.kernelspec import KernelSpecManager

    if (folder := KernelSpecManager().find_kernel_specs().get("irnb")) is None:
        raise Error(
            "Jupyter does not list it", hint="install irnb with pip, or run %load_ext irnb in any kernel"
        )
    return folder


def _gpu() -> str:
    from irnb.gpu.device import DEVICE

    return DEVICE.adapter


def _ptxas() -> str:
    from irnb.gpu.emitters import ptxas

    if (found := ptxas.find()) is None:
        if sys.platform == "darwin":
            hint = "NVIDIA makes none for macOS"
        else:
            hint = "run pip install nvidia-cuda-nvcc-cu12"
        raise Error("ptxas is not installed", hint=hint)
    return found


def _linux_tool(name: str, package: str) -> str:
    if platform.system() != "Linux":
        raise Error("this needs Linux")
    if (found := shutil.which(name)) is None:
        raise Error(f"{name} is not on PATH", hint=f"on Debian, run apt install {package}")
    return found
