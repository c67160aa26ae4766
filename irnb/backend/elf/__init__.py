"""ELF: object files for a linker, and what a debugger is told of code in memory."""
