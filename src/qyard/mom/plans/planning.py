"""Turns the server's Launch into a shepherd's plan."""

import os
import sys
from collections.abc import Collection

from qyard.home import Home
from qyard.keeper.plan import Failure, Payload, Plan, SiteScripts
from qyard.model.messages import Launch
from qyard.model.values import parse_duration, parse_integer, parse_size
from qyard.model.variables import split_command, split_variables
from qyard.mom import folders
from qyard.mom.config import Config
from qyard.mom.hardware.gpus import Gpus
from qyard.mom.hardware.seating import Seating
from qyard.mom.plans import roles
from qyard.mom.plans.places import Places

# The limits that can change while a job runs.
TIMES = ("walltime", "cput")
_LIMITS = {
    **dict.fromkeys((*TIMES, "pcput"), parse_duration),
    **dict.fromkeys(("pmem", "pvmem", "file"), parse_size),
    "nice": parse_integer,
}
_ARRAY_VARIABLES = ("PBS_ARRAY_INDEX", "PBS_ARRAYID", "PBS_ARRAY_ID")
_COMMANDS = os.path.dirname(sys.executable)


def limits_of(resources: dict[str, str]) -> dict[str, int]:
    return {name: _LIMITS[name](text) for name, text in resources.items() if name in _LIMITS}


