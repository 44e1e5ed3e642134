"""One connection to NATS. It is never mended: its loss ends the sessions on it, and its owner makes another."""

import asyncio
import logging
import random
import ssl
from collections import deque
from collections.abc import Callable
from functools import cache

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from qyard.link.credential import Credential

_CONNECT_SECONDS = 10
_RETRY_SECONDS = 0.1, 2.0
_PENDING_BYTES = 1 << 30
_log = logging.getLogger("broker")
# asyncio says this whenever a connection that began without TLS, as NATS's do, is closed.
logging.getLogger("asyncio").addFilter(lambda record: "from eof_received()" not in str(record.msg))


class BrokerError(Exception):
    """No broker can be reached, or none lets this host in."""

    @property
    def refused(self) -> bool:
        return "authorization" in str(self).lower()


@cache
def _trusting(authority: str) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=authority or None)


class Broker:
    def __init__(self) -> None:
        self._client = Client()
        self._outbox: deque[tuple[str, bytes]] = deque()
        self._sending: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None
        self._trouble: Exception | None = None
        self.lost = asyncio.Event()

    @classmethod
    async def connect(cls, credential: Credential, ping_seconds: int = 120) -> "Broker":
        """The connection counts as lost after three pings without an answer."""
        causes = []
        for url in random.sample(credential.brokers, len(credential.brokers)):
            broker = cls()
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await broker._open(url, credential, ping_seconds)
                return broker
            except (OSError, errors.Error) as error:
                causes.append(f"{url}: {str(broker._trouble or error) or 'no answer'}")
                broker.drop()
            except asyncio.CancelledError:
                broker.drop()
                raise
        raise BrokerError("; ".join(causes))

    @classmethod
    async def reach(cls, credential: Credential, ping_seconds: int = 120) -> "Broker":
        """Like `connect`, but tries until it succeeds."""
        pause, longest = _RETRY_SECONDS
        logged = ""
        while True:
            try:
                return await cls.connect(credential, ping_seconds)
            except BrokerError as error:
                if str(error) != logged:
                    _log.warning("Cannot use the broker at %s", logged := str(error))
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, longest)

    async def _open(self, url: str, credential: Credential, ping_seconds: int) -> None:
        await self._client.connect(
            url,
            user=credential.user,
            password=credential.password,
            tls=_trusting(credential.authority),
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=_CONNECT_SECONDS // 2,
            ping_interval=ping_seconds,
            max_outstanding_pings=3,
            error_cb=self._note,
            closed_cb=self._note_closed,
        )

    async def _note(self, error: Exception) -> None:
        self._trouble = error
        if self._client.is_connected and not self.lost.is_set():
            _log.warning("%s", str(error) or repr(error))

    async def _note_closed(self) -> None:
        self.lost.set()

    @property
    def is_up(self) -> bool:
        """This knows sooner than `lost`, which may wait for the end of TLS."""
        return self._client.is_connected and not self.lost.is_set()

    async def subscribe(self, subject: str, take: Callable[[str, bytes], None]) -> None:
        async def deliver(message: Msg) -> None:
            if not self.lost.is_set():
                take(message.subject, message.data)

        try:
            await self._client.subscribe(subject, cb=deliver, pending_bytes_limit=_PENDING_BYTES)
        except errors.Error:
            self.drop()

    def publish(self, subject: str, data: bytes) -> None:
        self._outbox.append((subject, data))
        if self._sending is None:
            self._sending = asyncio.create_task(self._send())

    async def _send(self) -> None:
        try:
            while self._outbox:
                await self._client.publish(*self._outbox.popleft())
        except (OSError, errors.Error):
            self._outbox.clear()
            self.drop()
        finally:
            self._sending = None

    async def answers(self, patience: int) -> bool:
        """Whether the broker has taken all that was published."""
        try:
            async with asyncio.timeout(patience):
                if self._sending:
                    await asyncio.shield(self._sending)
                await self._client.flush(patience)
        except (OSError, errors.Error):
            return False
        return True

    async def close(self) -> None:
        await self.answers(1)
        await asyncio.wait([self.drop()], timeout=1)

    def drop(self) -> asyncio.Task[None]:
        self.lost.set()
        self._closing = self._closing or asyncio.create_task(self._close())
        return self._closing

    async def _close(self) -> None:
        try:
            await self._client.close()
        except (OSError, RuntimeError, errors.Error):
            pass  # It was broken already.
