"""What `d3cas check` looks at. Nothing here writes, or joins a group."""
