"""Passes on computations."""
