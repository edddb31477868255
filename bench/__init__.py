"""Measurements. They print figures and check answers; no test depends on a time."""
