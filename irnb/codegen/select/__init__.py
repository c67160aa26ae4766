"""Instruction selection, as far as all targets share it. `walk` is the place to start reading."""
