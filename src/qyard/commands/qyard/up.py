"""`qyard up`: start a server and a MoM on this machine."""

import fcntl
import os
import re
import shlex
import signal
import subprocess
import sys
import time

from qyard import home as paths
from qyard.client.connection import Connection
from qyard.client.fields import columns, rows
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.qyard import down
from qyard.commands.shared import homes
from qyard.commands.shared.console import complain, write
from qyard.daemon import process
from qyard.home import Home

COMMAND = Command(
    "qyard up",
    "Start a cluster on this machine: a personal one, or as root one for every user.\n"
    "On a host that has joined a larger one, start this host's parts of that.",
    ["[--detach] [--home DIR]"],
    [Option("--detach", "", "return once jobs can run, and leave the cluster running"), homes.HOME],
)
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_NODE_PATIENCE = 120
_LEADER_PATIENCE = 20


def perform(arguments: Arguments) -> int:
    os.umask(0o022)
    conf_file = homes.conf_file(arguments)
    os.makedirs(os.path.dirname(conf_file), 0o755 if os.getuid() == 0 else 0o700, exist_ok=True)
    # One start at a time, or two might each get one of the parts.
    folder = os.open(os.path.dirname(conf_file), os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    home = open_home(conf_file)
    parts = _start(home)
    os.close(folder)
    if "--detach" not in arguments:
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    announce(home)
    if "--detach" not in arguments:
        _stay(home, parts)
    return 0


def announce(home: Home) -> None:
    place = f"{home.host_name}, a {home.role} host of {home.server_name}" if home.role else home.server_name
    write(f"qyard is up on {place}, in {home.root}\n")
    if not homes.advertise(home):
        write(f"To reach it: export PBS_CONF_FILE={shlex.quote(home.conf_file)}\n")


def open_home(conf_file: str) -> Home:
    if not os.path.exists(conf_file):
        name = re.sub(r"[^A-Za-z0-9_-]", "", os.uname().nodename.partition(".")[0]).lstrip("-") or "localhost"
        settings = {"PBS_SERVER": name, "PBS_HOME": os.path.dirname(conf_file), "PBS_EXEC": sys.prefix}
        with open(f"{conf_file}.new", "w", errors="surrogateescape") as file:
            file.writelines(f"{name}={value}\n" for name, value in settings.items())
        os.rename(file.name, conf_file)
    home = Home(conf_file)
    if not home.server_name:
        raise UsageError(f"{conf_file} does not set PBS_SERVER", status=1)
    if os.path.exists(home.path("datastore")):
        raise UsageError(f"{home.root} is an OpenPBS home", "give qyard one of its own with --home", status=1)
    if os.path.exists(store := home.path(paths.STORE)) and os.stat(store).st_uid != os.getuid():
        raise UsageError(f"{home.root} belongs to another user", "give this cluster its own with --home", status=1)
    return home


def _start(home: Home) -> list[subprocess.Popen[bytes]]:
    """A part that has outlived the other is kept."""
    running = homes.running_parts(home)
    if len(running) == len(homes.own_parts(home)):
        hint = "`qyard status` describes it, and `qyard down` stops it"
        raise UsageError(
            f"already running in {home.root}, as process {running.get('server') or running['mom']}", hint, status=1
        )
    return start_missing(home)


def start_missing(home: Home, *, patient: bool = True) -> list[subprocess.Popen[bytes]]:
    missing = [name for name in homes.own_parts(home) if name not in homes.running_parts(home)]
    parts = []
    try:
        parts += [_start_service(home, name) for name in missing if name in paths.SERVICE_LOCKS]
        parts += (own := [process.spawn(f"qyard.{name}", home) for name in missing if name not in paths.SERVICE_LOCKS])
        for part in own:
            process.await_ready(part)
        if patient:
            (_await_leader if home.role else _await_node)(home)
    except BaseException as error:
        for part in parts:
            part.terminate()
            part.wait()
        if isinstance(error, process.StartError):
            raise UsageError(str(error), status=1) from None
        raise
    return parts


def _start_service(home: Home, name: str) -> subprocess.Popen[bytes]:
    from qyard.cluster import services

    return services.start(home, name)


def _await_leader(home: Home) -> None:
    """A host may well start before its cluster does, so its parts stay up and go on trying."""
    deadline = time.monotonic() + _LEADER_PATIENCE
    while not homes.has_leader(home):
        if time.monotonic() > deadline:
            complain("qyard: no server has answered yet", "this host goes on trying. `qyard doctor` may say why")
            return
        time.sleep(0.01)
    if home.runs_jobs:
        _await_node(home)


def _await_node(home: Home) -> None:
    connection, deadline = Connection(home=home), time.monotonic() + _NODE_PATIENCE
    while time.monotonic() < deadline and list(homes.running_parts(home)) == homes.own_parts(home):
        pages = connection.status("node", [home.host_name], columns(["state"]), lambda unknown: None)
        if [state for _, state in rows(pages, 2) if "down" not in state]:
            connection.close()
            return
        time.sleep(0.005)
    raise process.StartError(f"the MoM did not reach the server: see {home.path(paths.MOM_LOGS)}")


def _stay(home: Home, parts: list[subprocess.Popen[bytes]]) -> None:
    """Until a signal comes, or all parts have been stopped from elsewhere."""
    write("Ctrl-C stops it.\n")
    while homes.running_parts(home):
        if signal.sigtimedwait(_STOP_SIGNALS, 0.2):
            down.stop(home, kill_jobs=False)
        for part in parts:
            part.poll()
