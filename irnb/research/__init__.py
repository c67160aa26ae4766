"""The research bench: the prover, differential testing, blame, reduction and experiments."""
