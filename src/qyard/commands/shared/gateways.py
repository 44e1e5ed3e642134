"""Starts a gateway beside a cluster that exists."""

import os

from qyard.client.options import Arguments, UsageError
from qyard.commands.shared import daemons, homes
from qyard.home import Home


def find_home(arguments: Arguments) -> Home:
    if not os.path.exists(conf_file := homes.conf_file(arguments)):
        raise UsageError(f"there is no cluster in {os.path.dirname(conf_file)}", "start one with `qyard up`", status=1)
    homes.require_head(home := Home(conf_file))
    return home


def start(module: str, home: Home, arguments: Arguments, *options: str) -> int:
    return daemons.start(module, home, *options, detach="--detach" in arguments)
