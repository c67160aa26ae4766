"""Whether two instructions can touch the same memory."""

from __future__ import annotations

from itertools import combinations
from typing import Final

from irnb.analysis.accesses import READS, WRITES, Access, accesses_of
from irnb.analysis.addresses import Span, has_deref
from irnb.analysis.alias import Aliases, Answer, aliases
from irnb.analysis.queries.base import FunctionFacts, with_definitions
from irnb.ir.edit.arguments import require_placed
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr
from irnb.support.diagnostics import Error

_ONE_OBJECT: Final = Answer("may", "they are in the same object")
_MAX_PRINTED: Final = 12  # accesses, of which each pair takes a line


class AliasQueries(FunctionFacts):
    title = "aliases"

    def __init__(self, func: Function) -> None:
        super().__init__(with_definitions(func, "alias"))
        self._known: tuple[object, Aliases] | None = None

    def __repr__(self) -> str:
        accesses = self.accesses
        lines = [super().__repr__().partition("\n")[0]]
        lines += [f"{n}: {instr}" for n, instr in enumerate(accesses[:_MAX_PRINTED], 1)]
        for (i, a), (j, b) in combinations(enumerate(accesses[:_MAX_PRINTED], 1), 2):
            answer = self.query(a, b)
            lines.append(f"{i} and {j}: {answer.verdict}; {answer.reason}")
        more = len(accesses) - _MAX_PRINTED
        return "\n".join([*lines, f"and {more} more accesses"] if more > 0 else lines)

    @property
    def accesses(self) -> list[Instr]:
        """The function's loads, stores, and reads and writes of places."""
        return [instr for instr in self.function.instructions() if instr.op in READS or instr.op in WRITES]

    def size(self, access: Instr) -> int:
        """How many bytes it reads or writes."""
        return self._span(access).size or 0

    def query(self, a: Instr, b: Instr, *, across_iterations: bool = False) -> Answer:
        """Whether two accesses share a byte, if each register in their addresses has one value in both.

        With `across_iterations`, the registers may have any values, so only different objects are apart.
        """
        known = self._aliases()
        first, second = (self._span(each) for each in (a, b))
        if not across_iterations:
            return known.query(a, b)
        if first.base is second.base:
            return _ONE_OBJECT
        return known.compare(first, second)

    def may_write(self, instr: Instr, access: Instr) -> bool:
        """Whether any instruction, such as a call, may write a byte of a load or store."""
        return any(self._aliases().may_write(each, span) for each, span in self._pairs(instr, access))

    def may_read(self, instr: Instr, access: Instr) -> bool:
        return any(self._aliases().may_read(each, span) for each, span in self._pairs(instr, access))

    def notes(self) -> dict[Block | Instr, str]:
        return {}

    def _pairs(self, instr: Instr, access: Instr) -> list[tuple[Access, Span]]:
        """A place that has a deref also reads the pointers on its way."""
        layout, spans = self.function.module.layout, [self._span(access)]
        if has_deref(access):
            spans = [each.span for each in accesses_of(access, layout) if each.span is not None]
        made = accesses_of(require_placed(instr, "alias", self.function), layout)
        return [(each, span) for each in made for span in spans]

    def _span(self, access: Instr) -> Span:
        if require_placed(access, "alias", self.function).op not in READS | WRITES:
            hint = "may_write and may_read take any instruction first"
            raise Error(f"{access.op} is not a load, a store or an access of a place", access.location, hint)
        return self._aliases().span_of(access)

    def _aliases(self) -> Aliases:
        """An edit of any function may change what a call does, or let the address of a global escape."""
        module = with_definitions(self.function, "alias").module
        stamp = [(func, func.version) for func in module.functions.values()], list(module.globals.values())
        if self._known is None or self._known[0] != stamp:
            # The summaries of bodies follow registers to their definitions, which the linear form lacks.
            self._known = stamp, aliases(self.function, whole=not any(func.is_linear for func in module))
        return self._known[1]


def alias(func: Function) -> AliasQueries:
    """`alias(func).query(a, b)` has the `verdict` "no", "may" or "must", and its `reason`."""
    return AliasQueries(func)
