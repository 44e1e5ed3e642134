"""What every gateway's process does at its start, and how it learns to stop."""

import asyncio
import os
import signal

from qyard.daemon import process
from qyard.daemon.logbook import Logbook
from qyard.home import Home

_EVERY_EVENT = 0xFFFF


def begin(home: Home, name: str, lock: str, logs: str) -> Logbook:
    """Become the home's only gateway of this kind. Raises StartError or OSError."""
    process.hold_lock(home.path(lock))
    process.allow_many_files()
    os.makedirs(home.path(logs), 0o750, exist_ok=True)
    return Logbook(home.path(logs), f"{name}@{home.server_name}", _EVERY_EVENT)


def handle_signals(logbook: Logbook) -> asyncio.Event:
    """The event is set when the gateway is told to stop."""
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopped.set)
    loop.add_signal_handler(signal.SIGHUP, logbook.reopen)
    return stopped
