"""`python -m qyard.server CONF_FILE`: takes the home's lock and serves until it is told to stop."""

import asyncio
import logging
import os
import signal
import socket
import sys
import time

import uvloop

from qyard import __version__
from qyard import home as paths
from qyard.daemon import process, sockets
from qyard.daemon.logbook import Logbook
from qyard.home import HEAD, Home
from qyard.link.session import accept_moms
from qyard.model.effects import SYSTEM
from qyard.server import garbage
from qyard.server.accepting import accept_commands
from qyard.server.accounts import Accounts
from qyard.server.connection import Connections
from qyard.server.core import Server
from qyard.store.database import Database, StoreError
from qyard.store.own import OwnStore
from qyard.store.store import Store

_RECOVERY_PAUSE = 1.0
# Timers and the MoMs' reports may repeat just what could not be stored, so commands get a head start after a recovery.
_HEAD_START = 0.5


def main(conf_file: str) -> int:
    home = Home(conf_file)
    try:
        if home.role not in ("", HEAD):
            raise process.StartError(f"{home.host_name} is a {home.role} host, and only a head runs a server")
        _make_folders(home)
        process.hold_lock(home.path(paths.SERVER_LOCK))
        process.allow_many_files()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        uvloop.run(_serve(home))
    except (process.StartError, StoreError, OSError) as error:
        print(error, file=sys.stderr)
        if logging.getLogger().handlers:  # Or it would be printed once more.
            logging.error("%s", error)
        return 1
    return 0


def _make_folders(home: Home) -> None:
    for folder, mode in (
        ("server_priv", 0o750),
        (paths.ACCOUNTING, 0o755),
        (paths.SCHED_PRIV, 0o750),
        (paths.SERVER_LOGS, 0o755),
    ):
        os.makedirs(home.path(folder), mode, exist_ok=True)


async def _serve(home: Home) -> None:
    logbook = Logbook(home.path(paths.SERVER_LOGS), f"Server@{home.server_name}", 0)
    logging.getLogger().addHandler(logbook)
    await (_serve_cluster if home.role else _serve_machine)(home, logbook)
    logbook.write(SYSTEM, "Svr", home.server_name, "Server shutdown completed")
    logbook.flush()


async def _serve_cluster(home: Home, logbook: Logbook) -> None:
    from qyard.server.leading import Head  # One machine needs neither NATS nor PostgreSQL.

    head = Head(home, lambda database: _load(home, database, logbook))
    process.announce_ready()
    await head.serve()


async def _serve_machine(home: Home, logbook: Logbook) -> None:
    """After a failed commit nothing in memory can be trusted, so the server starts afresh from the store."""
    process.hold_lock(home.path(paths.SCHED_LOCK))
    server = _load(home, database := OwnStore(home), logbook)
    for complaint in server.scheduling.complaints:
        print(complaint, file=sys.stderr)
    public = sockets.listen_for_commands(home)
    link = sockets.listen(home.path(paths.LINK_SOCKET), 0o600)
    process.announce_ready()
    head_start = 0.0
    while not await _run(server, public, link, head_start):
        await asyncio.sleep(_RECOVERY_PAUSE)
        if server.asked_to_stop:
            break
        database.check_again()
        server, head_start = _load(home, database, logbook), _HEAD_START
        server.store.check_texts()
    database.close()


def _load(home: Home, database: Database, logbook: Logbook) -> Server:
    """It also takes over the signals."""
    with garbage.loading():
        server = Server(home, Store(database, home.server_name, Accounts(), time.time()), logbook)
    server.start_task(garbage.keep_collecting(server.state))
    server.state.log(
        SYSTEM, "Svr", home.server_name, f"Version {__version__}, started with {len(server.state.jobs)} jobs"
    )
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, server.stop)
    loop.add_signal_handler(signal.SIGHUP, server.reread)
    return server


async def _run(server: Server, public: socket.socket, link: socket.socket, head_start: float) -> bool:
    """Returns whether it stopped because it was asked to."""

    async def admit_the_rest() -> None:
        await asyncio.sleep(head_start)
        server.timers_held = False
        server.begin_turn()
        listeners.append(await accept_moms(link.dup(), server.moms))

    connections = Connections(server)
    listeners = [await accept_commands(public, connections.new, server.start_task)]
    server.timers_held = True
    server.start_task(admit_the_rest())
    asked = await server.run()
    for listener in listeners:
        listener.close()
    await connections.close()
    return asked


if __name__ == "__main__":
    # Tearing down a large heap would only delay the next start.
    status = main(sys.argv[1])
    sys.stderr.flush()
    os._exit(status)
