"""Assembly for people: our own lines, and capstone's reading of their bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from irnb.codegen.emit.assembler import Code, Draft, Encoding
from irnb.codegen.emit.emitter import spell_symbol, spell_target
from irnb.codegen.emit.lines import Line
from irnb.codegen.mir.printer import Listing, Row
from irnb.codegen.object.linker import Image
from irnb.support.diagnostics import Error


@dataclass(frozen=True, slots=True)
class Disassembled:
    address: int
    code: bytes
    text: str
    line: Line


def format_code(code: Code) -> Iterator[str]:
    return (row.text for row in _rows(code, str))


def assembly_listing(draft: Draft) -> Listing:
    return Listing(draft.name, "assembly", tuple(_rows(draft, str)))


def encoded_listing(code: Code) -> Listing:
    """Each line with its offset and bytes. The addresses of symbols are left for the linker to fill in."""
    rows = _rows(code, lambda line: f"{line.offset:>4x}  {line.code.hex(' '):<20}  {line}")
    return Listing(code.name, "bytes", tuple(rows))


def _rows(code: Code | Draft, text_of: Callable[[Line], str]) -> Iterator[Row]:
    used = {item.label for item in code.items if isinstance(item, Line)}
    used |= {label for table in code.tables for label in table.targets}
    yield Row(f"{spell_symbol(code.name)}:")
    for item in code.items:
        if isinstance(item, Line):
            yield Row(f"    {text_of(item)}", item, item.rule, item.origin)
        elif item in used:
            yield Row(f"{item.name}:", item, successors=())
    for table in code.tables:
        yield Row(f"{table.label.name}:")
        yield from (Row(f"    .long {target.name} - {table.label.name}") for target in table.targets)


def format_image(image: Image) -> str:
    parts = ["\n".join(format_code(code)) for code in image.codes]
    literals = [target for target in image.symbols if isinstance(target, bytes)]
    if literals:
        parts.append(
            "\n".join(f"{spell_target(data)}:\n    .byte {', '.join(map(hex, data))}" for data in literals)
        )
    return "\n\n".join(parts) + "\n"


def disassemble(code: Code, linked: bytes, start: int, encoding: Encoding) -> list[Disassembled]:
    """Each instruction of a function that begins `start` bytes into the `linked` text."""
    import capstone

    reader = capstone.Cs(*(getattr(capstone, name) for name in encoding.capstone))
    readings = reader.disasm_lite(linked[start : start + len(code.data)], start)
    rows = []
    for line in code.lines:
        address, size, mnemonic, operands = next(readings, (0, 0, "", ""))
        if (address, size) != (start + line.offset, len(line.code)):
            raise Error(f"capstone does not read `{line}` as one instruction")
        data = linked[address : address + size]
        rows.append(Disassembled(address, data, f"{mnemonic} {operands}".rstrip(), line))
    return rows
