"""Serves the requests of a caller who is known."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from dataclasses import dataclass, field

from qyard.client.connection import Connection
from qyard.client.ifl import calls
from qyard.daemon.logbook import ERROR, Logbook
from qyard.gateway.batch import changes, replies, status
from qyard.gateway.batch.requests import Kind, Request
from qyard.gateway.batch.submission import Submission
from qyard.gateway.holdings import holding
from qyard.gateway.upstream import Upstream
from qyard.home import Home
from qyard.model import errors
from qyard.model.errors import PbsError

# What it takes to keep count of one piece of a script, however small.
_PIECE_BYTES = 1024
_IMPLICIT_COMMIT = ":C:"
_AFTER_THE_ID = (Kind.JOB_SCRIPT, Kind.READY_TO_COMMIT, Kind.COMMIT)
# Commands print the other refusals inside a line, or have them parsed.
_HINTED = (Kind.QUEUE_JOB, *_AFTER_THE_ID, Kind.MANAGER, Kind.SUBMIT_RESERVATION, Kind.MODIFY_RESERVATION)
_ANSWERS = {Kind.SELECT_JOBS: status.select, Kind.LOCATE_JOB: status.locate, Kind.DELETE_JOB_LIST: changes.delete_list}


@dataclass
class Office:
    """What the desks share."""

    home: Home
    logbook: Logbook
    # The submissions that have an id and are not yet committed.
    under_way: dict["Desk", Submission] = field(default_factory=dict)

    def log(self, event: int, kind: str, name: str, text: str) -> None:
        self.logbook.write(event, kind, name, text)
        self.logbook.flush()


class Desk:
    def __init__(self, office: Office, user: str, host: str, is_background_qsub: bool) -> None:
        self.user = user
        self._office = office
        self._upstream = Upstream(office.home, user, host)
        self._local = Connection(home=office.home).local
        self._is_background_qsub = is_background_qsub
        # A qsub in the background keeps the default_qsub_arguments that it saw, until it is told that they changed.
        self._site_defaults: str | None = None
        self._script_held = ExitStack()

    def close(self) -> None:
        self._script_held.close()
        self._office.under_way.pop(self, None)
        self._upstream.close()

    async def answer(self, request: Request) -> AsyncIterator[bytes]:
        """The packets of the reply."""
        if self in self._office.under_way and request.kind not in _AFTER_THE_ID:
            self.close()
        try:
            if request.kind in status.KINDS:
                if request.kind == Kind.STATUS_SERVER and self._is_background_qsub:
                    self._site_defaults = await status.site_defaults(self._upstream)
                async for part in status.answer(self._upstream, self._local, request):
                    yield part
                return
            if request.kind == Kind.QUEUE_JOB:
                reply = await self._begin(request)
            elif request.kind in _AFTER_THE_ID:
                reply = await self._go_on(request)
            else:
                reply = await _ANSWERS.get(request.kind, changes.answer)(self._upstream, self._local, request)
        except PbsError as error:
            if is_update := error.code == errors.FORCE_QSUB_UPDATE:
                self._site_defaults = error.hint
            reply = replies.refusal(error, with_hint=request.kind in _HINTED and not is_update)
        if request.kind not in changes.UNANSWERED:
            yield reply

    async def _begin(self, request: Request) -> bytes:
        _, destination, attributes = request.body
        call = calls.submit(self._local, attributes, destination)
        submission = Submission(self._upstream, self.user, call, self._site_defaults)
        if _IMPLICIT_COMMIT in request.extend:
            return replies.text(replies.COMMIT, await submission.submit_at_once())
        await submission.name()
        self._office.under_way[self] = submission
        return replies.text(replies.QUEUE, submission.job_id)

    async def _go_on(self, request: Request) -> bytes:
        if (submission := self._office.under_way.get(self)) is None:
            raise PbsError(errors.IVALREQ, "no submission is under way on this connection")
        if request.kind == Kind.READY_TO_COMMIT:
            return replies.text(replies.READY, submission.job_id)
        try:
            if request.kind == Kind.JOB_SCRIPT:
                self._script_held.enter_context(holding(self.user, len(request.body[-1]) + _PIECE_BYTES))
                submission.add_script(request.body[-1])
                return replies.DONE
            job_id = await submission.commit()
        except PbsError as error:
            self._office.log(ERROR, "Job", submission.job_id, f"Refused after {self.user} was given its id: {error}")
            self.close()
            raise
        del self._office.under_way[self]
        self._script_held.close()
        return replies.text(replies.COMMIT, job_id)
