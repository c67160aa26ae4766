"""Making instructions, copying them, and changing the control-flow graph."""
