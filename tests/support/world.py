"""Drives the real rules, store and scheduler on a virtual clock, with pretend MoMs and no processes."""

import pytest

from qyard.client.fields import flatten, objects
from qyard.model import messages
from qyard.model.effects import Account, Log, Send
from qyard.model.errors import PbsError
from qyard.model.job import ON_NODES
from qyard.model.request import Request
from qyard.rules import access, clock, proposals
from qyard.rules.cluster import manage, moms
from qyard.rules.jobs import altering, crews, deleting, holds, ids, qrun, routing, starting, submitting
from qyard.rules.reservations import altering as ralter
from qyard.rules.reservations import booking
from qyard.rules.views import status
from qyard.sched import config
from qyard.sched.scheduler import Scheduler
from qyard.store.database import Sqlite
from qyard.store.store import Store

START = 1_900_000_000
JOB_RULES = {
    "delete": deleting.delete,
    "rerun": deleting.rerun,
    "hold": holds.hold,
    "release": holds.release,
    "alter": altering.alter,
    "move": routing.move,
}


class Accounts:
    def group_of(self, user):
        return {"alice": "users", "bob": "users", "carol": "staff", "root": "root"}.get(user)

    def groups_of(self, user):
        return [self.group_of(user)]


def changes(attributes):
    """Keywords become attributes. Resources that every test uses may be named bare."""
    bare = ("select", "place", "walltime", "ncpus", "mem", "nodes")
    return [(f"Resource_List.{name}" if name in bare else name, "=", str(text)) for name, text in attributes.items()]


def refused(code, action, *arguments, **keywords):
    with pytest.raises(PbsError) as caught:
        action(*arguments, **keywords)
    assert caught.value.code == code, caught.value
    return caught.value


