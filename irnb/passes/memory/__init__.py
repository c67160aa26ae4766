"""Passes on loads, stores and places."""
