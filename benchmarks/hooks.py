"""What hooks add to a submission and to a job's life: `python benchmarks/hooks.py`, on a cluster of its own."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from qyard.client.connection import Connection
from qyard.home import Home

SIMPLE = b"""import pbs
e = pbs.event()
if e.job.Resource_List["walltime"] is None:
    e.reject("give a walltime")
e.job.Account_Name = "%s-x" % e.requestor
"""
LOOKING = SIMPLE + b'e.job.queue = pbs.server().queue("workq")\n'
READING = b"import pbs; pbs.event().job.Resource_List['ncpus']"
VARIABLES = ",".join(f"NAME{number}=/some/path/{number}" for number in range(40))
JOB = [("Resource_List.walltime", "=", "60"), ("Variable_List", "=", VARIABLES), ("executable", "=", "/bin/true")]


def with_hook(server: Connection, events: str, script: bytes) -> None:
    server.request("manage", ["@default"], {"command": "delete", "kind": "hook"})
    if events:
        server.request("manage", ["h"], {"command": "create", "kind": "hook"}, [("event", "=", events)])
        server.request(
            "manage", ["h"], {"command": "import", "kind": "hook", "content": "application/x-python"}, [], script
        )


def median_ms(server: Connection, options: dict[str, str], changes: list[tuple[str, str, str]], count: int) -> float:
    seconds = []
    for _ in range(count):
        began = time.perf_counter()
        server.request("submit", [], options, changes)
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)


def measure(server: Connection, folder: str) -> None:
    """The cases take turns, and each one's best round counts, so that a busy machine favours none."""
    held = {}, [*JOB, ("Hold_Types", "=", "u")], 200
    whole = {"block": "1"}, [*JOB, ("Output_Path", "=", f"{folder}/out"), ("Join_Path", "=", "oe")], 20
    cases = {
        "submission, no hook": ("", b"", held),
        "submission, simple queuejob hook": ("queuejob", SIMPLE, held),
        "submission, hook that asks the server": ("queuejob", LOOKING, held),
        "whole job, no hook": ("", b"", whole),
        "whole job, runjob hook": ("runjob", READING, whole),
        "whole job, execjob_begin hook": ("execjob_begin", READING, whole),
    }
    best = dict.fromkeys(cases, float("inf"))
    for _ in range(5):
        for name, (events, script, work) in cases.items():
            with_hook(server, events, script)
            best[name] = min(best[name], median_ms(server, *work))
    for name, milliseconds in best.items():
        print(f"{name}: {milliseconds:.2f} ms")


def main() -> None:
    qyard = os.path.join(os.path.dirname(sys.executable), "qyard")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PBS_CONF_FILE"] = conf_file = f"{folder}/home/pbs.conf"
        subprocess.run([qyard, "up", "--detach", "--home", f"{folder}/home"], check=True, stdout=subprocess.DEVNULL)
        try:
            measure(Connection(home=Home(conf_file)), folder)
        finally:
            subprocess.run([qyard, "down", "--kill-jobs", "--home", f"{folder}/home"], stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
