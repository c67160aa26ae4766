"""Run the back end's rows on each function, or take its code from the memo."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Final

from irnb.codegen.emit.assembler import Code, Draft, Encoding, with_counters
from irnb.codegen.emit.lines import Item, Line
from irnb.codegen.regalloc import MIN_REGISTERS
from irnb.codegen.regalloc.checker import check_allocation
from irnb.codegen.target import Target
from irnb.driver.frozen import Locations, freeze, with_line, without_line
from irnb.driver.memo import Memo, Surroundings
from irnb.driver.own_steps import rows_of
from irnb.driver.parallel import share_out
from irnb.driver.progress import Progress, reporting
from irnb.driver.rows import BackEndForm, BackEndPass, Unit
from irnb.driver.table import BACK_END
from irnb.driver.transport import LINE_FIELDS
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, Terminator
from irnb.ir.module import Module
from irnb.ir.types import AggregateType
from irnb.support.diagnostics import Error, Location

_LINE_WEIGHT: Final = 4  # a line and the IR that it came from, against one frozen instruction


@dataclass(frozen=True, slots=True)
class Compiled:
    """A function's code, and how many of its values were spilled.

    If a memo is in use, it has the function under `key`, and `locations` are those of its IR.
    """

    code: Code
    spills: int
    key: Hashable = None
    locations: Locations = ()


def check_options(module: Module, target: Target, registers: int | None) -> None:
    """Refuse a module that is tied to another ABI, and too few registers."""
    if module.abi is not None or module.layout.pointer_size != 8 or _shares_aggregates(module):
        from irnb.frontend.llvm.abi import check_abi

        check_abi(module, target.name)
    if registers is not None and (not isinstance(registers, int) or registers < MIN_REGISTERS):
        raise Error(f"the allocator needs at least {MIN_REGISTERS} registers, not {registers!r}")


def _shares_aggregates(module: Module) -> bool:
    """Whether an external function takes or gives one. It might be a vector, which has an ABI of its own."""
    signatures = [func.signature for func in module.functions.values() if func.is_external]
    types = [type_ for each in signatures for type_ in (each.result, *(param.type for param in each.params))]
    return any(isinstance(type_, AggregateType) for type_ in types)


def compile_function(func: Function, target: Target, registers: int | None = None) -> Unit:
    """Take a copy of the function through every row. `registers` limits the allocator."""
    unit = Unit(func.copy(func.module), target, registers)
    run_rows(unit, rows_of(func.module))
    return unit


def run_rows(unit: Unit, rows: Iterable[BackEndPass]) -> None:
    """Setting IRNB_CHECK in the environment has each allocation checked, as the tests do."""
    for row in rows:
        if row.applies(unit.target):
            row.run(unit)
            if row.allocates and os.environ.get("IRNB_CHECK"):
                check_allocation(unit.machine, unit.target)


def compile_module(
    module: Module,
    target: Target,
    registers: int | None = None,
    progress: Progress | None = None,
    memo: Memo | None = None,
    rows: Sequence[BackEndPass] = BACK_END,
) -> list[Compiled]:
    """What the memo lacks is compiled, on several cores if there is much of it."""
    if module.back_end:  # a user's step may depend on anything, so it always runs, and in this process
        rows, memo = rows_of(module, rows), None
    results: dict[Function, Compiled] = {}
    keys: dict[Function, tuple[Hashable, Locations]] = {}
    if memo is not None:
        options = (target, registers, tuple(rows), os.environ.get("IRNB_CHECK"))
        surroundings = Surroundings(module)
        for func in module:
            frozen = freeze(func)
            key = (options, frozen.key, surroundings.of(frozen))
            keys[func] = key, frozen.locations
            if isinstance(known := memo.get(key), Compiled):
                results[func] = _moved(known, frozen.locations)
    wanted = [func for func in module if func not in results]
    work = partial(_compile, target, registers, rows)
    if module.back_end:
        made = dict(zip(wanted, work(wanted, progress), strict=True))
    else:
        made = share_out(wanted, work, work, progress)
    for func, compiled in made.items():
        results[func] = _kept(Compiled(compiled.code, compiled.spills, *keys.get(func, ())), memo)
    return [results[func] for func in module]


def _compile(
    target: Target,
    registers: int | None,
    rows: Sequence[BackEndPass],
    functions: Sequence[Function],
    progress: Progress | None,
) -> list[Compiled]:
    """Every function is emitted before any is assembled, since the encoder is quicker in one batch."""
    early = [row for row in rows if BackEndForm.ASSEMBLY not in row.forms]
    late = [row for row in rows if BackEndForm.ASSEMBLY in row.forms]
    waiting: list[tuple[Unit, int]] = []
    for func in reporting(functions, target.name, progress):
        unit = Unit(func.copy(func.module), target, registers)
        run_rows(unit, early)
        waiting.append((unit, unit.allocation.spills))
        _release(unit)
    for unit, _ in waiting:
        run_rows(unit, late)
    return [Compiled(unit.code, spills) for unit, spills in waiting]


def counting_code(functions: Sequence[Compiled], encoding: Encoding, memo: Memo | None) -> list[Code]:
    """The same functions, with the instructions that count what runs."""
    if any(plain.key is None for plain in functions):
        memo = None
    results: dict[int, Compiled] = {}
    drafts: dict[int, Draft] = {}
    for n, plain in enumerate(functions):
        if memo is not None and isinstance(known := memo.get(("counting", plain.key)), Compiled):
            results[n] = _moved(known, plain.locations)
        else:
            drafts[n] = with_counters(plain.code, encoding)
    for n, draft in drafts.items():
        plain = functions[n]
        results[n] = _kept(replace(plain, code=draft.assemble(), key=("counting", plain.key)), memo)
    return [results[n].code for n in range(len(functions))]


def _release(unit: Unit) -> None:
    """Let go of what the assembler does not need. The lowered IR lives on, as the origin of the lines."""
    unit.allocation.discard()
    del unit.machine, unit.allocation
    module = unit.func.module
    unit.func.module, unit.func.imported = Module(module.abi, module.layout), None
    unit.func.analyses.clear()


def _kept(compiled: Compiled, memo: Memo | None) -> Compiled:
    if memo is not None:
        memo.put(compiled.key, compiled, _LINE_WEIGHT * len(compiled.code.items))
    return compiled


def _moved(known: Compiled, locations: Locations) -> Compiled:
    """The same code, for a function that now stands at other locations."""
    if known.locations == locations:
        return known
    new_location = dict(zip(known.locations, locations, strict=True))
    origins: dict[Instr, Instr] = {}
    items: list[Item] = []
    for item in known.code.items:
        if isinstance(item, Line) and (origin := item.origin) is not None:
            if origin not in origins:
                origins[origin] = _moved_instr(origin, new_location[origin.location])
            items.append(line := Line(*LINE_FIELDS(item)))
            line.origin = origins[origin]
        else:
            items.append(item)
    return replace(known, code=replace(known.code, items=items), locations=locations)


def _moved_instr(instr: Instr, location: Location | None) -> Instr:
    clone = _shallow_copy(instr)
    clone.location = location
    if isinstance(clone, Terminator):
        clone.message = with_line(without_line(clone.message, instr.location), location)
    return clone


def _shallow_copy(original: Instr) -> Instr:
    """As `copy.copy`, which takes several times as long."""
    class_: type = type(original)
    clone: Instr = object.__new__(class_)
    for name in _slots(class_):
        setattr(clone, name, getattr(original, name))
    return clone


@cache
def _slots(class_: type) -> tuple[str, ...]:
    return tuple(name for each in class_.__mro__ for name in vars(each).get("__slots__", ()))
