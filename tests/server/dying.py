"""`python dying.py CONF_FILE BOUNDARY N`: the real server, killed when it comes to that boundary for the Nth time."""

import itertools
import os
import signal
import sys

from qyard.server import __main__ as server
from qyard.server import accounting_log, connection, core, moms
from qyard.store.database import Sqlite

passed = itertools.count(1)


def boundary(name):
    if name == sys.argv[2] and next(passed) == int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)


def surround(owner, method, name):
    real = getattr(owner, method)

    def surrounded(*arguments):
        boundary(f"before {name}")
        result = real(*arguments)
        boundary(f"after {name}")
        return result

    setattr(owner, method, surrounded)


class Files:
    """The accounting log's `os`."""

    def __getattr__(self, name):
        return getattr(os, name)

    def pwrite(self, file, lines, position):
        os.pwrite(file, lines[: len(lines) // 2], position)
        boundary("within a record")
        return os.pwrite(file, lines, position)


def send(self, mom, order, real=moms.Moms.send):
    real(self, mom, order)
    if type(order).__name__ in ("Launch", "Discard"):
        self.flush()
        boundary(f"after {type(order).__name__}")


def flush(self, real=connection.Connection._flush):
    real(self)
    boundary("after a reply")


surround(Sqlite, "commit", "a commit")
accounting_log.os, moms.Moms.send, connection.Connection._flush = Files(), send, flush
core._ACCOUNTING_SYNC_SECONDS = 0.3
sys.exit(server.main(sys.argv[1]))
