"""What must hold once the faults are over. Each check gives a line for each thing that is wrong."""

import fcntl
import json
import os
import re
import time
from collections import Counter
from contextlib import suppress

import psutil
from faults.mischief import NODES

from qyard.keeper.control import cgroups

_PATIENCE = 180
_LOST, _NODE_FAILED = -4, -20
_DAEMON = re.compile(r"qyard[./](server|mom|keeper)|nats-server|postgres")
_MOST_FILES = 64


def check(site, load):
    problems = _eventually(lambda: [f"{job} has not ended" for job in site.head.out("qselect").split()], _PATIENCE)
    problems += judge(load.submissions, _jobs(site), _runs(site), _records(site))
    leaks = (_held_resources, _stray_processes, _stray_files, _stray_cgroups)
    problems += _eventually(lambda: [line for find in leaks for line in find(site)], 60)
    return problems + list(_tracebacks(site))


def _eventually(find, patience):
    deadline = time.monotonic() + patience
    while (problems := find()) and time.monotonic() < deadline:
        time.sleep(0.5)
    return problems


def _jobs(site):
    return json.loads(site.head.out("qstat", "-xtf", "-F", "json")).get("Jobs", {})


def _runs(site):
    return Counter((site.work / "runs").read_text().split())


def _records(site):
    lines = site.head.read("server_priv/accounting").splitlines()
    return Counter(tuple(line.split(";")[1:3]) if line[:2].isdigit() else ("damaged", line) for line in lines)


def judge(submissions, jobs, runs, records):
    problems = [f"an accounting record is damaged: {line!r}" for kind, line in records if kind == "damaged"]
    made = Counter(job["Job_Name"] for name, job in jobs.items() if "array_id" not in job)
    problems += [f"the submission {name} made {count} jobs" for name, count in made.items() if count > 1]
    for one in submissions:
        ids = [one.id, *(one.id.replace("[]", f"[{index + 1}]") for index in range(one.subjobs))] if one.id else []
        problems += [f"{name} ({one.name}) is lost" for name in ids if jobs.get(name, {}).get("Job_Name") != one.name]
    problems += [f"{name} has an E record, but is no job" for kind, name in records if kind == "E" and name not in jobs]
    problems += [f"{name} ran, but is no job" for name in runs if name not in jobs]
    for name, job in jobs.items():
        rerunnable, status = job["Rerunable"] in ("True", True), job.get("Exit_status")
        if records["E", name] != 1:
            problems.append(f"{name} has {records['E', name]} E records")
        if runs[name] > 1 and not rerunnable:
            problems.append(f"{name} is not rerunnable, and ran {runs[name]} times")
        if status == 0 and not runs[name] and "[]" not in name:
            problems.append(f"{name} succeeded without running")
        excused = (_LOST, _NODE_FAILED) if "+" in job.get("exec_host", "") else (_LOST,)
        if status != 0 and (rerunnable or status not in excused):
            problems.append(f"{name} ended with {status}: {job.get('comment')}")
    return problems


def _held_resources(site):
    for name, node in json.loads(site.head.out("pbsnodes", "-a", "-F", "json"))["nodes"].items():
        if node["state"] != "free" or node.get("jobs") or node["resources_assigned"].get("ncpus"):
            yield f"{name} is {node['state']}, with {node['resources_assigned']} assigned"
    (server,) = json.loads(site.head.out("qstat", "-Bf", "-F", "json"))["Server"].values()
    if server.get("resources_assigned", {}).get("ncpus"):
        yield f"the server has {server['resources_assigned']} assigned"


def _stray_processes(site):
    keepers = 0
    for process in site.processes():
        with suppress(psutil.NoSuchProcess):
            command = " ".join(process.cmdline())
            keepers += "keeper" in command
            if not _DAEMON.search(command):
                yield f"process {process.pid} is left: {command}"
            elif "qyard." in command and process.num_fds() > _MOST_FILES:
                yield f"{command} has {process.num_fds()} files open"
    if keepers != len(NODES):
        yield f"{keepers} keepers run on {len(NODES)} nodes"


def _stray_files(site):
    for name in NODES:
        for folder in ("spool", "aux", "undelivered", "mom_priv/jobs"):
            yield from (f"{path} is left" for path in (site[name].home / folder).iterdir())


def _cgroup_names(site):
    return set((site.work / "cgroups").read_text().split())


def _stray_cgroups(site):
    layout = cgroups.find_layout()
    return unowned(folder for name in _cgroup_names(site) for folder in layout.folders(name))


def unowned(folders):
    """A shepherd keeps its cgroup for the next job, and holds a lock on it meanwhile."""
    for folder in folders:
        with suppress(FileNotFoundError, BlockingIOError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            finally:
                os.close(descriptor)
            yield f"the cgroup {folder} is left"


def _tracebacks(site):
    """Losing the database is expected. Any other exception is a bug."""
    for path in [*site.folder.glob("*/home/*_logs/*"), *site.folder.glob("*/home/mom_priv/keeper/errors")]:
        for error in set(re.findall(r"(?:^|;)([\w.]+(?:Error|Exception)\b.*)", path.read_text(), re.MULTILINE)):
            if not error.startswith(("psycopg.", "qyard.store.database.StoreError")):
                yield f"{path}: {error}"


def summary(site, load):
    jobs, runs = _jobs(site), _runs(site)
    return Counter(
        {
            "submissions acknowledged": sum(bool(one.id) for one in load.submissions),
            "submissions not acknowledged": sum(not one.id for one in load.submissions),
            "jobs and subjobs": len(jobs),
            "not rerunnable": sum(job["Rerunable"] in ("False", False) for job in jobs.values()),
            "run again": sum(count > 1 for count in runs.values()),
            "on two hosts": sum("+" in job.get("exec_host", "") for job in jobs.values()),
            "lost a keeper or a sister": sum(job.get("Exit_status") != 0 for job in jobs.values()),
            "cgroups used": len(_cgroup_names(site)),
            "terms": sum(site[name].read("server_logs").count("Leading on") for name in ("svr", "spare")),
        }
    )
