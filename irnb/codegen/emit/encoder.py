"""Single instructions to bytes, by keystone or by clang's assembler.

Both are kept to what keystone does reliably: instructions that hold no symbol.
"""

from __future__ import annotations

import os
import re
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Final

from irnb.frontend.clang import INSTALL, clang_command
from irnb.frontend.toolchain import toolchain_for
from irnb.support import registry
from irnb.support.diagnostics import Error
from irnb.support.names import decode

MAX_CACHED: Final = 200_000
MAX_SECONDS: Final = 120
# Keystone's engines share the global state of LLVM, and two threads inside them crash the process.
_LOCK: Final = threading.RLock()


@dataclass(frozen=True, slots=True)
class Syntax:
    """What the encoders must know of a target, which has one of these in its `encoding.py`."""

    keystone: tuple[str, str]  # the names of its architecture and mode
    directive: str  # selects the syntax of our instructions in clang
    # An instruction with a decimal 10, and its bytes. An engine whose radix came up dirty reads sixteen.
    probe: tuple[str, bytes]
    marker: str  # to put between the instructions of a batch; no end of its bytes is also their start
    relative: re.Pattern[str]  # instructions whose bytes depend on where keystone thinks that they stand


def _syntax(target: str) -> Syntax:
    syntax: Syntax = registry.load(target, "encoding").SYNTAX
    return syntax


class Encoder(ABC):
    """`known` has the bytes of the instructions that it has seen."""

    works_in_batches = False

    def __init__(self) -> None:
        self.known: dict[str, bytes] = {}
        self._expected: dict[str, None] = {}

    def encode(self, texts: Iterable[str]) -> list[bytes]:
        """The bytes of each instruction."""
        texts = list(texts)
        with _LOCK:
            if len(self.known) > MAX_CACHED:
                self.known = {}
            known = self.known
            if fresh := dict.fromkeys([text for text in texts if text not in known]):
                batch, self._expected = list(fresh | self._expected), {}
                known.update(zip(batch, self.assemble(batch), strict=True))
        return [known[text] for text in texts]

    def expect(self, texts: Iterable[str]) -> None:
        """These may be asked for soon, so they are to go with the next batch."""
        if self.works_in_batches:
            with _LOCK:
                self._expected |= dict.fromkeys([text for text in texts if text not in self.known])

    @abstractmethod
    def assemble(self, texts: list[str]) -> list[bytes]: ...


class Keystone(Encoder):
    def __init__(self, target: str) -> None:
        super().__init__()
        try:
            import keystone
        except ImportError as error:
            # It reaches for distutils only after it has failed to load its library.
            reason = "its library is missing" if "distutils" in str(error) else error
            hint = "it has wheels only for Intel and AMD CPUs; without IRNB_ASSEMBLER, clang takes its place"
            raise Error(f"keystone could not be loaded: {reason}", hint=hint) from None
        self._syntax = syntax = _syntax(target)
        self._failure = keystone.KsError
        probe, expected = syntax.probe
        rejected = []  # kept alive, so that the next engine gets other memory
        for _ in range(100):
            self._engine = keystone.Ks(*(getattr(keystone, name) for name in syntax.keystone))
            if self._one(probe) == expected:
                self._marker_code = self._one(syntax.marker)
                return
            rejected.append(self._engine)
        raise Error("keystone misreads decimal numbers on this host")

    def assemble(self, texts: list[str]) -> list[bytes]:
        """A call costs as much as twenty instructions. If anything is amiss, each goes alone."""
        batch, found = [text for text in texts if not self._syntax.relative.match(text)], {}
        with suppress(Error):
            codes = self._one(f"\n{self._syntax.marker}\n".join(batch)).split(self._marker_code)
            if len(codes) == len(batch) and all(codes):
                found = dict(zip(batch, codes, strict=True))
        return [found.get(text) or self._one(text) for text in texts]

    def _one(self, text: str) -> bytes:
        try:
            code, _ = self._engine.asm(text, as_bytes=True)
        except self._failure as error:
            raise Error(f"the assembler refused `{text}`: {error}") from None
        if not code:
            raise Error(f"the assembler made nothing of `{text}`")
        return bytes(code)


class Clang(Encoder):
    """Each batch costs a process. The instructions go in one section, and their lengths in another."""

    works_in_batches = True

    def __init__(self, target: str) -> None:
        super().__init__()
        if (command := clang_command()) is None:
            raise Error("machine code needs keystone or clang as its assembler", hint=f"run {INSTALL}")
        self._command = [
            *command,
            "-target",
            toolchain_for(target).triple,
            "-c",
            "-x",
            "assembler",
            "-",
            "-o",
            "-",
        ]
        self._first_line = _syntax(target).directive

    def assemble(self, texts: list[str]) -> list[bytes]:
        from irnb.codegen.object.elf import read_sections

        count = len(texts)
        lines = [
            self._first_line,
            *(f".L{n}: {text}" for n, text in enumerate(texts)),
            f".L{count}:",
            ".data",
        ]
        lines += [f".byte .L{n + 1} - .L{n}" for n in range(count)]
        sections = read_sections(self._run("\n".join(lines) + "\n", texts))
        if ".rela.text" in sections or ".rel.text" in sections:
            raise Error(f"the assembler took a word for a symbol, in or after `{texts[0]}`")
        code, lengths = sections[".text"], sections[".data"]
        if 0 in lengths:
            raise Error(f"the assembler made nothing of `{texts[lengths.index(0)]}`")
        return [code[end - length : end] for end, length in zip(accumulate(lengths), lengths, strict=True)]

    def _run(self, source: str, texts: list[str]) -> bytes:
        try:
            done = subprocess.run(
                self._command, input=source.encode(), capture_output=True, timeout=MAX_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Error(f"cannot run clang's assembler: {error}", hint=f"run {INSTALL}") from None
        if not done.returncode and done.stdout.startswith(b"\x7fELF"):
            return done.stdout
        complaints = decode(done.stderr).strip()
        found = re.search(r":(\d+):\d+: error: ([^\r\n]*)", complaints)
        if found and 0 <= (index := int(found[1]) - 2) < len(texts):
            raise Error(f"the assembler refused `{texts[index]}`: {found[2]}")
        raise Error(f"clang's assembler failed: {complaints[:500]}", hint=f"run {INSTALL}")


def encoder_for(target: str) -> Encoder:
    """Keystone where it works, and else clang; or the one that IRNB_ASSEMBLER names."""
    with _LOCK:
        return _encoder(target, os.environ.get("IRNB_ASSEMBLER", ""))


@cache
def _encoder(target: str, choice: str) -> Encoder:
    match choice.strip().lower():
        case "keystone":
            return Keystone(target)
        case "clang":
            return Clang(target)
        case "":
            try:
                return Keystone(target)
            except Error:
                return Clang(target)
    raise Error(f"IRNB_ASSEMBLER must be keystone or clang, not {choice!r}")
