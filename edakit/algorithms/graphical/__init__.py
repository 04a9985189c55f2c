"""Searches that follow the graph of the terms: exact moves on narrow subsets, and message passing."""
