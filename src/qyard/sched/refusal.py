"""Why a job or reservation cannot have what it asks for, as data, and PBS's words for it."""

from enum import StrEnum, auto

from msgspec import Struct

from qyard.model import values
from qyard.model.limits import Entity
from qyard.model.resources import Resource
from qyard.model.values import Amount


class Cause(StrEnum):
    QUEUE_STOPPED = auto()
    RESERVATION_NOT_RUNNING = auto()
    DEDICATED = auto()
    PRIME_ONLY = auto()
    NON_PRIME_ONLY = auto()
    CROSSES_DEDICATED = auto()
    CROSSES_INTO_PRIME = auto()
    CROSSES_OUT_OF_PRIME = auto()
    NO_SHARES = auto()
    UNDER_THRESHOLD = auto()
    LIMIT = auto()
    # A resource of the server or a queue.
    POOL = auto()
    # A resource of the vnodes.
    RESOURCE = auto()
    VNODES = auto()
    PLACEMENT_SET = auto()
    # It would fit, but for a reservation or a top job's promise.
    CALENDAR = auto()
    STRICT_ORDER = auto()
    VETO = auto()


class Refusal(Struct, frozen=True, omit_defaults=True):
    cause: Cause
    # Nothing short of a change to the request or to the cluster will help.
    never: bool = False
    resource: str = ""
    # Amounts as text. `free` is empty where the resource is not used up, and all are where no one number tells.
    wanted: str = ""
    free: str = ""
    total: str = ""
    # Whose limit or pool it is: a queue's, or with "" the server's.
    queue: str = ""
    entity: Entity | None = None
    # The limit names the entity, rather than being the generic one.
    own: bool = False
    text: str = ""

    @property
    def comment(self) -> str:
        return f"{'Can Never Run' if self.never else 'Not Running'}: {self.reason}"

    @property
    def reason(self) -> str:
        match self.cause:
            case Cause.LIMIT:
                return _resource_limit(self) if self.resource else _job_limit(self)
            case Cause.POOL | Cause.RESOURCE:
                return _shortage(self)
            case Cause.VETO:
                return f"PBS Error: {self.text}"
            case Cause.VNODES:
                return f"Not enough {'total' if self.never else 'free'} nodes available"
            case Cause.PLACEMENT_SET if self.never:
                return "can't fit in the largest placement set, and can't span psets"
        return _TEXTS[self.cause]


def shown(resource: Resource, wanted: Amount, free: Amount, total: Amount) -> tuple[str, str, str]:
    text = values.short_size_text if resource.type == "size" else resource.text
    return text(wanted), text(max(0, free)), text(total)


_TEXTS = {
    Cause.QUEUE_STOPPED: "Queue not started.",
    Cause.RESERVATION_NOT_RUNNING: "Queue not started.",
    Cause.DEDICATED: "Dedicated time conflict",
    Cause.PRIME_ONLY: "Job will run in primetime only",
    Cause.NON_PRIME_ONLY: "Job will run in nonprimetime only",
    Cause.CROSSES_DEDICATED: "Job would cross dedicated time boundary",
    Cause.CROSSES_INTO_PRIME: "Job will cross into primetime",
    Cause.CROSSES_OUT_OF_PRIME: "Job will cross into non-primetime",
    Cause.NO_SHARES: "Job has zero shares for fairshare",
    Cause.UNDER_THRESHOLD: "Job is under job_sort_formula threshold value",
    Cause.PLACEMENT_SET: "No placement set has enough free resources",
    Cause.CALENDAR: "Job would conflict with reservation or top job",
    Cause.STRICT_ORDER: "Job would break strict sorted order",
}
_KINDS = {"u": "user", "g": "group", "p": "project"}


def _shortage(refusal: Refusal) -> str:
    owner = "" if refusal.cause == Cause.RESOURCE else "queue " if refusal.queue else "server "
    text = f"Insufficient amount of {owner}resource: {refusal.resource}"
    if refusal.free:
        return f"{text} (R: {refusal.wanted} A: {refusal.free} T: {refusal.total})"
    return f"{text} ({refusal.wanted} != {refusal.total})" if refusal.wanted else text


def _job_limit(refusal: Refusal) -> str:
    kind, name = refusal.entity or ("o", "")
    scope = f"queue {refusal.queue}" if refusal.queue else "server"
    if kind == "o":
        return f"{scope[0].upper()}{scope[1:]} job limit has been reached."
    if refusal.own:
        return f"{scope[0].upper()}{scope[1:]} job limit reached for {_KINDS[kind]} {name}"
    owning = "'s" if kind == "p" and refusal.queue else ""
    return f"{_KINDS[kind].title()} has reached {scope}{owning} running {'job ' * (kind == 'u')}limit."


def _resource_limit(refusal: Refusal) -> str:
    kind, name = refusal.entity or ("o", "")
    if kind != "o" and not refusal.own:
        scope = f"Queue {refusal.queue}" if refusal.queue else "Server"
        return f"{scope} per-{_KINDS[kind]} limit reached on resource {refusal.resource}"
    whose = "overall" if kind == "o" else f"{_KINDS[kind]} {name}'s"
    where = f"queue {refusal.queue}" if refusal.queue else "complex"
    return f"would exceed {whose} limit on resource {refusal.resource} in {where}"
