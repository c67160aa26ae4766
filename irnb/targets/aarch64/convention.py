"""The AAPCS64 calling convention."""

from irnb.codegen.convention import Convention
from irnb.codegen.mir.instructions import FIRST_FLOAT
from irnb.targets.aarch64.facts import ABI


class Aapcs64(Convention):
    abi = ABI
    int_arguments = int_results = tuple(range(8))
    float_arguments = float_results = tuple(range(FIRST_FLOAT, FIRST_FLOAT + 8))
    sret_register = 8
