"""The `%%place` magic, and the views of places: the two lowerings, memory layouts and aliasing."""
