"""Starts, finds and stops the server and the MoM. Each is `python -m MODULE CONF_FILE [OPTION...]`."""

import fcntl
import os
import resource
import select
import signal
import struct
import subprocess
import sys
from typing import NoReturn

from qyard.home import Home

_READY = b"ready\n"
_FLOCK = struct.Struct("hhqqi4x")


class StartError(Exception):
    """A part cannot start. The message is for the person who tried."""


def hold_lock(path: str) -> int:
    """Be the only such process of this home, until exit. The file, whose descriptor is returned, holds this pid."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise StartError(f"already running as process {holder(path)}, which holds {path}") from None
    os.ftruncate(descriptor, 0)
    os.write(descriptor, b"%d\n" % os.getpid())
    return descriptor


def holder(path: str) -> int | None:
    """The other process that holds a lock file. The kernel is asked, as the pid in the file may be another's by now."""
    try:
        with open(path, "rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    except FileNotFoundError:
        return None
    kind, _, _, _, pid = _FLOCK.unpack(answer)
    return None if kind == fcntl.F_UNLCK else int(pid)


def command(module: str, home: Home, *options: str) -> list[str]:
    return [sys.executable, "-P", "-m", module, os.path.abspath(home.conf_file), *options]


def become(module: str, home: Home, *options: str) -> NoReturn:
    """Run a part in place of this process."""
    os.umask(0o022)
    os.execv(sys.executable, command(module, home, *options))


def spawn(module: str, home: Home, *options: str) -> subprocess.Popen[bytes]:
    """Start a part in a session of its own. `await_ready` says how it went."""
    return subprocess.Popen(
        command(module, home, *options),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        umask=0o022,
        start_new_session=True,
    )


def await_ready(part: subprocess.Popen[bytes]) -> None:
    """Pass on the part's warnings. If it ends instead, raise StartError with what it printed."""
    assert part.stdout
    with part.stdout:
        printed = part.stdout.read()
    said = printed.removesuffix(_READY).decode(errors="replace")
    if not printed.endswith(_READY):
        part.wait()
        raise StartError(said.strip() or f"ended with status {part.returncode}")
    sys.stderr.write(said)


def announce_ready() -> None:
    """Tell `await_ready`, and let go of its pipe. From here on errors must go to the log."""
    sys.stdout.flush()
    sys.stderr.flush()
    os.write(1, _READY)
    with open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), 1)
        os.dup2(null.fileno(), 2)


def allow_many_files() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def stop(lock: str, patience: float = 30.0, first: int = signal.SIGTERM) -> bool:
    """End the process that holds a lock, and wait for it. Returns whether there was one."""
    if (pid := holder(lock)) is None:
        return False
    try:
        process = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    try:
        for number in (first, signal.SIGKILL):
            signal.pidfd_send_signal(process, number)
            if select.select([process], [], [], patience)[0]:
                break
    except ProcessLookupError:
        pass
    finally:
        os.close(process)
    return True
