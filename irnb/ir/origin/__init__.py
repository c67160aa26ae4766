"""What a module remembers of the C or place program that it came from."""
