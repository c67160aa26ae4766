"""Machine code for this CPU, run in a child process with the real C library."""

from irnb.runtime.native.process import NativeProcess

__all__ = ["NativeProcess"]
