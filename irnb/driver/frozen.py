"""A function as immutable data, and back again. Traces keep these, and the memo is keyed by them.

Freezing keeps all that a pass could notice, down to ids and the order of use lists, so a pass makes
the same of a thawed function as of the original. Locations are kept apart from the content, since
an edit moves the lines of all the functions below it and changes none of them.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Final, Generic, NamedTuple, TypeAlias, TypeVar

from irnb.ir import ops
from irnb.ir.function import Block, Counts, Form, Function
from irnb.ir.imported import Imported
from irnb.ir.instructions import Call, Instr, Phi, PlaceInstr, Terminator
from irnb.ir.module import Module
from irnb.ir.places import Place
from irnb.ir.signature import Passing, Signature
from irnb.ir.types import Type
from irnb.ir.values import Local, Reg, Symbol, Value, Variable
from irnb.support.diagnostics import Location
from irnb.support.names import Namer, NamerState

Locations: TypeAlias = tuple[Location | None, ...]
ON_LINE: Final = " on line "  # as in the place language's "index out of bounds on line 7"
_T = TypeVar("_T", bound=Hashable)


class Key(Generic[_T]):
    """A large value whose hash is computed only once."""

    __slots__ = ("_hash", "value")

    def __init__(self, value: _T) -> None:
        self.value, self._hash = value, hash(value)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and self._hash == other._hash and self.value == other.value


class _Inputs(NamedTuple):
    blocks: tuple[int, ...]


class _Passing(NamedTuple):
    arguments: tuple[Passing, ...]


class Message(NamedTuple):
    """A trap's message. One that ends by citing the trap's own line moves with its location."""

    text: str
    cites_line: bool


def without_line(message: str, location: Location | None) -> Message:
    text = message.removesuffix(f"{ON_LINE}{location.line}") if message and location else message
    return Message(text, text != message)


def with_line(message: Message, location: Location | None) -> str:
    return f"{message.text}{ON_LINE}{location.line}" if message.cites_line and location else message.text


class _Exits(NamedTuple):
    targets: tuple[int, ...]
    cases: tuple[int, ...]
    message: Message
    weights: tuple[int, ...]


# Variables, instructions, blocks and locations are referred to by number, and constants stand for
# themselves. The rows are plain tuples, since a trace makes hundreds of thousands of them.
_Extra: TypeAlias = _Inputs | _Passing | _Exits | Place | None  # what the instruction's class adds
_InstrRow: TypeAlias = tuple[ops.Op, tuple[int | Value, ...], int | None, int, int, int, _Extra]


class Content(NamedTuple):
    """All of a function but its locations. The variables are the locals and then the registers."""

    name: str
    signature: Signature
    attributes: frozenset[str]
    align: int
    section: str
    counts: Counts | None
    form: Form
    is_as_imported: bool
    next_id: int
    namers: tuple[NamerState, ...]
    locals: tuple[tuple[str, Type, int, bool], ...]  # name, content, align, frozen
    registers: tuple[tuple[Type, str], ...]  # the parameters come first
    users: tuple[tuple[int, ...], ...]  # of each variable
    definitions: tuple[int | None, ...]  # of each variable
    instrs: tuple[_InstrRow, ...]  # op, args, result, flags, id, location, extra; floating ones last
    blocks: tuple[tuple[str, int, int, tuple[int, ...]], ...]  # name, location, length, predecessors
    location: int
    symbols: tuple[str, ...]  # those that it mentions


@dataclass(frozen=True, slots=True)
class Frozen:
    """`locations` lists each location once, in the order in which the content numbers them."""

    key: Key[Content]
    locations: Locations
    imported: Imported | None = field(compare=False)

    @property
    def content(self) -> Content:
        return self.key.value

    def size(self) -> int:
        return len(self.content.instrs)


def fingerprint(module: Module) -> object:
    """Equal for as long as the module is not edited, by whatever means."""
    return declarations(module), [freeze(func) for func in module]


def declarations(module: Module) -> object:
    """All of a module but the bodies of its functions, to be compared."""
    headers = [
        (name, func.signature, func.attributes, func.is_external, func.align, func.section)
        for name, func in module.functions.items()
    ]
    tables = [dict(module.globals), dict(module.structs), dict(module.aliases)]
    structors = [list(module.constructors), list(module.destructors)]
    return (
        headers,
        tables,
        structors,
        module.abi,
        module.layout,
        module.prototypes,
        module.global_types,
        module.back_end,
    )


def freeze(func: Function) -> Frozen:
    instrs = list(func.instructions())
    registers = dict.fromkeys([*func.params, *[instr.result for instr in instrs if instr.result is not None]])
    variables: list[Variable] = [*func.locals, *registers]
    variable_number: dict[Value | None, int] = {each: n for n, each in enumerate(variables)}
    instr_number: dict[Instr | None, int] = {each: n for n, each in enumerate(instrs)}
    locations: dict[Location | None, int] = {None: 0}
    rows = [
        (
            instr.op,
            tuple(map(variable_number.get, instr.args, instr.args)),
            variable_number.get(instr.result),
            instr.flags,
            instr.id,
            locations.setdefault(instr.location, len(locations)),
            None if type(instr) is Instr else _extra(instr),
        )
        for instr in instrs
    ]
    blocks = [
        (
            block.name,
            locations.setdefault(block.location, len(locations)),
            len(block.instrs),
            tuple([pred.id for pred in block.preds]),
        )
        for block in func.blocks
    ]
    content = Content(
        func.name,
        func.signature,
        func.attributes,
        func.align,
        func.section,
        func.counts,
        func.form,
        func.is_as_imported,
        func.next_id,
        (func.reg_names.state(), func.block_names.state(), func.local_names.state()),
        tuple([(local.name, local.content, local.align, local.frozen) for local in func.locals]),
        tuple([(reg.type, reg.name) for reg in registers]),
        tuple(
            [tuple([instr_number[user] for user in each.uses if user in instr_number]) for each in variables]
        ),
        tuple([instr_number.get(each.instr) for each in variables]),
        tuple(rows),
        tuple(blocks),
        locations.setdefault(func.location, len(locations)),
        tuple({arg.name: None for instr in instrs for arg in instr.args if type(arg) is Symbol}),
    )
    return Frozen(Key(content), tuple(locations), func.imported)


def _extra(instr: Instr) -> _Extra:
    if isinstance(instr, Terminator):
        targets = tuple([target.id for target in instr.targets])
        return _Exits(targets, instr.cases, without_line(instr.message, instr.location), instr.weights)
    if isinstance(instr, Phi):
        return _Inputs(tuple([pred.id for pred in instr.blocks]))
    if isinstance(instr, Call):
        return _Passing(instr.passing)
    assert isinstance(instr, PlaceInstr), f"{type(instr).__name__} cannot be frozen"
    return instr.place


def thaw(frozen: Frozen, func: Function) -> None:
    """Give `func` the frozen content in place of its own."""
    content, locations = frozen.content, frozen.locations
    func.signature, func.attributes, func.form = content.signature, content.attributes, content.form
    func.align, func.section, func.location = content.align, content.section, locations[content.location]
    func.reg_names, func.block_names, func.local_names = map(Namer.restored, content.namers)
    locals_, registers = [Local(*row) for row in content.locals], [Reg(*row) for row in content.registers]
    variables: list[Variable] = [*locals_, *registers]
    func.locals, func.params = dict.fromkeys(locals_), registers[: len(content.signature.params)]
    func.blocks, func.counts = [], content.counts
    for name, location, _, _ in content.blocks:
        func.blocks.append(Block(func, name, locations[location]))

    instrs = []
    for op, operands, defined, flags, id_, location, extra in content.instrs:
        args = [variables[each] if isinstance(each, int) else each for each in operands]
        result = None if defined is None else registers[defined - len(locals_)]
        instr = Instr(func, op, args, result) if extra is None else _special(func, op, args, result, extra)
        instr.flags, instr.id, instr.location = flags, id_, locations[location]
        if isinstance(instr, Terminator) and isinstance(extra, _Exits):
            instr.message = with_line(extra.message, instr.location)
        instrs.append(instr)
    start = 0
    for block, (_, _, length, _) in zip(func.blocks, content.blocks, strict=True):
        block.fill(instrs[start : start + length])
        start += length
    func.floating, func.next_id = dict.fromkeys(instrs[start:]), content.next_id

    # Building it has put predecessors and users in the order of the text, which need not be theirs.
    for block, (_, _, _, preds) in zip(func.blocks, content.blocks, strict=True):
        if len(preds) > 1:
            block.preds = {func.blocks[n]: block.preds[func.blocks[n]] for n in preds}
    for variable, users, definition in zip(variables, content.users, content.definitions, strict=True):
        variable.instr = None if definition is None else instrs[definition]
        if len(users) > 1:
            variable.uses = {instrs[n]: variable.uses[instrs[n]] for n in users}
    func.graph_changed()
    if frozen.imported is not None:
        func.imported = replace(frozen.imported, version=func.version if content.is_as_imported else -1)


def _special(func: Function, op: ops.Op, args: list[Value], result: Reg | None, extra: _Extra) -> Instr:
    if isinstance(extra, _Exits):
        targets = [func.blocks[n] for n in extra.targets]
        return Terminator(func, op, args, targets, cases=extra.cases, weights=extra.weights)
    if isinstance(extra, _Passing):
        return Call(func, args, result, extra.arguments)
    if isinstance(extra, Place):
        return PlaceInstr(func, op, extra, args, result)
    assert extra is not None and result is not None
    phi = Phi(func, result)
    for n, value in zip(extra.blocks, args, strict=True):
        phi.add_input(func.blocks[n], value)
    return phi
