"""C, which clang turns into unoptimized LLVM text for our reader."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from subprocess import PIPE
from typing import Final

from irnb.frontend.clang import INSTALL, bundled_folder, clang_on_path
from irnb.frontend.llvm import read_llvm
from irnb.frontend.llvm.reader.origins import locate
from irnb.frontend.llvm.reader.scanner import unquote
from irnb.frontend.toolchain import toolchain_for
from irnb.ir.module import Module
from irnb.ir.origin.recipe import Recipe, certify
from irnb.support.diagnostics import Diagnostic, Error, Source, did_you_mean
from irnb.support.names import decode, encode
from irnb.support.registry import DEFAULT_TARGET, PACKAGES
from irnb.support.source import with_text

_MAX_SECONDS: Final = 120
_MAX_MEMORY: Final = 1 << 30
_MAX_OUTPUT: Final = 128 << 20
_GLIBC_MINOR: Final = 31  # ziglang's headers serve every release; later ones rename strtol and scanf

# -O0 would mark every function noinline. So ask for -O1, and turn off all that it does: LLVM's
# passes, and the inline bodies and tables that glibc's headers put in place of library calls.
UNOPTIMIZED: Final = (
    *("-O1", "-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers"),
    *("-D__NO_INLINE__", "-D__NO_CTYPE", "-fno-strict-aliasing", "-g"),
)
OPTIMIZED: Final = ("-O2", "-fno-vectorize", "-fno-slp-vectorize")
# These come after the user's flags, and so overrule them.
FOR_READER: Final = (
    *("-S", "-emit-llvm", "-fno-discard-value-names", "-ffp-contract=off", "-fno-stack-protector"),
    *("-U_FORTIFY_SOURCE", "-fdebug-compilation-dir=.", "-fno-crash-diagnostics"),
)
_ONLY_ERRORS: Final = ("-w", "-ferror-limit=100", "-fno-caret-diagnostics", "-fno-color-diagnostics")
# Older C, whose meaning is plain, though newer clangs make errors of it. A call of an undeclared
# function, or an integer for a pointer, stays an error: it is more often a slip that gives nonsense.
OLDER_C: Final = (
    *("-Wno-error=implicit-int", "-Wno-error=return-type", "-Wno-error=return-mismatch"),
    *("-Wno-error=incompatible-pointer-types", "-Wno-error=incompatible-function-pointer-types"),
)
_EXHAUSTED = re.compile(rb"LLVM ERROR: out of memory|bad_alloc")
_COMPLEX_HELPERS = re.compile(r"\ndeclare [^@\n]*+@(__(?:mul|div)[sd]c3)\(")
# On AArch64, clang's `va_arg` looks for a struct of floats at its own alignment, although every caller,
# clang's too, aligns the stack slot to at most 16 bytes, as AAPCS64 says.
_OVERALIGNED_VA_ARG = re.compile(
    r"(getelementptr inbounds i8, ptr %stack\d*, i32 )\d+"
    r"(.*\n  %stack\d*\.aligned = call ptr @llvm\.ptrmask\.p0\.i64\(ptr %\d+, i64 )-\d+"
)
_EXPORTED_VARIABLE = re.compile(
    r'!DIGlobalVariable\(name: "(\w+)",.* file: (!\d+), line: (\d+),.* isLocal: false'
)
_FILE = re.compile(r'^(!\d+) = !DIFile\(filename: ("[^"]*")', re.M)
_COMPLAINT = re.compile(r"^(?:(.*?):(\d+):(\d+): )?(?:\S+: )??(?:fatal )?error: (.*)", re.M)


def read_c(source: Source, target: str = DEFAULT_TARGET, flags: Sequence[str] = ()) -> Module:
    """The module for `target`'s ABI. Its instructions point at the lines of `source`."""
    module = _read_for(source, tuple(flags), target)
    certify(module, Recipe(partial(_read_for, source, tuple(flags)), files=((source, tuple(flags)),)))
    return module


def _read_for(source: Source, flags: Sequence[str], target: str) -> Module:
    return read_through(lambda more: compile_c(source, target, (*UNOPTIMIZED, *flags, *more)), source)


def read_through(clang: Callable[[Sequence[str]], str], source: Source) -> Module:
    """`clang` gives the LLVM text of `source`, with any further flags that it is handed."""
    text = clang(())
    if needed := _COMPLEX_HELPERS.findall(text):
        helpers = (
            "-include",
            str(Path(__file__).with_name("complex_helpers.h")),
            *(f"-DNEED_{n}" for n in needed),
        )
        text = clang((*helpers, "-w"))
    text = _OVERALIGNED_VA_ARG.sub(r"\g<1>15\g<2>-16", text)
    module = read_llvm(Source("<clang's output>", text), source)
    _locate_variables(module, text, source)
    return module


