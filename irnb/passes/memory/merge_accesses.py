"""Widen loads and stores where that saves instructions: where no part has to be extracted.

    %a: i8 = load %p;  %b: i8 = load %p.1;  store %q, %a;  store %q.1, %b
    =>
    %both: b16 = load %p;  store %q, %both

An extract costs as much as the load that it replaces, so `widen-loads` alone gains nothing. It
pays when the parts are stored side by side again, or shifted back into one integer. Stores of
constants, and of the parts of one integer, merge likewise. After gcc's store merging and bswap passes.
"""

from __future__ import annotations

from typing import Final

from irnb.analysis.accesses import READS, WRITES, Access
from irnb.analysis.alias import Aliases
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.instructions import Instr
from irnb.ir.types import IntType, byte_type, int_type
from irnb.ir.values import Const, Value, const_bits
from irnb.passes.base import Log
from irnb.passes.memory.widen import WINDOW, in_order, load_together, neighbours, span_of, start_address

_MOVES: Final = READS | WRITES
_JOINS: Final = (ops.OR, ops.ADD, ops.XOR)  # all alike, on bits that do not overlap
_MAX_STEPS: Final = 12


def merge_accesses(aliases: Aliases, log: Log) -> None:
    for block in aliases.func.blocks:
        moved = [instr.result or instr.args[-1] for instr in block.instrs if instr.op in _MOVES]
        if len(moved) > 1 and sum(value.type.bits <= 32 for value in moved) > 1:
            _merge_block(aliases, aliases.in_block[block], log)


def _merge_block(aliases: Aliases, accesses: list[Access], log: Log) -> None:
    loads = list(neighbours(aliases, accesses, False, lambda access: _sole_user(access.value) is not None))
    stores = list(neighbours(aliases, accesses, True, lambda access: True))
    if not loads and not stores:
        return
    position = {access: n for n, access in enumerate(accesses)}
    rises_to = {load: min(map(position.__getitem__, group)) for group in loads for load in group}
    loaded = {_values(part): part for group in loads for part in _with_halves(group)}
    for group in stores:
        # A store on its way down must not meet a load of its bytes on the way up.
        end = max(map(position.__getitem__, group))
        rising = [load for load in accesses[end : end + WINDOW] if rises_to.get(load, end) < end]
        if not any(aliases.may_write(store, span_of(load)) for store in group for load in rising):
            for part in _with_halves(group):
                if _is_intact(part):
                    _merge_stores(part, loaded.get(_values(part)), log)
    for group in loaded.values():
        if _is_intact(group):
            _rejoin(group, log)


def _values(group: list[Access]) -> tuple[Value, ...]:
    return tuple([access.value for access in group]) if _is_intact(group) else ()


def _is_intact(group: list[Access]) -> bool:
    return all(access.instr.block is not None for access in group)


def _with_halves(group: list[Access]) -> list[list[Access]]:
    """A group, and to fall back on, its halves and theirs."""
    found = [group]
    for whole in found:
        middle = span_of(whole[0]).offset + sum(span_of(access).size or 0 for access in whole) // 2
        for count, access in enumerate(whole):
            if span_of(access).offset == middle:
                found += [half for half in (whole[:count], whole[count:]) if len(half) > 1]
    return found


def _merge_stores(group: list[Access], sources: list[Access] | None, log: Log) -> None:
    last = in_order(group)[-1]
    wide = load_together(sources, byte_type) if sources else _joined(Cursor(last.instr), _values(group))
    if wide is not None:
        Cursor(last.instr).effect(ops.STORE, start_address(group, last), wide)
        for access in (*group, *(sources or ())):
            log.note(access.instr, f"is a part of one access of {wide.type}")
            access.instr.erase()


def _sole_user(value: Value) -> Instr | None:
    uses = value.uses or {}
    return next(iter(uses)) if len(uses) == 1 and sum(uses.values()) == 1 else None


def _order(shifts: list[int], widths: list[int]) -> int:
    """1 if parts at these shifts lie side by side in order of address, -1 if bytes in reverse, else 0.

    Swapping just two bytes costs more than moving them one by one.
    """
    low = min(shifts)
    if all(shift - low == sum(widths[:n]) for n, shift in enumerate(shifts)):
        return 1
    if len(widths) > 2 and set(widths) == {8} and shifts[::-1] == list(range(low, low + sum(widths), 8)):
        return -1
    return 0


def _joined(at: Cursor, values: tuple[Value, ...]) -> Value | None:
    """One value for these side by side, if they are constants or the parts of one integer."""
    widths = [value.type.bits for value in values]
    type_ = int_type(sum(widths))
    constants = [value.bits for value in values if isinstance(value, Const)]
    if len(constants) == len(values):
        whole = const_bits(type_, sum(bits << sum(widths[:n]) for n, bits in enumerate(constants)))
        # A larger constant has to be built in a register first.
        return whole if abs(whole.signed) < 1 << 31 or len(values) > 2 else None
    sources, shifts = zip(*map(_cut_from, values), strict=True)
    source, order = sources[0], _order(list(shifts), widths)
    if any(other is not source for other in sources) or not isinstance(source.type, IntType):
        return None
    if not order or min(shifts) + type_.bits > source.type.bits:
        return None
    joined = at.resize(at.value(ops.LSHR, source, min(shifts)) if min(shifts) else source, type_)
    return joined if order > 0 else at.value(ops.BSWAP, joined)


def _cut_from(value: Value) -> tuple[Value, int]:
    """The integer that a value is a part of, and the bit where the part starts."""
    if value.instr is None or value.instr.op is not ops.TRUNC:
        return value, 0
    source = value.instr.args[0]
    shift = source.instr
    if shift is not None and shift.op in (ops.LSHR, ops.ASHR) and isinstance(shift.args[1], Const):
        return shift.args[0], shift.args[1].bits
    return source, 0


def _rejoin(group: list[Access], log: Log) -> None:
    """Replace an expression that only shifts the loads of a group into one integer.

    Here an integer load is right: poison in any part poisoned the whole before.
    """
    paths = [_path_from(access.value) for access in group]
    root = next((instr for instr in paths[0] if all(instr in path for path in paths)), None)
    if root is None:
        return
    inside = {instr for path in paths for instr in list(path)[: list(path).index(root) + 1]}
    inside |= {access.instr for access in group}
    for instr in inside:
        if instr.op in _JOINS and not all(arg.instr in inside for arg in instr.args):
            return
    shifts, widths = [path[root] for path in paths], [access.value.type.bits for access in group]
    if not (order := _order(shifts, widths)):
        return
    log.note(root, f"is one load of {sum(widths) // 8} bytes")
    at, joined = Cursor(root), load_together(group, int_type)
    joined = at.resize(joined if order > 0 else at.value(ops.BSWAP, joined), root.type)
    root.replace_with(at.value(ops.SHL, joined, min(shifts)) if min(shifts) else joined)
    for instr in inside:
        instr.erase()


def _path_from(value: Value) -> dict[Instr, int]:
    """The instructions that carry all of a value's bits on, each with the shift that they have reached."""
    path: dict[Instr, int] = {}
    width, shift = value.type.bits, 0
    while (user := _sole_user(value)) is not None and len(path) < _MAX_STEPS:
        if user.op is ops.SHL and isinstance(user.args[1], Const):
            shift += user.args[1].bits
        elif user.op is not ops.ZEXT and user.op not in _JOINS:
            break
        if shift + width > user.type.bits:
            break
        path[user], value = shift, user.reg
    return path
