"""A model of the machine, which estimates cycles, cache misses and mispredictions from a run's trace."""
