"""Why a value is on the stack, worked out from the allocator's intervals after the fact."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from irnb.analysis.variables import SourceVariables, named_values
from irnb.codegen.emit.lines import Line
from irnb.codegen.mir.instructions import DEF, Area, Mem, MInstr, Slot, SlotAddress
from irnb.codegen.regalloc.intervals import Bundle
from irnb.driver.placement import Placement
from irnb.ir.values import Local, Reg, Symbol
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.subjects import variable_keys
from irnb.support.diagnostics import plural
from irnb.support.names import spell


@dataclass(frozen=True, slots=True)
class Named:
    """A bundle as people know it: by the source's `variables`, and by the IR's `registers`."""

    key: str
    variables: dict[str, str]  # their names, by key
    registers: list[str]
    otherwise: str

    def __str__(self) -> str:
        return ", ".join([*dict.fromkeys(self.variables.values())][:3]) or (
            self.registers[0] if self.registers else self.otherwise
        )

    @property
    def links(self) -> list[str]:
        return [*self.registers[1:], *self.variables]


@dataclass(eq=False, slots=True)
class Spill:
    """`position` is where the pressure was that `reason` tells of, and `holders` had the registers there."""

    named: Named
    slot: str
    reason: str
    position: int
    line: str  # its key
    holders: str
    stores: list[Line] = field(default_factory=list)
    loads: list[Line] = field(default_factory=list)

    @property
    def links(self) -> list[str]:
        return [*self.named.links, *([self.line] if self.line else [])]


class Spills:
    """`live` says, for integers and for floats, how many values are live at each position."""

    def __init__(self, placement: Placement, variables: SourceVariables) -> None:
        self._placement, self._variables = placement, variables
        unit, self._bundles = placement.unit, placement.allocation.bundles
        self._values, target = named_values(unit.func), unit.target
        ints = [r for r in target.int_registers if not (unit.machine.moves_stack and r == target.frame_base)]
        self.banks = {False: ints[: unit.registers], True: list(target.float_registers[: unit.registers])}
        owners = {variables.owner(instr.location) for instr in unit.func.instructions()}
        self._keys = {id(each): key for func in owners if func for key, each in variable_keys(func).items()}
        self.length = max(placement.lifetimes.end.values())
        self.live = {is_float: self._count_live(is_float) for is_float in self.banks}
        self.names = {bundle: self._name(bundle) for bundle in self._bundles}
        self.by_bundle = {
            bundle: self._explain(bundle, bundle.slot) for bundle in self._bundles if bundle.slot
        }
        self.by_offset: dict[int, list[Spill]] = {}  # of each line that touches their slots
        self._find_accesses()

    def is_float(self, bundle: Bundle) -> bool:
        return self._placement.unit.machine.is_float[bundle.members[0]]

    def line_at(self, position: int) -> str:
        """The key of the source line of the instruction there, or of the next that has one."""
        for at in range(position, self.length, 2):
            instr = self._placement.instr_at(at)
            if (
                instr
                and instr.origin
                and instr.rule != "constant"
                and (location := keys.origin(instr.origin))
            ):
                return keys.of_location(location, self._placement.unit.func)
        return ""

    def _name(self, bundle: Bundle) -> Named:
        unit, known = self._placement.unit, self._placement.allocation.names
        registers = list(dict.fromkeys("%" + spell(known[n]) for n in sorted(bundle.members) if n in known))
        values = [value for name in registers if isinstance(value := self._values.get(name), Reg | Local)]
        held = [each for value in values for each in self._variables.of(value, unit.func)]
        variables = {self._keys.get(id(each), f"variable {each.name}"): each.name for each in held}
        constant = bundle.constant
        if isinstance(constant, SlotAddress):
            otherwise = f"address of {constant.slot.name or 'the stack arguments'}"
        else:
            otherwise = "temporary" if constant is None else str(constant)
        key = registers[0] if registers else f"{unit.target.name} v{bundle.members[0]}"
        return Named(key, variables, registers, otherwise)

    def _count_live(self, is_float: bool) -> list[int]:
        """A constant counts only while it has a register."""
        changes = [0] * (self.length + 1)
        for bundle in self._bundles:
            for piece in bundle.pieces if self.is_float(bundle) == is_float else ():
                for start, end in zip(piece.starts, piece.ends, strict=True):
                    if isinstance(piece.where, int | Slot):
                        changes[start] += 1
                        changes[end] -= 1
        return list(accumulate(changes))

    def _explain(self, bundle: Bundle, slot: Slot) -> Spill:
        """The cause is the place, while it is on the stack, that is shortest of registers."""
        placement, is_float = self._placement, self.is_float(bundle)
        unit, bank, live = placement.unit, self.banks[is_float], self.live[is_float]
        is_vector = bundle.members[0] in unit.machine.vectors
        preserved = [] if is_vector else [r for r in bank if r in unit.target.callee_saved]
        pieces = [piece for piece in bundle.pieces if piece.where is slot] or bundle.pieces
        ranges = [range(*ends) for piece in pieces for ends in zip(piece.starts, piece.ends, strict=True)]
        calls = [at for at in placement.lifetimes.calls if any(at in each for each in ranges)]
        peak = max((max(each, key=live.__getitem__) for each in ranges), key=live.__getitem__)
        call = max(calls, key=live.__getitem__, default=None)
        kind = "vector" if is_vector else "float" if is_float else "integer"
        if call is not None and live[call] - len(preserved) >= live[peak] - len(bank):
            position, callee = call, _callee(placement.instr_at(call))
            survivors = (
                f"only {plural(len(preserved), f'{kind} register')}"
                if preserved
                else f"none of the {len(bank)} {kind} registers"
            )
            reason = f"it is live across {callee}{self._on_line(call)}"
            if live[call] > len(preserved):
                others = f" with {plural(live[call] - 1, 'other value')}" if live[call] > 1 else ""
                reason += f"{others}, and a call preserves {survivors}"
        else:
            position = peak
            demand = (
                f"{plural(live[peak], f'{kind} value')} live{self._on_line(peak)}, for {len(bank)} registers"
            )
            reason = demand if live[peak] > len(bank) else f"the allocator's choice, with at most {demand}"
        if slot.area is Area.INCOMING:
            where, reason = "its argument's", f"it arrives on the stack; {reason}"
        else:
            where = f"{'frame' if unit.machine.moves_stack else 'sp'}+{slot.offset}"
        holders = ", ".join(self._holders(position, is_float))
        return Spill(self.names[bundle], where, reason, position, self.line_at(position), holders)

    def _on_line(self, position: int) -> str:
        line = self.line_at(position)
        return f" on {line}" if line else f" in {self._placement.lifetimes.block_at(position)}"

    def _holders(self, position: int, is_float: bool) -> Iterator[str]:
        names = self._placement.unit.target.register_names
        for bundle in self._bundles:
            if self.is_float(bundle) == is_float and not _distance(bundle, position):
                if isinstance(where := bundle.where_at(position), int):
                    yield f"{self.names[bundle]} in {names[where]}"

    def _find_accesses(self) -> None:
        """Values that are never live together may share a slot, and then the nearest is meant."""
        sharers: dict[Slot, list[Bundle]] = {}
        for bundle in self.by_bundle:
            assert bundle.slot is not None
            sharers.setdefault(bundle.slot, []).append(bundle)
        last_lines = {line.number: line for line in self._placement.unit.code.lines}
        for line in last_lines.values():
            if (instr := self._placement.instr_of(line)) is None:
                continue
            for slot, is_store in _slots_of(instr):
                if slot in sharers:
                    near = self._placement.position_near(line)
                    spill = self.by_bundle[min(sharers[slot], key=lambda each: _distance(each, near))]
                    (spill.stores if is_store else spill.loads).append(line)
                    if spill not in self.by_offset.setdefault(line.offset, []):
                        self.by_offset[line.offset].append(spill)


def _callee(call: MInstr | None) -> str:
    target = call.operands[0] if call and call.operands else None
    return f"the call of {target.name.lstrip(chr(0))}" if isinstance(target, Symbol) else "a call"


def _distance(bundle: Bundle, position: int) -> int:
    """From a position to the nearest at which a bundle is live."""
    ranges = (ends for piece in bundle.pieces for ends in zip(piece.starts, piece.ends, strict=True))
    return min(max(start - position, position - end + 1, 0) for start, end in ranges)


def _slots_of(instr: MInstr) -> Iterator[tuple[Slot, bool]]:
    """Each slot that an instruction touches, and whether it writes it."""
    for operand in instr.regs:
        if isinstance(operand.where, Slot):
            yield operand.where, operand.role >= DEF
    for each in instr.operands:
        if isinstance(each, Mem) and isinstance(each.base, Slot):
            yield each.base, not any(operand.role >= DEF for operand in instr.regs)
