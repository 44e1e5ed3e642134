"""Which home `qyard up`, `down` and `status` mean, and the pointer by which plain commands find it."""

import os

from qyard import home as paths
from qyard.client.options import Arguments, Option, UsageError
from qyard.daemon.process import holder
from qyard.gateway import batch, web
from qyard.home import Home

HOME = Option("--home", "DIR", "the cluster's folder, if not the one that the other commands find")
PARTS = {**paths.SERVICE_LOCKS, "server": paths.SERVER_LOCK, "mom": paths.MOM_LOCK}
# Each is started by a subcommand of its own, and stopped with the cluster.
GATEWAYS = {"gateway": batch.LOCK, "web": web.LOCK}


def pointer() -> str:
    return paths.SYSTEM_CONF if os.getuid() == 0 else paths.personal_conf()


def conf_file(arguments: Arguments, *, operands: bool = False) -> str:
    """It need not exist yet."""
    if arguments.operands and not operands:
        raise UsageError(f"unexpected argument {arguments.operands[0]!r}")
    if "--home" in arguments:
        return os.path.join(os.path.abspath(os.path.expanduser(arguments.get("--home"))), "pbs.conf")
    if named := os.environ.get("PBS_CONF_FILE"):
        return os.path.abspath(named)
    if os.path.exists(pointer()):
        return os.path.realpath(pointer())
    if os.getuid() == 0:
        return "/var/spool/qyard/pbs.conf"
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "qyard/pbs.conf")


def require_head(home: Home) -> None:
    if home.role not in ("", paths.HEAD):
        raise UsageError(f"{home.host_name} is a {home.role} host", "run this on a head", status=1)


def own_parts(home: Home) -> list[str]:
    """Those that this host runs, in the order in which they start."""
    services = [name for name in paths.SERVICE_LOCKS if name in home.settings.get("QYARD_SERVICES", "").split()]
    return [*services, "server", "mom"] if home.role in ("", paths.HEAD) else ["mom"]


def has_leader(home: Home) -> bool:
    """Whether a command on this host of a cluster would be answered without waiting."""
    return home.link_state()[1] and holder(home.path(paths.MOM_LOCK)) is not None


def running_parts(home: Home) -> dict[str, int]:
    """The process id of each part that runs."""
    return {name: pid for name in own_parts(home) if (pid := holder(home.path(PARTS[name]))) is not None}


def advertise(home: Home) -> bool:
    """Make plain commands find this cluster, unless they are set on another. Returns whether they do."""
    own = os.path.realpath(home.conf_file)
    if named := os.environ.get("PBS_CONF_FILE"):
        return os.path.realpath(named) == own
    link = pointer()
    if os.path.realpath(link) == own:
        return True
    try:
        if os.path.exists(link) and (not os.path.islink(link) or running_parts(Home(link))):
            return False
        os.makedirs(os.path.dirname(link), exist_ok=True)
        if os.path.islink(link):
            os.unlink(link)
        os.symlink(own, link)
    except OSError:
        return False
    return True


def withdraw(home: Home) -> None:
    """A personal cluster that is down must not hide the machine's. One that systemd will start again stays."""
    if home.settings.get("QYARD_UNITS"):
        return
    link = pointer()
    if os.path.islink(link) and os.path.realpath(link) == os.path.realpath(home.conf_file):
        os.unlink(link)
