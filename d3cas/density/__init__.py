"""The offline phase: density clustering of weighted micro-clusters."""
