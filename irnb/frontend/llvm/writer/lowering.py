"""Rewrite what means something else to LLVM, before a function is written.

    local $x: i32 frozen                 local $x: i32
    %y: i32 = load $x            =>      store $x, i32 0
                                         %y: i32 = load $x

Each step leaves a function that refines the original, and that LLVM reads as we do.
"""

from __future__ import annotations

from collections.abc import Sequence

from irnb.frontend.toolchain import toolchain_for
from irnb.ir import ops
from irnb.ir.abi import Abi, abi_or_default
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.function import Function
from irnb.ir.instructions import Call, Instr
from irnb.ir.signature import Passing
from irnb.ir.types import I8, PTR, ByteType, IntType, Type, array_of, int_type
from irnb.ir.va_list import next_byval, next_scalar
from irnb.ir.values import Local, Value, const, const_bits
from irnb.passes.vector.pieces import VectorSupport
from irnb.passes.vector.scalarize import scalarize

_STACK_ALIGN = 16
_ONLY_FOR_SCALARS = frozenset({ops.SMULH, ops.UMULH, ops.FREM})


def _has_vector_form(op: ops.Op, result: Type, args: Sequence[Value]) -> bool:
    """Whether one instruction or intrinsic of LLVM's does it. The rest is written lane by lane."""
    if op is ops.BITCAST:
        return not isinstance(result, ByteType) and not isinstance(args[0].type, ByteType)
    if op is ops.BSWAP:
        return result.lane.bits % 16 == 0
    return op not in _ONLY_FOR_SCALARS


_LLVM_VECTORS = VectorSupport(lambda _: True, _has_vector_form)


def lower_for_llvm(func: Function) -> None:
    scalarize(func, _LLVM_VECTORS)
    _remove_copies(func)
    _clear_frozen_locals(func)
    _realign_parameters(func)
    abi = abi_or_default(func.module.abi, func.module.layout)
    for instr in func.instructions():
        if instr.op is ops.ALLOCA:
            assert instr.result is not None and instr.next is not None
            Cursor(instr.next).effect(ops.MEMSET, instr.result, const(I8, 0), instr.args[0])
        elif instr.op is ops.VA_ARG and not toolchain_for(abi.name).has_va_arg:
            _expand_va_arg(instr, abi)
        elif instr.op is ops.VA_BYVAL:
            instr.replace_with(next_byval(Cursor(instr), abi, *instr.args))
        elif isinstance(instr, Call):
            _align_arguments(instr)
            _limit_tail(instr)
    if func.calls_returns_twice():
        _keep_in_memory(func)


def _remove_copies(func: Function) -> None:
    """LLVM has no copy instruction. In a block that cannot run, one might even copy itself."""
    remove_unreachable(func)
    for instr in func.instructions():
        if instr.op is ops.COPY and not instr.flags:
            instr.replace_with(instr.args[0])


def _clear_frozen_locals(func: Function) -> None:
    """LLVM's fresh memory is `undef`, which may read differently each time, and cannot be branched on."""
    layout, at = func.module.layout, Cursor(func.entry.instrs[0])
    first_use: dict[Value, Instr] = {}
    for instr in func.entry.instrs:
        for arg in instr.args:
            first_use.setdefault(arg, instr)
    for local in func.locals:
        if not local.frozen or _overwrites(first_use.get(local), local):
            continue
        size = layout.size(local.content)
        if layout.bits(local.content) == 8 * size > 0:
            at.effect(ops.STORE, local, const_bits(local.content, 0))
        else:
            at.effect(ops.MEMSET, local, const(I8, 0), const(layout.intptr, size))


def _overwrites(instr: Instr | None, local: Local) -> bool:
    if instr is None or instr.op is not ops.STORE or instr.args[0] is not local:
        return False
    layout = instr.func.module.layout
    return layout.bits(instr.args[1].type) == 8 * layout.size(local.content)


def _aligned_copy(at: Cursor, source: Value, passing: Passing) -> Instr:
    """A `memcpy` of a `byval` argument into a new local."""
    size = passing.byval or 0
    room = at.func.new_local(array_of(I8, size), "aligned", passing.align)
    return at.effect(ops.MEMCPY, room, source, const(at.func.module.layout.intptr, size))


def _align_arguments(call: Call) -> None:
    """To LLVM, the alignment of a `byval` is also a promise about the bytes that are copied."""
    layout = call.func.module.layout
    for position, passing in enumerate(call.passing, start=1):
        source = call.args[position]
        known = max(source.align, layout.align(source.content)) if isinstance(source, Local) else 1
        if passing.byval is not None and known < passing.align:
            call.set_arg(position, _aligned_copy(Cursor(call), source, passing).args[0])


def _realign_parameters(func: Function) -> None:
    """A caller from LLVM does not always align its arguments beyond what the stack has."""
    for reg, param in zip(func.params, func.signature.params, strict=True):
        if param.passing.byval is not None and param.passing.align > _STACK_ALIGN:
            copy = _aligned_copy(Cursor(func.entry.instrs[0]), reg, param.passing)
            reg.replace_all_uses(copy.args[0])
            copy.set_arg(1, reg)  # the one use that stays


def _limit_tail(call: Call) -> None:
    """LLVM's `tail` also promises that the callee leaves the caller's own arguments alone."""
    signature = call.func.signature
    if signature.variadic or any(param.passing.byval is not None for param in signature.params):
        call.set_flags(call.flags & ~ops.TAIL)


def _keep_in_memory(func: Function) -> None:
    """A local keeps its last value across `longjmp`. In LLVM, only one whose address has escaped does."""
    at, kept = Cursor(func.entry.instrs[0]), list(func.locals)
    escape = func.new_local(PTR, "escape")
    for local in kept:
        at.effect(ops.STORE, escape, local, flags=ops.VOLATILE)


def _expand_va_arg(instr: Instr, abi: Abi) -> None:
    """For an ABI whose `va_list` LLVM's own instruction would misread."""
    at, type_ = Cursor(instr), instr.type
    address = next_scalar(at, abi, instr.args[0], type_)
    if isinstance(type_, IntType):  # the bits above an odd width need not be zeros
        whole = int_type(8 * instr.func.module.layout.stored_size(type_))
        instr.replace_with(at.resize(at.value(ops.LOAD, address, type=whole), type_))
    else:
        instr.replace_with(at.value(ops.LOAD, address, type=type_))
