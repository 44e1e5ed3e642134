"""Starts a gateway beside a cluster that exists."""

import os

from qyard.client.options import Arguments, UsageError
from qyard.commands.shared import homes
from qyard.daemon import process
from qyard.home import HEAD, Home


def find_home(arguments: Arguments) -> Home:
    if not os.path.exists(conf_file := homes.conf_file(arguments)):
        raise UsageError(f"there is no cluster in {os.path.dirname(conf_file)}", "start one with `qyard up`", status=1)
    if (home := Home(conf_file)).role not in ("", HEAD):
        raise UsageError(f"{home.host_name} is a {home.role} host", "run this on a head", status=1)
    return home


def start(module: str, home: Home, arguments: Arguments, *options: str) -> int:
    """It takes this process's place, unless it is to detach."""
    if "--detach" not in arguments:
        process.become(module, home, *options)
    try:
        process.await_ready(process.spawn(module, home, *options))
    except process.StartError as error:
        raise UsageError(str(error), status=1) from None
    return 0
