"""Random requests and reports for a World, and what must hold after each."""

import os
import random
from collections import Counter

from qyard.model import indices, messages
from qyard.model.codec import encode
from qyard.model.effects import Send
from qyard.model.errors import PbsError
from qyard.model.job import ON_NODES, OVER, PENDING
from qyard.model.placement import by_vnode
from qyard.rules import clock
from qyard.rules.cluster import moms
from qyard.rules.jobs import crews, ledger, releasing, routing, runone, signalling, transitions
from qyard.rules.reservations import course
from support.world import START, World

SEEDS = range(int(os.environ.get("SEEDS", 25)))
USERS = ["alice", "alice", "alice", "bob", "root"]
KINDS = ["after", "afterok", "afternotok", "afterany", "runone", "runone", "runone", "beforeok", "before"]


class Chaos:
    def __init__(self, seed):
        self.pick = random.Random(seed)
        self.world = world = World(a=4, b=4, c=2)
        world.qmgr("create", "resource", "lic", type="long", flag="q")
        world.qmgr("set", "server", "", {"resources_available.lic": 3, "max_queued": "[u:PBS_GENERIC=30]"})
        world.qmgr("create", "queue", "fast", queue_type="e", enabled=True, started=True, Priority=200)
        world.qmgr("create", "queue", "entry", queue_type="r", route_destinations="workq", enabled=True, started=True)
        world.settle()
        self.jobs = [world.submit()]
        self.said = set()

    def job(self):
        live = list(self.world.state.jobs)
        job_id = self.pick.choice(live if live and self.pick.random() < 0.85 else self.jobs)
        return job_id.replace("[]", f"[{self.pick.randint(1, 4)}]") if self.pick.random() < 0.2 else job_id

    def user(self):
        return self.pick.choice(USERS)

    def queue(self):
        return self.pick.choice(["workq", "workq", *self.world.state.queues])

    def reservation(self):
        return self.pick.choice(list(self.world.state.reservations) or ["R0"])

    def shape(self):
        pick = self.pick
        select = f"{pick.choice([1, 1, 1, 2, 3])}:ncpus={pick.choice([1, 1, 2, 4])}"
        return {"select": select, "place": pick.choice(["free", "free", "scatter", "pack", "excl", "exclhost"])}

    def depend(self):
        return ",".join(f"{self.pick.choice(KINDS)}:{self.job()}" for _ in range(self.pick.choice([1, 1, 2])))

    def soon(self):
        return int(self.world.state.now) - START + self.pick.randint(-10, 600)

    def submit(self):
        extras = {
            "walltime": self.pick.choice([60, 300, 1000]),
            "depend": self.depend(),
            "array_indices_submitted": "1-4",
            "Resource_List.lic": self.pick.randint(1, 2),
            "Hold_Types": "u",
            "Execution_Time": START + self.soon(),
            "Rerunable": False,
        }
        odds = [0.8, 0.5, 0.2, 0.15, 0.1, 0.1, 0.1]
        chosen = {name: text for (name, text), p in zip(extras.items(), odds, strict=True) if self.pick.random() < p}
        self.jobs.append(self.world.submit(self.user(), self.queue(), **self.shape(), **chosen))

    def act(self):
        verb = self.pick.choice(["delete", "delete", "rerun", "hold", "release", "release", "move"])
        options = {"types": self.pick.choice("uus"), "queue": self.queue()}
        options |= {name: "1" for name in ("force", "history") if self.pick.random() < 0.15}
        self.world.do(verb, self.job(), self.user(), **options)

    def alter(self):
        change = self.pick.choice([self.shape(), {"walltime": 50}, {"depend": self.depend()}, {"project": "p"}])
        self.world.do("alter", self.job(), self.user(), change)

    def order(self):
        routing.reorder(self.world.state, self.world.request("root", targets=[self.job(), self.job()]))

    def qrun(self):
        self.world.qrun(self.job())

    def pause(self):
        request = self.world.request("root", options={"signal": self.pick.choice(["suspend", "resume", "resume"])})
        signalling.signal(self.world.state, request, self.world.job(self.job()), 0)

    def report(self):
        if parts := [(mom, job) for job in self.world.on_nodes() for mom in self.world.reachable(job)]:
            mom, job = self.pick.choice(parts)
            run = job.id, job.run_number
            ended = messages.Ended(*run, self.pick.choice([0, 0, 0, 1, messages.RETRY, messages.LOST]), {})
            started = messages.Started(*run, 7, "/")
            usual = ended if mom == job.run.mom or job.state == "E" or mom in job.run.crew.leaving else started
            self.tell(mom, self.pick.choice([usual, usual, usual, usual, ended, started, messages.Exiting(*run)]))

    def tell(self, mom, report):
        self.said.add((mom, report.job, report.run, type(report)))
        moms.take_report(self.world.state, mom, report)

    def forget(self):
        """A host comes back without a run that it had."""
        name = self.pick.choice("abc")
        if runs := sorted(self.world.runs[name]):
            self.world.runs[name].remove(self.pick.choice(runs))
            self.world.connect(name)

    def release(self):
        options = self.pick.choice([{}, {"keep": "1"}, {"vnodes": self.pick.choice("abc")}])
        wide = [job.id for job in self.world.on_nodes() if job.run.crew]
        job = self.world.job(self.pick.choice(wide or [self.job()]))
        releasing.release(self.world.state, self.world.request(job.owner, options=options), job)

    def node(self):
        name, state = self.pick.choice("abc"), self.world.state
        if self.pick.random() < 0.5:
            self.world.qmgr("set", "node", name, state=self.pick.choice(["offline", "free", "free"]))
        elif state.moms[name].connected:
            moms.disconnected(state, name)
        else:
            self.world.connect(name)

    def reserve(self):
        if self.pick.random() < 0.15:
            self.world.reserve("root", **{self.pick.choice(["qmove", "reserve_job"]): self.job()})
            return
        standing = {"reserve_rrule": "FREQ=MINUTELY;INTERVAL=5;COUNT=3", "reserve_timezone": "UTC"}
        more = standing | {"duration": 60} if self.pick.random() < 0.3 else {"duration": self.pick.randint(30, 600)}
        self.world.reserve(start=self.soon(), **self.shape(), **more)

    def ralter(self):
        changes = {"start": self.soon(), "end": self.soon() + 100, "duration": 200, "select": self.shape()["select"]}
        chosen = dict(self.pick.sample(sorted(changes.items()), self.pick.choice([1, 1, 2])))
        self.world.ralter(self.reservation(), self.user(), **chosen)

    def rdel(self):
        course.delete(self.world.state, self.world.request(self.user()), self.reservation())

    def wait(self):
        self.world.state.now += self.pick.choice([1, 10, 60, 200])

    def step(self):
        actions = {self.submit: 10, self.act: 6, self.alter: 2, self.order: 1, self.qrun: 1}
        actions |= {self.pause: 2, self.node: 1, self.reserve: 2, self.ralter: 3, self.rdel: 0.5, self.wait: 3}
        actions |= {self.report: 14, self.forget: 0.3, self.release: 1.5}
        (action,) = self.pick.choices(list(actions), list(actions.values()))
        state, before = self.world.state, stored_part(self.world.state)
        try:
            action()
        except PbsError:
            assert stored_part(state) == before, "a refused request changed something"
        clock.catch_up(state)
        if self.pick.random() < 0.7:
            self.schedule()
        self.world.commit()

    def schedule(self):
        state = self.world.state
        pending = {one.id: (one.occurrences, one.ask, one.attrs) for one in state.reservations.values() if one.change}
        mark = len(state.effects)
        self.world.schedule()
        for name, before in pending.items():
            said = [effect.text for effect in state.effects[mark:] if getattr(effect, "name", "") == name]
            if "Reservation alter denied" in said and "Reservation reconfirmed" not in said:
                after = state.reservations[name]
                assert (after.occurrences, after.ask, after.attrs) == before, "a denied alter changed something"


