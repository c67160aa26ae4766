"""What a machine pass must keep true, beyond what the verifier of the machine IR checks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, FIRST_VIRTUAL, MBlock, MFunction, MInstr
from irnb.codegen.mir.printer import Printer


class Invariants:
    """They are noted before the pass runs, and compared afterwards."""

    def __init__(self, func: MFunction) -> None:
        self._func = func
        self._definitions = _definitions(func)
        self._setters = {reader: setter for block in func.blocks for reader, setter in _flag_setters(block)}

    def violations(self, printer: Printer, is_allocated: bool) -> Iterator[str]:
        func, text = self._func, printer.instruction
        for register, count in _definitions(func).items() if not is_allocated else ():
            if count > max(self._definitions[register], 1):
                yield f"{printer.place(register)} is written twice; take a new register for each result"
        present = {instr for block in func.blocks for instr in block.instrs}
        for block in func.blocks:
            for reader, setter in _flag_setters(block):
                meant = self._setters.get(reader)
                if setter is None and (meant is not None or reader not in self._setters):
                    yield f"in {printer.label(block)}, nothing sets the flags that `{text(reader)}` reads"
                elif meant in present and setter is not meant and meant is not None and setter is not None:
                    yield (
                        f"in {printer.label(block)}, `{text(reader)}` read the flags of `{text(meant)}`,"
                        f" and now reads those of `{text(setter)}`"
                    )


def _definitions(func: MFunction) -> Counter[int]:
    written = [r.id for block in func.blocks for i in block.instrs for r in i.regs if r.role >= DEF]
    written += [phi.result for block in func.blocks for phi in block.phis]
    return Counter(register for register in written if register >= FIRST_VIRTUAL)


def _flag_setters(block: MBlock) -> Iterator[tuple[MInstr, MInstr | None]]:
    """Each instruction that reads the flags, with the last before it that writes them."""
    setter = None
    for instr in block.instrs:
        if instr.op.reads_flags and not (instr.op is mir.BRANCH and instr.regs):  # that one tests a register
            yield instr, setter
        if instr.op.writes_flags:
            setter = instr
