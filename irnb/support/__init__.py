"""Source text, diagnostics and limits, which every layer needs."""
