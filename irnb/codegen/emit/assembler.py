"""Lines to bytes. The encoder does single instructions; labels and branch lengths are ours."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Final

from irnb.codegen.emit.encoder import encoder_for
from irnb.codegen.emit.lines import Fix, Item, JumpTable, Label, Line, Relocation
from irnb.ir.layout import align_up

CACHE_LINE: Final = 64


class Encoding(ABC):
    """What the assembler and linker must know of a target's bytes."""

    name: str
    filler: bytes  # traps if it is run
    address_size = 8  # the bytes that an `ABSOLUTE` relocation fills
    longest_run: int | None = None  # the most that one `count` can take
    capstone: tuple[str, str]  # the names of its architecture and mode

    @abstractmethod
    def reaches(self, line: Line, distance: int) -> bool:
        """Whether a line, as it is now encoded, can refer to a label `distance` from its start."""

    @abstractmethod
    def lengthen(self, line: Line) -> list[Item]:
        """What takes the place of a line that does not reach its label, already encoded."""

    @abstractmethod
    def aim(self, line: Line, distance: int) -> bytes: ...

    @abstractmethod
    def locate(self, line: Line, relocation: Relocation) -> Relocation:
        """The relocation with its offset in the line, and the addend that ELF would give it."""

    @abstractmethod
    def patch(self, memory: bytearray, offset: int, fix: Fix, place: int, address: int) -> None:
        """Make the field at `offset`, whose own address is `place`, refer to `address`."""

    @abstractmethod
    def far_jump(self, place: int, cell: int) -> bytes:
        """At most 16 bytes, to stand at `place`, that jump to the address held in `cell`."""

    @abstractmethod
    def count(self, amount: int, checks_budget: bool) -> list[str | bytes]:
        """Instructions that take `amount` from the fuel counter, changing only the scratch register.

        Those that check the budget may change the flags, and call the host when fuel runs out.
        """

    @abstractmethod
    def increment(self, address: int) -> list[str | bytes]:
        """Instructions that add one to a 64-bit counter, keeping the flags and all that `count` keeps."""

    def padding(self, offset: int, length: int) -> list[bytes]:
        """Instructions that do nothing, to align a loop of `length` bytes that would start at `offset`."""
        return []

    def prepare(self, line: Line) -> bytes | None:
        """The bytes of a line with a label or a relocation, if the encoder is not to see it."""
        return None


@dataclass(frozen=True, slots=True)
class Code:
    """One assembled function. Its jump tables follow its instructions."""

    name: str
    items: list[Item]
    tables: list[JumpTable]
    data: bytes
    relocations: list[Relocation]

    @property
    def lines(self) -> list[Line]:
        return [item for item in self.items if isinstance(item, Line)]

    @property
    def align(self) -> int:
        """Loops are placed within cache lines, counting from the function's start."""
        return CACHE_LINE if _has_loops(self.items) else 16


class Draft:
    """A function that waits to be assembled. All that wait together cost the encoder one batch."""

    def __init__(self, name: str, items: list[Item], tables: list[JumpTable], encoding: Encoding) -> None:
        self.name, self.items, self.tables, self._encoding = name, items, tables, encoding
        self._encoder = encoder_for(encoding.name)
        self._fresh: list[Line] = []
        for item in items:
            if isinstance(item, Line) and not item.code:
                if (item.label or item.relocation) and (code := encoding.prepare(item)):
                    item.code = code
                else:
                    self._fresh.append(item)
        self._encoder.expect(line.text for line in self._fresh)

    def assemble(self) -> Code:
        for line, code in zip(self._fresh, self._encoder.encode([f.text for f in self._fresh]), strict=True):
            line.code = code
        return _join(self.name, _relax(self.items, self.tables, self._encoding), self.tables, self._encoding)


