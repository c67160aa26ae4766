"""Forward stored and loaded values to later loads, across blocks.

    left: store %p, %a    right: %b = load %p    join: %c = load %p
    =>
    join: %c = phi [left: %a], [right: %b]

Each load searches backwards for what memory holds, along every path, until something may have
overwritten it. If only one edge into a join lacks the value, the load moves to that edge: the
partial redundancy elimination of Bodík, Gupta and Soffa, "Load-Reuse Analysis", as in LLVM's GVN.
An address that phis choose is searched for as each edge gives it, so a loop can reuse what its
last iteration read or wrote.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import Final

from irnb.analysis.accesses import COPIES, Access, accesses_of
from irnb.analysis.addresses import Span, span_at, span_on_edge
from irnb.analysis.alias import Aliases
from irnb.analysis.effects import ALLOCATES_ZEROS
from irnb.ir import ops
from irnb.ir.checks.dominance import operands_first, reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import split_edge
from irnb.ir.function import Block
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import PTR, ByteType, Type
from irnb.ir.values import Symbol, Value, const_bits
from irnb.passes.base import Log
from irnb.passes.utils.aliases import Touched
from irnb.passes.utils.congruence import merge_congruent_phis
from irnb.passes.utils.reinterpret import filled, part_of

_MAX_WORK: Final = 200  # accesses and blocks that one search looks at
_MAX_WORK_THROUGH_PHIS: Final = 50  # most such searches find nothing
_MAX_PREDS: Final = 8


def forward_loads(aliases: Aliases, log: Log) -> None:
    forwarder = _Forwarder(aliases, log)
    forwarder.run()
    if forwarder.joined > 1:  # Each such load has made phis of its own.
        merge_congruent_phis(aliases.func, log)


class _Unknown:
    """What memory holds cannot be told."""


_UNKNOWN: Final = _Unknown()


class _Search:
    """Where one span was found on the way back from a load, and the phis that bring its value there.

    `found` has None for a block that the search passed through.
    """

    def __init__(self, span: Span, load: Instr) -> None:
        self.span, self.load = span, load
        self.found: dict[Block, Access | None] = {}
        self.at_end: dict[Block, Value] = {}
        self.phis: dict[Block, Phi] = {}

    def value_after(self, block: Block) -> Value:
        pending: list[Phi] = []
        value = self._reaching(block, pending)
        while pending:
            phi = pending.pop()
            for pred in phi.parent.preds:
                phi.add_input(pred, self._reaching(pred, pending))
        return value

    def _reaching(self, block: Block, pending: list[Phi]) -> Value:
        while block not in self.at_end and block not in self.phis and len(block.preds) == 1:
            (block,) = block.preds
        if block in self.at_end:
            return self.at_end[block]
        if block not in self.phis:
            load = self.load
            self.phis[block] = Cursor(block, load.location).phi(load.type, name=load.reg.name)
            pending.append(self.phis[block])
        return self.phis[block].reg


class _Forwarder:
    def __init__(self, aliases: Aliases, log: Log) -> None:
        self.aliases, self.log, self.func, self.layout = aliases, log, aliases.func, aliases.layout
        self.in_block = {block: aliases.in_block[block][:] for block in self.func.blocks}
        self.rank = {block: n for n, block in enumerate(reverse_postorder(self.func))}
        self.touched = Touched()
        self.work = 0
        self.joined = 0  # how many loads have become phis
        self.wanted: Type = PTR  # the type of the access that is being searched for
        self.def_blocks: list[Block | None] = []

    def run(self) -> None:
        order, version = list(self.rank), self.func.version
        for block in order:
            accesses = self.in_block[block]
            for position in range(len(accesses)):
                access = accesses[position]
                if access.type is not None and self.func.version != version and _is_stale(access):
                    access = accesses[position] = accesses_of(access.instr, self.layout)[0]
                if access.span is None:
                    if self._is_zeroed(access.instr):
                        self.touched.add(Span(access.instr.reg, None))
                    continue
                if access.type is not None and not access.writes:
                    self._visit_load(access, access.span, access.type, position)
                elif access.type is not None:
                    self._visit_store(access, access.span, position)
                self.touched.add(access.span)
        for block in order:
            for access in self.in_block[block]:
                if type(access.type) is ByteType and access.instr.block is not None:
                    self._drop_casts(access)

    def _visit_load(self, load: Access, span: Span, type_: Type, position: int) -> None:
        instr = load.instr
        if (known := self._constant_at(span, type_)) is not None:
            self.log.note(instr, f"{span.base} is constant")
            instr.replace_with(known)
            return
        is_chosen = _is_chosen_by_phis(span, instr.parent)
        if span not in self.touched and not is_chosen:
            return
        self._start_search(span, type_)
        if is_chosen:
            self.def_blocks = []
        source = self._search_block(instr.parent, span, position)
        if isinstance(source, Access):
            self.log.note(instr, "reads what was " + ("written" if source.writes else "read") + " before")
            instr.replace_with(self._value(source, span, type_, instr))
        elif source is None:
            self._forward_across(load, span, type_, position, is_chosen)

    def _visit_store(self, store: Access, span: Span, position: int) -> None:
        """A store of what was just loaded from there changes nothing."""
        load, block = store.value.instr, store.instr.parent
        if load is None or load.block is not block or load.op.effect is not ops.Effect.READS:
            return
        self._start_search(span, store.value.type)
        source = self._search_block(block, span, position)
        if isinstance(source, Access) and source.instr is load and source.span is not None:
            if source.span.distance(span) or source.type is not store.type or load.type.bits % 8:
                return
            self.log.note(store.instr, "memory holds that already")
            store.instr.erase()

    # Searching

    def _start_search(self, span: Span, type_: Type) -> None:
        self.work, self.wanted, self.def_blocks = _MAX_WORK, type_, span.def_blocks()

    def _search_block(self, block: Block, span: Span, position: int) -> Access | _Unknown | None:
        """The last access before `position` that tells what the span holds. None to search on."""
        accesses, may_write = self.in_block[block], self.aliases.may_write
        self.work -= 1
        while position:
            position -= 1
            access = accesses[position]
            self.work -= 1
            if self.work < 0:
                return _UNKNOWN
            if access.instr.block is None:
                continue
            if access.span is None:
                if access.instr.result is span.base and self._is_zeroed(access.instr):
                    return access
            elif access.span.base is span.base and self._provides(access, access.span, span):
                return access
            if access.writes and may_write(access, span) and not self.aliases.is_constant(span):
                return _UNKNOWN
        # Further back, the registers of the address have another value or none.
        is_defined_here = block in self.def_blocks
        return (
            _UNKNOWN if is_defined_here or self.work < 0 or not 0 < len(block.preds) <= _MAX_PREDS else None
        )

    def _is_zeroed(self, call: Instr) -> bool:
        return call.type is PTR and self.aliases.effects.of(call) is ALLOCATES_ZEROS

    def _provides(self, access: Access, whole: Span, span: Span) -> bool:
        start, instr = whole.position_of(span), access.instr
        if start is None or instr.flags & ops.VOLATILE:
            return False
        if access.type is None:
            return access.writes and (instr.op is ops.MEMSET or self._copied_from(access, span) is not None)
        # A load of anything but bytes may be poison for the sake of a part that is not wanted.
        if access.writes or (isinstance(access.type, ByteType) and not access.type.bits % 8):
            return True
        return access.type is self.wanted

    def _copied_from(self, copy: Access, span: Span) -> Value | None:
        """What a copy out of a constant global put in the span."""
        if copy.instr.op not in COPIES or copy.span is None:
            return None
        source = span_at(copy.instr.args[1], span.size, self.layout)
        source.offset += span.offset - copy.span.offset
        return self._constant_at(source, self.wanted)

    def _constant_at(self, span: Span, type_: Type) -> Value | None:
        base = span.base
        if type(base) is not Symbol or base.name not in self.aliases.effects.constant:
            return None
        if span.size is None or not self.aliases.is_always_valid(span):
            return None
        contents = self.func.module.globals[base.name].contents(self.layout)
        start, end = span.offset, span.offset + span.size
        index = bisect_left(contents.addresses, start - self.layout.pointer_size + 1, key=lambda at: at[0])
        if index < len(contents.addresses) and contents.addresses[index][0] < end:
            offset, target = contents.addresses[index]
            return target if offset == start and type_ is PTR else None
        return const_bits(type_, int.from_bytes(contents.data[start:end], "little"))

    def _value(self, source: Access, span: Span, type_: Type, anchor: Instr) -> Value:
        if source.span is None:
            return const_bits(type_, 0)
        if source.type is not None:
            return part_of(Cursor(anchor), source.value, span.offset - source.span.offset, type_)
        return self._copied_from(source, span) or filled(Cursor(anchor), source.instr.args[1], type_)

    # Across blocks

    def _search_edge(self, pred: Block, search: _Search) -> bool:
        """Search every path to the end of `pred`, adding to `found` only if all give the value."""
        new: dict[Block, Access | None] = {}
        pending, self.def_blocks = [pred], search.span.def_blocks()
        while pending:
            block = pending.pop()
            if block not in search.found and block not in new:
                source = self._search_block(block, search.span, len(self.in_block[block]))
                if isinstance(source, _Unknown):
                    return False
                new[block] = source
                if source is None:
                    pending += block.preds
        search.found |= new
        return True

    def _forward_across(self, load: Access, span: Span, type_: Type, position: int, is_chosen: bool) -> None:
        instr, home = load.instr, load.instr.parent
        if is_chosen:
            self.work = min(self.work, _MAX_WORK_THROUGH_PHIS)
        shared, searches, lacking = _Search(span, instr), {}, None
        for pred in home.preds:
            search = _Search(span_on_edge(span, pred, home, self.layout), instr) if is_chosen else shared
            if self._search_edge(pred, search):
                searches[pred] = search
            elif lacking is not None or not self._can_move(pred, home, position):
                return
            else:
                lacking = pred
        distinct = dict.fromkeys(searches.values())
        if lacking is None:
            self.log.note(instr, "its value is known on every way here")
        elif all(source in (None, load) for search in distinct for source in search.found.values()):
            return
        else:
            self.log.note(instr, f"is needed only when coming from {lacking}")
            moved = self._copy_to_edge(instr, lacking)
            searches[moved.parent] = shared
            shared.at_end[moved.parent] = moved.reg
        for search in distinct:
            for block, source in search.found.items():
                if source is not None:
                    search.at_end[block] = self._value(source, search.span, type_, block.terminator)
        phi = Cursor(home, instr.location).phi(type_, name=instr.reg.name)
        shared.phis[home] = phi
        self.joined += 1
        for pred in home.preds:
            phi.add_input(pred, searches[pred].value_after(pred))
        instr.replace_with(phi.reg)
        _drop_trivial([each for search in {shared: None, **distinct} for each in search.phis.values()])

    def _can_move(self, pred: Block, home: Block, position: int) -> bool:
        """Whether the load is certain to run once its block is entered, and the edge is no loop's."""
        if pred.terminator.op is ops.SWITCH or self.rank.get(pred, -1) >= self.rank[home]:
            return False
        return all(self.aliases.always_continues(access) for access in self.in_block[home][:position])

    def _copy_to_edge(self, load: Instr, pred: Block) -> Instr:
        home = load.parent
        if len(pred.succs) > 1:
            pred = split_edge(pred, home)
            self.in_block[pred] = []
        at = Cursor(pred.terminator)
        copies: dict[Value, Value] = {phi.reg: phi.input(pred) for phi in home.phis}
        for instr in operands_first([load.reg], lambda i: i.block is home and i.op is not ops.PHI, set()):
            reg = copies[instr.reg] = self.func.new_reg(instr.type, instr.reg.name)
            last = at.insert(instr.copy(self.func, [copies.get(arg, arg) for arg in instr.args], reg))
        self.in_block[pred] += accesses_of(last, self.layout)
        return last

    # Bytes that are only on their way to or from another type

    def _drop_casts(self, access: Access) -> None:
        """Not for vectors: a bitcast packs the lanes of `<8 x i1>`, and memory gives each a byte."""
        instr, value = access.instr, access.value
        if access.writes:
            cast = value.instr
            if (
                instr.op is ops.STORE
                and cast is not None
                and cast.op is ops.BITCAST
                and cast.args[0].type.bits
            ):
                self.log.note(instr, "memory takes any type")
                instr.set_arg(1, cast.args[0])
        elif instr.op is ops.LOAD and (casts := instr.reg.users):
            if casts[0].type.bits and all(
                cast.op is ops.BITCAST and cast.type is casts[0].type for cast in casts
            ):
                self.log.note(instr, f"is only used as {casts[0].type}")
                typed = Cursor(instr).make(ops.LOAD, instr.args[:], casts[0].type)
                for cast in casts:
                    cast.replace_with(typed)
                instr.erase()


def _is_chosen_by_phis(span: Span, block: Block) -> bool:
    """Whether the block defines some of the address's registers, and only with phis."""
    if not isinstance(block.first, Phi):
        return False
    own = [v.instr for v in (span.base, *(t.value for t in span.terms)) if v.instr and v.instr.block is block]
    return bool(own) and all(isinstance(instr, Phi) for instr in own)


def _is_stale(access: Access) -> bool:
    """Whether its address used a load that has since been replaced."""
    assert access.span is not None
    return None in access.span.def_blocks()


def _drop_trivial(pending: list[Phi]) -> None:
    new = set(pending)
    while pending:
        phi = pending.pop()
        if phi.block is not None and (value := phi.sole_input()) is not None:
            pending += [user for user in phi.reg.uses if isinstance(user, Phi) and user in new]
            phi.replace_with(value)
