"""Live clusters and noise of a data stream, with nothing to tune."""
