"""Searches that learn the structure of a function from its values."""
