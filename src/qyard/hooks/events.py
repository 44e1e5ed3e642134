"""What a daemon and its workers say to each other. Objects travel as attribute text, and so do a hook's edits."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from qyard.client.fields import flatten
from qyard.model.codec import encode
from qyard.model.hook import Hook, Texts
from qyard.model.resources import Resource

# By the member of pbs.event() that holds them, such as `job` or `vnode_list`, and then by name.
Objects = dict[str, dict[str, Texts]]
HEADER = 4


class Program(Struct):
    """What execjob_launch may change."""

    path: str
    arguments: list[str]
    environment: dict[str, str]


class Event(Struct, omit_defaults=True):
    name: str
    requestor: str = ""
    host: str = ""
    objects: Objects = {}
    source_queue: str = ""
    program: Program | None = None
    # The job's open standard output and error.
    streams: list[str] = []


class Call(Struct, omit_defaults=True):
    """The hook and the site's resources come only if the worker does not have them yet."""

    name: str
    event: Event
    hook: Hook | None = None
    resources: list[Resource] | None = None


class Line(Struct, tag=True):
    """For the daemon's log. It is sent at once, so that it is not lost with a hook that then hangs."""

    level: int
    job: str
    text: str


class Verdict(Struct, tag=True, omit_defaults=True):
    """The outcome of one hook, or of all of an event's."""

    # Why it was rejected, as the requestor is told.
    refusal: str = ""
    # The name of the hook that raised, died or ran out of time. That rejects too.
    failed: str = ""
    edits: Objects = {}
    # RERUN or DELETE, by job.
    fates: dict[str, str] = {}
    program: Program | None = None
    # The types of the resources that it set and that nobody has defined.
    types: dict[str, str] = {}
    reboot: str = ""
    # The worker is not as it was before, and must go.
    spoiled: bool = False

    def edits_of(self, member: str) -> Texts:
        """For a member that is one object."""
        return next(iter(self.edits.get(member, {}).values()), {})

    def followed_by(self, later: "Verdict") -> "Verdict":
        return replace(
            later,
            edits=merged(self.edits, later.edits),
            fates=self.fates | later.fates,
            program=later.program or self.program,
            types=self.types | later.types,
            reboot=later.reboot or self.reboot,
        )


def failure(hook: str, how: str = "encountered an exception") -> Verdict:
    return Verdict(f"request rejected as filter hook '{hook}' {how}. Please inform Admin", failed=hook)


def merged(objects: Objects, edits: Objects) -> Objects:
    result = objects.copy()
    for member, edited in edits.items():
        before = result.get(member, {})
        result[member] = before | {name: before.get(name, {}) | texts for name, texts in edited.items()}
    return result


def texts_of(fields: Iterable[str]) -> Texts:
    """From one object's status fields."""
    return {name: text for field in fields for _, name, text in flatten(field)}


def framed(message: Struct) -> bytes:
    body = encode(message)
    return len(body).to_bytes(HEADER) + body
