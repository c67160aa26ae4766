"""What `irnb.analysis` publishes: our passes' own analyses, with checked questions and printable answers."""
