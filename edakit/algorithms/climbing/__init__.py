"""Hillclimbers, and the searches that iterate them."""
