"""Chooses the running jobs that make way for a job of a higher level: the lowest first, and of those the newest."""

from bisect import bisect_left
from dataclasses import dataclass

from qyard.model.job import ON_NODES, RUNNING
from qyard.model.placement import Placement
from qyard.sched.backlog import Kind, Line
from qyard.sched.calendar import first_true
from qyard.sched.demand import Sieve
from qyard.sched.picture import Picture
from qyard.sched.placing.timeline import Claims, Hold, Timeline, Victims, Window
from qyard.sched.plan import budgets_allow, find_room
from qyard.sched.policy import levels
from qyard.sched.policy.budgets import Budget, charges
from qyard.sched.policy.levels import Level

# A job that has been told to end is out of the way without more ado.
_ENDING: Level = (-1 << 30, 0)


def level_of(picture: Picture, line: Line, kind: Kind | None = None) -> Level:
    """As it would be once one more job runs, lest two owners preempt each other in turn."""
    over: list[Budget] = []
    if picture.levels.by_soft_limits:
        drawn = dict(charges(line.budgets, kind.ask)) if kind else {}
        over = [one for one in line.budgets if one.soft and one.free < drawn.get(one, (0 if one.resource.name else 1,))]
    return picture.levels.of(line.queue, over, picture.levels.by_share and picture.order.standing.is_over(line.entity))


@dataclass(slots=True)
class Ranking:
    victims: Victims
    levels: list[Level]
    methods: dict[Hold, str]


class Preemption:
    """It serves one pass, so the jobs that start in that pass are safe."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._rankings: dict[str, Ranking] = {}

    def way_for(self, kind: Kind, level: Level, hopeless: Sieve) -> tuple[Placement, dict[Hold, str]] | None:
        """Where the job could go, and how to preempt each job that is in the way there."""
        demand, targets, now = kind.demand, kind.ask.get("preempt_targets", ""), int(self._picture.state.now)
        ranking = self._rankings.get(targets) or self._rankings.setdefault(targets, self._rank(targets, now))
        count = bisect_left(ranking.levels, level)

        def window(preempted: int, victims: Victims = ranking.victims) -> Window:
            return self._picture.calendar.window(now, now, *demand.lengths, victims, preempted)

        if not demand.may_fit(Window(now, now, 0, 0, ranking.victims, count)):
            if not targets:
                hopeless.add(demand.bare)
            return None
        least = first_true(lambda number: demand.may_fit(window(number)), 1, count + 1, 1)[0]
        number, placement = first_true(lambda number: find_room(kind, window(number)), least, count + 1, least)
        if not placement:
            if not targets and budgets_allow(kind, window(count)):
                hopeless.add(demand)
            return None
        chosen = Victims({}, ranking.victims.suspended, ranking.victims.kept)
        claims: Claims = [*kind.demand.claims(placement), *kind.charges]
        for timeline, _ in claims:
            turns = [(hold, ranking.victims.turns.get(hold, number)) for *_, hold in timeline.held]
            chosen.turns |= {hold: turn for hold, turn in turns if turn < number}
        _spare(chosen, claims, window(number, chosen))
        return placement, {hold: ranking.methods[hold] for hold in sorted(chosen.turns, key=chosen.turns.__getitem__)}

    def _rank(self, targets: str, now: int) -> Ranking:
        picture, site = self._picture, self._picture.site
        wanted = levels.parse_targets(targets, site.state.catalog) if targets else None
        excess: dict[Timeline, int] = {one: -one.free[0] for one in picture.occupancy.budgets.soft if one.free[0] < 0}
        found, methods = [], {}
        for hold in sorted(picture.calendar.holds.values(), key=_newest_first):
            job, run = hold.job, hold.job.run if hold.job.state in ON_NODES else None
            if not run or run.suspended or job.queue not in site.state.queues or site.queue(job.queue).reservation:
                continue
            level = _ENDING if run.ending else self._level(hold, excess)
            method = "" if run.ending else picture.levels.method(job, now - run.started - run.paused)
            if run.ending or (method and job.state == RUNNING and (wanted is None or levels.is_target(job, wanted))):
                found.append((level, hold))
                methods[hold] = method
        found.sort(key=lambda pair: pair[0])
        released = site.server.words("restrict_res_to_release_on_suspend")
        kept = frozenset(site.state.catalog).difference(released) if released else frozenset()
        suspended = {hold for hold, method in methods.items() if method == "S"}
        victims = Victims({hold: turn for turn, (_, hold) in enumerate(found)}, suspended, kept)
        return Ranking(victims, [level for level, _ in found], methods)

    def _level(self, hold: Hold, excess: dict[Timeline, int]) -> Level:
        """Only as many of an owner's jobs are past a soft limit as it takes to get back under it."""
        picture, over = self._picture, []
        for timeline, taken in hold.claims if excess else ():
            if isinstance(timeline, Budget) and excess.get(timeline, 0) > 0:
                excess[timeline] -= taken[0]
                over.append(timeline)
        over_share = picture.levels.by_share and picture.order.standing.is_over(picture.site.entity_of(hold.job))
        return picture.levels.of(picture.site.queue(hold.job.queue), over, over_share)


def _newest_first(hold: Hold) -> tuple[int, int]:
    return -hold.job.run.started if hold.job.run else 0, -hold.serial


def _spare(chosen: Victims, claims: Claims, window: Window) -> None:
    """Leave running each job without whose room the claims are still met."""
    needs = dict(claims)
    for hold in sorted(chosen.turns, key=chosen.turns.__getitem__, reverse=True):
        turn = chosen.turns.pop(hold)
        if not all(timeline.allows(needs[timeline], window) for timeline, _ in hold.claims if timeline in needs):
            chosen.turns[hold] = turn
