"""The way in for a kernel's text or JSON."""

from __future__ import annotations

import os
import re

from irnb.frontend.hints import reading
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.storage import read_json
from irnb.gpu.text.reader import read_kernel
from irnb.gpu.verifier import resolve
from irnb.support.diagnostics import Source
from irnb.support.source import make_source, read_source

_JSON = re.compile(r"(?:[\s\u200b]|//.*)*+\{")


def parse(text: str | bytes) -> KernelDescriptor:
    """Read and verify a kernel, from its text form or its JSON."""
    return read(make_source(text))


def load(path: str | os.PathLike[str]) -> KernelDescriptor:
    """Read and verify a kernel from a file that holds its text form or its JSON."""
    return read(read_source(path))


def read(source: Source) -> KernelDescriptor:
    with reading(source, "kernel"):
        if not _JSON.match(source.text):
            return read_kernel(source)
        resolve(descriptor := KernelDescriptor(*read_json(source)))
        return descriptor
