"""Why a waiting job waits. A pass only decides; the reason is worked out when somebody asks."""

from qyard.sched import gates
from qyard.sched.backlog import Entry, Kind
from qyard.sched.picture import Picture
from qyard.sched.placing.shapes import Shapes
from qyard.sched.plan import Plan
from qyard.sched.refusal import Cause, Refusal
from qyard.sched.shortage import Shortages

# With more shapes than this, a listing has no time to search for each.
_MANY_SHAPES = 500
# Comments may be a second older for each so many kinds of job.
_KINDS_PER_SECOND = 1000


class Reasons:
    """As things stand at one moment."""

    def __init__(self, picture: Picture, plan: Plan) -> None:
        self._picture, self._plan = picture, plan
        self._now = int(picture.state.now)
        self._shortages: dict[Shapes, Shortages] = {}
        self._stamp = object()
        self.good_until = self._now + picture.backlog.kinds // _KINDS_PER_SECOND

    def comment(self, entry: Entry) -> str:
        kind = entry.kind
        if entry is self._plan.barrier or self._picture.order.is_under_threshold(entry.key):
            return self.of(entry).comment
        if kind.comment[0] is not self._stamp:
            kind.comment = self._stamp, self.of(entry, roughly=True).comment
        return kind.comment[1]

    def of(self, entry: Entry, roughly: bool = False) -> Refusal:
        if refusal := self.of_policy(entry) or self.of_room(entry.kind, roughly):
            return refusal
        behind = self._plan.barrier not in (None, entry) and not entry.kind.line.queue.reservation
        return Refusal(Cause.STRICT_ORDER if behind else Cause.CALENDAR)

    def of_policy(self, entry: Entry) -> Refusal | None:
        kind, line = entry.kind, entry.kind.line
        if cause := gates.closed(self._picture, line, self._now):
            return Refusal(cause, cause == Cause.NO_SHARES, queue=line.queue.name)
        if self._picture.order.is_under_threshold(entry.key) and not line.suspended:
            return Refusal(Cause.UNDER_THRESHOLD)
        if over := gates.passed_limit(kind):
            return gates.budget_refusal(*over)
        cause = None if line.suspended else line.opening.refuses(self._now, kind.demand.lengths[1])
        return Refusal(cause) if cause else kind.mismatch

    def of_room(self, kind: Kind, roughly: bool = False) -> Refusal | None:
        """What it lacks now, whatever is booked for later. What it can never have comes first."""
        inside = self._picture.occupancy.inside.get(kind.line.queue.reservation)
        shapes = inside.shapes if inside else self._picture.shapes
        shortages = self._shortages.get(shapes) or self._shortages.setdefault(shapes, Shortages(shapes, self._now))
        demand, refused, smaller = kind.demand, self._plan.sieve.refused, None
        if roughly and len(shapes) > _MANY_SHAPES and self._plan.sieve.refuses(demand):
            for_less_time = demand.smaller.shape if demand.smaller and demand.smaller in refused else None
            smaller = demand.shape.smaller if demand.shape.smaller in refused else for_less_time
        on_nodes = shortages.of(demand.shape, smaller)
        if (short := gates.short_pool(kind)) and not (on_nodes and on_nodes.never):
            return gates.budget_refusal(*short)
        return on_nodes
