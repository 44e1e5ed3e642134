"""`qyard web`: a REST API, metrics and a page. It holds no state, and asks the server in each caller's name."""

LOCK = "server_priv/web.lock"
LOGS = "web_logs"
