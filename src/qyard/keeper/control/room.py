"""Whether the node has room for a job, whoever its owner is."""

import errno
import os
import stat

from qyard.keeper.control.cgroups import Cgroup
from qyard.keeper.control.layouts import Layout
from qyard.keeper.plan import cause

_LEAST_BYTES = 1 << 20
_LEAST_FILES = 16
# A login shell needs a few to read its profiles.
_LEAST_PROCESSES = 4


def require_space(folder: str) -> None:
    """Raises OSError. What the file system keeps for root does not count, and no user's quota does."""
    about = os.statvfs(folder)
    if about.f_flag & os.ST_RDONLY:
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), folder)
    # A file system without a limit gives 0 as its total.
    if (about.f_blocks and about.f_bavail * about.f_frsize < _LEAST_BYTES) or (
        about.f_files and about.f_favail < _LEAST_FILES
    ):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), folder)


def no_process(error: OSError) -> str:
    return f"cannot start a process: {cause(error)}"


def examine(own: list[str], users: list[str], layout: Layout, name: str) -> str:
    """What would stop any job, or nothing. The keeper writes in the `own` folders, and owners in the others."""
    try:
        for folder in own + users:
            require_space(folder)
        for folder in own:
            _try_writing(folder, name)
        for folder in users:
            _try_making_folder(folder, name)
        if layout.version:
            Cgroup(layout, name).remove()
    except OSError as error:
        return cause(error)
    try:
        _try_forking()
    except OSError as error:
        return no_process(error)
    return ""


def _try_writing(folder: str, name: str) -> None:
    path = f"{folder}/{name}"
    try:
        with open(path, "wb", buffering=0) as file:
            os.unlink(path)
            file.write(bytes(4096))
    except OSError as error:
        raise OSError(error.errno, error.strerror, folder) from None


def _try_making_folder(folder: str, name: str) -> None:
    """Root's rights say little of the owners': it has more on a local disk, and may have none on a network one."""
    root = os.geteuid() == 0
    if root and not os.stat(folder).st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise OSError(errno.EACCES, "users cannot write there", folder)
    try:
        os.mkdir(path := f"{folder}/{name}", 0o700)
        os.rmdir(path)
    except OSError as error:
        if not (root and error.errno == errno.EACCES):
            raise OSError(error.errno, error.strerror, folder) from None


def _try_forking() -> None:
    children = []
    try:
        for _ in range(_LEAST_PROCESSES):
            if not (pid := os.fork()):
                os._exit(0)  # It counts until it is reaped.
            children.append(pid)
    finally:
        for pid in children:
            os.waitpid(pid, 0)
