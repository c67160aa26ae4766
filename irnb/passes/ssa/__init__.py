"""Passes between the linear, SSA and sea forms."""
