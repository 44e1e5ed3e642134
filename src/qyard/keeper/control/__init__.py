"""Starts, finds, confines and measures processes."""
