"""Bril, the teaching IR of Cornell's CS 6120, as text and as JSON."""

from irnb.frontend.bril.arguments import args_comment, main_arguments
from irnb.frontend.bril.lowering import read_bril
from irnb.frontend.bril.writer import write_bril, write_bril_json

__all__ = ["args_comment", "main_arguments", "read_bril", "write_bril", "write_bril_json"]
