"""A submission that fails after its id was promised. Its client reports success, so the id must tell the story."""

from contextlib import suppress

from qyard.model import indices
from qyard.model.attributes.jobs import JOB
from qyard.model.errors import PbsError
from qyard.model.job import Array, Job
from qyard.model.request import MANAGER, Request
from qyard.model.shared import share
from qyard.model.state import State
from qyard.rules import asking
from qyard.rules.jobs import ending, submitting

_KEPT = ("Job_Name", "Mail_Points", "Mail_Users", "array_indices_submitted")


def keep_as_finished(state: State, request: Request, number: int, cause: str) -> None:
    """Little of the request is used, since the rest may be what was refused."""
    caller, now, texts = request.caller, int(state.now), dict[str, str]()
    for change in (*request.changes, *request.edits):
        if change[0] in _KEPT:
            with suppress(PbsError):
                JOB.apply(texts, [change], MANAGER, state.catalog)
    spans = indices.parse(texts["array_indices_submitted"]) if "array_indices_submitted" in texts else None
    job = Job(
        id=f"{number}{'[]' if spans else ''}.{state.name}",
        number=number,
        name=texts.pop("Job_Name", "STDIN"),
        owner=caller.user,
        host=caller.host,
        user=caller.user,
        group=state.directory.group_of(caller.user) or "",
        queue=request.options.get("queue") or state.server.text("default_queue"),
        ask=asking.build(state, None, share({})),
        attrs=share(texts),
        given=share({}),
        environment=state.archive.keep(b""),
        rank=number,
        ctime=now,
        qtime=now,
        mtime=now,
        array=Array(spans, [], indices.count(spans), ended=indices.count(spans)) if spans else None,
        key=submitting.key_of(request),
    )
    submitting.remember_key(state, job)
    ending.turn_away(state, job, f"Job refused after its id was given: {cause}")
