"""The text form of kernels."""
