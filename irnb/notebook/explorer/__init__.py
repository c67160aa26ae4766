"""The explorer and its panes."""
