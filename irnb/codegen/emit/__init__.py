"""From machine IR to lines of assembly, and from those to bytes."""
