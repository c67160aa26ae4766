"""The interpreter, which defines what a program means."""

from irnb.runtime.interpreter.main_loop import Interpreter

__all__ = ["Interpreter"]
