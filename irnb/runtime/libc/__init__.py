"""The C library of the interpreter and the emulator, written once against `Process`.

It behaves as glibc does, and reaches nothing of the host but its clocks and a folder that is handed over.
"""

from irnb.runtime.libc import (  # noqa: F401
    clocks,
    complexes,
    ctype,
    environment,
    fenv,
    fopen,
    languages,
    locales,
    mappings,
    maths,
    numbers,
    options,
    random,
    signals,
    stdio,
    stdlib,
    strings,
    unistd,
    wctype,
    wide_streams,
    wide_strings,
)
