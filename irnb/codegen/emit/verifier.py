"""The verifiers of assembly and of its bytes."""

from __future__ import annotations

from collections import defaultdict

from irnb.codegen.emit.assembler import Code, Draft, Encoding
from irnb.codegen.emit.lines import Line
from irnb.codegen.emit.listing import disassemble
from irnb.codegen.mir.instructions import MFunction
from irnb.ir.instructions import Instr
from irnb.support.diagnostics import Diagnostic, Error
from irnb.support.names import spell


def verify_assembly(draft: Draft, machine: MFunction) -> list[Diagnostic]:
    """Each label that is used must be there, control must not run off the end, and each machine
    instruction must have been written with a mnemonic that its opcode's row allows."""
    lines = [item for item in draft.items if isinstance(item, Line)]
    defined = {*draft.items, *(table.label for table in draft.tables)}
    used = [line.label for line in lines if line.label] + [to for each in draft.tables for to in each.targets]
    found = [f"the label {label.name} is not defined" for label in used if label not in defined]
    if not lines or not lines[-1].leaves:
        found.append("control runs past the last line")
    written: dict[Instr | None, list[str]] = defaultdict(list)
    for line in lines:
        written[line.origin].append(str(line))
    for instr in (instr for block in machine.blocks for instr in block.instrs):
        spellings, texts = instr.op.spellings, written[instr.origin]
        if spellings and not any(text.startswith(spellings) for text in texts):
            found.append(f"{instr.op} was selected for `{instr.origin}`, but written as `{'; '.join(texts)}`")
    return [Diagnostic(f"in @{spell(draft.name)}: {problem}") for problem in found]


def verify_encoding(code: Code, encoding: Encoding) -> list[Diagnostic]:
    """Capstone must read each line as one instruction, and each branch as going to its label."""
    try:
        readings = disassemble(code, code.data, 0, encoding)
    except Error as error:
        return error.diagnostics
    return [
        Diagnostic(f"in @{spell(code.name)}: `{each.line}` is encoded as `{each.text}`, and misses its label")
        for each in readings
        if each.line.leaves
        and each.line.label is not None
        and each.text.split()[-1].lstrip("#")
        not in (hex(each.line.label.offset), str(each.line.label.offset))
    ]
