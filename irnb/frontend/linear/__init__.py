"""The reader of the linear text. Its printer is `irnb.ir.text.printer`."""

from irnb.frontend.linear.module import read_linear

__all__ = ["read_linear"]
