"""Scores that count youth, percentiles, and what made a record odd."""
