"""Measurements beside peers. `scripts/benchmark` runs them; docs/benchmarks.md has the figures."""
