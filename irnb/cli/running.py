"""`irnb run`: a program's arguments, input and output."""

from __future__ import annotations

import argparse
import math
import os
import posixpath
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from irnb.cli.compiling import compiled, optimized, write
from irnb.frontend.formats import detect
from irnb.frontend.runs import UNREADABLE, read_literal
from irnb.ir.function import Function
from irnb.ir.origin.prototype import parameter_types
from irnb.ir.origin.source_types import Integer, Opaque, Pointer, Real, SourceType
from irnb.ir.origin.source_values import format_result
from irnb.ir.types import PTR
from irnb.runtime.folder import Folder, Written
from irnb.runtime.process import Limits, World
from irnb.support.diagnostics import Error, Trap
from irnb.support.names import decode, encode, spell
from irnb.support.registry import DEFAULT_TARGET

_MAX_NAMED = 5


def run(options: argparse.Namespace) -> int:
    from irnb.runtime import engines
    from irnb.runtime.calling import run_function

    target = options.target or (engines.host_target() if options.native else DEFAULT_TARGET)
    options.entry = decode(encode(options.entry))  # in an ASCII locale, it arrives as escaped bytes
    seconds = options.max_seconds
    if seconds is None and options.native and os.isatty(0):
        seconds = math.inf  # the program may be waiting for someone to type
    limits = Limits(options.max_instructions, options.max_memory, options.max_output, seconds)
    world = _world(options)
    engines.check_choice(target, options.native, limits, world)
    module = optimized(options, DEFAULT_TARGET if target == "interp" else target)
    if options.entry == "main" and "main" not in module:
        names = ", ".join(spell(func.name) for func in list(module)[:8]) or "none"
        files = options.files[0] if len(options.files) == 1 else "this program"
        raise Error(f"{files} has no @main", hint=f"choose a function with --entry; it has {names}")
    func = module[options.entry]
    types = [param.type for param in func.signature.params]
    is_program = options.entry == "main" and (not types or (len(types) > 1 and set(types[1:]) == {PTR}))
    is_bril_main = options.entry == "main" and func.location and detect(func.location.source) == "bril"
    if is_bril_main:
        from irnb.frontend.bril import main_arguments

        is_program, args = False, main_arguments(options.args, types, func.location)
    else:
        args = [] if is_program else _arguments(options.args, func)

    program = module if target == "interp" else compiled(module, target)
    process = engines.start(program, limits, world, options.native)
    try:
        result = run_function(process, options.entry, args, options.args if is_program else None)
    except Trap as trap:
        _keep(trap.files, options.dir)
        raise
    _keep(result.files, options.dir)
    value = result.value
    if options.entry == "main" or process.exited:
        return value & 0xFF if isinstance(value, int) and not is_bril_main else 0
    if value is not None:
        write(format_result(value, func) + "\n")
    return 0


def _world(options: argparse.Namespace) -> World:
    folder = None if options.dir is None else Folder(options.dir)
    named = tuple(map(encode, options.args))
    return World(
        more_input=_read_input,
        seek_input=_seek_input,
        echo=_echo,
        folder=folder,
        named=named,
        libraries=tuple(_library(name, options.flags.library_folders) for name in options.flags.libraries),
    )


def _library(name: str, folders: Sequence[str]) -> str:
    """The shared library that -lNAME means: in a folder of -L, or else where the loader looks."""
    file = f"lib{name}.so"
    return next((str(path) for folder in folders if (path := Path(folder, file)).exists()), file)


def _keep(files: Mapping[str, bytes], given_folder: str | None) -> None:
    """Save what would vanish with the run in a new temporary folder, and say so."""
    from irnb.runtime.libc.filesystem import WORKING_FOLDER

    unsaved = {name: data for name, data in files.items() if given_folder is None or name.startswith("/")}
    if not unsaved:
        return
    root = Folder(tempfile.mkdtemp(prefix="irnb-"))
    paths = [posixpath.join(WORKING_FOLDER, encode(name)).lstrip(b"/") for name in unsaved]
    root.propose(
        {path: Written(data, 0o644) for path, data in zip(paths, unsaved.values(), strict=True)}, True
    )
    shown = ", ".join(repr(str(root.path / decode(path))) for path in paths[:_MAX_NAMED])
    more = f" and {len(paths) - _MAX_NAMED:,} more" if len(paths) > _MAX_NAMED else ""
    advice = "; with --dir DIR, it works in a folder of yours" if given_folder is None else ""
    sys.stdout.flush()
    print(f"irnb: what the program wrote is in {shown}{more}{advice}", file=sys.stderr)


def _arguments(words: list[str], func: Function) -> list[object]:
    """A word that is not what its parameter takes stays a string, which the call then refuses."""
    types = parameter_types(func)
    if len(words) != len(types):
        return list(words)
    return [_argument(word, type_) for word, type_ in zip(words, types, strict=True)]


def _argument(word: str, type_: SourceType) -> object:
    if isinstance(type_, Pointer):
        if word == "null" or not _needs_numbers(type_.pointee):
            return None if word == "null" else word
    else:
        with suppress(ValueError):
            return _real(word) if isinstance(type_, Real) else int(word, 10 if word.isdigit() else 0)
    with suppress(*UNREADABLE):
        value = read_literal(word)
        return word if isinstance(type_, Pointer) and isinstance(value, int) else value
    return word


def _needs_numbers(pointee: SourceType) -> bool:
    return not isinstance(pointee, Opaque) and not (isinstance(pointee, Integer) and pointee.size == 1)


def _real(word: str) -> float | str:
    """A number too large for any float does not become infinity."""
    return word if math.isinf(float(word)) and "inf" not in word.lower() else float(word)


def _read_input() -> bytes:
    sys.stdout.flush()  # a prompt shows before the program waits
    return b"" if sys.stdin is None else os.read(sys.stdin.fileno(), 1 << 16)


def _seek_input(offset: int, whence: int) -> int:
    return os.lseek(0, offset, whence)


def _echo(descriptor: int, data: bytes) -> None:
    stream: BinaryIO = sys.stdout.buffer
    if descriptor == 2:
        stream.flush()
        stream = sys.stderr.buffer
    stream.write(data)
    if descriptor == 2 or b"\n" in data:
        stream.flush()
