"""Blocks and functions, and the one place where analyses are cached and invalidated."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum
from functools import wraps
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeVar

from irnb.ir.imported import Imported
from irnb.ir.instructions import Call, Instr, Phi, Terminator, copy_instr
from irnb.ir.linkage import LINKAGE
from irnb.ir.showing import text_of
from irnb.ir.signature import Signature
from irnb.ir.types import Type
from irnb.ir.values import Local, Reg, Symbol, Value, poison
from irnb.support.diagnostics import Error, Location, did_you_mean
from irnb.support.names import Namer, spell, spell_label

if TYPE_CHECKING:
    from irnb.ir.module import Module

ATTRIBUTES: Final = {
    **LINKAGE,
    "inline": "worth inlining even if it is large",
    "noinline": "never inlined",
    "noreturn": "never returns",
    "returns_twice": "may return again later, as setjmp does",
    "pure": "touches no memory that the program can see, and always returns",
    "readonly": "writes no memory, and always returns",
    "splits_struct": "it takes or gives a struct that its ABI, unlike the others, turns into these scalars",
    "nobuiltin": "not the C library's function of this name, so nothing is assumed of it",
}

_INSTRS: Final = attrgetter("instrs")


class Form(Enum):
    LINEAR = "linear"
    SSA = "ssa"
    SEA = "sea"


_LINEAR: Final = Form.LINEAR  # Python 3.11 is slow to look up a member of an enum


class Counts(NamedTuple):
    """What a profile says of a function. A block is hot if it ran at least `hot` times."""

    entries: int
    hot: int


class Block:
    """A basic block. `id` is its position in `func.blocks`, and `name` lasts across passes.

    `preds` maps each predecessor to its number of edges to here; a phi has one input for each.
    `terminator` is `last`, for a block that is known to be finished.
    """

    __slots__ = ("_snapshot", "first", "func", "id", "last", "location", "name", "preds")
    terminator: Terminator

    def __init__(self, func: Function, name: str, location: Location | None = None) -> None:
        self.func = func
        self.name = name
        self.location = location
        self.id: int = len(func.blocks)
        self.preds: dict[Block, int] = {}
        self.first: Instr | None = None
        self.last: Instr | None = None
        self._snapshot: tuple[Instr, ...] | None = ()

    def __repr__(self) -> str:
        return spell_label(self.name)

    @property
    def instrs(self) -> tuple[Instr, ...]:
        """Its instructions as they are now, so a loop over them may edit the block."""
        if self._snapshot is None:
            found = []
            instr = self.first
            while instr is not None:
                found.append(instr)
                instr = instr.next
            self._snapshot = tuple(found)
        return self._snapshot

    @property
    def phis(self) -> list[Phi]:
        found = []
        instr = self.first
        while type(instr) is Phi:
            found.append(instr)
            instr = instr.next
        return found

    @property
    def after_phis(self) -> Instr:
        instr = self.first
        while type(instr) is Phi:
            instr = instr.next
        assert instr is not None, f"{self} has no terminator"
        return instr

    @property
    def succs(self) -> list[Block]:
        """Each successor once, in the terminator's order."""
        last = self.last
        if type(last) is not Terminator:
            return []
        targets = last.targets
        if len(targets) < 2 or (len(targets) == 2 and targets[0] is not targets[1]):
            return targets[:]
        return list(dict.fromkeys(targets))

    def append(self, instr: Instr) -> None:
        self.insert_before(None, instr)

    def fill(self, instrs: list[Instr]) -> None:
        """Give an empty block all its instructions at once."""
        before = None
        for instr in instrs:
            instr.block, instr.prev = self, before
            if before is None:
                self.first = instr
            else:
                before.next = instr
            before = instr
            if type(instr) is Terminator:
                for target in instr.targets:
                    self.add_edge(target)
        self.last, self._snapshot = before, tuple(instrs)
        self.func.version += 1

    def prepend(self, instr: Instr) -> None:
        self.insert_before(self.first, instr)

    def insert_before(self, anchor: Instr | None, instr: Instr) -> None:
        """Insert a detached instruction before `anchor`, or at the end for None."""
        if instr.block is not None:  # the list would become a ring, which no walk ever leaves
            raise Error(f"{instr} is in block {instr.block} already", instr.location, "detach() it first")
        if anchor is not None and anchor.block is not self:
            raise Error(f"{anchor} is not in block {self}", anchor.location)
        before = self.last if anchor is None else anchor.prev
        instr.block, instr.prev, instr.next = self, before, anchor
        if before is None:
            self.first = instr
        else:
            before.next = instr
        if anchor is None:
            self.last = instr
        else:
            anchor.prev = instr
        self._snapshot = None
        self.func.version += 1
        if type(instr) is Terminator:
            for target in instr.targets:
                self.add_edge(target)

    def unlink(self, instr: Instr) -> None:
        before, after = instr.prev, instr.next
        if before is None:
            self.first = after
        else:
            before.next = after
        if after is None:
            self.last = before
        else:
            after.prev = before
        instr.block = instr.prev = instr.next = None
        self._snapshot = None
        self.func.version += 1
        if type(instr) is Terminator:
            for target in instr.targets:
                self.remove_edge(target)

    def take_tail(self, first: Instr) -> None:
        """Move `first` and all that follows it in its own block to the end of this one."""
        source, last = first.parent, first.parent.last
        source.last = first.prev
        if first.prev is None:
            source.first = None
        else:
            first.prev.next = None
        first.prev = self.last
        if self.last is None:
            self.first = first
        else:
            self.last.next = first
        self.last, self._snapshot, source._snapshot = last, None, None
        instr: Instr | None = first
        while instr is not None:
            instr.block, instr = self, instr.next
        self.func.version += 1
        for target in last.targets if isinstance(last, Terminator) else ():
            source.remove_edge(target)
            self.add_edge(target)

    def add_edge(self, target: Block) -> None:
        preds = target.preds
        preds[self] = preds[self] + 1 if self in preds else 1
        self.func.graph_changed()

    def remove_edge(self, target: Block) -> None:
        target.preds[self] -= 1
        if not target.preds[self]:
            del target.preds[self]
        self.func.graph_changed()


