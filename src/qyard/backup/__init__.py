"""A backup is a folder laid out as a one-machine home, so that it fits any cluster, whichever database that has."""

import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from qyard import home as paths
from qyard.cluster.files import sync
from qyard.home import Home

CONF = "pbs.conf"
_CONFIGURATION = (
    f"{paths.SCHED_PRIV}/**/*",
    paths.MOM_CONFIG,
    "mom_priv/config.d/*",
    "mom_priv/prologue",
    "mom_priv/epilogue",
    "pbs_environment",
)


def configuration(root: str) -> Iterator[str]:
    """The names of the files that an administrator edits, in a home or in a backup."""
    for pattern in _CONFIGURATION:
        for path in Path(root).glob(pattern):
            if path.is_file() and path.suffix != ".lock":
                yield str(path.relative_to(root))


def accounting(root: str) -> list[str]:
    return sorted(str(path.relative_to(root)) for path in Path(root, paths.ACCOUNTING).glob("*") if path.is_file())


def copy(name: str, source: str, target: str) -> None:
    """From one root to another, durably, and so that no reader sees a part of the file."""
    path = os.path.join(target, name)
    os.makedirs(folder := os.path.dirname(path), exist_ok=True)
    try:
        sync(shutil.copy2(os.path.join(source, name), draft := os.path.join(folder, ".draft")))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            error.filename = path  # It names the source, whose disk is not the full one.
        raise
    os.rename(draft, path)
    sync(folder)


def database_address(home: Home) -> str:
    from qyard.link.credential import own_credential

    return own_credential(home).database
