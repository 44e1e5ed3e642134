"""What the rules ask of the outside world. None of it happens before the change that caused it is durable."""

from msgspec import Struct

from qyard.model.job import Job
from qyard.model.messages import Order
from qyard.model.reservation import Reservation

# Bits of log_events.
ERROR, SYSTEM, ADMIN, JOB, JOB_USAGE, SECURITY, SCHEDULER, DEBUG, DEBUG2, RESERVATION = (1 << bit for bit in range(10))


class Send(Struct, gc=False):
    """An order for a MoM. It is dropped if the MoM is away, since its next session repeats what still applies."""

    mom: str
    order: Order


class Account(Struct, gc=False):
    """An accounting record."""

    type: str
    id: str
    text: str


class Log(Struct, gc=False):
    event: int
    kind: str
    name: str
    text: str


class Mail(Struct, gc=False):
    recipients: list[str]
    subject: str
    body: str


class JobOver(Struct, gc=False):
    """A job or subjob has ended for good. `reason` says why, if it was deleted."""

    job: Job
    reason: str = ""


class Decided(Struct, gc=False):
    """A reservation, or a change to it, has been confirmed or denied."""

    reservation: str
    confirmed: bool


class Over(Struct, gc=False):
    """For hooks: a copy of a job whose run has ended, or of a reservation whose occurrence has."""

    subject: Job | Reservation


class HooksChanged(Struct, gc=False):
    pass


class Presence(Struct, gc=False):
    """A MoM has come or gone, which changes its vnodes' states and nothing in the store."""

    mom: str


Effect = Over | HooksChanged | Send | Account | Log | Mail | JobOver | Decided | Presence
