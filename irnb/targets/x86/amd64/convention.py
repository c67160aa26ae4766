"""The System V calling convention for x86_64."""

from irnb.codegen.convention import Convention
from irnb.targets.x86 import registers as r
from irnb.targets.x86.amd64.facts import ABI


class SystemV(Convention):
    abi = ABI
    int_arguments = (r.RDI, r.RSI, r.RDX, r.RCX, r.R8, r.R9)
    float_arguments = r.XMM[:8]
    int_results = (r.RAX, r.RDX)
    float_results = r.XMM[:2]
