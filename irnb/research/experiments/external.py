"""`irnb.external`: another C compiler, as a column of a comparison.

Its object files are loaded as irnb's own code is, so both are counted, modelled and timed in the same way.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Final

from irnb.codegen.object.foreign import ForeignImage
from irnb.codegen.object.machines import machine_for
from irnb.codegen.target import target_named
from irnb.frontend import formats
from irnb.frontend.c import bundled_clang, located_text
from irnb.frontend.clang import clang_on_path
from irnb.frontend.project.flags import split_words
from irnb.frontend.toolchain import abi_of, toolchain_for
from irnb.ir.module import Module
from irnb.ir.origin.recipe import CFile
from irnb.runtime.emulator.tracing import TracedImage, TracingEmulator
from irnb.runtime.model.execution import ModellingEmulator
from irnb.runtime.model.parameters import Model
from irnb.runtime.process import Limits, Process, World
from irnb.support.diagnostics import Error
from irnb.support.names import decode, encode, spell
from irnb.support.registry import DEFAULT_TARGET

# With these, a program means what it does to irnb, and calls the C library as often. Later flags win.
_SAME_MEANING: Final = ("-ffp-contract=off", "-fno-strict-aliasing", "-D__NO_INLINE__", "-D__NO_CTYPE", "-w")
# Hidden visibility gives the code of an ordinary executable, except that it needs no copy relocations.
_LOADABLE: Final = (
    *("-c", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fno-lto"),
    *("-fno-stack-protector", "-U_FORTIFY_SOURCE"),
)
_MAX_COMPLAINT: Final = 1000


@dataclass(frozen=True, slots=True)
class External:
    """`name` is the command as it was given, and `version` the first line of the compiler's own answer."""

    name: str
    version: str
    _compiler: tuple[str, ...]  # empty for the clang in the ziglang package
    _flags: tuple[str, ...]
    _machine: str  # the triple that it compiles for if it is not told

    def __repr__(self) -> str:
        return f"<external {self.name}: {self.version}>"

    def objects(self, module: Module, files: Sequence[CFile], target: str) -> list[bytes]:
        """One for each C file. For a program that has none, clang is given the module as LLVM text."""
        start, end = self._command(target), [*self._flags, *_LOADABLE, *machine_for(target).compiler_flags]
        if not files and "clang" not in self.version:
            raise Error(f"{self.name} needs a program's C source", hint="clang also takes other programs")
        if not files:
            return [_compile([*start, *end, "-x", "ir"], encode(formats.write(module, "llvm")), None)]
        common = ["-fcommon"] if len(files) > 1 else []
        return [
            _compile(
                [*start, *common, *flags, *end, "-x", "c"], located_text(source), Path(source.name).parent
            )
            for source, flags in files
        ]

    def _command(self, target: str) -> list[str]:
        toolchain, compiler = toolchain_for(target), list(self._compiler) or bundled_clang(target) or []
        if "clang" in self.version:
            compiler += ["-target", toolchain.triple]
        elif abi_of(self._machine) != target:
            cross = f"{toolchain.gnu_triple}-{Path(compiler[0]).name}"
            if shutil.which(cross) is None:
                raise Error(f"{compiler[0]} compiles for {self._machine}, and {cross} is not installed")
            compiler = [cross]
        return [*compiler, *_SAME_MEANING]

    def version_for(self, target: str) -> str:
        """A cross compiler has a version of its own."""
        return _ask(self._command(target), "--version")


def external(command: str | Sequence[str]) -> External:
    """A C compiler with its flags, such as "gcc -O2" or "clang -O3", to give `compare` as a pipeline."""
    words = split_words(command, "the command") if isinstance(command, str) else command
    if not isinstance(words, list | tuple) or not words or not all(isinstance(w, str) for w in words):
        raise Error(f"{command!r:.60} is not a command", hint='write irnb.external("gcc -O2")')
    program, *flags = words
    found = shutil.which(program) or (clang_on_path() if program == "clang" else None)
    if found is not None:
        compiler = [
            program
            if Path(program).name == program and shutil.which(program)
            else str(Path(found).absolute())
        ]
    elif program == "clang" and bundled_clang(DEFAULT_TARGET):
        compiler = []
    else:
        raise Error(f"there is no compiler {program} on this machine")
    asked = compiler or bundled_clang(DEFAULT_TARGET) or []
    name = command if isinstance(command, str) else " ".join(words)
    return External(
        name, _ask(asked, "--version"), tuple(compiler), tuple(flags), _ask(asked, "-dumpmachine")
    )


def _ask(compiler: Sequence[str], flag: str) -> str:
    return decode(_run([*compiler, flag], b"", None)).strip().partition("\n")[0]


def _compile(command: list[str], text: bytes, folder: Path | None) -> bytes:
    """It works in the source's own folder, where it finds the headers in quotes."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "program.o")
        _run([*command, "-", "-o", str(output)], text, folder if folder and os.path.isdir(folder) else None)  # noqa: PTH112
        if not output.exists():
            raise Error(f"{command[0]} wrote no object file")
        return output.read_bytes()


def _run(command: list[str], text: bytes, folder: Path | None) -> bytes:
    try:
        done = subprocess.run(command, input=text, capture_output=True, cwd=folder)
    except (OSError, ValueError) as error:
        raise Error(f"cannot run {command[0]}: {error}") from None
    if done.returncode:
        raise Error(f"{Path(command[0]).name} failed: {decode(done.stderr).strip()[:_MAX_COMPLAINT]}")
    return done.stdout


class ForeignExecutable:
    """Object files that run as an `Executable` does. `module` is the same program, for its declarations."""

    def __init__(self, module: Module, objects: Sequence[bytes], target: str, entries: Sequence[str]) -> None:
        self._module, self._target = module, target_named(target)
        self._image = ForeignImage(objects, self._target.encoding)
        self.code_size = self._image.code_size
        for name in (module[entry].name for entry in entries):
            if "internal" in module.attributes_of(name):
                raise Error(f"@{spell(name)} is static, so another compiler need not keep it as it is")
        for name in [*entries, *(each.function for each in (*module.constructors, *module.destructors))]:
            if module[name].name not in self._image.functions:
                raise Error(f"the object files have no function @{spell(name)}")

    @cached_property
    def _traced_image(self) -> TracedImage:
        return TracedImage(self._image)

    def _start(self, limits: Limits, world: World, native: bool, model: Model | None = None) -> Process:
        """The code may use any register, so none can hold fuel, and it is counted by its trace."""
        if native:
            from irnb.runtime.native import NativeProcess

            return NativeProcess(self._module, self._target, self._image, limits, world)
        if model is None:
            return TracingEmulator(self._module, self._target, self._traced_image, limits, world)
        return ModellingEmulator(self._module, self._target, self._traced_image, limits, world, model)
