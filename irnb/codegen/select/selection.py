"""The state of instruction selection: the registers that values have been given, and the code so far."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.analysis.frequency import cold_blocks
from irnb.analysis.loops import loop_forest
from irnb.codegen.lower.calls import StackArgument
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, USE, Fixed, MBlock, MFunction, MInstr, R, Slot
from irnb.codegen.mir.opcodes import Opcode
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.edit.cursor import shuffle_picks
from irnb.ir.function import Block, Function, calls_in
from irnb.ir.instructions import Instr
from irnb.ir.types import PTR, FloatType, Type, VectorType
from irnb.ir.values import Const, Local, Reg, Symbol, Value, VectorConst, uniform
from irnb.passes.vector.pieces import VECTOR_BYTES

_RENAMES = {ops.COPY, ops.TRUNC, ops.PTRTOINT, ops.INTTOPTR, ops.BITCAST}
_MAY_RENAME = {*_RENAMES, ops.ZEXT, ops.SHUFFLE}
# Every target computes these, at 32 bits or fewer, with an instruction that clears the upper 32.
_CLEAR_UPPER_HALF = {
    *(ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR),
    *(ops.ROTL, ops.ROTR, ops.SEXT, ops.SELECT, *ops.DIVISIONS),
}


def size_of(type_: Type) -> int:
    """The bytes of a register that operations on this type work with."""
    return 4 if type_.bits <= 32 else 8


def is_float(value: Value) -> bool:
    return isinstance(value.type, FloatType)


def unwrap(value: Value) -> Value:
    """Look through what takes no machine instruction, such as a `trunc`."""
    while (instr := value.instr) is not None and instr.op in _MAY_RENAME:
        if type(value.type) is VectorType:
            if not _renames_vector(instr):
                break
        elif instr.op in _RENAMES:
            if is_float(instr.args[0]) != is_float(value) or type(instr.args[0].type) is VectorType:
                break
        elif instr.op is not ops.ZEXT or clean_width(instr.args[0]) > instr.args[0].type.bits:
            break
        value = instr.args[0]
    return value


def _renames_vector(instr: Instr) -> bool:
    """A short vector lies at the low end of its register, with junk above it."""
    if instr.op is ops.SHUFFLE:
        return all(
            pick in (None, n) and n < instr.args[0].type.leaves
            for n, pick in enumerate(shuffle_picks(instr.args[2]))
        )
    return instr.op in (ops.COPY, ops.BITCAST) and type(instr.args[0].type) is VectorType


def clean_width(value: Value, depth: int = 0) -> int:
    """The bit of the value's register from which all are known to be zero."""
    instr = value.instr
    if instr is None or depth > 2:
        return value.bits.bit_length() if isinstance(value, Const) else 64
    op, args = instr.op, instr.args
    if op is ops.LOAD:
        return value.type.bits
    if op is ops.ZEXT:
        return args[0].type.bits
    if op.inverse is not None:
        return 1
    if op is ops.AND and isinstance(args[1], Const):
        return args[1].bits.bit_length()
    if op is ops.LSHR and isinstance(args[1], Const) and args[1].bits < value.type.bits:
        return value.type.bits - args[1].bits
    if op is ops.TRUNC:
        return clean_width(args[0], depth + 1)
    if op is ops.PHI and len(args) <= 4:
        return max(clean_width(arg, depth + 1) for arg in args)
    return 32 if op in _CLEAR_UPPER_HALF and value.type.bits <= 32 else 64


