"""A machine function as a user's pass reads and edits it.

These classes wrap the machine IR, whose instructions carry more than a pass should have to know:
when each operand is read, and the registers that are used without being named.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Final

from irnb.codegen.custom.operands import Memory, Operand, Register, build, shown, shown_register
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, FIRST_VIRTUAL, MBlock, MFunction, MInstr, R, Slot
from irnb.codegen.mir.opcodes import Opcode
from irnb.codegen.mir.printer import Printer
from irnb.codegen.mir.shapes import mismatch
from irnb.codegen.target import Target
from irnb.support.diagnostics import Error, Location, did_you_mean

_STACK: Final = (mir.ALLOCA, mir.STACK_SAVE, mir.STACK_RESTORE, mir.PROLOGUE)


class MachineFunction:
    """`opcodes` gives the operands of each instruction that a pass may make, as its row spells them."""

    def __init__(self, func: MFunction, target: Target, is_allocated: bool, rule: str) -> None:
        self.name, self.target, self.is_allocated = func.name, target.name, is_allocated
        self._func, self._target, self._rule = func, target, rule
        self._printer = Printer(func, target.register_names)
        self._rows = {
            op.name: op for op in (mir.COPY, *_rows_in([vars(table) for table in target.opcode_tables]))
        }
        self.opcodes = {name: op.shapes for name, op in self._rows.items()}
        self._blocks = {block: MachineBlock(self, block) for block in func.blocks}
        self._mentions: dict[Register, dict[MachineInstr, None]] = defaultdict(dict)
        for instr in self.instructions():
            self._enter(instr)
        sent = [value for block in func.blocks for phi in block.phis for value in phi.inputs.values()]
        self._sent = Counter(value for value in sent if isinstance(value, int))

    def __repr__(self) -> str:
        return str(self._printer.listing(self.is_allocated))

    @property
    def blocks(self) -> list[MachineBlock]:
        return list(self._blocks.values())

    def instructions(self) -> Iterator[MachineInstr]:
        """The loop may edit the function, and skips what has been erased meanwhile."""
        return (instr for block in self.blocks for instr in block.instrs if instr._block is not None)

    def definition(self, register: Register) -> MachineInstr | None:
        """The instruction that writes a virtual register. None if a phi does, or several instructions."""
        writers = [instr for instr in self._mentioning(register) if register in instr.writes]
        return writers[0] if len(writers) == 1 else None

    def use_count(self, register: Register) -> int:
        """How often instructions and phis read a virtual register."""
        return self._sent[register._id] + sum(i.reads.count(register) for i in self._mentioning(register))

    def new_register(self, like: Register) -> Register:
        """A virtual register of the same kind and size as another."""
        func = self._func
        if self.is_allocated:
            raise Error("there are no virtual registers after allocation", hint="use func.register(name)")
        is_float = isinstance(like._where, int) and func.is_float[like._where]
        number = func.new_vector() if like._id in func.vectors else func.new_register(is_float)
        if like._id in func.confined:
            func.confined[number] = func.confined[like._id]
        return shown_register(R(number, like.size), self._printer)

    def register(self, name: str, size: int = 8) -> Register:
        """A physical register, of those that the allocator may use."""
        target = self._target
        usable = {target.register_names[n]: n for n in target.allocatable(self._func)}
        if name not in usable:
            hint = did_you_mean(str(name), usable) or "there are " + ", ".join(usable)
            raise Error(f"a pass cannot use the register {name} on {self.target}", hint=hint)
        return shown_register(R(usable[name], size), self._printer)

    def memory(
        self,
        base: Register | None,
        offset: int = 0,
        index: Register | None = None,
        scale: int = 1,
        size: int = 0,
    ) -> Memory:
        return Memory(base, offset, index, scale, size)

    def _mentioning(self, register: Register) -> list[MachineInstr]:
        if not isinstance(register, Register) or not register.is_virtual:
            raise Error(f"{register!r} is not a virtual register")
        return list(self._mentions[register])

    def _enter(self, instr: MachineInstr) -> None:
        for register in (*instr.reads, *instr.writes):
            self._mentions[register][instr] = None

    def _leave(self, instr: MachineInstr) -> None:
        for register in (*instr.reads, *instr.writes):
            self._mentions[register].pop(instr, None)
        for register in instr.writes if not self.is_allocated else ():
            self._func.constants.pop(register._id, None)  # whatever defines it next need not be that constant

    def _made(self, opcode: str, operands: tuple[object, ...], beside: MInstr) -> MInstr:
        op = mir.BRANCH if opcode == "branch" and beside.op is mir.BRANCH else self._rows.get(opcode)
        if op is None:
            raise Error(
                f"a pass cannot make {opcode!r} on {self.target}", hint=did_you_mean(str(opcode), self._rows)
            )
        made = build(op, operands, beside.origin, self._rule, self._target)
        if any(r.id >= len(self._func.is_float) for r in made.regs):
            raise Error(f"this {op} has a register of another function")
        if problem := mismatch(made, self._func):
            raise Error(f"`{self._printer.instruction(made)}` {problem}")
        return made


class MachineBlock:
    def __init__(self, func: MachineFunction, block: MBlock) -> None:
        self.name, self.frequency = func._printer.label(block), block.frequency
        self._func, self._block = func, block
        self._instrs = {instr: MachineInstr(self, instr) for instr in block.instrs}

    def __repr__(self) -> str:
        return self.name

    @property
    def instrs(self) -> list[MachineInstr]:
        """As they are now, without the phis."""
        return [self._instrs[instr] for instr in self._block.instrs if instr in self._instrs]

    @property
    def preds(self) -> list[MachineBlock]:
        return [self._func._blocks[pred] for pred in self._block.preds]

    @property
    def succs(self) -> list[MachineBlock]:
        return [self._func._blocks[succ] for succ in self._block.succs]


class MachineInstr:
    def __init__(self, block: MachineBlock, instr: MInstr) -> None:
        self._func, self._instr = block._func, instr
        self._block: MachineBlock | None = block

    def __repr__(self) -> str:
        return self._func._printer.instruction(self._instr)

    @property
    def block(self) -> MachineBlock:
        if self._block is None:
            raise Error(f"`{self}` has been erased")
        return self._block

    @property
    def opcode(self) -> str:
        return self._instr.op.name

    @property
    def row(self) -> Opcode:
        """Its row of the opcode table, with its latency and its effects."""
        return self._instr.op

    @property
    def location(self) -> Location | None:
        return self._instr.origin.location if self._instr.origin else None

    @property
    def operands(self) -> tuple[Operand, ...]:
        """Results come first."""
        return tuple(shown(operand, self._func._printer) for operand in self._instr.operands)

    @property
    def reads(self) -> list[Register]:
        """With those in addresses, and those that it does not name."""
        return self._registers([r for r in self._instr.regs if r.role < DEF])

    @property
    def writes(self) -> list[Register]:
        return self._registers([r for r in self._instr.regs if r.role >= DEF])

    def insert_before(self, opcode: str, *operands: Operand) -> MachineInstr:
        made = MachineInstr(self.block, self._func._made(opcode, operands, self._instr))
        if made.row.is_terminator:
            raise Error("a block has only one branch", hint="to change it, use replace")
        made._put_before(self)
        self._func._enter(made)
        return made

    def replace(self, opcode: str, *operands: Operand) -> None:
        """Become another instruction. A branch can only become another branch."""
        if not (opcode == "branch" == self.opcode):
            self._require_movable()
        block, old, new = self.block, self._instr, self._func._made(opcode, operands, self._instr)
        if new.op is old.op and len(new.regs) == len(old.regs):  # the selector knew when each is read
            for ours, theirs in zip(new.regs, old.regs, strict=True):
                ours.role = theirs.role if (ours.role >= DEF) == (theirs.role >= DEF) else ours.role
        self._func._leave(self)
        block._block.instrs[block._block.instrs.index(old)] = self._instr = new
        block._instrs[new] = block._instrs.pop(old)
        self._func._enter(self)

    def erase(self) -> None:
        self._require_movable()
        instrs, old = self.block._block.instrs, self._instr
        position = instrs.index(old)
        self._func._leave(self)
        self._take_out()
        instrs[position:position] = _renamings(old) if self._func.is_allocated else []

    def move_before(self, other: MachineInstr) -> None:
        self._require_movable()
        if not isinstance(other, MachineInstr) or other._func is not self._func:
            raise Error(f"{other!r} is not an instruction of @{self._func.name}")
        if other is not self:
            self._take_out()
            self._put_before(other)

    def _registers(self, mentions: list[R]) -> list[Register]:
        return [shown_register(r, self._func._printer) for r in mentions if isinstance(r.where, int | Slot)]

    def _require_movable(self) -> None:
        op = self._instr.op
        if op.is_terminator or op.is_call or op in _STACK:
            raise Error(f"a machine pass cannot remove or move `{self}`", hint="do that in a function pass")

    def _take_out(self) -> None:
        self.block._block.instrs.remove(self._instr)
        del self.block._instrs[self._instr]
        self._block = None

    def _put_before(self, other: MachineInstr) -> None:
        self._block = block = other.block
        block._block.instrs.insert(block._block.instrs.index(other._instr), self._instr)
        block._instrs[self._instr] = self


def _rows_in(tables: list[dict[str, object]]) -> Iterator[Opcode]:
    """The rows of a vector instruction are kept in dictionaries, by the type of a lane."""
    pending = [value for table in tables for name, value in table.items() if name.isupper()]
    for each in pending:
        if isinstance(each, Opcode):
            yield each
        elif isinstance(each, dict):
            pending += each.values()


def _renamings(erased: MInstr) -> list[MInstr]:
    """To erase an `add rax, 0` is to say that rax holds its result already. A copy of rax to itself
    tells the checker so, and block layout drops it."""
    read = {r.where for r in erased.regs if r.role < DEF}
    kept = [r for r in erased.regs if r.role >= DEF and r.id >= FIRST_VIRTUAL and r.where in read]
    return [
        MInstr(mir.COPY, [_as_copied(r), mir.at(r.where, size=max(r.size, 8))], erased.origin) for r in kept
    ]


def _as_copied(result: R) -> R:
    copied = R(result.id, max(result.size, 8), DEF, flexible=True)
    copied.where = result.where
    return copied
