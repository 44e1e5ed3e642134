"""What keeps a job waiting whatever room there is on the vnodes."""

from qyard.sched.backlog import Kind, Line
from qyard.sched.picture import Picture
from qyard.sched.placing.timeline import Vector, from_units
from qyard.sched.policy.budgets import Budget
from qyard.sched.refusal import Cause, Refusal, shown


def closed(picture: Picture, line: Line, now: int) -> Cause | None:
    """What stops a whole line. A suspended job has been let in already."""
    queue, options = line.queue, picture.site.options
    if queue.reservation and queue.reservation not in picture.occupancy.inside:
        return Cause.RESERVATION_NOT_RUNNING
    if line.suspended:
        return None
    if not queue.started:
        return Cause.QUEUE_STOPPED
    if line.entity and options.fairshare_enforce_no_shares and not picture.order.standing.fraction(line.entity):
        return Cause.NO_SHARES
    return line.opening.closed(now)


def passed_limit(kind: Kind, personal: bool = False) -> tuple[Budget, Vector] | None:
    """The first run limit that one more such job would pass."""
    for budget, amount in kind.charges:
        if budget.entity and budget.free < amount and (budget.personal or not personal):
            return budget, amount
    return None


def short_pool(kind: Kind) -> tuple[Budget, Vector] | None:
    return next(((pool, n) for pool, n in kind.charges if not pool.entity and pool.free < n), None)


def budget_refusal(budget: Budget, amount: Vector) -> Refusal:
    resource = budget.resource
    never = not (budget.entity or budget.dynamic) and budget.capacity < amount
    free = budget.capacity if never else budget.free
    texts = shown(resource, *[from_units(resource, n[0]) for n in (amount, free, budget.capacity)])
    cause = Cause.LIMIT if budget.entity else Cause.POOL
    return Refusal(cause, never, resource.name, *texts, budget.queue, budget.entity, budget.own)
