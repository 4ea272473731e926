"""What the master commits and the API reads: the store's contract, and the parts that it holds."""
