"""The server process: sockets, timers and files around the rules and the scheduler."""
