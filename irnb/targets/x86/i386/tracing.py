"""Tracing on 32-bit x86."""

from typing import Final

from irnb.targets.x86.tracing import X86Tracer

TRACER: Final = X86Tracer(word=4, host_call=b"\xcd\x80")  # int 0x80
