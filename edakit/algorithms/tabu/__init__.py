"""Tabu search, on a matrix of couplings or on a black box."""
