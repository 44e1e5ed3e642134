"""qyard: a PBS-compatible workload manager."""

__version__ = "0.1.0"
