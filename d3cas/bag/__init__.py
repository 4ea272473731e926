"""The online phase: a bounded bag of micro-clusters, and its compiled kernels."""
