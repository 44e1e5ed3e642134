"""Times the scheduler alone, in CPU seconds, while the real rules carry out what it proposes on a virtual clock.

Run it with the project's Python: benchmarks/scheduler.py [CASE...] [--nodes N] [--jobs N] [--seed N]
"""

import argparse
import gc
import random
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.world import START, World

from qyard.model import messages
from qyard.rules import clock, proposals
from qyard.rules.cluster import moms
from qyard.sched import config

HOUR = 3600


class Bench(World):
    def __init__(self, options, sched_config="", groups=()):
        super().__init__(sched_config, svr=0)
        self.options, self.pick = options, random.Random(options.seed)
        self.seconds = self.longest = 0.0
        self.state.directory.group_of = lambda user: f"g{sum(user.encode()) % 20}"
        if groups:
            files = {"sched_config": sched_config.split("\n"), "resource_group": list(groups)}
            self.scheduler.configure(config.read_policy(files)[0])
        self.qmgr("create", "resource", "switch", type="string", flag="h")
        self.qmgr("create", "resource", "spare", type="boolean", flag="h")
        self.qmgr("set", "server", backfill_depth=20)
        offered = {"spare": {"ncpus": "64", "spare": "True"}}
        for i in range(options.nodes):
            offered[f"n{i}"] = {"ncpus": "64", "mem": f"{(256, 512)[i % 8 == 0]}gb", "switch": f"s{i // 100}"}
        vnodes = {
            name: {f"resources_available.{key}": text for key, text in (texts | {"host": name}).items()}
            for name, texts in offered.items()
        }
        moms.hello(self.state, messages.Hello("svr", messages.Inventory(vnodes), []))
        self.shapes = [self.shape(self.pick.choice([4, 8, 16, 32, 64, 64])) for _ in range(200)]

    def shape(self, cpus, mem=""):
        pick = self.pick
        count = pick.choice([1, 1, 1, 1, 2, 4, 8, 32])
        select = f"{count}:ncpus={cpus}:mem={mem or f'{cpus * pick.choice([1, 2, 4, 8])}gb'}"
        return {"select": select, "place": pick.choice(["free", "scatter", "scatter:excl", "scatter:group=switch"])}

    def usual(self):
        return self.pick.choice(self.shapes) | {"walltime": HOUR * self.pick.choice([2, 4, 8, 12, 24])}

    def unique(self):
        pick, cpus = self.pick, self.pick.randint(1, 64)
        return self.shape(cpus, f"{cpus * pick.randint(500, 8000)}mb") | {"walltime": pick.randint(HOUR, 24 * HOUR)}

    def load_jobs(self, submit):
        for count in range(self.options.jobs):
            submit()
            if count % 1000 == 0:
                self.commit()
        self.commit()
        gc.freeze()

    def commit(self):
        super().commit()
        self.effects.clear()

    def passes(self):
        """Run until nothing is due, counting only the scheduler's time."""
        clock.catch_up(self.state)
        while self.scheduler.due():
            steps, proposal = self.scheduler.run(), None
            while proposal is not False:
                began = time.thread_time()
                proposal = next(steps, False)
                self.seconds += (took := time.thread_time() - began)
                self.longest = max(self.longest, took)
                if proposal and not proposals.carry_out(self.state, proposal):
                    sys.exit(f"refused: {proposal}")
        self.commit()

    def report(self, name, repeats=1, **more):
        self.passes()
        figures = " ".join(f"{key}={value}" for key, value in more.items())
        print(
            f"{name:34} {1000 * self.seconds / repeats:10.3f} ms   longest step {1000 * self.longest:6.1f} ms   "
            f"running={self.state.counts['R']} {figures}",
            flush=True,
        )
        self.seconds = self.longest = 0.0

    def churn(self, name, submit, seconds=2):
        """100 jobs end and 100 arrive each second, with a pass after every ten."""
        running = [job.id for job in self.on_nodes()]
        self.pick.shuffle(running)
        for _ in range(10 * seconds):
            self.state.now += 0.1
            for _ in range(min(10, len(running))):
                if (job := self.job(running.pop())).state == "R":
                    self.end(job.id)
                submit()
            self.passes()
        self.report(f"{name}: each second of churn", seconds)

    def vnode_changes(self, name):
        self.qmgr("set", "node", "n5", state="offline")
        self.report(f"{name}: a vnode goes offline")
        self.qmgr("set", "node", "n6", Priority=3)
        self.report(f"{name}: a vnode changes")

    def comments(self, name):
        began = time.thread_time()
        texts = {self.scheduler.comment(job) for job in self.state.jobs.values()}
        self.seconds = time.thread_time() - began
        self.report(f"{name}: all comments", distinct=len(texts))


