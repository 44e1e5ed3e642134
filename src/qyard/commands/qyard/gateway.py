"""`qyard gateway`: let in programs that speak the PBS batch protocol."""

import os
import socket

from qyard.client.options import Arguments, Command, Option, illegal
from qyard.commands.shared.admin import gateways, homes
from qyard.home import Home

COMMAND = Command(
    "qyard gateway",
    "Serve the PBS batch protocol, for programs linked against libpbs. `qyard down` stops it.",
    ["[--detach] [--listen [ADDRESS][:PORT]] [--auth METHOD,...] [--trust HOST,...] [--home DIR]"],
    [
        Option("--detach", "", "return once it listens, and leave it running"),
        Option("--listen", "[ADDRESS][:PORT]", "if not this host's address and PBS_BATCH_SERVICE_PORT, or 15001"),
        Option("--auth", "METHOD,...", "resvport, munge or both, if not PBS_SUPPORTED_AUTH_METHODS, or resvport"),
        Option("--trust", "HOST,...", "hosts and networks whose root is believed, besides this one and the nodes"),
        Option("--munge-socket", "PATH", "munged's socket, if not the usual one"),
        homes.HOME,
    ],
)
_MODULE = "qyard.gateway.batch"


def perform(arguments: Arguments) -> int:
    home = gateways.find_home(arguments)
    trusted = _words(",".join(arguments.every("--trust")))
    munge_socket = arguments.get("--munge-socket") and os.path.abspath(arguments.get("--munge-socket"))
    address, port = gateways.endpoint(arguments, home.setting("PBS_BATCH_SERVICE_PORT", "15001"))
    if ":" in address:
        raise illegal("--listen", "the batch protocol is served over IPv4 only")
    options = address or _own_address(home), port, _methods(home, arguments), munge_socket, *trusted
    return gateways.start(_MODULE, home, arguments, *options)


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _own_address(home: Home) -> str:
    try:
        return socket.gethostbyname(home.host_name)
    except OSError:
        return "127.0.0.1"


def _methods(home: Home, arguments: Arguments) -> str:
    methods = _words(arguments.get("--auth", home.setting("PBS_SUPPORTED_AUTH_METHODS", "resvport")).lower())
    if not methods or set(methods) - {"resvport", "munge"}:
        raise illegal("--auth", "the methods are resvport and munge")
    return ",".join(methods)
