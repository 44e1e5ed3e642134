"""`qyard down`: stop this machine's server and MoM."""

import os
import time
from contextlib import suppress

from qyard.client.connection import Connection, raise_refusal
from qyard.client.fields import columns
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.client.protocol import Unreachable
from qyard.commands.shared.admin import homes, parts
from qyard.commands.shared.console import write
from qyard.home import HEAD, SERVER_SOCKET, STORE, Home

COMMAND = Command(
    "qyard down",
    "Stop this machine's parts of the cluster. Jobs are kept, and those that are running go on.",
    ["[--kill-jobs] [--home DIR]"],
    [Option("--kill-jobs", "", "delete every job first, and wait until the running ones have gone"), homes.HOME],
)
_KILL_PATIENCE = 15
_JOBS_AT_ONCE = 100_000


def perform(arguments: Arguments) -> int:
    homes.refuse_operands(arguments)
    conf_file = homes.conf_file(arguments)
    if os.path.exists(conf_file):
        stop(Home(conf_file), "--kill-jobs" in arguments)
    else:
        write(f"qyard is not running in {os.path.dirname(conf_file)}\n")
    return 0


def stop(home: Home, kill_jobs: bool) -> None:
    running = parts.running(home)
    if kill_jobs and home.role and not (home.role == HEAD and parts.has_leader(home)):
        hint = "it deletes the jobs of every host, so it takes a head that a server answers"
        raise UsageError(f"--kill-jobs cannot be used on {home.host_name}", hint, status=1)
    left, spared = 0, False
    try:
        connection = Connection(home=home, patient=False)
        if kill_jobs:
            _delete_all(connection, patient="mom" in running)
        left = 0 if home.role else len(_jobs(connection, "RSEB"))
    except Unreachable:
        spared = kill_jobs and os.path.exists(home.path(STORE))
    parts.stop_gateways(home)
    parts.stop(home, list(running))
    with suppress(FileNotFoundError):
        os.unlink(home.path(SERVER_SOCKET))  # Commands would wait for a MoM that had left it.
    homes.withdraw(home)
    write("qyard is down\n" if running else f"qyard is not running in {home.root}\n")
    if left:
        write(f"Jobs still running: {left}. `qyard up` picks them up again, and then `qdel` can end them.\n")
    if spared:
        raise UsageError("no job was deleted, as the server was not running", "run `qyard up` first", status=1)


def _jobs(connection: Connection, states: str) -> list[str]:
    pages = connection.status("job", [], columns([]), raise_refusal, [("job_state", "eq", states)])
    return [job for page in pages for job in page]


def _delete_all(connection: Connection, patient: bool) -> None:
    """Those that run are asked twice: with the queue's kill_delay, and if they outlast a moment, by force."""
    _delete(connection, _jobs(connection, "QHWRSEB"), {})
    deadline = time.monotonic() + _KILL_PATIENCE * patient
    while (jobs := _jobs(connection, "RSEB")) and time.monotonic() < deadline:
        time.sleep(0.01)
    _delete(connection, jobs, {"force": "1"})


def _delete(connection: Connection, jobs: list[str], options: dict[str, str]) -> None:
    for at in range(0, len(jobs), _JOBS_AT_ONCE):
        connection.request("delete", jobs[at : at + _JOBS_AT_ONCE], {"nomail": "1"} | options)
