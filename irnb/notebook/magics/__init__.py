"""The cell magics."""
