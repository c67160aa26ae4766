"""The code around a native call. It is IR, which irnb compiles like any other.

It writes what happens to a report in memory that the parent shares. After a fault nothing of the
child can be trusted, least of all its Python, so the signal handler is here too.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from string import Template
from typing import Final

from irnb.codegen.object.linker import Image
from irnb.codegen.target import target_named
from irnb.driver.back_end import compile_module
from irnb.frontend.linear import read_linear
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.layout import Layout
from irnb.ir.signature import Param, Signature
from irnb.ir.types import I8, PTR, VOID, StructType, struct_of
from irnb.ir.values import Value
from irnb.runtime.libc.abis import headers_for
from irnb.support.diagnostics import Source

REPORT_SIZE: Final = 4096
STRUCTORS: Final = 1024  # where in the report the parent puts the addresses of two lists, for `construct`
_CLOCK_AT_START: Final = STRUCTORS + 16  # the CPU time that the child's Python has used
# glibc's atexit is not in its shared library.
SHIMS: Final = {"exit": "shim.exit", "atexit": "shim.atexit", "clock": "shim.clock"}
_FRAMES = 64
_SI_KERNEL = 0x80
_WORDS = struct.Struct(f"<12q{_FRAMES}Q")

_TEXT = Template("""
; In words: state, status, started (2), ended (2), stack top, signal, address, pc, sp, link, frames.
extern global @report: i64
extern func @clock_gettime(i32, ptr) -> i32
extern func @clock() -> i64
extern func @exit(i32)
extern func @raise(i32) -> i32
extern func @prctl(i32, i64) -> i32
extern func @__cxa_atexit(ptr, ptr, ptr) -> i32
extern func @fflush(ptr) -> i32
extern func @backtrace(ptr, i32) -> i32
extern func @enter(ptr, ptr)

func @start(%function: ptr, %frame: ptr) {
  local $$top: i64
entry:
  store @report+48, $$top
  %used = call @clock()
  store @report+$clock_at_start, %used
  call @clock_gettime(1, @report+16)
  call @construct()
  call @enter(%function, %frame)
  call @finish($returned, 0)
  ret
}

; Register the destructors, and call the constructors. Each list ends with null.
func @construct() {
entry:
  %destructors: ptr = load @report+$destructors
  %constructors: ptr = load @report+$constructors
  jmp next.destructor
next.destructor:
  %destructor: ptr = load %destructors
  %destructors = ptradd %destructors, 8
  %registered = eq %destructor, null
  br %registered, next.constructor, register
register:
  call @shim.atexit(%destructor)
  jmp next.destructor
next.constructor:
  %constructor: ptr = load %constructors
  %constructors = ptradd %constructors, 8
  %constructed = eq %constructor, null
  br %constructed, done, run
run:
  call %constructor()
  jmp next.constructor
done:
  ret
}

func @finish(%state: i64, %status: i32) {
entry:
  call @clock_gettime(1, @report+32)
  %wide: i64 = sext %status
  store @report+8, %wide
  store @report, %state
  call @exit(%status)
  ret
}

func @shim.exit(%status: i32) {
entry:
  call @finish($exited, %status)
  ret
}

func @shim.clock() -> i64 {
entry:
  %now = call @clock()
  %before: i64 = load @report+$clock_at_start
  %used = sub %now, %before
  ret %used
}

func @shim.atexit(%function: ptr) -> i32 {
entry:
  %result = call @__cxa_atexit(%function, null, null)
  ret %result
}

func @handler(%signal: i32, %info: ptr, %context: ptr) {
entry:
  %at.address = ptradd %info, 16
  %address: ptr = load %at.address
  %at.pc = ptradd %context, $pc
  %pc: ptr = load %at.pc
  %at.sp = ptradd %context, $sp
  %sp: ptr = load %at.sp
  %at.link = ptradd %context, $link
  %link: ptr = load %at.link
  %at.code = ptradd %info, 8
  %code: i32 = load %at.code
  %wide: i64 = sext %signal
  store @report+8, %code
  store @report+64, %address
  store @report+72, %pc
  store @report+80, %sp
  store @report+56, %wide
  call @fflush(null)
  ; The report is whole by now, since what follows may fault again. The signal is raised once
  ; more, to end the process when the handler returns, and without a core dump.
  call @prctl(4, 0)
  call @raise(%signal)
  %lost = eq %pc, %address
  br %lost, nowhere, unwind
nowhere:
  %caller: ptr = $link_to_caller %link
  store @report+88, %caller
  ret
unwind:
  ; This code has no unwind tables. So the handler must leave the stack first, and the unwinder
  ; stops at just the right place: the program's call to the library.
  call.tail @backtrace(@report+96, $frames)
  ret
}
""")


class State(IntEnum):
    RUNNING = 0
    RETURNED = 1
    EXITED = 2


@dataclass(frozen=True, slots=True)
class Report:
    """Times are on the monotonic clock. `callers` are return addresses, innermost first."""

    state: int
    status: int
    started: float
    ended: float
    stack_used: int
    signal: int
    address: int
    pc: int
    sp: int
    callers: tuple[int, ...]

    @property
    def is_general_fault(self) -> bool:
        """x86 gives no address for one that is beyond its 48 bits. `status` is then the signal's code."""
        return self.status & 0xFF == _SI_KERNEL


def read_report(data: bytes) -> Report:
    state, status, s0, n0, s1, n1, top, signal, address, pc, sp, link, *frames = _WORDS.unpack_from(data)
    times = s0 + n0 / 1e9, s1 + n1 / 1e9
    callers = (link, *filter(None, frames))
    return Report(state, status, *times, top - sp, signal, address & PTR.mask, pc & PTR.mask, sp, callers)


def frame_type(signature: Signature) -> StructType:
    """The arguments of the call, and last its result."""
    return struct_of(
        [*(param.type for param in signature.params), I8 if signature.result is VOID else signature.result]
    )


def call_from_frame(
    at: Cursor, function: Value, frame: Value, signature: Signature, layout: Layout
) -> tuple[Value | None, Value]:
    """Call with the arguments that a frame holds. It gives the result, and the frame's place for that."""
    type_ = frame_type(signature)
    *places, result = (at.offset(frame, layout.offset(type_, n)) for n in range(len(type_)))
    args = [at.value(ops.LOAD, place, type=type_.member(n)) for n, place in enumerate(places)]
    return at.call(function, args, signature.result, signature.passing(len(args))).result, result


@lru_cache(maxsize=32)
def harness(target_name: str, signature: Signature) -> Image:
    target = target_named(target_name)
    context = headers_for(target.name).signal_context
    text = _TEXT.substitute(
        pc=context.pc,
        sp=context.sp,
        link=context.sp if context.link is None else context.link,
        frames=_FRAMES,
        clock_at_start=_CLOCK_AT_START,
        destructors=STRUCTORS,
        constructors=STRUCTORS + 8,
        returned=int(State.RETURNED),
        exited=int(State.EXITED),
        link_to_caller="load" if context.link is None else "copy",
    )
    module = read_linear(Source("<harness>", text))
    del module.functions["enter"]
    enter = module.add_function("enter", Signature((Param(PTR), Param(PTR))))
    (function, frame), at = enter.params, Cursor(enter.new_block("entry"))
    result, place = call_from_frame(at, function, frame, signature, module.layout)
    if result is not None:
        at.effect(ops.STORE, place, result)
    at.ret()
    return Image(module, [each.code for each in compile_module(module, target)], target.encoding)
