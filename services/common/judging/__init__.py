"""What a snapshot says of new records: their clusters, their scores, and which are anomalies."""
