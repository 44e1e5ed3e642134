"""A host whose report meets a fault in the rules."""

import asyncio
import gc
import subprocess
import sys
import time
import weakref

from support import until
from support.world import World

from qyard.model.messages import Hello, Inventory
from qyard.server import moms

FAULTY = """
import os, sys
from qyard.rules.cluster import moms
from qyard.server import __main__ as server, moms as sessions

def take_report(*arguments, real=moms.take_report):
    if os.path.exists("fault"):
        os.unlink("fault")
        raise RuntimeError("a fault in the rules")
    real(*arguments)

moms.take_report, sessions._BARRED_SECONDS = take_report, (int(sys.argv[2]),) * 2
os._exit(server.main(sys.argv[1]))
"""


def test_a_report_that_raises_shuts_its_host_out_for_a_while_and_loses_nothing(cluster):
    cluster.crash("server")
    (cluster.work / "fault").touch()
    words = [sys.executable, "-c", FAULTY, cluster.env["PBS_CONF_FILE"], "6"]
    with subprocess.Popen(words, env=cluster.env, cwd=cluster.work) as server:
        try:
            until(lambda: cluster.run("qstat").returncode == 0)
            job = cluster.qsub(script="exit 7")
            until(lambda: "ignores it for now" in cluster.run("pbsnodes", "-l").stdout)
            assert cluster.finished(job).items() >= {"Exit_status": 7, "run_count": 1}.items()
            assert cluster.out("pbsnodes", "-l") == ""
            assert cluster.read("server_logs").count("Recovering from the store") == 1
        finally:
            server.terminate()


def test_a_host_that_is_shut_out_keeps_no_old_state_in_memory(monkeypatch):
    class Session:
        def close(self):
            pass

    async def reload():
        session = Session()
        session.peer = link = moms.Moms(World(n1=1).state, lambda: None, None)
        link.opened(session)
        link.received(session, [Hello("n1", Inventory({}), [])])
        link.work()
        link.close()
        old = weakref.ref(link)
        del link, session
        gc.collect()
        assert old() is None

    monkeypatch.setitem(moms._barred, "n1", (time.monotonic() + 3600, 3600))
    asyncio.run(reload())
