"""The AAPCS64 calling convention."""

from irnb.codegen.convention import Convention
from irnb.codegen.mir.instructions import FIRST_FLOAT


class Aapcs64(Convention):
    abi = "aarch64"
    int_arguments = int_results = tuple(range(8))
    float_arguments = float_results = tuple(range(FIRST_FLOAT, FIRST_FLOAT + 8))
    sret_register = 8
    arrays_stay_together = True
