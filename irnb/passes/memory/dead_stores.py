"""Dead store elimination: remove a write that nothing can read.

    store %p, 1;  br %c, left, right    left: store %p, 2    right: store %p, 3
    =>
    br %c, left, right    left: store %p, 2    right: store %p, 3

Each write searches forwards along every path, for a read before its bytes are overwritten,
freed, or gone with the frame. This is liveness on demand, as in LLVM's DSE.
"""

from __future__ import annotations

from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Final

from irnb.analysis.accesses import WRITES, Access
from irnb.analysis.addresses import Span
from irnb.analysis.alias import Aliases, Origin
from irnb.analysis.effects import FREES
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.function import Block
from irnb.ir.layout import Layout
from irnb.ir.types import Type
from irnb.ir.values import Constant, Poison, Value
from irnb.passes.base import Log
from irnb.passes.utils.aliases import Touched

_MAX_WORK: Final = 200  # accesses and blocks that one search looks at
_MAX_TRACKED: Final = 4096  # bytes of a write that several others may cover between them


class _Liveness(Enum):
    DEAD = auto()
    LIVE = auto()
    LOOP_CARRIED = auto()  # the address's registers change before the search ends


def remove_dead_stores(aliases: Aliases, log: Log) -> None:
    _Sweeper(aliases, log).run()


class _Sweeper:
    def __init__(self, aliases: Aliases, log: Log) -> None:
        self.aliases, self.log, self.in_block = aliases, log, aliases.in_block

    def run(self) -> None:
        aliases, later = self.aliases, Touched()
        for block in reversed(reverse_postorder(aliases.func)):
            accesses = self.in_block[block]
            for position in reversed(range(len(accesses))):
                write = accesses[position]
                instr, span = write.instr, write.span
                if span is None:
                    if (freed := self._freed(write)) is not None:
                        later.add(Span(freed, None))
                elif write.writes and not instr.flags & ops.VOLATILE:
                    in_frame = aliases.is_in_frame(span)
                    if span.size == 0 or _writes_poison(write):
                        reason = "what is there already will do"
                    elif in_frame and all(
                        o.hidden and o not in self._read_objects for o in aliases.origins(span.base)
                    ):
                        reason = "the variable is never read"
                    elif (in_frame or span in later) and self._is_dead(span, block, position, in_frame):
                        reason = "nothing reads what it writes"
                    else:
                        later.add(span)
                        continue
                    self.log.note(instr, reason)
                    instr.erase()

    @cached_property
    def _read_objects(self) -> set[Origin]:
        """The origins of the pointers that are read through, by the function or by its callees."""
        aliases, pointers = self.aliases, set[Value]()
        for block in aliases.func.blocks:
            for access in self.in_block[block]:
                if access.span is None:
                    positions = aliases.effects.of(access.instr).reads.positions
                    pointers.update(access.instr.args[position + 1] for position in positions)
                elif not access.writes:
                    pointers.add(access.span.base)
        return {origin for pointer in pointers for origin in aliases.origins(pointer)}

    def _freed(self, access: Access) -> Value | None:
        call = access.instr
        if self.aliases.effects.of(call) is not FREES or isinstance(call.args[1], Constant):
            return None
        return call.args[1]

    def _is_dead(self, span: Span, block: Block, position: int, in_frame: bool) -> bool:
        liveness = self._search(span, block, position, in_frame, is_exact=True)
        if liveness is _Liveness.LOOP_CARRIED and in_frame:
            liveness = self._search(span, block, position, in_frame, is_exact=False)
        return liveness is _Liveness.DEAD

    def _search(self, span: Span, start: Block, position: int, in_frame: bool, is_exact: bool) -> _Liveness:
        """Unless `is_exact`, only the object counts: any read of it is a use, and nothing overwrites."""
        aliases, work = self.aliases, _MAX_WORK
        def_blocks = span.def_blocks() if is_exact else []
        size = span.size if span.size is not None and span.size <= _MAX_TRACKED else 0
        # A bit for each byte that is not yet overwritten. A block is searched again for new ones.
        written = (1 << size) - 1 & ~_skipped(self.in_block[start][position], aliases.layout)
        pending = [(start, position + 1, written or 1)]
        searched: dict[Block, int] = {}
        while pending:
            block, first, alive = pending.pop()
            accesses = self.in_block[block]
            for index in range(first, len(accesses)):
                access, work = accesses[index], work - 1
                if work < 0:
                    return _Liveness.LIVE
                if access.instr.block is None:
                    continue
                other = access.span
                if other is None and is_exact and self._freed(access) is span.base:
                    break
                if other is None or not access.writes:
                    same_base = not is_exact and other is not None and other.base is span.base
                    if same_base or aliases.may_read(access, span):
                        return _Liveness.LIVE
                elif is_exact and other.base is span.base:
                    alive &= ~_overwritten(span, other, _skipped(access, aliases.layout), size)
                    if not alive:
                        break
            else:
                last, work = block.terminator, work - 1
                if work < 0 or (not last.targets and last.op is not ops.UNREACHABLE and not in_frame):
                    return _Liveness.LIVE
                for succ in block.succs:
                    if succ in def_blocks:
                        return _Liveness.LOOP_CARRIED
                    if new := alive & ~searched.get(succ, 0):
                        searched[succ] = searched.get(succ, 0) | new
                        pending.append((succ, 0, new))
        return _Liveness.DEAD


def _writes_poison(write: Access) -> bool:
    if write.instr.op is ops.MEMSET:
        return isinstance(write.instr.args[1], Poison)
    return write.type is not None and not write.type.bits % 8 and isinstance(write.value, Poison)


def _skipped(write: Access, layout: Layout) -> int:
    """A bit for each byte of its span that a write leaves as it was: the padding of an aggregate."""
    is_aggregate = write.instr.op in WRITES and not write.value.type.bits
    return _padding(write.value.type, layout) if is_aggregate else 0


@lru_cache(maxsize=32)
def _padding(type_: Type, layout: Layout) -> int:
    digits = bytearray(b"1" * layout.size(type_))
    for offset, leaf in layout.leaves(type_):
        digits[offset : offset + layout.stored_size(leaf)] = b"0" * layout.stored_size(leaf)
    return int(digits[::-1] or b"0", 2)


def _overwritten(span: Span, other: Span, skipped: int, size: int) -> int:
    """A bit for each of the span's first `size` bytes that `other` writes; all if it writes all."""
    if not skipped and other.position_of(span) is not None:
        return -1
    start = span.distance(other)
    if start is None or other.size is None:
        return 0
    first, last = max(start, 0), min(start + other.size, size)
    if first >= last:
        return 0
    return (1 << last) - (1 << first) & ~(skipped << start if start >= 0 else skipped >> -start)
