"""Transformations, one a file, in folders by subject."""
