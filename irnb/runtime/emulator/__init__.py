"""Machine code of any target, run in unicorn."""
