"""What a workload is replayed under: the scheduler's files, and qmgr's settings."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from qyard.home import SCHED_PRIV, read_lines
from qyard.model.request import Change
from qyard.sched import config
from qyard.server.policy_files import read_files
from qyard.simulate.workload import BadInput

# Each is a new cluster's sched_config with these lines added.
BUILT_IN = {"easy": [], "fcfs": ["backfill: false ALL"], "responsive": ["responsive: true ALL"]}


class Setting(NamedTuple):
    """A qmgr directive that creates, sets, unsets or deletes."""

    where: str
    command: str
    kind: str
    names: list[str]
    changes: list[Change]


@dataclass(slots=True)
class Setup:
    name: str
    files: dict[str, list[str]]
    # Where the files are, unless they are built in.
    folder: str = ""
    settings: list[Setting] = field(default_factory=list)

    @property
    def creates_nodes(self) -> bool:
        return any((one.command, one.kind) == ("create", "node") for one in self.settings)


def find_setup(name: str) -> Setup:
    """A built-in policy, a sched_config file with the others beside it, a sched_priv folder or a PBS_HOME."""
    main = config.FILES[0]
    if (word := name.lower()) in BUILT_IN:
        return Setup(word, {main: config.DEFAULT_CONFIG.split("\n") + BUILT_IN[word]})
    candidates = (name, os.path.join(name, main), os.path.join(name, SCHED_PRIV, main))
    if not (path := next((one for one in candidates if os.path.exists(one) and not os.path.isdir(one)), None)):
        raise BadInput(f"the policy {name!r} is not {', '.join(BUILT_IN)}, a {main} file or a folder with one")
    folder = os.path.dirname(path) or "."
    return Setup(name, read_files(folder) | {main: read_lines(path)}, folder)
