"""Refinement, checked by Z3, in the manner of Alive2 (Lopes et al., PLDI 2021)."""
