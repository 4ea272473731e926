"""The online worker: decodes points and publishes their summaries."""
