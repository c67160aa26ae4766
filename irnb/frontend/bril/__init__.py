"""Bril, the teaching IR of Cornell's CS 6120, as text and as JSON."""

from irnb.frontend.bril.lowering import read_bril

__all__ = ["read_bril"]
