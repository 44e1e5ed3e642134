"""Where cgroups might be made: as near to the keeper's own as can be, so that limits on the cluster hold for jobs."""

import os
from typing import NamedTuple

from qyard.keeper.control import gpu_fence
from qyard.keeper.control.processes import read

# The controller that stands for the unified hierarchy, as in /proc/self/cgroup.
UNIFIED = ""
_V1_CONTROLLERS = ("memory", "cpuset", "cpuacct")


class Layout(NamedTuple):
    version: int
    # By controller: the folder in which cgroups are made, and the keeper's own cgroup.
    parents: dict[str, str]
    homes: dict[str, str]

    def folders(self, name: str) -> list[str]:
        return [f"{parent}/{name}" for parent in dict.fromkeys(self.parents.values())]

    @property
    def description(self) -> str:
        if not self.version:
            return "process tree, with polled limits"
        return f"cgroup v{self.version}" + ("" if "memory" in self.parents else ", with polled memory limits")


def own_cgroups() -> dict[str, list[str]]:
    """By controller, the folders of this process's cgroup and of its ancestors, nearest first."""
    try:
        memberships = [text.split(":", 2) for text in read("/proc/self/cgroup").decode().splitlines()]
    except FileNotFoundError:
        return {}
    paths = {name: path for _, names, path in memberships for name in names.split(",")}
    found = {}
    for mount in os.fsdecode(read("/proc/self/mountinfo")).splitlines():
        (_, _, _, root, point, *_), (kind, *_, options) = (half.split() for half in mount.split(" - ", 1))
        names = [UNIFIED] if kind == "cgroup2" else options.split(",") if kind == "cgroup" else []
        for name in paths.keys() & names:
            steps = [step for step in os.path.relpath(paths[name], root).split("/") if step != "."]
            if ".." not in steps and os.path.exists(os.path.join(point, *steps, "cgroup.procs")):
                found[name] = [os.path.join(point, *steps[:depth]) for depth in range(len(steps), -1, -1)]
    return found


def possible_layouts() -> list[Layout]:
    """The best first."""
    own = own_cgroups()
    unified = own.get(UNIFIED, [])
    candidates = []
    # Version 2 gives controllers only to the children of a cgroup that has no processes, so never to those of ours.
    for parent in unified:
        if "memory" in (enabled := read(f"{parent}/cgroup.subtree_control").decode().split()):
            names = [UNIFIED, *{"memory", "cpuset"}.intersection(enabled)]
            candidates.append(Layout(2, dict.fromkeys(names, parent), {UNIFIED: unified[0]}))
    if "memory" in own:
        homes = {name: own[name][0] for name in _V1_CONTROLLERS if name in own}
        if gpu_fence.may_have_gpus() and "devices" in own and os.access(own["devices"][0], os.W_OK):
            homes["devices"] = own["devices"][0]
        candidates.append(Layout(1, homes, homes))
    if unified:
        candidates.append(Layout(2, {UNIFIED: unified[0]}, {UNIFIED: unified[0]}))
    return candidates
