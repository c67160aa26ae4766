"""Random programs with exactly one right result, for testing passes and back ends.

A program ends, has no undefined behaviour, and shows nothing that a compiler may choose: no
poison, frozen bits, addresses or NaN payloads. The idea is Csmith's (Yang et al., 2011).
"""

from irnb.research.generator.program import ENTRY, Generated, generate

__all__ = ["ENTRY", "Generated", "generate"]
