"""Machine code of any target, run in unicorn."""

from irnb.runtime.emulator.machine import Emulator

__all__ = ["Emulator"]
