"""Starts a gateway beside a cluster that exists."""

import os

from qyard.client.options import Arguments, UsageError, illegal
from qyard.commands.shared import daemons, homes
from qyard.home import Home


def find_home(arguments: Arguments) -> Home:
    if not os.path.exists(conf_file := homes.conf_file(arguments)):
        raise UsageError(f"there is no cluster in {os.path.dirname(conf_file)}", "start one with `qyard up`", status=1)
    homes.require_head(home := Home(conf_file))
    return home


def endpoint(arguments: Arguments, usual_port: str) -> tuple[str, str]:
    """The address, which may be empty, and the port of `--listen`. A bare number is a port."""
    typed = arguments.get("--listen")
    address, colon, port = typed.rpartition(":")
    if typed.endswith("]") or not (colon or typed.isdecimal()):
        address, port = typed, usual_port
    if ":" in address and not address.startswith("["):
        raise illegal("--listen", f"write an IPv6 address in brackets, as in [::1]:{usual_port}")
    if not (port.isdecimal() and len(port) < 6 and int(port) < 1 << 16):
        raise illegal("--listen", f"{port!r} is not a port")
    return address.strip("[]"), port


def start(module: str, home: Home, arguments: Arguments, *options: str) -> int:
    return daemons.start(module, home, *options, detach="--detach" in arguments)
