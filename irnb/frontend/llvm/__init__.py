"""LLVM text: `reader` makes a module of it, `writer` spells one, and `exact` reads it for the prover."""

from irnb.frontend.llvm.reader.module import read_llvm
from irnb.frontend.llvm.writer import write_llvm

__all__ = ["read_llvm", "write_llvm"]
