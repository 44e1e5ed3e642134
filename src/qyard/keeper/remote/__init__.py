"""What reaches into a run from outside: streams to commands, tasks and attached sessions."""