def _locate_variables(module: Module, text: str, source: Source) -> None:
    """Give each exported variable the place of its definition, at which a linker's errors point."""
    files = {node: decode(unquote(name)) for node, name in _FILE.findall(text)}
    for name, file, number in _EXPORTED_VARIABLE.findall(text):
        if name in module.globals:
            home, line = source if files[file] == source.name else Source(files[file]), int(number)
            word = line <= len(home.lines) and re.search(
                rb"\b%b\b" % encode(name), encode(home.lines[line - 1])
            )
            at = locate(home, line, word.start() + 1 if word else 0)
            module.globals[name] = replace(module.globals[name], location=at)


def compile_c(source: Source, target: str, options: Sequence[str] = UNOPTIMIZED) -> str:
    """clang's LLVM text. A header in quotes is looked for beside the source."""
    target = DEFAULT_TARGET if target == "interp" else target
    if target not in PACKAGES:
        hint = did_you_mean(str(target), PACKAGES) or "the targets are " + ", ".join(PACKAGES)
        raise Error(f"unknown target {target!r}", hint=hint)
    bundled = bundled_clang(target)
    command = [*(bundled or installed_clang()), "-target", toolchain_for(target).triple, *OLDER_C, *options]
    command += [*FOR_READER, *_ONLY_ERRORS]
    folder = Path(source.name).parent
    if folder != Path() and not source.name.startswith("./"):  # so that headers are named from here
        command.append(f"-fdebug-prefix-map=./={folder}/")
    try:
        done = _run_capped(
            [*command, "-x", "c", "-", "-o", "-"],
            located_text(source),
            folder if os.path.isdir(folder) else None,  # noqa: PTH112 (Path.is_dir may raise)
        )
    except subprocess.TimeoutExpired:
        raise Error(f"clang did not finish {source.name} in {_MAX_SECONDS} seconds") from None
    except UnicodeEncodeError:
        raise Error(f"{source.name} holds half of a surrogate pair") from None
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}", hint=f"run {INSTALL}") from None
    if (done.returncode and _EXHAUSTED.search(done.stderr)) or len(done.stdout) > _MAX_OUTPUT:
        message = f"{source.name} makes too much for clang, which has {_MAX_MEMORY >> 20} MB of memory"
        raise Error(message, hint="look for a huge initializer, or a macro that grows without end")
    if done.returncode:
        raise Error(_mistakes(decode(done.stderr), source, "" if bundled else target))
    return decode(done.stdout)


def located_text(source: Source) -> bytes:
    """The text for a compiler's standard input, which says what file it is from."""
    name = "".join(f"\\{byte:03o}" for byte in encode(source.name))
    return encode(f'#line 1 "{name}"\n{source.text}\n')


def _run_capped(command: list[str], text: bytes, folder: Path | None) -> subprocess.CompletedProcess[bytes]:
    """A few lines of C can make clang take all memory, and the notebook's kernel with it."""
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=folder) as clang:
        try:
            if sys.platform == "linux":
                import resource

                with suppress(OSError, ValueError):  # it has ended already, or has a lower limit
                    resource.prlimit(clang.pid, resource.RLIMIT_CORE, (0, 0))
                    resource.prlimit(clang.pid, resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
            output, complaints = clang.communicate(text, _MAX_SECONDS)
        finally:
            clang.kill()
            clang.wait()
    return subprocess.CompletedProcess(command, clang.returncode, output, complaints)


def bundled_clang(target: str) -> list[str] | None:
    """The clang inside the ziglang package, which comes with glibc's headers for every target."""
    if (root := bundled_folder()) is None:
        return None
    libc = toolchain_for(target).header_folders
    folders = [root / "lib" / "include", *(root / "lib" / "libc" / "include" / name for name in libc)]
    command = [str(root / "zig"), "clang", "-nostdinc", f"-D__GLIBC_MINOR__={_GLIBC_MINOR}"]
    command += [f"-isystem{folder}" for folder in folders]
    return [*command, "-idirafter/usr/local/include", "-idirafter/usr/include"]  # for other libraries


def installed_clang() -> list[str]:
    found = clang_on_path()
    if found is None:
        raise Error(
            "reading C needs clang, and none is installed", hint=f"run {INSTALL}, or put clang on PATH"
        )
    return [found]


def _mistakes(complaints: str, source: Source, lacking_headers_for: str) -> list[Diagnostic]:
    found = []
    for name, line, column, message in _COMPLAINT.findall(complaints):
        location, hint = None, ""
        if name:
            home = source if name == source.name else Source(str(Path(source.name).parent / name))
            location = with_text(locate(home, int(line), int(column)))
        if lacking_headers_for and re.fullmatch(r"'(?:bits/|gnu/|asm/|sys/|std).*' file not found", message):
            hint = f"this clang lacks the C library's headers for {lacking_headers_for}; run {INSTALL}"
        found.append(Diagnostic(message, location, hint))
    return found or [Diagnostic(f"clang failed on {source.name}: {complaints.strip()[:500]}")]
