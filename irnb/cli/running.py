"""`irnb run`: a program's arguments, input and output."""

from __future__ import annotations

import argparse
import math
import os
import sys
from contextlib import suppress
from typing import BinaryIO

from irnb.cli.compiling import compiled, optimized, write
from irnb.frontend.runs import UNREADABLE, read_literal
from irnb.ir import floats
from irnb.ir.diagnostics import Error
from irnb.ir.names import decode, encode, spell
from irnb.ir.types import I1, PTR, VOID, AggregateType, FloatType, Type
from irnb.runtime.process import Limits, World


def run(options: argparse.Namespace) -> int:
    from irnb.runtime import engines
    from irnb.runtime.calling import run_function

    target = options.target or (engines.host_target() if options.native else "x86_64")
    options.entry = decode(encode(options.entry))  # in an ASCII locale, it arrives as escaped bytes
    seconds = options.max_seconds
    if seconds is None and options.native and os.isatty(0):
        seconds = math.inf  # the program may be waiting for someone to type
    limits = Limits(options.max_instructions, options.max_memory, options.max_output, seconds)
    world = World(more_input=_read_input, echo=_echo)
    engines.check_choice(target, options.native, limits, world)
    module = optimized(options, "x86_64" if target == "interp" else target)
    if options.entry == "main" and "main" not in module:
        names = ", ".join(spell(func.name) for func in list(module)[:8]) or "none"
        raise Error(f"{options.file} has no @main", hint=f"choose a function with --entry; it has {names}")
    signature = module[options.entry].signature
    types = [param.type for param in signature.params]
    is_program = options.entry == "main" and (not types or (len(types) > 1 and set(types[1:]) == {PTR}))
    args = [] if is_program else _arguments(options.args, types)

    program = module if target == "interp" else compiled(module, target)
    process = engines.start(program, limits, world, options.native)
    value = run_function(process, options.entry, args, options.args if is_program else None).value
    if options.entry == "main" or process.exited:
        return value & 0xFF if isinstance(value, int) else 0
    if signature.result is not VOID:
        if signature.result_passing.extend == "zeroext" and type(value) is int:
            value &= signature.result.mask
        write(_shown(value, signature.result) + "\n")
    return 0


def _arguments(words: list[str], types: list[Type]) -> list[object]:
    """A word that is not what its parameter takes stays a string, which the call then refuses."""
    if len(words) != len(types):
        return list(words)
    return [_argument(word, type_) for word, type_ in zip(words, types, strict=True)]


def _argument(word: str, type_: Type) -> object:
    if type_ is PTR:
        return None if word == "null" else word
    with suppress(ValueError):
        return float(word) if isinstance(type_, FloatType) else int(word, 10 if word.isdigit() else 0)
    with suppress(*UNREADABLE):
        return read_literal(word)
    return word


def _shown(value: object, type_: Type) -> str:
    if isinstance(value, tuple) and isinstance(type_, AggregateType):
        return "(" + ", ".join(_shown(member, type_.member(n)) for n, member in enumerate(value)) + ")"
    if isinstance(value, float):
        return floats.shortest(value, type_.bits)
    if isinstance(value, int) and type_ is PTR:
        return hex(value & PTR.mask) if value else "null"
    return str(value).lower() if type_ is I1 else str(value)


def _read_input() -> bytes:
    sys.stdout.flush()  # a prompt shows before the program waits
    return b"" if sys.stdin is None else os.read(sys.stdin.fileno(), 1 << 16)


def _echo(descriptor: int, data: bytes) -> None:
    stream: BinaryIO = sys.stdout.buffer
    if descriptor == 2:
        stream.flush()
        stream = sys.stderr.buffer
    stream.write(data)
    if descriptor == 2 or b"\n" in data:
        stream.flush()
