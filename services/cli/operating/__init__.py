"""What the operator commands do to a deployment or a state folder."""