def _join(name: str, items: list[Item], tables: list[JumpTable], encoding: Encoding) -> Code:
    data, relocations = bytearray(), []
    for item in items:
        if isinstance(item, Line):
            if item.label is not None:
                item.code = encoding.aim(item, item.label.offset - item.offset)
            if item.relocation is not None:
                found = encoding.locate(item, item.relocation)
                relocations.append(found.moved_by(item.offset))
            data += item.code
    for table in tables:
        data += (encoding.filler * 4)[: table.label.offset - len(data)]
        for target in table.targets:
            data += (target.offset - table.label.offset).to_bytes(4, "little", signed=True)
    return Code(name, items, tables, bytes(data), relocations)


def _relax(items: list[Item], tables: list[JumpTable], encoding: Encoding) -> list[Item]:
    """Start with every branch short, and lengthen those that do not reach until all do."""
    has_loops = _has_loops(items)
    while True:
        offset, lengths = 0, _loop_lengths(items) if has_loops else {}
        padded: dict[Item, list[Item]] = {}
        aimed: list[tuple[Line, Label]] = []
        for item in items:
            if isinstance(item, Line):
                item.offset = offset
                offset += len(item.code)
                if item.label is not None:
                    aimed.append((item, item.label))
                continue
            if item in lengths:
                padded[item] = [item]
                for filler in encoding.padding(offset, lengths[item]):
                    padded[item].insert(-1, Line("nop", None, "align the loop", offset=offset, code=filler))
                    offset += len(filler)
            item.offset = offset
        for table in tables:
            table.label.offset = align_up(offset, 4)
            offset = table.label.offset + 4 * len(table.targets)
        longer: dict[Item, list[Item]] = {
            line: encoding.lengthen(line)
            for line, label in aimed
            if not encoding.reaches(line, label.offset - line.offset)
        }
        if not longer:
            return _spliced(items, padded)
        items = _spliced(items, {line: new for line, new in longer.items() if new != [line]})


def _has_loops(items: list[Item]) -> bool:
    return any(item.starts_loop for item in items if type(item) is Label)


def _spliced(items: list[Item], replacements: dict[Item, list[Item]]) -> list[Item]:
    return [each for item in items for each in replacements.get(item, (item,))] if replacements else items


def _loop_lengths(items: list[Item]) -> dict[Item, int]:
    """For each label that starts a loop, the bytes up to the end of the last branch back to it."""
    starts: dict[Item | None, int] = {}
    lengths: dict[Item, int] = {}
    offset = 0
    for item in items:
        if isinstance(item, Line):
            offset += len(item.code)
            if item.label is not None and item.label in starts:
                lengths[item.label] = offset - starts[item.label]
        elif item.starts_loop:
            starts[item] = offset
    return lengths


def with_counters(code: Code, encoding: Encoding) -> Draft:
    """The same function, with each straight run of instructions paying for itself in advance.

    The amounts are those of the plain code, so the fuel that a run uses is exactly the number
    of instructions that the plain code would have executed.
    """
    labels = {
        item: replace(item, starts_loop=False)
        for item in (*code.items, *(t.label for t in code.tables))
        if isinstance(item, Label)
    }
    targets = {line.label for line in code.lines} | {
        label for table in code.tables for label in table.targets
    }
    items: list[Item] = []
    run: list[Line] = []
    checks_budget = False

    def finish_run() -> None:
        nonlocal checks_budget
        if run:
            for part in encoding.count(len(run), checks_budget):
                text, data = (part, b"") if isinstance(part, str) else ("", part)
                items.append(Line(text, run[0].origin, "count", code=data))
            items.extend(run)
            run.clear()
            checks_budget = False

    for item in code.items:
        if isinstance(item, Line):
            # A line that was aimed at a label is encoded afresh.
            run.append(
                replace(item, label=item.label and labels[item.label], code=b"" if item.label else item.code)
            )
            if item.leaves or len(run) == encoding.longest_run:
                finish_run()
        elif item in targets or item.checks_budget:
            finish_run()
            items.append(labels[item])
            checks_budget |= item.checks_budget
    finish_run()
    tables = [
        JumpTable(labels[table.label], [labels[label] for label in table.targets]) for table in code.tables
    ]
    return Draft(code.name, items, tables, encoding)
