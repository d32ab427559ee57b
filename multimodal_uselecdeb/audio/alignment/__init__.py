"""When each sentence of a transcript is said in a recording."""
