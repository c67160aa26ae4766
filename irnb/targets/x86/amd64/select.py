"""The instruction patterns that are x86_64's alone."""

from __future__ import annotations

from irnb.codegen.convention import Assignment
from irnb.codegen.mir.instructions import DEF, LATE, TIED, MFunction, R
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import I32
from irnb.ir.values import Symbol, Value, const
from irnb.targets.x86.registers import RAX
from irnb.targets.x86.select import X86Selector


def is_native(instr: Instr) -> bool:
    bits = instr.args[0].type.bits
    if instr.op in ops.INT_COMPARISONS:
        return bits in (8, 16)
    return instr.op is ops.SMULO and bits in (32, 64)


def select_function(target: Target, func: Function) -> MFunction:
    return Amd64Selector(target, func).run()


class Amd64Selector(X86Selector):
    def reaches(self, symbol: Symbol, is_indexed: bool) -> bool:
        return not is_indexed and self.target.is_direct(self.func.module, symbol.name)

    def select_floats(self, condition: Value, a: Value, b: Value) -> None:
        chosen_bits, other_bits, bits = self.temporary(), self.temporary(), self.temporary()
        self.emit("movq", R(chosen_bits, 8, DEF), self.use(a))
        self.emit("movq", R(other_bits, 8, DEF), self.use(b))
        name = "cmov" + self._condition(condition)
        self.emit(name, R(bits, 8, DEF), R(other_bits), R(chosen_bits, 8, LATE), tie=TIED)
        self.emit("movq", self.define(), R(bits))

    def before_variadic_call(self, assignment: Assignment) -> list[R]:
        self.copy(RAX, const(I32, assignment.floats), "number of float arguments")
        return [R(RAX)]
