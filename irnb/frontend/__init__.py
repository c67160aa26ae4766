"""The ways into the IR, and the writers of other formats."""
