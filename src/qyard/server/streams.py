"""Passes packets between commands and the MoMs. It keeps no data: the two ends repeat whatever is lost."""

from collections import Counter
from typing import NamedTuple

from qyard.keeper import duplex
from qyard.model.messages import Packet
from qyard.model.state import State
from qyard.server.reply import Reply


class Attachment:
    """One command's connection, with all the streams that it has to one job."""

    def __init__(self, job: str, reply: Reply) -> None:
        self.job = job
        self.reply = reply
        # By stream: its MoM and its run.
        self.routes: dict[str, Route] = {}
        # By MoM: the bytes passed on since it last confirmed that it keeps up.
        self.unconfirmed: Counter[str] = Counter()

    def tell(self, stream: str, run: int, kind: str, number: int = 0, seen: int = 0, data: bytes = b"") -> None:
        self.reply.send(["packet", stream, str(run), kind, str(number), str(seen)], data)


class Route(NamedTuple):
    mom: str
    run: int


class Streams:
    def __init__(self, state: State) -> None:
        self._state = state
        self.terminals: dict[str, Attachment] = {}
        # {MoM: {(job, stream): whose it is}}
        self._open: dict[str, dict[tuple[str, str], Attachment]] = {}

    def open(self, attachment: Attachment, stream: str, route: Route) -> None:
        self.forget(attachment, stream)
        attachment.routes[stream] = route
        self._open.setdefault(route.mom, {})[attachment.job, stream] = attachment

    def forget(self, attachment: Attachment, stream: str) -> bool:
        """Whether the stream was this attachment's, and has not been opened again on a newer one."""
        route = attachment.routes.pop(stream, None)
        if not route or self._open[route.mom].get((attachment.job, stream)) is not attachment:
            return False
        del self._open[route.mom][attachment.job, stream]
        return True

    def deliver(self, mom: str, packet: Packet) -> None:
        attachment = self._open.get(mom, {}).get((packet.job, packet.stream))
        if not attachment or attachment.routes[packet.stream].run != packet.run:
            attachment = self._called(mom, packet)
        if attachment:
            attachment.tell(packet.stream, packet.run, packet.kind, packet.number, packet.seen, packet.data)

    def _called(self, mom: str, packet: Packet) -> Attachment | None:
        """An interactive job that starts asks for its terminal."""
        job = self._state.jobs.get(packet.job)
        if job and job.run and (job.run.mom, job.run_number) == (mom, packet.run):
            return (
                self.terminals.get(job.id) if (packet.stream, packet.kind) == (duplex.TERMINAL, duplex.CALL) else None
            )
        return None

    def recall(self, mom: str) -> None:
        """A session has begun or ended, so packets may have been lost."""
        for (_, stream), attachment in self._open.get(mom, {}).items():
            attachment.tell(stream, attachment.routes[stream].run, duplex.CALL)