def stored_part(state):
    return {
        "jobs": {job.id: encode(job) for job in state.jobs.values()},
        "reservations": {name: encode(one) for name, one in state.reservations.items()},
        "queues": {name: (queue.settings.own, queue.reservation) for name, queue in state.queues.items()},
        "vnodes": {name: vnode.settings.all for name, vnode in state.vnodes.items()},
        "waits": {job: set(edges) for job, edges in state.waits_for.items()},
        "next": state.next_number,
        "server": state.server.own,
    }


def derived_part(state):
    def nonzero(counts):
        return {name: count for name, count in counts.items() if count}

    return {
        "counts": nonzero(state.counts),
        "assigned": nonzero(state.assigned),
        "queues": {q.name: (set(q.jobs), nonzero(q.counts), nonzero(q.assigned)) for q in state.queues.values()},
        "vnodes": {v.name: (dict(v.jobs), set(v.exclusive), nonzero(v.assigned)) for v in state.vnodes.values()},
        "moms": {mom.name: set(mom.jobs) for mom in state.moms.values()},
        "slots": nonzero(state.host_slots),
        "subjobs": {array: set(ids) for array, ids in state.subjobs.items()},
        "groups": {group: set(ids) for group, ids in state.runone_groups.items()},
        "winners": state.runone_winners,
        "awaited": {job: set(edges) for job, edges in state.awaited_by.items()},
        "backlog": nonzero({key: nonzero(amounts) for key, amounts in ledger.backlog(state).items()}),
    }


