"""The files that a replay writes."""
