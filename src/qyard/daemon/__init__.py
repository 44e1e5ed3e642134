"""What the server and the MoM both need as long-running processes: a lock, a log and a way to start."""
