"""Everything that the server knows. Only the rules change it; the scheduler reads it."""

import heapq
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from qyard.model.ask import Asks
from qyard.model.effects import Effect, Log
from qyard.model.hook import Hook
from qyard.model.job import Job
from qyard.model.limits import Entity
from qyard.model.queue import Queue
from qyard.model.records import Receipt
from qyard.model.reservation import Reservation
from qyard.model.resources import Catalog
from qyard.model.settings import Settings
from qyard.model.values import Amount
from qyard.model.vnode import Mom, Vnode

T = TypeVar("T")
_MEMO_SIZE = 4096


class Archive(Protocol):
    """What is kept in the store and not in memory. It shows changes that are not yet committed too."""

    def job(self, number: int, index: int | None = None) -> Job | None:
        """A job or subjob that is over."""

    def jobs(self, owners: list[str] | None = None, first: int = 0) -> Iterator[Job]:
        """The jobs and arrays that are over, in the order of their numbers, from the number `first`."""

    def forget(self, number: int) -> None:
        """Drop a finished job, with its subjobs."""

    def keep(self, text: bytes) -> str:
        """Store a script or an environment, and return its digest."""

    def take_added(self) -> int:
        """The bytes of the texts that were new to the store, since this was last asked."""

    def text(self, digest: str) -> bytes: ...


class Directory(Protocol):
    """The machine's accounts."""

    def group_of(self, user: str) -> str | None:
        """The user's primary group, or None if there is no such user."""

    def groups_of(self, user: str) -> list[str]: ...


@dataclass(slots=True)
class News:
    """What has changed since the scheduler last looked. It takes the news by putting a new News in its place."""

    # Jobs that came, went or changed in any way, with those that are now over.
    jobs: dict[str, Job] = field(default_factory=dict)
    # Vnodes that came or went, or whose settings or usability changed. A job's start or end is not listed here.
    vnodes: set[str] = field(default_factory=set)
    reservations: set[str] = field(default_factory=set)
    # The server's, the scheduler's or a queue's settings, a resource's definition, or fairshare usage set by hand.
    policy: bool = False

    def __bool__(self) -> bool:
        return bool(self.jobs or self.vnodes or self.reservations or self.policy)


@dataclass(slots=True)
class Unsaved:
    """What has changed since the last commit."""

    jobs: dict[str, Job] = field(default_factory=dict)
    # Other records by kind and name. None stands for one that is gone.
    records: dict[tuple[str, str], object | None] = field(default_factory=dict)


class State:
    def __init__(self, name: str, archive: Archive, directory: Directory, now: float) -> None:
        self.name = name
        self.archive = archive
        self.directory = directory
        # Whoever drives the rules sets the time.
        self.now = now

        self.catalog = Catalog()
        self.asks = Asks(self.catalog)
        self.server = Settings({}, {})
        self.sched = Settings({}, {})
        self.queues: dict[str, Queue] = {}
        self.moms: dict[str, Mom] = {}
        self.vnodes: dict[str, Vnode] = {}
        self.reservations: dict[str, Reservation] = {}
        self.hooks: dict[str, Hook] = {}
        # The hooks that each event runs, in order. An event that runs none is not here.
        self.hooked: dict[str, list[Hook]] = {}
        # Live jobs, arrays and subjobs.
        self.jobs: dict[str, Job] = {}
        self.next_number = 0
        # The numbers below this may have been promised, so a restart begins above them.
        self.set_aside = 0
        self.fairshare: dict[str, float] = {}
        self.fairshare_decayed = 0.0
        self.token_keys: dict[str, str] = {}
        # Oldest first, by caller and key.
        self.receipts: OrderedDict[str, Receipt] = OrderedDict()

        # Dependencies, from both ends: {job: {(the other job, the kind as the waiting job names it)}}.
        self.waits_for: dict[str, dict[tuple[str, str], None]] = {}
        self.awaited_by: dict[str, dict[tuple[str, str], None]] = {}

        # What follows from the above.
        self.counts: Counter[str] = Counter()
        # Each owner's live jobs, and the jobs that count as more than one there.
        self.footprints: Counter[str] = Counter()
        self.large_jobs: dict[str, int] = {}
        # The bytes of scripts and environments that each user has added to the store, and on which day.
        self.stored_today: Counter[str] = Counter()
        self.today = 0
        self.assigned: dict[str, Amount] = {}
        self.hosts: dict[str, dict[str, None]] = {}
        self.host_slots: dict[str, set[int]] = {}
        # Vnodes that have lost capacity, until they are known to hold all their reservations.
        self.shrunk: set[str] = set()
        self.subjobs: dict[str, dict[str, None]] = {}
        self.runone_groups: dict[int, dict[str, None]] = {}
        self.runone_winners: dict[int, str] = {}
        self.next_runone = 0
        # Recent submissions, oldest first: {(owner, key): (job id, when)}.
        self.keys: OrderedDict[tuple[str, str], tuple[str, int]] = OrderedDict()
        # Numbers that were promised before a restart, for submissions that are on their way: {(owner, key): number}.
        self.promised: dict[tuple[str, str], int] = {}
        # Results that hold until the policy next changes, by whatever their maker needs to tell them apart.
        self.memo: dict[Hashable, Any] = {}
        # For the max_queued limits: {(queue or "", entity, whether only queued jobs count): {resource or "": sum}}.
        self.backlog: dict[tuple[str, Entity, bool], dict[str, Amount]] | None = None
        # By when each interactive job's qsub must be there, or infinity while it is.
        self.terminals: dict[str, float] = {}
        # A heap of (when, kind, name). An entry only prompts a look, so one that is outdated does no harm.
        self.timers: list[tuple[float, str, str]] = []
        self.timers_set: set[tuple[float, str, str]] = set()

        self.news = News()
        self.unsaved = Unsaved()
        self.effects: list[Effect] = []

    def touch(self, job: Job) -> None:
        """Note that a job has changed."""
        self.unsaved.jobs[job.id] = self.news.jobs[job.id] = job

    def save(self, kind: str, name: str, record: object | None) -> None:
        self.unsaved.records[kind, name] = record

    def policy_changed(self) -> None:
        self.news.policy = True
        self.memo.clear()

    def remember(self, key: Hashable, result: T) -> T:
        if len(self.memo) >= _MEMO_SIZE:
            self.memo.clear()
        self.memo[key] = result
        return result

    def log(self, event: int, kind: str, name: str, text: str) -> None:
        self.effects.append(Log(event, kind, name, text))

    def wake_at(self, when: float, kind: str, name: str = "") -> None:
        if (timer := (when, kind, name)) not in self.timers_set:
            self.timers_set.add(timer)
            heapq.heappush(self.timers, timer)

    def jobs_of(self, ids: Iterable[str]) -> list[Job]:
        return [self.jobs[job_id] for job_id in ids]
