"""The MoM as a daemon: its start and end, its signals, and its session with the server."""

import asyncio
import logging
import signal
import sys
import time
from typing import TYPE_CHECKING, Protocol

from qyard import __version__
from qyard.daemon import process
from qyard.home import LINK_SOCKET, MOM_LOCK, MOM_LOGS, Home
from qyard.keeper import wire
from qyard.link.session import Session, stay_linked
from qyard.model.messages import (
    AboutRun,
    Done,
    Hello,
    HookSet,
    Inventory,
    Launch,
    Order,
    Piece,
    Privacy,
    Report,
    Stop,
    Welcome,
)
from qyard.mom import folders
from qyard.mom.definitions import ConfigError
from qyard.mom.host import Host
from qyard.mom.log import ERROR, Log
from qyard.mom.runs.mock import MockRunner
from qyard.mom.runs.runner import Runner

if TYPE_CHECKING:
    from qyard.mom.relay import Relay

_KEEPER_EXIT_SECONDS = 2
# How long the MoM's start waits for a keeper that is stuck.
_GREETING_SECONDS = 2
_KEEPER_RETRY_SECONDS = 0.05, 5.0


class Runs(Protocol):
    @property
    def trouble(self) -> str:
        """Why no job can begin here, if none can."""

    def runs(self) -> dict[tuple[str, int], Report | None]:
        """Each with its latest report."""

    def obey(self, order: AboutRun) -> None: ...


def _relay_for(home: Home) -> "Relay | None":
    if not home.role:
        return None
    from qyard.mom.relay import Relay  # One machine needs no NATS.

    return Relay(home)


