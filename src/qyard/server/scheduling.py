"""Drives the scheduler: reads its files, runs its passes in slices, and has the rules carry out what it proposes."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from threading import Thread
from typing import Literal

from qyard import home as paths
from qyard.home import Home
from qyard.model.effects import ERROR
from qyard.model.proposals import Proposal, Start
from qyard.model.state import News, State
from qyard.rules import proposals
from qyard.sched import config
from qyard.sched.placing.search import FEW_VNODES
from qyard.sched.scheduler import Scheduler
from qyard.server.policy_files import read_files
from qyard.server.turns import OVERRUN_SECONDS, Credit, Slice

# After a start, nothing is decided until the MoMs are back or this long has passed.
_SETTLE_SECONDS = 3.0
_FAULT_PAUSE = 5.0
_MOST_HELD_SECONDS = 10.0
# Steps that overrun, such as the search for a huge job, may take so long on end, and then this part of the time.
_MOST_OVERRUN_SECONDS, _OVERRUN_PART = 3.0, 1 / 4
_IMPORT_PAUSE = 0.005
# In a burst of changes to vnodes, how long a pass waits for the next change, and how long in all.
_BURST_GAP, _BURST_SECONDS = 0.05, 1.0
# numpy is used for no linear algebra, and idle threads cost memory and time to start.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
_log = logging.getLogger("scheduler")


class Scheduling:
    def __init__(self, state: State, home: Home) -> None:
        self._state = state
        self._folder = home.path(paths.SCHED_PRIV)
        self.complaints: list[str] = []
        self.policy = self._read_policy()
        self.scheduler = Scheduler(state, self.policy)
        self._pass: Iterator[Proposal | None] | None = None
        self._settling = True
        self._not_before = time.monotonic() + _SETTLE_SECONDS
        # While requests that span several turns are under way, the scheduler would see them half done.
        self.holds = 0
        self._hold_credit = Credit(_MOST_HELD_SECONDS, 1 / 5)
        self._overrun_credit = Credit(_MOST_OVERRUN_SECONDS, _OVERRUN_PART)
        self._vnode_count = len(state.vnodes)
        self._numpy = Thread(target=import_module, args=["qyard.sched.placing.index"])
        self._last_change = self._burst_began = self._quiet_until = 0.0
        # Takes over a start that runjob hooks must see first. It holds the pass until it has settled or deferred it.
        self.vet: Callable[[Start], None]

    @property
    def busy(self) -> bool:
        """Whether a pass is under way or due, even if it has to wait."""
        return self._pass is not None or self.scheduler.due()

    def _read_policy(self) -> config.Policy:
        if not os.path.exists(main := os.path.join(self._folder, config.FILES[0])):
            with open(main, "w") as file:
                file.write(config.DEFAULT_CONFIG)
        policy, self.complaints = config.read_policy(read_files(self._folder), self._state.catalog)
        for complaint in self.complaints:
            self._state.log(ERROR, "Sched", "config", complaint)
        return policy

    def reread(self) -> None:
        self.policy, self._pass = self._read_policy(), None
        self.scheduler.configure(self.policy)

    def vnodes_changed(self) -> None:
        """A pass lays out all vnodes anew, which after each MoM or each line of a dump would take quadratic time."""
        now = time.monotonic()
        if now - self._last_change > _BURST_SECONDS / 2 or now - self._burst_began > _BURST_SECONDS:
            self._burst_began, self._quiet_until = now, 0.0
        else:
            self._quiet_until = now + _BURST_GAP
        self._last_change = now

    def may_hold(self, seconds: float) -> bool:
        """Requests may hold the scheduler up for some seconds on end, and in the long run for a fifth of the time."""
        return self._hold_credit.spend(seconds) < 0

    def _rest(self) -> float:
        """The seconds until it may work. A pass that has begun does not wait for a burst to end."""
        return max(self._not_before, 0.0 if self._pass else self._quiet_until) - time.monotonic()

    def work(self) -> None:
        """Begin or go on with a pass, for one slice of time."""
        if self._allowed() and self.busy:
            began = time.thread_time()
            self._work()
            if (took := time.thread_time() - began) > OVERRUN_SECONDS:
                self._not_before = max(self._not_before, time.monotonic() + self._overrun_credit.spend(took))

    def _work(self) -> None:
        state, allowed = self._state, Slice(self._state)
        while (proposal := self._next()) is not False:
            if "runjob" in state.hooked and type(proposal) is Start:
                self.vet(proposal)
                return
            if proposal:
                proposals.carry_out(state, proposal)
            if allowed.spent:
                return

    def _allowed(self) -> bool:
        if self._settling and self._state.moms and all(mom.connected for mom in self._state.moms.values()):
            self._settling, self._not_before = False, 0.0
        if not self._state.server.flag("scheduling"):
            self._forget_finished()
            return False
        if self._vnode_count != len(self._state.vnodes):
            self._vnode_count = len(self._state.vnodes)
            self.vnodes_changed()
        if self._vnode_count > FEW_VNODES:
            self._load_numpy()
        return not self.holds and self._rest() <= 0

    def _load_numpy(self) -> None:
        """In the pass that first needs it, the import would keep every client waiting."""
        if self._numpy.ident is None:
            self._numpy.start()
        if self._numpy.is_alive():
            self._not_before = max(self._not_before, time.monotonic() + _IMPORT_PAUSE)

    def _forget_finished(self) -> None:
        """With scheduling off, news of jobs that are long gone must not pile up."""
        if len(self._state.news.jobs) > 2 * len(self._state.jobs) + 10_000:
            self._start_afresh()

    def _next(self) -> Proposal | Literal[False] | None:
        """False once there is no pass to go on with. A fault in the scheduler must not take the server with it."""
        try:
            if self._pass is None and self.scheduler.due():
                self._settling, self._pass = False, self.scheduler.run()
            if self._pass is not None:
                return next(self._pass)
        except StopIteration:
            self._pass = None
        except Exception:
            _log.exception("The pass failed, and scheduling rests for %s seconds", _FAULT_PAUSE)
            self._start_afresh()
            self._not_before = time.monotonic() + _FAULT_PAUSE
        return False

    def _start_afresh(self) -> None:
        state = self._state
        state.news = News(dict(state.jobs), set(state.vnodes), set(state.reservations), policy=True)
        self.scheduler, self._pass = Scheduler(state, self.policy), None

    def wake_at(self) -> float | None:
        """When `work` next has something to do, if nothing else happens."""
        now = self._state.now
        if self.holds or not self._state.server.flag("scheduling"):
            return None
        if (rest := self._rest()) > 0:
            return now + rest
        return now if self.busy else self.scheduler.wake_at()
