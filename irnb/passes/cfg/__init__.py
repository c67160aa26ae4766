"""Passes on branches."""
