"""Sorts out the files that were named, or that an old PBS_HOME holds."""

import os
from dataclasses import dataclass, field
from glob import glob

from qyard import home
from qyard.client.options import UsageError
from qyard.commands.qyard.import_.report import Place, Report
from qyard.mom import definitions, folders
from qyard.sched import config

_LARGEST = 256 << 20
PROGRAMS = (f"{folders.PRIVATE}/prologue", f"{folders.PRIVATE}/epilogue")
_BY_NAME = {
    os.path.basename(name): name
    for name in (
        *(f"{home.SCHED_PRIV}/{name}" for name in config.FILES),
        home.MOM_CONFIG,
        folders.ENVIRONMENT,
        *PROGRAMS,
    )
}
_RESOURCES = "server_priv/resourcedef"
_OUT_OF_REACH = {
    "datastore": "its jobs and reservations stay behind, and its settings come only through qmgr's `print`",
    "sched_priv/usage": "fairshare usage starts from nothing; pbsfs -s sets it",
}


@dataclass
class Sources:
    dumps: list[str] = field(default_factory=list)
    resource_lists: list[str] = field(default_factory=list)
    # The path of each configuration file, by its name under PBS_HOME.
    files: dict[str, str] = field(default_factory=dict)
    # The path of each hook of an old PBS_HOME, by its name.
    hooks: dict[str, str] = field(default_factory=dict)

    def add(self, path: str, report: Report) -> None:
        if os.path.isdir(path):
            self._add_home(path, report)
            return
        if not os.path.isfile(path) and os.path.exists(path):
            raise UsageError(f"{path} is not a plain file", status=1)
        if os.path.getsize(path) > _LARGEST:
            raise UsageError(f"{path} is larger than the limit of {_LARGEST >> 20} MiB", status=1)
        name, lines = os.path.basename(path), definitions.significant_lines(path)
        if name in _BY_NAME:
            self._add_file(_BY_NAME[name], path)
        elif any("\0" in text for _, text in lines):
            raise UsageError(f"{path} is not text", "save it as UTF-8, not UTF-16", status=1)
        elif name == os.path.basename(_RESOURCES):
            self.resource_lists.append(path)
        elif definitions.defines_vnodes(lines):
            self._add_file(f"{folders.DEFINITIONS}/{name}", path)
        elif lines and lines[0][1].startswith("$"):
            self._add_file(home.MOM_CONFIG, path)
        else:
            self.dumps.append(path)

    def _add_file(self, name: str, path: str) -> None:
        if not os.path.samefile(self.files.setdefault(name, path), path):
            raise UsageError(f"both {self.files[name]} and {path} would become {name}", status=1)

    def _add_home(self, old: str, report: Report) -> None:
        found = [path for name in (*_BY_NAME.values(), _RESOURCES) if os.path.isfile(path := os.path.join(old, name))]
        if not found:
            raise UsageError(f"{old} is not a PBS_HOME that you can read", "name files one by one", status=1)
        for path in found:
            self.add(path, report)
        for name in sorted(glob(f"{folders.DEFINITIONS}/*", root_dir=old)):
            self._add_file(name, os.path.join(old, name))
        for name in glob("server_priv/hooks/*.HK", root_dir=old):
            # The names that start with PBS are OpenPBS's own hooks.
            if not (hook := os.path.basename(name).removesuffix(".HK")).startswith(("PBS", "pbs_cgroups")):
                self.hooks[hook] = os.path.join(old, name)
        for name, reason in _OUT_OF_REACH.items():
            if os.path.exists(path := os.path.join(old, name)):
                report.leave(Place(path), reason)
