"""WGSL, SPIR-V and PTX. Each spells a tree that `guards.guard` has made safe, op for op."""
