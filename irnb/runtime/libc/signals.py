"""signal.h. A signal comes only from the program itself: from raise, kill or abort."""

from __future__ import annotations

from functools import partial
from typing import Final, NamedTuple

from irnb.ir.semantics.meaning import LOW_MASK
from irnb.ir.types import I32, I64, PTR
from irnb.runtime.libc.environment import PROCESS_ID, USER_ID
from irnb.runtime.libc.errors import EINVAL, Errno, failure, fallible
from irnb.runtime.libc.table import Callback, LongJump, Routine, SetJump, export
from irnb.runtime.process import Fault, Process
from irnb.support.names import decode

_NAMES: Final = dict(
    enumerate(
        "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP "
        "TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS".split(),
        start=1,
    )
)
_SIGABRT, _SIGKILL, _SIGSTOP, _SIGRTMIN = 6, 9, 19, 34
_SIGNALS: Final = frozenset((*_NAMES, *range(_SIGRTMIN, 65)))  # glibc keeps the two between for itself
_IGNORED_BY_DEFAULT: Final = (17, 18, 23, 28)
_SIG_DFL, _SIG_IGN = 0, 1
_SA_SIGINFO, _SA_RESTART, _SA_NODEFER, _SA_RESETHAND = 4, 1 << 28, 1 << 30, 1 << 31
_SIG_BLOCK, _SIG_UNBLOCK, _SIG_SETMASK = range(3)
_SI_USER, _SI_TKILL = 0, -6
_SET_SIZE: Final = 128


class _Action(NamedTuple):
    handler: int = _SIG_DFL
    mask: int = 0
    flags: int = 0


class _Signals:
    """A set of signals has bit n - 1 for signal n. `saved` has the masks of sigsetjmp, by buffer."""

    def __init__(self, _: Process) -> None:
        self.actions: dict[int, _Action] = {}
        self.blocked = 0
        self.pending: list[tuple[int, int]] = []  # each signal, and its si_code
        self.saved: dict[int, int] = {}


def _bit(number: int) -> int:
    if number not in _SIGNALS:
        raise Errno(EINVAL)
    return 1 << number - 1


# Actions


def _install(process: Process, number: int, action: _Action | None) -> _Action:
    signals = process.state(_Signals)
    if number not in _SIGNALS or (action is not None and number in (_SIGKILL, _SIGSTOP)):
        raise Errno(EINVAL)
    old = signals.actions.get(number, _Action())
    if action is not None:
        signals.actions[number] = action
        if action.handler == _SIG_IGN:
            signals.pending = [each for each in signals.pending if each[0] != number]
    return old


@fallible("signal bsd_signal", "i32 ptr")
def signal(process: Process, number: int, handler: int, flags: int = _SA_RESTART) -> int:
    if handler == (1 << process.layout.bits(PTR)) - 1:  # SIG_ERR
        raise Errno(EINVAL)
    mask = 0 if flags & _SA_NODEFER else _bit(number)
    return _install(process, number, _Action(handler, mask, flags)).handler


# What signal means under a strict -std=: a handler serves only once.
fallible("__sysv_signal sysv_signal", "i32 ptr")(partial(signal, flags=_SA_NODEFER | _SA_RESETHAND))


@fallible("sigaction", "i32 ptr ptr")
def sigaction(process: Process, number: int, new: int, old: int) -> None:
    mask_at, action = process.layout.pointer_size, None
    members = ((0, PTR), (mask_at, I64), (mask_at + _SET_SIZE, I32))
    if new:
        action = _Action(*(process.load_integer(new + offset, type_) for offset, type_ in members))
    previous = _install(process, number, action)
    for (offset, type_), value in zip(members, previous, strict=True) if old else ():
        process.store(old + offset, type_, value)


# Delivery


def _deliver(process: Process) -> Routine:
    signals = process.state(_Signals)
    while ready := [each for each in signals.pending if not signals.blocked & _bit(each[0])]:
        number, code = min(ready)
        signals.pending.remove((number, code))
        action, blocked = signals.actions.get(number, _Action()), signals.blocked
        if action.handler == _SIG_IGN or (action.handler == _SIG_DFL and number in _IGNORED_BY_DEFAULT):
            continue
        if action.handler == _SIG_DFL:
            name = f"SIG{_NAMES[number]}" if number in _NAMES else f"signal {number}"
            raise Fault(f"the program was ended by {name}, which it raised")
        if action.flags & _SA_RESETHAND:
            del signals.actions[number]
        signals.blocked |= action.mask | (0 if action.flags & _SA_NODEFER else _bit(number))
        if action.flags & _SA_SIGINFO:
            yield Callback(
                action.handler, (number, _describe(process, number, code), 0), types=(I32, PTR, PTR)
            )
        else:
            yield Callback(action.handler, (number,), types=(I32,))
        signals.blocked = blocked
    return 0


