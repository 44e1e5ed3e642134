"""Follows jobs to their end, without polling and through restarts of the server."""

import time

from qyard.client.connection import Connection
from qyard.client.fields import rows
from qyard.client.protocol import PAUSE_SECONDS, ConnectionLost, Unreachable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

EVENT_FIELDS = 7
_NEVER_RAN = 3


class Standing:
    """How a job stands. `status` is its exit status, `reason` why it was deleted, and `size` 0 but for an array."""

    def __init__(self, kind: str, id: str, state: str, status: str, progress: str, reason: str, launched: str) -> None:
        self.kind = kind
        self.id = id
        self.state = state
        self.status = status
        self.ended, self.size = map(int, (progress or "0/0").split("/"))
        self.reason = reason
        # Whether its processes have begun.
        self.launched = bool(launched)
        self.is_over = state in "FX"


def follow(connection: Connection, targets: list[str], on_news: "Callable[[Standing], object]") -> list[Standing]:
    """How each job ended, in the order named. Raises Unreachable only if the server is down at the start."""
    jobs: dict[str, Standing] = {}
    reached = False

    def take(note: list[str]) -> None:
        for event in rows([note], EVENT_FIELDS):
            jobs[event[1]] = Standing(*event)
            on_news(jobs[event[1]])

    while targets:
        try:
            connection.request("watch", targets, on_note=take)
            break
        except Unreachable as error:
            if not (reached := reached or isinstance(error, ConnectionLost)):
                raise
            time.sleep(PAUSE_SECONDS)
        if jobs:
            targets = [job.id for job in jobs.values() if not job.is_over]
    return list(jobs.values())


def wait_for(connection: Connection, job_id: str, timeout: float | None = None) -> list[str]:
    """One job's exit status and why it was deleted, however long the server is away. Raises TimeoutError."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while True:
        left = None if deadline is None else max(deadline - time.monotonic(), PAUSE_SECONDS)
        try:
            return connection.request("wait", [job_id], timeout=left).accepted()
        except Unreachable:
            if left == PAUSE_SECONDS:
                raise TimeoutError from None
            time.sleep(PAUSE_SECONDS)


def exit_code(status: str) -> int:
    """A job's exit status as a command's, which must not be 0 for a failure."""
    if not status:
        return _NEVER_RAN
    return int(status) & 0xFF or int(status != "0")
