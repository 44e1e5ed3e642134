"""`qyard.client.Client`, with its records and values. No command imports this."""
