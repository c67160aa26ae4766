"""Passes on calls and whole functions."""