def check_resources(state):
    holding = [job for job in state.jobs.values() if job.state in ON_NODES and not job.run.suspended]
    for vnode in state.vnodes.values():
        here = [job for job in holding if vnode.name in by_vnode(job.run.placement)]
        used = sum(by_vnode(job.run.placement)[vnode.name]["ncpus"] for job in here)
        assert used == vnode.assigned.get("ncpus", 0) <= vnode.capacity["ncpus"]
        assert len(here) == 1 or not any(job.ask.place.sharing for job in here)
    assert sum(job.ask.totals.get("lic", 0) for job in holding) == state.assigned.get("lic", 0) <= 3
    assert +state.counts == Counter(job.state for job in state.jobs.values() if job.index is None)


def check_jobs(state):
    for job in state.jobs.values():
        assert job.state not in OVER and (job.run is not None) == (job.state in ON_NODES)
        if job.index is None and job.state in PENDING | {"B"}:
            assert job.state == transitions.pending_state(state, job)
        if array := job.array:
            live = Counter(subjob.state for subjob in state.jobs_of(state.subjobs.get(job.id, ())))
            assert (array.running, array.exiting) == (live["R"] + live["S"], live["E"])
            assert array.queued == indices.count(array.waiting) and array.ended < array.size
    for waiter, edges in state.waits_for.items():
        assert not runone.has_begun(state.jobs[waiter]) and all(other in state.jobs for other, _ in edges)
    for members in state.runone_groups.values():
        assert len(members) > 1 and sum(map(runone.has_begun, state.jobs_of(members))) <= 1


def check_hosts(chaos):
    """What the MoMs have is what the server thinks, so a host is never free while it has a part of a run."""
    state = chaos.world.state
    for mom in filter(lambda mom: mom.connected, state.moms.values()):
        parts = {(job.id, job.run_number) for job in chaos.world.on_nodes() if mom.name in crews.working(job.run)}
        assert chaos.world.runs[mom.name] == parts
        assert all(job_id in state.vnodes[mom.name].jobs for job_id, _ in parts)
    for job in chaos.world.on_nodes():
        assert len(job.run.placement) == sum(chunk.count for chunk in job.ask.chunks) == int(job.ask["nodect"])


def check_launches(chaos):
    for effect in chaos.world.effects:
        if isinstance(effect, Send) and isinstance(order := effect.order, messages.Launch) and not order.sister:
            sisters = {chunk.host for chunk in order.chunks} - {effect.mom}
            assert all((host, order.job, order.run, messages.Started) in chaos.said for host in sisters)


def check_runs_can_end(chaos):
    """With two hosts gone for good, no run that is deleted stays on its nodes."""
    world = chaos.world
    world.qmgr("set", "server", scheduling=False)
    world.connect("a")
    for name in "bc":
        moms.disconnected(world.state, name)
    for job in world.on_nodes():
        world.do("delete", job.id, "root")
    world.advance(1000)
    assert not world.on_nodes()
    for name in "bc":
        world.connect(name)
    world.commit()
    assert not any(world.runs.values())


def check_promises(state):
    """No vnode is promised twice at any instant."""
    promises = [
        (one.start, one.end, name, amounts["ncpus"], reservation)
        for reservation in state.reservations.values()
        if not reservation.job or reservation.asap
        for one in reservation.occurrences
        for name, amounts in by_vnode(one.placement).items()
    ]
    for instant, _, name, _, _ in promises:
        instant = max(instant, state.now)
        together = [promise for promise in promises if promise[2] == name and promise[0] <= instant < promise[1]]
        assert sum(promise[3] for promise in together) <= state.vnodes[name].capacity["ncpus"]
        assert len(together) <= 1 or not any(promise[4].ask.place.sharing for promise in together)
