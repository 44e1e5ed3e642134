"""Tells those who watch what each commit changed. It does nothing while nobody watches."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from qyard.model import bounds
from qyard.model.job import ON_NODES, Job
from qyard.model.request import Caller
from qyard.model.state import State, Unsaved
from qyard.rules import access

KINDS = ("job", "node", "queue", "resv", "server")
_KIND_OF_RECORD = {"vnode": "node", "queue": "queue", "reservation": "resv", "settings": "server", "resource": "server"}
# By kind and name. A job comes along, since one that is over is no longer in the state.
Changes = dict[tuple[str, str], Job | None]


class Watcher:
    """Keeps one entry for each object that has changed, however often. Past a limit it keeps only that it lost some."""

    def __init__(self, caller: Caller, kinds: set[str], numbers: set[int] | None = None) -> None:
        """With `numbers`, only those jobs count."""
        self.caller = caller
        self.kinds = kinds
        self._numbers = numbers
        self._pending: Changes | None = {}
        self._woken = asyncio.Event()

    def add(self, state: State, changes: Changes) -> None:
        if self._pending is None:
            return
        sees_all, numbers = access.sees_all_jobs(state, self.caller), self._numbers
        for key, job in changes.items():
            if key[0] in self.kinds and (
                job is None
                or ((sees_all or job.owner == self.caller.as_owner) and (numbers is None or job.number in numbers))
            ):
                self._pending[key] = job
        if self._pending:
            self._woken.set()
        if len(self._pending) > bounds.PENDING_CHANGES:
            self._pending = None

    async def wait(self) -> None:
        await self._woken.wait()

    def take(self) -> Changes | None:
        """None if some were lost."""
        self._woken.clear()
        pending, self._pending = self._pending, {}
        return pending


class Feed:
    def __init__(self, state: State) -> None:
        self._state = state
        self.watchers: set[Watcher] = set()
        # While nodes are watched: the vnodes of each job and reservation, since it forgets those that it leaves.
        self._placed: dict[str, list[str]] | None = None

    @contextmanager
    def watching(self, watcher: Watcher) -> Iterator[None]:
        if self._placed is None and "node" in watcher.kinds:
            running = (self._state.jobs[job_id] for mom in self._state.moms.values() for job_id in mom.jobs)
            self._placed = {job.id: _vnodes(job) for job in running}
            self._placed |= {name: _booked(self._state, name) for name in self._state.reservations}
        self.watchers.add(watcher)
        try:
            yield
        finally:
            self.watchers.remove(watcher)
            if not any("node" in other.kinds for other in self.watchers):
                self._placed = None

    def committed(self, saved: Unsaved) -> None:
        if not (self.watchers and (saved.jobs or saved.records)):
            return
        state = self._state
        changes: Changes = {}
        for job in saved.jobs.values():
            changes["job", job.id] = job
            if job.index is not None and (array := state.jobs.get(job.array_id)):
                changes["job", array.id] = array
            for name in self._moved(job):
                changes["node", name] = None
        for record, name in saved.records:
            if kind := _KIND_OF_RECORD.get(record):
                changes[kind, state.name if kind == "server" else name] = None
            if kind == "resv":
                for vnode in self._rebooked(name):
                    changes["node", vnode] = None
        self._tell(changes)

    def mom_changed(self, name: str) -> None:
        if self._placed is not None and (mom := self._state.moms.get(name)):
            self._tell({("node", vnode): None for vnode in mom.vnodes})

    def _moved(self, job: Job) -> list[str]:
        return [] if self._placed is None else self._swap(job.id, _vnodes(job))

    def _rebooked(self, name: str) -> list[str]:
        return [] if self._placed is None else self._swap(name, _booked(self._state, name))

    def _swap(self, holder: str, vnodes: list[str]) -> list[str]:
        """The vnodes that it had, and those that it has."""
        assert self._placed is not None
        before = self._placed.pop(holder, [])
        if vnodes:
            self._placed[holder] = vnodes
        return before + vnodes

    def _tell(self, changes: Changes) -> None:
        for watcher in self.watchers:
            watcher.add(self._state, changes)


def _vnodes(job: Job) -> list[str]:
    if job.run is None or job.state not in ON_NODES:
        return []
    return [*(share.vnode for chunk in job.run.placement for share in chunk), *job.run.exclusive]


def _booked(state: State, name: str) -> list[str]:
    reservation = state.reservations.get(name)
    return [share.vnode for chunk in reservation.current.placement for share in chunk] if reservation else []
