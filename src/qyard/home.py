"""Finds a cluster's pbs.conf, and names the files under its PBS_HOME. Imports nothing dear."""

import os

SERVER_SOCKET = "server.sock"
LINK_SOCKET = "server_priv/link.sock"
STORE = "server_priv/qyard.db"
ACCOUNTING = "server_priv/accounting"
SERVER_LOGS = "server_logs"
MOM_LOGS = "mom_logs"
SERVER_LOCK = "server_priv/server.lock"
SCHED_LOCK = "sched_priv/sched.lock"
MOM_LOCK = "mom_priv/mom.lock"
MOM_CONFIG = "mom_priv/config"
SCHED_PRIV = "sched_priv"
# How many commits the store has had, so that one that is lost is not mistaken for a new or a smaller cluster.
FOUNDED = "server_priv/founded"

# Only in a cluster of several hosts.
HEAD, COMPUTE, LOGIN = "head", "compute", "login"
CREDENTIAL = "mom_priv/credential"
TERM = "mom_priv/term"
SERVICE_LOCKS = {"database": "database/lock", "broker": "broker/lock"}

SYSTEM_CONF = "/etc/qyard/pbs.conf"


def personal_conf() -> str:
    return os.path.expanduser("~/.config/qyard/pbs.conf")


def read_lines(path: str) -> list[str]:
    """The lines of a file that a person wrote, whatever its line ends, byte-order mark or comments' encoding."""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return file.read().split("\n")


class Home:
    """One cluster as seen from this host: the settings of its pbs.conf, which the environment overrules."""

    def __init__(self, conf_file: str) -> None:
        self.conf_file = conf_file
        self.settings: dict[str, str] = {}
        for line in read_lines(conf_file):
            name, equals, value = line.partition("=")
            if equals and not name.lstrip().startswith("#"):
                self.settings[name.strip()] = value.strip().strip("\"'")
        self.root = self.settings.get("PBS_HOME") or os.path.dirname(os.path.realpath(conf_file))
        self.server_name = self.settings.get("PBS_SERVER", "")
        self.host_name = self.settings.get("PBS_MOM_NODE_NAME") or self.server_name
        # Empty on a machine that is a cluster by itself.
        self.role = self.settings.get("QYARD_ROLE", "")

    @classmethod
    def find(cls) -> "Home":
        """The cluster named by PBS_CONF_FILE, else the user's own, else the machine's. Raises OSError if none."""
        if named := os.environ.get("PBS_CONF_FILE"):
            return cls(named)
        for candidate in (personal_conf(), SYSTEM_CONF):
            if os.path.exists(candidate):
                return cls(os.path.realpath(candidate))
        return cls("/etc/pbs.conf")

    def setting(self, name: str, default: str = "") -> str:
        return os.environ.get(name) or self.settings.get(name, default)

    def path(self, *parts: str) -> str:
        return os.path.join(self.root, *parts)

    @property
    def runs_jobs(self) -> bool:
        return not self.role or self.settings.get("PBS_START_MOM") == "1"

    @property
    def is_openpbs(self) -> bool:
        return os.path.exists(self.path("datastore"))

    def link_state(self) -> tuple[int, bool]:
        """As the MoM last noted: the highest term of any leader, and whether it has a session with that one."""
        try:
            term, state = read_lines(self.path(TERM))[0].split()
            return int(term), state == "linked"
        except (OSError, ValueError):
            return 0, False


class SocketAddress:
    """A context that gives a unix socket's address. An address holds 107 bytes, and a home may be deeper."""

    def __init__(self, path: str) -> None:
        self._folder, self._name = os.path.split(path)

    def __enter__(self) -> str:
        self._descriptor = os.open(self._folder, os.O_PATH | os.O_DIRECTORY)
        return f"/proc/self/fd/{self._descriptor}/{self._name}"

    def __exit__(self, *error: object) -> None:
        os.close(self._descriptor)
