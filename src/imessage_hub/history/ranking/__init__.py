"""Finding what someone half remembers: a word index, and a ranking over it."""
