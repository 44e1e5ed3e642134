"""Mail, and the hooks that hear of an end, happen at least once.

Each is committed with the change that causes it, and leaves the store some time after it is done. Jobs can end far
faster than mailers and hooks work, so until its turn only its name is kept in memory.
"""

import asyncio
import itertools
import logging
from collections import deque

from qyard.hooks.events import Event
from qyard.model.codec import Decoder
from qyard.model.effects import Mail, Over
from qyard.server import hook_events
from qyard.server.hooks import Hooks
from qyard.server.mailer import Mailer
from qyard.store.database import StoreError
from qyard.store.store import Batches, Store

# Their kinds among the store's records, and how many of each may be under way.
_MAIL = "mail"
_AT_ONCE = {_MAIL: 1, "jobobit": 32, "resv_end": 32}
_MAIL_SECONDS_AT_STOP = 2
_read_mail, _read_event = Decoder[Mail](Mail).decode, Decoder[Event](Event).decode
_log = logging.getLogger("outbox")


class Outbox:
    def __init__(self, store: Store, hooks: Hooks) -> None:
        self._state, self._database = store.state, store.database
        self._hooks = hooks
        self._mailer = Mailer(store.state)
        self._staged: list[tuple[str, str]] = [
            (kind, name)
            for kind in _AT_ONCE
            for (name,) in store.database.query("SELECT name FROM records WHERE kind = ? ORDER BY turn", (kind,))
        ]
        # What the store held waits for a commit to succeed. On a full disk, each reload would otherwise do it again.
        self._paused = bool(self._staged)
        self._numbers = itertools.count(1 + max((int(name) for _, name in self._staged), default=0))
        # By kind: each name, and how often it has been tried.
        self._due = {kind: deque[tuple[str, int]]() for kind in _AT_ONCE}
        self._workers = {kind: set[asyncio.Task[None]]() for kind in _AT_ONCE}
        self._retries: dict[str, asyncio.TimerHandle] = {}
        self._done: list[tuple[str, str]] = []

    def stage(self, effect: Mail | Over) -> None:
        """Before the commit."""
        if isinstance(effect, Over) or self._mailer.exists():
            item = hook_events.ended(self._state, effect.subject) if isinstance(effect, Over) else effect
            self._staged.append(key := (item.name if isinstance(item, Event) else _MAIL, str(next(self._numbers))))
            self._state.save(*key, item)

    def send(self) -> None:
        """After the commit."""
        if not self._paused:
            staged, self._staged = self._staged, []
            for kind, name in staged:
                self._enqueue(kind, name, 0)

    def _enqueue(self, kind: str, name: str, tries: int) -> None:
        self._retries.pop(name, None)
        self._due[kind].append((name, tries))
        if len(workers := self._workers[kind]) < _AT_ONCE[kind]:
            workers.add(asyncio.create_task(self._work(kind)))

    async def _work(self, kind: str) -> None:
        try:
            while self._due[kind]:
                await self._carry_out(kind, *self._due[kind].popleft())
                await asyncio.sleep(0)  # An event whose hook is gone waits for nothing.
        finally:
            self._workers[kind].discard(asyncio.current_task())

    async def _carry_out(self, kind: str, name: str, tries: int) -> None:
        try:
            ((body,),) = self._database.query("SELECT body FROM records WHERE kind = ? AND name = ?", (kind, name))
            item = _read_mail(body) if kind == _MAIL else _read_event(body)
        except (StoreError, ValueError) as error:
            _log.error("The record %s %s cannot be read, and is left to the next start: %s", kind, name, error)
            return
        if isinstance(item, Event):
            await self._hooks.tell(item)
        elif pause := await self._mailer.post(item, tries):
            self._retries[name] = asyncio.get_running_loop().call_later(pause, self._enqueue, kind, name, tries + 1)
            return
        self._done.append((kind, name))

    def sweep(self) -> Batches:
        """The statements that drop what is done or, while it is paused, one that tries the store."""
        if self._paused:
            return [("UPDATE records SET turn = turn WHERE kind = ? AND name = ?", self._staged[:1])]
        done, self._done = self._done, []
        return [("DELETE FROM records WHERE kind = ? AND name = ?", done)] if done else []

    def resume(self) -> bool:
        """Once a sweep is committed. Returns whether it was paused, and so needs a turn."""
        paused, self._paused = self._paused, False
        return paused

    async def close(self, gently: bool) -> None:
        """What is not done by then is left to the next start."""
        for kind, workers in self._workers.items():
            for worker in () if gently and kind == _MAIL else workers:
                worker.cancel()
        if gently and self._workers[_MAIL]:
            await asyncio.wait(self._workers[_MAIL], timeout=_MAIL_SECONDS_AT_STOP)
        for worker in self._workers[_MAIL]:
            worker.cancel()
        for timer in self._retries.values():
            timer.cancel()
