"""The three ways to run a program: interpreted, emulated, or natively."""

from __future__ import annotations

import os
import platform
import posixpath
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePath, PurePosixPath
from typing import TYPE_CHECKING, Protocol

from irnb.ir.module import Module
from irnb.runtime.externs import check_externs
from irnb.runtime.folder import Folder
from irnb.runtime.process import Limits, Process, World
from irnb.support.diagnostics import Error
from irnb.support.names import decode, encode
from irnb.support.registry import DEFAULT_TARGET, PACKAGES
from irnb.support.registry import host_target as host_target

if TYPE_CHECKING:
    from irnb.runtime.model.parameters import Model


class Compiled(Protocol):
    """Machine code, as an `Executable` holds it."""

    def _start(self, limits: Limits, world: World, native: bool, model: Model | None = None) -> Process: ...


def native_obstacle(target: str) -> str | None:
    """Why this host cannot run a target's code itself, if it cannot."""
    if target != host_target():
        what = "the interpreter" if target == "interp" else f"{target} code"
        return f"{what} cannot run natively on this machine, which is {host_target()}"
    if sys.platform != "linux" or sys.maxsize < 1 << 32 or platform.libc_ver()[0] != "glibc":
        return "native code needs 64-bit Linux with glibc"
    from irnb.codegen.target import target_named

    needed = target_named(target).cpu_features
    if needed and (lacking := lacking_features(needed, _cpu_description())):
        return f"this CPU lacks {lacking}, which irnb's code uses"
    return None


def lacking_features(needed: Mapping[str, str], description: str) -> str:
    """An older CPU may silently run a newer instruction as another one."""
    flags = set(description.split())
    return " and ".join(name for flag, name in needed.items() if flag not in flags)


@cache
def _cpu_description() -> str:
    try:
        return Path("/proc/cpuinfo").read_text("latin-1").partition("\n\n")[0]
    except OSError:
        raise Error("native code needs /proc, to learn what this CPU can do") from None


def make_world(
    module: Module,
    stdin: str | bytes,
    externs: Mapping[str, Callable[..., object]] | None,
    libraries: Sequence[str | os.PathLike[str]] = (),
    files: Mapping[str, str | bytes] | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> World:
    if not isinstance(stdin, str | bytes | bytearray):
        raise Error(f"stdin must be a string or bytes, not {type(stdin).__name__}")
    if not isinstance(libraries, list | tuple) or not all(
        isinstance(each, str | os.PathLike) for each in libraries
    ):
        raise Error("libraries must be a list of paths", hint='write libraries=["./libmine.so"]')
    if libraries and host_target() in PACKAGES:
        from irnb.frontend.llvm.abi import check_conventions

        check_conventions(module, host_target())
    check_externs(module, {} if externs is None else externs)
    try:
        data = encode(stdin) if isinstance(stdin, str) else bytes(stdin)
    except UnicodeEncodeError as error:
        raise Error(f"stdin is not valid text: {error.reason}") from None
    return World(
        data,
        dict(externs or {}),
        libraries=tuple(map(os.fspath, libraries)),
        files=None if files is None else _checked_files(files),
        folder=None if folder is None else Folder(folder),
    )


def _checked_files(files: object) -> dict[bytes, bytes]:
    hint = 'write files={"in.txt": b"..."}'
    if not isinstance(files, Mapping):
        raise Error(f"files must be a dict from names to contents, not {type(files).__name__}", hint=hint)
    checked: dict[bytes, bytes] = {}
    for given, contents in files.items():
        if not isinstance(given, str | PurePath) or not isinstance(
            contents, str | bytes | bytearray | memoryview
        ):
            raise Error(f"files cannot map {given!r:.60} to {type(contents).__name__}", hint=hint)
        text = given if isinstance(given, str) else given.as_posix()
        try:
            name = posixpath.normpath(encode(text))
            data = encode(contents) if isinstance(contents, str) else bytes(contents)
        except UnicodeEncodeError as error:
            raise Error(f"files has {text!r:.60}, which is not valid text: {error.reason}") from None
        parts = name.removeprefix(b"/").split(b"/")
        if (
            text.endswith("/")
            or b"\0" in name
            or {b"", b".", b".."} & set(parts)
            or max(map(len, parts)) > 255
        ):
            raise Error(f"files has {text!r:.60}, which cannot be the name of a file in the run", hint=hint)
        if name in checked:
            raise Error(f"files has {decode(name)!r} twice")
        checked[name] = data
    for name in checked:
        for parent in map(str, PurePosixPath(decode(name)).parents):
            if encode(parent) in checked:
                raise Error(f"files has {parent!r} both as a file and as a folder")
    return checked


def check_choice(target: str, native: bool, limits: Limits, world: World, model: Model | None = None) -> None:
    """Refuse options that do not go together, before any time is spent on compiling."""
    if model is not None:
        from irnb.runtime.model.parameters import check_model

        check_model(model)
        if native or target == "interp":
            hint = "leave out native" if native else f'add target="{DEFAULT_TARGET}"'
            raise Error("a model follows machine code in the emulator", hint=hint)
    if not native:
        if world.libraries:
            raise Error("libraries are loaded only into a native run", hint="ask for one, or use externs")
        return
    if target != "interp":
        from irnb.codegen.target import target_named

        target = target_named(target).name
    if (obstacle := native_obstacle(target)) is not None:
        raise Error(obstacle, hint="" if target == "interp" else "the emulator runs the same code anywhere")
    if world.files and world.folder is not None:
        raise Error("a native run takes files or dir, but not both", hint="put the files in the folder")
    if absolute := [decode(name) for name in world.files or () if name.startswith(b"/")]:
        raise Error(f"a native run cannot be given {absolute[0]!r}", hint="use a relative name")
    if limits.instructions is not None:
        raise Error("a native run does not count instructions", hint="limit it with max_seconds")


def start(
    program: Module | Compiled, limits: Limits, world: World, native: bool = False, model: Model | None = None
) -> Process:
    """A fresh process: of a module on the interpreter, or of machine code."""
    if isinstance(program, Module):
        from irnb.runtime.interpreter import Interpreter

        return Interpreter(program, limits, world)
    return program._start(limits, world, native, model)
