"""The programs built on the d3cas library."""
