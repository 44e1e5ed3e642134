"""The server's end of its sessions with the MoMs. What they report is taken in order, a slice in each turn."""

import asyncio
import itertools
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

from qyard.link.session import Session
from qyard.model import errors
from qyard.model.messages import Done, Fitness, Hello, HookEdits, Inventory, Order, Packet, Report
from qyard.model.state import State
from qyard.rules import hook_edits
from qyard.rules.cluster import moms
from qyard.server.courier import Courier, StartTask
from qyard.server.streams import Streams
from qyard.server.turns import Slice
from qyard.store.database import StoreError

# So many reports or vnodes are taken between two looks at the clock.
_STEPS = 32
# With more frames than this waiting, the server stops for them rather than let them fill its memory.
_MOST_WAITING = 20_000
_BARRED_SECONDS = 60, 3600
_BARRED = "the server could not take a report of its MoM, and ignores it for now; see the server's log"
_log = logging.getLogger("link")
# By host: until when it is ignored, and for how long it last was. This outlasts a reload of the state.
_barred: dict[str, tuple[float, float]] = {}


class Moms:
    def __init__(self, state: State, begin_turn: Callable[[], None], start_task: StartTask) -> None:
        self._state = state
        self._begin_turn = begin_turn
        self._start_task = start_task
        self._waiting: deque[Iterator[None]] = deque()
        self._couriers: dict[str, Courier] = {}
        self._hosts: dict[Session, str] = {}
        self._used: set[Session] = set()
        self._ignored: dict[Session, asyncio.TimerHandle] = {}
        self._closed = False
        self.streams = Streams(state)
        self.tickets = itertools.count(1)
        # For each ticket: the MoMs that have yet to answer, and the answers so far.
        self._errands: dict[int, tuple[list[str], asyncio.Future[Done]]] = {}

    def opened(self, session: Session) -> None:
        self._hosts[session] = ""
        if self._closed:
            session.close()

    def received(self, session: Session, messages: list[Report]) -> None:
        self._enqueue(self._take_all(session, messages))

    def closed(self, session: Session) -> None:
        self._enqueue(self._part(session))

    def _enqueue(self, steps: Iterator[None]) -> None:
        if not self._closed:
            self._waiting.append(steps)
            self._begin_turn()

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def work(self) -> None:
        """If it raises, the state is not to be trusted."""
        waiting, allowed = self._waiting, Slice(self._state)
        while waiting and (not allowed.spent or len(waiting) > _MOST_WAITING):
            if len(list(itertools.islice(waiting[0], _STEPS))) < _STEPS:
                waiting.popleft()

    def _take_all(self, session: Session, messages: list[Report]) -> Iterator[None]:
        for message in messages:
            if session not in self._hosts:
                return
            try:
                yield from self._take(session, message)
            except StoreError:
                raise  # No host is to blame.
            except Exception:
                self._bar(message.host if isinstance(message, Hello) else self._hosts[session])
                if not isinstance(message, Packet | Done):  # These change no state.
                    raise
                yield from self._part(session)
                session.close()
            yield

    def _bar(self, host: str) -> None:
        """The rules leave out bad values, so this is a fault of ours. The MoM would repeat the report at once."""
        shortest, longest = _BARRED_SECONDS
        seconds = min(4 * _barred[host][1], longest) if host in _barred else shortest
        _barred[host] = time.monotonic() + seconds, seconds
        _log.exception("A report from %s could not be taken, so its MoM is ignored for %s seconds", host, seconds)

    def _ignore(self, session: Session, host: str) -> Iterator[None]:
        """The session stays open meanwhile, or the MoM would call again and again."""
        yield from self._part(session)
        left = _barred[host][0] - time.monotonic()
        self._ignored[session] = asyncio.get_running_loop().call_later(left, session.close)
        if host in self._state.moms:
            moms.set_trouble(self._state, host, _BARRED)

    def _greet(self, session: Session, greeting: Hello) -> Iterator[None]:
        """It gets no orders until its vnodes are in."""
        if (old := self._couriers.get(greeting.host)) and old.session is not session:
            yield from self._part(old.session)
            old.session.close()
        yield from moms.take_inventory(self._state, greeting.host, greeting.inventory)
        self._hosts[session] = greeting.host
        self._couriers[greeting.host] = Courier(
            self._state, session, partial(self._ask, session), self._start_task, lambda r: self.received(session, [r])
        )
        yield from moms.connected(self._state, greeting)
        self.streams.recall(greeting.host)

    def _take(self, session: Session, message: Report) -> Iterator[None]:
        host = self._hosts[session]
        if isinstance(message, Hello):
            barred = _barred.get(message.host, (0, 0))[0] > time.monotonic()
            yield from self._ignore(session, message.host) if barred else self._greet(session, message)
        elif not host:
            session.close()
        elif isinstance(message, Inventory):
            yield from moms.take_inventory(self._state, host, message)
        elif isinstance(message, Fitness):
            moms.set_trouble(self._state, host, message.trouble)
        elif isinstance(message, HookEdits):
            hook_edits.take_report(self._state, host, message)
        elif isinstance(message, Packet):
            self.streams.deliver(host, message)
        elif isinstance(message, Done):
            self._answer(host, message)
        else:
            moms.take_report(self._state, host, message)

    def _part(self, session: Session) -> Iterator[None]:
        if timer := self._ignored.pop(session, None):
            timer.cancel()
        if host := self._hosts.pop(session, ""):
            del self._couriers[host]
            moms.disconnected(self._state, host)
            self.streams.recall(host)
            for ticket in list(self._errands):
                self._answer(host, Done(ticket, errors.NORELYMOM, f"the MoM on {host} went away"))
            yield

    def send(self, host: str, order: Order) -> None:
        if courier := self._couriers.get(host):
            courier.send(order)
            self._used.add(courier.session)

    async def _ask(self, session: Session, make_order: Callable[[int], Order]) -> bool:
        if not (host := self._hosts.get(session)):
            return False
        session.send(make_order(ticket := next(self.tickets)))
        return not (await self.outcome(ticket, [host])).code

    def flush(self) -> None:
        while self._used:
            self._used.pop().flush()

    async def outcome(self, ticket: int, hosts: list[str]) -> Done:
        """The first refusal among the answers to a ticket, or the last answer."""
        answer: asyncio.Future[Done] = asyncio.get_running_loop().create_future()
        self._errands[ticket] = hosts, answer
        try:
            return await answer
        finally:
            del self._errands[ticket]

    def _answer(self, host: str, done: Done) -> None:
        hosts, answer = self._errands.get(done.ticket, ([], None))
        if answer and host in hosts and not answer.done():
            hosts.remove(host)
            if done.code or not hosts:
                answer.set_result(done)

    def close(self) -> None:
        self._closed = True
        for session in [*self._hosts, *self._ignored]:
            session.close()
        for timer in self._ignored.values():
            timer.cancel()  # Through its session it would keep this state in memory, beside the one that is reloaded.
