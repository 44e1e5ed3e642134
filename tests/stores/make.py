"""Writes a store with every kind of record, and what it shows: `python tests/stores/make.py`.

Run it when the format changes. The files of earlier formats are never written again.
"""

import gzip
import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from support.world import START, World  # noqa: E402

from qyard.model.effects import Account  # noqa: E402
from qyard.model.records import Receipt  # noqa: E402
from qyard.rules import proposals, receipts, tokens  # noqa: E402
from qyard.rules.cluster import manage  # noqa: E402
from qyard.rules.jobs import releasing, signalling, submitting  # noqa: E402
from qyard.server.accounting_log import AccountingLog  # noqa: E402
from qyard.store.database import Sqlite  # noqa: E402
from qyard.store.schema import FORMAT  # noqa: E402

CPUS = {"n1": 8, "n2": 8, "n3": 8}
NOW = START + 100


def configure(world):
    world.qmgr("create", "resource", "scratch", type="size", flag="nh")
    world.qmgr("set", "node", "n3", {"resources_available.scratch": "10gb", "comment": "caf\udce9"})
    world.qmgr("set", "server", max_run="[u:PBS_GENERIC=50]", eligible_time_enable=True, operators="carol@*")
    world.qmgr("set", "sched", scheduler_iteration=60)
    world.qmgr("create", "queue", "stopped", queue_type="execution", enabled=True)
    world.qmgr("create", "queue", "entry", queue_type="route", route_destinations="stopped", enabled=True)
    world.qmgr("create", "hook", "policy", event="queuejob", enabled=False)
    for content, data in (("python", b"import pbs\n"), ("config", b"{}")):
        options = {"command": "import", "kind": "hook", "content": f"application/x-{content}"}
        manage.manage(world.state, world.request("root", "manage", ["policy"], options, data=data), "policy")
    proposals.charge(world.state, {"alice": 1234.5}, START)
    tokens.issue(world.state, world.request("alice", options={"lifetime": "600"}), b"key")
    receipts.put(world.state, "alice@svr 'once'", Receipt(START, [[]]))


def run_jobs(world):
    hour = {"walltime": "1:00:00"}
    ended, requeued, suspended, exiting = (world.submit(**hour) for _ in range(4))
    wide = world.submit("bob", select="3:ncpus=1", place="scatter", **hour)
    array = world.submit(array_indices_submitted="1-9:2", max_run_subjobs=2, **hour)
    world.submit(depend=f"runone:{world.submit(ncpus=9)}", select="1:scratch=1gb", **hour)
    world.advance(50)
    world.end(ended, 3)
    world.end(array.replace("[]", "[1]"))
    world.do("rerun", requeued, "root")
    world.advance(50)
    signalling.suspend(world.state, world.job(suspended))
    releasing.release(world.state, world.request("bob", options={"keep": "2"}), world.job(wide))
    world.submit(depend=f"afterok:{wide},afterany:{array}", Job_Name="waits")
    return exiting


def queue_jobs(world):
    world.submit(Hold_Types="u", Variable_List="WORD=a\\,b,BYTES=\udcff", Rerunable=False, project="p", Priority=7)
    world.submit(Execution_Time=START + 9000, stagein="in@svr:/in", Mail_Points="abe")
    world.submit(queue="entry")
    world.submit(queue="stopped", depend="on:1")
    world.do("delete", world.submit(queue="stopped"))
    submitting.promise(world.state, world.request("alice"))


def reserve(world):
    now = world.reserve(start=10, duration=9000, select="1:ncpus=2", Reserve_Name="now")
    rule = {"reserve_rrule": "FREQ=DAILY;COUNT=3", "reserve_timezone": "Europe/Berlin"}
    world.reserve("bob", start=20_000, duration=600, **rule)
    world.reserve("root", {"hosts": "n2"}, start=500_000, duration=600)
    world.settle()
    world.submit(queue=now.partition(".")[0], walltime=600)
    return now


def shown(world):
    """All that a manager can ask for, and each live job's script."""
    state = world.state
    kinds = ("server", "sched", "queue", "node", "resv", "resource", "hook")
    return {kind: world.status(kind) for kind in kinds} | {
        "job": world.status("job", history="1", subjobs="1"),
        "script": {job.id: {"text": world.store.text(job.script).decode()} for job in state.jobs.values()},
        "other": {
            "state": {"next": state.next_number, "usage": state.fairshare, "token_keys": state.token_keys},
            "receipts": {name: receipt.frames for name, receipt in state.receipts.items()},
        },
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        with closing(Sqlite(path := f"{folder}/store")) as database:
            world = World(database=database, **CPUS)
            configure(world)
            altered = reserve(world)
            exiting = run_jobs(world)
            queue_jobs(world)
            world.schedule()
            world.do("delete", exiting)
            world.ralter(altered, duration=9900)
            world.commit()
            unwritten = [effect for effect in world.effects if isinstance(effect, Account)][-2:]
            database.commit(AccountingLog(folder, database).stage(unwritten, NOW))
        data = Path(path).read_bytes()
        with closing(Sqlite(path)) as database:
            expected = shown(reopen(database))
    with open(HERE / f"format-{FORMAT}.db.gz", "xb") as file:
        file.write(gzip.compress(data, mtime=0))
    (HERE / f"format-{FORMAT}.json").write_text(json.dumps(expected, indent=0) + "\n")


class Reopened(World):
    """Its MoMs have yet to come back."""

    def load(self, now):
        self.inventories, inventories = {}, self.inventories
        super().load(NOW)
        self.inventories = inventories


def reopen(database):
    return Reopened(database=database, **CPUS)


if __name__ == "__main__":
    main()
