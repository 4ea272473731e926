"""`d3cas bursts`: what a file's columns mean, its counts by bucket, their bursts, and a picture."""
