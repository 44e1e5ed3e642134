"""Explains a job or a reservation, in words and as data, to someone who may not see everything."""

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.explanation import Explanation
from qyard.model.request import Request
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.jobs import ids
from qyard.rules.why import jobs, reservations
from qyard.rules.why.asker import Asker
from qyard.sched.scheduler import Scheduler


def explain(state: State, request: Request, scheduler: Scheduler) -> Explanation:
    if len(request.targets) != 1:
        raise PbsError(errors.IVALREQ, "name one job or reservation")
    asker, name = Asker(state, request.caller, scheduler), request.targets[0]
    if name[:1] in ("R", "S", "M"):
        return reservations.explain(asker, name)
    job = ids.find(state, name)
    access.require_sight(state, request.caller, job.owner)
    return jobs.explain(asker, job)