def yardstick(options):
    bench = Bench(options)
    bench.qmgr("create", "queue", "last", queue_type="e", enabled=True, started=True, Priority=-10)
    bench.load_jobs(lambda: bench.submit(**bench.usual()))
    bench.report("yardstick: fill")
    for _ in range(3):
        bench.submit(queue="last", select="1:ncpus=1:spare=True", walltime=HOUR)
        bench.qmgr("set", "server", scheduling=True)
        bench.passes()
    bench.report("yardstick: a job behind the rest", 3)
    name = bench.reserve(start=30 * HOUR, end=32 * HOUR, select="64:ncpus=64")
    bench.report("yardstick: reserve, and a pass")
    bench.ralter(name, end=34 * HOUR)
    bench.report("yardstick: alter, and a pass")
    bench.comments("yardstick")
    bench.churn("yardstick", lambda: bench.submit(**bench.usual()))
    bench.vnode_changes("yardstick")


def different(options):
    bench = Bench(options)
    bench.load_jobs(lambda: bench.submit(**bench.unique()))
    bench.report("different: fill")
    bench.comments("different")
    bench.churn("different", lambda: bench.submit(**bench.unique()))
    bench.vnode_changes("different")


def users(options):
    groups = [f"group{g} {g + 2} root {g + 1}" for g in range(20)]
    groups += [f"user{u} {u + 100} group{u % 20} {u % 7 + 1}" for u in range(500)]
    bench = Bench(options, "fair_share: true\nfairshare_usage_res: ncpus*walltime", groups)
    bench.qmgr("create", "queue", "express", queue_type="e", enabled=True, started=True, Priority=200)
    limits = {"max_run": "[u:PBS_GENERIC=40]", "max_run_res.ncpus": "[u:PBS_GENERIC=4096]"}
    limits |= {"max_run_soft": "[u:PBS_GENERIC=30]", "job_sort_formula": "10*fairshare_factor + eligible_time/3600"}
    bench.qmgr("set", "server", "", limits, eligible_time_enable=True)
    bench.qmgr("set", "sched", "default", preempt_prio="express_queue, normal_jobs, server_softlimits")

    def submit(express=0.0):
        queue = "express" if bench.pick.random() < express else ""
        bench.submit(f"user{bench.pick.randrange(500)}", queue, **bench.usual())

    bench.load_jobs(submit)
    bench.report("users: fill")
    bench.comments("users")
    bench.churn("users", lambda: submit(express=0.05))


def reservations(options):
    bench = Bench(options)
    pick, names = bench.pick, []
    bench.passes()
    bench.seconds = 0
    for number in range(1000):
        start = pick.randrange(2 * HOUR, 500 * HOUR)
        rule = {"reserve_rrule": "FREQ=DAILY;COUNT=1000", "reserve_timezone": "UTC"} if number % 50 == 0 else {}
        select = f"{pick.choice([1, 4, 16, 64])}:ncpus=64"
        names.append(bench.reserve(start=start, end=start + pick.randint(1, 8) * HOUR, select=select, **rule))
        bench.passes()
    bench.report("reservations: confirm one", 1000, confirmed=len(bench.state.reservations))
    bench.load_jobs(lambda: bench.submit(**bench.usual()))
    bench.report("reservations: fill")
    for name in pick.sample(sorted(bench.state.reservations), 20):
        bench.ralter(name, end=bench.state.reservations[name].current.end - START + HOUR)
        bench.passes()
    bench.report("reservations: alter, and a pass", 20)
    bench.churn("reservations", lambda: bench.submit(**bench.usual()))


def wide(options):
    bench = Bench(options)
    request = {"select": f"{options.nodes // 2}:ncpus=64", "place": "scatter:excl", "walltime": HOUR}
    bench.passes()
    bench.seconds = bench.longest = 0
    bench.submit(**request)
    bench.report("wide: start")
    bench.load_jobs(lambda: bench.submit(**bench.usual()))
    bench.report("wide: fill the rest")
    bench.qmgr("create", "queue", "high", queue_type="e", enabled=True, started=True, Priority=10)
    bench.submit(queue="high", **request | {"select": f"{options.nodes * 3 // 4}:ncpus=64"})
    bench.churn("wide", lambda: bench.submit(**bench.usual()))


def small(options):
    """One host, and a deep queue of equal jobs that end one by one."""
    bench = Bench(argparse.Namespace(nodes=0, jobs=5000, seed=options.seed))
    bench.qmgr("unset", "server", backfill_depth="")
    bench.load_jobs(bench.submit)
    for number in range(5000):
        bench.passes()
        bench.end(f"{number}.svr")
    bench.report("small: each job", 5000)


CASES = {case.__name__: case for case in (small, yardstick, different, users, reservations, wide)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {unknown.pop()}")
    gc.set_threshold(10_000, 2, 2000)  # as in the server
    for name in options.cases or CASES:
        CASES[name](options)


if __name__ == "__main__":
    main()
