"""One client's connection: first who they are, then one request at a time."""

import asyncio
import logging
import math
import time
from collections import Counter
from dataclasses import dataclass, field

from qyard.gateway.batch import dis, replies, requests
from qyard.gateway.batch.desk import Desk, Office
from qyard.gateway.batch.hosts import Hosts, Peer
from qyard.gateway.batch.munge import Munge
from qyard.gateway.batch.requests import Kind, Request
from qyard.gateway.holdings import holding
from qyard.model import errors
from qyard.model.effects import SECURITY
from qyard.model.errors import PbsError

MUNGE = "munge"
_STRANGER_SECONDS = 60
_IDLE_SECONDS = 900
_WATCH_SECONDS = 10
_STRANGERS_PER_ADDRESS = 2_000
_log = logging.getLogger("gateway")


@dataclass
class Gateway:
    """What the sessions share."""

    office: Office
    methods: list[str]
    hosts: Hosts
    munge: Munge | None
    # The sessions whose callers have yet to prove who they are.
    strangers: dict[Peer, "Session"] = field(default_factory=dict)
    strangers_from: Counter[str] = field(default_factory=Counter)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        there, here = writer.get_extra_info("peername"), writer.get_extra_info("sockname")
        try:
            if there and here and self.strangers_from[there[0]] < _STRANGERS_PER_ADDRESS:
                await Session(self, Peer(*there, *here), reader, writer).run()
        except (asyncio.IncompleteReadError, ConnectionError, TimeoutError):
            writer.transport.abort()
        except Exception:
            _log.exception("A connection from %s failed", there)
        finally:
            writer.close()


class Session:
    def __init__(
        self, gateway: Gateway, peer: Peer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._gateway = gateway
        self._peer = peer
        self._reader = reader
        self._writer = writer
        self._desk: Desk | None = None
        self._is_background_qsub = False
        self._deadline = time.monotonic() + _STRANGER_SECONDS
        self._watch()

    async def run(self) -> None:
        self._gateway.strangers[self._peer] = self
        self._gateway.strangers_from[self._peer.address] += 1
        try:
            while (request := requests.decode(await self._packet())).kind != Kind.DISCONNECT:
                await self._take(request)
        except PbsError as error:
            self._note(error)
            self._writer.write(replies.refusal(error, with_hint=True))
        finally:
            self._timer.cancel()
            self._no_longer_a_stranger()
            if self._desk:
                self._desk.close()

    def _no_longer_a_stranger(self) -> None:
        gateway, address = self._gateway, self._peer.address
        if gateway.strangers.get(self._peer) is self:
            del gateway.strangers[self._peer]
            gateway.strangers_from[address] -= 1
            if not gateway.strangers_from[address]:
                del gateway.strangers_from[address]

    def _note(self, error: PbsError) -> None:
        self._gateway.office.log(SECURITY, "Req", self._peer.address, f"Connection refused: {error}")

    def _allow(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def _watch(self) -> None:
        """One timer looks at the deadline now and then, since setting a timer for each request is dear."""
        if time.monotonic() > self._deadline:
            self._writer.transport.abort()
        self._timer = asyncio.get_running_loop().call_later(_WATCH_SECONDS, self._watch)

    async def _packet(self) -> bytes:
        header = await self._reader.readexactly(dis.HEADER)
        most = dis.PACKET_BYTES if self._desk else dis.STRANGER_PACKET_BYTES
        size = dis.payload_size(header, most)
        if self._desk and size > dis.STRANGER_PACKET_BYTES:
            with holding(self._desk.user, size):
                return await self._reader.readexactly(size)
        return await self._reader.readexactly(size)

    async def _send(self, packet: bytes) -> None:
        self._writer.write(packet)
        if self._writer.transport.get_write_buffer_size():
            async with asyncio.timeout(_IDLE_SECONDS):
                await self._writer.drain()

    async def _take(self, request: Request) -> None:
        """A PbsError from here ends the connection."""
        if request.kind == Kind.CONNECT:
            self._is_background_qsub = request.extend == "qsub-daemon"
            await self._send(replies.DONE)
        elif request.kind == Kind.AUTHENTICATE and not self._desk:
            await self._authenticate(request)
        elif not self._desk or request.user != self._desk.user:
            raise PbsError(errors.BADCRED, f"the connection is not authenticated as {request.user[:80]}")
        else:
            self._allow(math.inf)
            async for packet in self._desk.answer(request):
                await self._send(packet)
            self._allow(_IDLE_SECONDS)

    async def _authenticate(self, request: Request) -> None:
        gateway = self._gateway
        _, method, encryption, port = request.body
        if method not in gateway.methods or encryption:
            raise PbsError(errors.NOSUP, f"this gateway takes {' or '.join(gateway.methods)}, without encryption")
        if method == MUNGE and gateway.munge:
            await self._send(replies.DONE)
            await self._authenticate_by_munge(gateway.munge)
            return
        await gateway.hosts.require_root(self._peer)
        host = await gateway.hosts.name_of(self._peer)
        if (vouched_for := gateway.strangers.get(self._peer._replace(port=port))) is None:
            raise PbsError(errors.BADCRED, f"no connection from port {port} waits to be authenticated")
        vouched_for._admit(request.user, host)
        await self._send(replies.DONE)

    async def _authenticate_by_munge(self, munge: Munge) -> None:
        credential = await self._packet()
        try:
            user = await asyncio.to_thread(munge.user_of, credential)
        except PbsError as error:
            self._note(error)
            await self._send(dis.packet(error.hint.encode() + b"\0", dis.AUTH_ERROR))
            return
        self._admit(user, await self._gateway.hosts.name_of(self._peer))
        await self._send(dis.packet(b"\0", dis.AUTH_OK))

    def _admit(self, user: str, host: str) -> None:
        if not user:  # To Upstream, no user means the gateway's own account.
            raise PbsError(errors.BADCRED, "no user is named")
        self._no_longer_a_stranger()
        self._desk = Desk(self._gateway.office, user, host, self._is_background_qsub)
        self._allow(_IDLE_SECONDS)
