"""Instructions. Every edit goes through the methods here, which keep use lists, predecessors
and the function's cached analyses true. Read `args` and `targets`; never assign to them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from irnb.ir import ops
from irnb.ir.places import Place
from irnb.ir.showing import text_of
from irnb.ir.signature import Passing, Signature
from irnb.ir.types import VOID, Type
from irnb.ir.values import Reg, Symbol, Value
from irnb.support.diagnostics import Error, Location

if TYPE_CHECKING:
    from irnb.ir.function import Block, Function

_WIDE_PHI = 200  # inputs, from which an index is quicker than a search


class Instr:
    """One operation. `id` is unique in its function and survives copies of the module.

    `block` is None while it floats in the sea form, and before it is inserted. Where it is known
    to have a result and a block, read them as `reg` and `parent`, whose types leave out None.
    """

    __slots__ = ("args", "block", "flags", "func", "id", "location", "next", "op", "prev", "result")
    reg: Reg
    parent: Block

    def __init__(
        self,
        func: Function,
        op: ops.Op,
        args: list[Value],
        result: Reg | None = None,
        flags: int = 0,
        location: Location | None = None,
    ) -> None:
        self.func = func
        self.op = op
        self.args = args
        self.result = result
        self.flags = flags
        self.location = location
        self.id: int = func.next_id
        func.next_id += 1
        self.block: Block | None = None
        self.prev: Instr | None = None
        self.next: Instr | None = None
        if result is not None:
            result.instr = self
        for arg in args:
            uses = arg.uses
            if uses is not None:
                uses[self] = uses[self] + 1 if self in uses else 1

    def __repr__(self) -> str:
        return text_of(self)

    @property
    def opcode(self) -> str:
        return self.op.name

    @property
    def type(self) -> Type:
        return VOID if self.result is None else self.result.type

    @property
    def operands(self) -> list[Value | Block]:
        return list(self.args)

    @property
    def key(self) -> Hashable:
        """Equal for two instructions that do the same to the same operands, as value numbering needs."""
        return self.op, self.flags, self.type, tuple(self.operands), self._details()

    def _details(self) -> Hashable:
        """What its class adds to its meaning."""
        return None

    @property
    def pure(self) -> bool:
        """Whether it depends on its operands alone and cannot trap, so that it may run anywhere."""
        return self.op.pure

    @property
    def removable(self) -> bool:
        """Whether it may go when nothing uses its result."""
        return self.op.removable and not self.flags & ops.VOLATILE

    @property
    def erased(self) -> bool:
        return self.block is None and self not in self.func.floating

    # Definitions and uses

    def definition(self) -> Reg | None:
        return self.result

    def uses(self) -> list[Reg]:
        """The registers that it reads when it runs."""
        return [arg for arg in self.args if isinstance(arg, Reg)]

    def replace_definition(self, new: Reg) -> None:
        self.set_result(new)

    def replace_use(self, old: Value, new: Value) -> bool:
        """Read `new`, a register or constant, wherever it read `old`. False if it never did."""
        return self.substitute(old, new)

    def replace_uses(self, new: Sequence[Value]) -> None:
        """Replace the registers that `uses` lists, one for one."""
        positions = [i for i, arg in enumerate(self.args) if isinstance(arg, Reg)]
        if len(positions) != len(new):
            raise Error(f"{self} uses {len(positions)} registers, not {len(new)}", self.location)
        for position, value in zip(positions, new, strict=True):
            self.set_arg(position, value)

    # The same for phis and other instructions

    def set_result(self, new: Reg) -> None:
        if self.result is not None and self.result.instr is self:
            self.result.instr = None
        self.result = new
        new.instr = self
        self.func.version += 1

    def set_arg(self, position: int, new: Value) -> None:
        self._drop_use(self.args[position])
        self.args[position] = new
        if (uses := new.uses) is not None:
            uses[self] = uses[self] + 1 if self in uses else 1
        self.func.version += 1

    def set_flags(self, flags: int) -> None:
        self.flags = flags
        self.func.version += 1

    def other_arg(self, value: Value) -> Value:
        """Of two operands, the one beside `value`."""
        return self.args[1] if self.args[0] is value else self.args[0]

    def positions_of(self, value: Value) -> list[int]:
        args, position = self.args, -1
        found: list[int] = []
        count = args.count(value) if value.uses is None else value.uses.get(self, 0)
        while len(found) < count:
            found.append(position := args.index(value, position + 1))
        return found

    def substitute(self, old: Value, new: Value) -> bool:
        args, uses = self.args, old.uses
        if uses is not None and uses.get(self) == 1 and len(args) < _WIDE_PHI:
            self.set_arg(args.index(old), new)
            return True
        positions = self.positions_of(old)
        for position in positions:
            self.set_arg(position, new)
        return bool(positions)

    def _drop_use(self, value: Value) -> None:
        uses = value.uses
        if uses is not None:
            if uses[self] == 1:
                del uses[self]
            else:
                uses[self] -= 1

    # Whole instructions

    def detach(self) -> None:
        """Take it out of its block or the sea, to be put somewhere else."""
        if self.block is not None:
            self.block.unlink(self)
        else:
            self.func.floating.pop(self, None)
            self.func.version += 1

    def erase(self) -> None:
        self.detach()
        for arg in self.args:
            if (uses := arg.uses) and self in uses:
                del uses[self]
        self.args = []
        if self.result is not None and self.func.is_linear and self.result.instr is self:
            self.result.instr = None  # the register may live on, as a parameter or by another definition

    def replace_with(self, new: Value | Instr) -> None:
        """Give way to a value, which its users then read, or to an instruction not yet placed."""
        if isinstance(new, Value):
            if new is self.result:
                return
            self.reg.replace_all_uses(new)
        else:
            if self.block is None:
                self.func.add_floating(new)
            else:
                self.block.insert_before(self, new)
            new.location = new.location or self.location
            if self.result is not None and new.result is not self.result:
                if new.result is not None:
                    new.result.replace_all_uses(self.result)
                new.set_result(self.result)
        self.erase()

    def copy(self, func: Function, args: list[Value], result: Reg | None) -> Instr:
        """The same operation on other registers. `copy_instr` also copies phis."""
        return Instr(func, self.op, args, result, self.flags, self.location)


Instr.reg, Instr.parent = vars(Instr)["result"], vars(Instr)["block"]  # two names for one slot


class Phi(Instr):
    """Chooses a value by the edge that was taken, so it defines and reads on edges.

    It therefore has an interface of its own: `definition` and `uses` show nothing, and a pass
    that forgets phis cannot edit one by accident.
    """

    __slots__ = ("_positions", "_seen_at", "blocks")

    def __init__(self, func: Function, result: Reg, location: Location | None = None) -> None:
        Instr.__init__(self, func, ops.PHI, [], result, 0, location)
        self.blocks: list[Block] = []
        self._positions: dict[Block, int] = {}
        self._seen_at: dict[Value, set[int]] | None = None  # of a wide phi: where a value is, or once was

    @property
    def operands(self) -> list[Value | Block]:
        return [part for pair in self.inputs for part in pair]

    def _details(self) -> Hashable:
        return self.block

    def definition(self) -> None:
        return None

    def uses(self) -> list[Reg]:
        return []

    def replace_definition(self, new: Reg) -> None:
        raise self._misuse("replace_value")

    def replace_use(self, old: Value, new: Value) -> bool:
        raise self._misuse("replace_input")

    def replace_uses(self, new: Sequence[Value]) -> None:
        raise self._misuse("replace_input")

    def _misuse(self, instead: str) -> Error:
        return Error(f"{self} is a phi", self.location, f"edit it with {instead}")

    @property
    def value(self) -> Reg:
        return self.reg

    @property
    def inputs(self) -> list[tuple[Block, Value]]:
        return list(zip(self.blocks, self.args, strict=True))

    def input(self, pred: Block) -> Value:
        return self.args[self._positions[pred]]

    def positions_of(self, value: Value) -> list[int]:
        args = self.args
        if len(args) < _WIDE_PHI:
            return Instr.positions_of(self, value)
        if self._seen_at is None:
            self._seen_at = defaultdict(set)
            for position, arg in enumerate(args):
                self._seen_at[arg].add(position)
        return sorted([n for n in self._seen_at[value] if n < len(args) and args[n] is value])

    def set_arg(self, position: int, new: Value) -> None:
        Instr.set_arg(self, position, new)
        if self._seen_at is not None:
            self._seen_at[new].add(position % len(self.args))

    def replace_value(self, new: Reg) -> None:
        self.set_result(new)

    def replace_input(self, pred: Block, new: Value) -> None:
        self.set_arg(self._positions[pred], new)

    def add_input(self, pred: Block, value: Value) -> None:
        self._positions[pred] = len(self.args)
        if self._seen_at is not None:
            self._seen_at[value].add(len(self.args))
        self.blocks.append(pred)
        self.args.append(value)
        if value.uses is not None:
            value.uses[self] = value.uses.get(self, 0) + 1
        self.func.version += 1

    def remove_input(self, pred: Block) -> None:
        position = self._positions.pop(pred)
        self._drop_use(self.args[position])
        last_block, last_value = self.blocks.pop(), self.args.pop()
        if position < len(self.args):
            self.blocks[position], self.args[position] = last_block, last_value
            self._positions[last_block] = position
            if self._seen_at is not None:
                self._seen_at[last_value].add(position)
        self.func.version += 1

    def rename_input(self, old: Block, new: Block) -> None:
        """The value that came from `old` now comes from `new`."""
        position = self._positions[new] = self._positions.pop(old)
        self.blocks[position] = new
        self.func.version += 1

    def sole_input(self) -> Value | None:
        """The one value that it chooses, apart from its own, if there is only one."""
        found = None
        for arg in self.args:
            if arg is not self.result and arg is not found:
                if found is not None:
                    return None
                found = arg
        return found

    def erase(self) -> None:
        Instr.erase(self)
        self.blocks, self._positions = [], {}


class Call(Instr):
    """`args` is the callee and then the arguments; `passing` has an entry for each argument."""

    __slots__ = ("passing",)

    def __init__(
        self,
        func: Function,
        args: list[Value],
        result: Reg | None,
        passing: tuple[Passing, ...],
        flags: int = 0,
        location: Location | None = None,
    ) -> None:
        if type(callee := args[0]) is not Symbol or callee.offset:
            flags |= ops.INDIRECT
        Instr.__init__(self, func, ops.CALL, args, result, flags, location)
        self.passing = passing

    @property
    def callee(self) -> Function | None:
        """The function, if it is called by name and as it is declared."""
        target = self.args[0]
        if type(target) is Symbol and not self.flags & ops.INDIRECT:
            return self.func.module.functions.get(target.name)
        return None

    def matches(self, signature: Signature) -> bool:
        surplus = len(self.args) - 1 - len(signature.params)
        if surplus < 0 or (surplus and not signature.variadic) or len(self.passing) < len(signature.params):
            return False
        for n, param in enumerate(signature.params):
            arg, passing = self.args[n + 1], self.passing[n]
            if arg.type is not param.type or (passing is not param.passing and passing != param.passing):
                return False
        return self.result is None or self.result.type is signature.result

    @property
    def is_tail(self) -> bool:
        """Whether it is marked `tail` and all that follows is to return its result."""
        after = self.next
        if not self.flags & ops.TAIL or after is None or after.op is not ops.RET:
            return False
        return not after.args or after.args[0] is self.result

    def _details(self) -> Hashable:
        return self.passing

    def copy(self, func: Function, args: list[Value], result: Reg | None) -> Call:
        return Call(func, args, result, self.passing, self.flags, self.location)


class PlaceInstr(Instr):
    """`args` is the base's address, the indices, and last the value of a `place_write`."""

    __slots__ = ("place",)

    def __init__(
        self,
        func: Function,
        op: ops.Op,
        place: Place,
        args: list[Value],
        result: Reg | None = None,
        flags: int = 0,
        location: Location | None = None,
    ) -> None:
        super().__init__(func, op, args, result, flags, location)
        self.place = place

    def _details(self) -> Hashable:
        return self.place

    def copy(self, func: Function, args: list[Value], result: Reg | None) -> PlaceInstr:
        return PlaceInstr(func, self.op, self.place, args, result, self.flags, self.location)


