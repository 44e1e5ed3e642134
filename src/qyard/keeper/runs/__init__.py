"""The course of a run, for each kind of job, and after a crash."""
