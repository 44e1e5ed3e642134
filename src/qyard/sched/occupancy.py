"""Enters the running jobs and the confirmed reservations in the calendar."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from qyard.model.ask import Ask
from qyard.model.job import ON_NODES, Job, Run
from qyard.model.placement import Placement, by_vnode
from qyard.model.proposals import Start
from qyard.model.reservation import Occurrence, Reservation
from qyard.sched.calendar import Booking, Calendar
from qyard.sched.placing.cluster import Cluster
from qyard.sched.placing.reserved import reserved_cluster, with_outer_claims
from qyard.sched.placing.shapes import Shapes
from qyard.sched.placing.timeline import Claims
from qyard.sched.policy.budgets import Budget, Budgets, charges
from qyard.sched.policy.site import QueueView, Site


@dataclass(slots=True, eq=False)
class Inside:
    """What the jobs of a running reservation share."""

    placement: Placement
    closures: list[Occurrence]
    shapes: Shapes
    # In place of each of the server's pools from which it has booked something: what it booked.
    pools: dict[Budget, Budget]
    lists: dict[int, list[Budget]] = field(default_factory=dict)


def ask_of(reservation: Reservation, number: int) -> Ask:
    """What an occurrence asks for, by its position among those that are left."""
    return reservation.later_ask if number and reservation.later_ask else reservation.ask


class Occupancy:
    def __init__(self, site: Site, cluster: Cluster, deferred: dict[str, Start]) -> None:
        self._deferred = deferred
        self._site = site
        self._cluster = cluster
        self.calendar = Calendar()
        self.budgets = Budgets(site)
        self.inside: dict[str, Inside] = {}
        self.maintenance: set[str] = set()
        self._booked: dict[str, dict[tuple[int, int], tuple[Placement, Ask, Booking]]] = {}

    def budgets_of(self, queue: QueueView, job: Job) -> list[Budget]:
        budgets = self.budgets.of(queue, job)
        if not (queue.reservation and (inside := self.inside.get(queue.reservation))):
            return budgets
        return inside.lists.setdefault(id(budgets), [inside.pools.get(budget, budget) for budget in budgets])

    def claims(self, job: Job, run: Run) -> Claims:
        """All that the job has while it runs."""
        queue = self._site.queue(job.queue)
        claims = self._cluster.claims(run.placement, run.exclusive)
        if queue.reservation and (inside := self.inside.get(queue.reservation)):
            claims = with_outer_claims(inside.shapes.cluster.claims(run.placement, run.exclusive), claims)
        if budgets := self.budgets_of(queue, job):
            claims += charges(budgets, job.ask)
        return claims

    def given_up(self, job: Job, run: Run) -> Claims:
        """What a suspended job needs back."""
        released = [(line, line.without(frozenset(run.kept), taken)) for line, taken in self.claims(job, run)]
        return [(line, taken) for line, taken in released if any(taken)]

    def follow_job(self, job: Job, afresh: bool = False) -> None:
        calendar = self.calendar
        hold, run = calendar.holds.get(job.id), job.run if job.state in ON_NODES else self._run_to_be(job)
        if run is None:
            if hold:
                calendar.drop_hold(hold)
            return
        basis = (job.run_number, run.suspended, run.paused, run.ending, run.placement, job.ask, job.queue, job.project)
        if hold:
            if hold.basis == basis and not afresh:
                return
            calendar.drop_hold(hold)
        claims = self.claims(job, run)
        if run.suspended:
            kept = [(line, line.without(frozenset(line.names).difference(run.kept), n)) for line, n in claims]
            claims = [(line, taken) for line, taken in kept if any(taken)]
        calendar.add_hold(job, run, claims, basis, int(self._site.state.now))

    def _run_to_be(self, job: Job) -> Run | None:
        """A deferred start takes what the job would, from now on."""
        if not ((start := self._deferred.get(job.id)) and job.wants_to_start):
            return None
        exclusive = tuple(self._cluster.exclusive(start.placement, job.ask.place.sharing))
        return Run(int(self._site.state.now), start.placement, "", "", [], exclusive)

    def reservation_claims(self, placement: Placement, ask: Ask) -> Claims:
        return [*self._cluster.claims_for(placement, ask.place.sharing), *charges(self.budgets.pools, ask)]

    def follow_reservation(self, name: str, occurrences: list[Occurrence] | None = None) -> Iterator[None]:
        """Book its occurrences, or only those given, and drop any others."""
        reservation = self._site.state.reservations.get(name)
        if reservation is None:
            self.maintenance.discard(name)
        elif reservation.maintenance:
            self.maintenance.add(name)
        wanted = {}
        if reservation and reservation.confirmed:
            chosen = None if occurrences is None else set(map(id, occurrences))
            numbered = [pair for pair in enumerate(reservation.occurrences) if chosen is None or id(pair[1]) in chosen]
            wanted = {(one.start, one.end): (one.placement, ask_of(reservation, at)) for at, one in numbered}
        booked = self._booked.setdefault(name, {})
        for times, (placement, ask, booking) in list(booked.items()):
            if wanted.get(times) != (placement, ask):
                self.calendar.cancel(booking)
                self.calendar.gained = True
                del booked[times]
                yield
        claims: Claims = []
        last = None
        for times, booked_as in wanted.items():
            if times not in booked:
                claims, last = claims if booked_as == last else self.reservation_claims(*booked_as), booked_as
                booked[times] = *booked_as, self.calendar.book(*times, claims)
                self.calendar.gained = True
                yield
        if not booked:
            self._booked.pop(name, None)

    def unbook(self) -> Iterator[None]:
        """All reservations must be followed after this."""
        for name in list(self._booked):
            yield from self.follow_reservation(name, [])
        for inside in self.inside.values():
            inside.placement = []

    def forget_bookings(self) -> Iterator[None]:
        """For an occupancy that is not to be used again."""
        while self._booked:
            self._booked.popitem()
            yield

    def follow_inside(self, name: str) -> bool:
        """Returns whether what the reservation's jobs can use has changed. If so they must be entered afresh."""
        reservation, old = self._site.state.reservations.get(name), self.inside.get(name)
        if not (reservation and reservation.confirmed and reservation.running):
            return self.inside.pop(name, None) is not None
        placement, ask = reservation.current.placement, reservation.ask
        closures = self._maintenance_during(reservation)
        if old and (old.placement, old.closures) == (placement, closures):
            return False
        cluster = reserved_cluster(self._cluster, placement, ask.place.sharing)
        for closure in closures:
            for node in filter(None, map(cluster.nodes.get, by_vnode(closure.placement))):
                node.book((closure.start, closure.end, node.capacity), promise=False)
        shapes = Shapes(cluster, False, may_span=True)
        pools = {
            pool: Budget(reservation.queue, pool.resource, ask.totals[pool.resource.name])
            for pool, _ in charges(self.budgets.pools, ask)
        }
        self.inside[name] = Inside(placement, closures, shapes, pools)
        return True

    def _maintenance_during(self, reservation: Reservation) -> list[Occurrence]:
        """Maintenance takes its hosts from other reservations too."""
        if reservation.maintenance:
            return []
        own, others = reservation.current, self._site.state.reservations
        closures = [others[name].current for name in sorted(self.maintenance) if name in others]
        return [one for one in closures if one.start < own.end and own.start < one.end]
