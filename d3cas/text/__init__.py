"""Text streams: topics, search and near copies."""
