"""Stepping through a run, forwards and back, on the interpreter or in the emulator."""

from irnb.runtime.debugger.history import Debugger
from irnb.runtime.debugger.lines import SourceLine
from irnb.runtime.debugger.subject import Moment, Point, Slot

__all__ = ["Debugger", "Moment", "Point", "Slot", "SourceLine"]
