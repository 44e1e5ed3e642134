"""`qyard join`: make this host a member of a cluster."""

import os

from qyard.client.options import Arguments, Command, UsageError
from qyard.commands.shared.admin import homes, membership, parts
from qyard.commands.shared.console import write
from qyard.home import Home

COMMAND = Command(
    "qyard join",
    "Make this host a member of a cluster, with a file from `qyard cluster add`, and start its parts.",
    ["[--no-start] [--home DIR] FILE"],
    [membership.NO_START, homes.HOME],
)


def perform(arguments: Arguments) -> int:
    if len(arguments.operands) != 1:
        raise UsageError("name one credential file", "`qyard cluster add HOST` on the head makes it")
    membership.require_extra()
    from qyard.cluster import joining

    os.umask(0o022)
    conf_file = homes.conf_file(arguments)
    with membership.wording():
        credential = joining.read(arguments.operands[0])
        joining.check(conf_file, credential)
        if os.path.exists(conf_file):
            parts.stop(home := Home(conf_file), list(parts.running(home)))
        home = joining.join(conf_file, credential)
    if "--no-start" in arguments:
        homes.advertise(home)
        write(f"{home.host_name} has joined {home.server_name}, in {home.root}\n")
    else:
        parts.start_missing(home)
        homes.announce(home)
    return 0
