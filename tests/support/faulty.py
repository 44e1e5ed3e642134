"""A real server whose faults a test turns on and off, with files in the cluster's `work`."""

import subprocess
import sys
from contextlib import contextmanager

from support import until

# While a file of that name exists, no commit succeeds or no process starts.
FAULTY = """
import errno, os, subprocess, sys
from qyard.server import __main__ as server
from qyard.store.database import Sqlite, StoreError

def failing(real, name, kind, *arguments):
    def call(*given, **named):
        if os.path.exists(name):
            raise kind(*arguments)
        return real(*given, **named)
    return call

Sqlite.commit = failing(Sqlite.commit, "full", StoreError, "disk is full")
subprocess.Popen = failing(subprocess.Popen, "crowded", OSError, errno.EAGAIN, "no room")
os._exit(server.main(sys.argv[1]))
"""


@contextmanager
def faulty_server(cluster):
    cluster.crash("server")
    words = [sys.executable, "-c", FAULTY, cluster.env["PBS_CONF_FILE"]]
    with subprocess.Popen(words, env=cluster.env, cwd=cluster.work) as server:
        try:
            until(lambda: cluster.run("qstat").returncode == 0)
            yield server
        finally:
            server.kill()
