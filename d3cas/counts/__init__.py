"""A stream's counts for each key and cluster in each bucket of time, which bursts are found in."""
