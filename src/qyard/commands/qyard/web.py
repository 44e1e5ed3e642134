"""`qyard web`: serve the page, the REST API and the metrics."""

import os
from importlib.util import find_spec

from qyard.client.options import Arguments, Command, Option, UsageError, illegal
from qyard.commands.shared import gateways, homes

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
    return gateways.start(
        _MODULE, gateways.find_home(arguments), arguments, *_endpoint(arguments.get("--listen")), *files
    )


def _endpoint(typed: str) -> tuple[str, str]:
    if typed.isdecimal():
        typed = ":" + typed
    address, colon, port = typed.rpartition(":")
    if not colon or typed.endswith("]"):
        address, port = typed, "8015"
    if ":" in address and not address.startswith("["):
        raise illegal("--listen", "write an IPv6 address in brackets, as in [::1]:8015")
    if not (port.isdecimal() and len(port) < 6 and int(port) < 1 << 16):
        raise illegal("--listen", f"{port!r} is not a port")
    return address.strip("[]") or "127.0.0.1", port
