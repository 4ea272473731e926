"""How any number of groups share one master: which there are, which are in memory, and whose turn it is."""
