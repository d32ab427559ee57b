"""A user's table of labelled sentences, as a corpus with one config."""
