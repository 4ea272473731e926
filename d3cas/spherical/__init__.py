"""Cosine k-means, on threads and on MPI ranks."""
