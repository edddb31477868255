"""Counting messages: columns in memory, and the figures that follow from them."""
