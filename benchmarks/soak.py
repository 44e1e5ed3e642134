"""Gives a cluster of its own a steady, seeded mix of work, and says whether memory and descriptors stay flat.

    python benchmarks/soak.py [--minutes 60] [--seed 1] [--pause 0.5]

It exits with 1 if a part grew, restarted or logged a fault, or if a job was left over.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import psutil

from qyard.client import Client, Denied, NotFound, WrongState
from qyard.daemon.process import holder

BIN = Path(sys.executable).parent
HOOK = "import pbs\ne = pbs.event()\ne.job.project = 'p' + e.job.Job_Name[-1]\ne.accept()\n"
MOST_LIVE_JOBS = 60
# More than the server's largest cache has entries. At the soak's own pace they would take half an hour to fill.
WARM_UP_JOBS = 4200
# What the last quarter of the run may have over the second. The first is for settling.
SLACK = {"kb": 2048, "descriptors": 8}


class Work:
    """Each `do_` method is one kind of work. Names, scripts and requests never repeat, so that any cache would grow."""

    def __init__(self, pbs, seed):
        self.pbs, self.random, self.turn = pbs, random.Random(seed), 0

    def submit(self, script="true", **more):
        self.turn += 1
        asked = {"walltime": timedelta(seconds=20 + self.turn % 5), "mem": f"{200_000 + self.turn}kb"} | more
        text = f"#!/bin/sh\n# {self.turn}\n{script}\n"
        return self.pbs.submit(
            script=text, name=f"j{self.turn}", env={"TURN": str(self.turn)}, output="out", error="err", **asked
        )

    def do_script(self):
        self.submit(self.random.choice(["echo $TURN", "sleep 2", "exit 3", "kill -9 $$"]))

    def do_array(self):
        self.submit(array=range(self.random.randint(2, 5)))

    def do_dependencies(self):
        first = self.submit(f"exit {self.random.randint(0, 1)}", hold=True)
        for kind in ("afterok", "afternotok"):
            self.submit(depend={kind: first})
        self.pbs.release(first)

    def do_runone(self):
        self.submit(depend={"runone": self.submit(ncpus=64)})

    def do_alter_and_delete(self):
        job = self.submit(ncpus=64)
        self.pbs.alter(job, name=f"renamed{self.turn}", ncpus=32)
        self.pbs.why(job)
        self.pbs.delete(job)

    def do_delete_running(self):
        job = self.submit("sleep 15")
        time.sleep(0.2)
        self.pbs.delete(job)

    def do_reservation(self):
        start = datetime.now().astimezone() + timedelta(seconds=3)
        booked = self.pbs.reserve(start=start, duration=timedelta(seconds=30), ncpus=1, mem="1gb")
        self.submit(queue=booked.id.partition(".")[0])
        self.pbs.alter_reservation(booked, duration=timedelta(seconds=self.random.randint(26, 35)))
        if self.random.random() < 0.5:
            self.pbs.delete_reservation(booked)

    def do_status(self):
        self.pbs.jobs(finished=self.random.random() < 0.2, subjobs=True)
        self.pbs.nodes(), self.pbs.queues(), self.pbs.reservations()

    def do_new_connection(self):
        self.pbs.close()
        self.pbs = Client()

    def step(self):
        kinds = [name for name in dir(self) if name.startswith("do_")]
        kind = self.random.choice(kinds + ["do_script"] * 3) if len(self.pbs.jobs()) < MOST_LIVE_JOBS else "do_status"
        with suppress(Denied, NotFound, WrongState):
            getattr(self, kind)()
        return kind.removeprefix("do_")


def run(*words, **options):
    subprocess.run([BIN / words[0], *words[1:]], check=True, stdout=subprocess.DEVNULL, text=True, **options)


def set_up(pbs):
    settings = f"""set server job_history_enable = true, job_history_duration = 60
        set node {pbs.nodes()[0].id} resources_available.ncpus = 12, resources_available.mem = 64gb
        create hook label event = queuejob"""
    run("qmgr", input=settings)
    run("qmgr", "-c", "import hook label application/x-python default -", input=HOOK)


def find_parts(home):
    parts = {name: psutil.Process(holder(f"{home}/{name}_priv/{name}.lock")) for name in ("server", "mom")}
    keepers = [child for child in parts["mom"].children() if "keeper" in " ".join(child.cmdline())]
    return parts | {"keeper": min(keepers, key=psutil.Process.create_time)}


def sample(parts):
    readings = {"kb": lambda part: part.memory_info().rss >> 10, "descriptors": psutil.Process.num_fds}
    return {(name, unit): read(part) for name, part in parts.items() for unit, read in readings.items()}


def cpu_seconds(parts):
    return sum(sum(part.cpu_times()[:2]) for part in parts.values())


def is_flat(series):
    flat = True
    for (name, unit), values in series.items():
        quarter = max(len(values) // 4, 1)
        early, late = statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])
        flat &= (level := late - early <= SLACK[unit])
        print(
            f"{name} {unit}: {early:.0f} in the second quarter, {late:.0f} in the last: {'flat' if level else 'GREW'}"
        )
    return flat


def soak(home, options):
    work, done, series = Work(Client(), options.seed), Counter(), defaultdict(list)
    set_up(work.pbs)
    # It keeps the keeper, which leaves when it has no job.
    anchor = work.pbs.submit(command=["/bin/sleep", "infinity"], output="out", error="err")
    for _ in range(WARM_UP_JOBS):
        work.pbs.delete(work.submit(ncpus=64))
    work.pbs.wait(work.submit())
    parts, began = find_parts(home), time.monotonic()
    spent = cpu_seconds(parts)
    for number in range(1, 61):
        while time.monotonic() - began < number * options.minutes:
            done[work.step()] += 1
            time.sleep(options.pause)
        for key, value in (now := sample(parts)).items():
            series[key].append(value)
        print(f"{time.monotonic() - began:5.0f} s, {work.turn} jobs:", *(f"{n} {v} {u}," for (n, u), v in now.items()))
    share = (cpu_seconds(parts) - spent) / (time.monotonic() - began)
    print(f"{dict(done)}, on {share:.1%} of one core")
    work.pbs.delete(anchor)
    deadline = time.monotonic() + 60
    while (left := work.pbs.jobs()) and time.monotonic() < deadline:
        time.sleep(1)
    faults = sum(path.read_text().count("Traceback") for path in home.glob("*_logs/*"))
    print(f"{len(left)} jobs left over, {faults} faults in the logs")
    return is_flat(series) and not left and not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pause", type=float, default=0.5, help="seconds between two pieces of work")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory(prefix="soak") as folder:
        os.chdir(folder)
        home = Path(folder, "home")
        os.environ |= {"PBS_CONF_FILE": str(home / "pbs.conf"), "HOME": folder}
        run("qyard", "up", "--detach", "--home", home)
        try:
            passed = soak(home, options)
        finally:
            run("qyard", "down", "--kill-jobs", "--home", home)
    print("PASSED" if passed else "FAILED")
    return not passed


if __name__ == "__main__":
    sys.exit(main())