class Selection:
    """What the walk, the calls and the patterns share while one function is selected.

    `current` is the IR instruction being selected, and `code` is what has been emitted for it.
    `word` is the bytes in an integer register, and so in an address.
    """

    def __init__(self, target: Target, func: Function) -> None:
        self.target, self.func, self.layout = target, func, func.module.layout
        self.word = target.convention.word
        self.result = MFunction(func.name, reentered=any(map(func.returns_twice, calls_in(func))))
        self.current: Instr = func.entry.terminator
        self.forest = loop_forest(func)
        calling = {call.parent for call in calls_in(func)} - cold_blocks(func)
        self._calling_loops = {loop for loop in self.forest.loops if not calling.isdisjoint(loop.blocks)}
        self.blocks: dict[Block, MBlock] = {}
        self.registers: dict[Value, int] = {}
        self.parts: dict[tuple[Value, int], int] = {}
        self._slots: dict[Local | str, Slot] = {}
        self.hoisted: dict[tuple[Block, Fixed], MInstr] = {}
        # The constants made further down this block, before its next call, each with the code that has it.
        self.made_later: dict[Fixed, tuple[MInstr, list[MInstr]]] = {}
        self.epoch: dict[Instr, int] = {}  # counts the writes to memory before each instruction
        self.code: list[MInstr] = []
        self.served: set[Instr] = set()  # by the code of the instruction after them
        self.sets_flags: set[Instr] = set()  # which the instruction after them reads

    # Registers

    def register(self, value: Value) -> int:
        """The virtual register that holds a value. Asking for it gets its definition selected."""
        if (found := self.registers.get(value)) is not None:
            return found
        value = unwrap(value)
        if not isinstance(value, Reg):
            return self._materialize(self.fixed(value), value.type)
        if value.instr is not None and value.instr.op is ops.LEAF:
            whole, number, _ = value.instr.args
            assert isinstance(number, Const)
            register = self.part(whole, number.bits, value.type)
            self.result.names[register] = value.name
            return register
        if (found := self.registers.get(value)) is None:
            found = self.registers[value] = self._new_register(value.type)
            self.result.names[found] = value.name
        return found

    def _new_register(self, type_: Type) -> int:
        if type(type_) is VectorType:
            return self.result.new_vector()
        return self.result.new_register(type(type_) is FloatType)

    def part(self, whole: Value, number: int, type_: Type) -> int:
        """The register for one part of a parameter, or of a call's result."""
        if (whole, number) not in self.parts:
            self.parts[whole, number] = self._new_register(type_)
        return self.parts[whole, number]

    def fixed(self, value: Value) -> Fixed:
        if isinstance(value, Local):
            return mir.SlotAddress(self.slot(value))
        if isinstance(value, (Const, VectorConst, Symbol)):
            return value
        zero = uniform(value.type, 0)  # for poison
        assert isinstance(zero, Const | VectorConst)
        return zero

    def _materialize(self, fixed: Fixed, type_: Type) -> int:
        """Inside loops a constant is loaded once, before them; the allocator may rematerialize it.

        It is not carried around an outer loop that has calls, where it would take a saved register.
        """
        loop = self.forest.innermost[self.current.parent.id]
        while loop and loop.parent and loop.parent not in self._calling_loops and not loop.parent.irreducible:
            loop = loop.parent
        before = loop and not loop.irreducible and dominator_tree(self.func).idom[loop.header.id]
        if before and self.blocks[before].frequency > self.blocks[self.current.parent].frequency:
            before = None
        if before and (before, fixed) in self.hoisted:
            return self.hoisted[before, fixed].regs[0].id
        if not before and fixed in self.made_later:
            made, chunk = self.made_later[fixed]
            if chunk is not self.code:
                chunk.remove(made)
                self.code.append(made)
                made.origin, self.made_later[fixed] = self.current, (made, self.code)
            return made.regs[0].id
        register = self._new_register(type_)
        self.result.constants[register] = fixed
        size = self._copied_size(register)
        made = MInstr(
            mir.COPY, [R(register, size, DEF, True), mir.at(fixed, size=size)], self.current, "constant"
        )
        if before:
            self.hoisted[before, fixed] = made
        else:
            self.code.append(made)
            self.made_later[fixed] = made, self.code
        return register

    def in_tight_loop(self) -> bool:
        """Whether this is in an innermost loop with no calls, where a constant is worth a register."""
        loop = self.forest.innermost[self.current.parent.id]
        return loop is not None and not loop.children and loop not in self._calling_loops

    def slot(self, local: Local) -> Slot:
        if isinstance(local, StackArgument):
            return local.slot
        if local not in self._slots:
            size, align = self.layout.size(local.content), self.layout.align(local.content)
            self._slots[local] = self.result.new_slot(size or 1, max(align, local.align), str(local))
        return self._slots[local]

    def temporary_slot(self, name: str) -> Slot:
        """The function's one slot of this name, for a value that must pass through memory."""
        if name not in self._slots:
            self._slots[name] = self.result.new_slot(name=name)
        return self._slots[name]

    def width(self, value: Value) -> int:
        """As `size_of`, for a value that may be a pointer."""
        return self.word if value.type is PTR else 4 if value.type.bits <= 32 else 8

    def use(self, value: Value, size: int = 0, role: int = USE, flexible: bool = False) -> R:
        register = self.registers.get(value) or self.register(value)
        return R(
            register, size or self.width(value), role, flexible and register not in self.result.constants
        )

    def define(self, size: int = 0) -> R:
        """The result of the instruction being selected."""
        reg = self.current.reg
        return R(self.register(reg), size or self.width(reg), DEF)

    def temporary(self, floating: bool = False) -> int:
        return self.result.new_register(floating)

    def emit(self, op: Opcode, *operands: mir.Operand, implicit: Sequence[R] = (), rule: str = "") -> None:
        self.code.append(MInstr(op, operands, self.current, rule or self.current.op.name, implicit))

    def copy(self, destination: int | Slot, source: Value | int | Slot, rule: str = "") -> None:
        if isinstance(source, Value):
            source = unwrap(source)
            if isinstance(source, Reg):
                source = self.register(source)
        size = self._copied_size(destination)
        if isinstance(source, int):
            read = R(source, size, USE, True)
        else:
            read = mir.at(source if isinstance(source, Slot) else self.fixed(source), size=size)
        written = (
            R(destination, size, DEF, True) if isinstance(destination, int) else mir.at(destination, DEF)
        )
        self.code.append(MInstr(mir.COPY, (written, read), self.current, rule or self.current.op.name))

    def _copied_size(self, destination: int | Slot) -> int:
        return VECTOR_BYTES if destination in self.result.vectors else 8
