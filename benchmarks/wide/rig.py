"""A cluster of mock vnodes on a test host, the means to load it quickly, and the clients that poll it."""

import multiprocessing
import os
import pwd
import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from qyard import home as paths
from qyard.client.connection import Connection, raise_refusal
from qyard.client.protocol import Unreachable
from qyard.daemon import process

POLLERS = 200
LOADERS = 32


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def until(condition):
    """Polls with pauses of 2% of the time waited."""
    start = time.perf_counter()
    while not condition():
        if time.perf_counter() - start > 300:
            raise TimeoutError("the cluster did not get there")
        time.sleep(0.002 + (time.perf_counter() - start) / 50)


def sh(command):
    return subprocess.run(["bash", "-ec", command], check=True, text=True, stdout=subprocess.PIPE).stdout


def date(seconds):
    return time.strftime("%Y%m%d%H%M.%S", time.localtime(time.time() + seconds))


def _poll(job, stop, results):
    """Each client connects and asks once a second, as qstat would. A wait counts from when it was due."""
    # Root would never have to wait for its turn.
    os.setuid(pwd.getpwnam("alice").pw_uid)
    waits, start = [], time.monotonic()

    def ask(number):
        client, due = Connection(), start + number / POLLERS
        while not stop.is_set():
            time.sleep(max(0, (due := due + 1) - time.monotonic()))
            try:
                list(client.status("job", [job], {}, raise_refusal))
                waits.append(time.monotonic() - due)
            except Unreachable:
                due += int(time.monotonic() - due)
            client.close()

    # Taking turns in one thread, they would queue behind each other rather than wait for the server.
    with ThreadPoolExecutor(POLLERS) as pool:
        list(pool.map(ask, range(POLLERS)))
    prompt = sum(wait <= 0.05 for wait in waits) / len(waits)
    results.put({"poll_p99_ms": 1000 * statistics.quantiles(waits, n=100)[-1], "polls_in_50_ms_percent": 100 * prompt})


class Rig:
    def __init__(self, seed, scale):
        self.pick = random.Random(seed)
        self.scale = scale
        self.server = Connection()
        self.home = Path(self.server.home.root)
        os.chmod("/home/alice", 0o755)
        os.chdir("/home/alice")
        Path("job.sh").write_text("true\n")

    def __enter__(self):
        self._stop, self._results = multiprocessing.Event(), multiprocessing.Queue()
        self.watched = self.submit({"Hold_Types": "u"})
        multiprocessing.Process(target=_poll, args=(self.watched, self._stop, self._results), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._stop.set()

    def stop_polling(self):
        self._stop.set()
        return self._results.get()

    def scaled(self, count):
        return max(1, int(count * self.scale))

    def qmgr(self, *directives):
        subprocess.run(["qmgr", "-a"], input="\n".join(directives), text=True, check=True, stdout=subprocess.DEVNULL)

    def sched_config(self, *lines):
        path, names = self.home / "sched_priv/sched_config", tuple(line.partition(":")[0] + ":" for line in lines)
        kept = [line for line in path.read_text().splitlines() if not line.startswith(names)]
        path.write_text("\n".join([*kept, *lines, ""]))
        sh(f"kill -HUP $(cat {self.home / paths.SCHED_LOCK})")

    def mock_vnodes(self, count, ncpus=64):
        self.qmgr("create resource switch type=string, flag=h", "set node svr resources_available.ncpus = 0")
        lines = ["$configversion 2"]
        for n in range(count):
            values = {"host": f"n{n}", "ncpus": ncpus, "mem": "256gb", "switch": f"s{n // 100}"}
            lines += [f"n{n}: resources_available.{name} = {value}" for name, value in values.items()]
        Path("vnodes").write_text("\n".join(lines) + "\n")
        process.stop(str(self.home / paths.MOM_LOCK))
        sh("pbs_mom -s insert many vnodes; pbs_mom -m")
        until(lambda: list(self.server.status("node", [f"n{count - 1}"], {}, lambda unknown: None)))

    def users(self, count):
        names = [f"u{n}" for n in range(count)]
        with open("/etc/passwd", "a") as passwd:
            passwd.writelines(f"{name}:x:{5000 + n}:100::/home/alice:/bin/sh\n" for n, name in enumerate(names))
        return names

    def submit(self, attributes, connection=None):
        """`user` and `queue` say who submits and where. Names in lower case that are not attributes are resources."""
        attributes, connection = {"walltime": 3600} | attributes, connection or Connection()
        connection.request("as", options={"user": attributes.pop("user", "alice")})
        options = {"queue": attributes.pop("queue", "")}
        resources = ("select", "place", "walltime")
        changes = [("Resource_List." * (name in resources) + name, "=", str(text)) for name, text in attributes.items()]
        return connection.request("submit", [], options, changes, b"true\n").values[0]

    def load(self, jobs):
        """Submit from several clients at once."""

        def submit_some(some):
            connection = Connection()
            return [self.submit(job, connection) for job in some]

        with ThreadPoolExecutor(LOADERS) as pool:
            return [job for some in pool.map(submit_some, [jobs[n::LOADERS] for n in range(LOADERS)]) for job in some]

    def shape(self):
        ncpus = self.pick.choice([1, 4, 8, 16, 32, 64])
        memory = ncpus * self.pick.choice([1, 2, 4])
        return {
            "select": f"{self.pick.choice([1, 1, 1, 2, 4, 16])}:ncpus={ncpus}:mem={memory}gb",
            "place": self.pick.choice(["free", "scatter", "scatter:excl", "scatter:group=switch"]),
            "walltime": 3600 * self.pick.choice([1, 2, 6, 12, 24]),
        }

    def value(self, kind, name, attribute):
        options = {"attributes": attribute, "columns": "1", "history": "1"}
        (page,) = self.server.status(kind, [name] if name else [], options, raise_refusal)
        return page[1]

    def started(self, job):
        until(lambda: self.value("job", job, "substate") == "42")

    def small_job(self):
        """It waits in a stopped queue, and can be run on a full cluster."""
        return self.submit({"select": "1:ncpus=0", "queue": "idle"})

    def count(self, state):
        return int(dict(pair.split(":") for pair in self.value("server", "", "state_count").split())[state])

    def scheduling(self, on):
        self.server.request("manage", [], {"command": "set", "kind": "server"}, [("scheduling", "=", str(on))])

    def settle(self):
        """Turn scheduling on, and wait for the end of the pass."""
        self.scheduling(True)
        until(lambda: self.value("server", "", "server_state") == "Active")

    def server_process(self):
        return psutil.Process(process.holder(str(self.home / paths.SERVER_LOCK)))

    def server_mb(self):
        return self.server_process().memory_info().rss / 2**20

    def restart(self):
        process.stop(str(self.home / paths.SERVER_LOCK))
        sh("pbs_server; qstat -B")
        self.server.open()
