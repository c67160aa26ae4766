"""LLVM text, read and written.

The reader is one object, built up in layers that each add a part of the grammar: `scanner`,
`types`, `constants`, `prototypes`, `operands`, `computations`, `calls`, `body` and `module`.
The writer is `writer`, with `lowering`, `statements`, `spelling` and `routines`.
"""

from irnb.frontend.llvm.module import read_llvm
from irnb.frontend.llvm.writer import write_llvm

__all__ = ["read_llvm", "write_llvm"]
