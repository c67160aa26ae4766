"""A C compiler's command line, sorted by who needs each word.

A flag that is in none of the tables is refused, since it might change what the program means.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Final

from irnb.support.diagnostics import Error, did_you_mean
from irnb.support.registry import DEFAULT_32_BIT_TARGET, DEFAULT_TARGET


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()), re.DOTALL)


# Flags with a value, which is the next word or the rest of this one.
_PATHS: Final = ("-I", "-isystem", "-iquote", "-idirafter")
_HEADERS: Final = ("-include", "-imacros")
_MACROS: Final = ("-D", "-U")
_DEPENDENCY_NAMES: Final = ("-MF", "-MT", "-MQ")
_LINKER_VALUES: Final = ("-l", "-L", "-Xlinker", "-T", "-z")
_WITH_VALUE: Final = (*_PATHS, *_HEADERS, *_MACROS, *_DEPENDENCY_NAMES, *_LINKER_VALUES, "-o", "-x")

# These change the meaning of C. clang puts that into the text that we read, or our reader refuses it.
_MEANING: Final = _any_of(r"""
    --?std=.+ -ansi -pthread -nostdinc -undef -trigraphs -ffreestanding -fhosted -fno-builtin(-.+)? -fbuiltin
    -f(no-)?(wrapv|strict-overflow|common|signed-char|unsigned-char|short-enums|gnu89-inline|ms-extensions)
    -f(no-)?(fast-math|finite-math-only|math-errno|signed-zeros|associative-math|reciprocal-math)
    -f(no-)?(unsafe-math-optimizations|exceptions|dollars-in-identifiers|asm|pic|PIC|pie|PIE)
    -fno-trapping-math -fno-rounding-math -fvisibility=\w+ -fpack-struct(=\d+)? -fmacro-prefix-map=.+
""")
_WARNINGS: Final = _any_of(r"-W(?![lap],).* -w --?pedantic(-errors)?")
# These ask for speed, hardening, debug information or a look of messages. No correct program can tell.
_HINTS: Final = _any_of(r"""
    -g(gdb)?\d? -gdwarf(-\d)? -g(no-)?(record-gcc-switches|column-info|line-tables-only) -fdebug-prefix-map=.+
    -pipe -Qunused-arguments -Wa,--noexecstack -m(arch|tune|cpu)=.+ -msse2? -mfpmath=sse
    -m(no-)?omit-leaf-frame-pointer -mbranch-protection=.+ -ffp-contract=(off|on|fast) -fexcess-precision=\w+
    -f(no-)?(strict-aliasing|omit-frame-pointer|stack-protector(-\w+)?|stack-clash-protection|plt|ident)
    -f(no-)?(function-sections|data-sections|(asynchronous-)?unwind-tables|lto(=\w+)?|fat-lto-objects)
    -f(no-)?(unroll-all-loops|inline(-[a-z-]+)?|optimize-sibling-calls)
    -f(no-)?(color-diagnostics|diagnostics-.+|show-column|align-\w+(=\d+)?|expensive-optimizations)
    -fno-semantic-interposition -fcf-protection(=\w+)? -f(message-length|max-errors|error-limit)=\d+
""")
_LINKER: Final = _any_of(r"""
    -Wl,.+ -shared -static(-pie|-libgcc)? -rdynamic -(no-)?pie -s -r -nostdlib -nostartfiles -nodefaultlibs
    -fuse-ld=\w+
