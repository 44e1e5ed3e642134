"""Starts one daemon for a command."""

from qyard.client.options import UsageError
from qyard.daemon import process
from qyard.home import Home


def start(module: str, home: Home, *options: str, detach: bool) -> int:
    """It takes this process's place, unless it is to detach."""
    if not detach:
        process.become(module, home, *options)
    try:
        process.await_ready(process.spawn(module, home, *options))
    except process.StartError as error:
        raise UsageError(str(error), status=1) from None
    return 0
