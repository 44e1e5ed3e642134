"""`qyard join`: make this host a member of a cluster."""

import os

from qyard.client.options import Arguments, Command, UsageError
from qyard.commands.qyard import down, up
from qyard.commands.shared import homes, membership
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
    conf_file = homes.conf_file(arguments, operands=True)
    with membership.wording():
        credential = joining.read(arguments.operands[0])
        joining.check(conf_file, credential)
        if os.path.exists(conf_file):
            down.stop_parts(home := Home(conf_file), list(homes.running_parts(home)))
        home = joining.join(conf_file, credential)
    if "--no-start" in arguments:
        homes.advertise(home)
        write(f"{home.host_name} has joined {home.server_name}, in {home.root}\n")
    else:
        up.start_missing(home)
        up.announce(home)
    return 0
