"""Data sets × algorithms × k, timed and scored: the index study and the comparison."""
