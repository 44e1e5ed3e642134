"""Random reservations, changes, maintenance and restarts on a cluster that is too small for them."""

from collections import Counter

from support.chaos import SEEDS, Chaos, check_jobs, check_resources
from support.world import START

from qyard.model.errors import PbsError
from qyard.model.placement import by_vnode
from qyard.rules import clock


class Crowd(Chaos):
    """Nobody overrides the scheduler, and jobs end by their walltimes, so every promise can be kept."""

    def __init__(self, seed, reached):
        super().__init__(seed)
        self.reached = reached

    def submit(self):
        queues = ["workq", *(one.queue for one in self.world.state.reservations.values())]
        more = {"walltime": self.pick.choice([60, 300])} if self.pick.random() < 0.9 else {}
        self.jobs.append(self.world.submit("alice", self.pick.choice(queues), **self.shape(), **more))

    def user(self):
        return "alice"

    def maintain(self):
        self.world.reserve("root", {"hosts": self.pick.choice("abc")}, start=self.soon(), duration=100)

    def wait(self):
        world = self.world
        world.advance(self.pick.choice([1, 10, 60]))
        for job in world.on_nodes():
            if self.pick.random() < 0.2 or job.run.started + (job.ask.walltime or START) <= world.state.now:
                world.end(job.id)

    def ralter(self):
        """The server may die between the request and the answer."""
        world = self.world
        world.settle()
        before = {name: terms(one) for name, one in world.state.reservations.items()}
        super().ralter()
        pending = [one.id for one in world.state.reservations.values() if one.change]
        world.commit()
        mark, how = len(world.effects), self.pick.choice(["", " after a restart"])
        if how:
            if self.pick.random() < 0.5:
                world.schedule()
            world.restart()
        world.settle()
        for name in pending:
            said = [effect.text for effect in world.effects[mark:] if getattr(effect, "name", "") == name]
            (answer,) = (text for text in said if text.startswith("Reservation alter "))
            self.reached[answer + how] += 1
            if answer.endswith("denied") and "Reservation reconfirmed" not in said:
                assert terms(world.state.reservations[name]) == before[name]

    def step(self):
        actions = {self.submit: 4, self.reserve: 5, self.ralter: 8, self.wait: 4, self.node: 0.7, self.maintain: 0.4}
        running = {job.id for job in self.world.on_nodes()}
        try:
            self.pick.choices(list(actions), list(actions.values()))[0]()
        except PbsError:
            clock.catch_up(self.world.state)
        self.world.settle()
        return [job for job in self.world.on_nodes() if job.id not in running]


def terms(reservation):
    return reservation.occurrences, reservation.ask, reservation.attrs


def claims(state):
    """Start, end, vnode, CPUs and owner of all that reservations and the jobs outside them have been given."""
    spans = [
        (one.start, one.end, one.placement, reservation)
        for reservation in state.reservations.values()
        if not reservation.maintenance
        for one in reservation.occurrences
    ]
    for job in state.jobs.values():
        if job.run and not state.queues[job.queue].reservation:
            spans.append((job.run.started, job.run.started + (job.ask.walltime or START), job.run.placement, job))
    return [
        (max(start, state.now), end, name, amounts["ncpus"], owner)
        for start, end, placement, owner in spans
        for name, amounts in by_vnode(placement).items()
    ]


def check_nothing_is_given_twice(state):
    given = claims(state)
    for instant, _, name, _, _ in given:
        together = [claim for claim in given if claim[2] == name and claim[0] <= instant < claim[1]]
        assert sum(claim[3] for claim in together) <= state.vnodes[name].capacity["ncpus"]
        assert len(together) <= 1 or not any(claim[4].ask.place.sharing for claim in together)


def check_start(state, job, reached):
    vnodes = by_vnode(job.run.placement).keys()
    own = state.reservations.get(state.queues[job.queue].reservation)
    if own:
        reached["a job started inside"] += 1
        assert own.running and vnodes <= by_vnode(own.current.placement).keys()
    for other in state.reservations.values():
        if other.maintenance and other.running and not (own and own.maintenance):
            reached["a job started during maintenance"] += 1
            assert job.run.started < other.current.start or vnodes.isdisjoint(by_vnode(other.current.placement))


def test_ra2_no_vnode_is_promised_twice_and_a_denied_change_changes_nothing():
    reached = Counter()
    for seed in SEEDS:
        crowd = Crowd(seed, reached)
        for _ in range(200):
            started, state = crowd.step(), crowd.world.state
            for check in (check_resources, check_jobs, check_nothing_is_given_twice):
                check(state)
            for job in started:
                check_start(state, job, reached)
        reached["reconfirmed"] += sum(getattr(e, "text", "") == "Reservation reconfirmed" for e in crowd.world.effects)
    assert len(reached) == 7 and min(reached.values()) >= 5, reached
