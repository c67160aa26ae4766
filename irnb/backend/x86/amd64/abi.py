"""The System V calling convention for x86_64."""

from __future__ import annotations

from irnb.backend.convention import Assignment, Convention
from irnb.backend.x86 import registers as r
from irnb.ir import ops
from irnb.ir.cursor import Cursor
from irnb.ir.types import I32, PTR, FloatType, Type
from irnb.ir.values import Value, const

# The fields of a va_list.
_INT_OFFSET, _FLOAT_OFFSET, _STACK, _SAVED = 0, 4, 8, 16


class SystemV(Convention):
    abi = "x86_64"
    int_arguments = (r.RDI, r.RSI, r.RDX, r.RCX, r.R8, r.R9)
    float_arguments = r.XMM[:8]
    int_results = (r.RAX, r.RDX)
    float_results = r.XMM[:2]

    def start_va_list(
        self, at: Cursor, va_list: Value, saved: Value, stack: Value, named: Assignment
    ) -> None:
        floats = 8 * len(self.int_arguments) + 16 * named.floats
        fields = {
            _INT_OFFSET: const(I32, 8 * named.ints),
            _FLOAT_OFFSET: const(I32, floats),
            _STACK: stack,
            _SAVED: saved,
        }
        for offset, value in fields.items():
            at.effect(ops.STORE, at.offset(va_list, offset), value)

    def next_va_address(self, at: Cursor, va_list: Value, type_: Type) -> Value:
        is_float = isinstance(type_, FloatType)
        field = at.offset(va_list, _FLOAT_OFFSET if is_float else _INT_OFFSET)
        offset = at.value(ops.LOAD, field, type=I32)
        end = self.save_area_size if is_float else 8 * len(self.int_arguments)
        saved = at.value(ops.LOAD, at.offset(va_list, _SAVED), type=PTR)
        is_saved = at.value(ops.ULT, offset, end)
        return self.step_va_list(at, is_saved, field, offset, saved, at.offset(va_list, _STACK), is_float)