class World:
    """Each vnode is a host with a MoM of its own. Nothing is scheduled or committed until `settle`."""

    def __init__(self, sched_config="", database=None, **cpus):
        self.database = database or Sqlite(":memory:")
        self.policy, complaints = config.read_policy(
            {"sched_config": (sched_config or config.DEFAULT_CONFIG).split("\n")}
        )
        assert not complaints
        self.inventories = {name: {"resources_available.ncpus": str(n)} for name, n in (cpus or {"n1": 4}).items()}
        self.runs = {name: set() for name in self.inventories}
        self.effects = []
        self.load(START)

    def load(self, now):
        self.store = Store(self.database, "svr", Accounts(), now)
        self.state = self.store.state
        self.scheduler = Scheduler(self.state, self.policy)
        for name in self.inventories:
            self.connect(name)
        self.commit()

    def restart(self, after=0):
        """What was not committed is lost."""
        self.load(self.state.now + after)

    def connect(self, name):
        inventory = messages.Inventory({name: self.inventories[name]})
        moms.hello(self.state, messages.Hello(name, inventory, sorted(self.runs[name])))

    def commit(self):
        clock.catch_up(self.state)
        effects, self.state.effects = self.state.effects, []
        self.store.commit()
        self.effects += effects
        for effect in effects:
            if isinstance(effect, Send) and self.state.moms[effect.mom].connected:
                if isinstance(effect.order, messages.Launch):
                    self.runs[effect.mom].add((effect.order.job, effect.order.run))
                elif isinstance(effect.order, messages.Discard):
                    self.runs[effect.mom].discard((effect.order.job, effect.order.run))

    def schedule(self):
        for _ in range(1000):
            clock.catch_up(self.state)
            if not (self.state.server.flag("scheduling") and self.scheduler.due()):
                return
            for proposal in self.scheduler.run():
                if proposal:
                    proposals.carry_out(self.state, proposal)
        raise AssertionError("the scheduler does not come to rest")

    def settle(self):
        """Schedule, commit, and let the runs that were told to end do so, until nothing more happens."""
        while True:
            self.schedule()
            self.commit()
            if self.join():
                continue
            killed = [job for job in self.on_nodes() if job.run.ending and self.reachable(job)]
            if not killed:
                return
            for job in killed:
                self.end(job.id, 271)

    def advance(self, seconds):
        """Stops at each timer on the way."""
        goal = self.state.now + seconds
        self.settle()
        while (when := clock.next_time(self.state)) is not None and when < goal:
            self.state.now = when
            self.settle()
        self.state.now = goal
        self.settle()

    def on_nodes(self):
        return [job for job in self.state.jobs.values() if job.state in ON_NODES]

    def end(self, job_id, exit_status=0):
        """On each of its hosts that is up."""
        job = self.job(job_id)
        self.join()
        for mom in self.reachable(job):
            moms.take_report(self.state, mom, messages.Ended(job.id, job.run_number, exit_status, {}))

    def reachable(self, job):
        return [mom for mom in crews.working(job.run) if self.state.moms[mom].connected]

    def join(self):
        """Let the sisters that are up join their jobs. Returns whether there were any."""
        crewed = [job for job in self.on_nodes() if job.run.crew]
        parts = [(mom, job) for job in crewed for mom in self.reachable(job) if mom in job.run.crew.joining]
        for mom, job in parts:
            moms.take_report(self.state, mom, messages.Started(job.id, job.run_number, 1, "/"))
        return bool(parts)

    def request(self, user, verb="", targets=(), options=None, changes=(), data=b""):
        caller = access.identify(self.state, user, "svr", user == "root")
        return Request(caller, verb, list(targets), options or {}, list(changes), data)

    def submit(self, user="alice", queue="", **attributes):
        request = self.request(user, "submit", [], {"queue": queue}, changes(attributes), b"true\n")
        return submitting.submit(self.state, request)

    def do(self, verb, job_id, user="alice", attributes=None, **options):
        request = self.request(user, verb, [job_id], options, changes(attributes or {}))
        for job in ids.find_all(self.state, ids.full(self.state, job_id)):
            JOB_RULES[verb](self.state, request, job)

    def qrun(self, job_id):
        job = self.job(job_id)
        qrun.check(self.state, self.request("root").caller, job)
        starting.start(self.state, job, self.scheduler.place(job, None), "root@svr")

    def qmgr(self, command, kind, name="", attributes=None, user="root", **more):
        texts = [(key, "=", str(text)) for key, text in ((attributes or {}) | more).items()]
        manage.manage(self.state, self.request(user, "manage", [name], {"command": command, "kind": kind}, texts), name)

    def _times(self, attributes):
        """`start` and `end` count from START."""
        names = {"start": "reserve_start", "end": "reserve_end", "duration": "reserve_duration"}
        return changes({names.get(k, k): START + v if k in ("start", "end") else v for k, v in attributes.items()})

    def reserve(self, user="alice", options=None, **attributes):
        return booking.submit(self.state, self.request(user, "resv_submit", [], options, self._times(attributes))).id

    def ralter(self, reservation, user="alice", options=None, **attributes):
        ralter.alter(self.state, self.request(user, "resv_alter", [reservation], options, self._times(attributes)))

    def job(self, job_id):
        return ids.find(self.state, job_id)

    def states(self, *job_ids):
        return "".join(self.job(job_id).state for job_id in job_ids)

    def status(self, kind, *targets, user="root", conditions=(), **options):
        """{name: {attribute: text}}"""
        request = self.request(user, "status", targets, {"kind": kind, **options}, conditions)
        pages = list(status.pages(self.state, request, self.scheduler))
        for page in pages:
            if not isinstance(page, str):
                raise page[1]
        found = objects(page.split("\0") for page in pages if page)
        return {name: {key: text for field in fields for _, key, text in flatten(field)} for name, fields in found}

    def show(self, name, user="root"):
        kind, options = ("job", {"history": "1"}) if name[0].isdigit() else ("resv", {})
        (attributes,) = self.status(kind, name, user=user, **options).values()
        return attributes

    def records(self, letter, name):
        everything = self.effects + self.state.effects
        return [e.text for e in everything if isinstance(e, Account) and (e.type, e.id) == (letter, name)]

    def logged(self, name):
        return [e.text for e in self.effects + self.state.effects if isinstance(e, Log) and e.name == name]
