"""Jobs, arrays and subjobs."""

from msgspec import Struct

from qyard.model import limits
from qyard.model.ask import Ask
from qyard.model.indices import Indices
from qyard.model.messages import Ended
from qyard.model.placement import Placement
from qyard.model.shared import Shared

DEFAULT_PROJECT = "_pbs_project_default"

QUEUED, HELD, WAITING = "Q", "H", "W"
RUNNING, SUSPENDED, EXITING = "R", "S", "E"
BEGUN = "B"  # an array of which a subjob has started
EXPIRED = "X"  # a subjob that has ended, while its array has not
FINISHED = "F"

# Why a run is being ended.
DELETE, RERUN = "delete", "rerun"

PENDING = frozenset({QUEUED, HELD, WAITING})
ON_NODES = frozenset({RUNNING, SUSPENDED, EXITING})
OVER = frozenset({EXPIRED, FINISHED})


class Whole(Struct, gc=False):
    """What a run had before some of its hosts were released. `ask` holds only the texts that have changed."""

    ask: dict[str, str]
    placement: Placement
    slots: list[tuple[str, int]]
    exec_vnode: str


class Crew(Struct, gc=False, omit_defaults=True):
    """The MoMs of a run on several hosts."""

    # Those other than the primary whose parts have not ended, and of them those that have yet to join.
    sisters: dict[str, None]
    joining: dict[str, None]
    # Whether the primary has been sent the script.
    launched: bool = False
    # Released, but still in the placement.
    leaving: dict[str, None] = {}
    whole: Whole | None = None
    # Each MoM's last resources_used.
    used: dict[str, dict[str, str]] = {}
    # The exit status and the note for what went wrong on a sister.
    verdict: tuple[int, str] | None = None
    # The primary's end, which waits for the sisters'.
    result: Ended | None = None


class Run(Struct, gc=False, omit_defaults=True):
    """One attempt at running a job. A job in a state of ON_NODES has one, and a job that is OVER keeps its last."""

    started: int
    placement: Placement
    mom: str
    exec_vnode: str
    # For each chunk: its host, and its number among the chunks on that host.
    slots: list[tuple[str, int]]
    # The vnodes that nothing else may use meanwhile. With exclhost these include vnodes outside the placement.
    exclusive: tuple[str, ...] = ()
    session: int | None = None
    jobdir: str = ""
    used: dict[str, str] = {}
    # DELETE or RERUN once the MoM has been told to end it.
    ending: str = ""
    # While suspended: when, for whom ("" if by hand), and which resources are still held.
    suspended: int = 0
    preempted_by: str = ""
    kept: tuple[str, ...] = ()
    wants_resume: bool = False
    # Seconds spent suspended, which do not count as walltime.
    paused: int = 0
    crew: Crew | None = None


class Array(Struct, gc=False, omit_defaults=True):
    """An array's progress. An index is `waiting`, or is a live subjob, or has ended."""

    submitted: Indices
    waiting: Indices
    size: int
    running: int = 0
    exiting: int = 0
    ended: int = 0
    started: int = 0
    failed: bool = False
    deleted: bool = False

    @property
    def queued(self) -> int:
        return self.size - self.running - self.exiting - self.ended


class Job(Struct, gc=False, omit_defaults=True, kw_only=True):
    id: str
    number: int
    # A subjob's index. A subjob exists only from its first start: the scheduler starts the array, not the subjob.
    index: int | None = None
    name: str
    owner: str
    host: str
    # The account and group that it runs under.
    user: str
    group: str
    queue: str
    state: str = QUEUED
    ask: Ask
    # Canonical texts of the attributes that have no field here, such as Priority, project and Rerunable.
    attrs: Shared
    # The Resource_List as the user gave it, without defaults, so that another queue's can be applied.
    given: Shared
    # Digests of texts in the store.
    script: str = ""
    environment: str = ""
    output: str = ""
    error: str = ""
    # Holds that people placed, of u, o and s. Dependencies add an s of their own that is not kept here.
    holds: str = ""
    not_before: int = 0
    # Its place in line: lower goes first.
    rank: int
    ctime: int
    qtime: int
    mtime: int
    etime: int = 0
    # Eligible time: the seconds so far, and since when more are being added (0 if none are).
    eligible: int = 0
    accruing_since: int = 0
    run: Run | None = None
    run_count: int = 0
    # Names the run to the MoM. Unlike run_count, nobody can set it back.
    run_number: int = 0
    exit_status: int | None = None
    ended: int = 0
    deleted: bool = False
    # qdel -x: it leaves no history when it ends.
    traceless: bool = False
    stageout_ok: bool | None = None
    # Set by an operator or by an event. Why a job waits is never stored: the scheduler words it when asked.
    comment: str = ""
    array: Array | None = None
    # How many more jobs must name it in a before* dependency.
    depend_on: int = 0
    runone: int | None = None
    # The client's own name for the submission, by which a retry finds it.
    key: str = ""

    @property
    def array_id(self) -> str:
        return f"{self.number}[].{self.id.partition('.')[2]}"

    def subjob_id(self, index: int) -> str:
        return f"{self.number}[{index}].{self.id.partition('.')[2]}"

    @property
    def project(self) -> str:
        return self.attrs.get("project", DEFAULT_PROJECT)

    @property
    def priority(self) -> int:
        return int(self.attrs.get("Priority", 0))

    @property
    def rerunnable(self) -> bool:
        return self.attrs.get("Rerunable") != "False"

    @property
    def interactive(self) -> bool:
        return self.attrs.get("interactive") == "True"

    @property
    def entities(self) -> tuple[limits.Entity, ...]:
        return limits.OVERALL, ("u", self.user), ("g", self.group), ("p", self.project)

    @property
    def wants_to_start(self) -> bool:
        """Whether only the scheduler stands between it and a start. For an array: of one more subjob."""
        if (array := self.array) is None:
            return self.state == QUEUED and self.index is None
        if self.state not in (QUEUED, BEGUN) or not array.waiting:
            return False
        return array.running + array.exiting < int(self.attrs.get("max_run_subjobs", array.size))

    def eligible_time(self, now: float) -> int:
        return self.eligible + (max(0, int(now) - self.accruing_since) if self.accruing_since else 0)
