"""What to say when machine code faults, emulated or native."""

from __future__ import annotations

from irnb.codegen.object.linker import Image
from irnb.ir import ops
from irnb.ir.instructions import Instr, Terminator
from irnb.runtime.process import Fault, Limits, stop_message
from irnb.support.diagnostics import Trap


def check_globals_fit(image: Image, limits: Limits) -> None:
    if image.variables.size + image.constants.size > limits.memory + (1 << 16):
        raise Trap(
            f"the globals do not fit in the run's {limits.memory >> 20} MB of memory", hint="raise max_memory"
        )


def origin_at(image: Image, offset: int) -> Instr | None:
    """The IR instruction behind an offset into the text, or else the nearest that follows."""
    found = image.line_at(offset)
    if found is None:
        return None
    code, line = found
    return line.origin or next(
        (each.origin for each in code.lines if each.offset > line.offset and each.origin), None
    )


def refused(culprit: Instr | None) -> Fault:
    """For an exception that is not about memory."""
    if isinstance(culprit, Terminator):
        return Fault(stop_message(culprit))
    if culprit is not None and culprit.op in ops.DIVISIONS:
        return Fault("division by zero, or the least integer divided by -1")
    return Fault("the processor refused an instruction")
