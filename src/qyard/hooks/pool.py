"""A daemon's hooks and its warm workers: runs an event's hooks in their order, and the periodic ones on time."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from qyard.home import Home
from qyard.hooks.events import Event, Verdict, failure, merged
from qyard.hooks.workers import Log, Worker
from qyard.model.effects import ADMIN, ERROR
from qyard.model.hook import Hook, by_event
from qyard.model.resources import Resource

_MOST_AT_ONCE = 32
_MOST_IDLE = 4
_LONGEST_PAUSE = 60


class _Turnstile:
    """One hook's runs take turns, as in PBS, where a hook that keeps a file needs no lock. A slow run is overtaken."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._turn = asyncio.Lock()
        self._running: set[asyncio.Future[Verdict]] = set()
        self._leader: asyncio.Future[Verdict] | None = None

    async def enter(self, begin: Callable[[], asyncio.Future[Verdict]]) -> Verdict:
        await self._turn.acquire()
        try:
            if len(self._running) >= _MOST_AT_ONCE:
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            run = self._leader = begin()
        except BaseException:
            self._turn.release()
            raise
        timer = run.get_loop().call_later(self._patience, self._step_aside, run)

        def leave(run: asyncio.Future[Verdict]) -> None:
            timer.cancel()
            self._running.remove(run)
            self._step_aside(run)

        self._running.add(run)
        run.add_done_callback(leave)
        # The run goes on although the client that caused it hangs up.
        return await asyncio.shield(run)

    def _step_aside(self, run: asyncio.Future[Verdict]) -> None:
        if run is self._leader:
            self._leader = None
            self._turn.release()


class Pool:
    def __init__(self, home: Home, folder: str, log: Log, patience: float) -> None:
        """`folder` gets the configuration files. A run that lasts `patience` seconds no longer holds up the next."""
        self._home = home
        self._folder = os.path.abspath(folder)
        self._log = log
        self._patience = patience
        self._hooks: dict[str, Hook] = {}
        self.resources: list[Resource] = []
        self._turnstiles: dict[str, _Turnstile] = {}
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._outdated: set[Worker] = set()
        self._rounds: dict[str, tuple[int, asyncio.Task[None]]] = {}
        self.by_event: dict[str, list[Hook]] = {}

    def configure(self, hooks: Iterable[Hook], resources: Iterable[Resource]) -> None:
        before, self._hooks = self._hooks, {hook.name: hook for hook in hooks}
        self.resources = list(resources)
        self.by_event = by_event(self._hooks.values())
        for name in before.keys() - self._hooks.keys():
            self._turnstiles.pop(name, None)
            Path(self._folder, f"{name}.CF").unlink(missing_ok=True)
        if before != self._hooks:
            self.refresh()

    def refresh(self) -> None:
        """New workers import the site's own modules afresh."""
        self._outdated |= self._busy
        for worker in self._idle:
            if worker.used or not self.by_event:
                worker.kill()
        if self.by_event:
            try:
                self._idle.append(self._take())
            except OSError as error:
                self._log(ERROR, "Hook", "workers", f"cannot start one: {error}")

    def close(self) -> None:
        self.by_event = {}
        for _, task in self._rounds.values():
            task.cancel()
        for worker in (*self._idle, *self._busy):
            worker.kill()

    def _take(self) -> Worker:
        while self._idle:
            if (worker := self._idle.pop()).usable:
                return worker
        return Worker(self._home, self._folder, self._log)

    def _give_back(self, worker: Worker) -> None:
        self._busy.remove(worker)
        if worker in self._outdated or len(self._idle) >= _MOST_IDLE:
            self._outdated.discard(worker)
            worker.kill()
        elif worker.usable:
            self._idle.append(worker)

    def _begin(self, hook: Hook, event: Event) -> asyncio.Future[Verdict]:
        worker = self._take()
        self._busy.add(worker)
        run = worker.call(hook, event, self.resources)
        run.add_done_callback(lambda _: self._give_back(worker))
        return run

    async def run_one(self, hook: Hook, event: Event, insist: bool = False) -> Verdict:
        """With `insist` it waits for as long as there is no room for a worker."""
        turnstile, pause = self._turnstiles.setdefault(hook.name, _Turnstile(self._patience)), 1
        while True:
            try:
                verdict = await turnstile.enter(lambda: self._begin(hook, event))
                break
            except OSError as error:
                self._log(ERROR, "Hook", hook.name, f"cannot start a worker: {error}")
                if not insist:
                    return failure(hook.name)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        if hook.settings["debug"] == "true":
            edited = sorted({key for edits in verdict.edits.values() for texts in edits.values() for key in texts})
            outcome = f"rejected ({verdict.refusal})" if verdict.refusal else "accepted"
            self._log(ADMIN, "Hook", hook.name, f"{event.name} {outcome}, having set {', '.join(edited) or 'nothing'}")
        return verdict

    async def run(self, event: Event, insist: bool = False) -> Verdict:
        """Each hook sees the edits so far. The first that rejects is the last to run."""
        total = Verdict()
        for hook in self.by_event.get(event.name, ()):
            if total.edits or total.program:
                event = replace(event, objects=merged(event.objects, total.edits))
                event.program = total.program or event.program
            total = total.followed_by(await self.run_one(hook, event, insist))
            if total.refusal:
                break
        return total

    def repeat(self, event: str, round_of: Callable[[Hook], Awaitable[None]], *, at_once: bool) -> None:
        """Call this after `configure`. A hook keeps its rhythm for as long as its freq stays."""
        wanted = {hook.name: hook.freq for hook in self.by_event.get(event, ())}
        for name, (freq, task) in list(self._rounds.items()):
            if wanted.get(name) != freq:
                task.cancel()
                del self._rounds[name]
        for name in wanted.keys() - self._rounds.keys():
            self._rounds[name] = wanted[name], asyncio.create_task(self._keep_time(name, round_of, at_once))

    async def _keep_time(self, name: str, round_of: Callable[[Hook], Awaitable[None]], at_once: bool) -> None:
        await asyncio.sleep(0 if at_once else self._hooks[name].freq)
        while True:
            try:
                await round_of(self._hooks[name])
            except Exception:
                logging.getLogger("hooks").exception("The outcome of the hook %s could not be taken", name)
            await asyncio.sleep(self._hooks[name].freq)
