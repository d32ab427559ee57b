"""From a recording or a transcript to its claims and premises."""
