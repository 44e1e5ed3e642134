"""`qyard up`: start a server and a MoM on this machine."""

import fcntl
import os
import signal
import subprocess

from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.cluster import files
from qyard.commands.qyard import down
from qyard.commands.shared.admin import homes, parts
from qyard.commands.shared.console import write
from qyard.home import Home

COMMAND = Command(
    "qyard up",
    "Start a cluster on this machine: a personal one, or as root one for every user.\n"
    "On a host that has joined a larger one, start this host's parts of that.",
    ["[--detach] [--home DIR]"],
    [Option("--detach", "", "return once jobs can run, and leave the cluster running"), homes.HOME],
)
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def perform(arguments: Arguments) -> int:
    os.umask(0o022)
    homes.refuse_operands(arguments)
    conf_file = homes.conf_file(arguments)
    # One start at a time, or two might each get one of the parts.
    folder = os.open(files.make_folder(conf_file), os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    home = homes.make(conf_file)
    started = _start(home)
    os.close(folder)
    if "--detach" not in arguments:
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    homes.announce(home)
    if "--detach" not in arguments:
        _stay(home, started)
    return 0


def _start(home: Home) -> list[subprocess.Popen[bytes]]:
    """A part that has outlived the other is kept."""
    running = parts.running(home)
    if len(running) == len(parts.own(home)):
        hint = "`qyard status` describes it, and `qyard down` stops it"
        raise UsageError(
            f"already running in {home.root}, as process {running.get('server') or running['mom']}", hint, status=1
        )
    return parts.start_missing(home)


def _stay(home: Home, started: list[subprocess.Popen[bytes]]) -> None:
    """Until a signal comes, or all parts have been stopped from elsewhere."""
    write("Ctrl-C stops it.\n")
    while parts.running(home):
        if signal.sigtimedwait(_STOP_SIGNALS, 0.2):
            down.stop(home, kill_jobs=False)
        for part in started:
            part.poll()
