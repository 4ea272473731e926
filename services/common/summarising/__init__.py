"""The online phase, for workers and `d3cas up` alike: decoded batches in, a bundle out."""
