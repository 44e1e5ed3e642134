"""`python -m qyard.keeper FOLDER`, with a connection to the MoM as its standard input."""

import fcntl
import os
import socket
import sys

from qyard.keeper.hub import Hub
from qyard.keeper.wire import LOCK


def main(folder: str) -> int:
    os.chdir(folder)
    lock = os.open(LOCK, os.O_RDWR | os.O_CREAT, 0o644)
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return 0  # Another keeper has not quite gone. The MoM tries again.
    os.ftruncate(lock, 0)
    os.write(lock, b"%d\n" % os.getpid())
    mom = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    Hub(mom).serve()
    return 0


sys.exit(main(sys.argv[1]))
