"""Reads PBS accounting logs: the jobs from their E records, and the machine from where they ran."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate

from qyard.model import bounds, values
from qyard.model.messages import Inventory
from qyard.model.resources import BUILT_IN, Resource
from qyard.simulate.workload import BadInput, Resources, TraceJob, Workload

RECORD = re.compile(r"\d\d/\d\d/\d{4}\s+\d\d:\d\d:\d\d;(\w);([^;]*);(.*)")
_PAIR = re.compile(r'(?<!\S)([\w.-]+)=(?:"([^"]*)"(?!\S)|(\S*))')
_QUEUE = re.compile(r"(?<!\S)queue=(\S+)")
_RESERVATION_QUEUE = re.compile(r"[RSM][0-9]+")
_ASKED = "Resource_List."
_ATTRIBUTES = {"project": "project", "account": "Account_Name"}


def read(workload: Workload, lines: Iterable[tuple[str, str]]) -> None:
    machine = _Machine()
    first_queues: dict[str, str] = {}
    jobs: dict[tuple[int, int, str, int], TraceJob] = {}
    for where, line in lines:
        if not (record := RECORD.match(line)):
            if not line.startswith("#"):
                workload.skipped.add("skipped, as it is not an accounting record", where)
            continue
        letter, job_id, text = record.groups()
        number, index = (*re.findall("[0-9]{1,18}", job_id.partition(".")[0]), "0", "0")[:2]
        if letter == "Q" and (queue := _QUEUE.search(text)):
            first_queues.setdefault(number, queue[1])
        elif letter == "E" and "[]" not in job_id:
            fields = {name: quoted or bare for name, quoted, bare in _PAIR.findall(text)}
            if fields.get("start", "0") == "0" or "exec_vnode" not in fields:
                workload.skipped.add("skipped, as it has no start or no exec_vnode", where)
                continue
            try:
                if (key := (int(number), int(index), job_id, _time(fields, "start"))) not in jobs:
                    job = jobs[key] = _job(where, fields)
                    job.first_queue = first_queues.get(number, "")
                    machine.note(fields, key[-1], job.seconds)
            except (KeyError, ValueError) as error:
                cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:200]
                raise BadInput(f"{where}: this E record cannot be read: {cause}") from None
    workload.jobs = [jobs[key] for key in sorted(jobs)]
    workload.hosts = machine.hosts()


def _time(fields: dict[str, str], name: str) -> int:
    return values.parse_integer(fields[name], 0, bounds.TRACE_SECONDS)


def _job(where: str, fields: dict[str, str]) -> TraceJob:
    """It is submitted when it became eligible, since the log does not tell what held it until then."""
    start = _time(fields, "start")
    submitted = min(start, max(_time(fields, "ctime"), _time(fields, "etime") if "etime" in fields else 0))
    seconds = max(0, _time(fields, "end") - start)
    if used := fields.get("resources_used.walltime"):
        seconds = min(seconds, values.parse_duration(used))
    asked = {name.removeprefix(_ASKED): text for name, text in fields.items() if name.startswith(_ASKED)}
    if "walltime" in asked:
        seconds = min(seconds, walltime := values.parse_duration(asked["walltime"]))
        if values.parse_duration(asked.get("soft_walltime", "0")) > walltime:
            del asked["soft_walltime"]  # OpenPBS lets a default be that long.
    cpus = values.parse_integer(asked.get("ncpus", "1"), 0)
    job = TraceJob(where, submitted, seconds, cpus, fields["user"], fields.get("group", ""), _shared(*asked.items()))
    job.waited = start - submitted
    job.queue = "" if _RESERVATION_QUEUE.fullmatch(queue := fields.get("queue", "")) else queue
    job.attributes = _shared(*[(name, fields[key]) for key, name in _ATTRIBUTES.items() if fields.get(key)])
    if (cput := fields.get("resources_used.cput")) and seconds and cpus:
        job.efficiency = values.parse_duration(cput) / (seconds * cpus)
    return job


@lru_cache(maxsize=4096)
def _shared(*pairs: tuple[str, str]) -> Resources:
    return pairs


class _Machine:
    """Each vnode is taken to have the most of each resource that was ever in use on it at once."""

    def __init__(self) -> None:
        self._hosts: dict[str, str] = {}
        # By vnode and resource: the most that one job took, which may have taken no time, and each change in use.
        self._largest: dict[tuple[str, str], float] = {}
        self._changes: dict[tuple[str, str], dict[int, float]] = defaultdict(lambda: defaultdict(int))
        self._resources: dict[str, Resource] = {}

    def note(self, fields: dict[str, str], start: int, seconds: int) -> None:
        hosts = [part.partition("/")[0] for part in fields.get("exec_host", "").split("+")]
        for number, chunk in enumerate(fields["exec_vnode"].strip("()").split(")+(")):
            for vnode, *pairs in (share.split(":") for share in chunk.split("+")):
                self._hosts.setdefault(vnode, (hosts[number] if number < len(hosts) else "") or vnode.partition("[")[0])
                for name, _, text in (pair.partition("=") for pair in pairs):
                    amount, key = self._resource(name, text).amount(text), (vnode, name)
                    self._largest[key] = max(self._largest.get(key, 0), amount)
                    self._changes[key][start] += amount
                    self._changes[key][start + seconds] -= amount

    def _resource(self, name: str, text: str) -> Resource:
        if name not in self._resources or "." in text:
            kind = "size" if text[-1:].isalpha() else "float" if "." in text else "long"
            self._resources[name] = BUILT_IN.get(name) or Resource(name, kind, "nh")
        return self._resources[name]

    def hosts(self) -> dict[str, Inventory]:
        texts: dict[str, dict[str, str]] = defaultdict(dict)
        for (vnode, name), changes in self._changes.items():
            most = max(self._largest[vnode, name], *accumulate(changes[time] for time in sorted(changes)))
            texts[vnode][f"resources_available.{name}"] = self._resources[name].text(most)
        found = {name: (one.type, one.flags) for name, one in self._resources.items() if name not in BUILT_IN}
        hosts: dict[str, Inventory] = {}
        for vnode, host in sorted(self._hosts.items()):
            hosts.setdefault(host, Inventory({}, found)).vnodes[vnode] = texts[vnode]
        return hosts
