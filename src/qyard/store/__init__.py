"""Persistence and migrations."""
