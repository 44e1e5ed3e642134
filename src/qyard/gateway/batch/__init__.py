"""The PBS batch protocol, for programs linked against libpbs. docs/batch-protocol.md describes it."""

LOCK = "server_priv/gateway.lock"
LOGS = "gateway_logs"
