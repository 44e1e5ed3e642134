"""A run's files: its script, its TMPDIR, its output and what it stages."""
