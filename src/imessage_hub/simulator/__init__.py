"""A pretend Mac, for the demo and the tests."""
