"""`irnb cc`: a C compiler for make, CMake and configure.

clang preprocesses and parses, with the system's headers. The passes and the machine code are ours.
The system's `cc` links, since it knows where the C library and its start-up files are.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Final

import irnb
from irnb.cli.compiling import check_output, write_output
from irnb.cli.passes import chosen_passes
from irnb.codegen.target import target_named
from irnb.driver.manager import run_passes
from irnb.frontend import formats
from irnb.frontend.c import FOR_READER, OLDER_C, UNOPTIMIZED, installed_clang, read_through
from irnb.frontend.clang import bundled_folder
from irnb.frontend.hints import reading
from irnb.frontend.project.flags import Command, Input, parse_command
from irnb.frontend.toolchain import abi_of, toolchain_for
from irnb.ir.module import Module
from irnb.runtime.engines import host_target
from irnb.support.collector import collector_paused
from irnb.support.diagnostics import Error, Source
from irnb.support.names import decode, encode
from irnb.support.registry import PACKAGES
from irnb.support.source import MAX_TEXT, make_source, read_source

USAGE: Final = f"""usage: irnb cc [FLAGS] FILE...

A C compiler for make, CMake and configure, as in: make CC="irnb cc"

  -c, -S, -E        stop at an object file, assembly, or preprocessed text
  -o FILE           the output; a.out by default
  -O0 ... -O3       the pipeline; -O0 by default
  --passes P        passes to run in place of it, such as O1,mine.py:name
  --target T        {", ".join(PACKAGES)}; this machine's by default

