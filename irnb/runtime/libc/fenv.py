"""fenv.h. Arithmetic in irnb's IR always rounds to nearest and sets no flag, on any engine.

So a request for another rounding is a trap, and so is a question about a flag that arithmetic may have set.
"""

from __future__ import annotations

from typing import Final

from irnb.ir import ops
from irnb.ir.instructions import Call
from irnb.ir.types import I16, I32, PTR, FloatType
from irnb.ir.values import Symbol
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.table import export
from irnb.runtime.process import Fault, Process

_HINT: Final = "only a native run has the processor's rounding modes and exception flags"
_ONLY_MOVE: Final = (ops.LOAD, ops.STORE, ops.COPY, ops.PHI, ops.SELECT, ops.BITCAST, ops.FREEZE, ops.RET)


class _Flags:
    """`raised` are those that the program has raised itself."""

    def __init__(self, process: Process) -> None:
        self.raised, self.may_be_others = 0, _computes_with_floats(process)


def _computes_with_floats(process: Process) -> bool:
    for instr in (instr for func in process.module for instr in func.instructions()):
        if instr.op in _ONLY_MOVE:
            continue
        if isinstance(instr, Call) and isinstance(callee := instr.args[0], Symbol):
            if callee.name.endswith("scanf"):
                return True
            if callee.name.endswith("printf") or process.module.defines(callee.name):
                continue
        types = [instr.type, *(arg.type for arg in instr.args)]
        if any(
            isinstance(leaf, FloatType) for type_ in types for _, leaf in process.module.layout.leaves(type_)
        ):
            return True
    return False


@export("fegetround", "")
def fegetround(_: Process) -> int:
    return 0


@export("fesetround", "i32")
def fesetround(process: Process, mode: int) -> int:
    roundings = headers_for(process.abi).roundings
    if mode and mode in roundings:
        raise Fault(f"fesetround cannot choose {roundings[mode]}: irnb always rounds to nearest", _HINT)
    return 1 if mode else 0


@export("fetestexcept", "i32")
def fetestexcept(process: Process, asked: int) -> int:
    flags, asked = process.state(_Flags), asked & headers_for(process.abi).exceptions
    if asked & ~flags.raised and flags.may_be_others:
        raise Fault("fetestexcept cannot answer: irnb does not record what arithmetic raises", _HINT)
    return asked & flags.raised


def _assign(process: Process, chosen: int, values: int) -> int:
    flags, chosen = process.state(_Flags), chosen & headers_for(process.abi).exceptions
    flags.raised = flags.raised & ~chosen | values & chosen
    return 0


export("feclearexcept", "i32")(lambda process, chosen: _assign(process, chosen, 0))
export("feraiseexcept", "i32")(lambda process, chosen: _assign(process, chosen, chosen))


@export("fegetexceptflag", "ptr i32")
def fegetexceptflag(process: Process, saved: int, chosen: int) -> int:
    process.store(saved, I16, process.state(_Flags).raised & chosen)
    return 0


export("fesetexceptflag", "ptr i32")(lambda p, saved, chosen: _assign(p, chosen, p.load_integer(saved, I16)))


@export("fegetenv", "ptr")
def fegetenv(process: Process, saved: int) -> int:
    process.fill(saved, 0, headers_for(process.abi).fenv_size)
    process.store(saved, I32, process.state(_Flags).raised)
    return 0


@export("fesetenv", "ptr")
def fesetenv(process: Process, saved: int) -> int:
    is_default = saved == (1 << process.layout.bits(PTR)) - 1  # FE_DFL_ENV
    return _assign(process, -1, 0 if is_default else process.load_integer(saved, I32))


@export("feholdexcept", "ptr")
def feholdexcept(process: Process, saved: int) -> int:
    fegetenv(process, saved)
    return _assign(process, -1, 0)


@export("feupdateenv", "ptr")
def feupdateenv(process: Process, saved: int) -> int:
    raised = process.state(_Flags).raised
    fesetenv(process, saved)
    return _assign(process, raised, raised)
