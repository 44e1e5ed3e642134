"""A world with the questions that the scheduler's tests ask."""

from qyard.sched import config
from support.world import START, World

LOOSE = "strict_ordering: false\n"


class Site(World):
    """Each vnode is given as its CPUs, or as its resources."""

    def __init__(self, sched_config="", resources=None, files=None, **vnodes):
        vnodes = {name: v if isinstance(v, dict) else {"ncpus": v} for name, v in (vnodes or {"n1": 4}).items()}
        super().__init__(sched_config, **{name: offered["ncpus"] for name, offered in vnodes.items()})
        for name, (kind, flag) in (resources or {}).items():
            self.qmgr("create", "resource", name, {"type": kind} | ({"flag": flag} if flag else {}))
        for name, offered in vnodes.items():
            self.inventories[name] = {f"resources_available.{key}": str(text) for key, text in offered.items()}
            self.connect(name)
        if files:
            self.configure(sched_config, **files)

    def configure(self, sched_config, **files):
        texts = {"sched_config": sched_config, **files}
        self.policy, complaints = config.read_policy({name: text.split("\n") for name, text in texts.items()})
        assert not complaints
        self.scheduler.configure(self.policy)

    def queue(self, name, **attributes):
        self.qmgr("create", "queue", name, attributes, queue_type="e", enabled=True, started=True)

    def sub(self, user="alice", queue="", wide=None, **attributes):
        """Submit and schedule. `wide` has further job-wide resources."""
        job = self.submit(user, queue, **attributes, **{f"Resource_List.{k}": v for k, v in (wide or {}).items()})
        self.settle()
        return job if isinstance(job, str) else job.id

    def finish(self, *job_ids):
        for job_id in job_ids:
            self.end(job_id)
        self.settle()

    def wait(self, seconds):
        """Stops whenever the scheduler asks to be woken."""
        goal = self.state.now + seconds
        self.settle()
        while (when := self.scheduler.wake_at()) is not None and when < goal:
            assert when > self.state.now
            self.advance(when - self.state.now)
        self.advance(goal - self.state.now)

    def where(self, job_id):
        run = self.job(job_id).run
        return run and " ".join("+".join(share.vnode for share in chunk) for chunk in run.placement)

    def why(self, job_id):
        return self.scheduler.comment(self.job(job_id))

    def estimate(self, job_id):
        found = self.scheduler.estimate(self.job(job_id))
        return found and (found[0] - START, " ".join(chunk[0].vnode for chunk in found[1]))

    def booked(self, name, occurrence=0):
        return " ".join(chunk[0].vnode for chunk in self.state.reservations[name].occurrences[occurrence].placement)

    def order(self):
        """The names of the waiting jobs as they run, when each ends at once."""
        names = []
        self.settle()
        while running := self.on_nodes():
            names += [job.name for job in running]
            self.finish(*[job.id for job in running])
        return " ".join(names)


def screen_every_walk(monkeypatch):
    """Have a short queue treated as a long one is."""
    monkeypatch.setattr("qyard.sched.walk.MANY_KINDS", 0)
    monkeypatch.setattr("qyard.sched.screen.FEW_KINDS", 0)
    monkeypatch.setattr("qyard.sched.backlog._SPARE_ROWS", 0)


def random_world(pick):
    world = Site(**{f"n{i}": pick.choice([1, 2, 4, 4, 8]) for i in range(pick.choice([1, 3, 6, 10]))})
    world.qmgr("create", "resource", "rack", type="string", flag="h")
    world.qmgr("create", "resource", "ssd", type="boolean", flag="h")
    world.qmgr("create", "resource", "lic", type="long", flag="q")
    world.qmgr("create", "queue", "high", queue_type="e", enabled=True, started=True, Priority=10)
    hosts = pick.choice([3, 100])
    for number, name in enumerate(world.inventories):
        # No two sets have the same memory, so that their order is plain.
        offered = {"mem": f"{pick.choice([4, 8]) * 1024 + 2**number}mb", "host": f"h{pick.randrange(hosts)}"}
        offered |= {"rack": pick.choice("abc")} if pick.random() < 0.8 else {}
        offered |= {"ssd": "True"} if pick.random() < 0.5 else {}
        world.inventories[name] |= {f"resources_available.{key}": text for key, text in offered.items()}
        world.inventories[name]["sharing"] = pick.choice(["default_shared"] * 9 + ["ignore_excl", "force_excl"])
        world.connect(name)
        world.qmgr("set", "node", name, Priority=pick.randrange(3))
    world.qmgr("set", "server", "", {"resources_available.lic": 3}, backfill_depth=pick.choice([0, 1, 1, 2, 5]))
    world.qmgr(
        "set", "sched", "default", only_explicit_psets=pick.random() < 0.5, do_not_span_psets=pick.random() < 0.3
    )
    if pick.random() < 0.3:
        world.qmgr("set", "server", max_run="[u:PBS_GENERIC=2],[o:PBS_ALL=5]")
    return world


def random_request(pick):
    select = f"{pick.choice([1, 1, 1, 2, 3])}:ncpus={pick.choice([1, 1, 2, 3, 4, 6])}"
    select += pick.choice(["", "", ":mem=1gb", ":mem=3gb"]) + pick.choice(["", "", "", ":ssd=True"])
    place = pick.choice(["free", "free", "pack", "scatter", "vscatter"])
    place += pick.choice(["", "", "", ":excl", ":exclhost"]) + pick.choice(["", "", ":group=rack"])
    return {"select": select, "place": place}
