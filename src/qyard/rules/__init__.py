"""What each request and event does to jobs, queues, nodes and reservations. No I/O and no clock."""
