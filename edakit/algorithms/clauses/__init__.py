"""Searches on formulas: walks, clause weighting and survey propagation."""