""")
_PREPROCESSOR: Final = _any_of(r"-MM?D -MP -MG -P -C -CC -d[MDN] -H")
_STAGES: Final = ("-M", "-MM", "-E", "-fsyntax-only", "-S", "-c")  # the earliest wins
_LEVELS: Final = {
    "-O0": "O0",
    "-O": "O1",
    "-O1": "O1",
    "-Og": "O1",
    **dict.fromkeys(("-O2", "-O3", "-Os", "-Oz", "-Ofast"), "O2"),
}
# The passes that `-fno-NAME` takes out of a level's pipeline, and that `-fNAME` leaves in.
_SWITCHES: Final = {
    "tree-vectorize": ("vectorize", "slp"),
    **dict.fromkeys(("vectorize", "tree-loop-vectorize"), ("vectorize",)),
    **dict.fromkeys(("slp-vectorize", "tree-slp-vectorize"), ("slp",)),
    "unroll-loops": ("unroll", "unroll-partly"),
    "unswitch-loops": ("unswitch",),
}
_IN_C_LIBRARY: Final = ("m", "c", "dl", "rt", "pthread")
_COMMON: Final = (
    "-include",
    "-std=c11",
    "-fwrapv",
    "-ffast-math",
    "-fcommon",
    "-pthread",
    "-shared",
    "-fPIC",
)
_MAX_RESPONSE_DEPTH: Final = 20


@dataclass(frozen=True, slots=True)
class Input:
    """A file, with the language that `-x` gave it, if any."""

    path: str
    language: str = ""


@dataclass(slots=True)
class Command:
    """`link` has the inputs and the linker's flags together, since their order matters."""

    c_flags: list[str] = field(default_factory=list)
    preprocessor: list[str] = field(default_factory=list)
    link: list[Input | str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)  # those of -l that are no part of the C library
    library_folders: list[str] = field(default_factory=list)
    stage: str = ""  # the flag that stops the compiler before it links
    output: str | None = None
    level: str | None = None
    passes: str | None = None
    without: set[str] = field(default_factory=set)  # the passes that flags have turned off
    target: str | None = None
    verbose: bool = False

    @property
    def inputs(self) -> list[Input]:
        return [each for each in self.link if isinstance(each, Input)]


def parse_command(words: Sequence[str], folder: Path | None = None) -> Command:
    """With a `folder`, the paths in flags are taken to be relative to it, and are made absolute."""
    command, language = Command(), ""
    rest = _expanded(words, folder or Path())
    for word in rest:
        flag, value = _with_value(word, rest)
        if flag == "-x":
            language = "" if value == "none" else value
        elif flag:
            _take_value(command, flag, value, folder)
        elif word == "-" or not word.startswith("-"):
            command.link.append(Input(word, language))
        else:
            _take_flag(command, word)
    return command


def c_flags(cflags: str | Sequence[str]) -> tuple[str, ...]:
    """What clang needs of a user's flags for reading C, with paths that hold in any folder."""
    if isinstance(cflags, str):
        cflags = split_words(cflags, "cflags")
    if not isinstance(cflags, list | tuple) or not all(isinstance(w, str | os.PathLike) for w in cflags):
        raise Error("cflags must be a list of strings", hint='write cflags=["-Iinclude", "-DN=4"]')
    command = parse_command([os.fspath(word) for word in cflags], Path.cwd())
    check_reads_only(command)
    if command.libraries:
        hint = f'run natively, with libraries=["lib{command.libraries[0]}.so"], or add its sources'
        raise Error(f"-l{command.libraries[0]} is machine code, which a module cannot hold", hint=hint)
    return tuple(command.c_flags)


def check_reads_only(command: Command) -> None:
    """Refuse what makes sense only to a compiler that writes files."""
    if command.inputs:
        raise Error(f"{command.inputs[0].path} is not a flag", hint="each flag is a word of its own")
    others = [command.stage, *command.preprocessor]
    others += [each for each in command.link if isinstance(each, str) and each[:2] not in ("-l", "-L")]
    given = {"-o": command.output, "--passes": command.passes, "--target, -m32 or -m64": command.target}
    others += [flag for flag, value in given.items() if value is not None]
    if unwanted := next((flag for flag in others if flag not in ("", "-pthread")), None):
        raise Error(f"{unwanted} has no meaning here", hint="irnb cc takes it")


