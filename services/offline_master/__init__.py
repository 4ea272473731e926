"""The offline master: merges summaries, clusters them and commits the result."""
