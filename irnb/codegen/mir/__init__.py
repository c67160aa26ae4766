"""The machine IR, and the passes on it that no target owns."""
