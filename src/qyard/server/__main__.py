"""`python -m qyard.server CONF_FILE`: takes the home's lock and serves until it is told to stop."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import time

import uvloop

from qyard import __version__
from qyard import home as paths
from qyard.daemon import process
from qyard.daemon.logbook import Logbook
from qyard.home import Home, SocketAddress
from qyard.link.session import accept_moms
from qyard.model.effects import SYSTEM
from qyard.server.accounts import Accounts
from qyard.server.connection import Connections
from qyard.server.core import Server
from qyard.store.database import Sqlite, StoreError
from qyard.store.store import Store

# Written once the store exists, so that a store that is lost is not mistaken for a new cluster.
_FOUNDED = "server_priv/founded"
_RECOVERY_PAUSE = 1.0


def main(conf_file: str) -> int:
    home = Home(conf_file)
    try:
        _make_folders(home)
        process.hold_lock(home.path(paths.SERVER_LOCK))
        process.hold_lock(home.path(paths.SCHED_LOCK))
        process.allow_many_files()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        uvloop.run(_serve(home))
    except (process.StartError, StoreError, OSError) as error:
        print(error, file=sys.stderr)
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
    """After a failed commit nothing in memory can be trusted, so the server starts afresh from the store."""
    logbook = Logbook(home.path(paths.SERVER_LOGS), f"Server@{home.server_name}", 0)
    logging.getLogger().addHandler(logbook)
    server = _load(home, logbook)
    for complaint in server.scheduling.complaints:
        print(complaint, file=sys.stderr)
    public = _listen(home.path(paths.SERVER_SOCKET), 0o666 if os.getuid() == 0 else 0o600)
    link = _listen(home.path(paths.LINK_SOCKET), 0o600)
    process.announce_ready()
    while not await _run(server, public, link):
        await asyncio.sleep(_RECOVERY_PAUSE)
        server = _load(home, logbook)
    logbook.write(SYSTEM, "Svr", home.server_name, "Server shutdown completed")
    logbook.flush()


def _load(home: Home, logbook: Logbook) -> Server:
    path = home.path(paths.STORE)
    founded = os.path.exists(home.path(_FOUNDED))
    if founded and not (os.path.exists(path) and os.path.getsize(path)):
        raise StoreError(f"{path} is missing or empty. Restore it, or delete {home.path(_FOUNDED)} to start afresh")
    gc.disable()
    server = Server(home, Store(Sqlite(path), home.server_name, Accounts(), time.time()), logbook)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    gc.enable()
    if not founded:
        open(home.path(_FOUNDED), "w").close()
    server.state.log(
        SYSTEM, "Svr", home.server_name, f"Version {__version__}, started with {len(server.state.jobs)} jobs"
    )
    return server


def _listen(path: str, mode: int) -> socket.socket:
    """The socket gets its name only once it listens and has its mode."""
    listener, draft = socket.socket(socket.AF_UNIX), f"{path}.new"
    if os.path.lexists(draft):
        os.unlink(draft)
    with SocketAddress(draft) as address:
        listener.bind(address)
    os.chmod(draft, mode)
    listener.listen(socket.SOMAXCONN)
    os.rename(draft, path)
    return listener


async def _run(server: Server, public: socket.socket, link: socket.socket) -> bool:
    """Returns whether it stopped because it was asked to."""
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, server.stop)
    loop.add_signal_handler(signal.SIGHUP, server.reread)
    connections = Connections(server)
    listeners = [
        await loop.create_unix_server(connections.new, sock=public.dup(), backlog=socket.SOMAXCONN),
        await accept_moms(link.dup(), server.moms),
    ]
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
