"""`qyard web`: serve the page, the REST API and the metrics."""

import os
from importlib.util import find_spec

from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.admin import gateways, homes

COMMAND = Command(
    "qyard web",
    "Serve a live page, a REST API and Prometheus metrics. `qyard down` stops it.",
    ["[--detach] [--listen [ADDRESS][:PORT]] [--cert FILE [--key FILE]] [--home DIR]"],
    [
        Option("--detach", "", "return once it listens, and leave it running"),
        Option("--listen", "[ADDRESS][:PORT]", "if not 127.0.0.1:8015. Port 0 takes any that is free"),
        Option("--cert", "FILE", "serve HTTPS with this PEM certificate chain"),
        Option("--key", "FILE", "its private key, if that is not in the same file"),
        homes.HOME,
    ],
)
_MODULE = "qyard.gateway.web"


def perform(arguments: Arguments) -> int:
    if not (find_spec("aiohttp") and find_spec("prometheus_client")):
        raise UsageError("the web extra is not installed", "in qyard's checkout, run: pip install '.[web]'", status=1)
    if "--key" in arguments and "--cert" not in arguments:
        raise UsageError("--key needs --cert")
    files = [arguments.get(flag) and os.path.abspath(arguments.get(flag)) for flag in ("--cert", "--key")]
    address, port = gateways.endpoint(arguments, "8015")
    return gateways.start(_MODULE, gateways.find_home(arguments), arguments, address or "127.0.0.1", port, *files)
