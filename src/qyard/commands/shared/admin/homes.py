"""Which home a subcommand of `qyard` means, and the pointer by which plain commands find it."""

import os
import re
import shlex

from qyard import home as paths
from qyard.client.options import Arguments, Option, UsageError, illegal
from qyard.cluster import files
from qyard.commands.shared.admin import parts
from qyard.commands.shared.console import write
from qyard.home import Home

HOME = Option("--home", "DIR", "the cluster's folder, if not the one that the other commands find")


def pointer() -> str:
    return paths.SYSTEM_CONF if os.getuid() == 0 else paths.personal_conf()


def refuse_operands(arguments: Arguments) -> None:
    if arguments.operands:
        raise UsageError(f"unexpected argument {arguments.operands[0]!r}")


def conf_file(arguments: Arguments) -> str:
    """It need not exist yet."""
    if "--home" in arguments:
        if not arguments.get("--home"):  # As from a shell's variable that is not set.
            raise illegal("--home", "the value is empty")
        return os.path.join(os.path.abspath(os.path.expanduser(arguments.get("--home"))), "pbs.conf")
    if named := os.environ.get("PBS_CONF_FILE"):
        return os.path.abspath(named)
    if os.path.exists(pointer()):
        return os.path.realpath(pointer())
    if os.getuid() == 0:
        return "/var/spool/qyard/pbs.conf"
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "qyard/pbs.conf")


def existing(arguments: Arguments) -> Home:
    path = conf_file(arguments)
    try:
        home = Home(path) if "--home" in arguments or os.path.exists(path) else Home.find()
    except FileNotFoundError:
        hint = "`qyard up`, `qyard cluster init` or `qyard join` makes one, and --home names one elsewhere"
        raise UsageError(f"there is no cluster in {os.path.dirname(path)}", hint, status=1) from None
    if home.is_openpbs:
        raise UsageError(f"{home.root} is an OpenPBS home", "name qyard's with --home", status=1)
    if os.getuid() not in (0, os.stat(home.conf_file).st_uid):
        raise UsageError(f"{home.root} belongs to another user", "run this as that user, or as root", status=1)
    return home


def make(conf_file: str) -> Home:
    """The home of this pbs.conf, which is written if need be."""
    if not os.path.exists(conf_file):
        name = re.sub(r"[^A-Za-z0-9_-]", "", os.uname().nodename.partition(".")[0]).lstrip("-") or "localhost"
        files.set_in_conf(conf_file, {"PBS_SERVER": name})
    home = Home(conf_file)
    if not home.server_name:
        raise UsageError(f"{conf_file} does not set PBS_SERVER", status=1)
    if home.is_openpbs:
        raise UsageError(f"{home.root} is an OpenPBS home", "give qyard one of its own with --home", status=1)
    if os.path.exists(store := home.path(paths.STORE)) and os.stat(store).st_uid != os.getuid():
        raise UsageError(f"{home.root} belongs to another user", "give this cluster its own with --home", status=1)
    return home


def require_head(home: Home) -> None:
    if home.role not in ("", paths.HEAD):
        raise UsageError(f"{home.host_name} is a {home.role} host", "run this on a head", status=1)


def advertise(home: Home) -> bool:
    """Make plain commands find this cluster, unless they are set on another. Returns whether they do."""
    own = os.path.realpath(home.conf_file)
    if named := os.environ.get("PBS_CONF_FILE"):
        return os.path.realpath(named) == own
    link = pointer()
    if os.path.realpath(link) == own:
        return True
    try:
        if os.path.exists(link) and (not os.path.islink(link) or parts.running(Home(link))):
            return False
        os.makedirs(os.path.dirname(link), exist_ok=True)
        if os.path.islink(link):
            os.unlink(link)
        os.symlink(own, link)
    except OSError:
        return False
    return True


def announce(home: Home) -> None:
    place = f"{home.host_name}, a {home.role} host of {home.server_name}" if home.role else home.server_name
    write(f"qyard is up on {place}, in {home.root}\n")
    if not advertise(home):
        write(f"To reach it: export PBS_CONF_FILE={shlex.quote(home.conf_file)}\n")


def withdraw(home: Home) -> None:
    """A personal cluster that is down must not hide the machine's. One that systemd will start again stays."""
    if home.settings.get("QYARD_UNITS"):
        return
    link = pointer()
    if os.path.islink(link) and os.path.realpath(link) == os.path.realpath(home.conf_file):
        os.unlink(link)
