"""AArch64 with the AAPCS64 calling convention, as on Linux."""
