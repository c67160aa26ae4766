"""The AAPCS64 calling convention."""

from __future__ import annotations

from irnb.backend.convention import Assignment, Convention
from irnb.backend.machine import FIRST_FLOAT
from irnb.ir import ops
from irnb.ir.cursor import Cursor
from irnb.ir.types import I32, PTR, FloatType, Type
from irnb.ir.values import Value, const

# The fields of a va_list. The offsets are negative, from the end of each kind's saved registers.
_STACK, _INT_END, _FLOAT_END, _INT_OFFSET, _FLOAT_OFFSET = 0, 8, 16, 24, 28


class Aapcs64(Convention):
    abi = "aarch64"
    int_arguments = int_results = tuple(range(8))
    float_arguments = float_results = tuple(range(FIRST_FLOAT, FIRST_FLOAT + 8))
    sret_register = 8
    arrays_stay_together = True

    def start_va_list(
        self, at: Cursor, va_list: Value, saved: Value, stack: Value, named: Assignment
    ) -> None:
        fields = {
            _STACK: stack,
            _INT_END: at.offset(saved, 8 * 8),
            _FLOAT_END: at.offset(saved, self.save_area_size),
            _INT_OFFSET: const(I32, 8 * (named.ints - 8)),
            _FLOAT_OFFSET: const(I32, 16 * (named.floats - 8)),
        }
        for offset, value in fields.items():
            at.effect(ops.STORE, at.offset(va_list, offset), value)

    def next_va_address(self, at: Cursor, va_list: Value, type_: Type) -> Value:
        is_float = isinstance(type_, FloatType)
        field = at.offset(va_list, _FLOAT_OFFSET if is_float else _INT_OFFSET)
        offset = at.value(ops.LOAD, field, type=I32)
        end = at.value(ops.LOAD, at.offset(va_list, _FLOAT_END if is_float else _INT_END), type=PTR)
        is_saved = at.value(ops.SLT, offset, 0)
        return self.step_va_list(at, is_saved, field, offset, end, at.offset(va_list, _STACK), is_float)
