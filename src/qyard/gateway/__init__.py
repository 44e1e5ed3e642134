"""Processes that let others in by another protocol. Each learns who is calling, and asks the server in that name."""
