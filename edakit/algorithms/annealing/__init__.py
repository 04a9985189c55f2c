"""Searches that cool."""
