"""Apple Messages for assistants and programs."""

__version__ = "0.1.0"
