"""Sessions between the server and its MoMs: on a unix socket (`session`), or through NATS (`hub` and `uplink`)."""
