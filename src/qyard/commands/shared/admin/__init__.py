"""What the commands that set up, start and stop a cluster have in common."""
