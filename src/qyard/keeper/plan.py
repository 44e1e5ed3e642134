"""What the MoM asks of a shepherd, and what it gets back."""

from typing import Literal, NotRequired, TypedDict


class Place(TypedDict):
    """A path, on this host if `host` is empty. A relative one starts at the owner's home."""

    host: str
    path: str


class Stream(Place):
    """Where standard output or error goes."""

    # Its name in a directory, in the spool and among undelivered files.
    name: str
    remove: bool


class Transfer(Place):
    """One item of stagein or stageout. `local` starts at the job's directory, and the place is the storage side."""

    local: str


class SiteScripts(TypedDict):
    prologue: str
    epilogue: str
    alarm: float
    environment: dict[str, str]
    # The epilogue's arguments that only the MoM knows.
    name: str
    limits: str
    queue: str
    account: str


class Plan(TypedDict):
    """All that is needed to finish a run, or to clear up after it. It is journalled."""

    job: str
    user: str
    group: str
    # Marks the job's processes, as PBS_JOBCOOKIE.
    cookie: str
    pbs_home: str
    script_file: str
    node_file: str
    tmpdir: str
    umask: int
    # Standard output first. A single stream takes both.
    streams: list[Stream]
    # Seconds, bytes or plain numbers, by resource name.
    limits: dict[str, int]
    kill_delay: int
    ncpus: int
    # How many CPUs of its own it should have, and which they are. None means every CPU.
    seats: int
    cpus: list[int] | None
    gpus: list[str]
    # The shortest and longest time between two reports of usage.
    reports: tuple[float, float]
    rerun: bool
    rerunnable: bool
    scp: str
    # Left out for the primary host of a batch job.
    role: NotRequired[Literal["interactive", "sister"]]
    # The minor numbers of the GPUs that are not its own.
    barred: NotRequired[list[int]]
    sandbox: NotRequired[str]
    stagein: NotRequired[list[Transfer]]
    stageout: NotRequired[list[Transfer]]
    site: NotRequired[SiteScripts]
    # If present, the job's session is made and held until the MoM has allocated this and says go.
    allocation: NotRequired[object]
    # The events for whose hooks the shepherd waits, and for those hooks the attributes of the job and of its vnodes.
    gates: NotRequired[list[str]]
    description: NotRequired[dict[str, str]]
    assigned: NotRequired[dict[str, dict[str, str]]]


class Payload(TypedDict):
    """What only the start needs. It is large and private, so it is not journalled."""

    # The script's bytes as Latin-1, or else a command.
    script: str
    command: list[str]
    shell: str
    environment: dict[str, str]
    nodes: str
    # Where the PBS commands are.
    commands: str


# Why a run ended, if not by the script's own doing.
Fate = Literal[
    "",
    "unstarted",
    "failed",
    "stagein",
    "retry",
    "rerun",
    "lost",
    "walltime",
    "cput",
    "mem",
    "vmem",
    "refused",
    "hook_rerun",
    "hook_delete",
]
# The Exit_status that PBS gives for each.
STATUSES: dict[Fate, int] = {
    "unstarted": -1,
    "stagein": -1,
    "failed": -2,
    "retry": -3,
    "lost": -4,
    "rerun": -11,
    "refused": -17,
    "hook_rerun": -18,
    "hook_delete": -19,
    "vmem": -26,
    "mem": -27,
    "cput": -28,
    "walltime": -29,
}


class Outcome(TypedDict):
    fate: Fate
    status: int
    note: str
    used: dict[str, str]
    session: int
    jobdir: str
    delivered: bool | None


def outcome_of(fate: Fate, note: str) -> Outcome:
    return {"fate": fate, "status": 0, "note": note, "used": {}, "session": 0, "jobdir": "", "delivered": None}


class Failure(Exception):
    """The run cannot go on. The text is for its owner."""

    def __init__(self, fate: Fate, note: str) -> None:
        super().__init__(note)
        self.fate: Fate = fate


def cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
