"""The opcode reference, made from the op table: `python -m irnb.ir.text.reference > docs/opcodes.md`."""

from __future__ import annotations

from collections.abc import Iterable

from irnb.ir import ops
from irnb.ir.flags import FLAG_HELP

_INTRODUCTION = """\
# Opcodes

This page is made from the op table by `python -m irnb.ir.text.reference`.

A signature reads `operands -> result`. `T:int` introduces a type variable and the kinds that it
may take, and `N:int=i64` gives the type that a bare number has there. A result type that no
operand fixes is written on the instruction: `%y: i64 = sext %x`. Unless its line says
otherwise, a computation on poison gives poison. The opcodes on integers and floats also take
[vectors](ir.md#vectors), lane by lane.
"""
_HEADINGS = {
    ops.Effect.PURE: "Pure: these float in the sea form",
    ops.Effect.PINNED: "Pinned to their block",
    ops.Effect.TRAPS: "Possibly undefined: never moved to where they might not have run",
    ops.Effect.READS: "Reading memory",
    ops.Effect.WRITES: "Changing memory or the stack",
    ops.Effect.CONTROL: "Terminators",
}


def reference_page() -> str:
    lines = [_INTRODUCTION]
    for effect, heading in _HEADINGS.items():
        lines += _section(heading, [op for op in ops.TABLE.values() if op.effect is effect])
    lines += _section(
        "Made by the back end: they show in traces, and no program may use them", ops.BACK_END.values()
    )
    lines += [
        "## Flags",
        "",
        "A flag follows its opcode: `add.nsw.nuw`.",
        "",
        "| Flag | Meaning |",
        "|---|---|",
    ]
    lines += [f"| `{name}` | {help_} |" for name, help_ in FLAG_HELP.items()]
    return "\n".join([*lines, ""])


def _section(heading: str, opcodes: Iterable[ops.Op]) -> list[str]:
    lines = [f"## {heading}", "", "| Opcode | Signature | Flags | Meaning |", "|---|---|---|---|"]
    for op in opcodes:
        signature, flags = op.signature.replace("|", "\\|"), ops.spell_flags(op.flags).replace(".", " ")
        lines.append(f"| `{op}` | `{signature}` |{flags} | {op.help} |")
    return [*lines, ""]


if __name__ == "__main__":
    print(reference_page(), end="")
