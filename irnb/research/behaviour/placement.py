"""An interpreter that puts objects at other addresses, and leaves other bytes in fresh heap memory.

A program whose outcome changes on it depends on something that each target may choose for itself.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import TYPE_CHECKING

from irnb.ir.module import Module
from irnb.ir.semantics.meaning import Datum
from irnb.research.behaviour.nondeterminism import chooser
from irnb.runtime import engines
from irnb.runtime.interpreter.main_loop import Frame, Interpreter
from irnb.runtime.interpreter.objects import Object
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.table import SetJump
from irnb.runtime.process import Fault, Limits, Process, World
from irnb.support.names import spell

if TYPE_CHECKING:
    from irnb.runtime.executable import Executable

_BATCH = 8  # slots that are laid out at once, and then handed out in any order
_LARGE = 1 << 16


def start_elsewhere(program: Module | Executable, limits: Limits, world: World, number: int) -> Process:
    """A process for the variation of that number. In machine code, only the heap can be moved."""
    limits = replace(limits, memory=limits.memory + (number << 24))  # malloc fails at another point
    if isinstance(program, Module):
        return _Elsewhere(program, limits, world, number)
    process = engines.start(program, limits, world)
    process.allocate(0x10110 * (number + 1))
    return process


class _Elsewhere(Interpreter):
    """Each object has a slot whose size is a power of two, and dead objects' slots are used again at once.

    Variation 0 starts each object on a round address, and variation 1 on as odd a one as its alignment
    allows. The even ones take addresses upwards, and the odd ones downwards.
    """

    def __init__(self, module: Module, limits: Limits, world: World, number: int) -> None:
        super().__init__(module, limits, world)
        self._variation, self._random = number, Random(number)
        self._stack = self.stack_top = self.stack_top - 0x1010 * (number + 1)  # as stack_save shows it
        self._junk = chooser(number)
        is_narrow = self.layout.pointer_size == 4
        self._end = 1 << (32 if is_narrow else 47)
        self._least_slot = 64 if is_narrow else (_LARGE, 64, 1 << 12)[number % 3]
        self._next = self._random.randrange(_LARGE, self._end // 8)
        if number % 2:
            self._next = self._end - self._next
        self._free: dict[int, list[int]] = defaultdict(list)  # by the size of the slot
        self._slots: dict[Object, range] = {}
        self._on_the_stack: dict[Object, int] = {}  # where it would have been
        self._jump_buffers: set[int] = set()
        self._alignments = {
            f"@{spell(name)}": each.align or self.layout.align(each.type)
            for name, each in module.globals.items()
            if not each.external
        }

    def call(self, name: str, args: list[Datum]) -> Datum | None:
        """What setjmp has left in a buffer is the library's own business."""
        try:
            return super().call(name, args)
        finally:
            for buffer in self._jump_buffers:
                with suppress(Fault):  # it may be dead by now
                    found, offset = self.locate(buffer, 1)
                    size = min(headers_for(self.abi).jmp_buf_size, len(found.data) - offset)
                    self.write(buffer, self._random.randbytes(size))

    def _set_jump(self, request: SetJump) -> int:
        self._jump_buffers.add(request.buffer)
        return super()._set_jump(request)

    def create(self, name: str, size: int, align: int = 16, base: int | None = None) -> Object:
        align = self._alignments.get(name, align)
        room = self._room(size, align)
        start = self._take(room)
        steps = (room - size - 1) // align
        skew = align * (self._variation if self._variation < 2 else self._random.randrange(steps))
        made = super().create(name, size, align, start + skew)
        self._slots[made], self._on_the_stack[made] = range(start, start + room), base or 0
        return made

    def _room(self, size: int, align: int) -> int:
        return max(self._least_slot, 1 << (size + 4 * align).bit_length())

    def _take(self, room: int) -> int:
        if not self._free[room]:
            span = room * (_BATCH if room <= _LARGE else 1)
            start = (self._next - span) & -room if self._variation % 2 else (self._next + room - 1) & -room
            if not _LARGE <= start <= self._end - span:
                raise Fault("the objects do not fit in the address space")
            self._next = start if self._variation % 2 else start + span
            slots = self._free[room] = list(range(start, start + span, room))
            if self._variation == 0:
                slots.reverse()
            elif self._variation > 1:
                self._random.shuffle(slots)
        return self._free[room].pop()

    def destroy(self, dead: Object) -> None:
        super().destroy(dead)
        del self._on_the_stack[dead]
        if slot := self._slots.pop(dead, None):
            self._free[len(slot)].append(slot.start)

    def _release(self, frame: Frame, mark: int) -> None:
        while frame.objects and self._on_the_stack[frame.objects[-1]] < mark:
            self.destroy(frame.objects.pop())
        self._stack = mark

    def allocate(self, size: int, align: int = 16) -> int:
        if pointer := super().allocate(size, align):
            word = (self._junk("", 0, 0) % (1 << 64)).to_bytes(8, "little")
            self.write(pointer, (word * (size // 8 + 1))[:size])
        return pointer

    def reallocate(self, pointer: int, size: int) -> int:
        """A block that still fits its slot stays there."""
        old = self._heap_block(pointer, "a realloc")
        if self._room(size, 16) == len(self._slots[old]) and self.used + size < self.limits.memory // 2:
            slot = self._slots.pop(old)
            self._free[len(slot)].append(slot.start)
        return super().reallocate(pointer, size)
