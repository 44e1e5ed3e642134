"""Kills, freezes and cuts off, and plays the init system that starts killed parts again."""

import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
from support import until

HEADS, NODES = ["svr", "spare"], ["n1", "n2", "n3"]
# A MoM starts its own keeper.
SUPERVISED = {"database": ["svr"], "broker": ["svr"], "server": HEADS, "mom": [*HEADS, *NODES, "login"]}
TARGETS = SUPERVISED | {"keeper": NODES, "host": [*HEADS, *NODES, "login"]}
WEIGHTS = {"server": 6, "mom": 4, "keeper": 3, "broker": 2, "database": 2, "host": 5}
# A cut drops everything, or only what goes to the broker or to the database.
PORTS = {"spare": [None, 4222, 15007]}
_GAP_SECONDS = 1, 4


class Mischief:
    def __init__(self, site, rng):
        self.done = Counter()
        # Of parts that nobody killed.
        self.deaths = []
        self._site = site
        self._rng = rng
        self._active = {}
        self._started = {}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._mend_due(float("inf"))

    def do(self, count):
        rng = self._rng
        for _ in range(count):
            self._wait(rng.uniform(*_GAP_SECONDS))
            (part,) = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
            name = rng.choice(TARGETS[part])
            kind = "cut off" if part == "host" else rng.choice(("killed", "frozen"))
            # A long one outlasts the leader's lease, and may outlast a session.
            seconds = rng.uniform(6, 16) if rng.random() < 0.25 else rng.uniform(0.1, 3)
            port = rng.choice(PORTS.get(name, [None]))
            while (name, part) in self._active or not (part == "host" or self._site[name].pid(part)):
                self._wait(0.1)
            print(f"{time.strftime('%T')} {part} {name} {kind} for {seconds:.1f} s", flush=True)
            self._active[name, part] = time.monotonic() + seconds, self._inflict(kind, name, part, port)
            self.done[f"{part} {kind}"] += 1
        while self._active:
            self._wait(0.1)

    def _inflict(self, kind, name, part, port):
        """Returns what undoes it."""
        if kind == "cut off":
            self._site.cut(name, port)
            return lambda: self._site.mend(name)
        victims = [psutil.Process(self._site[name].pid(part))]
        _signal(victims, signal.SIGSTOP)
        victims += victims[0].children() if part == "database" else []
        if kind == "frozen":
            _signal(victims, signal.SIGSTOP)
            return lambda: _signal(victims, signal.SIGCONT)
        _signal(victims, signal.SIGKILL)
        return lambda: self._start(name, part, victims) if part in SUPERVISED else None

    def _start(self, name, part, victims=()):
        host = self._site[name]
        if old := self._started.get((name, part)):
            old.wait()
        psutil.wait_procs(victims, 30)
        module = ["qyard.cluster.services"] if part in ("broker", "database") else [f"qyard.{part}"]
        words = [sys.executable, "-m", *module, host.home / "pbs.conf", *[part] * (part in ("broker", "database"))]
        with open(self._site.folder / "stderr", "a") as errors:
            self._started[name, part] = started = host.start(*words, stdout=subprocess.DEVNULL, stderr=errors)
        until(lambda: host.pid(part) or started.poll() is not None, 120)

    def _mend_due(self, now):
        for target, (due, undo) in list(self._active.items()):
            if due <= now:
                del self._active[target]
                undo()

    def _wait(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(0.1)
            self._mend_due(time.monotonic())
            for part, names in SUPERVISED.items():
                for name in names:
                    if (name, part) not in self._active and not self._site[name].pid(part):
                        self.deaths.append(f"{time.strftime('%T')}: the {part} on {name} ended by itself")
                        self._start(name, part)


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
