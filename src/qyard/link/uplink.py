"""A host's end of its session with the leader, through the broker."""

import asyncio
import itertools
import logging
import secrets
from collections.abc import Callable
from functools import partial

import msgspec

from qyard.link.broker import Broker
from qyard.link.credential import EVERYONE, Credential, subject_from, subject_to
from qyard.link.packets import (
    ACCEPT,
    BEACON,
    BEAT,
    DIAL,
    HEADER,
    OPEN,
    SHORTEST_ROUND,
    SILENT_ROUNDS,
    Beacon,
    Dial,
    packet,
)
from qyard.link.session import Peer, mom_end
from qyard.link.trunk import Channel, Trunk
from qyard.model.messages import Order

_PROBE_SECONDS = 3
_REDIAL_SECONDS = 0.2
_REOPEN_SECONDS = 1.0
_read_beacon = msgspec.json.Decoder(Beacon).decode
_log = logging.getLogger("link")


class Uplink:
    """`term` is the highest that this host has seen: no earlier leader is heeded.

    `changed` is given the term, and whether there is a session, before anything of that session is acted on.
    """

    def __init__(self, credential: Credential, term: int, changed: Callable[[int, bool], None]) -> None:
        self._credential = credential
        self._term = term
        self._changed = changed
        self._trunk: _LeaderTrunk | None = None
        self._linked = asyncio.Event()
        self._asking = 0
        self._channels = itertools.count(1)
        self._patience = SILENT_ROUNDS * SHORTEST_ROUND
        self._heard = False

    async def run(self) -> None:
        """Keep a session open, for as long as this task lives."""
        host = self._credential.host
        while True:
            broker = await Broker.reach(self._credential)
            self._publish = partial(broker.publish, subject_from(host, self._credential.role))
            try:
                for subject in (subject_to(host), EVERYONE):
                    await broker.subscribe(subject, self._take)
                self._asking = 0
                self._ask()
                await self._watch(broker)
                self._end("the broker has gone")
            finally:
                self._end("")
                await broker.close()

    async def _watch(self, broker: Broker) -> None:
        """Returns once the broker is of no more use. A silent leader alone is no cause to connect again."""
        silent = 0.0
        while broker.is_up:
            self._heard, step = False, self._patience / SILENT_ROUNDS
            try:
                async with asyncio.timeout(step):
                    await broker.lost.wait()
            except TimeoutError:
                silent = 0 if self._heard else silent + step
            if silent >= self._patience:
                silent = 0
                self._end("the server has been silent for too long")
                if not await broker.answers(_PROBE_SECONDS):
                    return

    def _ask(self) -> None:
        if self._trunk is None:
            self._asking = self._asking or secrets.randbits(63) + 1
            self._publish(packet(OPEN, self._term, self._asking))

    def _take(self, subject: str, data: bytes) -> None:
        kind, term, session, number, channel = HEADER.unpack_from(data)
        if term < self._term:
            return
        if term > self._term:
            self._term = term
            self._end("another server has taken over")
        if kind in (BEACON, ACCEPT):
            self._heard, self._patience = True, SILENT_ROUNDS * _read_beacon(data[HEADER.size :]).next_in
        if kind == BEACON:
            if self._trunk:
                self._trunk.send(BEAT, self._trunk.received)
            else:
                self._ask()
        elif self._trunk and session == self._trunk.session:
            self._trunk.take(kind, number, channel, data[HEADER.size :])
        elif kind == ACCEPT and session == self._asking:
            self._trunk, self._asking = _LeaderTrunk(term, session, self._publish, self._forget), 0
            self._changed(term, True)
            self._linked.set()

    def _end(self, why: str) -> None:
        if self._trunk:
            self._trunk.end(why)

    def _forget(self, why: str) -> None:
        self._trunk = None
        self._linked.clear()
        self._changed(self._term, False)
        if why:
            _log.warning("The session with the server has ended: %s", why)
            # In a large cluster the next beacon is far off.
            asyncio.get_running_loop().call_later(_REOPEN_SECONDS, self._ask)

    async def dial(self, dial: Dial, protocol: asyncio.Protocol) -> None:
        """Connect the protocol to the leader, waiting for one if need be.

        Nothing is sent until the leader has answered, so nothing is lost on one that is dead but not yet missed.
        """
        while True:
            while self._trunk is None:
                await self._linked.wait()
            channel = Channel(self._trunk, number := next(self._channels), protocol, {})
            self._trunk.send(DIAL, number, msgspec.json.encode(dial))
            try:
                if await channel.answered:
                    return
            except asyncio.CancelledError:
                channel.abort()
                raise
            if self._trunk:
                await asyncio.sleep(_REDIAL_SECONDS)

    async def stay_linked(self, mom: Peer[Order]) -> None:
        """Keep the MoM's own channel open, for as long as this task lives."""
        while True:
            await self.dial(Dial(), stream := mom_end(mom))
            try:
                await stream.ended.wait()
            finally:
                stream.close()
            if self._trunk:
                await asyncio.sleep(_REDIAL_SECONDS)


class _LeaderTrunk(Trunk):
    def __init__(
        self, term: int, session: int, publish: Callable[[bytes], None], forget: Callable[[str], None]
    ) -> None:
        super().__init__(term, session, publish)
        self._forget = forget

    def finished(self, why: str) -> None:
        self._forget(why)
