"""The server's turn: what has changed is committed, and only then do replies, orders and records leave."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from qyard import home as paths
from qyard.daemon.logbook import Logbook
from qyard.home import Home
from qyard.model.effects import Account, Decided, Effect, HooksChanged, JobOver, Log, Mail, Over, Presence, Send
from qyard.rules import clock
from qyard.server.accounting_log import AccountingLog
from qyard.server.dynamic_resources import DynamicResources
from qyard.server.feed import Feed
from qyard.server.hooks import Hooks
from qyard.server.moms import Moms
from qyard.server.outbox import Outbox
from qyard.server.scheduling import Scheduling
from qyard.server.turns import LIGHT_ROUNDS, SLICE_SECONDS, Slice
from qyard.server.watch import Watch
from qyard.store.store import Store

# The wall clock may be stepped, so no sleep is longer than this.
_LONGEST_SLEEP = 5.0
_ACCOUNTING_SYNC_SECONDS = 1.0
_PURGE_SECONDS = 120.0
_log = logging.getLogger("server")


class Server:
    def __init__(self, home: Home, store: Store, logbook: Logbook) -> None:
        self.home = home
        self.store = store
        self.state = store.state
        self.moms = Moms(self.state, self.begin_turn, self.start_task)
        self.scheduling = Scheduling(self.state, home)
        self.hooks = Hooks(self)
        self.job_ends: Watch[JobOver] = Watch()
        self.decisions: Watch[Decided] = Watch()
        self.feed = Feed(self.state)
        self._logbook = logbook
        self._accounting = AccountingLog(home.path(paths.ACCOUNTING), store.database)
        self._outbox = Outbox(store, self.hooks)
        self._dynamic_resources = DynamicResources(self.state, self.scheduling, self.begin_turn)
        self._loop = asyncio.get_running_loop()
        self._after_commit: list[Callable[[], None]] = []
        # It goes up whenever everybody may have another slice.
        self.slice_number = 0
        self._turn_began = 0.0
        self._resumed = asyncio.Event()
        self._in_turn = self._paused = False
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = 0.0
        self._tasks: set[asyncio.Task[None]] = set()
        self.asked_to_stop = self.timers_held = False
        # Its result is whether the stop was asked for.
        self.ended: asyncio.Future[bool] = self._loop.create_future()
        store.commit()

    async def run(self) -> bool:
        """Serve until told to stop, which gives True, or until the state in memory can no longer be trusted."""
        for chore in (self._sync_accounting(), self._purge_history(), self._dynamic_resources.keep_measuring()):
            self.start_task(chore)
        self.hooks.configure()
        self.begin_turn()
        asked = await self.ended
        for task in self._tasks:
            task.cancel()
        self.moms.close()
        self.hooks.close()
        if asked:
            self.store.commit(self._accounting.sync())
        await self._outbox.close(gently=asked)
        if asked and (sent := self._outbox.sweep()):
            self.store.database.commit(sent)
        self._accounting.close()
        return asked

    def start_task(self, work: Coroutine[Any, Any, None]) -> None:
        """It ends with this server."""
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            _log.error("A chore failed", exc_info=error)
            self.fail()

    def stop(self) -> None:
        self.asked_to_stop = True
        self.begin_turn()

    def fail(self) -> None:
        if not self.ended.done():
            _log.error("Recovering from the store")
            self.ended.set_result(False)

    def reread(self) -> None:
        self.begin_turn()
        self._logbook.reopen()
        self.scheduling.reread()

    def begin_turn(self) -> None:
        """Call this before reading or changing the state, and again after each await."""
        self.state.now = time.time()
        if not self._in_turn:
            self._in_turn, self._turn_began = True, time.monotonic()
            self._loop.call_soon(self._end_turn)

    def after_commit(self, action: Callable[[], None]) -> None:
        """It is never called if the commit fails."""
        self._after_commit.append(action)
        if not self._in_turn:
            self.begin_turn()

    def _end_turn(self) -> None:
        if self.ended.done():
            return
        try:
            self._work()
            self._in_turn = False
            self._commit()
            if not self._paused:
                self._plan_next_turn()
        except Exception:
            _log.exception("This turn's changes may not have been stored")
            self.fail()
            return
        if self.asked_to_stop:
            self.ended.set_result(True)

    def _work(self) -> None:
        if self.moms.busy and not self._paused:
            self.moms.work()
        if clock.is_due(self.state) and not self.timers_held:
            self._fire_timers()
        if not (self.asked_to_stop or self._paused or self.moms.busy):
            self._dynamic_resources.before_pass()
            self.scheduling.work()

    def _fire_timers(self) -> None:
        allowed = Slice(self.state)
        while clock.is_due(self.state) and not allowed.spent:
            clock.fire_next(self.state)

    def _commit(self) -> None:
        state = self.state
        effects, state.effects = state.effects, []
        actions, self._after_commit = self._after_commit, []
        records = []
        for effect in effects:
            if type(effect) is Account:
                records.append(effect)
            elif type(effect) is Mail or type(effect) is Over:
                self._outbox.stage(effect)
        saved = state.unsaved
        self.store.commit(self._accounting.stage(records, state.now) if records else None)
        self.feed.committed(saved)
        if records:
            self._accounting.write()
        lines = []
        for effect in effects:
            if type(effect) is Log:
                lines.append(effect)
            elif type(effect) is not Account:
                self._carry_out(effect)
        self.moms.flush()
        self._outbox.send()
        for action in actions:
            action()
        if lines:
            self._write_log(lines)

    def _write_log(self, lines: list[Log]) -> None:
        """Last, while the clients are busy with their replies."""
        logbook, settings = self._logbook, self.state.server
        logbook.events = settings.number("log_events") or 0
        logbook.restrict(not settings.flag("query_other_jobs"))
        for line in lines:
            logbook.write(line.event, line.kind, line.name, line.text)
        logbook.flush()

    def _carry_out(self, effect: Effect) -> None:
        if type(effect) is Send:
            self.moms.send(effect.mom, effect.order)
        elif type(effect) is JobOver:
            self.job_ends.tell(effect.job.id, effect)
        elif type(effect) is Decided:
            self.decisions.tell(effect.reservation, effect)
        elif type(effect) is HooksChanged:
            self.hooks.configure()
        elif type(effect) is Presence:
            self.feed.mom_changed(effect.mom)

    def _plan_next_turn(self) -> None:
        if (ended := time.monotonic()) - self._turn_began > SLICE_SECONDS:
            self._resumed.clear()
            self._pause(LIGHT_ROUNDS, ended + SLICE_SECONDS)
        else:
            self.slice_number += 1
            self._set_alarm()

    def _pause(self, rounds: int, until: float) -> None:
        """After a long turn, all sliced work waits while new requests are answered."""
        self._paused = rounds > 0 and time.monotonic() < until
        if self._paused:
            self._loop.call_soon(self._pause, rounds - 1, until)
        else:
            self.slice_number += 1
            self._resumed.set()
            self.begin_turn()

    def _set_alarm(self) -> None:
        now = self.state.now
        timer = None if self.timers_held else clock.next_time(self.state)
        times = [when for when in (timer, self.scheduling.wake_at()) if when is not None]
        if (when := min(times, default=now + _LONGEST_SLEEP)) <= now or self.moms.busy:
            self.begin_turn()
        elif self._alarm is None or when < self._alarm_at:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at = min(when, now + _LONGEST_SLEEP)
            self._alarm = self._loop.call_later(self._alarm_at - now + 0.001, self._wake)

    def _wake(self) -> None:
        self._alarm = None
        self.begin_turn()

    async def committed(self) -> None:
        """Let the present turn end."""
        done = self._loop.create_future()
        self.after_commit(lambda: None if done.done() else done.set_result(None))
        await done

    async def next_slice(self) -> None:
        """Let the present turn end, and any pause after it."""
        await self.committed()
        if self._paused:
            await self._resumed.wait()

    async def _between_turns(self, seconds: float) -> None:
        """Sleep, then return at a moment when nothing is uncommitted."""
        await asyncio.sleep(seconds)
        while self.state.effects or self.state.unsaved.jobs or self.state.unsaved.records:
            await self.committed()

    async def _sync_accounting(self) -> None:
        while True:
            await self._between_turns(_ACCOUNTING_SYNC_SECONDS)
            try:
                self.store.commit(self._accounting.sync() + self._outbox.sweep())
            except OSError as error:
                _log.error("The accounting log could not be synced: %s", error)
            if self._outbox.resume():
                self.begin_turn()

    async def _purge_history(self) -> None:
        more = False
        while True:
            kept = self.state.server.seconds("job_history_duration") or 0
            await self._between_turns(0.01 if more else min(_PURGE_SECONDS, max(kept, 1)))
            self.state.now = time.time()
            more = self.store.purge()
