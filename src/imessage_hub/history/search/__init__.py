"""Search over folded text in memory. Nothing of it is written to disk."""
