"""The interpreter, which defines what a program means."""

from irnb.runtime.interpreter.machine import Interpreter

__all__ = ["Interpreter"]
