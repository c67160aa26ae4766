"""Running programs: on the interpreter, or as machine code."""
