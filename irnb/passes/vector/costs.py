"""How a pass learns what instructions cost on the target that a module is meant for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from irnb.ir.abi import abi_or_default
from irnb.ir.instructions import Instr
from irnb.ir.module import Module
from irnb.ir.ops import SPLAT, Op
from irnb.ir.types import PTR, Type
from irnb.ir.values import Constant, Value
from irnb.support import registry


class CostModel(Protocol):
    """Each `Target` is one."""

    @property
    def vector_bytes(self) -> int:
        """The size of a vector register, or 0 if the target computes every lane as a scalar."""

    def cost(self, op: Op, result: Type, operands: Sequence[Type | Value]) -> int:
        """About how many simple machine instructions one IR instruction is worth.

        A vector may have any length: splitting it, or taking it apart into scalars, is included.
        A type stands for an operand in a register. Constants and splats may be cheaper than that.
        """


def cost_model(module: Module) -> CostModel:
    """That of the module's ABI, or of the default target if it names none."""
    model: CostModel = registry.load(abi_or_default(module.abi, module.layout).name, "target").TARGET
    return model


def instruction_cost(instr: Instr, costs: CostModel) -> int:
    """Constants and splats among its operands are shown to the target. An address is in a register."""

    def operand(arg: Value) -> Value | Type:
        is_special = isinstance(arg, Constant) or (arg.instr is not None and arg.instr.op is SPLAT)
        return arg if is_special and arg.type is not PTR else arg.type

    return costs.cost(instr.op, instr.type, list(map(operand, instr.args)))
