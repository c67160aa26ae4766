"""What the two x86 targets share. `amd64` is x86_64, and `i386` is 32-bit x86.

Both compute with SSE2, popcnt, lzcnt and tzcnt, and never AVX. x86_64 also has vectors, up to SSE4.2.
"""

CPU_FEATURES = {"popcnt": "popcnt", "abm": "lzcnt", "bmi1": "tzcnt"}
