"""The verifier, and the dominators that it needs."""
