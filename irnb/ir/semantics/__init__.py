"""What the opcodes compute."""
