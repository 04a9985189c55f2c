"""A user's function and its values: batches, processes, noise, the journal and the archive."""
