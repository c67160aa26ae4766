"""`irnb.discover`: harvest expressions, search for cheaper ones, generalize, prove and measure.

The search follows Souper (Sasnauskas and others, 2017), and generalization follows Hydra (Mukherjee and
Regehr, 2024). Start with `discovering.py`.
"""
