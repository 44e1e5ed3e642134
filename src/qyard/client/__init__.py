"""Talking to a cluster from Python."""
