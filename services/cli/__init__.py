"""The `d3cas` command."""
