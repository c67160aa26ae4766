"""32-bit x86 with the i386 System V ABI."""
