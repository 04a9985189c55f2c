"""Estimation of distribution algorithms, and the generation loop that they share."""