class Planner:
    def __init__(self, home: Home, config: Config, local_vnodes: Collection[str], gpus: Gpus | None) -> None:
        """`local_vnodes` are those whose CPUs and memory are this host's own."""
        self._root = os.path.abspath(home.root)
        self._config = config
        self._local = local_vnodes
        self._gpus = gpus
        self._places = Places(home.host_name, config.usecp)
        self._scp = home.setting("PBS_SCP", "scp")
        self._conf_file = home.conf_file
        path = config.environment.get("PATH", os.defpath)
        self._base = config.environment | {"PATH": path if _COMMANDS in path.split(":") else f"{path}:{_COMMANDS}"}

    def plan(self, launch: Launch, seating: Seating, pinned: bool) -> Plan:
        """Raises Failure or ValueError. The seats are chosen, but not yet taken."""
        config, attrs, root = self._config, launch.attrs, self._root
        if config.reject_root_scripts and launch.user == "root":
            raise Failure("unstarted", "this node runs no jobs of root's: $reject_root_scripts is set")
        cookie = os.urandom(16).hex().upper()
        # A stale run may still be clearing up when the next begins, and clusters may share a host.
        stem = launch.job if launch.run <= 1 else f"{launch.job}.{launch.run}"
        scratch = f"pbs.{launch.job}.{cookie[:8]}"
        share = self._share(launch)
        gpus = seating.choose_gpus(share["ngpus"]) if share["ngpus"] else []
        plan: Plan = {
            "job": launch.job,
            "user": launch.user,
            "group": launch.group if os.geteuid() == 0 or "group_list" in attrs else "",
            "cookie": cookie,
            "pbs_home": root,
            "script_file": f"{root}/{folders.SCRIPTS}/{stem}.SC",
            "node_file": f"{root}/{folders.NODE_FILES}/{stem}",
            "tmpdir": f"{config.tmpdir}/{scratch}",
            "umask": int(attrs.get("umask", "077"), 8) & 0o777,
            "streams": self._places.streams(launch),
            "limits": limits_of(launch.resources) | {name: share[name] for name in ("mem", "vmem") if share[name]},
            "kill_delay": launch.kill_delay,
            "ncpus": int(launch.resources.get("ncpus", share["ncpus"])),
            "seats": share["ncpus"] if pinned and not launch.exclusive else 0,
            "cpus": None,
            "gpus": gpus,
            "reports": (config.min_check_poll, config.max_check_poll),
            "rerun": launch.run > 1,
            "rerunnable": attrs.get("Rerunable") != "False",
            "scp": self._scp,
        }
        plan["cpus"] = seating.choose_cpus(plan["seats"], gpus)
        if self._gpus:
            plan["barred"] = sorted(self._gpus.minors - {gpu.minor for gpu in self._gpus.offered if gpu.uuid in gpus})
        if attrs.get("sandbox", "").upper() == "PRIVATE":
            plan["sandbox"] = os.path.join(config.jobdir_root, scratch + ".dir" * (config.jobdir_root == config.tmpdir))
        if "stagein" in attrs:
            plan["stagein"] = self._places.transfers(attrs["stagein"], launch.index)
        if "stageout" in attrs:
            plan["stageout"] = self._places.transfers(attrs["stageout"], launch.index)
        if site := self._site_scripts(launch):
            plan["site"] = site
        roles.adapt(plan, launch)
        return plan

    def _share(self, launch: Launch) -> dict[str, int]:
        """What the job has of this host."""
        share = {"ncpus": 0, "ngpus": 0, "mem": 0, "vmem": 0}
        for chunk in launch.chunks:
            for vnode, amounts in chunk.vnodes.items():
                if vnode in self._local:
                    for name in share.keys() & amounts.keys():
                        share[name] += int(amounts[name])
        return share

    def _site_scripts(self, launch: Launch) -> SiteScripts | None:
        paths = (f"{self._root}/{folders.PRIVATE}/{name}" for name in ("prologue", "epilogue"))
        prologue, epilogue = (path if os.access(path, os.F_OK) else "" for path in paths)
        if not (prologue or epilogue):
            return None
        return {
            "prologue": prologue,
            "epilogue": epilogue,
            "alarm": self._config.prologalarm,
            "environment": self._base | {"PBS_CONF_FILE": self._conf_file},
            "name": launch.name,
            "limits": ",".join(f"{name}={text}" for name, text in sorted(launch.resources.items()) if name != "select"),
            "queue": launch.queue,
            "account": launch.attrs.get("Account_Name", ""),
        }

    def payload(self, launch: Launch, plan: Plan) -> Payload:
        attrs = launch.attrs
        environment = self._base | split_variables(launch.variables)
        threads = str(launch.chunks[0].ompthreads if launch.chunks else 1)
        environment |= {
            "ENVIRONMENT": "BATCH",
            "NCPUS": threads,
            "OMP_NUM_THREADS": threads,
            "PBS_CONF_FILE": self._conf_file,
            "PBS_ENVIRONMENT": "PBS_BATCH",
            "PBS_JOBCOOKIE": plan["cookie"],
            "PBS_JOBID": launch.job,
            "PBS_JOBNAME": launch.name,
            "PBS_NODEFILE": plan["node_file"],
            "PBS_NODENUM": "0",
            "PBS_QUEUE": launch.queue,
            "PBS_TASKNUM": "1",
            "TMPDIR": plan["tmpdir"],
        }
        if launch.index is None:
            for name in _ARRAY_VARIABLES:  # `qsub -V` in a subjob passes them on.
                environment.pop(name, None)
        else:
            environment.update(
                zip(_ARRAY_VARIABLES, (str(launch.index), str(launch.index), launch.array_id), strict=True)
            )
        roles.adapt_environment(environment, launch, _COMMANDS)
        if self._gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(plan["gpus"])
        return {
            "script": launch.script.decode("latin-1"),
            "command": split_command(attrs["executable"], attrs.get("argument_list", ""))
            if "executable" in attrs
            else [],
            "shell": self._shell(attrs["Shell_Path_List"]) if "Shell_Path_List" in attrs else "",
            "environment": environment,
            "nodes": roles.node_file(launch),
            "commands": _COMMANDS,
        }

    def _shell(self, choices: str) -> str:
        """From a list of PATH[@HOST]: this host's, or else the one for any host."""
        pairs = [choice.strip().partition("@")[::2] for choice in choices.split(",")]
        fitting = [(not host, path) for path, host in pairs if self._places.is_here(host)]
        return min(fitting, default=(False, ""))[1]