Block.terminator = vars(Block)["last"]  # two names for one slot


class Function:
    """A function, or the declaration of an external one if it has no blocks.

    The entry block comes first and has no predecessors. `version` grows with every edit.
    """

    def __init__(
        self,
        module: Module,
        name: str,
        signature: Signature,
        param_names: Sequence[str] = (),
        attributes: Collection[str] = (),
        location: Location | None = None,
    ) -> None:
        self.module = module
        self.name = name
        self.signature = signature
        self.attributes = frozenset(attributes)
        self.location = location
        self.align = 0  # of its address; 0 leaves that to the target
        self.section = ""  # of an object file; "" is the usual one
        self.counts: Counts | None = None
        self.imported: Imported | None = None
        self.form = Form.SSA
        self.blocks: list[Block] = []
        self.locals: dict[Local, None] = {}
        self.floating: dict[Instr, None] = {}
        self.next_id = 0
        self.version = 0
        self.graph_version = 0
        self.verified_version = -1
        self.reg_names, self.block_names, self.local_names = Namer(), Namer(), Namer("_")
        self.analyses: dict[object, tuple[int, Any]] = {}
        self.params: list[Reg] = []
        for position, param in enumerate(signature.params):
            hint = param_names[position] if position < len(param_names) else ""
            self.params.append(self.new_reg(param.type, hint))
            if param.mode:
                self.local_names.claim(self.params[-1].name)

    def __repr__(self) -> str:
        return f"<function @{spell(self.name)}>"

    def __str__(self) -> str:
        return text_of(self)

    def __getitem__(self, name: str) -> Block:
        for block in self.blocks:
            if block.name == name:
                return block
        hint = did_you_mean(name, (block.name for block in self.blocks))
        raise Error(f"@{spell(self.name)} has no block {name}", hint=hint)

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    @property
    def is_external(self) -> bool:
        return not self.blocks

    @property
    def is_linear(self) -> bool:
        return self.form is _LINEAR

    @property
    def is_as_imported(self) -> bool:
        """Whether it was read from LLVM text or C, and nothing has edited it since."""
        return self.imported is not None and self.imported.version == self.version

    def instructions(self) -> Iterator[Instr]:
        """Every instruction, floating ones last. The loop may edit the function."""
        return chain(chain.from_iterable(map(_INSTRS, self.blocks[:])), list(self.floating))

    def size(self) -> int:
        return sum(map(len, map(_INSTRS, self.blocks))) + len(self.floating)

    def copy(self, module: Module) -> Function:
        """A clone that belongs to `module` but is not entered in it."""
        names = [param.name for param in self.params]
        clone = Function(module, self.name, self.signature, names, self.attributes, self.location)
        clone.form, clone.align, clone.section = self.form, self.align, self.section
        clone.reg_names, clone.block_names = self.reg_names.copy(), self.block_names.copy()
        clone.local_names, clone.counts = self.local_names.copy(), self.counts
        values: dict[Value, Value] = dict(zip(self.params, clone.params, strict=True))
        for local in self.locals:
            values[local] = slot = Local(local.name, local.content, local.align, local.frozen)
            clone.locals[slot] = None
        blocks = {}
        for block in self.blocks:
            blocks[block] = made = Block(clone, block.name, block.location)
            clone.blocks.append(made)
        bodies = [*map(_INSTRS, self.blocks), self.floating]
        for instr in chain.from_iterable(bodies):
            if (reg := instr.result) is not None and reg not in values:
                values[reg] = Reg(reg.type, reg.name)
        for made in clone.blocks:
            made.fill(_copies(bodies[made.id], clone, values, blocks))
        clone.floating = dict.fromkeys(_copies(self.floating, clone, values, blocks))
        clone.next_id, clone.version = self.next_id, 0
        if self.imported is not None:
            clone.imported = replace(self.imported, version=clone.version if self.is_as_imported else -1)
        if self.verified_version == self.version:
            clone.verified_version = clone.version
        return clone

    def new_reg(self, type_: Type, hint: str = "") -> Reg:
        return Reg(type_, self.reg_names.claim(hint))

    def new_block(self, hint: str = "bb", location: Location | None = None) -> Block:
        block = Block(self, self.block_names.claim(hint), location)
        self.blocks.append(block)
        self.graph_changed()
        return block

    def new_local(self, content: Type, hint: str = "", align: int = 0, frozen: bool = False) -> Local:
        local = Local(self.local_names.claim(hint), content, align, frozen)
        self.locals[local] = None
        self.version += 1
        return local

    def remove_local(self, local: Local) -> None:
        del self.locals[local]
        self.version += 1

    def add_floating(self, instr: Instr) -> None:
        self.floating[instr] = None
        self.version += 1

    def set_blocks(self, blocks: Sequence[Block]) -> None:
        """Put the blocks in this order, and number them densely."""
        self.blocks = list(blocks)
        for position, block in enumerate(self.blocks):
            block.id = position
        self.graph_changed()

    def remove_blocks(self, dead: Collection[Block]) -> None:
        """Delete blocks that no remaining block jumps to, and their inputs to phis."""
        gone = set(dead)
        for block in dead:
            for succ in block.succs:
                if succ not in gone:
                    for phi in succ.phis:
                        phi.remove_input(block)
        doomed = [instr for block in dead for instr in block.instrs]
        for instr in doomed:
            instr.erase()
        if not self.is_linear:
            for instr in doomed:
                if instr.result is not None:
                    instr.result.replace_all_uses(poison(instr.result.type))
        self.set_blocks([block for block in self.blocks if block not in gone])

    def graph_changed(self) -> None:
        self.version += 1
        self.graph_version += 1

    def calls_returns_twice(self) -> bool:
        """Whether it calls setjmp or the like, after which its frame may be entered again."""
        return any(map(self.returns_twice, calls_in(self)))

    def returns_twice(self, call: Instr) -> bool:
        """Whether one of its calls is of setjmp or the like."""
        target = call.args[0]
        callee = self.module.functions.get(target.name) if isinstance(target, Symbol) else None
        return callee is not None and "returns_twice" in callee.attributes


