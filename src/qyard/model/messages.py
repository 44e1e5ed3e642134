"""What the server and a MoM say to each other. A run is named by its job's id and its run number.

A session begins with the MoM's Hello, followed by the latest Started, Exiting or Ended of each run that it listed.
The server answers Welcome, then repeats every order that still applies. So each message is safe to repeat.
"""

from typing import Annotated

from msgspec import Meta, Struct

from qyard.model.hook import Hook, Texts
from qyard.model.resources import Resource
from qyard.model.values import Amount

# Exit statuses that the MoM gives, beside the script's own and 256 plus a fatal signal.
FAILED_BEFORE_FILES = -1
FAILED_AFTER_FILES = -2
RETRY = -3  # it could not start this time: the job is requeued
LOST = -4  # its processes are gone and nobody saw how they ended: requeued if it is rerunnable
RERUN = -11
HOOK_REFUSED = -17
HOOK_RERUN = -18  # the job is requeued
HOOK_DELETE = -19
NODE_FAILED = -20
OVER_VMEM = -26
OVER_MEM = -27
OVER_CPUT = -28
OVER_WALLTIME = -29


class Message(Struct, tag=True, omit_defaults=True, gc=False):
    pass


class AboutRun(Message):
    job: str
    run: int


class ChunkOnHost(Struct, gc=False):
    host: str
    # What it takes from each vnode. Sizes are bytes.
    vnodes: dict[str, dict[str, Amount]]
    mpiprocs: int
    ompthreads: int


class Launch(AboutRun):
    name: str
    queue: str
    user: str
    group: str
    # HOST:PATH, with the array index filled in. A path that ends in / is a directory.
    output: str
    error: str
    script: bytes
    # Variable_List, as text.
    variables: str
    # Resource_List, and the job's other attributes that are set, such as Join_Path, executable or umask.
    resources: dict[str, str]
    attrs: dict[str, str]
    chunks: list[ChunkOnHost]
    exec_vnode: str
    kill_delay: int
    index: int | None = None
    array_id: str = ""
    exclusive: bool = False
    # For a job on several hosts: its node file, deflated as each of them gets it, and this MoM's place among the
    # job's. A sister, whose place is not 0, gets no script and only its own chunks. It is Started once it has joined,
    # and stays so until a Kill.
    nodes: bytes = b""
    sister: int = 0
    # More of its attributes, if there are hooks to read them.
    for_hooks: Texts = {}
    # In place of a long script: the digests of its pieces, which come just before.
    pieces: list[str] = []


class Piece(Message):
    """Of the script of the next Launch that has `pieces`. They count from 0, and Done answers each."""

    number: int
    data: bytes
    ticket: int


class Welcome(Message):
    server: str


class Privacy(Message):
    """Whether users are kept from seeing each other's jobs. It follows Welcome, and any change."""

    private: bool


class HookSet(Message):
    """Every hook that a MoM runs, and the site's resources. It follows Welcome, and any change to them."""

    hooks: list[Hook]
    resources: list[Resource]


class Kill(AboutRun):
    """TERM, then KILL after `delay` seconds. The run then ends as usual."""

    delay: int
    rerun: bool = False


class Discard(AboutRun):
    """The server has committed this run's end, or no longer wants it: kill what is left and forget it."""


class Amend(AboutRun):
    """The job's Resource_List has changed."""

    resources: dict[str, str]


class NodeFile(AboutRun):
    """Some of the job's hosts have been released."""

    nodes: bytes


class Packet(AboutRun):
    """A piece of a stream, in either direction (keeper/duplex.py). Done answers one that has a ticket."""

    stream: str
    kind: str
    number: int = 0
    seen: int = 0
    data: bytes = b""
    ticket: int = 0


_Byte = Annotated[int, Meta(ge=0, le=255)]
_Short = Annotated[int, Meta(ge=0, le=65535)]


class Opening(Struct):
    """What a stream is for: a task to start, a process to adopt, or an interactive job's terminal."""

    command: list[str] = []
    environment: dict[str, str] = {}
    directory: str = ""
    pid: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    # Rows and columns, if there is a terminal, and its control characters.
    size: tuple[_Short, _Short] | None = None
    keys: list[_Byte] = []


class Signal(AboutRun):
    """Answered by Done, as are Pause and Tell. A ticket of 0 needs no answer."""

    signal: int
    ticket: int = 0


class Pause(AboutRun):
    """Suspend the run, or resume it."""

    paused: bool
    ticket: int = 0


class Tell(AboutRun):
    """Add a line to the job's output, its error or both."""

    text: str
    output: bool
    error: bool
    ticket: int = 0


class Stop(Message):
    """End the MoM, leaving its jobs running."""


class Inventory(Message):
    """Every vnode of this MoM, its own first, with attribute texts such as `resources_available.ncpus` or `sharing`.

    `resources` gives the type and flags of those that the MoM found itself, for the server to define if need be.
    """

    vnodes: dict[str, dict[str, str]]
    resources: dict[str, tuple[str, str]] = {}


class Hello(Message):
    host: str
    inventory: Inventory
    runs: list[tuple[str, int]]
    trouble: str = ""


class Fitness(Message):
    """Why no job can begin on this host, or nothing once one can again."""

    trouble: str


class Started(AboutRun):
    session: int
    jobdir: str
    used: dict[str, str] = {}


class Usage(AboutRun):
    """resources_used so far, as canonical text."""

    used: dict[str, str]


class Exiting(AboutRun):
    """The script has ended and the rest will take a while. A quick end goes straight to Ended."""


class Ended(AboutRun):
    """The run is over: its processes are gone, its files are in place and its nodes are free."""

    exit_status: int
    used: dict[str, str]
    session: int = 0
    jobdir: str = ""
    # Why it ended so, or where its output was kept, for the job's comment and the owner's mail.
    note: str = ""
    stagein_failed: bool = False
    stageout_ok: bool | None = None
    # It did not begin, and no other job would have.
    node_fault: bool = False


class HookEdits(Message):
    """What a MoM's hooks have set. An empty text unsets."""

    vnodes: dict[str, Texts] = {}
    # The types of resources that nobody has defined.
    types: dict[str, str] = {}
    # For the jobs in `jobs` and `fates`, the run that the hook saw.
    runs: dict[str, int] = {}
    jobs: dict[str, Texts] = {}
    fates: dict[str, str] = {}
    # The hook whose failure takes the MoM's vnodes offline, and whether they are to be brought back.
    failed: str = ""
    recovered: bool = False


class Done(Message):
    """The outcome of an order that had a ticket: 0, or a PBS error number and its cause."""

    ticket: int
    code: int = 0
    hint: str = ""


RunOrder = Launch | Kill | Discard | Amend | Signal | Pause | Tell | NodeFile | Packet
Order = Welcome | Privacy | HookSet | Piece | RunOrder | Stop
Report = Hello | Fitness | HookEdits | Inventory | Started | Usage | Exiting | Ended | Packet | Done
