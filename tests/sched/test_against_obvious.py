"""Random clusters and workloads, driven through the real rules. Every pass must do what the obvious scheduler does."""

import os
import random

import pytest
from support.obvious import NO_END, Obvious, peak, size
from support.scheduling import random_request, random_world, screen_every_walk
from support.world import START

from qyard.model.proposals import Start
from qyard.rules import clock, proposals
from qyard.sched.placing import columns, index, search

SEEDS = int(os.environ.get("SEEDS", "24"))


class Trial:
    def __init__(self, seed):
        self.pick = random.Random(seed)
        self.world = random_world(self.pick)
        self.start_order, self.promises = [], {}
        self.started = 0

    def act(self):
        pick, world = self.pick, self.world
        roll, now = pick.random(), int(world.state.now) - START
        running = world.on_nodes()
        waiting = [job for job in world.state.jobs.values() if job.state == "Q"]
        if roll < 0.5:
            request = random_request(pick) | ({"Resource_List.lic": 2} if pick.random() < 0.15 else {})
            request |= {"walltime": pick.choice([10, 60, 100, 600])} if pick.random() < 0.9 else {}
            world.submit(pick.choice(["alice", "bob", "carol"]), pick.choice(["", "", "", "high"]), **request)
        elif roll < 0.72 and running:
            world.end(pick.choice(running).id)
        elif roll < 0.77 and waiting:
            world.do("delete", pick.choice(waiting).id, "root")
        elif roll < 0.82:
            start = now + pick.randrange(20, 500)
            world.reserve(start=start, end=start + pick.choice([30, 200]), **random_request(pick))
        elif roll < 0.85:
            world.qmgr("set", "node", pick.choice(list(world.inventories)), state=pick.choice(["offline", "free"]))
        elif roll < 0.88:
            self.change_a_vnode()
        elif roll < 0.9 and world.state.reservations:
            one = pick.choice(list(world.state.reservations.values()))
            if one.confirmed and not one.change:
                world.ralter(one.id, end=one.current.end - START + pick.choice([20, 300]))
        else:
            self.pass_time(pick.choice([1, 5, 30]))

    def change_a_vnode(self):
        pick, world = self.pick, self.world
        name, roll = pick.choice(list(world.inventories)), pick.random()
        if roll < 0.3:
            world.qmgr("set", "node", name, Priority=pick.randrange(3))
        elif roll < 0.5:
            world.qmgr("set", "node", name, {"resources_available.rack": pick.choice("abc")})
        elif roll < 0.75:
            more = world.state.vnodes[name].capacity["ncpus"] + 1
            world.qmgr("set", "node", name, {"resources_available.ncpus": more})
        else:
            name = f"n{(number := len(world.inventories))}"
            offered = {"ncpus": "4", "mem": f"{4096 + 2**number}mb", "host": f"new{number}"}
            world.inventories[name] = {f"resources_available.{key}": text for key, text in offered.items()}
            world.runs[name] = set()
            world.connect(name)

    def pass_time(self, seconds):
        """Jobs end when their walltime does."""
        world = self.world
        ends = {job.id: job.run.started + job.ask.walltime for job in world.on_nodes() if job.ask.walltime}
        world.state.now = min([world.state.now + seconds, *ends.values()])
        for job_id, end in ends.items():
            if end <= world.state.now:
                world.end(job_id)

    def schedule(self):
        """One pass, if one is due. The oracle is asked once the reservations have been decided."""
        world, starts, expected = self.world, [], None
        clock.catch_up(world.state)
        for proposal in world.scheduler.run() if world.scheduler.due() else ():
            if isinstance(proposal, Start):
                expected = expected or self.ask_oracle()
                starts.append((proposal.job, proposal.placement))
            assert proposal is None or proposals.carry_out(world.state, proposal), proposal
        if not starts and world.scheduler.due():
            return
        expected_starts, self.promises = expected or self.ask_oracle()
        assert starts == expected_starts
        self.start_order += [job_id for job_id, _ in starts]
        self.started += len(starts)

    def ask_oracle(self):
        return Obvious(self.world.state, self.start_order, self.promises).schedule()

    def check_estimates(self):
        for job in self.world.state.jobs.values():
            promise = self.promises.get(job.id)
            assert self.world.scheduler.estimate(job) == (promise if promise and promise[0] < NO_END // 2 else None)
            assert bool(self.world.scheduler.comment(job)) == job.wants_to_start

    def check_nothing_is_promised_twice(self):
        state = self.world.state
        uses = Obvious(state, self.start_order).uses
        for job_id in self.promises:
            if estimate := self.world.scheduler.estimate(job := state.jobs[job_id]):
                end = estimate[0] + (job.ask.walltime or NO_END)
                uses.append(Obvious(state, self.start_order).use(estimate[0], end, job.ask, estimate[1], {}))
        for time in {max(use.start, state.now) for use in uses}:
            active = [use for use in uses if use.start <= time < use.end]
            for vnode in state.vnodes.values():
                assert [
                    peak([active], (vnode.name, name)) <= most
                    for name, most in zip(("ncpus", "mem"), size([vnode]), strict=True)
                ] == [True] * 2
                here = [use for use in active if vnode.name in use.vnodes]
                assert len(here) <= 1 or not any(vnode.name in use.alone for use in here)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_scheduler_agrees_with_the_obvious_one(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(search, "FEW_VNODES", 0)
        monkeypatch.setattr(index, "FIRST_STRETCH", 1)
        monkeypatch.setattr(columns, "BATCH", 2)
    if seed % 4 < 2:
        monkeypatch.setattr(search, "MANY_PARTS", 0)
    if seed % 3:
        screen_every_walk(monkeypatch)
    trial = Trial(seed)
    for _ in range(150):
        for _ in range(trial.pick.choice([1, 1, 1, 4])):
            trial.act()
        trial.schedule()
        while trial.world.scheduler.due():
            trial.schedule()
        if trial.pick.random() < 0.5:
            trial.check_estimates()
            trial.check_nothing_is_promised_twice()
    assert trial.started


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_a_backfilled_job_never_delays_the_top_job(seed):
    trial = Trial(seed)
    world, pick, promised, compared = trial.world, trial.pick, {}, 0
    world.qmgr("set", "server", backfill_depth=1)
    for _ in range(300):
        if (roll := pick.random()) < 0.4:
            world.submit(pick.choice(["alice", "bob"]), walltime=pick.choice([10, 60, 600]), **random_request(pick))
        elif roll < 0.5 and world.on_nodes():
            world.end(pick.choice(world.on_nodes()).id)
        else:
            trial.pass_time(20)
        world.schedule()
        first = True
        for job in world.state.jobs.values():
            estimate = world.scheduler.estimate(job)
            if (start := job.run.started if job.run else estimate and estimate[0]) and job.id in promised:
                assert start <= promised[job.id]
                compared += 1
            if estimate and first:
                promised[job.id] = estimate[0]
            first = first and (job.state != "Q" or world.scheduler.comment(job).startswith("Can Never"))
    assert compared or world.state.server.text("max_run")