It also takes the usual flags for headers, macros, warnings, dependencies and the linker.
One that it does not know is an error."""

# By the file's suffix. Any other file goes to the linker.
_LANGUAGES: Final = {
    ".c": "c",
    ".h": "c-header",
    ".i": "cpp-output",
    ".s": "assembler",
    ".S": "assembler-with-cpp",
    **dict.fromkeys((".ll", ".ir", ".sea", ".place"), "ir"),
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".C"), "c++"),
}
_C: Final = ("c", "cpp-output")
_ASSEMBLY: Final = ("assembler", "assembler-with-cpp")
_CLANGS_STAGES: Final = ("-M", "-MM", "-E", "-fsyntax-only")
# A build's flags are often meant for gcc, and with -Werror these complaints would stop it.
_QUIET: Final = ("-Qunused-arguments", "-Wno-unknown-warning-option", "-Wno-overriding-option")


class _ToolFailedError(Exception):
    """Another program has failed, and has said why."""


def cc(words: Sequence[str]) -> int:
    if "--help" in words:
        print(USAGE)
        return 0
    questions = [w for w in words if w in ("--version", "-dumpversion", "-dumpmachine") or "-print-" in w[:8]]
    command = parse_command([word for word in words if word not in questions])
    try:
        _Driver(command).run(questions)
    except _ToolFailedError:
        return 1
    return 0


class _Driver:
    def __init__(self, command: Command) -> None:
        self.command = command
        wanted = command.target or host_target()
        self.target = abi_of(wanted) or target_named(wanted).name
        self.passes = chosen_passes(command.passes, command.level or "O0", command.without)

    def run(self, questions: Sequence[str]) -> None:
        command, inputs = self.command, self.command.inputs
        if command.verbose:
            print(_version(), file=sys.stderr)
        if questions:
            self._answer(questions[0])
        elif not inputs:
            if not command.verbose:
                raise Error("irnb cc: no input files")
        elif command.stage in _CLANGS_STAGES:
            files = [word for each in inputs for word in ("-x", each.language or "none", each.path)]
            flags = [
                *UNOPTIMIZED,
                *command.c_flags,
                "-U_FORTIFY_SOURCE",
                *command.preprocessor,
                command.stage,
            ]
            self._call([*self._clang(), *flags, *files, *(["-o", command.output] if command.output else [])])
        elif command.stage:
            self._compile_each()
        else:
            self._link()

    def _answer(self, question: str) -> None:
        match question:
            case "--version":
                print(_version())
            case "-dumpversion":
                print(irnb.__version__)
            case "-dumpmachine":
                print(toolchain_for(self.target).gnu_triple)
            case _:  # such as -print-search-dirs, which is about the linker
                self._call([self._system_cc(), question])

    def _compile_each(self) -> None:
        command = self.command
        sources = [each for each in command.inputs if _language(each)]
        for each in command.inputs:
            if each not in sources:
                Path(each.path).stat()
                print(f"irnb cc: warning: {each.path} is unused, since nothing is linked", file=sys.stderr)
        if command.output is not None and len(sources) > 1:
            raise Error(f"-o cannot name the outputs of {command.stage} for several files")
        for each in sources:
            output = command.output or Path(each.path).stem + (".s" if command.stage == "-S" else ".o")
            check_output(output, [each.path])
            self._compile(each, output, output)

    def _link(self) -> None:
        output, words = self.command.output or "a.out", []
        check_output(output, [each.path for each in self.command.inputs])
        with tempfile.TemporaryDirectory(prefix="irnb-cc-") as folder:
            for number, each in enumerate(self.command.link):
                if isinstance(each, Input) and _language(each):
                    words.append(str(Path(folder, f"{number}-{Path(each.path).stem}.o")))
                    self._compile(each, words[-1], output)
                else:
                    words.append(each.path if isinstance(each, Input) else each)
            objects = [Path(word) for word in words if word.endswith((".o", ".a")) and Path(word).is_file()]
            if any(b"\0__atomic_" in each.read_bytes() for each in objects):
                words.append("-latomic")  # a build does not expect to need it, since gcc's atomics are inline
            self._call([self._system_cc(), *words, "-o", output, *(["-v"] if self.command.verbose else [])])

    def _compile(self, file: Input, output: str, goal: str) -> None:
        """`goal` is what a dependency file says depends on the source."""
        from irnb.driver.objects import compile_assembly, compile_object

        language, stage = _language(file), self.command.stage
        if language in _ASSEMBLY:
            flags = [*self.command.c_flags, *self._dependency_flags(goal), stage or "-c"]
            self._call([self._system_cc(), *flags, "-x", language, file.path, "-o", output])
            return
        if language not in (*_C, "ir"):
            raise Error(f"irnb cc compiles C, and cannot compile {file.path} as {language}")
        with collector_paused():
            module = self._read(file, goal)
            run_passes(module, self.passes)
            if stage == "-S":
                write_output(output, encode(compile_assembly(module, self.target)))
            else:
                write_output(output, compile_object(module, self.target))

    def _read(self, file: Input, goal: str) -> Module:
        text = sys.stdin.buffer.read(MAX_TEXT + 1) if file.path == "-" else None
        source: Source = read_source(file.path) if text is None else make_source(text, "<stdin>")
        if _language(file) == "ir":
            return formats.read(source, None, self.target)

        def clang(more: Sequence[str]) -> str:
            flags = [
                *UNOPTIMIZED,
                *self.command.c_flags,
                *(more or self._dependency_flags(goal)),
                *FOR_READER,
            ]
            words = [*self._clang(), *flags, "-x", _language(file), file.path, "-o", "-"]
            return decode(self._call(words, text, subprocess.PIPE))

        with reading(source, "c"):
            return read_through(clang, source)

    def _dependency_flags(self, goal: str) -> list[str]:
        """clang would name the dependency file after its own output, which is a pipe."""
        flags = list(self.command.preprocessor)
        if "-MD" in flags or "-MMD" in flags:
            if "-MF" not in flags:
                flags += ["-MF", os.path.splitext(goal)[0] + ".d"]  # noqa: PTH122 (the goal may be "-")
            if "-MT" not in flags and "-MQ" not in flags:
                flags += ["-MQ", goal]
        return flags

    def _clang(self) -> list[str]:
        root = bundled_folder()
        if root:
            own = ["-nobuiltininc", "-Xclang", "-internal-isystem", "-Xclang", str(root / "lib" / "include")]
        else:
            own = []
        program = [str(root / "zig"), "clang"] if root else installed_clang()
        return [*program, "-target", toolchain_for(self.target).gnu_triple, *own, *OLDER_C, *_QUIET]

    def _system_cc(self) -> str:
        return "cc" if self.target == host_target() else f"{toolchain_for(self.target).gnu_triple}-gcc"

    def _call(self, words: Sequence[str], text: bytes | None = None, output: int | None = None) -> bytes:
        if self.command.verbose:
            print(shlex.join(words), file=sys.stderr, flush=True)
        try:
            done = subprocess.run(words, input=text, stdout=output, check=False)
        except OSError as error:
            raise Error(f"cannot run {words[0]}: {error.strerror}", hint=f"install {words[0]}") from None
        if done.returncode:
            raise _ToolFailedError
        return done.stdout or b""


def _language(file: Input) -> str:
    return file.language or _LANGUAGES.get(Path(file.path).suffix, "c" if file.path == "-" else "")


def _version() -> str:
    return f"irnb cc {irnb.__version__}, with clang as its C front end"
