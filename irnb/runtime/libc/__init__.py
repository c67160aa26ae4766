"""The C library of the interpreter and the emulator, written once against `Process`.

It behaves as glibc does in the C locale, and reaches nothing of the host but its clocks.
"""

from irnb.runtime.libc import clocks, ctype, maths, numbers, options, random, stdio, stdlib, strings  # noqa: F401