def _copies(
    instrs: Iterable[Instr], func: Function, values: dict[Value, Value], blocks: dict[Block, Block]
) -> list[Instr]:
    """Copies that keep their ids."""
    found = []
    for instr in instrs:
        found.append(copy := copy_instr(instr, func, values, blocks))
        copy.id = instr.id
    return found


_Fact = TypeVar("_Fact")


def graph_analysis(compute: Callable[[Function], _Fact]) -> Callable[[Function], _Fact]:
    """Cache an analysis until the function's blocks or edges change."""
    return _cached(compute, lambda func: func.graph_version)


def analysis(compute: Callable[[Function], _Fact]) -> Callable[[Function], _Fact]:
    """Cache an analysis until anything in the function changes."""
    return _cached(compute, lambda func: func.version)


def lasting(compute: Callable[[Function], _Fact]) -> Callable[[Function], _Fact]:
    """Keep something with a function through all edits. A copy lacks it, so it must change no result."""
    return _cached(compute, lambda _: 0)


def _cached(
    compute: Callable[[Function], _Fact], stamp: Callable[[Function], int]
) -> Callable[[Function], _Fact]:
    @wraps(compute)
    def lookup(func: Function) -> _Fact:
        entry, now = func.analyses.get(compute), stamp(func)
        if entry is None or entry[0] != now:
            entry = func.analyses[compute] = (now, compute(func))
        fact: _Fact = entry[1]
        return fact

    return lookup


@analysis
def calls_in(func: Function) -> list[Call]:
    return [instr for block in func.blocks for instr in block.instrs if type(instr) is Call]
