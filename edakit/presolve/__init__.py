"""Exact reductions of a problem, each with its way back."""
