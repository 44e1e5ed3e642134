"""Places a job that an operator wants to run now."""

from qyard.model.job import Job
from qyard.model.placement import Placement
from qyard.sched import gates
from qyard.sched.picture import Picture
from qyard.sched.placing import search
from qyard.sched.placing.cluster import NAMED
from qyard.sched.placing.timeline import unbooked
from qyard.sched.refusal import Cause, Refusal
from qyard.sched.shortage import Shortages


def place_now(picture: Picture, job: Job, vnodes: list[str] | None) -> Placement | Refusal:
    """Top jobs' promises give way. Reservations do only if the vnodes are named."""
    queue, now = picture.site.queue(job.queue), int(picture.state.now)
    kind, inside = picture.kind_of(job, queue), picture.occupancy.inside.get(queue.reservation)
    shapes, shape = inside.shapes if inside else picture.shapes, kind.demand.shape
    if vnodes:
        shape = shapes.make(shape.chunks, shape.place, ((NAMED, ",".join(vnodes)),), ())
    if short := gates.short_pool(kind):
        return gates.budget_refusal(*short)
    window = unbooked(now) if vnodes else picture.calendar.window(now, now, *kind.demand.lengths)
    return search.find(shape, window) or Shortages(shapes, now).of(shape) or Refusal(Cause.CALENDAR)
