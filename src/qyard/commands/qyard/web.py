"""`qyard web`: serve the page, the REST API and the metrics."""

import os
import socket
from importlib.util import find_spec
from ipaddress import ip_address

from qyard.client.options import Arguments, Command, Option, UsageError, illegal
from qyard.commands.shared.admin import gateways, homes

COMMAND = Command(
    "qyard web",
    "Serve a live page, a REST API and Prometheus metrics. `qyard down` stops it.",
    ["[--detach] [--listen [ADDRESS][:PORT]] [--cert FILE [--key FILE] | --behind-proxy] [--home DIR]"],
    [
        Option("--detach", "", "return once it listens, and leave it running"),
        Option("--listen", "[ADDRESS][:PORT]", "if not 127.0.0.1:8015. Port 0 takes any that is free"),
        Option("--cert", "FILE", "serve HTTPS with this PEM certificate chain"),
        Option("--key", "FILE", "its private key, if that is not in the same file"),
        Option("--behind-proxy", "", "allow plain HTTP on a network address, as a proxy in front provides TLS"),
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
    address = _resolve(address or "127.0.0.1")
    if not (ip_address(address).is_loopback or files[0] or "--behind-proxy" in arguments):
        hint = "give --cert and --key, or --behind-proxy if a proxy provides TLS"
        raise UsageError(f"on {address}, tokens would cross the network in plain HTTP", hint)
    return gateways.start(_MODULE, gateways.find_home(arguments), arguments, address, port, *files)


def _resolve(address: str) -> str:
    """Here, so that the address that is judged is the one that is listened on."""
    try:
        return address if ":" in address and ip_address(address) else socket.gethostbyname(address)
    except (OSError, ValueError):
        raise illegal("--listen", f"{address!r} is not an address or a known host") from None
