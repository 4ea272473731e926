"""What the master keeps for one group. A stream without --group-by has just one."""
