"""Times a cluster of mock MoMs, each with its own credential, TLS connection and session, through the real broker.

The store is PostgreSQL, and there is a standby. All of it runs on this machine's loopback.
Run it with the project's Python: benchmarks/cluster.py [--hosts N]
"""

import argparse
import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import uvloop

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import until
from support.hosts import LoopbackSite

from qyard.client.connection import Connection
from qyard.daemon.process import allow_many_files
from qyard.home import Home
from qyard.link.credential import read_credential
from qyard.link.uplink import Uplink
from qyard.model.messages import AboutRun, Hello, Inventory, Launch, Welcome
from qyard.mom.runs.mock import MockRunner

CPUS = 4
WORKERS = 2
IDLE_SECONDS = 20
PATIENCE = 240
WELCOMED, LAUNCHED = range(2)


class MockMom:
    def __init__(self, credential, counts):
        self.host, self.counts = credential.host, counts
        self.uplink = Uplink(credential, 0, lambda term, linked: None)
        self.runner = MockRunner(lambda report: self.session and self.session.send(report))
        self.session = None

    def opened(self, session):
        self.session, runs = session, self.runner.runs()
        offered = {"resources_available.ncpus": str(CPUS), "resources_available.mem": "256gb"}
        for report in (Hello(self.host, Inventory({self.host: offered}), list(runs)), *runs.values()):
            session.send(report)

    def received(self, session, orders):
        for order in orders:
            self.counts[WELCOMED] += type(order) is Welcome
            self.counts[LAUNCHED] += type(order) is Launch
            if isinstance(order, AboutRun):
                self.runner.obey(order)

    def closed(self, session):
        if session is self.session:
            self.session = None


async def pretend(files, counts, go):
    moms = [MockMom(read_credential(file), counts) for file in files]
    # A collection over thousands of connections is no cost that a real MoM has.
    gc.disable()
    logging.disable()
    go.wait()
    tasks = []
    for mom in moms:
        tasks += [asyncio.create_task(mom.uplink.run()), asyncio.create_task(mom.uplink.stay_linked(mom))]
        await asyncio.sleep(0)
    await asyncio.wait(tasks, timeout=10 * PATIENCE)


class Bench:
    def __init__(self, site, hosts):
        self.site, self.hosts = site, hosts
        self.counts = [multiprocessing.RawArray("q", 2) for _ in range(WORKERS)]
        self.go = multiprocessing.Barrier(WORKERS + 1)
        names = [f"n{number}" for number in range(hosts)]
        site.head.out("qyard", "cluster", "add", "--output", site.work, *names)
        files = [site.work / f"{name}.qyard" for name in names]
        self.workers = [
            multiprocessing.Process(target=lambda n=n: uvloop.run(pretend(files[n::WORKERS], self.counts[n], self.go)))
            for n in range(WORKERS)
        ]

    def count(self, which):
        return sum(counts[which] for counts in self.counts)

    @contextmanager
    def timing(self, what, head, units=0):
        watched = {"server": self.site[head].pid("server"), "broker": self.site.head.pid("broker")}
        processes = {name: psutil.Process(pid) for name, pid in watched.items()}
        before, began = {name: sum(one.cpu_times()[:2]) for name, one in processes.items()}, time.monotonic()
        yield
        seconds = time.monotonic() - began
        costs = [
            f"{name} {(used := sum(one.cpu_times()[:2]) - before[name]):.2f} s of CPU ({used / seconds:.1%}),"
            f" {one.memory_info().rss >> 20} MiB"
            for name, one in processes.items()
        ]
        rate = f" = {units / seconds:,.0f}/s" * bool(units)
        print(f"{what}: {seconds:.1f} s{rate}; {'; '.join(costs)}; load {os.getloadavg()[0]:.1f}", flush=True)

    def run(self):
        site, jobs = self.site, self.hosts * CPUS
        self.go.wait()
        with self.timing(f"Register {self.hosts} hosts", "svr", self.hosts):
            until(lambda: self.count(WELCOMED) >= self.hosts, PATIENCE)
        time.sleep(3)
        with self.timing("Idle", "svr"):
            time.sleep(IDLE_SECONDS)
        self.submit_one_by_one(1000)
        site.head.qmgr(f"set server max_array_size = {jobs}")
        with self.timing(f"Start {jobs} subjobs", "svr", jobs):
            site.head.qsub("-J", f"1-{jobs}", "-l", "walltime=1:00:00")
            until(lambda: self.count(LAUNCHED) >= jobs, PATIENCE)
        self.fail_over("killed", signal.SIGKILL, "svr", "spare")
        site.head.revive("server")
        until(lambda: len(site.heads()) == 2)
        self.fail_over("frozen", signal.SIGSTOP, "spare", "svr")
        assert len(site.head.out("qselect", "-T", "-s", "R").split()) == self.count(LAUNCHED) == jobs
        print(f"Sessions beyond one for each host and leader: {self.count(WELCOMED) - 3 * self.hosts}")

    def submit_one_by_one(self, count):
        connection = Connection(home=Home(self.site.head.env["PBS_CONF_FILE"]))
        with self.timing(f"Submit {count} held jobs, each after the last", "svr", count):
            for _ in range(count):
                connection.request("submit", changes=[("Hold_Types", "=", "u")], data=b"true")

    def fail_over(self, how, number, leader, standby):
        time.sleep(3)
        welcomed = self.count(WELCOMED)
        with self.timing(f"Leader {how}, until every host is back", standby):
            began = time.monotonic()
            os.kill(self.site[leader].pid("server"), number)
            until(lambda: self.count(WELCOMED) > welcomed, PATIENCE)
            print(f"Leader {how}, until the standby serves: {time.monotonic() - began:.1f} s")
            until(lambda: self.count(WELCOMED) >= welcomed + self.hosts, PATIENCE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=5000)
    hosts = parser.parse_args().hosts
    allow_many_files()
    with LoopbackSite() as site:
        bench = Bench(site.found().add("spare", role="standby"), hosts)
        try:
            for worker in bench.workers:
                worker.start()
            bench.run()
        finally:
            for worker in filter(multiprocessing.Process.is_alive, bench.workers):
                worker.kill()
                worker.join()


if __name__ == "__main__":
    main()
