"""`qyard token`: a token by which `qyard web` knows the caller."""

from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.console import write

COMMAND = Command(
    "qyard token",
    "Print a token for `qyard web`. Whoever holds it can do all that you can, until it expires.",
    ["[--lifetime DURATION]", "--revoke [USER | @HOST...]"],
    [
        Option("--lifetime", "DURATION", "as [[hours:]minutes:]seconds or a number with m, h or d; 12h by default"),
        Option("--revoke", "", "end all of your tokens, or as a manager another user's, or all made on a host"),
    ],
)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def perform(arguments: Arguments) -> int:
    revoking = "--revoke" in arguments
    hosts = [name[1:] for name in arguments.operands] if all(name[:1] == "@" for name in arguments.operands) else []
    if len(arguments.operands) > revoking * (len(hosts) or 1) or (revoking and "--lifetime" in arguments):
        raise UsageError
    if revoking:
        Connection().request("revoke", hosts, {} if hosts else {"user": "".join(arguments.operands)})
        return 0
    lifetime = arguments.get("--lifetime", "12h").lower()
    if lifetime[-1:] in _UNITS and lifetime[:-1].isdecimal() and len(lifetime) < 20:
        lifetime = str(int(lifetime[:-1]) * _UNITS[lifetime[-1]])
    write(Connection().request("token", [], {"lifetime": lifetime}).values[0] + "\n")
    return 0
