"""Tracing on x86_64."""

from typing import Final

from irnb.targets.x86.tracing import X86Tracer

TRACER: Final = X86Tracer(word=8, host_call=b"\x0f\x05")  # syscall
