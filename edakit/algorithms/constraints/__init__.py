"""Searches on the linear constraints of `subject_to`."""
