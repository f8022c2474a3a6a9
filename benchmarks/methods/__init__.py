"""Measures the two published methods beside the default, for docs/methods.md."""