class Agent:
    _runner: Runs
    _inventory: Inventory

    def __init__(self, home: Home, mock: bool) -> None:
        self._home = home
        self._mock = mock
        self._announced = False
        self._session: Session | None = None
        self._pieces: list[bytes] = []
        self._stale = asyncio.Event()
        self._stopping = asyncio.Event()
        self._surveyed = asyncio.Event()
        folders.prepare(home)
        process.hold_lock(home.path(MOM_LOCK))
        # Until the loop handles it, a SIGHUP must not end the process whose pid is now in the lock file.
        signal.signal(signal.SIGHUP, lambda *_: self._stale.set())
        self._log = Log(home.path(MOM_LOGS))
        logging.getLogger().addHandler(self._log)
        self._log.mom(f"qyard {__version__} starting" + ", with mock jobs" * mock)
        try:
            self._host = Host(home, self._log, self._stale.set)
        except ConfigError as error:
            self._log.mom(f"{error}, aborting", ERROR)
            raise process.StartError(str(error)) from None
        finally:
            self._log.flush()
        self._relay = _relay_for(home)

    async def serve(self) -> bool:
        """Until it is told to stop, which gives True, or fails."""
        loop = asyncio.get_running_loop()
        self._log.attach()
        loop.add_signal_handler(signal.SIGHUP, self._reread)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stopping.set)
        # A keeper that is there already may be of another release, and whoever starts the MoM must hear of that.
        if self._mock or not (self._home.runs_jobs and self._keeper_lives()):
            self._announce()
        work = [self._pretend() if self._mock else self._work(), self._survey()] if self._home.runs_jobs else []
        if self._relay:
            work.append(self._relay.serve())
        tasks = [asyncio.create_task(task) for task in (*work, self._stopping.wait())]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        for result in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(result, process.StartError):
                self._log.mom(f"{result}, aborting", ERROR)
                print(result, file=sys.stderr)
            elif isinstance(result, Exception):
                logging.getLogger(__name__).error("The MoM has failed", exc_info=result)
        self._host.hooks.pool.close()
        self._log.mom("Is down")
        self._log.flush()
        return self._stopping.is_set()

    def _announce(self) -> None:
        if not self._announced:
            self._announced = True
            process.announce_ready()

    def _keeper_lives(self) -> bool:
        return process.holder(self._home.path(folders.KEEPER, wire.LOCK)) is not None

    def _reread(self) -> None:
        self._log.reopen()
        self._log.mom("SIGHUP: reading the configuration")
        try:
            self._host.configure()
        except ConfigError as error:
            self._log.mom(f"{error}; the configuration stays as it was", ERROR)
        self._host.hooks.reread()
        self._stale.set()

    async def _survey(self) -> None:
        while True:
            self._stale.clear()
            self._inventory = await self._host.inventory()
            self._send(self._inventory)
            self._surveyed.set()
            await self._stale.wait()

    async def _link(self) -> None:
        await self._surveyed.wait()
        if self._relay:
            await self._relay.uplink.stay_linked(self)
        else:
            await stay_linked(self._home.path(LINK_SOCKET), self)

    async def _pretend(self) -> None:
        self._runner = MockRunner(self._send)
        self._host.note_containment("none, as jobs are only mocked")
        await self._link()

    async def _work(self) -> None:
        """With a new keeper comes a new session, whose opening sets right whatever was lost on the way to the old."""
        pause, longest = _KEEPER_RETRY_SECONDS
        while True:
            runner = self._runner = Runner(self._host, self._send)
            try:
                await runner.custody.connect(self._home.path(folders.KEEPER))
            except OSError as error:
                self._log.mom(f"cannot start the keeper: {error}", ERROR)
                await asyncio.sleep(longest)
                continue
            try:
                greeted = [runner.ready, runner.custody.lost]
                if not (await asyncio.wait(greeted, timeout=_GREETING_SECONDS, return_when=asyncio.FIRST_COMPLETED))[0]:
                    self._announce()
                await asyncio.wait(greeted, return_when=asyncio.FIRST_COMPLETED)
                if runner.custody.mismatch:
                    raise process.StartError(runner.custody.mismatch)
                self._announce()
                if runner.ready.done():
                    pause = _KEEPER_RETRY_SECONDS[0]
                    await self._link_while_kept(runner)
            finally:
                runner.close()
                if self._stopping.is_set() and not runner.busy:
                    await self._see_keeper_off()
            self._log.mom(f"the keeper has gone; if it failed, {folders.KEEPER}/errors says why", ERROR)
            await asyncio.sleep(pause)
            pause = min(2 * pause, longest)

    async def _link_while_kept(self, runner: Runner) -> None:
        link = asyncio.create_task(self._link())
        try:
            await asyncio.wait([link, runner.custody.lost], return_when=asyncio.FIRST_COMPLETED)
            if link.done():
                link.result()
        finally:
            link.cancel()
            self._host.hooks.linked(None)
            self._session = None

    async def _see_keeper_off(self) -> None:
        """So that whoever stopped an idle MoM finds nothing of it left."""
        deadline = time.monotonic() + _KEEPER_EXIT_SECONDS
        while self._keeper_lives() and time.monotonic() < deadline:
            await asyncio.sleep(0.002)

    def _send(self, report: Report) -> None:
        if self._session:
            self._session.send(report)

    def opened(self, session: Session) -> None:
        self._session = session
        runs = self._runner.runs()
        session.send(Hello(self._home.host_name, self._inventory, list(runs), self._runner.trouble))
        for report in filter(None, runs.values()):
            session.send(report)
        self._host.hooks.linked(self._send)

    def received(self, session: Session, messages: list[Order]) -> None:
        if session is not self._session:
            return
        for order in messages:
            if isinstance(order, Welcome):
                self._log.mom(f"Hello from server {order.server}")
            elif isinstance(order, Privacy):
                self._log.restrict(order.private)
            elif isinstance(order, HookSet):
                if not self._mock:
                    self._host.hooks.configure(order)
            elif isinstance(order, Stop):
                self._stopping.set()
            elif isinstance(order, Piece):
                self._pieces[order.number :] = [order.data]
                session.send(Done(order.ticket))
            else:
                if isinstance(order, Launch) and order.pieces:
                    order.script, self._pieces = b"".join(self._pieces), []
                self._runner.obey(order)

    def closed(self, session: Session) -> None:
        if session is self._session:
            self._session = None
            self._host.hooks.linked(None)
            self._log.mom("the server has gone; jobs go on")
