"""Linked images and ELF files."""
