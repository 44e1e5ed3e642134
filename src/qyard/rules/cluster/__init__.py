"""What administrators and MoMs change: settings, queues, resources and vnodes."""
