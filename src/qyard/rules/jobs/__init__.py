"""A job's life, from submission to history."""
