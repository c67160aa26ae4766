"""x86_64 with the System V ABI."""
