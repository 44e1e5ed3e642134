"""Mail, and the hooks that hear of an end, happen at least once.

Each is committed with the change that causes it, and leaves the store some time after it is done.
"""

import asyncio
import itertools

from qyard.hooks.events import Event
from qyard.model.codec import Decoder
from qyard.model.effects import Mail, Over
from qyard.server import hook_events
from qyard.server.hooks import Hooks
from qyard.server.mailer import Mailer
from qyard.store.store import Batches, Store

# Their kinds among the store's records.
_KINDS: dict[type, str] = {Mail: "mail", Event: "hook_event"}
_MAIL_SECONDS_AT_STOP = 2


class Outbox:
    def __init__(self, store: Store, hooks: Hooks) -> None:
        self._state = store.state
        self._hooks = hooks
        self._mailer = Mailer(store.state)
        self._staged: list[tuple[str, Mail | Event]] = [
            (name, Decoder[Mail | Event](shape).decode(body))
            for shape, kind in _KINDS.items()
            for name, body in store.database.query(
                "SELECT name, body FROM records WHERE kind = ? ORDER BY turn", (kind,)
            )
        ]
        self._paused = bool(self._staged)
        self._numbers = itertools.count(1 + max((int(name) for name, _ in self._staged), default=0))
        self._under_way: dict[asyncio.Task[None], type] = {}
        self._done: list[tuple[str, str]] = []

    def stage(self, effect: Mail | Over) -> None:
        """Before the commit."""
        if isinstance(effect, Over) or self._mailer.exists():
            item = hook_events.ended(self._state, effect.subject) if isinstance(effect, Over) else effect
            self._staged.append((name := str(next(self._numbers)), item))
            self._state.save(_KINDS[type(item)], name, item)

    def resume(self) -> bool:
        """Whether it was paused, and so needs a turn.

        What the store held waits for a commit to succeed. On a full disk, each reload would otherwise do it again.
        """
        paused, self._paused = self._paused, False
        if paused:
            name, item = self._staged[0]
            self._state.save(_KINDS[type(item)], name, item)
        return paused

    def send(self) -> None:
        """After the commit."""
        if self._paused:
            return
        staged, self._staged = self._staged, []
        for name, item in staged:
            task = asyncio.create_task(self._carry_out(name, item))
            self._under_way[task] = type(item)
            task.add_done_callback(self._under_way.pop)

    async def _carry_out(self, name: str, item: Mail | Event) -> None:
        await (self._mailer.post(item) if isinstance(item, Mail) else self._hooks.tell(item))
        self._done.append((_KINDS[type(item)], name))

    def sweep(self) -> Batches:
        """The statements that drop what is done."""
        done, self._done = self._done, []
        return [("DELETE FROM records WHERE kind = ? AND name = ?", done)] if done else []

    async def close(self, gently: bool) -> None:
        """What is not done by then is left to the next start."""
        mail = [task for task, shape in self._under_way.items() if shape is Mail and gently]
        for task in self._under_way.keys() - mail:
            task.cancel()
        if mail:
            for task in (await asyncio.wait(mail, timeout=_MAIL_SECONDS_AT_STOP))[1]:
                task.cancel()
