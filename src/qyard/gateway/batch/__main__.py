"""`python -m qyard.gateway.batch CONF_FILE ADDRESS PORT METHODS MUNGE_SOCKET [TRUSTED...]`"""

import asyncio
import logging
import socket
import sys

import uvloop

from qyard.daemon import process
from qyard.gateway import lifetime
from qyard.gateway.batch import LOCK, LOGS, hosts
from qyard.gateway.batch.desk import Office
from qyard.gateway.batch.munge import Munge
from qyard.gateway.batch.session import MUNGE, Gateway
from qyard.home import Home
from qyard.model.effects import SYSTEM

# For submissions that have an id to be committed.
_FAREWELL_SECONDS = 5


def main(conf_file: str, address: str, port: str, methods: str, munge_socket: str, *trusted: str) -> int:
    home = Home(conf_file)
    try:
        logbook = lifetime.begin(home, "Gateway", LOCK, LOGS)
        believed = hosts.Hosts(home, [network for entry in trusted for network in hosts.networks(entry)])
        munge = Munge(munge_socket) if MUNGE in methods.split(",") else None
        listener = socket.create_server((address, int(port)), backlog=socket.SOMAXCONN)
    except (process.StartError, OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 1
    logging.getLogger().addHandler(logbook)
    uvloop.run(_serve(Gateway(Office(home, logbook), methods.split(","), believed, munge), listener))
    return 0


async def _serve(gateway: Gateway, listener: socket.socket) -> None:
    loop, office = asyncio.get_running_loop(), gateway.office
    stopped = lifetime.handle_signals(office.logbook)
    server = await asyncio.start_server(gateway.serve, sock=listener, backlog=socket.SOMAXCONN)
    address, port = listener.getsockname()
    news = f"The batch protocol is served on {address}:{port}, with {' and '.join(gateway.methods)}"
    office.log(SYSTEM, "Svr", office.home.server_name, news)
    print(news)
    process.announce_ready()
    await stopped.wait()
    server.close()
    deadline = loop.time() + _FAREWELL_SECONDS
    while office.under_way and loop.time() < deadline:
        await asyncio.sleep(0.01)
    office.log(SYSTEM, "Svr", office.home.server_name, "Stopped")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
