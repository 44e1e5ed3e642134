"""The daemons of one host: which it has and which run, and starting and stopping them."""

import signal
import subprocess
import time

from qyard import home as paths
from qyard.client.connection import Connection
from qyard.client.fields import columns, rows
from qyard.client.options import UsageError
from qyard.commands.shared.console import complain
from qyard.daemon import process
from qyard.daemon.process import holder
from qyard.gateway import batch, web
from qyard.home import Home

_LOCKS = {**paths.SERVICE_LOCKS, "server": paths.SERVER_LOCK, "mom": paths.MOM_LOCK}
# Each is started by a subcommand of its own, and stopped with the cluster.
_GATEWAY_LOCKS = (batch.LOCK, web.LOCK)
_NODE_PATIENCE = 120
_LEADER_PATIENCE = 20


def own(home: Home) -> list[str]:
    """Those that this host runs, in the order in which they start."""
    services = [name for name in paths.SERVICE_LOCKS if name in home.settings.get("QYARD_SERVICES", "").split()]
    return [*services, "server", "mom"] if home.role in ("", paths.HEAD) else ["mom"]


def has_leader(home: Home) -> bool:
    """Whether a command on this host of a cluster would be answered without waiting."""
    return home.link_state()[1] and holder(home.path(paths.MOM_LOCK)) is not None


def running(home: Home) -> dict[str, int]:
    """The process id of each part that runs."""
    return {name: pid for name in own(home) if (pid := holder(home.path(_LOCKS[name]))) is not None}


def start_one(module: str, home: Home, *options: str, detach: bool) -> int:
    """A daemon by itself. It takes this process's place, unless it is to detach."""
    if not detach:
        process.become(module, home, *options)
    try:
        process.await_ready(process.spawn(module, home, *options))
    except process.StartError as error:
        raise UsageError(str(error), status=1) from None
    return 0


def start_missing(home: Home, *, patient: bool = True) -> list[subprocess.Popen[bytes]]:
    missing = [name for name in own(home) if name not in running(home)]
    started = []
    try:
        started += [_start_service(home, name) for name in missing if name in paths.SERVICE_LOCKS]
        daemons = [process.spawn(f"qyard.{name}", home) for name in missing if name not in paths.SERVICE_LOCKS]
        started += daemons
        for part in daemons:
            process.await_ready(part)
        if patient:
            (_await_leader if home.role else _await_node)(home)
    except BaseException as error:
        for part in started:
            part.terminate()
            part.wait()
        if isinstance(error, process.StartError):
            raise UsageError(str(error), status=1) from None
        raise
    return started


def _start_service(home: Home, name: str) -> subprocess.Popen[bytes]:
    from qyard.cluster import services

    return services.start(home, name)


def _await_leader(home: Home) -> None:
    """A host may well start before its cluster does, so its parts stay up and go on trying."""
    deadline = time.monotonic() + _LEADER_PATIENCE
    while not has_leader(home):
        if time.monotonic() > deadline:
            complain("qyard: no server has answered yet", "this host goes on trying. `qyard doctor` may say why")
            return
        time.sleep(0.01)
    if home.runs_jobs:
        _await_node(home)


def _await_node(home: Home) -> None:
    connection, deadline = Connection(home=home), time.monotonic() + _NODE_PATIENCE
    while time.monotonic() < deadline and list(running(home)) == own(home):
        pages = connection.status("node", [home.host_name], columns(["state"]), lambda unknown: None)
        if [state for _, state in rows(pages, 2) if "down" not in state]:
            connection.close()
            return
        time.sleep(0.005)
    raise process.StartError(f"the MoM did not reach the server: see {home.path(paths.MOM_LOGS)}")


def stop(home: Home, names: list[str]) -> None:
    for name in reversed(names):
        # After SIGTERM, PostgreSQL would wait for the standby to leave.
        process.stop(home.path(_LOCKS[name]), first=signal.SIGINT if name == "database" else signal.SIGTERM)


def stop_gateways(home: Home) -> None:
    for lock in _GATEWAY_LOCKS:
        process.stop(home.path(lock))
