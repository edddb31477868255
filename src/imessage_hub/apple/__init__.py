"""Apple's formats and stores, read-only."""
