"""A whole recording as timed sentences, by Whisper."""
