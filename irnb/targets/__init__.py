"""The targets, one a folder."""
