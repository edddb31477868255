"""Everything that the program can be asked to do, each declared once. The surfaces derive from these."""
