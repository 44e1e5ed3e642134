"""Starts a gateway beside a cluster that exists."""

from qyard.client.options import Arguments, illegal
from qyard.commands.shared.admin import homes, parts
from qyard.home import Home


def find_home(arguments: Arguments) -> Home:
    homes.refuse_operands(arguments)
    homes.require_head(home := homes.existing(arguments))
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
    return parts.start_one(module, home, *options, detach="--detach" in arguments)
