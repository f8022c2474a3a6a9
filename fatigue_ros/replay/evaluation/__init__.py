"""Scores replays against labels."""