class Terminator(Instr):
    """Ends a block. A switch goes to `targets[0]` by default, and `targets[1:]` for `cases`.

    `weights` says how often each of the `targets` is taken, against the others. It is a hint, which
    changes no result, and is empty where nothing is known.
    """

    __slots__ = ("cases", "message", "targets", "weights")

    def __init__(
        self,
        func: Function,
        op: ops.Op,
        args: list[Value],
        targets: Iterable[Block] = (),
        location: Location | None = None,
        *,
        cases: Iterable[int] = (),
        message: str = "",
        weights: Iterable[int] = (),
    ) -> None:
        Instr.__init__(self, func, op, args, None, 0, location)
        self.targets = [*targets]
        self.cases = tuple(cases) if cases else ()  # unsigned bit patterns
        self.message = message
        self.weights = tuple(weights) if weights else ()

    @property
    def operands(self) -> list[Value | Block]:
        return [*self.args, *self.targets]

    def set_target(self, position: int, new: Block) -> None:
        """Redirect one edge. The phis of both blocks are the caller's to mend."""
        if self.block is not None:
            self.block.remove_edge(self.targets[position])
            self.block.add_edge(new)
        self.targets[position] = new

    def replace_target(self, old: Block, new: Block) -> None:
        """Redirect every edge to `old`. The phis of both blocks are the caller's to mend."""
        position = -1
        for _ in range(self.targets.count(old) if self.block is None else old.preds[self.block]):
            position = self.targets.index(old, position + 1)
            self.set_target(position, new)

    def set_weights(self, weights: Iterable[int]) -> None:
        self.weights = tuple(weights)
        self.func.graph_changed()

    def swap_targets(self) -> None:
        """Exchange the two ways out of a `br`. The edges stay the same, and so do the dominators."""
        self.targets.reverse()
        self.set_weights(reversed(self.weights))

    def other_target(self, block: Block) -> Block:
        """Where a `br` goes when it does not go to `block`."""
        return self.targets[1] if self.targets[0] is block else self.targets[0]

    def target_for(self, bits: int) -> Block:
        """Where a `br` or `switch` goes when its operand has this value."""
        return self.targets[self.position_for(bits)]

    def position_for(self, bits: int) -> int:
        if self.op is ops.BR:
            return 0 if bits else 1
        return self.cases.index(bits) + 1 if bits in self.cases else 0

    def _details(self) -> Hashable:
        return self.cases, self.message

    def copy(self, func: Function, args: list[Value], result: Reg | None) -> Terminator:
        clone = Terminator(func, self.op, args, self.targets, self.location)
        clone.cases, clone.message, clone.weights = self.cases, self.message, self.weights
        return clone


def copy_instr(instr: Instr, func: Function, values: dict[Value, Value], blocks: dict[Block, Block]) -> Instr:
    """A detached copy for `func`. Whatever the maps leave out stays as it is."""
    result = None if instr.result is None else values[instr.result]
    assert result is None or type(result) is Reg
    args = []
    for arg in instr.args:
        args.append(values.get(arg, arg))
    if type(instr) is Instr:
        return Instr(func, instr.op, args, result, instr.flags, instr.location)
    if type(instr) is Phi:
        assert result is not None
        phi = Phi(func, result, instr.location)
        for position, pred in enumerate(instr.blocks):
            phi.add_input(blocks.get(pred, pred), args[position])
        return phi
    clone = instr.copy(func, args, result)
    if type(clone) is Terminator:
        for position, target in enumerate(clone.targets):
            clone.targets[position] = blocks.get(target, target)
    return clone
