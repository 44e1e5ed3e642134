"""This host's CPUs, memory and GPUs, and which run has which."""
