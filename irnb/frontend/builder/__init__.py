"""Build IR from Python. docs/builder.md is the manual."""

from irnb.frontend.builder.builder import Builder

__all__ = ["Builder"]
