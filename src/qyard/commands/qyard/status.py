"""`qyard status`: is the cluster up, and what is it doing."""

import os
from collections import Counter

from qyard.client.connection import Connection, find_home, raise_refusal
from qyard.client.fields import columns, rows
from qyard.client.options import Arguments, Command
from qyard.client.protocol import Unreachable
from qyard.commands.shared.admin import homes, parts
from qyard.commands.shared.console import write
from qyard.daemon.process import holder
from qyard.home import MOM_LOCK, Home, read_lines
from qyard.model.text import printable
from qyard.model.values import parse_size, size_text

COMMAND = Command("qyard status", "Describe the cluster. Exits with 3 if it is down.", ["[--home DIR]"], [homes.HOME])
_DOWN = 3


def perform(arguments: Arguments) -> int:
    homes.refuse_operands(arguments)
    conf_file = homes.conf_file(arguments)
    where = os.path.dirname(conf_file)
    try:
        home = Home(conf_file) if "--home" in arguments else find_home()
        where = home.root
        if home.role and holder(home.path(MOM_LOCK)) and not parts.has_leader(home):
            write(f"qyard is running in {printable(where)}, but no server answers: `qyard doctor` may say why\n")
            return _DOWN
        lines = _describe(home, Connection(home=home, patient=False))
    except (Unreachable, FileNotFoundError):
        write(f"qyard is not running in {printable(where)}\n")
        return _DOWN
    write("".join(f"{label:13}{printable(text)}\n" for label, text in lines.items()))
    return 0


def _describe(home: Home, connection: Connection) -> dict[str, str]:
    def table(kind: str, *names: str) -> list[list[str]]:
        return list(rows(connection.status(kind, [], columns(names), raise_refusal), len(names) + 1))

    ((name, activity, counts, version),) = table("server", "server_state", "state_count", "pbs_version")
    resources = [
        f"resources_{which}.{resource}" for resource in ("ncpus", "mem") for which in ("assigned", "available")
    ]
    nodes = table("node", "state", *resources)
    cpus_used, cpus = (sum(int(node[at] or 0) for node in nodes) for at in (2, 3))
    memory_used, memory = (size_text(sum(parse_size(node[at] or "0") for node in nodes), "mb") for at in (4, 5))
    jobs = [f"{count} {state.lower()}" for state, _, count in (c.partition(":") for c in counts.split()) if int(count)]
    lines = {
        "Server": f"{name}, {'scheduling is off' if activity == 'Idle' else 'up'}, version {version}",
        "Home": home.root,
        "Vnodes": ", ".join(f"{count} {state}" for state, count in Counter(node[1] for node in nodes).items()),
        "In use": f"{cpus_used} of {cpus} CPUs, {memory_used} of {memory}",
        "Jobs": ", ".join(jobs) or "none",
    }
    if home.role:
        lines["This host"] = f"{home.host_name}, a {home.role} host"
    try:
        if home.runs_jobs:
            lines["Containment"] = read_lines(home.path("mom_priv/containment"))[0]
        lines["Processes"] = ", ".join(f"{part} {pid}" for part, pid in parts.running(home).items())
    except OSError:
        pass  # These files are the administrator's.
    return lines
