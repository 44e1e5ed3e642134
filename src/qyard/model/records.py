"""What the store holds beside jobs and reservations. A field's name is part of the store's format."""

from msgspec import Struct

from qyard.model.hook import Hook
from qyard.model.reservation import Reservation
from qyard.model.resources import Resource


class SettingsRecord(Struct):
    settings: dict[str, str]


class QueueRecord(Struct, omit_defaults=True):
    settings: dict[str, str]
    reservation: str = ""


class VnodeRecord(Struct, omit_defaults=True):
    mom: str
    reported: dict[str, str]
    settings: dict[str, str] = {}
    stale: bool = False
    changed: int = 0


class Dependency(Struct, frozen=True):
    job: str
    kind: str
    on: str


class TokenKey(Struct):
    """Signs one user's tokens."""

    key: str


class Receipt(Struct):
    """`frames` are a request's answer, and empty until it has one: those before the last, then the values of `ok`."""

    made: int
    frames: list[list[str]] = []


# The type of each kind of record, in the order in which they are loaded.
KINDS: dict[str, type] = {
    "resource": Resource,
    "settings": SettingsRecord,
    "queue": QueueRecord,
    "vnode": VnodeRecord,
    "reservation": Reservation,
    "dependency": Dependency,
    "fairshare": float,
    "hook": Hook,
    "numbers": int,
    "token_key": TokenKey,
    "receipt": Receipt,
}
