"""Follows each run between the server and the keeper."""
