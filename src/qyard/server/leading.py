"""A server on a head of a cluster. It stands by until it has the database's lock, and leads until it is cut off."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable

from qyard import home as paths
from qyard.home import Home
from qyard.link.broker import Broker
from qyard.link.credential import own_credential
from qyard.link.hub import Hub
from qyard.model.effects import SYSTEM
from qyard.server.connection import Connections
from qyard.server.core import Server
from qyard.store.database import Database, StoreError
from qyard.store.postgres import Postgres

_POLL_SECONDS = 0.25
# Longer than a standby takes to get the lock, so that a server in trouble gives way.
_RETRY_SECONDS = 1.0
_log = logging.getLogger("server")


class Head:
    def __init__(self, home: Home, load: Callable[[Database], Server]) -> None:
        self._home = home
        self._load = load
        self._credential = own_credential(home)
        self._trouble = ""

    async def serve(self) -> None:
        """Until it is asked to stop."""
        while True:
            standing = asyncio.create_task(self._stand_by())
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, standing.cancel)
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, lambda: None)
            await asyncio.wait([standing])
            if standing.cancelled() or await self._lead(*standing.result()):
                return

    async def _stand_by(self) -> tuple[Broker, Postgres]:
        """Only a server that can reach the hosts asks for the lock."""
        if self._trouble:
            await asyncio.sleep(_RETRY_SECONDS)
        while True:
            broker = await Broker.reach(self._credential, ping_seconds=1)
            while broker.is_up:
                try:
                    if database := await self._contend(broker):
                        return broker, database
                except StoreError as error:
                    self._complain(str(error))
                    await asyncio.sleep(_RETRY_SECONDS)
            broker.drop()

    async def _contend(self, broker: Broker) -> Postgres | None:
        database = await asyncio.to_thread(Postgres, self._credential.database, self._credential.host)
        try:
            database.stand_for_leader()
            while broker.is_up:
                if database.try_to_lead():
                    return database
                await asyncio.sleep(_POLL_SECONDS)
        except BaseException:
            database.close()
            raise
        database.close()
        return None

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            _log.error("%s", trouble)
        self._trouble = trouble

    async def _lead(self, broker: Broker, database: Postgres) -> bool:
        """Returns whether it stopped because it was asked to."""
        try:
            if database.is_empty():
                raise StoreError("the database is empty: restore it from a backup")
            term = database.begin_term()
            with open(self._home.path(paths.SCHED_LOCK), "w") as file:
                file.write(f"{os.getpid()}\n")
            if await self._run(server := self._load(database), broker, database, term) or server.asked_to_stop:
                return True
            self._trouble = ""
            self._complain("No longer leading")
        except (StoreError, OSError) as error:
            self._complain(str(error))
        finally:
            database.close()
            await broker.close()
        return False

    async def _run(self, server: Server, broker: Broker, database: Postgres, term: int) -> bool:
        def leads() -> bool:
            if not (server.ended.done() or (broker.is_up and database.is_alive())):
                _log.error("Cut off from the %s", "database" if broker.is_up else "broker")
                server.fail()
            return not server.ended.done()

        async def watch() -> None:
            while leads():
                await asyncio.sleep(_POLL_SECONDS)

        host = self._credential.host
        server.state.log(SYSTEM, "Svr", server.state.name, f"Leading on {host}, in term {term}")
        connections = Connections(server)
        hub = Hub(broker, term, server.moms, connections.new, leads)
        server.start_task(hub.serve(host, len(server.state.moms)))
        server.start_task(watch())
        try:
            asked = await server.run()
            # A command that is cut off tries again, which one that is refused would not.
            if asked:
                await connections.close()
            return asked
        finally:
            hub.close()
