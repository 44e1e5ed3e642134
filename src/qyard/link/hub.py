"""The leader's end of every session through the broker."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

import msgspec

from qyard.home import HEAD, LOGIN
from qyard.link.broker import Broker
from qyard.link.credential import EVERYONE, FROM_ANYONE, sender, subject_to
from qyard.link.packets import (
    ACCEPT,
    ANSWER,
    BEACON,
    END,
    HANG_UP,
    HEADER,
    OPEN,
    SHORTEST_ROUND,
    SILENT_ROUNDS,
    Beacon,
    Dial,
    packet,
)
from qyard.link.session import Origin, Peer, Session, server_end
from qyard.link.trunk import Channel, Trunk
from qyard.model.messages import Hello, Report

# Rounds grow longer with the cluster, so that heartbeats cost the server the same at any size.
_BEATS_PER_SECOND = 1000
_read_dial = msgspec.json.Decoder(Dial).decode
_log = logging.getLogger("link")


class Hub:
    """`leads` is asked before each packet is taken, since a leader that was frozen may have a successor by now."""

    def __init__(
        self,
        broker: Broker,
        term: int,
        moms: Peer[Report],
        new_connection: Callable[[], asyncio.Protocol],
        leads: Callable[[], bool],
    ) -> None:
        self.broker = broker
        self.term = term
        self.moms = moms
        self.new_connection = new_connection
        self.trunks: dict[str, _HostTrunk] = {}
        self._leads = leads
        self._closed = False
        self._leader = ""
        self._round = SHORTEST_ROUND

    async def serve(self, leader: str, hosts_expected: int) -> None:
        self._leader = leader
        await self.broker.subscribe(FROM_ANYONE, self._take)
        while self._leads():
            self._round = max(SHORTEST_ROUND, max(len(self.trunks), hosts_expected) / _BEATS_PER_SECOND)
            self.broker.publish(EVERYONE, packet(BEACON, self.term, body=self._beacon()))
            await asyncio.sleep(self._round)
            for trunk in list(self.trunks.values()):
                trunk.silent_rounds += 1
                if trunk.silent_rounds > SILENT_ROUNDS:
                    trunk.end("it has been silent for too long")

    def _beacon(self) -> bytes:
        return msgspec.json.encode(Beacon(self._leader, time.time(), self._round))

    def _take(self, subject: str, data: bytes) -> None:
        if self._closed or len(data) < HEADER.size or not self._leads():
            return
        kind, term, session, number, channel = HEADER.unpack_from(data)
        host, role = sender(subject)
        trunk = self.trunks.get(host)
        if kind == OPEN:
            if not trunk or trunk.session != session:
                self._open(host, role, session)
        elif term != self.term:
            return
        elif trunk and trunk.session == session:
            trunk.take(kind, number, channel, data[HEADER.size :])
        elif kind != END:
            self.broker.publish(subject_to(host), packet(END, term, session))

    def _open(self, host: str, role: str, session: int) -> None:
        if old := self.trunks.get(host):
            old.end("it has begun another")
        self.trunks[host] = _HostTrunk(self, host, role, session)
        self.broker.publish(subject_to(host), packet(ACCEPT, self.term, session, self._beacon()))

    def close(self) -> None:
        self._closed = True
        for trunk in list(self.trunks.values()):
            trunk.end("")


class _HostTrunk(Trunk):
    def __init__(self, hub: Hub, host: str, role: str, session: int) -> None:
        super().__init__(hub.term, session, partial(hub.broker.publish, subject_to(host)))
        self._hub = hub
        self._host = host
        self._role = role
        self._acknowledged = 0
        self.silent_rounds = 0

    def beaten(self, received: int) -> None:
        """A host that stays behind has lost our last packets, with none after them to show the gap."""
        if received == self.sent or received > self._acknowledged:
            self.silent_rounds, self._acknowledged = 0, received

    def dialled(self, number: int, body: bytes) -> None:
        dial = _read_dial(body)
        if number in self.channels:
            raise ValueError("that channel is in use")
        if not dial.user and self._role == LOGIN:
            self.send(HANG_UP, number)
            return
        protocol = self._hub.new_connection() if dial.user else server_end(_Named(self._hub.moms, self._host))
        origin = Origin(dial.user, self._host, dial.privileged, self._role == HEAD)
        self.send(ANSWER, number)
        Channel(self, number, protocol, {"origin": origin}).begin()

    def finished(self, why: str) -> None:
        del self._hub.trunks[self._host]
        if why:
            _log.warning("The session with %s has ended: %s", self._host, why)


class _Named:
    """A MoM is the host that the broker vouches for, whatever it calls itself."""

    def __init__(self, moms: Peer[Report], host: str) -> None:
        self._moms = moms
        self._host = host

    def opened(self, session: Session) -> None:
        self._moms.opened(session)

    def received(self, session: Session, messages: list[Report]) -> None:
        for message in messages:
            if type(message) is Hello:
                message.host = self._host
        self._moms.received(session, messages)

    def closed(self, session: Session) -> None:
        self._moms.closed(session)
