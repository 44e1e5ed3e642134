"""Sessions between the server and its MoMs."""
