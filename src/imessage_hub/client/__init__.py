"""The Python client: every operation as a typed method."""
