"""Speech with known words: the phrases, their sound, and how much of them a transcript holds."""