def pick_flags(words: Sequence[str], own: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split a command's words into C's flags, which have one dash and are not its `own`, and the rest."""
    flags, others, rest = [], [], iter(words)
    for word in rest:
        if word in _WITH_VALUE and word not in own:
            flags += [word, *islice(rest, 1)]
        elif re.match(r"-[A-Za-z]", word) and not word.startswith(tuple(own)):
            flags.append(word)
        else:
            others.append(word)
    return flags, others


def split_words(text: str, what: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise Error(f"cannot read {what}: {str(error).lower()}") from None


def _expanded(words: Sequence[str], folder: Path, depth: int = 0) -> Iterator[str]:
    """`@FILE` stands for the words in that file, and `-Wp,A,B` for A and B."""
    for word in words:
        if "\0" in word:
            raise Error(f"{word!r} holds a zero byte")
        if word.startswith("@"):
            if depth == _MAX_RESPONSE_DEPTH:
                raise Error(f"the response file {word[1:]} names itself")
            try:
                text = os.fsdecode((folder / word[1:]).read_bytes())
            except OSError as error:
                raise Error(f"cannot read {word[1:]}: {error.strerror}") from None
            yield from _expanded(split_words(text, word[1:]), folder, depth + 1)
        elif found := re.fullmatch(r"-Wp,(-MM?D),([^,]+)", word):
            yield from (found[1], "-MF", found[2])
        elif word.startswith("-Wp,"):
            yield from word.split(",")[1:]
        else:
            yield word


def _with_value(word: str, rest: Iterator[str]) -> tuple[str, str]:
    if word in (*_WITH_VALUE, "--passes", "--target", "-target", "--param"):
        if (value := next(rest, None)) is None:
            raise Error(f"{word} needs a value")
        return word, value
    if word.startswith(("--passes=", "--target=", "--param=")):
        flag, _, joined = word.partition("=")
        return flag, joined
    flag = next((flag for flag in _WITH_VALUE if word.startswith(flag)), "")
    return ("", "") if word.startswith("-include-") else (flag, word[len(flag) :])


def _take_value(command: Command, flag: str, value: str, folder: Path | None) -> None:
    path = value if folder is None else str(folder / os.path.expanduser(value))  # noqa: PTH111
    if flag in _PATHS:
        if value == "-":
            raise Error("irnb does not support -I-", hint="use -iquote")
        command.c_flags += [flag, path]
    elif flag in _HEADERS:  # one that is not here is looked for like any other header
        command.c_flags += [flag, path if os.path.exists(path) else value]  # noqa: PTH110
    elif flag in _MACROS:
        command.c_flags += [flag, value]
    elif flag in _DEPENDENCY_NAMES:
        command.preprocessor += [flag, value]
    elif flag in _LINKER_VALUES:
        command.link += [flag + value] if flag in ("-l", "-L") else [flag, value]
        if flag == "-L":
            command.library_folders.append(path)
        elif flag == "-l" and value not in _IN_C_LIBRARY:
            command.libraries.append(value)
    elif flag == "-o":
        command.output = value
    elif flag == "--passes":
        command.passes = value
    elif flag in ("--target", "-target"):
        command.target = value


def _take_flag(command: Command, flag: str) -> None:
    if flag in _LEVELS:
        command.level = _LEVELS[flag]
        if flag == "-Ofast":
            command.c_flags.append("-ffast-math")
    elif flag in _STAGES:
        command.stage = min(flag, command.stage or flag, key=_STAGES.index)
    elif flag in ("-m32", "-m64"):
        command.target = DEFAULT_32_BIT_TARGET if flag == "-m32" else DEFAULT_TARGET
    elif flag in ("-v", "--verbose"):
        command.verbose = True
    elif flag.startswith("-fno-") and flag[5:] in _SWITCHES:
        command.without.update(_SWITCHES[flag[5:]])
    elif flag.startswith("-f") and flag[2:] in _SWITCHES:
        command.without.difference_update(_SWITCHES[flag[2:]])
    elif flag.startswith("-ffile-prefix-map="):
        command.c_flags.append(flag.replace("file", "macro", 1))
    elif _MEANING.fullmatch(flag) or _WARNINGS.fullmatch(flag):
        command.c_flags.append(flag)
        if flag == "-pthread":
            command.link.append(flag)
    elif _PREPROCESSOR.fullmatch(flag):
        command.preprocessor.append(flag)
    elif _LINKER.fullmatch(flag):
        command.link.append(flag)
    elif not _HINTS.fullmatch(flag):
        hint = did_you_mean(flag, _COMMON) or "it might change what the program means, so it is not ignored"
        raise Error(f"irnb does not support the flag {flag}", hint=hint)