def _describe(process: Process, number: int, code: int) -> int:
    information, sender = process.static("a siginfo_t", bytes(128)), 8 + process.layout.pointer_size
    for offset, value in {0: number, 8: code, sender: PROCESS_ID, sender + 4: USER_ID}.items():
        process.store(information + offset, I32, value & I32.mask)
    return information


@export("raise", "i32")
def raise_(process: Process, number: int, code: int = _SI_TKILL) -> Routine:
    if number and number not in _SIGNALS:
        return failure(process, EINVAL)
    pending = process.state(_Signals).pending
    if number >= _SIGRTMIN or (number and (number, code) not in pending):  # only real-time signals queue
        pending.append((number, code))
    return (yield from _deliver(process))


@export("kill", "i32 i32")
def kill(process: Process, target: int, number: int) -> Routine:
    if target not in (0, PROCESS_ID):
        raise Fault(f"kill cannot reach process {target}: a run has only its own")
    return raise_(process, number, _SI_USER)


@export("abort", "")
def abort(process: Process, message: str = "the program called abort") -> Routine:
    signals = process.state(_Signals)
    if signals.actions.get(_SIGABRT, _Action()).handler != _SIG_DFL:
        signals.blocked &= ~_bit(_SIGABRT)
        yield from raise_(process, _SIGABRT)
    raise Fault(message)


@export("__assert_fail", "ptr")
def assert_fail(process: Process, condition: int) -> Routine:
    return abort(process, f"the assertion `{decode(process.c_string(condition, 1000))}` failed")


# Masks


@export("sigprocmask", "i32 ptr ptr")
def sigprocmask(process: Process, how: int, new: int, old: int) -> Routine:
    signals = process.state(_Signals)
    before = signals.blocked
    if new:
        given = process.load_integer(new, I64) & ~(_bit(_SIGKILL) | _bit(_SIGSTOP))
        masks = {_SIG_BLOCK: before | given, _SIG_UNBLOCK: before & ~given, _SIG_SETMASK: given}
        if how not in masks:
            return failure(process, EINVAL)
        signals.blocked = masks[how]
    if old:
        _store_set(process, old, before)
    return (yield from _deliver(process))


def _store_set(process: Process, pointer: int, members: int) -> int:
    process.store(pointer, I64, members)
    return 0


export("sigemptyset", "ptr")(lambda p, to: _store_set(p, to, 0))
export("sigfillset", "ptr")(lambda p, to: _store_set(p, to, sum(map(_bit, _SIGNALS))))
export("sigpending", "ptr")(
    lambda p, to: _store_set(p, to, sum({_bit(n) for n, _ in p.state(_Signals).pending}))
)
fallible("sigaddset", "ptr i32")(lambda p, to, n: _store_set(p, to, p.load_integer(to, I64) | _bit(n)))
fallible("sigdelset", "ptr i32")(lambda p, to, n: _store_set(p, to, p.load_integer(to, I64) & ~_bit(n)))
fallible("sigismember", "ptr i32")(lambda p, members, n: 1 if p.load_integer(members, I64) & _bit(n) else 0)
export("__libc_current_sigrtmin", "")(lambda _: _SIGRTMIN)
export("__libc_current_sigrtmax", "")(lambda _: max(_SIGNALS))


# setjmp.h, which may save the mask


@export("_setjmp setjmp", "ptr")
@export("sigsetjmp __sigsetjmp", "ptr i32")
def sigsetjmp(process: Process, buffer: int, saves_mask: int = 0) -> SetJump:
    signals = process.state(_Signals)
    if saves_mask:
        signals.saved[buffer & LOW_MASK] = signals.blocked
    else:
        signals.saved.pop(buffer & LOW_MASK, None)
    return SetJump(buffer)


@export("longjmp _longjmp siglongjmp __longjmp_chk", "ptr i32")
def longjmp(process: Process, buffer: int, value: int) -> LongJump:
    signals = process.state(_Signals)
    signals.blocked = signals.saved.get(buffer & LOW_MASK, signals.blocked)
    if any(not signals.blocked & _bit(number) for number, _ in signals.pending):
        raise Fault("irnb's C library cannot deliver a signal that siglongjmp unblocks")
    return LongJump(buffer, value or 1)
